"""The forms in which parsed lists are given. Training, `to_batch` and the exports all take their rules from here."""

from collections.abc import Container, Iterator, Mapping
from itertools import repeat
from typing import Any, Literal, get_args

import numpy as np

from beam_features.errors import require
from beam_features.parsing.arrays import Array, zero_of
from beam_features.parsing.described import free_key
from beam_features.parsing.features import ListOfListsFeature, VariableLengthFeature
from beam_features.parsing.ragged import RaggedArray, flat_values, items_of, longest, padded
from beam_features.parsing.sparse import SparseArray, SparseList, sparse_of_lists

ListForm = Literal["sparse", "ragged", "padded"]
Column = Array | RaggedArray | SparseArray
"""One feature of many records. Its lists are ragged here, which is the cheapest form."""

LIST_FEATURES = VariableLengthFeature, ListOfListsFeature
NO_ID = -1
_LENGTH = "_length"
_ROW_LENGTHS = "_row_lengths"


def check_form(lists: object, forms: tuple[str, ...] = get_args(ListForm)) -> None:
    is_known = isinstance(lists, str) and lists in forms
    require(is_known, f"lists must be one of {', '.join(map(repr, forms))}, not {lists!r}.", option="lists")


def padding_of(key: Any, dtype: np.dtype[Any]) -> Any:
    """What `lists="padded"` pads with. Any integers but lengths may be ids, and 0 is an id."""
    is_lengths = isinstance(key, str) and key.rstrip("_").endswith(_ROW_LENGTHS)
    return np.array(NO_ID, dtype) if dtype.kind == "i" and not is_lengths else zero_of(dtype)


def length_keys(axes: Mapping[Any, int], taken: Container[Any]) -> dict[Any, list[str]]:
    """From each padded list's number of axes, the keys of the lengths to add, since any padding may also be a value.

    A list of lists is stored with the list `KEY_row_lengths`. If that is parsed too, it is not added a second time,
    and needs no length of its own.
    """
    named = {key: count for key, count in axes.items() if isinstance(key, str)}
    keys: dict[Any, list[str]] = {key: [] for key in axes}
    for key, count in named.items():
        is_row_lengths = count == 1 and named.get(key.removesuffix(_ROW_LENGTHS), 1) > 1
        if not is_row_lengths:
            keys[key].append(free_key(key + _LENGTH, taken))
        if count > 1 and named.get(key + _ROW_LENGTHS) != 1:
            keys[key].append(free_key(key + _ROW_LENGTHS, taken))
    return keys


def lengths_by_list(columns: Mapping[Any, Column | None]) -> dict[Any, dict[str, Column]]:
    """For each list among the columns, the lengths to add beside it, by their keys."""
    lengths: dict[Any, list[Column]] = {}
    for key, column in columns.items():
        if isinstance(column, RaggedArray):
            lengths[key] = [column.lengths]
            if isinstance(column.values, RaggedArray):
                lengths[key].append(RaggedArray(column.values.lengths, column.offsets))
    keys = length_keys({key: len(by_axis) for key, by_axis in lengths.items()}, columns)
    return {key: dict(zip(keys[key], by_axis, strict=False)) for key, by_axis in lengths.items()}


def with_lengths(columns: Mapping[Any, Column]) -> dict[Any, Column]:
    lengths = lengths_by_list(columns)
    extended: dict[Any, Column] = {}
    for key, column in columns.items():
        extended[key] = column
        if key in lengths:
            extended |= lengths[key]
    return extended


def in_form(columns: Mapping[Any, Column], form: ListForm) -> dict[Any, Any]:
    return {
        key: _lists_in_form(column, form, key) if isinstance(column, RaggedArray) else column
        for key, column in columns.items()
    }


def _lists_in_form(lists: RaggedArray, form: ListForm, key: Any) -> Any:
    if form == "padded":
        return padded(lists, padding_of(key, flat_values(lists).dtype), longest(lists))
    return lists if form == "ragged" else as_sparse(lists)


def singles_of(column: Column, form: ListForm, key: Any) -> Iterator[Any]:
    """Each record's value, without a batch axis."""
    if isinstance(column, np.ndarray):
        return map(column.__getitem__, zip(range(len(column)), repeat(...)))
    if isinstance(column, SparseArray):
        shapes = np.tile(column.dense_shape[1:], (column.dense_shape[0], 1))
        return _sparse_singles(column, shapes, SparseArray)
    if form == "sparse":
        return _sparse_singles(as_sparse(column), shapes_of(column), SparseList)
    if form == "ragged":
        return map(RaggedArray, items_of(column), np.zeros((len(column.offsets), 1), np.int64))
    is_nested = isinstance(column.values, RaggedArray)
    return (_lists_in_form(inner, form, key) for inner in items_of(column)) if is_nested else items_of(column)


def shapes_of(lists: RaggedArray) -> Array:
    """A row for each list: its length, and that of its longest inner list."""
    if not isinstance(lists.values, RaggedArray):
        return lists.lengths[:, None]
    widest = np.zeros(len(lists.offsets), np.int64)
    np.maximum.at(widest, np.arange(len(widest)).repeat(lists.lengths), lists.values.lengths)
    return np.column_stack([lists.lengths, widest])


def as_sparse(lists: RaggedArray) -> SparseArray:
    """The lists with the indices (row, position), or (row, list, position)."""
    if not isinstance(lists.values, RaggedArray):
        return sparse_of_lists(lists.values, np.append(lists.offsets, len(lists.values)))
    outer = as_sparse(RaggedArray(lists.values.offsets, lists.offsets))
    inner = as_sparse(lists.values)
    indices = np.column_stack([outer.indices[inner.indices[:, 0]], inner.indices[:, 1]])
    return SparseArray(indices, inner.values, np.append(outer.dense_shape, inner.dense_shape[1]))


def _sparse_singles(batch: SparseArray, shapes: Array, kind: type[SparseArray]) -> Iterator[SparseArray]:
    cuts = np.searchsorted(batch.indices[:, 0], np.arange(len(shapes) + 1)).tolist()
    parts = list(map(slice, cuts, cuts[1:]))
    indices = map(batch.indices[:, 1:].__getitem__, parts)
    fields = zip(indices, map(batch.values.__getitem__, parts), shapes, strict=True)
    return map(tuple.__new__, repeat(kind), fields)  # A named tuple's own constructor runs Python.
