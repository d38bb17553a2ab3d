"""Spark ML's vectors, which it stores as structs, as lists of numbers. `type` is 1 if dense and 0 if sparse."""

from typing import Any

import numpy as np
import pyarrow as pa

from beam_features.kinds.cause import Unreadable
from beam_features.kinds.contract import Raw
from beam_features.kinds.raw import is_list, nulls_of, python_values
from beam_features.limits import MOST_ROW_BYTES
from beam_features.offsets import Indices, Mask, offsets_of

_TYPE = pa.struct(
    {"type": pa.int64(), "size": pa.int64(), "indices": pa.list_(pa.int64()), "values": pa.list_(pa.float64())}
)
_FIELDS = frozenset(_TYPE.names)
_MOST_NUMBERS = MOST_ROW_BYTES // 8
_BROKEN = Unreadable(f"it is no sound Spark vector of at most {_MOST_NUMBERS:,} numbers")


def is_vector_type(kind: pa.DataType) -> bool:
    if not pa.types.is_struct(kind) or kind.names != _TYPE.names:
        return False
    form, size, indices, values = (field.type for field in kind)
    if not (is_list(indices) and is_list(values) and pa.types.is_floating(values.value_type)):
        return False
    return all(map(pa.types.is_signed_integer, [form, size, indices.value_type]))


def expanded(raw: Raw) -> Raw:
    """Each vector as a list, with its zeros. All other values stay as they are."""
    if isinstance(raw, list):
        return list(map(_expanded_value, raw)) if dict in set(map(type, raw)) else raw
    if not isinstance(raw, pa.StructArray) or not is_vector_type(raw.type):
        return raw
    lists, broken = _lists_of(raw)
    if not broken.any():
        return lists
    return [_BROKEN if is_broken else row for row, is_broken in zip(python_values(lists), broken, strict=True)]


def expanded_bytes(vectors: pa.StructArray) -> int:
    return 8 * int(_numbers(vectors.field("size")).clip(0, _MOST_NUMBERS).sum())


def _expanded_value(value: Any) -> Any:
    """As JSON, a dense vector has only `type` and `values`."""
    if type(value) is not dict or not {"type", "values"} <= value.keys() <= _FIELDS:
        return value
    try:
        lists, broken = _lists_of(pa.array([value], _TYPE, from_pandas=False))
    except (pa.ArrowException, OverflowError, TypeError):
        return _BROKEN
    return _BROKEN if broken[0] else lists.flatten().to_numpy()


def _lists_of(vectors: pa.StructArray) -> tuple[pa.Array, Mask]:
    """The lists, and the rows that contradict themselves."""
    form, size, indices, values = vectors.flatten()
    missing = nulls_of(vectors)
    is_sparse = _numbers(form) == 0
    counts = _numbers(values.value_lengths()).clip(0)
    index_counts = _numbers(indices.value_lengths()).clip(0)
    widths = np.where(is_sparse, _numbers(size), counts)
    places = _numbers(indices.flatten())
    owners = np.repeat(np.arange(len(vectors)), index_counts)
    misplaced = (places < 0) | (places >= widths[owners])
    misplaced[1:] |= (np.diff(places) <= 0) & (np.diff(owners) == 0)
    broken = np.where(is_sparse, index_counts != counts, (_numbers(form) != 1) | (index_counts > 0))
    broken |= nulls_of(values) | (widths < 0) | (widths > _MOST_NUMBERS)
    broken[owners[misplaced]] = True
    broken &= ~missing
    sound = ~(broken | missing)
    offsets = offsets_of(widths * sound)
    stored = values.flatten().to_numpy(zero_copy_only=False)[np.repeat(sound, counts)]
    in_sparse = np.repeat(is_sparse[sound], counts[sound])
    numbers = np.zeros(offsets[-1])
    numbers[(offsets[owners] + places)[sound[owners]]] = stored[in_sparse]
    numbers[np.repeat(~is_sparse, widths * sound)] = stored[~in_sparse]
    return pa.LargeListArray.from_arrays(offsets, pa.array(numbers), mask=pa.array(~sound)), broken


def _numbers(integers: pa.Array) -> Indices:
    """The integers in numpy, with -1 for null."""
    return np.asarray(integers.fill_null(-1), np.int64)
