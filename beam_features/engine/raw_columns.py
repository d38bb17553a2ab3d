"""The raw columns that a run reads, each in the way in which it is described."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from beam_features.describing.summary import KINDS, ColumnKind, ColumnSummary, InputSummary, exact_limit
from beam_features.engine.needs import needs_of
from beam_features.engine.reading import Reading
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.errors import UsageError
from beam_features.expressions.typing import column_types
from beam_features.kinds import INTEGER, LABEL, NUMBER, TIME, Converted, Kind, ListOf, OneOrMany, PairOf
from beam_features.kinds.contract import Adapted
from beam_features.kinds.labels import InStyle
from beam_features.kinds.nested import AnyShape, ListsOfLists, Shaped, ShapedOf, TensorOf
from beam_features.kinds.raw import is_list
from beam_features.offsets import Mask
from beam_features.plan.nodes import ColumnNode
from beam_features.plan.plan import Plan

ITEM_KINDS: Mapping[ColumnKind, Kind] = {"time": TIME, "number": NUMBER, "label": LABEL}
_UNKNOWN = OneOrMany(LABEL)


@dataclass(frozen=True)
class RawColumns:
    kinds: Mapping[str, Kind]
    """By column. Each gives numbers, times or labels, or lists of them, or pairs that start with one of them."""

    @classmethod
    def of(cls, plan: Plan, selection: RowSelection = ALL_ROWS, *, fitting: bool) -> "RawColumns":
        """Those that features, `where` and `split_by` name. What a function of the record reads is not known."""
        kinds: dict[str, list[Kind]] = {name: [] for name in needs_of(plan, selection, fitting=fitting).names}
        for name, kind in _uses(plan, selection, fitting):
            if name in kinds:
                kinds[name].append(kind)
        return cls({name: min(found, key=_rank, default=_UNKNOWN) for name, found in kinds.items()})

    def summarize(self, reading: Reading, rows: Mask | None = None) -> InputSummary:
        """A summary of these rows of a batch. None stands for all. No row of the reading fails by it."""
        chosen = None if rows is None or rows.all() else np.flatnonzero(rows)
        limit = exact_limit(len(self.kinds))
        columns = {}
        for name, kind in self.kinds.items():
            values, missing, failures = reading.peek(name, kind)
            if chosen is not None and rows is not None:
                values = kind.take(values, chosen)
                missing = missing[chosen]
                failures = {row: cause for row, cause in failures.items() if rows[row]}
            if isinstance(values, Shaped):
                values = values.lists
            elif isinstance(kind, ListOf) and isinstance(kind.item, PairOf):
                values = values._replace(items=values.items[0])
            elif isinstance(kind, PairOf):
                values = values[0]
            columns[name] = ColumnSummary.of(Converted(values, missing, failures), limit)
        return InputSummary(len(reading.batch if chosen is None else chosen), columns)


def _uses(plan: Plan, selection: RowSelection, fitting: bool) -> Iterator[tuple[str, Kind]]:
    raw = {name: node.column for name, node in plan.nodes.items() if isinstance(node, ColumnNode) and not node.inputs}
    for step in plan.steps:
        kind = plan.acting.get(step.name, step.transformer).kind(plan.state_of(step))
        for side, name in enumerate(step.inputs):
            if name in raw:
                yield raw[name], _described(kind if len(step.inputs) == 1 else _side_of(kind, side))
        for column, other in step.transformer.other_columns(fitting):
            if isinstance(column, str):
                yield column, _described(other)
    types = dict(plan.learned.sql_types)
    with suppress(UsageError):  # A condition may yet suit the types that the data has.
        types = column_types(list(selection.conditions.values()), types) | types
    yield from ((column, kind_of_type(type)) for column, type in types.items())
    yield from ((raw[name], kind_of_type(type)) for name, type in plan.learned.types.items() if name in raw)
    if selection.splits and selection.splits.by_time:
        yield selection.splits.by[0], TIME


def kind_of_type(type: pa.DataType) -> Kind:
    if is_list(type):
        item = kind_of_type(type.value_type)
        return ListOf(LABEL if item is _UNKNOWN else item)
    if pa.types.is_timestamp(type) or pa.types.is_date(type):
        return TIME
    return NUMBER if pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type) else _UNKNOWN


def _side_of(kind: Kind, side: int) -> Kind:
    """How a kind reads one of several columns."""
    if isinstance(kind, PairOf):
        return kind.second if side else kind.first
    if not isinstance(kind, ListOf | OneOrMany):
        return kind
    return OneOrMany(_side_of(kind.item, side)) if isinstance(kind.item, PairOf) else kind.item


def _described(kind: Kind) -> Kind:
    """The kind that gives the values as they stand in the column, in a form that can be summarized."""
    if isinstance(kind, ListOf | OneOrMany | ListsOfLists):
        item = _described(kind.item)
        item = LABEL if item is _UNKNOWN else item
        if isinstance(kind, AnyShape | TensorOf | ListsOfLists):
            return AnyShape(item) if isinstance(kind, AnyShape) else ShapedOf(item)
        return ListOf(item) if isinstance(kind, ListOf) else OneOrMany(item)
    if isinstance(kind, PairOf):
        return PairOf(_described(kind.first), kind.second)
    if isinstance(kind, InStyle):
        return kind
    base = kind.base if isinstance(kind, Adapted) else kind
    if base in (NUMBER, INTEGER):
        return NUMBER
    return base if base in (TIME, LABEL) else _UNKNOWN


def _rank(kind: Kind) -> tuple[int, bool]:
    """A column is described by its use of least rank. One that takes a single value as a list says least."""
    takes_lists = isinstance(kind, ListOf | ShapedOf)
    while isinstance(kind, ListOf | ShapedOf | OneOrMany | PairOf):
        kind = kind.first if isinstance(kind, PairOf) else kind.item
    return next((rank for rank, name in enumerate(KINDS) if kind is ITEM_KINDS[name]), len(KINDS) - 1), takes_lists
