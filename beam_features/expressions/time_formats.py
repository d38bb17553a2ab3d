"""The names of the parts of a time, and the formats of `strptime` as patterns."""

import re

from beam_features.expressions.patterns import escaped
from beam_features.kinds.calendar import MONTH_NAMES
from beam_features.quoting import shown

UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond")
"""What `date_diff` counts."""
PARTS = (*UNITS, "isoyear", "dow", "isodow", "doy")
"""What `date_part` gives."""
DEFAULT_PARTS = {"year": 1900, "month": 1, "day": 1}
"""What a time has where its format lacks a part. The other parts are 0."""
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

SPACE = r"[ \t-\r]"
OFFSET = r"(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?"
_CODES = {
    "Y": r"(?P<year>\d{1,4})",
    "y": r"(?P<short_year>\d\d?)",
    "m": r"(?P<month>\d\d?)",
    "b": f"(?P<month_name>(?i:{'|'.join(name[:3] for name in MONTH_NAMES)}))",
    "B": f"(?P<month_name>(?i:{'|'.join(MONTH_NAMES)}))",
    "d": r"(?P<day>\d\d?)",
    "a": f"(?i:{'|'.join(name[:3] for name in _WEEKDAYS)})",
    "A": f"(?i:{'|'.join(_WEEKDAYS)})",
    "H": r"(?P<hour>\d\d?)",
    "I": r"(?P<hour>\d\d?)",
    "p": r"(?P<half>[AaPp])[Mm]",
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "g": r"(?P<fraction>\d{1,3})",
    "f": r"(?P<fraction>\d{1,6})",
    "z": f"(?:Z|{OFFSET})",
    "%": "%",
}
NAMED_CODES = {code: _CODES[code] for code in "bBaAp"}
"""The codes that stand for words."""
_SHORTHANDS = {"%c": "%Y-%m-%d %H:%M:%S", "%x": "%Y-%m-%d", "%X": "%H:%M:%S", "%T": "%H:%M:%S"}
_SAME_PART = {"short_year": "year", "month_name": "month"}


def format_pattern(form: str) -> str:
    """A pattern with a named group for each part of the time. Raises ValueError for a format that is not known."""
    spelled_out = re.sub(r"%.", lambda code: _SHORTHANDS.get(code[0], code[0]), form)
    pieces = []
    for piece in re.findall(rf"%-?.?|{SPACE}+|.", spelled_out, re.DOTALL):
        if not piece.startswith("%"):
            pieces.append(f"{SPACE}+" if re.match(SPACE, piece) else escaped(piece))
        elif (code := piece[1:].removeprefix("-")) in _CODES:
            pieces.append(_CODES[code])
        else:
            raise ValueError(f"{shown(piece)} is not a code of a format. The codes are %{' %'.join(_CODES)}")
    pattern = "".join(pieces)
    parts = [_SAME_PART.get(name, name) for name in re.findall(r"(?<!\\)\(\?P<(\w+)>", pattern)]
    if not parts or len(set(parts)) < len(parts):
        raise ValueError(f"the format {shown(form)} must name parts of a time, and each only once")
    return f"^{SPACE}*{pattern}{SPACE}*$"


def valid_hours(form: str) -> range:
    return range(1, 13) if "I" in re.findall(r"%-?(.)", form) else range(24)
