"""Columns whose values are meant to differ from period to period: dates, counters, and the ids of events."""

import re

import numpy as np

from beam_features.describing.summary import ColumnSummary
from beam_features.kinds import TIME, Notation
from beam_features.summaries.frequent_labels import FrequentLabels
from beam_features.summaries.number_profile import Figures

_CALENDAR_PARTS = {
    **dict.fromkeys(["date", "day"], 31),
    **dict.fromkeys(["dow", "weekday", "dayofweek", "week"], 7),
    **dict.fromkeys(["month", "quarter", "season", "year"], 2),
}
"""By the last word of a name: the most values that such a column has in one period."""
_ID_WORDS = frozenset({"id", "uuid", "guid", "key", "session", "batch", "run"})
_LEAST_EPOCH = 1e7
"""Dates such as 20240131 and seconds since 1970 are greater."""
_MOST_PERIODS_SKIPPED = 10
_MOST_ROWS_OF_EVENT = 50
_LABELS_TRIED = 20
_SLOWEST_FACTOR = 50
"""A day of the month may grow 31-fold between periods. A price in cents grows 100-fold."""


def why_it_moves(name: str, now: ColumnSummary, earlier: ColumnSummary) -> str | None:
    """None for a column whose values should stay alike."""
    if now.kind == earlier.kind == "time":
        return "it holds times"
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    last = words[-1] if words and "per" not in words else ""
    if now.numbers and earlier.numbers:
        return _of_numbers(last, now.numbers.figures, earlier.numbers.figures, earlier)
    if now.labels and earlier.labels:
        return _of_labels(last, now.labels, earlier.labels, earlier)
    return None


def _of_numbers(word: str, now: Figures, earlier: Figures, column: ColumnSummary) -> str | None:
    if not (now.moments.count and earlier.moments.count):
        return None
    low, high = now.points.values[[0, -1]].tolist()
    least, greatest = earlier.points.values[[0, -1]].tolist()
    sizes = sorted([max(-low, high), max(-least, greatest)])
    if _is_set_by_period(column, now.distinct) and sizes[1] <= _SLOWEST_FACTOR * sizes[0]:
        return "it has one value at a time"
    are_whole = not (now.fractional or earlier.fractional)
    is_calendar_part = are_whole and now.distinct <= _CALENDAR_PARTS.get(word, 0)
    are_same_values = now.distinct > 2 and np.array_equal(now.points.values, earlier.points.values)
    if is_calendar_part and not are_same_values and sizes[1] <= _SLOWEST_FACTOR * (sizes[0] + 1):
        return "it is a part of the date"
    first, last = earlier.points.quantile([0.1, 0.9])
    if first <= now.points.quantile(0.5) <= last:
        return None
    if min(low, least) >= _LEAST_EPOCH and max(high, greatest) < 1.25 * min(low, least):
        return "it counts up, as times do"
    are_unique = all(one.distinct >= 0.9 * one.moments.count for one in (now, earlier))
    beyond = high - greatest if low >= greatest else least - low
    follows_on = (low >= greatest or high <= least) and beyond <= _MOST_PERIODS_SKIPPED * (greatest - least + 1)
    return "it counts up, as ids do" if are_whole and follows_on and (are_unique or word in _ID_WORDS) else None


def _of_labels(word: str, now: FrequentLabels, earlier: FrequentLabels, column: ColumnSummary) -> str | None:
    if _is_set_by_period(column, now.distinct):
        return "it has one value at a time"
    if _are_times(now) and _are_times(earlier):
        return "its labels are dates"
    if now.distinct <= _CALENDAR_PARTS.get(word, 0) and not _are_same_labels(now, earlier):
        return "it is a part of the date"
    if len(column.periods) > 1:  # The periods show whether its labels come back.
        return None
    most = int(earlier.ranked()[1].max(initial=0)) + earlier.shortfall
    are_all_rare = most < earlier.count / 100
    if are_all_rare and now.ranked()[1].max(initial=0) > max(now.count / 10, _MOST_ROWS_OF_EVENT):
        return None  # No id of an event is so frequent.
    if word in _ID_WORDS and (are_all_rare or most <= _MOST_ROWS_OF_EVENT or earlier.distinct == 1):
        return "its labels are ids"
    return "its labels are ids" if are_all_rare and earlier.count <= 10 * earlier.distinct else None


def _is_set_by_period(earlier: ColumnSummary, distinct: int) -> bool:
    """As a season, a holiday or a partition's key is. The last may end within a period."""
    counts = [mark.distinct for mark in earlier.periods if mark.values > 1]
    return bool(counts) and distinct <= 2 and sum(counts) <= 1.5 * len(counts)


def _are_same_labels(now: FrequentLabels, earlier: FrequentLabels) -> bool:
    """Rows that span whole weeks have all weekdays, whose shares can then be compared."""
    return now.distinct > 2 and now.ranked()[0].sort().equals(earlier.ranked()[0].sort())


def _are_times(labels: FrequentLabels) -> bool:
    some = labels.ranked()[0][:_LABELS_TRIED]
    if not len(some) or not re.search(rb"\d\d.*\d\d", some[0].as_py()):  # Reading what is no time is slow.
        return False
    return any(not TIME.read(some, Notation(day_first=one)).missing.any() for one in (True, False))
