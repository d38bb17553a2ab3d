"""What a CSV reader does to a column's cells, for cells that came another way: trimming, null values and types."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features import _kernel
from beam_features._kernel.constants import FRACTION, WHOLE
from beam_features.kinds.arrow_tensors import tensor_shape
from beam_features.kinds.arrow_types import aspects_of_type
from beam_features.kinds.column_types import column_type
from beam_features.kinds.contract import Cells
from beam_features.kinds.notation import PLAIN, Aspect, Notation
from beam_features.kinds.numbers import NUMBER, numeral, read_numerals, tidy
from beam_features.kinds.raw import holds_any, is_text, plain_array, python_values
from beam_features.offsets import Mask
from beam_features.quoting import shown

PADDING = " \t"
_PLAIN_NUMERAL = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d*)?")
"""A null value with leading zeros is a code, and a longer one is not exact as a float."""
_DISPUTED = "is missing in some of the files that the settings were fitted on, but a value in others"


def clean(cells: Cells, notation: Notation, done: Notation = PLAIN) -> tuple[Cells, dict[int, str]]:
    """The cells and the causes for those that are refused. `done` holds the rules that a reader has applied."""
    failures: dict[int, str] = {}
    if not isinstance(cells, list):
        if tensor_shape(cells.type) and not notation.type:  # It has nothing to clean, and keeps its shape.
            return cells, failures
        cells = plain_array(cells)
    if notation.trim and not done.trim:
        cells = _trimmed(cells)
    if notation.disputed_nulls:
        for row in np.flatnonzero(_among(cells, notation.disputed_nulls, (), notation)).tolist():
            failures[row] = f"{shown(python_values(cells[row : row + 1])[0])} {_DISPUTED}"
    if notation.null_values and not _are_gone(notation.null_values, done.null_values):
        cells = _without(cells, _among(cells, notation.null_values, done.null_values, notation))
    if notation.type:
        cells, unfit = column_type(notation.type).read(cells, notation)
        failures = unfit | failures
    return cells, failures


def is_padded(cells: Cells) -> bool:
    """Whether trimming would change a cell."""
    if isinstance(cells, list) or not is_text(cells.type):
        return False
    trimmed = _trimmed(cells)
    return trimmed is not cells and not cells.equals(trimmed)


def _trimmed(cells: Cells) -> Cells:
    if isinstance(cells, list):
        return [_trimmed_value(value) for value in cells]
    if not is_text(cells.type) or not holds_any(cells, PADDING.encode()):
        return cells
    import pyarrow.compute as pc

    if cells.type in (pa.string(), pa.large_string()):
        return pc.ascii_trim(cells, PADDING)
    return pc.replace_substring_regex(cells, f"^[{PADDING}]+|[{PADDING}]+$", "")


def _trimmed_value(value: object) -> object:
    if isinstance(value, str):
        return value.strip(PADDING)
    return value.strip(PADDING.encode()) if isinstance(value, bytes) else value


@lru_cache(maxsize=256)
def _are_gone(words: tuple[str, ...], gone: tuple[str, ...]) -> bool:
    """A reader takes out the very words, but not the other spellings of a number."""
    return set(words) <= set(gone) and not any(character.isdigit() for word in words for character in word)


@lru_cache(maxsize=256)
def forms_of(words: tuple[str, ...], decimal: str | None, thousands: str) -> frozenset[str | bytes | float]:
    """The words as text and as bytes, and the numbers that some of them stand for."""
    numerals = (numeral(tidy(word), Notation(decimal, thousands)) for word in words)
    numbers = [float(text) for text in numerals if text and _PLAIN_NUMERAL.fullmatch(text)]
    return frozenset([*words, *(word.encode() for word in words), *numbers])


def _among(cells: Cells, words: tuple[str, ...], gone: tuple[str, ...], notation: Notation) -> Sequence[bool] | Mask:
    """The cells that are one of the words, or the same number as one. Those that are `gone` need no search."""
    forms = forms_of(words, notation.decimal, notation.thousands)
    numbers = [form for form in forms if isinstance(form, float)]
    if isinstance(cells, list):
        return [_is_among(value, forms, notation if numbers else None) for value in cells]
    found = np.zeros(len(cells), bool)
    if is_text(cells.type) and (sought := _table_of(words, gone)):
        places = np.empty(len(cells), np.int64)
        _kernel.table.find(sought, cells, places, 0, -1)
        found = places >= 0
    if is_text(cells.type) and numbers:
        values = np.empty(len(cells))
        states, _ = read_numerals(cells, notation, values)
        found |= np.isin(values, numbers) & np.isin(states, (WHOLE, FRACTION))
    elif numbers and (aspects_of_type(cells.type) == Aspect.NUMBERS or pa.types.is_decimal(cells.type)):
        found |= np.isin(NUMBER.read(cells).values, numbers)
    return found


@lru_cache(maxsize=256)
def _table_of(words: tuple[str, ...], gone: tuple[str, ...]) -> Any:
    """The kernel's hash table of the words that are not `gone`, or None if all are."""
    sought = [word.encode() for word in words if word not in gone]
    if not sought:
        return None
    table = _kernel.table.create()
    _kernel.table.add(table, pa.array(sought, pa.binary()), None)
    return table


def _is_among(value: object, forms: frozenset[str | bytes | float], numbers_in: Notation | None) -> bool:
    if isinstance(value, str | bytes):
        if value in forms:
            return True
        text = None if numbers_in is None else numeral(tidy(value), numbers_in)
        return text is not None and not re.match(r"[+-]?0\d", text) and float(text) in forms
    if numbers_in is None or isinstance(value, bool) or not isinstance(value, int | float | np.number | Decimal):
        return False
    return NUMBER.read([value]).values[0] in forms


def _without(cells: Cells, nulls: Sequence[bool] | Mask) -> Cells:
    if isinstance(cells, list):
        return [None if null else value for value, null in zip(cells, nulls, strict=True)]
    if not np.count_nonzero(nulls):
        return cells
    return cells.take(pa.array(np.arange(len(cells)), mask=nulls))
