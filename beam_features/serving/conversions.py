"""One typed value as the kind, or the SQL type, that reads it. The rows that do not suit are `failed`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from beam_features import ops
from beam_features.expressions.in_ops.cells import VALUE_TYPES, Cell, failing_with
from beam_features.expressions.in_ops.hashing import label_of
from beam_features.expressions.sql_types import BIGINT, BOOLEAN, DATE, DOUBLE, TIMESTAMP, VARCHAR, sql_type
from beam_features.kinds import INTEGER, LABEL, NUMBER, TEXT, TIME, Kind
from beam_features.kinds.notation import Notation
from beam_features.limits import GREATEST_FLOAT32
from beam_features.ops import Nullable, Value
from beam_features.ops.calendar import DAY
from beam_features.ops.composites import fallible
from beam_features.ops.graph import NoExactWayError
from beam_features.ops.texts import rewrite
from beam_features.serving.cell_readers import CellReader, reader_for_sql, reader_of, uncleaned
from beam_features.serving.notations import number_in_text, time_in_text, whole_in_text

OBJECT = "OBJECT"
"""The type of a single row's cell, which may be any Python value."""
MOMENT = "MOMENT"
"""Twice a time's microseconds, plus 1 if it has a zone."""
FLOAT32 = "FLOAT"
"""A float that `column_types` has rounded. Its label has fewer digits."""

_GIVES: dict[Kind, str] = {NUMBER: DOUBLE, INTEGER: BIGINT, LABEL: VARCHAR, TEXT: VARCHAR, TIME: MOMENT}
_IN_TEXT: dict[Kind, Callable[..., tuple[Nullable, Value]]] = {
    NUMBER: number_in_text,
    INTEGER: whole_in_text,
    TIME: time_in_text,
}


def as_kind(cell: Cell, kind: Kind, notation: Notation) -> Cell:
    """The cell as a kind of single values reads it."""
    gives = _GIVES[kind]
    if cell.type == OBJECT:
        return _read_object(cell, gives, reader_of(kind, notation))
    if cell.along is not None or (kind in (NUMBER, INTEGER) and cell.type in (DATE, TIMESTAMP, MOMENT)):
        blank = ops.constant("" if gives == VARCHAR else 0.0 if gives == DOUBLE else 0)
        return Cell(gives, blank, cell.null, ~cell.null | cell.failed)
    if cell.type == FLOAT32:
        if gives == VARCHAR:
            raise NoExactWayError("it takes the label of a float32 column")
        cell = replace(cell, type=DOUBLE)
    if gives == VARCHAR:
        if cell.type == MOMENT:
            raise NoExactWayError("it takes the label of a time that has a zone")
        return replace(cell, type=VARCHAR, value=label_of(cell, notation.labels if kind is LABEL else "text"))
    if kind is TIME and cell.type in (DATE, TIMESTAMP, MOMENT):
        return replace(cell, type=MOMENT, value=cell.value * {DATE: 2 * DAY, TIMESTAMP: 2, MOMENT: 1}[cell.type])
    if kind is TIME or cell.type == VARCHAR:
        text = ops.where(cell.null, "", label_of(cell, "text"))
        in_ops = partial(_IN_TEXT[kind], notation=notation)
        read = fallible(reader_of(kind, uncleaned(notation)), in_ops, VALUE_TYPES.get(gives, "int"), text)
        return _of_result(gives, cell, *read)
    if kind is NUMBER or cell.type != DOUBLE:
        return replace(cell, type=gives, value=(ops.to_float if kind is NUMBER else ops.to_int)(cell.value))
    number = cell.value
    is_whole = (ops.floor(number) == number) & (number >= -(2.0**63)) & (number < 2.0**63)
    return _unless(replace(cell, type=BIGINT, value=ops.to_int(ops.where(is_whole, number, 0.0))), ~is_whole)


def as_sql_type(cell: Cell, wanted: str, notation: Notation) -> Cell:
    """As `read_column` and `as_type` do, for single values."""
    if cell.type == OBJECT:
        return _read_object(cell, wanted, reader_for_sql(wanted, notation))
    if cell.type == wanted:
        return cell
    if wanted == VARCHAR:
        text = as_kind(cell, TEXT, notation)
        has_comma = cell.type == DOUBLE and notation.decimal == ","
        return replace(text, value=rewrite(text.value, r"\.", ",")) if has_comma else text
    if wanted == DOUBLE:
        number = as_kind(cell, NUMBER, notation)
        if cell.type == BIGINT:
            fits = number.value < 2.0**63
            return _unless(number, ~fits | (ops.to_int(ops.where(fits, number.value, 0.0)) != cell.value))
        is_long = (abs(number.value) >= 2.0**53) & ~ops.is_inf(number.value)
        return _unless(number, is_long & (cell.type == VARCHAR))
    if wanted in (BIGINT, BOOLEAN):
        whole = as_kind(cell, INTEGER, notation)
        if wanted == BIGINT:
            return whole
        truth = replace(whole, type=BOOLEAN, value=whole.value == 1)
        return _unless(truth, (whole.value < 0) | (whole.value > 1))
    time = as_kind(cell, TIME, notation)
    micros = time.value // 2
    if wanted == TIMESTAMP:
        return replace(time, type=TIMESTAMP, value=micros)
    return _unless(replace(time, type=DATE, value=micros // DAY), micros % DAY != 0)


def as_column_type(cell: Cell, target: pa.DataType, notation: Notation) -> Cell:
    """The cell in the type that `column_types` gives its column."""
    if target == pa.float32():
        number = as_kind(cell, NUMBER, notation)
        is_too_large = (abs(number.value) > GREATEST_FLOAT32) & (abs(number.value) < math.inf)
        return _unless(replace(number, type=FLOAT32, value=ops.to_float32(number.value)), is_too_large)
    if target == pa.float64():
        return as_kind(cell, NUMBER, notation)
    typed = as_sql_type(cell, sql_type(target) or VARCHAR, notation)
    if not pa.types.is_integer(target):
        return typed
    limits = np.iinfo(str(target))
    return _unless(typed, (typed.value < int(limits.min)) | (typed.value > int(limits.max)))


def _read_object(cell: Cell, gives: str, reader: CellReader) -> Cell:
    return _of_result(gives, cell, *fallible(reader, None, VALUE_TYPES.get(gives, "int"), cell.value))


def _of_result(type: str, given: Cell, result: Nullable, refused: Value) -> Cell:
    return Cell(type, result.value, result.missing, given.failed | refused)


def _unless(cell: Cell, unsuited: Value) -> Cell:
    return failing_with(cell, [replace(cell, failed=unsuited & ~cell.null)])
