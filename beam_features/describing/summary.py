"""What is kept of the raw columns of some rows. It merges, and is stored as plain data."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from beam_features.kinds import Converted, Lists, Times
from beam_features.offsets import Numbers
from beam_features.summaries.frequent_labels import FrequentLabels
from beam_features.summaries.number_profile import NumberProfile
from beam_features.summaries.summary import Summary

ColumnKind: TypeAlias = Literal["time", "number", "label"]
KINDS: tuple[ColumnKind, ...] = ("time", "number", "label")
"""A column that is read in several ways is described in the first of them."""

_MOST_EXACT = 2**14
_FEWEST_EXACT = 2**11
_EXACT_IN_ALL = 2**20
_POINTS_OF_PERIOD = 256
_LABELS_OF_PERIOD = 1024
_LEVELS = (np.arange(8) + 0.5) / 8


def exact_limit(columns: int) -> int:
    """Up to how many distinct values each of so many columns is described exactly."""
    return max(_FEWEST_EXACT, min(_MOST_EXACT, _EXACT_IN_ALL // max(columns, 1)))


@dataclass(frozen=True)
class PeriodMark:
    """A column in one period. Several tell how much it moves from period to period."""

    rows: int
    present: int
    values: int
    distinct: int
    zeros: int = 0
    levels: tuple[float, ...] = ()
    """Evenly spaced quantiles of the numbers other than 0."""
    repeats: float = 0.0
    """How many ordered pairs of its labels are equal."""


@dataclass
class ColumnSummary(Summary):
    kind: ColumnKind
    rows: int = 0
    missing: int = 0
    unreadable: int = 0
    """The rows whose cell is not of this kind."""
    numbers: NumberProfile | None = None
    """Times are seconds since 1970."""
    labels: FrequentLabels | None = None
    lengths: NumberProfile | None = None
    """The lengths of the lists, in the rows that held one."""
    zoned: bool = False
    """Whether some time is an instant, in UTC."""
    periods: tuple[PeriodMark, ...] = ()
    periods_by_label: FrequentLabels | None = None
    """In how many of the periods each label is listed."""

    @classmethod
    def of(cls, converted: Converted, limit: int) -> "ColumnSummary":
        """The values are numbers, times or labels, or lists of them."""
        values, missing, failures = converted
        summary = cls("label", len(missing), int(np.count_nonzero(missing)) - len(failures), len(failures))
        if isinstance(values, Lists):
            summary.lengths = NumberProfile.of(np.diff(values.offsets)[~missing].astype(np.float64), limit)
        while isinstance(values, Lists):
            values = values.items
        if isinstance(values, Times):
            summary.kind = "time"
            summary.zoned = bool(values.zoned.any())
            summary.numbers = NumberProfile.of(values.micros[~values.missing] / 1e6, limit)
        elif isinstance(values, np.ndarray):
            summary.kind = "number"
            summary.numbers = NumberProfile.of(values, limit)
        else:
            summary.labels = FrequentLabels.of(values, limit)
        return summary

    @property
    def present(self) -> int:
        return self.rows - self.missing - self.unreadable

    @property
    def values(self) -> int:
        """Each item of a list counts."""
        if self.numbers:
            return self.numbers.figures.moments.count + self.numbers.figures.infinite
        return self.labels.count if self.labels else 0

    def merge(self, other: "ColumnSummary") -> "ColumnSummary":
        """Where two runs read the column in different ways, the cells of one count as unreadable."""
        if self.kind != other.kind:
            kind = min(self.kind, other.kind, key=lambda one: (not self._has(one, other), KINDS.index(one)))
            return self._as_kind(kind).merge(other._as_kind(kind))
        self.rows += other.rows
        self.missing += other.missing
        self.unreadable += other.unreadable
        self.zoned |= other.zoned
        self.periods += other.periods
        if other.numbers:
            self.numbers = (self.numbers or NumberProfile(other.numbers.limit)).merge(other.numbers)
        if other.lengths:
            self.lengths = (self.lengths or NumberProfile(other.lengths.limit)).merge(other.lengths)
        if other.labels:
            self.labels = (self.labels or FrequentLabels(other.labels.limit)).merge(other.labels)
        if seen := other.periods_by_label:
            self.periods_by_label = (self.periods_by_label or FrequentLabels(seen.limit)).merge(seen)
        return self

    def as_period(self) -> "ColumnSummary":
        period = ColumnSummary(self.kind).merge(replace(self, periods=(), periods_by_label=None))
        mark = PeriodMark(self.rows, self.present, self.values, 0)
        if period.lengths:
            period.lengths = period.lengths.thinned(_POINTS_OF_PERIOD)
        if period.numbers:
            figures = period.numbers.figures
            nonzero = figures.points.without(0.0)
            levels: Numbers = nonzero.at_ranks(_LEVELS * nonzero.count) if nonzero.count else np.empty(0)
            mark = replace(mark, distinct=figures.distinct, zeros=figures.zeros, levels=tuple(levels.tolist()))
            period.numbers = period.numbers.thinned(_POINTS_OF_PERIOD)
        if period.labels:
            _, counts = period.labels.ranked()
            mark = replace(mark, distinct=period.labels.distinct, repeats=float(counts @ (counts - 1.0)))
            period.labels.prune(_LABELS_OF_PERIOD)
            period.periods_by_label = FrequentLabels.of(period.labels.ranked()[0], period.labels.limit)
        period.periods = (mark,)
        return period

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.numbers, self.labels, self.lengths) if part)

    def _has(self, kind: ColumnKind, other: "ColumnSummary") -> bool:
        return (self if self.kind == kind else other).present > 0

    def _as_kind(self, kind: ColumnKind) -> "ColumnSummary":
        return self if kind == self.kind else ColumnSummary(kind, self.rows, self.missing, self.rows - self.missing)


@dataclass
class InputSummary(Summary):
    """Its size depends on the number of columns, and not on that of rows or of distinct values."""

    rows: int = 0
    columns: dict[str, ColumnSummary] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Iterable["InputSummary"]) -> "InputSummary":
        """It changes none of the parts."""
        whole = cls()
        for part in parts:
            whole.merge(part)
        return whole

    def merge(self, other: "InputSummary") -> "InputSummary":
        self.rows += other.rows
        for name, column in other.columns.items():
            self.columns[name] = (self.columns.get(name) or ColumnSummary(column.kind)).merge(column)
        return self

    def as_period(self) -> "InputSummary":
        """A small copy for all rows of one period. Merged, such copies know how the periods differ."""
        return InputSummary(self.rows, {name: column.as_period() for name, column in self.columns.items()})

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())
