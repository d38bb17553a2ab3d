"""A raw column in plain figures, under its own name and in its own units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from beam_features.describing.histogram import Histogram, histograms
from beam_features.describing.summary import ColumnKind, ColumnSummary, InputSummary
from beam_features.summaries.frequent_labels import FrequentLabels, shown_label
from beam_features.summaries.number_profile import Figures
from beam_features.summaries.quantiles import Quantiles
from beam_features.transformers.spellings import groups_of_spellings

TOP_VALUES = 100
PERCENTS = (1, 5, 25, 50, 75, 95, 99)
_MOST_SPELLINGS = 20
_EPOCH = datetime(1970, 1, 1)
_YEARS = range(1000, 3000)


class ValueCount(NamedTuple):
    value: str
    rows: int
    """How often it occurs. In a column of lists, each item counts."""


@dataclass(frozen=True)
class NumberDescription:
    """Describes the finite values, of which there is at least one. Times are seconds since 1970."""

    count: int
    mean: float
    deviation: float
    """The population's, as in TensorFlow Data Validation. pandas gives it with `ddof=0`."""
    least: float
    greatest: float
    percentiles: dict[int, float]
    """For each of `PERCENTS`, interpolated as pandas does."""
    zeros: int
    whole: bool
    exact: bool
    """Whether the percentiles and the histogram are exact. All else always is."""
    histogram: Histogram
    points: Quantiles = field(repr=False, compare=False)
    """For `histograms`, which gives several columns the same bars."""

    @property
    def median(self) -> float:
        return self.percentiles[50]

    @property
    def sample_deviation(self) -> float:
        """As pandas gives it by default, but 0 for a single value."""
        return float(self.deviation * (self.count / max(self.count - 1, 1)) ** 0.5)


@dataclass(frozen=True)
class ColumnDescription:
    name: str
    kind: ColumnKind
    rows: int
    missing: int
    """The rows without a value, before any default. They are in no other figure."""
    unreadable: int
    """The rows whose cell is not of the column's kind. A job sets such rows aside, so it has none."""
    values: int
    """Each item of a list counts."""
    infinite: int
    distinct: int
    exact: bool
    """Whether `distinct` and the counts of `top`, `other` and `spellings` are exact, and not estimates."""
    top: tuple[ValueCount, ...]
    """The most frequent values first. Numbers and times have them only if `exact`."""
    shortfall: int
    """The most by which a count of `top` is too low."""
    spellings: tuple[tuple[ValueCount, ...], ...]
    """Groups of labels that differ only in case, spaces, a closing mark or Unicode form. The largest come first."""
    numbers: NumberDescription | None
    lengths: NumberDescription | None
    """The lengths of the lists, if any row holds one."""
    zoned: bool
    """Whether its times are in UTC, and not those of a wall clock."""

    @property
    def present(self) -> int:
        return self.rows - self.missing - self.unreadable

    @property
    def missing_share(self) -> float:
        return self.missing / max(self.rows, 1)

    @property
    def other(self) -> int:
        """How many values are not among `top`."""
        return self.values - sum(entry.rows for entry in self.top)

    def text_of(self, number: float) -> str:
        """One of its figures, for people."""
        is_year = bool(self.numbers and are_years(self.numbers.points, whole=self.numbers.whole))
        return time_text(number) if self.kind == "time" else number_text(number, grouped=not is_year)


@dataclass(frozen=True)
class InputDescription:
    rows: int
    columns: dict[str, ColumnDescription]


def describe(summary: InputSummary) -> InputDescription:
    return InputDescription(summary.rows, {name: describe_column(name, one) for name, one in summary.columns.items()})


def describe_column(name: str, column: ColumnSummary) -> ColumnDescription:
    labels = column.labels or FrequentLabels(TOP_VALUES)
    figures = column.numbers.figures if column.numbers else Figures()
    listed, counts = labels.ranked()
    top = _label_counts(listed[:TOP_VALUES].to_pylist(), counts[:TOP_VALUES].tolist())
    groups = sorted(groups_of_spellings(listed), key=lambda group: -counts[group].sum())[:_MOST_SPELLINGS]
    return ColumnDescription(
        name=name,
        kind=column.kind,
        rows=column.rows,
        missing=column.missing,
        unreadable=column.unreadable,
        values=column.values,
        infinite=figures.infinite,
        distinct=labels.distinct + figures.distinct,
        exact=figures.are_counts_exact and not labels.shortfall,
        top=top or _top_numbers(figures, column.kind),
        shortfall=labels.shortfall,
        spellings=tuple(_label_counts(listed.take(group).to_pylist(), counts[group].tolist()) for group in groups),
        numbers=describe_numbers(figures, of_times=column.kind == "time"),
        lengths=describe_numbers(lengths_of(column)),
        zoned=column.zoned,
    )


def describe_numbers(figures: Figures, *, of_times: bool = False) -> NumberDescription | None:
    points = figures.points
    if not points.count:
        return None
    return NumberDescription(
        count=points.count,
        mean=figures.moments.mean,
        deviation=figures.moments.deviation,
        least=float(points.values[0]),
        greatest=float(points.values[-1]),
        percentiles=dict(zip(PERCENTS, points.quantile(np.array(PERCENTS) / 100).tolist(), strict=True)),
        zeros=figures.zeros,
        whole=not figures.fractional,
        exact=figures.thinned is None,
        histogram=histograms([points], of_times=of_times)[0],
        points=points,
    )


def lengths_of(column: ColumnSummary) -> Figures:
    """A single value among lists is a list of one. A column without any list has no lengths."""
    if column.lengths is None:
        return Figures()
    lists = column.lengths.figures
    singles = column.present - lists.moments.count
    return lists.joined(Figures.of_repeated(1.0, singles), column.lengths.limit) if singles else lists


def are_years(points: Quantiles, *, whole: bool) -> bool:
    return whole and points.count > 0 and int(points.values[0]) in _YEARS and int(points.values[-1]) in _YEARS


def number_text(number: float, *, grouped: bool = True) -> str:
    """Two decimals or four digits, whichever says more, and no exponent for a number of everyday size."""
    size = abs(number)
    if size >= 1e15 or 0 < size < 1e-4 or number != number:
        return f"{number:.4g}"
    decimals = max(2, 3 - int(np.floor(np.log10(size)))) if size else 2
    return f"{number + 0.0:{',' if grouped else ''}.{decimals}f}".rstrip("0").rstrip(".")


def time_text(seconds: float) -> str:
    seconds = min(max(seconds, (datetime.min - _EPOCH).total_seconds()), (datetime.max - _EPOCH).total_seconds() - 1)
    return (_EPOCH + timedelta(seconds=int(np.floor(seconds)))).isoformat(" ").removesuffix(" 00:00:00")


def _label_counts(labels: Sequence[bytes], counts: Sequence[int]) -> tuple[ValueCount, ...]:
    return tuple(map(ValueCount, map(shown_label, labels), counts))


def _top_numbers(figures: Figures, kind: ColumnKind) -> tuple[ValueCount, ...]:
    if not figures.are_counts_exact:
        return ()
    order = np.argsort(-figures.points.weights, kind="stable")[:TOP_VALUES]
    values = figures.points.values[order].tolist()
    texts = map(time_text, values) if kind == "time" else (repr(value).removesuffix(".0") for value in values)
    return tuple(map(ValueCount, texts, figures.points.weights[order].tolist()))
