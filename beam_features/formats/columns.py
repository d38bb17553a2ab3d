"""The features of many Examples, held as columns. The kernel encodes these and decodes into them."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Indices = NDArray[np.int64]


class FeatureKind(IntEnum):
    """Numbered as the fields of a `Feature` message are."""

    NONE = 0
    BYTES = 1
    FLOAT = 2
    INT64 = 3


class Keys(NamedTuple):
    """Feature names, with their UTF-8 bytes laid end to end for the kernel."""

    names: tuple[str, ...]
    offsets: Indices
    data: bytes

    @classmethod
    def of(cls, names: Iterable[str]) -> "Keys":
        names = tuple(names)
        encoded = list(map(str.encode, names))
        return cls(names, offsets_of(np.fromiter(map(len, encoded), np.int64, len(names))), b"".join(encoded))


class FeatureColumn(NamedTuple):
    """A run of entries, in row order. An entry is one feature of one row: a key and a list of values.

    `values` is contiguous int64, contiguous float64 (narrowed when encoded), or an Arrow array of
    bytes or strings without nulls. Each array below may be None, for the simple case that it names.
    """

    keys: Keys
    kind: FeatureKind
    values: Any
    value_offsets: Indices | None = None
    """Entry `e` holds `values[value_offsets[e]:value_offsets[e + 1]]`. None: one value each."""
    row_offsets: Indices | None = None
    """Row `r` holds the entries `row_offsets[r]:row_offsets[r + 1]`. None: one entry each."""
    key_ids: Indices | None = None
    """Entry `e` is called `keys.names[key_ids[e]]`. None: all have the first key."""

    @property
    def entries(self) -> int:
        return len(self.values) if self.value_offsets is None else len(self.value_offsets) - 1

    def entry_rows(self) -> Indices:
        return np.arange(self.entries) if self.row_offsets is None else owners(self.row_offsets)

    def entry_keys(self) -> Indices:
        return np.zeros(self.entries, np.int64) if self.key_ids is None else self.key_ids

    def entry_offsets(self) -> Indices:
        return np.arange(self.entries + 1) if self.value_offsets is None else self.value_offsets

    def take_entries(self, entries: Indices) -> tuple[Any, Indices | None]:
        """The `values` and `value_offsets` of the chosen entries."""
        offsets = None
        if self.value_offsets is not None:
            entries, offsets = take_ranges(self.value_offsets, entries)
        return self.values.take(pa.array(entries) if self.kind is FeatureKind.BYTES else entries), offsets


def offsets_of(lengths: NDArray[Any]) -> Indices:
    """Lengths 2, 0, 1 give 0, 2, 2, 3."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners(offsets: Indices) -> Indices:
    """The range that each item lies in: offsets 0, 2, 2, 3 give 0, 0, 2."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def take_ranges(offsets: Indices, chosen: Indices) -> tuple[Indices, Indices]:
    """The items of the chosen ranges, in that order, and the offsets of those ranges among them."""
    starts = offsets[chosen]
    lengths = offsets[chosen + 1] - starts
    taken = offsets_of(lengths)
    return np.arange(taken[-1]) + np.repeat(starts - taken[:-1], lengths), taken
