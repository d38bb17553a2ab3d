"""`CAST` and `TRY_CAST`, and the conversions that a call makes of its arguments."""

import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features._kernel.constants import MISSING
from beam_features.expressions.arithmetic import half_away
from beam_features.expressions.arrays import (
    Kernel,
    Outcome,
    any_null,
    array_of,
    arrow,
    failing,
    items_of,
    lists_of,
    never_failing,
    numbers,
    without_nan,
)
from beam_features.expressions.calendar import time_reader
from beam_features.expressions.sql_types import (
    ARROW_TYPES,
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    LISTS,
    SCALARS,
    TIMESTAMP,
    VARCHAR,
    item_of,
)
from beam_features.expressions.time_formats import OFFSET, SPACE
from beam_features.kinds.calendar import DAY
from beam_features.kinds.notation import PLAIN
from beam_features.kinds.numbers import read_numerals
from beam_features.kinds.raw import nulls_of
from beam_features.offsets import Indices, Mask, offsets_of

_Conversion = Callable[[pa.Array], pa.Array]
"""Gives null for a value that does not suit."""

_NUMBERS = (BOOLEAN, BIGINT, DOUBLE)
_TIMES = (DATE, TIMESTAMP)
NUMBER_PATTERN = rf"(?i)^{SPACE}*[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan){SPACE}*$"
TIME_PATTERN = (
    rf"^{SPACE}*(?P<year>\d\d\d\d)[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"
    rf"(?:(?:T|{SPACE}+)(?P<hour>\d\d?):(?P<minute>\d\d?)"
    rf"(?::(?P<second>\d\d?)(?:\.(?P<fraction>\d{{0,6}})\d*)?)?(?:Z|{OFFSET}| UTC)?)?{SPACE}*$"
)
TRUTH_WORDS = ("false", "true", "f", "t", "no", "yes", "n", "y", "0", "1")

_IS_NUMBER = arrow("match_substring_regex", pc.MatchSubstringOptions(NUMBER_PATTERN))
_WORD_OF = arrow("index_in", pc.SetLookupOptions(pa.array(TRUTH_WORDS)))
_STRIP = arrow("ascii_trim_whitespace")
_IF_ELSE = arrow("if_else")
_NO_TEXT = pa.scalar(None, pa.string())
_WITHOUT_ZEROS = arrow("replace_substring_regex", pc.ReplaceSubstringOptions(r"\.0+$|(\.\d*[1-9])0+$", r"\1"))
_read_time = time_reader(TIME_PATTERN, range(24))


def sources_of(target: str) -> tuple[str, ...]:
    """The types that can be cast to this one."""
    if target in LISTS:
        return tuple(f"{name}[]" for name in sources_of(item_of(target)))
    if target == VARCHAR:
        return SCALARS
    return (VARCHAR, *(_NUMBERS if target in _NUMBERS else _TIMES))


def is_castable(value: object, source: str, target: str) -> bool:
    return not kernel(source, target)(pa.array([value], ARROW_TYPES[source]))[1]


def looks_like(text: str, target: str) -> bool:
    """Whether a literal in quotes may stand for a value of this type."""
    if target == BOOLEAN:
        return text.lower() in TRUTH_WORDS
    if target == BIGINT:
        return bool(re.fullmatch(r"[+-]?[0-9]{1,19}", text)) and -(2**63) <= int(text) < 2**63
    if target == DOUBLE:
        return bool(re.match(NUMBER_PATTERN, text, re.ASCII))
    return target in _TIMES and bool(re.match(TIME_PATTERN, text)) and is_castable(text, VARCHAR, target)


def kernel(source: str, target: str, *, forgiving: bool = False) -> Kernel:
    """A value that does not suit fails its row, or is null if `forgiving`."""
    if target in LISTS:
        return partial(_cast_items, kernel(item_of(source), item_of(target), forgiving=forgiving), target)
    converted = _conversion(source, target)

    def checked(values: pa.Array) -> Outcome:
        result = converted(values)
        if result.null_count == values.null_count:
            return (without_nan(result) if source == VARCHAR and target == DOUBLE else result), ()
        unsuited = nulls_of(result) & (not forgiving)
        result = without_nan(result) if target == DOUBLE else result
        return failing(result, unsuited, f"{{}} cannot be cast to {target}", values)

    return never_failing(lambda values: values) if source == target else checked


