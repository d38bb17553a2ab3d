"""Lists of different lengths, in the form that PyTorch's EmbeddingBag takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beam_features.errors import require
from beam_features.offsets import Indices, offsets_of
from beam_features.parsing.arrays import Array, exact_array, zero_of


class RaggedArray(NamedTuple):
    """The lists laid end to end. List `i` starts at `values[offsets[i]]`, so there is one offset for each list."""

    values: Array
    offsets: Indices

    @property
    def lengths(self) -> Indices:
        """The length of each list. It is a tensor if the offsets are one."""
        lengths = -self.offsets
        lengths[:-1] += self.offsets[1:]
        lengths[-1:] += len(self.values)
        return lengths

    def to_dense(self, default: Any = None) -> Array:
        """A numpy array with a row for each list, padded to the longest with `default` (0 or empty bytes)."""
        lists = RaggedArray(np.asarray(self.values), np.asarray(self.offsets))
        dtype = lists.values.dtype
        fill = zero_of(dtype) if default is None else exact_array(default, dtype, "default")
        return padded(lists, fill, int(lists.lengths.max(initial=0)))


def padded(lists: RaggedArray, fill: Any, width: int) -> Array:
    """A matrix of that width, which no list may exceed."""
    rows = len(lists.offsets)
    dense = np.empty((rows, width), lists.values.dtype)
    dense[...] = fill
    dense[np.arange(width) < lists.lengths[:, None]] = lists.values
    return dense


def stack_ragged(rows: Sequence[RaggedArray]) -> RaggedArray:
    """One batch, from the lists of single records."""
    require(all(len(row.offsets) == 1 for row in rows), "A RaggedArray has one axis of lists. Batch it only once.")
    lengths = np.array([len(row.values) for row in rows])
    return RaggedArray(np.concatenate([row.values for row in rows]), offsets_of(lengths)[:-1])
