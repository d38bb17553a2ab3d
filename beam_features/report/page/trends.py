"""A column's level and its missing share, period by period."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.describing.description import ColumnDescription, time_text
from beam_features.describing.summary import ColumnSummary
from beam_features.quoting import shown
from beam_features.report.page.axes import ticks_of
from beam_features.report.page.content import Trend, TrendLine
from beam_features.report.page.wording import in_full, percent, rounded
from beam_features.summaries.frequent_labels import shown_label

_LABELS = 3
_NO_VALUES = "no values"
_Series = Sequence[float | None]


def column_trends(
    column: ColumnDescription, whole: ColumnSummary, periods: Sequence[ColumnSummary | None], *, show_values: bool
) -> list[Trend]:
    """A period is None where nothing is known of the column."""
    shares = [one.missing / one.rows if one and one.rows else None for one in periods]
    texts = [f"{percent(one.missing / one.rows)} of {one.rows:,}" if one and one.rows else "no rows" for one in periods]
    missing = _trend("Missing, over time", {None: shares}, texts, of_shares=True)
    if column.numbers:
        return [_level(column, periods), missing]
    if whole.labels and whole.labels.count and show_values:
        return [_label_shares(whole.labels.ranked()[0][:_LABELS], periods), missing]
    distinct = [one.labels.distinct if one and one.labels else None for one in periods]
    return [count_trend("Distinct values, over time", distinct), missing]


def count_trend(title: str, counts: Sequence[int | None]) -> Trend:
    texts = [_NO_VALUES if count is None else f"{count:,}" for count in counts]
    return _trend(title, {None: counts}, texts, of_counts=True)


def _level(column: ColumnDescription, periods: Sequence[ColumnSummary | None]) -> Trend:
    medians: list[float | None] = [None] * len(periods)
    means = medians.copy()
    band: list[tuple[float, float] | None] = [None] * len(periods)
    texts = [_NO_VALUES] * len(periods)
    for at, one in enumerate(periods):
        if one and one.kind == column.kind and one.numbers and (figures := one.numbers.figures).points.count:
            low, median, high = figures.points.quantile([0.25, 0.5, 0.75]).tolist()
            medians[at] = median
            means[at] = figures.moments.mean
            band[at] = (low, high)
            texts[at] = f"median {in_full(median)}, mean {rounded(figures.moments.mean, figures.moments.deviation)}"
    if column.kind == "time":
        texts = [_NO_VALUES if median is None else f"median {time_text(median)}" for median in medians]
        return _trend("Level, over time", {"median": medians}, texts, band, of_times=True)
    return _trend("Level, over time", {"median, in its quartiles": medians, "mean": means}, texts, band)


def _label_shares(labels: pa.Array, periods: Sequence[ColumnSummary | None]) -> Trend:
    names = list(map(shown_label, labels.to_pylist()))
    lines: dict[str | None, list[float | None]] = {shown(name): [None] * len(periods) for name in names}
    texts = [_NO_VALUES] * len(periods)
    for at, one in enumerate(periods):
        if one and one.labels and one.labels.count:
            listed, counts = one.labels.ranked()
            places = pc.index_in(labels, listed.cast(labels.type)).fill_null(len(counts)).to_numpy()
            shares = (np.append(counts, 0)[places] / one.labels.count).tolist()
            for line, share in zip(lines.values(), shares, strict=False):
                line[at] = share
            texts[at] = ", ".join(f"{name} {percent(share)}" for name, share in zip(lines, shares, strict=False))
    return _trend("Top values, over time", lines, texts, of_shares=True)


def _trend(
    title: str,
    lines: Mapping[str | None, _Series],
    texts: Sequence[str],
    band: Sequence[tuple[float, float] | None] = (),
    *,
    of_shares: bool = False,
    of_counts: bool = False,
    of_times: bool = False,
) -> Trend:
    values = [value for line in (*lines.values(), *filter(None, band)) for value in line if value is not None]
    low = min(values, default=0.0)
    high = max(values, default=0.0)
    # Without 0 on the axis, chance looks like change. But a level far from 0 would be a flat line.
    if of_shares or of_counts or (0 <= low <= high / 2 and not of_times):
        low = 0.0
    high = max(high, 0.05) if of_shares else high
    if low == high:
        high = low + max(1.0, abs(low) / 1000)

    def height(value: float) -> float:
        return round((value / 2 - low / 2) / ((high / 2 - low / 2) or 1), 3)

    marks = ticks_of(low, high, of_times=of_times, least_step=of_counts, most=4)
    return Trend(
        title,
        [TrendLine(name, [None if one is None else height(one) for one in line]) for name, line in lines.items()],
        [None if ends is None else (height(ends[0]), height(ends[1])) for ends in band],
        [(height(value), percent(value) if of_shares else text) for value, text in marks],
        texts,
    )
