"""Lists of lists, and dense tensors. Their items are read as one flat list for each row."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features.kinds.arrow_tensors import tensor_shape
from beam_features.kinds.cause import Cause
from beam_features.kinds.contract import Cells, Converted, Kind, Raw
from beam_features.kinds.lists import ListOf, Lists, OneOrMany, flatten, holds_lists
from beam_features.kinds.notation import PLAIN, Aspect, Notation
from beam_features.kinds.raw import SEQUENCES, plain_array
from beam_features.kinds.spark_vectors import expanded
from beam_features.offsets import Indices, Mask, offsets_of, owners

MOST_AXES = 8
VARIES = -1
"""Stands for the size of an axis whose lists differ in length."""

_UNEVEN = "its lists hold both lists and single or missing values"


class Shaped(NamedTuple):
    """Each row's items in row-major order, and how they were nested."""

    lists: Lists
    ranks: Indices
    """How deep each row's lists go. 0 for a single value."""
    sizes: Indices
    """By row and axis. `VARIES` where a row's lists differ in length, and beyond its rank."""
    stated: Mask
    """The rows whose type has a shape."""


@dataclass(frozen=True)
class AnyShape(OneOrMany):
    """`Shaped` if any value of the batch is a list, else the item kind's own values."""

    _form: ClassVar[type] = Shaped

    @property
    def _many(self) -> Kind:
        return ShapedOf(self.item)

    def _as_many(self, singles: Any, missing: Mask) -> Shaped:
        return _without_axes(super()._as_many(singles, missing))


@dataclass(frozen=True)
class TensorOf(ListOf):
    """`Lists` of each tensor's items in row-major order. A row has this shape, or is flat and in that order."""

    shape: tuple[int, ...] = ()

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        shaped, missing, failures = ShapedOf(self.item).read(raw, notation)
        rank = len(self.shape)
        is_flat = (shaped.ranks <= 1) & (np.diff(shaped.lists.offsets) == math.prod(self.shape))
        has_shape = (shaped.ranks == rank) & (shaped.sizes[:, :rank] == self.shape).all(axis=1)
        misfits = _misfits(shaped, ~(is_flat | has_shape | missing), self.shape)
        return _with_failures(self, Converted(shaped.lists, missing, failures), misfits)


@dataclass(frozen=True)
class ListsOfLists(Kind):
    """`Lists` whose items are `Lists`. `shape` has the number of lists and their length, where either is fixed."""

    item: Kind
    shape: tuple[int | None, ...] = (None, None)

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        shaped, missing, failures = ShapedOf(self.item).read(raw, notation)
        count, length = self.shape
        is_empty = shaped.sizes[:, 0] == 0
        suits = is_empty | ((shaped.ranks == 2) & (length is None or shaped.sizes[:, 1] == length))
        suits &= count is None or shaped.sizes[:, 0] == count
        failures |= _misfits(shaped, ~(suits | missing), self.shape)
        missing = missing | ~suits
        counts = shaped.sizes[:, 0] * ~missing
        lengths = np.repeat(shaped.sizes[:, 1], counts)
        differ = ~missing & ~is_empty & (shaped.sizes[:, 1] == VARIES)
        if differ.any():
            outer = flatten(raw)
            inner_lengths = np.diff(flatten(outer.items).offsets)
            lengths[np.repeat(differ, counts)] = inner_lengths[np.repeat(differ, np.diff(outer.offsets))]
        items = ListOf(self.item).take(shaped.lists, np.flatnonzero(~missing)).items
        inner = Lists(offsets_of(lengths), items, np.zeros(len(lengths), bool))
        return Converted(Lists(offsets_of(counts), inner, missing), missing, failures)

    def aspects(self, side: int | None = None) -> Aspect:
        return self.item.aspects(side)

    def take(self, values: Lists, indices: Indices) -> Lists:
        return ListOf(ListOf(self.item)).take(values, indices)

    def concat(self, parts: Sequence[Lists]) -> Lists:
        return ListOf(ListOf(self.item)).concat(parts)


def innermost(lists: Lists) -> Lists:
    """Each row's items as one list, however deep they lie."""
    inner = lists.items
    return Lists(inner.offsets[lists.offsets], inner.items, lists.missing) if isinstance(inner, Lists) else lists


def spelled_shape(sizes: Sequence[int | None]) -> str:
    return "[" + ", ".join("any" if size in (None, VARIES) else str(size) for size in sizes) + "]"


