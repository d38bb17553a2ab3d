"""VALUE: no conversion yet, only the narrowest type that would keep each value."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_features._kernel.constants import ODD, UNREAD
from beam_features.kinds.contract import Converted
from beam_features.kinds.labels import LABEL
from beam_features.kinds.lists import Lists
from beam_features.kinds.notation import PLAIN, Aspect, Notation
from beam_features.kinds.numbers import (
    AMBIGUOUS,
    INFINITY_WORDS,
    MISSING_WORDS,
    TRUTH_WORDS,
    numeral,
    read_numerals,
    tidy,
)
from beam_features.kinds.raw import is_text, nulls_of
from beam_features.kinds.scalar import Scalar

_ABSENT, _MISSING_WORD, _WHOLE, _FRACTION, _TEXT = range(5)
_BY_STATE = np.array([_WHOLE, _FRACTION, _TEXT, _MISSING_WORD, _TEXT], np.int8)
_WORDS = (
    dict.fromkeys(MISSING_WORDS, _MISSING_WORD)
    | dict.fromkeys(("true", "false"), _WHOLE)
    | dict.fromkeys(INFINITY_WORDS, _FRACTION)
)
_NOT_SURELY_TEXT = (
    rf"(?i)^[^a-z]*(?:e|{'|'.join(re.escape(word) for word in sorted(_WORDS) if word.isascii())})[^a-z]*$"
)


class ValueKind(NamedTuple):
    """What a column holds. Merge those of several batches with `max`, then ask for `settled`."""

    rank: int = 0
    """0: nothing but missing values, 1: integers, 2: numbers, 3: text or bytes."""
    spelled_missing: bool = False
    """Rank 0 only: there were words such as NA, which are missing among numbers but are text on their own."""

    @property
    def settled(self) -> int:
        """The rank, once all rows have been seen."""
        return 3 if self.rank == 0 and self.spelled_missing else self.rank


def value_kind(values: NDArray[np.int8] | Lists) -> ValueKind:
    """What a column holds, from the codes that VALUE gives or from lists of them."""
    widest = int((values.items if isinstance(values, Lists) else values).max(initial=_ABSENT))
    return ValueKind(max(widest - 1, 0), widest == _MISSING_WORD)


def _of_text(text: str, notation: Notation) -> int:
    plain = numeral(text, notation)
    if plain is None:
        if text in TRUTH_WORDS and not notation.truth_words:
            return _TEXT
        # An ambiguous number counts as a number, so that reading it asks which mark is meant.
        return _FRACTION if AMBIGUOUS.fullmatch(text) else _WORDS.get(text, _TEXT)
    digits = plain.lstrip("+-")
    if re.match(r"0\d", digits):
        return _TEXT
    if digits.isdigit():
        return _WHOLE if -(2**63) <= Decimal(plain) < 2**63 else _TEXT
    return _FRACTION if np.isfinite(float(plain)) else _TEXT


class AnyValue(Scalar):
    """An int8 code per value, for `value_kind`. Once that is settled, read the column as INTEGER, NUMBER or LABEL."""

    def aspects(self, side: int | None = None) -> Aspect:
        return Aspect.MARKS | Aspect.TRUTH_WORDS

    def __repr__(self) -> str:
        return "VALUE"

    def one(self, value: Any, notation: Notation) -> int | None:
        if LABEL.one(value, PLAIN) is None:
            return None
        if isinstance(value, str):
            return _of_text(tidy(value), notation)
        if isinstance(value, Decimal):
            return _of_text(tidy(str(value)), Notation())
        if isinstance(value, int):
            return _WHOLE if -(2**63) <= value < 2**63 else _TEXT
        return _FRACTION if isinstance(value, float | np.floating) else _TEXT

    def pack(self, items: list[Any]) -> NDArray[np.int8]:
        return np.array([item or _ABSENT for item in items], np.int8)

    def bulk(self, array: pa.Array, notation: Notation) -> Converted | None:
        kind = array.type
        missing = nulls_of(array)
        if pa.types.is_decimal(kind) or kind == pa.uint64():
            return self.bulk(array.cast(pa.string()), Notation())
        if kind in (pa.string(), pa.large_string()):
            return self._of_texts(array, notation)
        if pa.types.is_floating(kind):
            code = _FRACTION
            missing = np.isnan(array.to_numpy(zero_copy_only=False))
        elif pa.types.is_integer(kind) or kind == pa.bool_():
            code = _WHOLE
        elif pa.types.is_temporal(kind) or is_text(kind):  # Bytes stay bytes, whatever they spell.
            code = _TEXT
        else:
            return None
        return Converted(np.where(missing, _ABSENT, code).astype(np.int8), missing, {})

    def _of_texts(self, array: pa.Array, notation: Notation) -> Converted:
        states, unread = read_numerals(array, notation, np.empty(len(array), np.float64))
        missing = nulls_of(array)
        unsure = states == ODD
        if unread:
            import pyarrow.compute as pc

            rows = np.flatnonzero(states == UNREAD)
            unsure[rows] = pc.match_substring_regex(array.take(rows), _NOT_SURELY_TEXT).to_numpy(False)
        converted = Converted(_BY_STATE[states] * ~missing, missing, {})
        return self.patch(converted, array, np.flatnonzero(unsure), notation)


VALUE = AnyValue()
