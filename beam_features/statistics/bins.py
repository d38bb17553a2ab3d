"""Histograms of many features at once, which need no range in advance and merge without loss.

A bin is a float32 with its last bits cleared, as in `summaries.binning`. Each feature clears its own number of bits.
"""

import numpy as np
from numpy.typing import NDArray

from beam_features.offsets import Indices
from beam_features.summaries.binning import bin_starts, bits_to_clear, run_starts

MOST_BINS = 512
FEWEST_BINS = 32
"""The limit falls towards this when all features together would have more bins than `_BUDGET`."""
_BUDGET = 2**18
_MOST_WAITING = 2**17

Singles = NDArray[np.float32]


class Bins:
    """A cell is a feature's number in the upper half of an int64 and a bin in the lower."""

    def __init__(self) -> None:
        self._limit = MOST_BINS
        self._cleared = np.zeros(0, np.int64)
        """By feature, how many bits its bins have given up."""
        self._parts: list[tuple[Indices, Indices]] = [(np.zeros(0, np.int64), np.zeros(0, np.int64))]
        self._waiting = 0

    def add_sorted(self, feature: int, values: Singles, counts: Indices) -> None:
        """Count one feature's finite, distinct, sorted values."""
        self._make_room(feature)
        cleared = bits_to_clear(values, self._limit, int(self._cleared[feature]))
        self._cleared[feature] = cleared
        starts = bin_starts(values, cleared)
        cells = feature << 32 | values[starts].view(np.uint32).astype(np.int64)
        self._append(cells, np.add.reduceat(counts, starts))

    def add_scattered(self, features: Indices, values: Singles) -> None:
        """Count finite values, each for its own feature."""
        self._make_room(int(features.max(initial=0)))
        self._append(*np.unique(self._blunted(features << 32 | values.view(np.uint32)), return_counts=True))

    def merge(self, other: "Bins", numbers: Indices) -> None:
        """`numbers` gives our number for each of the other's features."""
        cells, counts = map(np.concatenate, zip(*other._parts, strict=True))
        features = numbers[cells >> 32]
        self._make_room(int(features.max(initial=0)))
        self._cleared[features] = np.maximum(self._cleared[features], other._cleared[cells >> 32])
        self._limit = min(self._limit, other._limit)
        self._append(features << 32 | cells & 0xFFFFFFFF, counts)

    def contents(self) -> tuple[Indices, Singles, Singles, Indices]:
        """Each bin's feature, least and greatest possible value, and count; by feature, then by value."""
        self.settle()
        cells, counts = self._parts[0]
        features = cells >> 32
        inner = cells.astype(np.uint32).view(np.float32)
        outer = (cells | (1 << self._cleared[features]) - 1).astype(np.uint32).view(np.float32)
        outer = np.where(np.isfinite(outer), outer, np.copysign(np.finfo(np.float32).max, inner))
        low = np.minimum(inner, outer)
        high = np.maximum(inner, outer)
        order = np.lexsort((low, features))
        return features[order], low[order], high[order], counts[order]

    def settle(self) -> None:
        """Join the parts into one that keeps the limit."""
        cells, counts = map(np.concatenate, zip(*self._parts, strict=True))
        cells = self._blunted(cells)
        order = np.argsort(cells, kind="stable")
        cells, counts = _runs(cells[order], counts[order])
        while True:
            sizes = np.bincount(cells >> 32)
            crowded = np.flatnonzero(sizes > self._limit)
            if len(crowded):
                self._cleared[crowded] += 1
                cells, counts = _runs(self._blunted(cells), counts)
            elif sizes[sizes > FEWEST_BINS].sum() > _BUDGET:
                self._limit //= 2
            else:
                break
        self._parts = [(cells, counts)]
        self._waiting = 0

    def _append(self, cells: Indices, counts: Indices) -> None:
        self._parts.append((cells, counts))
        self._waiting += len(cells) + 32  # A part's own cost, which counts when batches are tiny.
        if self._waiting > max(_MOST_WAITING, len(self._parts[0][0])):
            self.settle()

    def _blunted(self, cells: Indices) -> Indices:
        return np.asarray(cells & -1 << self._cleared[cells >> 32])

    def _make_room(self, feature: int) -> None:
        if feature >= len(self._cleared):
            self._cleared = np.pad(self._cleared, (0, 2 * feature + 1 - len(self._cleared)))


def _runs(cells: Indices, counts: Indices) -> tuple[Indices, Indices]:
    starts = run_starts(cells)
    return cells[starts], np.add.reduceat(counts, starts)