@dataclass(frozen=True)
class ShapedOf(Kind):
    """`Shaped` for lists of any depth. A single value is a list of one."""

    item: Kind

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        kind = ListOf(self.item)
        if isinstance(raw, tuple):
            converted = kind.read(raw, notation)
            shaped = _without_axes(converted.values)
            shaped.ranks[:] = 1
            shaped.sizes[:, 0] = len(raw)
            return converted._replace(values=shaped)
        raw, stated = _raveled(expanded(raw))
        flat = flatten(raw)
        shaped = _without_axes(Lists(flat.offsets, flat.items, flat.missing))
        shaped.ranks[~flat.bare] = 1
        shaped.sizes[~flat.bare, 0] = np.diff(flat.offsets)[~flat.bare]
        uneven = np.zeros(len(flat.missing), bool)
        for axis in range(1, MOST_AXES):
            if not holds_lists(flat.items, _WITHOUT_JSON):
                break
            offsets, items = _unnested(flat.offsets, flat.items, shaped, axis, uneven)
            flat = flat._replace(offsets=offsets, items=items)
        for shape, rows in stated.items():
            shaped.ranks[rows] = len(shape)
            shaped.sizes[rows, : len(shape)] = shape
            shaped.stated[rows] = True
        converted = kind.read_flat(flat, notation)
        converted = _with_failures(kind, converted, dict.fromkeys(np.flatnonzero(uneven).tolist(), _UNEVEN))
        return converted._replace(values=shaped._replace(lists=converted.values))

    def aspects(self, side: int | None = None) -> Aspect:
        return self.item.aspects(side)

    def take(self, values: Shaped, indices: Indices) -> Shaped:
        lists, ranks, sizes, stated = values
        return Shaped(ListOf(self.item).take(lists, indices), ranks[indices], sizes[indices], stated[indices])

    def concat(self, parts: Sequence[Shaped]) -> Shaped:
        lists, *arrays = zip(*parts, strict=True)
        return Shaped(ListOf(self.item).concat(lists), *map(np.concatenate, arrays))


_WITHOUT_JSON = Notation(json_lists=False)


def _without_axes(lists: Lists) -> Shaped:
    rows = len(lists.missing)
    return Shaped(lists, np.zeros(rows, np.int64), np.full((rows, MOST_AXES), VARIES), np.zeros(rows, bool))


def _raveled(raw: Cells) -> tuple[Raw, Mapping[tuple[int, ...], slice | list[int]]]:
    """The column with each tensor flattened at once, which is far quicker than by axis; and the rows of each shape."""
    if not isinstance(raw, list):
        shape = tensor_shape(raw.type) or _fixed_sizes(plain_array(raw).type)
        return raw, {shape: slice(None)} if 0 < len(shape) <= MOST_AXES else {}
    rows: dict[tuple[int, ...], list[int]] = {}
    raw = raw.copy()
    for row, value in enumerate(raw):
        if isinstance(value, np.ndarray) and 1 < value.ndim <= MOST_AXES:
            rows.setdefault(value.shape, []).append(row)
            raw[row] = value.ravel() if np.ma.isMaskedArray(value) else np.ravel(value)
    return raw, rows


def _fixed_sizes(kind: pa.DataType) -> tuple[int, ...]:
    """The size of each level of a list type. Empty unless the lists of every level have a fixed size."""
    sizes = []
    while pa.types.is_fixed_size_list(kind):
        sizes.append(kind.list_size)
        kind = kind.value_type
    return () if pa.types.is_nested(kind) or isinstance(kind, pa.FixedShapeTensorType) else tuple(sizes)


def _unnested(offsets: Indices, cells: Cells, shaped: Shaped, axis: int, uneven: Mask) -> tuple[Indices, Raw]:
    """The rows' offsets and items one level down. It notes that level in `shaped`, and the rows that are `uneven`."""
    if isinstance(cells, list):
        # A gap in a flat row, or a text that looks like JSON, must stay the item that it is.
        is_list = np.array([_is_sequence(cell) for cell in cells], bool)
        inner = flatten([cell if listed else [cell] for cell, listed in zip(cells, is_list, strict=True)])
    else:
        inner = flatten(cells)
        is_list = ~inner.missing
    lists = np.diff(offsets_of(is_list)[offsets])
    uneven |= (lists < np.diff(offsets)) & ((lists > 0) | (not isinstance(cells, list)))
    nested = np.flatnonzero(lists)
    lengths = np.diff(inner.offsets)
    shaped.ranks[nested] = axis + 1
    shaped.sizes[nested, axis] = lengths[offsets[nested]]
    rows = owners(offsets)
    shaped.sizes[rows[lengths != shaped.sizes[rows, axis]], axis] = VARIES
    return inner.offsets[offsets], inner.items


def _is_sequence(value: object) -> bool:
    return isinstance(value, SEQUENCES) and getattr(value, "ndim", 1) > 0


def _misfits(shaped: Shaped, marked: Mask, wanted: Sequence[int | None]) -> dict[int, str]:
    advice = "If the lengths vary, give Passthrough a shape with None for them, as in shape=[None]"
    causes: dict[int, str] = {}
    for row in np.flatnonzero(marked).tolist():
        found = spelled_shape(shaped.sizes[row, : shaped.ranks[row]].tolist())
        causes[row] = Cause(f"its shape is {found}, but {spelled_shape(wanted)} is needed", advice)
    return causes


def _with_failures(kind: ListOf, converted: Converted, causes: dict[int, str]) -> Converted:
    """The same lists, in which the rows that have a cause fail too and lose their items."""
    if not causes:
        return converted
    lists, missing, failures = converted
    missing = missing.copy()
    missing[list(causes)] = True
    items = kind.take(lists, np.flatnonzero(~missing)).items
    lists = Lists(offsets_of(np.diff(lists.offsets) * ~missing), items, missing)
    return Converted(lists, missing, failures | causes)
