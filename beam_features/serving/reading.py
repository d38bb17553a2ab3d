"""The columns of a step, in the form that its kind has in ops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features import ops
from beam_features.expressions.in_ops.cells import Cell
from beam_features.expressions.sql_types import BIGINT, DOUBLE, LISTS, TIMESTAMP, VARCHAR, item_of
from beam_features.kinds import INTEGER, LABEL, NUMBER, TEXT, TIME, Kind, ListOf, Lists, OneOrMany, PairOf, Times
from beam_features.kinds.labels import InStyle
from beam_features.kinds.nested import ListsOfLists, TensorOf
from beam_features.kinds.notation import Notation
from beam_features.ops import Items, Moment, Nullable, Value
from beam_features.ops.forms import NEVER
from beam_features.ops.graph import NoExactWayError
from beam_features.ops.lists import any_item, each_value, either_list, stack, without_rows
from beam_features.ops.numbers import any_of, checked
from beam_features.ops.texts import matches
from beam_features.serving.cell_readers import uncleaned
from beam_features.serving.conversions import as_kind, as_sql_type
from beam_features.serving.sources import LABEL_TYPE, Want
from beam_features.transformers.mdl import OptionalLabel
from beam_features.transformers.text import Document

_WANTED: dict[Kind, str] = {NUMBER: DOUBLE, INTEGER: BIGINT, LABEL: LABEL_TYPE, TEXT: VARCHAR, TIME: TIMESTAMP}


class StepInput(NamedTuple):
    """One input of a step."""

    cell: Callable[[Want], Cell]
    notation: Notation
    holds_lists: bool

    def side(self, side: int) -> "StepInput":
        return StepInput(lambda want: self.cell(want._replace(side=side)), uncleaned(self.notation), self.holds_lists)


class Taken(NamedTuple):
    """What a step takes from its columns: `kinds.Converted`, in ops."""

    values: Any
    missing: Value
    failed: Value


def read(kind: Kind, columns: Sequence[StepInput]) -> Taken:
    if isinstance(kind, Document | OneOrMany):  # A step still takes OneOrMany if its fit saw no value.
        is_list = len(columns) > 1 or columns[0].holds_lists
        return _list(ListOf(TEXT), columns, only_lists=True) if is_list else read(TEXT, columns)
    if isinstance(kind, ListsOfLists):
        raise NoExactWayError("an export has no input for a list of lists. Pad it to a tensor of one shape")
    if isinstance(kind, TensorOf):
        items, missing, failed = _list(kind, columns)
        return Taken(items, missing, failed | (~missing & (ops.count(items.along) != math.prod(kind.shape))))
    if isinstance(kind, ListOf):
        return _list(kind, columns)
    if isinstance(kind, PairOf) and len(columns) <= 2:
        first, second = columns if len(columns) == 2 else map(columns[0].side, (0, 1))
        return _paired(read(kind.first, [first]), read(kind.second, [second]))
    if len(columns) > 1:
        raise NoExactWayError(f"it cannot read {len(columns)} columns")
    [column] = columns
    return _single(kind, column.cell(Want(_wanted(kind))), column.notation)


def read_for_sql(column: StepInput, sql_type: str) -> Cell:
    cell = column.cell(Want(item_of(sql_type), sql_type in LISTS, only_lists=True))
    if sql_type not in LISTS:
        return as_sql_type(cell, sql_type, column.notation)
    if cell.along is None:
        raise NoExactWayError("its column is also read as a single value")
    items = as_sql_type(_item_of(cell), item_of(sql_type), uncleaned(column.notation))
    return Cell(sql_type, items.value, cell.null, any_item(cell.along, items.failed), cell.along, items.null)


def filled(kind: Kind, taken: Taken, default: object, notation: Notation) -> Taken:
    """As `Kind.fill`."""
    filler = kind.read([default], Notation(labels=notation.labels))
    if filler.missing[0]:
        return taken
    if isinstance(kind, Document) and not isinstance(taken.values, Items):
        filler = TEXT.read([default])
    constant = _constant(filler.values, ops.constant(0))
    if isinstance(constant, Items):
        return Taken(either_list(taken.missing, constant, taken.values), NEVER, taken.failed)
    values = each_value(lambda then, otherwise: ops.where(taken.missing, then, otherwise), constant, taken.values)
    return Taken(replace(values, missing=NEVER) if isinstance(values, Nullable) else values, NEVER, taken.failed)


def _constant(values: Any, at: Value) -> Any:
    """A kind's values at a position."""
    if isinstance(values, Lists):
        positions = ops.span(int(values.offsets[1]))
        return Items(positions, _constant(values.items, positions))
    if isinstance(values, Times):
        micros, zoned, missing = (_constant(part, at) for part in (values.micros, values.zoned, values.missing))
        return Moment(micros, zoned == 1, missing == 1)
    if isinstance(values, tuple):
        return tuple(_constant(side, at) for side in values)
    if isinstance(values, np.ndarray):
        return ops.take(np.append(values, 0), at)
    missing = _constant(values.is_null().to_numpy(False), at) == 1
    if values.type == pa.int64():
        return Nullable(_constant(values.fill_null(0).to_numpy(), at), missing)
    try:
        texts = values.cast(pa.string()).fill_null("").to_pylist()
    except pa.ArrowInvalid:
        raise NoExactWayError("its default is no text in UTF-8") from None
    return Nullable(ops.take(np.array([*texts, ""], object), at), missing)