def _cast_items(cast: Kernel, target: str, lists: pa.Array) -> Outcome:
    offsets, items = items_of(lists)
    converted, failures = cast(items)
    result = lists_of(offsets, converted, any_null(lists))
    if not failures:
        return result, ()
    rows = np.diff(offsets_of(failures[0].rows)[offsets]) > 0
    return failing(result, rows, f"{{}} cannot be cast to {target}", lists)


def _conversion(source: str, target: str) -> _Conversion:
    return _CONVERSIONS.get((source, target)) or _by_arrow(target)


def _by_arrow(target: str) -> _Conversion:
    return arrow("cast", pc.CastOptions.unsafe(ARROW_TYPES[target]))


_TO_DOUBLE = _by_arrow(DOUBLE)
_TO_TEXT = _by_arrow(VARCHAR)


def _text_to_double(texts: pa.Array) -> pa.Array:
    return _TO_DOUBLE(_STRIP(_IF_ELSE(_IS_NUMBER(texts), texts, _NO_TEXT)))


def _text_to_bigint(texts: pa.Array) -> pa.Array:
    doubles = _text_to_double(texts)
    values = numbers(doubles, np.float64)
    missing = nulls_of(doubles)
    with np.errstate(invalid="ignore"):
        missing |= ~(np.abs(values) <= 2.0**63)
        whole = half_away(values).astype(np.int64)
    long = np.flatnonzero(~missing & (np.abs(values) >= 2.0**52))
    if len(long):
        whole[long], missing[long] = _long_numerals(_STRIP(texts.take(long)))
    return array_of(whole, pa.int64(), missing)


def _long_numerals(texts: pa.Array) -> tuple[Indices, Mask]:
    """Numbers that a double does not hold exactly, and which of them are too large."""
    whole = np.empty(len(texts), np.int64)
    states, _ = read_numerals(texts, PLAIN, whole)
    too_large = np.zeros(len(texts), np.bool_)
    for row in np.flatnonzero(states >= MISSING).tolist():  # With a fraction or an exponent, or at int64's very end.
        exact = int(Decimal(texts[row].as_py()).to_integral_value(ROUND_HALF_UP))
        too_large[row] = not -(2**63) <= exact < 2**63
        whole[row] = 0 if too_large[row] else exact
    return whole, too_large


def _text_to_boolean(texts: pa.Array) -> pa.Array:
    return pc.bit_wise_and(_WORD_OF(pc.ascii_lower(texts)), 1).cast(pa.bool_())


def _double_to_bigint(doubles: pa.Array) -> pa.Array:
    values = numbers(doubles, np.float64)
    with np.errstate(invalid="ignore"):
        fits = (values >= -(2.0**63)) & (values < 2.0**63)
        return array_of(np.rint(values).astype(np.int64), pa.int64(), nulls_of(doubles) | ~fits)


def _double_to_text(doubles: pa.Array) -> pa.Array:
    """As Python's `repr`. Arrow writes `3` for 3.0, and has other exponents."""
    values = numbers(doubles, np.float64)
    texts = _TO_TEXT(doubles)
    with np.errstate(invalid="ignore"):
        texts = _IF_ELSE(pa.array(values == np.trunc(values)), pc.binary_join_element_wise(texts, ".0", ""), texts)
        unusual = (np.abs(values) >= 1e10) | ((np.abs(values) < 1e-4) & (values != 0))
    unusual &= ~nulls_of(doubles)
    if not unusual.any():
        return texts
    return pc.replace_with_mask(texts, pa.array(unusual), pa.array(values[unusual].astype(str), pa.string()))


def _timestamp_to_date(times: pa.Array) -> pa.Array:
    return array_of((numbers(times) // DAY).astype(np.int32), pa.date32(), any_null(times))


_CONVERSIONS: dict[tuple[str, str], _Conversion] = {
    (VARCHAR, BOOLEAN): _text_to_boolean,
    (VARCHAR, BIGINT): _text_to_bigint,
    (VARCHAR, DOUBLE): _text_to_double,
    (VARCHAR, TIMESTAMP): _read_time,
    (VARCHAR, DATE): lambda texts: _timestamp_to_date(_read_time(texts)),
    (DOUBLE, BIGINT): _double_to_bigint,
    (DOUBLE, VARCHAR): _double_to_text,
    (TIMESTAMP, DATE): _timestamp_to_date,
    (TIMESTAMP, VARCHAR): lambda times: _WITHOUT_ZEROS(_TO_TEXT(times)),
}
