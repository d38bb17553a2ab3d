"""A raw column as the type that expressions take it in."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa

from beam_features.expressions.arrays import lists_of, without_nan
from beam_features.kinds import INTEGER, NUMBER, Converted, ListOf, Notation, Raw
from beam_features.kinds.arrow_types import as_type, aspects_of_type
from beam_features.kinds.cause import Cause
from beam_features.kinds.contract import Adapted, Cells
from beam_features.kinds.json_text import parse_collection
from beam_features.kinds.labels import TEXT
from beam_features.kinds.notation import PLAIN, Aspect
from beam_features.kinds.numbers import MISSING_WORDS, numeral, tidy
from beam_features.kinds.raw import is_list, is_text, nulls_of, plain_array, plain_value, python_values
from beam_features.quoting import shown

_EXACT_UP_TO = 2.0**53
_WHOLE = re.compile(r"[+-]?\d+(?:\.0*)?")
_FLOAT64 = pa.float64()
_INT64 = pa.int64()


def aspects_of(type: pa.DataType) -> Aspect:
    """What matters of the notation of a column that is read as this type."""
    if is_list(type):
        return aspects_of(type.value_type)
    return Aspect.TRUTH_WORDS if pa.types.is_boolean(type) else aspects_of_type(type)


def read_column(
    cells: Cells, type: pa.DataType, notation: Notation, numbers: Converted | None = None
) -> tuple[pa.Array, dict[int, str]]:
    """The typed column, and the cause for each row that does not suit the type. Those rows are null, and so is NaN.

    `numbers` are the cells as `NUMBER` reads them, if that has been done.
    """
    if not isinstance(cells, list):
        cells = plain_array(cells)
    if is_list(type):
        return _read_lists(cells, type, notation)
    if type == _FLOAT64:
        return _read_doubles(cells, notation, numbers)
    if type == _INT64:
        return _read_whole(cells, notation)
    return as_type(cells, type, notation)


def _picked(cells: Cells, rows: list[int]) -> Cells:
    return [cells[row] for row in rows] if isinstance(cells, list) else cells.take(pa.array(rows, _INT64))


def _read_doubles(cells: Cells, notation: Notation, numbers: Converted | None) -> tuple[pa.Array, dict[int, str]]:
    if not isinstance(cells, list) and pa.types.is_floating(cells.type):
        return without_nan(cells if cells.type == _FLOAT64 else cells.cast(_FLOAT64)), {}
    values, missing, failures = numbers or NUMBER.read(cells, notation)
    large = np.abs(values) >= _EXACT_UP_TO
    if large.any():
        changed = _changed_by_double(cells, np.flatnonzero(large).tolist(), notation)
        missing = missing.copy()
        missing[list(changed)] = True
        failures = failures | changed
    return pa.array(values, mask=missing if missing.any() else None), failures


def _changed_by_double(cells: Cells, rows: list[int], notation: Notation) -> dict[int, str]:
    """The rows among these with a whole number that no double equals. One with an exponent is meant roughly."""
    advice = "Give the column the type int64 or string in column_types"
    changed: dict[int, str] = {}
    for row, value in zip(rows, python_values(_picked(cells, rows)), strict=True):
        value = plain_value(value[0] if isinstance(value, list) else value)
        written = numeral(tidy(value), notation) if isinstance(value, str | bytes) else str(value)
        if isinstance(value, float | np.floating) or not written or not _WHOLE.fullmatch(written):
            continue
        if Decimal(float(written)) != Decimal(written):
            changed[row] = Cause(f"{shown(value)} is too long a number to be exact as a DOUBLE", advice, "column_types")
    return changed


def _read_whole(cells: Cells, notation: Notation) -> tuple[pa.Array, dict[int, str]]:
    if not isinstance(cells, list) and cells.type == _INT64:
        return cells, {}
    values, _, failures = INTEGER.read(cells, notation)
    if failures:
        rows = list(failures)
        no_number = NUMBER.read(_picked(cells, rows), notation).missing
        advice = "Give the column the type float64 in column_types, or write CAST(... AS DOUBLE) around it"
        for at in np.flatnonzero(~no_number).tolist():
            failures[rows[at]] = Cause(Cause.of(failures[rows[at]]).problem, advice, "column_types")
    return values, failures


class _Items(Adapted):
    """The items of lists, as an Arrow array of one type."""

    base = TEXT

    def __init__(self, type: pa.DataType) -> None:
        self._type = type

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        values, failures = read_column(raw, self._type, notation)
        return Converted(values, nulls_of(values), failures)


def _read_lists(cells: Cells, type: pa.DataType, notation: Notation) -> tuple[pa.Array, dict[int, str]]:
    failures: dict[int, str] = {}
    if isinstance(cells, list) or is_text(cells.type):
        cells, failures = _parsed(python_values(cells), notation)
    lists, missing, unsuited = ListOf(_Items(type.value_type)).read(cells, notation)
    return lists_of(lists.offsets, lists.items, missing), failures | unsuited


def _parsed(values: list[object], notation: Notation) -> tuple[list[object], dict[int, str]]:
    """Other text than an array is refused: as a list of one, `a|b` would silently not contain `a`."""
    parsed = list(values)
    failures: dict[int, str] = {}
    for row, value in enumerate(values):
        if not isinstance(value, str | bytes):
            continue
        text = value if isinstance(value, str) else value.decode(errors="replace")
        items = parse_collection(text.strip())
        if not isinstance(items, list):
            items = [value] if notation.lone_items else None
        parsed[row] = items
        if items is None and tidy(text) not in MISSING_WORDS:
            advice = "Use string_split to make one, or substring for a part of a text"
            failures[row] = Cause(f"{shown(value)} is not a list", advice)
    return parsed, failures
