"""The types of numpy columns, and lists laid end to end with the offsets at which each starts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]
Hashes = NDArray[np.uint64]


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


def even_offsets(rows: int, length: int) -> Indices:
    """The offsets of rows that all have this length."""
    return np.arange(0, rows * length + 1, length) if length else np.zeros(rows + 1, np.int64)
