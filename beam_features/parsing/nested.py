"""Lists of lists, from their values and the lengths of the inner lists."""

from collections.abc import Callable

import numpy as np

from beam_features.errors import FormatError
from beam_features.offsets import Indices, offsets_of, owners
from beam_features.parsing.arrays import Array
from beam_features.parsing.features import ListOfListsFeature
from beam_features.parsing.sparse import SparseArray, sparse_of_lists


def check_lengths(
    feature: ListOfListsFeature, offsets: Indices, lengths: Indices, lists: Indices, describe: Callable[[int], str]
) -> None:
    """`offsets` cut the values into rows, and `lists` cut the lengths into rows."""
    wrong = np.diff(offsets_of(lengths)[lists]) != np.diff(offsets)
    wrong[owners(lists)[(lengths < 0) | (lengths > offsets[-1])]] = True
    if wrong.any():
        problem = f'the lengths in "{feature.lengths_key}" do not add up to the number of values in "{feature.key}".'
        raise FormatError(f"{describe(int(wrong.argmax()))}: {problem}")


def sparse_of_nested(values: Array, lengths: Indices, lists: Indices) -> SparseArray:
    """With the indices (row, list, position)."""
    outer = sparse_of_lists(lengths, lists)
    inner = sparse_of_lists(values, offsets_of(lengths))
    indices = np.column_stack([outer.indices[inner.indices[:, 0]], inner.indices[:, 1]])
    return SparseArray(indices, values, np.append(outer.dense_shape, inner.dense_shape[1]))
