"""The Gregorian calendar in ops. Days count from 1970. A year is taken to begin in March, to end in the leap day."""

from typing import NamedTuple

from beam_features.kinds.calendar import DAY as DAY
from beam_features.kinds.calendar import EARLIEST, LATEST
from beam_features.kinds.calendar import SECOND as SECOND
from beam_features.ops.graph import Operand, Value, constant
from beam_features.ops.numbers import where
from beam_features.ops.texts import digits, join

DAYS_OF_400_YEARS = 146_097
_BEFORE_1970 = 719_468
"""The days from the first of March of the year 0."""


class Date(NamedTuple):
    year: Value
    month: Value
    day: Value


def date_of(days: Value) -> Date:
    quarter_days = (days + _BEFORE_1970) * 4 + 3
    century = quarter_days // DAYS_OF_400_YEARS
    in_century = quarter_days % DAYS_OF_400_YEARS // 4 * 4 + 3
    fifth_days = in_century % 1461 // 4 * 5 + 2  # Five months from March have 153 days.
    from_march = fifth_days // 153
    year = century * 100 + in_century // 1461 + (from_march >= 10)
    return Date(year, (from_march + 2) % 12 + 1, fifth_days % 153 // 5 + 1)


def first_day(year: Value, month: Operand) -> Value:
    """The first day of a month. The thirteenth month is the next year's first."""
    months = year * 12 + month - 3
    years = months // 12
    leap_days = years // 4 - years // 100 + years // 400
    return years * 365 + leap_days + (months % 12 * 153 + 2) // 5 - _BEFORE_1970


def is_date(date: Date) -> Value:
    days = first_day(date.year, date.month + 1) - first_day(date.year, date.month)
    return (date.month >= 1) & (date.month <= 12) & (date.day >= 1) & (date.day <= days)


def micros_of(date: Date, hour: Value, minute: Value, second: Value) -> Value:
    days = first_day(date.year, date.month) + date.day - 1
    return days * DAY + ((hour * 60 + minute) * 60 + second) * SECOND


def outside_years(micros: Value) -> Value:
    return (micros < EARLIEST) | (micros > LATEST)


def date_text(days: Value) -> Value:
    year, month, day = date_of(days)
    return join(zero_padded(year, 4), "-", zero_padded(month, 2), "-", zero_padded(day, 2))


def clock_text(micros: Value) -> Value:
    """With six decimals, or none."""
    seconds = micros % DAY // SECOND
    hour, minute, second = (zero_padded(part, 2) for part in (seconds // 3600, seconds // 60 % 60, seconds % 60))
    fraction = micros % SECOND
    return join(hour, ":", minute, ":", second, where(fraction == 0, "", join(".", zero_padded(fraction, 6))))


def zero_padded(number: Value, width: int) -> Value:
    zeros = constant("")
    for size in range(width - 1, 0, -1):
        zeros = where(number < 10**size, "0" * (width - size), zeros)
    return join(zeros, digits(number))
