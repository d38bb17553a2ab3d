"""The statistics of one feature of bytes, in bounded space."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features._kernel import hashes
from beam_features.summaries.counts import Counts

MOST_VALUES = 4096
"""Counts are exact up to this many distinct values. Beyond, each is short by at most 1/2048 of all values."""
LONGEST = 256
"""Longer values are counted by their first bytes."""


class Texts:
    def __init__(self) -> None:
        self.bytes = 0
        self.counts = Counts.of(pa.array([], pa.binary()))
        self._exact = True
        self._registers = np.zeros(4096, np.uint8)

    def add(self, values: pa.Array) -> None:
        lengths = pc.binary_length(values).to_numpy()
        self.bytes += int(lengths.sum())
        hashes.hyperloglog(values, self._registers)
        if lengths.max(initial=0) > LONGEST:
            values, self._exact = pc.binary_slice(values.cast(pa.large_binary()), 0, LONGEST), False
        self._count(Counts.of(values))

    def merge(self, other: "Texts") -> None:
        self.bytes += other.bytes
        self._exact &= other._exact
        np.maximum(self._registers, other._registers, out=self._registers)
        self._count(other.counts)

    @property
    def distinct(self) -> int:
        """Exact while the counts are. Else HyperLogLog's estimate, whose standard error is 1.6%."""
        if self._exact:
            return len(self.counts.items()[1])
        size, empty = len(self._registers), np.count_nonzero(self._registers == 0)
        estimate = 0.7213 * size**2 / np.exp2(-self._registers.astype(np.float64)).sum()
        return round(size * math.log(size / empty) if empty and estimate <= 2.5 * size else float(estimate))

    def _count(self, more: Counts) -> None:
        labels, counts = self.counts.merge(more).items()
        if len(counts) > MOST_VALUES:  # Misra and Gries's rule, which keeps its bound however summaries are merged.
            counts = counts - np.partition(counts, -MOST_VALUES // 2)[-MOST_VALUES // 2]
            self.counts, self._exact = Counts(labels.filter(counts > 0), counts[counts > 0], 0, False), False
