"""Histograms and top values, for one side or for several on one scale."""

import heapq
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from beam_features.describing.description import time_text
from beam_features.describing.histogram import histograms
from beam_features.report.page.axes import ticks_of
from beam_features.report.page.content import Bars, Chart
from beam_features.report.page.wording import in_full
from beam_features.summaries.quantiles import Quantiles

_MOST_NAMED_BARS = 12
_SHORT_NAME = 3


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
    edges = found[0].edges
    below = any(one.below for one in found)
    above = any(one.above for one in found)
    is_single = found[0].single_values
    texts = [time_text(edge) if of_times else in_full(edge, 13) for edge in edges]
    is_whole = not of_times and all(np.all(points.values % 1 == 0) for points in sides.values())
    labels = texts[:-1] if is_single else _ranges(edges, texts, is_whole=is_whole)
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
        median=None if median is None else (along(median), time_text(median) if of_times else in_full(median)),
    )


def _ranges(edges: Sequence[float], texts: Sequence[str], *, is_whole: bool) -> list[str]:
    if is_whole and all(edge % 1 == 0 and abs(edge) < 2**53 for edge in edges):
        return [f"{first} to {in_full(end - 1)}" for first, end in zip(texts, edges[1:], strict=False)]
    return [f"{first} to under {end}" for first, end in pairwise(texts)]
