"""What one feature's fine histogram says about its numbers."""

from typing import NamedTuple

import numpy as np

from beam_features.offsets import Indices, Numbers, offsets_of


class Distribution(NamedTuple):
    """One bin or more, in rising order. Both ends belong to a bin, and they are equal where its value is exact."""

    low: Numbers
    high: Numbers
    counts: Indices

    def quantiles(self, shares: Numbers) -> Numbers:
        """The least value that each share of the values does not exceed. Values spread evenly within a bin."""
        before = offsets_of(self.counts)
        ranks = shares * before[-1]
        at = np.searchsorted(before[1:-1], ranks)
        return np.asarray(self.low[at] + (self.high[at] - self.low[at]) * (ranks - before[at]) / self.counts[at])

    def histogram(self, edges: Numbers) -> Numbers:
        """The count from each edge up to the next. The outer two buckets also take all that lies beyond them."""
        before = offsets_of(self.counts)
        inner = edges[1:-1]
        at = np.searchsorted(self.high[:-1], inner)
        low = self.low[at]
        width = self.high[at] - self.low[at]
        part = np.divide(inner - low, width, out=(inner > low).astype(np.float64), where=width > 0).clip(0, 1)
        return np.diff(np.concatenate([[0], before[at] + part * self.counts[at], before[-1:]]))

    def shares_beside(self, other: "Distribution") -> tuple[Numbers, Numbers]:
        """Up to the end of each bin: the greatest share that the other may have there, and our own."""
        ours = offsets_of(self.counts)
        theirs = offsets_of(other.counts)
        return theirs[np.searchsorted(other.low, self.high, "right")] / theirs[-1], ours[1:] / ours[-1]
