"""Timestamps."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.expressions.arrays import (
    CallFacts,
    Kernel,
    KernelMaker,
    Outcome,
    any_null,
    array_of,
    arrow,
    failing,
    never_failing,
    numbers,
)
from beam_features.expressions.calendar import time_reader
from beam_features.expressions.time_formats import format_pattern, valid_hours
from beam_features.kinds.calendar import DAY, OUTSIDE, SECOND, outside_years
from beam_features.kinds.raw import nulls_of
from beam_features.offsets import Indices
from beam_features.quoting import shown

_INT64 = pa.int64()
_MINUTE = 60 * SECOND
MICROS = {"day": DAY, "hour": 60 * _MINUTE, "minute": _MINUTE, "second": SECOND, "millisecond": 1000, "microsecond": 1}
MONTHS = {"year": 12, "quarter": 3, "month": 1}
_ARROW_PARTS = {
    "isoyear": arrow("iso_year"),
    "week": arrow("iso_week"),
    "doy": arrow("day_of_year"),
    "dow": arrow("day_of_week", pc.DayOfWeekOptions(week_start=7)),
    "isodow": arrow("day_of_week", pc.DayOfWeekOptions(count_from_zero=False)),
    **{name: arrow(name) for name in ("year", "quarter", "month", "day", "hour", "minute", "second")},
}


def _to_timestamp(seconds: pa.Array) -> Outcome:
    with np.errstate(invalid="ignore"):
        micros = np.rint(numbers(seconds, np.float64).clip(-1e12, 1e12) * SECOND).astype(np.int64)
    times = array_of(micros, pa.timestamp("us"), any_null(seconds))
    problem = f"{{}} seconds after 1970 {OUTSIDE}. If these are milliseconds, divide them by 1000"
    return failing(times, outside_years(micros), problem, seconds)


def _strptime(forgiving: bool, call: CallFacts) -> Kernel:
    [form] = call.literals
    read = time_reader(format_pattern(form), valid_hours(form))
    problem = "{} is not a time in the format " + shown(form).replace("{", "{{").replace("}", "}}")

    def kernel(texts: pa.Array) -> Outcome:
        times = read(texts)
        return failing(times, nulls_of(times), problem, texts)

    return never_failing(read) if forgiving else kernel


def _epoch(times: pa.Array) -> pa.Array:
    return array_of(numbers(times) / SECOND, pa.float64(), any_null(times))


def _date_part(call: CallFacts) -> Kernel:
    [part] = call.literals
    if part in _ARROW_PARTS:
        return never_failing(_ARROW_PARTS[part])
    return never_failing(lambda times: array_of(numbers(times) % _MINUTE // MICROS[part], _INT64, any_null(times)))


def _ordinals(unit: str, times: pa.Array) -> Indices:
    """The number of the hour, month or other unit that each time lies in."""
    if unit in MICROS:
        ticks: Indices = numbers(times)
        return ticks // MICROS[unit]
    months: Indices = numbers(_ARROW_PARTS["year"](times)) * 12 + numbers(_ARROW_PARTS["month"](times)) - 1
    return months // MONTHS[unit]


def _date_diff(unit: str, start: pa.Array, end: pa.Array) -> pa.Array:
    if unit == "week":  # DuckDB counts whole weeks of days here, and not Mondays.
        days = _ordinals("day", end) - _ordinals("day", start)
        return array_of(np.sign(days) * (np.abs(days) // 7), _INT64, any_null(start, end))
    return array_of(_ordinals(unit, end) - _ordinals(unit, start), _INT64, any_null(start, end))


KERNELS: dict[str, KernelMaker] = {
    "to_timestamp": lambda _: _to_timestamp,
    "strptime": partial(_strptime, False),
    "try_strptime": partial(_strptime, True),
    "epoch": lambda _: never_failing(_epoch),
    "date_part": _date_part,
    "date_diff": lambda call: never_failing(partial(_date_diff, *call.literals)),
}
