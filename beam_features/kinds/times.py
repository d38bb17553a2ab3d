"""TIME: instants and wall-clock times."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features import _kernel
from beam_features._kernel.constants import MISSING, UNREAD, ZONED
from beam_features.kinds.calendar import DOUBTFUL_YEARS, EARLIEST, LATEST, MONTH_NAMES, OUTSIDE
from beam_features.kinds.cause import RefusedError
from beam_features.kinds.contract import Converted
from beam_features.kinds.labels import spell
from beam_features.kinds.notation import Aspect, Notation
from beam_features.kinds.numbers import MISSING_WORDS, tidy
from beam_features.kinds.raw import is_text, nulls_of, refusal
from beam_features.kinds.scalar import Scalar
from beam_features.offsets import Indices, Mask
from beam_features.quoting import shown

MONTHS = {name[:size]: number for number, name in enumerate(MONTH_NAMES, 1) for size in (3, 4, 9)}
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
EITHER_ORDER, *ONE_ORDER = (
    re.compile(_WEEKDAY + day + _CLOCK, re.ASCII)
    for day in (
        r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)(?P=mark) ?" + _YEAR,
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3,9})(?P=mark)(?P<day>\d\d?)",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})\.?,?[-/ ]?" + _YEAR,
        r"(?P<month>[a-z]{3,9})\.?[-/ ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[-/ ]" + _YEAR,
    )
)
_COMPACT = re.compile(r"[12]\d{7}(?:t\d{4}.*)?", re.ASCII)
WITHOUT_DAY = [
    re.compile(month, re.ASCII)
    for month in (
        r"(?P<year>[12]\d{3})[-/](?P<month>\d\d|[a-z]{3,9})",
        r"(?P<month>\d\d)[-/](?P<year>[12]\d{3})",
        r"(?P<month>[a-z]{3,9})\.?,?[-/ ](?P<year>[12]\d{3})",
    )
]
"""A month stands for its first day, and so does a quarter."""
QUARTER = re.compile(r"(?P<year>[12]\d{3})[- ]?q(?P<quarter>[1-4])", re.ASCII)
_EPOCH = datetime(1970, 1, 1)
_COUNT = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
_MICROSECOND = timedelta(microseconds=1)
_MICROS_PER = {"s": 1_000_000, "ms": 1000, "us": 1}


class Times(NamedTuple):
    micros: Indices
    """Since 1970; 0 where missing."""
    zoned: Mask
    """True for an instant, in UTC. False for a wall-clock time."""
    missing: Mask


def _day_and_month(first: int, second: int, day_first: bool | None, text: str) -> tuple[int, int]:
    if day_first is None:
        if first != second and 0 < first <= 12 and 0 < second <= 12:
            raise RefusedError(
                f"{shown(text)} may have its day or its month first", "Set day_first to true or false", "day_first"
            )
        day_first = first > 12
    day, month = (first, second) if day_first else (second, first)
    if month > 12 >= day:
        raise RefusedError(
            f"{shown(text)} is not a date with the {'day' if day_first else 'month'} first",
            "Check day_first",
            "day_first",
        )
    return day, month


def _check_year_is_last(found: re.Match[str], text: str) -> None:
    """Refuse a date whose year may come first. With slashes or dots, `01/01/24` is the first of January by custom."""
    if len(found["first"] + found["next"] + found["year"]) < 6 or len(found["year"]) > 2:
        return
    first, month, last = int(found["first"]), int(found["next"]), int(found["year"])
    if first != last and 0 < month <= 12 and 0 < last <= 31 and (first > 12 or found["mark"] == "-"):
        format = found["mark"].join(["%y", "%m", "%d"])
        advice = f"If it is last, set day_first. Else give the column the type timestamp:{format} in column_types"
        raise RefusedError(f"{shown(text)} may have its year first or last", advice, "day_first")


def doubtful_century(value: object, year: int) -> RefusedError:
    return RefusedError(f"{shown(value)} may lie in 19{year} or in 20{year}", "Write the year with four digits")


def _full_year(year: int, text: str) -> int:
    if year in DOUBTFUL_YEARS:
        raise doubtful_century(text, year)
    return year + (2000 if year < DOUBTFUL_YEARS.start else 1900)


def _parse(text: str, day_first: bool | None) -> datetime:
    """Raises ValueError for what is no time."""
    if _COMPACT.fullmatch(text):
        return datetime.fromisoformat(text.upper())
    if found := next(filter(None, (pattern.fullmatch(text) for pattern in WITHOUT_DAY)), None):
        return datetime(int(found["year"]), MONTHS.get(found["month"]) or int(found["month"]), 1)
    if found := QUARTER.fullmatch(text):
        return datetime(int(found["year"]), 3 * int(found["quarter"]) - 2, 1)
    if found := EITHER_ORDER.fullmatch(text):
        if day_first is None:
            _check_year_is_last(found, text)
        day, month = _day_and_month(int(found["first"]), int(found["next"]), day_first, text)
    elif found := next(filter(None, (pattern.fullmatch(text) for pattern in ONE_ORDER)), None):
        day = int(found["day"])
        month = MONTHS.get(found["month"]) or int(found["month"])
    else:
        raise ValueError(text)
    year, hour, minute, second = (int(found[name] or 0) for name in ("year", "hour", "minute", "second"))
    if len(found["year"]) == 2:
        year = _full_year(year, text)
    if found["half"]:
        if hour > 12:
            raise ValueError(text)
        hour = hour % 12 + 12 * (found["half"] == "p")
    zone = UTC if found["zone"] else None
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        zone = timezone(-offset if found["sign"] == "-" else offset)
    return datetime(year, month, day, hour, minute, second, int((found["part"] or "").ljust(6, "0")[:6]), zone)


def _unstated_count(value: object) -> RefusedError:
    advice = (
        "If it counts from 1970, give the column the type epoch_s, epoch_ms or epoch_us in column_types. "
        "For a spreadsheet's count of days, save the cells as dates. Else use the type timestamp:FORMAT"
    )
    return RefusedError(f"{shown(value)} is not a date or a time", advice, "column_types")


class Time(Scalar):
    """`Times`."""

    def aspects(self, side: int | None = None) -> Aspect:
        return Aspect.DATES

    def one(self, value: Any, notation: Notation) -> tuple[int, bool] | None:
        if isinstance(value, float | np.floating | Decimal) and spell(value) is None:
            return None
        moment = value
        if isinstance(value, str | bytes):
            if (text := tidy(value)) in MISSING_WORDS:
                return None
            try:
                moment = _parse(text, notation.day_first)
            except ValueError:
                if _COUNT.fullmatch(text):
                    raise _unstated_count(value) from None
                advice = "Add it to null_values, or give the column the type timestamp:FORMAT in column_types"
                raise RefusedError(f"{shown(value)} is not a date or a time", advice, "null_values") from None
        elif isinstance(value, int | float) and 10**7 <= value < 10**8 and value == int(value):
            return self.one(str(int(value)), notation)  # 20240131, as it would be read from CSV.
        elif isinstance(value, int | float | np.floating | Decimal) and not isinstance(value, bool):
            raise _unstated_count(value)
        if not isinstance(moment, date):
            raise refusal(value, "a date or a time")
        if not isinstance(moment, datetime):
            moment = datetime(moment.year, moment.month, moment.day)
        offset = moment.utcoffset()
        wall_clock = datetime.combine(moment.date(), moment.time())  # Of the built-in type, which has the wider range.
        return (wall_clock - _EPOCH - (offset or timedelta())) // _MICROSECOND, offset is not None

    def pack(self, items: list[Any]) -> Times:
        return Times(
            np.array([item[0] if item else 0 for item in items], np.int64),
            np.array([bool(item and item[1]) for item in items], np.bool_),
            np.array([item is None for item in items], np.bool_),
        )

    def bulk(self, array: pa.Array, notation: Notation) -> Converted | None:
        kind = array.type
        if is_text(kind):
            micros = np.empty(len(array), np.int64)
            states = np.empty(len(array), np.uint8)
            _kernel.numbers.times(array, micros, states)
            times = Times(micros, states == ZONED, states >= MISSING)
            return self.patch(Converted(times, times.missing, {}), array, np.flatnonzero(states == UNREAD), notation)
        if pa.types.is_date(kind):
            return self.bulk(array.cast(pa.timestamp("s"), safe=False), notation)
        if not pa.types.is_timestamp(kind):
            return None
        ticks = array.view(pa.int64()).fill_null(0).to_numpy()
        scale = _MICROS_PER.get(kind.unit, 1)
        ticks = ticks // 1000 if kind.unit == "ns" else ticks
        outside = (ticks < EARLIEST // scale) | (ticks > LATEST // scale)
        missing = nulls_of(array) | outside
        times = Times(np.where(outside, 0, ticks) * scale, ~missing & (kind.tz is not None), missing)
        cause = f"the time {OUTSIDE}"
        return Converted(times, missing, dict.fromkeys(np.flatnonzero(outside).tolist(), cause))

    def take(self, values: Times, indices: Indices) -> Times:
        return Times(values.micros[indices], values.zoned[indices], values.missing[indices])

    def concat(self, parts: Sequence[Times]) -> Times:
        return Times(*map(np.concatenate, zip(*parts, strict=True)))


TIME = Time()
