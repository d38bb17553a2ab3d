"""One Python value, read as a kind reads it. The usual values take a short way, and the others the engine's own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import pyarrow as pa

from beam_features.expressions.reading import read_column
from beam_features.expressions.sql_types import ARROW_TYPES, BIGINT, BOOLEAN, DOUBLE, VARCHAR
from beam_features.kinds import INTEGER, LABEL, NUMBER, TEXT, TIME, Kind
from beam_features.kinds.cause import RefusedError
from beam_features.kinds.cleaning import PADDING, clean, forms_of
from beam_features.kinds.contract import Cells
from beam_features.kinds.label_styles import respell_one
from beam_features.kinds.lists import items_in
from beam_features.kinds.notation import Notation
from beam_features.kinds.numbers import MISSING_WORDS, tidy
from beam_features.kinds.pairs import pair_in
from beam_features.kinds.raw import plain_value

CellReader: TypeAlias = Callable[[Any], Any]
"""Gives None for a missing value, and raises for a row that it leaves to the engine."""

_EXACT = 2.0**53


def uncleaned(notation: Notation) -> Notation:
    """For what is no cell of its own, such as an item of a list."""
    return replace(notation, trim=False, null_values=(), disputed_nulls=(), type=None)


def reader_of(kind: Kind, notation: Notation) -> CellReader:
    """A label comes as text, and a time as twice its microseconds, plus 1 if it has a zone."""

    def read(cell: Any) -> Any:
        values, missing, failures = kind.read(_cleaned(cell, notation), notation)
        _leave_if(failures)
        if missing[0]:
            return None
        if kind is TIME:
            return int(values.micros[0]) * 2 + int(values.zoned[0])
        value = values[0].item() if kind is NUMBER else values[0].as_py()
        return value.decode() if kind is LABEL else value

    return _quick(kind, notation if kind is LABEL else replace(notation, labels="text"), read)


def reader_for_sql(sql_type: str, notation: Notation) -> CellReader:
    def read(cell: Any) -> Any:
        values, failures = read_column(_cleaned(cell, notation), ARROW_TYPES[sql_type], notation)
        _leave_if(failures)
        return values[0].value if pa.types.is_temporal(values.type) else values[0].as_py()

    if sql_type == BOOLEAN and not notation.cleans:
        return lambda cell: cell if type(cell) is bool else read(cell)
    kind = {DOUBLE: NUMBER, BIGINT: INTEGER, VARCHAR: TEXT}.get(sql_type)
    return read if kind is None else _quick(kind, replace(notation, labels="text"), read)


def reader_of_items(notation: Notation, *, side: int | None, only_lists: bool) -> CellReader:
    """In a list of pairs, `side` picks the first or the second values."""

    def read(cell: Any) -> list[Any] | None:
        if type(cell) is not list or notation.type:
            cell = _cleaned_value(cell, notation)
            if cell is None or (type(cell) is float and cell != cell):
                return None
            _leave_if(only_lists and isinstance(cell, str | bytes | Mapping))
            items = items_in(cell, side is not None)
            # Whether a single value is a list of one, or a missing list, is then for its kind to say.
            _leave_if(items is None and (only_lists or not _is_surely_there(cell)))
            cell = [cell] if items is None else list(items)
        return list(cell) if side is None else [pair_in(item)[side] for item in cell]

    return read


def reader_of_side(notation: Notation, side: int) -> CellReader:
    return lambda cell: pair_in(_cleaned_value(cell, notation))[side]


def _leave_if(problem: object) -> None:
    if problem:
        raise RefusedError("the engine must judge this value")


def _is_surely_there(cell: Any) -> bool:
    return type(cell) in (int, float, bool) or (type(cell) is str and tidy(cell) not in MISSING_WORDS)


def _cleaned(cell: Any, notation: Notation) -> Cells:
    cells, causes = clean([cell], notation) if notation.cleans else ([cell], {})
    _leave_if(causes)
    return cells


def _cleaned_value(cell: Any, notation: Notation) -> Any:
    return plain_value(_cleaned(cell, notation)[0])


def _quick(kind: Kind, notation: Notation, otherwise: CellReader) -> CellReader:
    """`otherwise` gets every value that cleaning might change."""
    special = forms_of(notation.null_values + notation.disputed_nulls, notation.decimal, notation.thousands)
    has_null_numbers = any(isinstance(form, float) for form in special)
    nulls = frozenset(notation.null_values) - set(notation.disputed_nulls)
    padding = PADDING if notation.trim else ""
    style = notation.labels
    keeps_digits = style in ("text", "1")

    def number(cell: Any) -> Any:
        form = type(cell)
        if form is str:
            if cell.isdigit() and cell.isascii():
                value = float(cell)
            elif cell.strip(padding) in special:
                return None if cell in nulls else otherwise(cell)
            elif (found := NUMBER.one(cell, notation)) is None:
                return None
            else:
                value = found
        elif form is float or form is int:
            value = float(cell)
        else:
            return None if cell is None else otherwise(cell)
        if -_EXACT < value < _EXACT and value not in special:
            return value
        return otherwise(cell) if value == value else None

    def whole(cell: Any) -> Any:
        value = int(cell) if type(cell) is str and cell.isdigit() and cell.isascii() else cell
        if type(value) is int and -_EXACT < value < _EXACT and value not in special and cell not in special:
            return value
        return None if cell is None else otherwise(cell)

    def label(cell: Any) -> Any:
        if type(cell) is str and not has_null_numbers:
            text = cell.strip(padding)
            if text in special:
                return None if text in nulls else otherwise(cell)
            if style == "text" and text.isascii():
                return text
            return text if keeps_digits and text.isdigit() else respell_one(text.encode(), style).decode()
        if type(cell) is int and keeps_digits and -_EXACT < cell < _EXACT and cell not in special:
            return str(cell)
        return None if cell is None else otherwise(cell)

    def time(cell: Any) -> Any:
        if type(cell) is not str or has_null_numbers or cell.strip(padding) in special:
            return otherwise(cell)
        found = TIME.one(cell, notation)
        return found and found[0] * 2 + found[1]

    quick: dict[Kind, CellReader] = {NUMBER: number, INTEGER: whole, LABEL: label, TEXT: label, TIME: time}
    return otherwise if notation.type else quick[kind]
