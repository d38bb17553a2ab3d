"""Timestamps."""

from beam_features import ops
from beam_features.expressions.in_ops.arithmetic import sign
from beam_features.expressions.in_ops.calendar import read_time
from beam_features.expressions.in_ops.cells import Call, Cell, Function, on_one_text, strict
from beam_features.expressions.sql_types import BIGINT, DOUBLE, TIMESTAMP
from beam_features.expressions.time_formats import format_pattern, valid_hours
from beam_features.expressions.times import MICROS, MONTHS
from beam_features.ops import Value
from beam_features.ops.calendar import DAY, SECOND, date_of, first_day, outside_years
from beam_features.ops.composites import fallible
from beam_features.ops.forms import NEVER


def _to_timestamp(_: Call, seconds: Cell) -> Cell:
    micros = ops.to_int(ops.rint(ops.clip(ops.where(seconds.null, 0.0, seconds.value), -1e12, 1e12) * SECOND))
    return strict(TIMESTAMP, micros, seconds, fails=outside_years(micros))


def _strptime(call: Call, text: Cell) -> Cell:
    [form] = call.literals
    hours = valid_hours(form)
    in_python = on_one_text(call.kernel())
    time, _ = fallible(in_python, lambda one: (read_time(one, format_pattern(form), hours), NEVER), "int", text.value)
    if call.function == "try_strptime":
        return strict(TIMESTAMP, time.value, text, undefined=time.missing)
    return strict(TIMESTAMP, time.value, text, fails=time.missing)


def _date_part(call: Call, time: Cell) -> Cell:
    micros = time.value
    days = micros // DAY
    year, month, day = date_of(days)
    from_monday = (days + 3) % 7
    thursday = days - from_monday + 3  # A week belongs to the year of its Thursday.
    iso_year = date_of(thursday).year
    parts = {
        "year": year,
        "quarter": (month + 2) // 3,
        "month": month,
        "day": day,
        "isoyear": iso_year,
        "week": (thursday - first_day(iso_year, 1)) // 7 + 1,
        "doy": days - first_day(year, 1) + 1,
        "dow": (from_monday + 1) % 7,
        "isodow": from_monday + 1,
        "hour": micros % DAY // MICROS["hour"],
        "minute": micros % MICROS["hour"] // MICROS["minute"],
        **{unit: micros % MICROS["minute"] // MICROS[unit] for unit in ("second", "millisecond", "microsecond")},
    }
    return strict(BIGINT, parts[call.literals[0]], time)


def _ordinal(unit: str, micros: Value) -> Value:
    if unit in MICROS:
        return micros // MICROS[unit]
    year, month, _ = date_of(micros // DAY)
    return (year * 12 + month - 1) // MONTHS[unit]


def _date_diff(call: Call, start: Cell, end: Cell) -> Cell:
    [unit] = call.literals
    if unit != "week":
        return strict(BIGINT, _ordinal(unit, end.value) - _ordinal(unit, start.value), start, end)
    days = _ordinal("day", end.value) - _ordinal("day", start.value)
    return strict(BIGINT, sign(days) * (abs(days) // 7), start, end)


FUNCTIONS: dict[str, Function] = {
    "to_timestamp": _to_timestamp,
    "strptime": _strptime,
    "try_strptime": _strptime,
    "epoch": lambda _, time: strict(DOUBLE, time.value / SECOND, time),
    "date_part": _date_part,
    "date_diff": _date_diff,
}
