"""Times from text: the groups that a pattern finds, put together and checked."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.expressions.arrays import array_of, arrow, numbers, truths
from beam_features.expressions.time_formats import DEFAULT_PARTS
from beam_features.kinds.calendar import DAY, MONTH_NAMES, SECOND, outside_years
from beam_features.kinds.raw import nulls_of
from beam_features.offsets import Indices, Mask

_MONTH_OF = arrow("index_in", pc.SetLookupOptions(pa.array([*MONTH_NAMES, *(name[:3] for name in MONTH_NAMES)])))
_LOWER = arrow("ascii_lower")
_EQUAL = arrow("equal")
_PADDED = arrow("ascii_lpad", pc.PadOptions(1, "0"))
_SIX_DIGITS = arrow("ascii_rpad", pc.PadOptions(6, "0"))
_TO_INTEGER = arrow("cast", pc.CastOptions(pa.int64()))
_PM = pa.scalar("p")
_MINUS = pa.scalar("-")


def time_reader(pattern: str, hours: range) -> Callable[[pa.Array], pa.Array]:
    """Gives timestamps, in UTC where the text has an offset, and null for a text that is no time."""
    extract = arrow("extract_regex", pc.ExtractRegexOptions(pattern))

    def read(texts: pa.Array) -> pa.Array:
        found = extract(texts)
        groups = dict(zip(found.type.names, found.flatten(), strict=True))
        micros, valid = _assembled(groups, len(texts), hours)
        return array_of(micros, pa.timestamp("us"), nulls_of(found) | ~valid | outside_years(micros))

    return read


def _assembled(groups: dict[str, pa.Array], count: int, hours: range) -> tuple[Indices, Mask]:
    def part(name: str) -> Indices:
        if name not in groups:
            return np.full(count, DEFAULT_PARTS.get(name, 0))
        return numbers(_TO_INTEGER((_SIX_DIGITS if name == "fraction" else _PADDED)(groups[name])))

    year = (part("short_year") - 69) % 100 + 1969 if "short_year" in groups else part("year")
    month = part("month")
    if "month_name" in groups:
        month = numbers(_MONTH_OF(_LOWER(groups["month_name"])), np.int32) % 12 + np.int64(1)
    months = (year - 1970) * 12 + month - 1
    days = _first_day(months) + part("day") - 1
    valid = (month >= 1) & (month <= 12) & (days >= _first_day(months)) & (days < _first_day(months + 1))
    hour = part("hour")
    minute = part("minute")
    second = part("second")
    valid &= (hour >= hours.start) & (hour < hours.stop) & (minute < 60) & (second < 60)
    if "half" in groups:
        valid &= hour <= 12
        hour = hour % 12 + 12 * truths(_EQUAL(_LOWER(groups["half"]), _PM))
    clock = ((hour * 60 + minute) * 60 + second) * SECOND + part("fraction")
    if "sign" in groups:
        offset = (part("zone_hours") * 60 + part("zone_minutes")) * 60 * SECOND
        clock -= np.where(truths(_EQUAL(groups["sign"], _MINUS)), -offset, offset)
    return days * DAY + clock, valid


def _first_day(months: Indices) -> Indices:
    return months.astype("datetime64[M]").astype("datetime64[D]").view(np.int64)
