"""Times whose spelling the user states: counts since 1970, and text in a given format. Typed times pass as they are."""

import functools
import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features import _kernel
from beam_features._kernel.constants import MISSING, ZONED
from beam_features.kinds.calendar import DOUBTFUL_YEARS, EARLIEST, LATEST, MONTH_NAMES, OUTSIDE, SECOND, outside_years
from beam_features.kinds.cause import RefusedError
from beam_features.kinds.contract import Converted
from beam_features.kinds.labels import TEXT, spell
from beam_features.kinds.notation import PLAIN, Aspect, Notation
from beam_features.kinds.numbers import MISSING_WORDS, numeral, read_numerals, tidy, whole_floats
from beam_features.kinds.raw import is_text, nulls_of
from beam_features.kinds.times import Time, Times, doubtful_century
from beam_features.offsets import Indices, Mask
from beam_features.quoting import shown

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_ADVICE = "Add it to null_values, or check column_types"
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S"}
_DIRECTIVES = "YymdjbBaAHIMSfpz%"
"""The directives of strptime that mean the same on every machine."""
_MONTHS = [name[:3].title() for name in MONTH_NAMES]
_BULK_FIELDS = {
    "Y": r"\d{4}",
    **dict.fromkeys("mdHMS", r"\d\d?"),
    "y": r"\d\d",
    "b": "|".join(_MONTHS),
    "f": r"\d{1,6}",
    "z": r"Z|[+-]\d\d:?\d\d",
}


