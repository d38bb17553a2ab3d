"""Sparse arrays, in the form that TensorFlow's have."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beam_features.errors import FormatError
from beam_features.offsets import Indices, owners
from beam_features.parsing.arrays import Array, exact_array, zero_of


class SparseArray(NamedTuple):
    """`values[i]` lies at `indices[i]` of an array of the shape `dense_shape`."""

    indices: Indices
    values: Array
    dense_shape: Indices

    def to_dense(self, default: Any = None) -> Array:
        """The full array, with `default` (0 or empty bytes) in the gaps."""
        indices = np.asarray(self.indices)
        values = np.asarray(self.values)
        shape = self.dense_shape.tolist()
        fill = zero_of(values.dtype) if default is None else exact_array(default, values.dtype, "default")
        dense = np.empty(shape, values.dtype)
        dense[...] = fill
        if len(values):
            places = np.ravel_multi_index(tuple(indices.T), shape)
            if (np.diff(places) <= 0).any() and len(np.unique(places)) < len(places):
                raise FormatError("An index is repeated, so a dense array would lose values. Use indices and values.")
            dense.ravel()[places] = values
        return dense


class SparseList(SparseArray):
    """One record's list, or list of lists. Its shape is its length, which padding would hide."""

    __slots__ = ()


def sparse_of_lists(values: Array, offsets: Indices) -> SparseArray:
    """One row for each list."""
    rows = owners(offsets)
    indices = np.column_stack([rows, np.arange(len(rows)) - offsets[rows]])
    return SparseArray(indices, values, np.array([len(offsets) - 1, np.diff(offsets).max(initial=0)]))


def stack_sparse(rows: Sequence[SparseArray]) -> SparseArray:
    """The arrays along a new first axis. Each other axis is as long as its longest."""
    numbers = np.repeat(np.arange(len(rows)), [len(row.values) for row in rows])
    indices = np.column_stack([numbers, np.concatenate([row.indices for row in rows])])
    shape = [len(rows), *np.max([row.dense_shape for row in rows], axis=0)]
    return SparseArray(indices, np.concatenate([row.values for row in rows]), np.array(shape))
