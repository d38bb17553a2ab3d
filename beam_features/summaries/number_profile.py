"""All that describes a column of numbers, in bounded space."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from beam_features.offsets import Numbers, even_offsets
from beam_features.plain import from_plain, to_plain
from beam_features.records.binary import binary_of
from beam_features.summaries.distinct import Distinct
from beam_features.summaries.moments import Moments
from beam_features.summaries.quantiles import Quantiles
from beam_features.summaries.summary import Summary

_LOOSE_PER_POINT = 4
_MOST_LOOSE_BATCHES = 256


@dataclass(frozen=True)
class Figures:
    """What is known of some numbers. Infinite ones count only in `infinite`."""

    points: Quantiles = field(default_factory=Quantiles)
    moments: Moments = field(default_factory=Moments)
    zeros: int = 0
    infinite: int = 0
    fractional: bool = False
    thinned: Distinct | None = None
    """A sketch of all values, once the points no longer hold each of them."""

    @classmethod
    def of(cls, column: Numbers) -> "Figures":
        """It sorts the column in place."""
        column.sort()
        first = column.searchsorted(-np.inf, "right")
        end, nan = column.searchsorted([np.inf, np.nan])
        points = Quantiles.of_sorted(column[first:end])
        zeros = int(points.weights[points.values == 0].sum())
        fractional = bool((points.values != np.floor(points.values)).any())
        return cls(points, Moments.of(points.values, points.weights), zeros, int(first + nan - end), fractional)

    @classmethod
    def of_repeated(cls, value: float, count: int) -> "Figures":
        return cls(Quantiles([value], [count]), Moments(count, value), 0 if value else count, 0, bool(value % 1))

    def joined(self, other: "Figures", limit: int) -> "Figures":
        points = self.points.merge(other.points)
        is_thinned = len(points.values) > limit or self.thinned or other.thinned
        return Figures(
            points.thinned(limit),
            self.moments.merge(other.moments),
            self.zeros + other.zeros,
            self.infinite + other.infinite,
            self.fractional or other.fractional,
            self._sketch().merge(other._sketch()) if is_thinned else None,
        )

    @property
    def are_counts_exact(self) -> bool:
        """Beyond 2**53, one float stands for several whole numbers."""
        return self.thinned is None and bool(np.abs(self.points.values).max(initial=0) < 2**53)

    @property
    def distinct(self) -> int:
        """Once the points are thinned, it is an estimate whose standard error is 1.6%."""
        listed = len(self.points.values)
        return max(min(round(self.thinned.estimate), self.moments.count), listed) if self.thinned else listed

    def _sketch(self) -> Distinct:
        values = self.points.values
        return self.thinned or Distinct.of(binary_of(pa.py_buffer(values), even_offsets(len(values), 8)))


@dataclass(frozen=True)
class _Stored:
    figures: Figures
    limit: int


class NumberProfile(Summary):
    """Counts, moments and extremes are exact. So are quantiles, up to `limit` distinct values."""

    def __init__(self, limit: int, figures: Figures | None = None) -> None:
        self.limit = limit
        self._figures = figures
        self._loose: list[Numbers] = []  # Batches wait here, to be sorted in together.

    @classmethod
    def of(cls, column: Numbers, limit: int) -> "NumberProfile":
        """Summarize the values that are not NaN. The column must not change afterwards."""
        profile = cls(limit)
        profile._loose.append(column)
        return profile

    def merge(self, other: "NumberProfile") -> "NumberProfile":
        self.limit = min(self.limit, other.limit)
        self._loose += other._loose
        if other._figures is not None:
            self._join(other._figures)
        if sum(map(len, self._loose)) >= _LOOSE_PER_POINT * self.limit or len(self._loose) >= _MOST_LOOSE_BATCHES:
            self._sort_in()
        return self

    @property
    def figures(self) -> Figures:
        self._sort_in()
        return self._figures or Figures()

    def thinned(self, limit: int) -> "NumberProfile":
        """With about so many points. The limit for later merges stays."""
        return NumberProfile(self.limit, self.figures.joined(Figures(), limit))

    @property
    def nbytes(self) -> int:
        return (self._figures.points.nbytes if self._figures else 0) + sum(batch.nbytes for batch in self._loose)

    def __reduce__(self) -> tuple[type["NumberProfile"], tuple[int, Figures]]:
        return NumberProfile, (self.limit, self.figures)

    def __to_plain__(self) -> object:
        return to_plain(_Stored(self.figures, self.limit))

    @classmethod
    def __from_plain__(cls, plain: object) -> "NumberProfile":
        stored = from_plain(_Stored, plain)
        if stored.figures.points.count != stored.figures.moments.count:
            raise ValueError("the points must stand for all values.")
        return cls(stored.limit, stored.figures)

    def _sort_in(self) -> None:
        if self._loose:
            column = np.concatenate(self._loose)
            self._loose = []
            self._join(Figures.of(column))

    def _join(self, figures: Figures) -> None:
        self._figures = (self._figures or Figures()).joined(figures, self.limit)