def _wanted(kind: Kind) -> str:
    if isinstance(kind, InStyle):
        return VARCHAR if kind.style == "text" else LABEL_TYPE
    if isinstance(kind, OptionalLabel):
        return LABEL_TYPE
    if not any(kind is known for known in _WANTED):
        raise NoExactWayError(f"the kind {type(kind).__name__} is not written in ops")
    return _WANTED[kind]


def _single(kind: Kind, cell: Cell, notation: Notation) -> Taken:
    if isinstance(kind, OptionalLabel):  # Only a fit reads it.
        return Taken(Nullable(ops.constant(""), ops.constant(True)), NEVER, NEVER)
    if isinstance(kind, InStyle):
        return _single(LABEL, cell, notation if notation.labels == "text" else replace(notation, labels=kind.style))
    cell = as_kind(cell, kind, notation)
    if kind is NUMBER:
        value = cell.value
        is_nan_if_null = value.op == "or_blank" and cell.type == DOUBLE and value.facts[1] is None
        is_nan_if_null |= cell.null.op == "is_nan" and cell.null.inputs[0] is value
        return Taken(value if is_nan_if_null else ops.where(cell.null, math.nan, value), cell.null, cell.failed)
    if kind is TIME:
        time = ops.where(cell.null, 0, cell.value)
        return Taken(Moment(time // 2, time % 2 == 1, cell.null), cell.null, cell.failed)
    return Taken(Nullable(cell.value, cell.null), cell.null, cell.failed)


def _paired(first: Taken, second: Taken) -> Taken:
    missing = first.missing | second.missing
    sides = tuple(
        ops.where(missing, math.nan, side) if isinstance(side, Value) else replace(side, missing=side.missing | missing)
        for side in (first.values, second.values)
    )
    return Taken(sides, missing, first.failed | second.failed)


def _item_of(cell: Cell) -> Cell:
    return Cell(item_of(cell.type), cell.value, cell.null_items)


class _Listed(NamedTuple):
    """Lists whose missing rows may still have items."""

    along: Value
    items: Taken
    missing: Value
    failed: Value

    def at(self, positions: Value) -> Taken:
        return Taken(
            *(each_value(lambda values: ops.item_at(self.along, values, positions), part) for part in self.items)
        )


def _list(kind: ListOf, columns: Sequence[StepInput], *, only_lists: bool = False) -> Taken:
    if isinstance(kind.item, PairOf) and len(columns) <= 2:
        listed = _zipped(kind.item, columns)
    elif len(columns) > 1:
        listed = _side_by_side([read(kind.item, [column]) for column in columns])
    else:
        listed = _of_column(kind.item, columns[0], only_lists=only_lists)
    along, items, missing, failed = listed
    failed |= any_item(along, items.failed) & ~missing
    if kind.gaps != "keep":
        gaps = ops.total(along, items.missing)
        failed |= (gaps > 0) & (gaps < ops.count(along)) & ~missing & (kind.gaps == "refuse")
        missing |= gaps > 0
    return Taken(without_rows(Items(along, items.values), missing), missing, failed)


def _of_column(item: Kind, column: StepInput, *, only_lists: bool = False) -> _Listed:
    cell = column.cell(Want(_wanted(item), is_list=True, only_lists=only_lists))
    if cell.along is not None:
        return _Listed(cell.along, _single(item, _item_of(cell), uncleaned(column.notation)), cell.null, cell.failed)
    if cell.type == VARCHAR:
        is_json = matches(cell.value, r"(?s)\[.*\]\s*") & ~cell.null
        cell = replace(cell, value=checked(cell.value, is_json, "a list is written as JSON text"))
    return _side_by_side([_single(item, cell, column.notation)])


def _side_by_side(parts: Sequence[Taken]) -> _Listed:
    along = ops.span(len(parts))

    def stacked(*values: Value) -> Value:
        items = stack(values)
        return ops.item_at(items, items, along)

    values = each_value(stacked, *(part.values for part in parts))
    gaps = stacked(*(part.missing for part in parts))
    missing = ~any_of(~part.missing for part in parts)
    return _Listed(along, Taken(values, gaps, NEVER), missing, any_of(part.failed for part in parts))


def _zipped(pair: PairOf, columns: Sequence[StepInput]) -> _Listed:
    sides = columns if len(columns) == 2 else [columns[0].side(0), columns[0].side(1)]
    first, second = map(_of_column, (pair.first, pair.second), sides)
    missing = first.missing | second.missing
    uneven = ~missing & (ops.count(first.along) != ops.count(second.along))
    beside = second.at(ops.position(first.along))
    items = _paired(first.items, beside)
    if len(columns) == 2:
        items = items._replace(values=(first.items.values, beside.values))
    return _Listed(first.along, items, missing, first.failed | second.failed | uneven)