class _Stated(Time):
    """Unlike the other kinds of single values, these have a parameter."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.spelling)

    def __reduce__(self) -> Any:
        return type(self), (self.spelling,)


class Epoch(_Stated):
    """Instants, as numbers of the unit that `spelling` names. What is finer than a microsecond is cut off."""

    def aspects(self, side: int | None = None) -> Aspect:
        return Aspect.MARKS

    def one(self, value: Any, notation: Notation) -> tuple[int, bool] | None:
        if isinstance(value, date):
            return super().one(value, notation)
        is_number = isinstance(value, int | float | np.floating | Decimal) and not isinstance(value, bool)
        text = spell(value) if is_number else None
        if is_number and text is None:
            return None
        if isinstance(value, str | bytes):
            if tidy(value) in MISSING_WORDS:
                return None
            text = numeral(tidy(value), notation)
        unit = UNIT_NAMES[self.spelling]
        if text is None:
            raise RefusedError(f"{shown(value)} is not a number of {unit} since 1970", _ADVICE, "column_types")
        ticks = Decimal(text)
        per_second = TICKS_PER_SECOND[self.spelling]
        if not EARLIEST // SECOND * per_second <= ticks < (LATEST + 1) // SECOND * per_second:
            problem = f"{shown(value)} {unit} from 1970 {OUTSIDE}"
            raise RefusedError(problem, "Check the unit in column_types", "column_types")
        return math.floor(Fraction(ticks) * SECOND / per_second), True

    def bulk(self, array: pa.Array, notation: Notation) -> Converted | None:
        kind = array.type
        if pa.types.is_temporal(kind):
            return super().bulk(array, notation)
        if is_text(kind):
            ticks = np.empty(len(array), np.int64)
            are_read = read_numerals(array, notation, ticks)[0] < MISSING
        elif kind == pa.float64():
            ticks, are_other, _ = whole_floats(array)
            are_read = ~are_other
        elif pa.types.is_integer(kind) and kind != pa.uint64():
            ticks = array.cast(pa.int64()).fill_null(0).to_numpy()
            are_read = ~nulls_of(array)
        else:
            return None
        per_second = TICKS_PER_SECOND[self.spelling]
        scale = max(SECOND // per_second, 1)
        ticks = ticks // max(per_second // SECOND, 1)
        are_read &= (ticks >= EARLIEST // scale) & (ticks <= LATEST // scale)
        micros = np.where(are_read, ticks, 0) * scale
        rest = np.flatnonzero(~are_read & ~nulls_of(array))
        if len(rest) and scale > 1 and (notation.decimal == "." or not is_text(kind)):
            fractions, are_fractions = _with_point_moved(array.take(rest), len(str(scale)) - 1)
            micros[rest[are_fractions]] = fractions[are_fractions]
            are_read[rest[are_fractions]] = True
            rest = rest[~are_fractions]
        return self.patch(Converted(Times(micros, are_read, ~are_read), ~are_read, {}), array, rest, notation)


def _with_point_moved(numbers: pa.Array, places: int) -> tuple[Indices, Mask]:
    """Plain fractions times a power of ten, and which were such. The text keeps digits that a product would round."""
    import pyarrow.compute as pc

    texts = numbers if is_text(numbers.type) else numbers.cast(pa.string())
    found = pc.extract_regex(texts, rf"^(?P<whole>[0-9]{{1,{18 - places}}})\.(?P<part>[0-9]{{1,{places}}})[0-9]*$")
    whole, part = (digits.cast(pa.string()).fill_null("0") for digits in found.flatten())
    micros = pc.binary_join_element_wise(whole, pc.ascii_rpad(part, places, "0"), "").cast(pa.int64()).to_numpy()
    return micros, ~nulls_of(found) & (micros <= LATEST)


class Formatted(_Stated):
    """Text in the format of strptime that `spelling` holds. Raises ValueError, with the reason, for a wrong format."""

    def __init__(self, spelling: str) -> None:
        super().__init__(spelling)
        self.format = re.sub("%.", lambda found: _SHORTHANDS.get(found[0], found[0]), spelling.strip())
        directives = re.findall("%(.?)", self.format, re.DOTALL)
        self.fields = [letter for letter in directives if letter != "%"]
        if unknown := [letter for letter in directives if not letter or letter not in _DIRECTIVES]:
            raise ValueError(f"%{unknown[0]} is not among {' '.join('%' + one for one in _DIRECTIVES + 'FT')}")
        if not self.fields:
            raise ValueError("it has no field. Write it as in %Y-%m-%d %H:%M:%S")
        if len(set(self.fields)) < len(self.fields):
            raise ValueError("a field comes twice. %m is the month, and %M the minute")
        if ("I" in self.fields) != ("p" in self.fields):
            raise ValueError("%I, the hour up to 12, and %p, for AM or PM, go together")
        if "M" in self.fields and not {"H", "I", "S"} & set(self.fields):
            raise ValueError("%M is the minute, and %m the month")

    def aspects(self, side: int | None = None) -> Aspect:
        return Aspect.NONE

    def one(self, value: Any, notation: Notation) -> tuple[int, bool] | None:
        if isinstance(value, date):
            return super().one(value, notation)
        text = TEXT.one(value, PLAIN)
        if text is None or tidy(text) in MISSING_WORDS:
            return None
        try:
            moment = datetime.strptime(text.strip(), self.format)
            in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
        except (ValueError, OverflowError):
            problem = f"{shown(value)} is not a time in the format {shown(self.spelling)}"
            raise RefusedError(problem, _ADVICE, "column_types") from None
        if "y" in self.fields and moment.year - 2000 in DOUBTFUL_YEARS:
            raise doubtful_century(value, moment.year - 2000)
        return super().one(in_utc, notation)

    def bulk(self, array: pa.Array, notation: Notation) -> Converted | None:
        """The fields are put in the order of ISO 8601, which the kernel checks and reads."""
        if pa.types.is_temporal(array.type):
            return super().bulk(array, notation)
        if not (pa.types.is_integer(array.type) or array.type in (pa.string(), pa.large_string())):
            return None
        if (pattern := _bulk_pattern(self.format)) is None:
            return None
        import pyarrow.compute as pc

        found = pc.extract_regex(array.cast(pa.string()), pattern)
        iso = _in_iso_order(dict(zip(self.fields, found.flatten(), strict=True)))
        micros = np.empty(len(array), np.int64)
        states = np.empty(len(array), np.uint8)
        _kernel.numbers.times(iso, micros, states)
        unread = (states >= MISSING) | outside_years(micros)
        converted = Converted(Times(np.where(unread, 0, micros), (states == ZONED) & ~unread, unread), unread, {})
        return self.patch(converted, array, np.flatnonzero(unread & ~nulls_of(array)), notation)


@functools.lru_cache(maxsize=64)
def _bulk_pattern(format: str) -> str | None:
    """A pattern with a named group for each field, or None if some field has no fast path."""
    pieces = re.split("%(.)", format)
    fields = pieces[1::2]
    if not set(fields) <= _BULK_FIELDS.keys() or {"Y", "y"} <= set(fields) or {"m", "b"} <= set(fields):
        return None
    texts = ["".join(f"\\x{{{ord(character):x}}}" for character in text) for text in pieces[::2]]
    groups = [f"(?P<{field}>{_BULK_FIELDS[field]})" for field in fields]
    return "^" + "".join(text + group for text, group in zip(texts, [*groups, "$"], strict=True))


def _in_iso_order(fields: dict[str, pa.Array]) -> pa.Array:
    import pyarrow.compute as pc

    def padded(field: str, default: str) -> Any:
        return pc.ascii_lpad(fields[field], 2, "0") if field in fields else default

    year = fields.get("Y", "1900")
    if "y" in fields:
        century = pc.if_else(pc.less(fields["y"], str(DOUBTFUL_YEARS.stop)), None, "19")
        century = pc.if_else(pc.less(fields["y"], str(DOUBTFUL_YEARS.start)), "20", century)
        year = pc.binary_join_element_wise(century, fields["y"], "")
    month = padded("m", "01")
    if "b" in fields:
        month = pa.array([f"{number:02}" for number in range(1, 13)]).take(pc.index_in(fields["b"], pa.array(_MONTHS)))
    day = [year, "-", month, "-", padded("d", "01")]
    clock = [padded("H", "00"), ":", padded("M", "00"), ":", padded("S", "00"), ".", fields.get("f", "0")]
    zone = pc.replace_substring_regex(fields["z"], r"^(...)(\d\d)$", r"\1:\2") if "z" in fields else ""
    return pc.binary_join_element_wise(*day, "T", *clock, zone, "")
