"""Histograms and top values, for one side or for several on one scale."""

import heapq
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_features.describing.description import time_text
from beam_features.describing.histogram import Histogram, histograms
from beam_features.offsets import offsets_of
from beam_features.report.page.axes import ticks_of
from beam_features.report.page.content import Bars, Chart
from beam_features.report.page.wording import in_full, rounded
from beam_features.summaries.quantiles import Quantiles

_MOST_NAMED_BARS = 12
_SHORT_NAME = 3
_CALENDAR_BARS = range(8, 60)


class Tallied(NamedTuple):
    """The most frequent values of one side."""

    counts: Mapping[str, int]
    total: int


def top_values(title: str, sides: Mapping[int, Tallied], most: int, *, estimated: bool = False) -> Chart:
    """A value ranks by its greatest share, so one that is frequent on a single side shows."""
    greatest: dict[str, float] = {}
    for counts, total in sides.values():
        for label, count in counts.items():
            greatest[label] = max(greatest.get(label, 0), count / max(total, 1))
    labels = heapq.nlargest(most, greatest, key=greatest.__getitem__)
    series = []
    for side, (counts, total) in sides.items():
        unlisted = 0 if sum(counts.values()) >= total else None
        series.append(Bars(side, [counts.get(label, unlisted) for label in labels], total))
    return Chart(title, labels, series, estimated)


def histogram(
    title: str,
    sides: Mapping[int, Quantiles],
    median: float | None = None,
    *,
    of_times: bool = False,
    estimated: bool = False,
) -> Chart:
    """Some side has values. Times are seconds since 1970. A long tail is a bar of its own, outside the axis."""
    found = histograms(list(sides.values()), of_times=of_times)
    months = _in_months(list(sides.values()), found[0]) if of_times else None
    found = [_counted(points, months) for points in sides.values()] if months is not None else found
    edges = found[0].edges
    below = any(one.below for one in found)
    above = any(one.above for one in found)
    is_single = found[0].single_values
    texts = [time_text(edge) if of_times else in_full(edge, 13) for edge in edges]
    is_whole = not of_times and all(np.all(points.values % 1 == 0) for points in sides.values())
    labels = texts[:-1] if is_single else _ranges(edges, texts, is_whole=is_whole)
    if months is not None and months[1] - months[0] == np.timedelta64(1, "M"):
        labels = list(map(str, months[:-1]))
    width = edges[1] - edges[0]
    if is_single and len(labels) <= _MOST_NAMED_BARS and (len(labels) <= 2 or max(map(len, labels)) <= _SHORT_NAME):
        ticks = list(zip(edges, labels, strict=False))
    else:
        last = edges[-1 - is_single]
        ticks = ticks_of(edges[0], last, of_times=of_times, least_step=width) or [(edges[0], texts[0])]
    under, over = ("before {}", "from {}") if of_times else ("under {}", "{} and over")
    labels = [under.format(texts[0])] * below + labels + [over.format(texts[-1])] * above
    series = [
        Bars(side, [*[one.below] * below, *one.counts, *[one.above] * above], points.count)
        for (side, points), one in zip(sides.items(), found, strict=True)
    ]

    def middle(value: float) -> str:
        return f"≈ {rounded(value, width)}" if estimated else in_full(value)

    def along(value: float) -> float:
        """A single value stands under the middle of its bar."""
        place = below + is_single / 2 + float(np.interp(value, edges, np.arange(len(edges))))
        return round(place / len(labels), 4)

    return Chart(
        title,
        labels,
        series,
        estimated,
        ticks=[(along(value), text) for value, text in ticks],
        tails=[0] * below + [len(labels) - 1] * above,
        median=None if median is None else (along(median), time_text(median) if of_times else middle(median)),
    )


def _in_months(sides: Sequence[Quantiles], even: Histogram) -> NDArray[np.datetime64] | None:
    """The edges of bars that are months, quarters or years of the calendar, if the times span enough of them."""
    low = max(even.edges[0], min(points.values[0] for points in sides if points.count))
    high = min(even.edges[-1], max(points.values[-1] for points in sides if points.count))
    first, last = np.floor([low, high]).astype(np.int64).astype("M8[s]").astype("M8[M]").astype(np.int64)
    for step in (1, 3, 12):
        if last // step - first // step in _CALENDAR_BARS:
            return (step * np.arange(first // step, last // step + 2)).astype("M8[M]")
    return None


def _counted(points: Quantiles, edges: NDArray[np.datetime64]) -> Histogram:
    seconds = edges.astype("M8[s]").astype(np.float64)
    before = offsets_of(points.weights)[points.values.searchsorted(seconds)].tolist()
    return Histogram(
        tuple(seconds.tolist()), tuple(np.diff(before).tolist()), before[0], points.count - before[-1], False
    )


def _ranges(edges: Sequence[float], texts: Sequence[str], *, is_whole: bool) -> list[str]:
    if is_whole and all(edge % 1 == 0 and abs(edge) < 2**53 for edge in edges):
        return [f"{first} to {in_full(end - 1)}" for first, end in zip(texts, edges[1:], strict=False)]
    return [f"{first} to under {end}" for first, end in pairwise(texts)]
