"""Lists of different lengths, in the form that PyTorch's EmbeddingBag takes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from beam_features.errors import require
from beam_features.offsets import Indices, offsets_of
from beam_features.parsing.arrays import Array, exact_array, zero_of


class RaggedArray(NamedTuple):
    """The lists laid end to end. List `i` starts at `values[offsets[i]]`, so there is one offset for each list.

    For lists of lists, `values` is the RaggedArray of the inner lists.
    """

    values: Any
    offsets: Indices

    @property
    def lengths(self) -> Indices:
        """The length of each list. It is a tensor if the offsets are one."""
        lengths = -self.offsets
        lengths[:-1] += self.offsets[1:]
        lengths[-1:] += _count(self.values)
        return lengths

    def to_dense(self, default: Any = None) -> Array:
        """A numpy array with a row for each list, padded to the longest with `default` (0 or empty bytes)."""
        lists = in_numpy(self)
        dtype = flat_values(lists).dtype
        fill = zero_of(dtype) if default is None else exact_array(default, dtype, "default")
        return padded(lists, fill, longest(lists))


def in_numpy(lists: Any) -> Any:
    return RaggedArray(*map(in_numpy, lists)) if isinstance(lists, RaggedArray) else np.asarray(lists)


def flat_values(lists: Any) -> Any:
    return flat_values(lists.values) if isinstance(lists, RaggedArray) else lists


def longest(lists: Any) -> list[int]:
    """The greatest length along each axis but the first."""
    return [int(lists.lengths.max(initial=0)), *longest(lists.values)] if isinstance(lists, RaggedArray) else []


def padded(lists: RaggedArray, fill: Any, shape: Sequence[int]) -> Array:
    """Each list in that shape, which none may exceed."""
    items = padded(lists.values, fill, shape[1:]) if isinstance(lists.values, RaggedArray) else lists.values
    dense = np.empty((len(lists.offsets), *shape), items.dtype)
    dense[...] = fill
    dense[np.arange(shape[0]) < lists.lengths[:, None]] = items
    return dense


def items_of(lists: RaggedArray) -> Iterator[Any]:
    """The items of each list: an array of values, or a RaggedArray of the inner lists."""
    inner = lists.values
    cuts = [*lists.offsets.tolist(), _count(inner)]
    if not isinstance(inner, RaggedArray):
        return map(inner.__getitem__, map(slice, cuts, cuts[1:]))
    starts = [*inner.offsets.tolist(), len(inner.values)]
    return (
        RaggedArray(inner.values[starts[first] : starts[end]], inner.offsets[first:end] - starts[first])
        for first, end in pairwise(cuts)
    )


def concatenated(parts: Sequence[Any]) -> Any:
    """The lists of all these RaggedArrays, or the values of all these arrays."""
    if not isinstance(parts[0], RaggedArray):
        return np.concatenate(parts)
    firsts = offsets_of(np.array([_count(part.values) for part in parts]))[:-1]
    offsets = np.concatenate([part.offsets for part in parts]) + firsts.repeat([len(part.offsets) for part in parts])
    return RaggedArray(concatenated([part.values for part in parts]), offsets)


def stack_ragged(rows: Sequence[RaggedArray]) -> RaggedArray:
    """One batch, from the lists of single records."""
    require(all(len(row.offsets) == 1 for row in rows), "A RaggedArray has one axis of rows. Batch it only once.")
    return RaggedArray(*concatenated(rows))


def _count(items: Any) -> int:
    return len(items.offsets if isinstance(items, RaggedArray) else items)
