"""Epochs and formatted times in ops, as `kinds/stated_times.py` reads them."""

import re
from typing import Literal

from beam_features import ops
from beam_features.expressions.in_ops.calendar import groups_of, number_in, read_time
from beam_features.expressions.in_ops.cells import Cell
from beam_features.expressions.patterns import escaped
from beam_features.expressions.sql_types import BIGINT, TIMESTAMP
from beam_features.expressions.time_formats import NAMED_CODES
from beam_features.kinds.numbers import MISSING_WORDS
from beam_features.kinds.stated_times import TICKS_PER_SECOND, Epoch, Formatted
from beam_features.ops import Value
from beam_features.ops.calendar import DAY, SECOND, outside_years
from beam_features.ops.graph import NoExactWayError
from beam_features.ops.numbers import checked
from beam_features.serving.conversions import MOMENT
from beam_features.serving.notations import SPACES, stripped, tidied

_FIELDS = NAMED_CODES | {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d\d)",
    "m": "(?P<month>1[0-2]|0?[1-9])",
    "d": r" ?(?P<day>3[01]|[12]\d|0?[1-9])",
    "j": r"(?P<day_of_year>36[0-6]|3[0-5]\d|[12]\d\d|0?[1-9]\d|0{0,2}[1-9])",
    "H": r"(?P<hour>2[0-3]|[01]?\d)",
    "I": "(?P<hour>1[0-2]|0?[1-9])",
    "M": r"(?P<minute>[0-5]?\d)",
    "S": r"(?P<second>6[01]|[0-5]?\d)",
    "f": r"(?P<fraction>\d{1,6})",
    "z": r"(?:(?-i:Z)|(?P<sign>[+-])(?P<zone_hours>[01]\d|2[0-3]):?(?P<zone_minutes>[0-5]\d))",
    "%": "%",
}
"""Python's `strptime` takes these digits, which decides how fields without a mark between them divide."""
_RIVALS = ("Yy", "mbBj", "dj", "HI")


def input_type(times: Epoch | Formatted) -> Literal["float64", "int64", "string"]:
    """A float64 holds any other count exactly, and can say that it is missing."""
    return "string" if isinstance(times, Formatted) else "int64" if times.spelling == "ns" else "float64"


def as_stated_time(cell: Cell, times: Epoch | Formatted) -> Cell:
    return _of_epoch(cell, TICKS_PER_SECOND[times.spelling]) if isinstance(times, Epoch) else _of_text(cell, times)


def _of_epoch(cell: Cell, per_second: int) -> Cell:
    if cell.type == BIGINT:
        return Cell(MOMENT, cell.value // (per_second // SECOND) * 2 + 1, cell.null, cell.failed)
    scale = SECOND // per_second
    is_near = abs(cell.value) < 2.0**60 / scale
    ticks = ops.where(is_near & ~cell.null, cell.value, 0.0)
    micros = _floored_product(ticks, scale)
    return Cell(MOMENT, micros * 2 + 1, cell.null, cell.failed | ((~is_near | outside_years(micros)) & ~cell.null))


def _floored_product(ticks: Value, scale: int) -> Value:
    """Multiplies the decimal digits that print the float: `4.35 * 100` is below 435."""
    is_whole = ops.floor(ticks) == ticks
    nearest = ops.rint(ticks * scale)
    floored = ops.to_int(nearest) - (nearest / scale > ticks)
    is_blurred = ~is_whole & (abs(nearest) >= 2.0**52)
    return checked(
        ops.where(is_whole, ops.to_int(ticks) * scale, floored), is_blurred, "a time after 2112 has a fraction"
    )


def _of_text(cell: Cell, times: Formatted) -> Cell:
    if any(len(set(rivals) & set(times.fields)) > 1 for rivals in _RIVALS):
        raise NoExactWayError("the format of its column gives a part of the time twice")
    pieces = re.findall(r"%.|\s+|.", times.format, re.DOTALL)
    patterns = (_FIELDS[one[1]] if one[0] == "%" else SPACES if one.isspace() else escaped(one) for one in pieces)
    # strptime takes the first way to match, and then refuses whatever is left.
    pattern = f"(?is:{''.join(patterns)}(?P<rest>.*))"
    text = stripped(cell.value)
    groups, _ = groups_of(text, pattern)
    time = read_time(text, pattern, range(24))
    micros = time.value + (number_in(groups["day_of_year"]) - 1) * DAY if "j" in times.fields else time.value
    unsuited = time.missing | (groups["rest"] != "") | outside_years(micros)
    if "y" in times.fields:
        unsuited |= (number_in(groups["short_year"]) >= 40) & (number_in(groups["short_year"]) < 69)
    null = cell.null | ops.among(tidied(text), MISSING_WORDS)
    failed = cell.failed | (unsuited & ~null)
    return Cell(MOMENT, micros * 2 + 1, null, failed) if "z" in times.fields else Cell(TIMESTAMP, micros, null, failed)
