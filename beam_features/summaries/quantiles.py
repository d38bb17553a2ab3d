"""The distribution of a column: exact up to 100,000 distinct values, and within 0.1% of rank beyond."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from beam_features.plain import from_plain, to_plain
from beam_features.summaries.binning import run_starts
from beam_features.summaries.summary import Summary

EXACT_UP_TO = 100_000
_LEAST_PAIRED = 2**15
_MOST_LOOSE = 2**17
_MOST_LOOSE_BATCHES = 64


@dataclass(frozen=True, eq=False)
class _Points:
    values: NDArray[np.float64]
    weights: NDArray[np.int64]


class Quantiles(Summary):
    """Weighted points that stand for the data. Each is a value of the data, and the two extremes are among them."""

    def __init__(self, values: ArrayLike = (), weights: ArrayLike = ()) -> None:
        self._points = _Points(np.asarray(values, np.float64), np.asarray(weights, np.int64))
        self._loose: tuple[NDArray[np.float64], ...] = ()  # Small batches wait here, to be sorted in together.
        if self._points.values.ndim != 1 or self._points.values.shape != self._points.weights.shape:
            raise ValueError("there must be one weight for each value.")

    @classmethod
    def of(cls, column: NDArray[np.float64]) -> "Quantiles":
        """Summarize the values that are not NaN."""
        return cls()._with((column + 0.0,))  # Adding zero makes a copy, and turns -0.0 into 0.0.

    @classmethod
    def of_sorted(cls, ordered: NDArray[np.float64]) -> "Quantiles":
        """A point for each distinct value, however many there are. None may be NaN."""
        starts = run_starts(ordered)
        return cls(ordered[starts] + 0.0, np.diff(starts, append=len(ordered)))

    def thinned(self, limit: int) -> "Quantiles":
        """Exact up to `limit` distinct values, and within about 3 / `limit` of rank for each doubling beyond."""
        points = _thinned(self.values, self.weights.copy(), limit, limit // 3)
        return Quantiles(points.values, points.weights)

    def without(self, value: float) -> "Quantiles":
        kept = self.values != value
        return Quantiles(self.values[kept], self.weights[kept])

    def merge(self, other: "Quantiles") -> "Quantiles":
        points = _joined_points(self._points, other._points)
        return Quantiles(points.values, points.weights)._with(self._loose + other._loose)

    def _with(self, loose: tuple[NDArray[np.float64], ...]) -> "Quantiles":
        self._loose = loose
        if sum(map(len, loose)) >= _MOST_LOOSE or len(loose) >= _MOST_LOOSE_BATCHES:
            self._points = self._all_points
            self._loose = ()
        return self

    @cached_property
    def _all_points(self) -> _Points:
        values = np.concatenate([np.empty(0), *self._loose])
        values.sort()
        values = values[: np.searchsorted(values, np.nan)].copy()  # A slice would keep the NaNs in memory.
        return _joined_points(self._points, _thinned(*_without_repeats(values, np.ones(len(values), np.int64))))

    @property
    def values(self) -> NDArray[np.float64]:
        """Distinct and rising."""
        return self._all_points.values

    @property
    def weights(self) -> NDArray[np.int64]:
        """How many values each stands for."""
        return self._all_points.weights

    @property
    def nbytes(self) -> int:
        return 2 * self._points.values.nbytes + sum(batch.nbytes for batch in self._loose)

    def __reduce__(self) -> tuple[type["Quantiles"], tuple[NDArray[np.float64], NDArray[np.int64]]]:
        return Quantiles, (self.values, self.weights)

    def __to_plain__(self) -> object:
        return to_plain(self._all_points)

    @classmethod
    def __from_plain__(cls, plain: object) -> "Quantiles":
        points = from_plain(_Points, plain)
        return cls(points.values, points.weights)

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
        return np.asarray(np.where((share == 0) | (low == high), low, between))


def _joined_points(first: _Points, second: _Points) -> _Points:
    if not len(first.values) or not len(second.values):
        return first if len(first.values) else second
    values = np.concatenate([first.values, second.values])
    order = np.argsort(values, kind="stable")
    return _thinned(*_without_repeats(values[order], np.concatenate([first.weights, second.weights])[order]))


def _without_repeats(
    values: NDArray[np.float64], weights: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Sorted values, with the equal ones made one."""
    if not (values[1:] == values[:-1]).any():
        return values, weights
    starts = run_starts(values)
    return values[starts], np.add.reduceat(weights, starts)


def _thinned(
    values: NDArray[np.float64], weights: NDArray[np.int64], limit: int = EXACT_UP_TO, least_paired: int = _LEAST_PAIRED
) -> _Points:
    """Thin out the points in rounds, one for each power of two, `bit`. It may change `weights`.

    A round pairs up the neighbouring points whose weights have that bit set, and moves `bit` of weight from one point
    of each pair to the other. Points that are left without weight are dropped.

    A round moves any rank by at most `bit`. It carries 2**15 times as much weight, or more, into higher bits, from
    where it never returns. So all rounds for one bit, in any order of merges, cost at most count / 2**15, and 0.1%
    holds up to 2**46 values. What is left is 100,000 points, or 2**15 for each bit in use if that is more.
    """
    bit = 1
    while len(values) > limit and bit <= weights.max():
        # The extremes stay out of it. A comparison is far quicker to search than the integers themselves.
        holders = np.flatnonzero((weights[1:-1] & bit) != 0) + 1
        if len(holders) >= least_paired:
            fours = holders[: len(holders) // 4 * 4].reshape(-1, 4)
            weights[fours] += np.array([-bit, bit, bit, -bit])  # One pair moves weight up and the next down.
            kept = np.flatnonzero(weights != 0)
            values = values[kept]
            weights = weights[kept]
        bit *= 2
    return _Points(values, weights)
