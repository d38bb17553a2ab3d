"""Count, mean and deviation."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beam_features.summaries.summary import Summary


@dataclass(frozen=True)
class Moments(Summary):
    """The deviation is the population's. It is held as such, since its square may overflow or vanish."""

    count: int = 0
    mean: float = 0.0
    deviation: float = 0.0

    @classmethod
    def of(cls, column: NDArray[np.float64], weights: NDArray[np.int64] | None = None) -> "Moments":
        """Summarize the values that are not NaN. With `weights`, which say how often each occurs, none may be NaN."""
        values = column
        low = float(column.min(initial=math.inf))
        if math.isnan(low):
            values = column.compress(~np.isnan(column))
            low = float(values.min(initial=math.inf))
        if not (count := len(values) if weights is None else int(weights.sum())):
            return cls()
        high = float(values.max())
        if low == high:
            return cls(count, low, 0.0)
        unit = 1.0
        if not 1e-100 < max(-low, high) < 1e100:  # Squares could overflow or vanish.
            unit = 2.0 ** (math.frexp(max(-low, high))[1] - 1)  # A power of two divides exactly.
            values = values / unit
        mean = float((values if weights is None else values * weights).sum()) / count
        gaps = values - mean
        squares = np.square(gaps, out=gaps) if weights is None else gaps * gaps * weights
        return cls(count, mean * unit, math.sqrt(squares.sum() / count) * unit)

    def merge(self, other: "Moments") -> "Moments":
        if not self.count or not other.count:
            return self if self.count else other
        count = self.count + other.count
        ours = self.count / count
        theirs = other.count / count
        half_gap = other.mean / 2 - self.mean / 2
        deviation = math.hypot(
            self.deviation * math.sqrt(ours),
            other.deviation * math.sqrt(theirs),
            half_gap * (2 * math.sqrt(ours * theirs)),
        )
        return Moments(count, self.mean + half_gap * theirs + half_gap * theirs, deviation)
