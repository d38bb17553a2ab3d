"""Transformers as they act on what a plan feeds them, where that is not the kind of column that they declare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from beam_features import ops
from beam_features.errors import require
from beam_features.kinds import INTEGER, LABEL, NUMBER, TIME, Kind, ListOf, Lists
from beam_features.kinds.contract import Adapted
from beam_features.offsets import Indices, Mask, offsets_of, owners
from beam_features.ops import Hot, Items, Nullable, Result, Value
from beam_features.ops.lists import any_item
from beam_features.summaries.binning import run_starts
from beam_features.summaries.summary import Summary
from beam_features.transformers.block import Block, Floats, Rejected, Shape, Typed, column_indices_of, row_offsets_of
from beam_features.transformers.contract import RowHash, Transformer
from beam_features.transformers.hash_ids import HashBucket
from beam_features.transformers.truncate import Truncate


class Acting(Protocol):
    """The part of a transformer that sees rows."""

    def kind(self, state: Any) -> Kind: ...
    def other_columns(self, fitting: bool) -> Sequence[tuple[str | RowHash, Kind]]: ...
    def refuse(self, column: Any, fitting: bool) -> tuple[Any, str] | None: ...
    def summarize(self, *columns: Any) -> Summary: ...
    def describe(self, state: Any) -> Shape: ...
    def apply(self, *arguments: Any) -> Block: ...
    def ops(self, *arguments: Any) -> Result: ...


def takes_single_values(transformer: Transformer[Any]) -> bool:
    if isinstance(transformer, HashBucket):  # It takes lists by itself, unless it is told not to.
        return False
    kind = transformer.kind(None)
    return (kind.base if isinstance(kind, Adapted) else kind) in (NUMBER, INTEGER, LABEL, TIME)


@dataclass(frozen=True)
class PerItem:
    """A transformer of single values, on each item of a list. Every list keeps its length.

    An item without a result gives NaN, or -1 for ids. A one-hot gives the number of its column.
    """

    inner: Transformer[Any]

    def kind(self, state: Any) -> Kind:
        return ListOf(self.inner.kind(state))

    def other_columns(self, fitting: bool) -> Sequence[tuple[str | RowHash, Kind]]:
        return self.inner.other_columns(fitting)

    def refuse(self, column: Lists | Items, fitting: bool) -> tuple[Mask | Value, str] | None:
        refusal = self.inner.refuse(column.items if isinstance(column, Lists) else column.values, fitting)
        if refusal is None:
            return None
        refused, cause = refusal
        if isinstance(column, Items):
            return any_item(column.along, refused), cause
        return np.diff(offsets_of(refused)[column.offsets]) > 0, cause

    def summarize(self, *columns: Any) -> Summary:
        column, *others = columns
        return self.inner.summarize(column.items, *self._for_each_item(others, column))

    def describe(self, state: Any) -> Shape:
        shape = self.inner.describe(state)
        if isinstance(shape, Typed):
            require(
                not shape.is_list, f"{type(self.inner).__name__} gives a list for each value, so it takes no lists."
            )
            return replace(shape, is_list=True, skippable=True)
        if shape.sparse:
            return Typed("int64", is_list=True, ids=range(-1, shape.width))
        suffixes = () if shape.columns is None else tuple(name[1:] for name in shape.names(""))
        return Typed("float", is_list=True, suffixes=suffixes)

    def apply(self, *arguments: Any) -> Block:
        column, state, *others = arguments
        block = self.inner.apply(column.items, state, *self._for_each_item(others, column))
        shape = self.inner.describe(state)
        width = shape.width if isinstance(shape, Floats) and not shape.sparse else 1
        values = _one_for_each(block, shape, width, type(self.inner).__name__)
        notes = tuple(_on_rows(note, owners(column.offsets)) for note in block.rejected)
        return Block(values, column.offsets * width, None, ~column.missing, notes)

    def ops(self, *arguments: Any) -> Items:
        column, *rest = arguments
        result = self.inner.ops(column.values, *rest)
        if isinstance(result, Nullable):
            result = ops.where(result.missing, "" if result.value.type == "text" else -1, result.value)
        return Items(column.along, result.columns if isinstance(result, Hot) else result, column.missing)

    def _for_each_item(self, others: Sequence[Any], column: Lists) -> list[Any]:
        if not others:
            return []
        rows = owners(column.offsets)
        # The columns that any run reads are the first of those that the fit reads.
        pairs = zip(self.inner.other_columns(True), others, strict=False)
        return [
            values[rows] if isinstance(name, RowHash) else kind.take(values, rows) for (name, kind), values in pairs
        ]


def _one_for_each(block: Block, shape: Shape, width: int, class_name: str) -> Any:
    counts = np.diff(row_offsets_of(block))
    if isinstance(shape, Floats) and shape.sparse:
        require(counts.max(initial=0) <= 1, f"{class_name} gives several columns for each value, so it takes no lists.")
        block = replace(block, values=column_indices_of(block))
    values = block.values
    if len(values) == len(block) * width:
        return values
    if isinstance(values, pa.Array):
        return values.take(pa.array(offsets_of(counts)[:-1], mask=counts == 0)).fill_null(b"")
    is_whole = values.dtype.kind == "i" and (isinstance(shape, Typed) or shape.sparse)
    filled = np.full((len(block), width), -1 if is_whole else np.nan)
    filled[counts > 0] = values.reshape(-1, width)
    return filled.ravel()


def _on_rows(note: Rejected, rows_of_items: Indices) -> Rejected:
    """A row has the details of its first rejected item, and the labels of all."""
    rows = rows_of_items[note.rows]
    firsts = run_starts(rows)
    details = {}
    for key, detail in note.details.items():
        if isinstance(detail, pa.LargeListArray):
            offsets = offsets_of(detail.value_lengths().to_numpy())[np.append(firsts, len(rows))]
            details[key] = pa.LargeListArray.from_arrays(offsets, detail.flatten())
        else:
            details[key] = detail.take(firsts) if isinstance(detail, np.ndarray | pa.Array) else detail
    return Rejected(note.kind, rows[firsts], details)


@dataclass(frozen=True)
class Truncating:
    """`Truncate`, which hands on items of the type that its neighbours have."""

    inner: Truncate
    gives: Typed

    def kind(self, state: None) -> Kind:
        return ListOf({"int64": INTEGER, "float": NUMBER, "bytes": LABEL}[self.gives.dtype])

    def other_columns(self, fitting: bool) -> Sequence[tuple[str | RowHash, Kind]]:
        return ()

    def refuse(self, column: Lists, fitting: bool) -> None:
        return None

    def summarize(self, *columns: Any) -> Summary:
        return self.inner.summarize(*columns)

    def describe(self, state: None) -> Shape:
        return self.gives

    def apply(self, *arguments: Any) -> Block:
        block = self.inner.apply(*arguments)
        is_integers = self.gives.dtype == "int64"
        return replace(block, values=block.values.to_numpy(zero_copy_only=False)) if is_integers else block

    def ops(self, *arguments: Any) -> Items:
        return self.inner.ops(*arguments)
