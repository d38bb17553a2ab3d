"""The distribution of a column: exact up to 100,000 distinct values, and within 0.1% of rank beyond."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from beam_features.summaries.summary import Summary

EXACT_UP_TO = 100_000
_LEAST_PAIRED = 2**15


@dataclass(frozen=True, eq=False)
class Quantiles(Summary):
    """Weighted points that stand for the data. Each is a value of the data, and the two extremes are among them."""

    values: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """Distinct and rising."""
    weights: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """How many values each stands for."""

    def __post_init__(self) -> None:
        if self.values.ndim != 1 or self.values.shape != self.weights.shape:
            raise ValueError("there must be one weight for each value.")

    @classmethod
    def of(cls, column: NDArray[np.float64]) -> "Quantiles":
        """Of the values that are not NaN."""
        values = np.sort(column)
        values = values[: np.searchsorted(values, np.nan)]
        starts = run_starts(values)
        return _thinned(values[starts] + 0.0, np.diff(starts, append=len(values)))  # Adding zero turns -0.0 into 0.0.

    def merge(self, other: "Quantiles") -> "Quantiles":
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")
        values, weights = values[order], np.concatenate([self.weights, other.weights])[order]
        starts = run_starts(values)
        if len(starts) < len(values):
            values, weights = values[starts], np.add.reduceat(weights, starts)
        return _thinned(values, weights)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.weights.nbytes

    @cached_property
    def count(self) -> int:
        return int(self.weights.sum())

    def at_ranks(self, ranks: ArrayLike) -> NDArray[np.float64]:
        """The values at these places, counted from 0, in the sorted data. Ranks outside it give its extremes."""
        points = np.cumsum(self.weights).searchsorted(np.asarray(ranks), side="right")
        return self.values.take(points, mode="clip")

    def quantile(self, probabilities: ArrayLike) -> NDArray[np.float64]:
        """As `numpy.quantile`, with linear interpolation. The count must not be 0."""
        share, rank = np.modf(np.asarray(probabilities, np.float64) * (self.count - 1))
        low, high = self.at_ranks(np.stack([rank, rank + 1]))
        with np.errstate(all="ignore"):
            gap = high - low
            near = np.where(share < 0.5, low + gap * share, high - gap * (1 - share))
            between = np.where(np.isfinite(gap), near, low * (1 - share) + high * share)
        return np.where((share == 0) | (low == high), low, between)


def run_starts(values: NDArray[np.generic]) -> NDArray[np.int64]:
    """Where each run of equal values starts."""
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return np.flatnonzero(first)


def _thinned(values: NDArray[np.float64], weights: NDArray[np.int64]) -> Quantiles:
    """Pair up the neighbours whose weights have some bit set, and let one of each pair take that bit from the other.

    One such round moves any rank by at most the bit. It carries 2**15 times as much weight, or more, into higher
    bits, from where it never returns. So all rounds for one bit, in any order of merges, cost at most count / 2**15,
    and 0.1% holds up to 2**46 values. What is left is 100,000 points, or 2**15 for each bit in use if that is more.
    """
    bit = 1
    while len(values) > EXACT_UP_TO and bit <= weights.max():
        holders = np.flatnonzero((weights[1:-1] & bit) != 0) + 1
        if len(holders) >= _LEAST_PAIRED:
            fours = holders[: len(holders) // 4 * 4].reshape(-1, 4)
            weights[fours] += np.array([-bit, bit, bit, -bit])  # Up, then down, so that ranks do not drift.
            kept = np.flatnonzero(weights != 0)
            values, weights = values[kept], weights[kept]
        bit *= 2
    return Quantiles(values, weights)
