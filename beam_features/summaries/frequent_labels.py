"""The frequent labels of a column, and how many distinct ones it has, in bounded space."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_features._kernel import hashes
from beam_features.kinds.raw import nulls_of
from beam_features.plain import from_plain, to_plain
from beam_features.summaries.counts import Counts
from beam_features.summaries.distinct import Distinct
from beam_features.summaries.summary import Summary

LONGEST = 256
"""A longer label is kept as this many bytes and a hash of all of it."""
_BYTES_PER_LABEL = 96
"""Labels are let in until they take this much for each one that the limit allows, so that pruning is rare."""


@dataclass(frozen=True)
class _Stored:
    counts: Counts
    limit: int
    count: int
    bytes: int
    shortfall: int
    pruned: Distinct | None


class FrequentLabels(Summary):
    """Counts are exact up to `limit` distinct labels. Beyond, each is short by at most 2 / `limit` of all values."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.count = 0
        self.bytes = 0
        self._counts = Counts.of(pa.nulls(0, pa.binary()))
        self._shortfall = 0
        self._pruned: Distinct | None = None
        """A sketch of every label that was listed when some were pruned."""

    @classmethod
    def of(cls, labels: pa.Array, limit: int) -> "FrequentLabels":
        """Summarize the labels that are not null."""
        summary = cls(limit)
        lengths = _lengths(labels)
        summary.count = len(labels) - labels.null_count
        summary.bytes = int(lengths.sum())
        summary._counts = Counts.of(_shortened(labels, lengths) if lengths.max(initial=0) > LONGEST else labels)
        return summary

    def merge(self, other: "FrequentLabels") -> "FrequentLabels":
        self.limit = min(self.limit, other.limit)
        self.count += other.count
        self.bytes += other.bytes
        self._shortfall += other._shortfall
        self._remember(other._pruned)
        self._counts.merge(other._counts)
        if self._counts.nbytes > self.limit * _BYTES_PER_LABEL:
            self.prune(self.limit)
        return self

    def prune(self, limit: int) -> None:
        """By Misra and Gries's rule, which keeps its bound however summaries are merged."""
        labels, counts = self._counts.items()
        if len(counts) > limit:
            self._remember(Distinct.of(labels))
            cut = int(np.partition(counts, -limit // 2)[-limit // 2])
            kept = counts > cut
            self._counts = Counts(labels.filter(kept), counts[kept] - cut, 0, False)
            self._shortfall += cut

    @property
    def shortfall(self) -> int:
        """The most by which a count is too low. A label that is not listed occurs at most this often."""
        self.prune(self.limit)
        return self._shortfall

    def ranked(self) -> tuple[pa.Array, NDArray[np.int64]]:
        """The listed labels and their counts, by falling count. `shown_label` makes text of a label."""
        self.prune(self.limit)
        return self._counts.ranked()

    @property
    def sketch(self) -> Distinct:
        """A sketch of all labels, listed or not."""
        listed = Distinct.of(self._counts.items()[0])
        return listed if self._pruned is None else listed.merge(self._pruned)

    @property
    def distinct(self) -> int:
        """Exact while the counts are. Else an estimate, whose standard error is 1.6%."""
        return min(round(self.sketch.estimate), self.count) if self.shortfall else len(self._counts.items()[1])

    @property
    def nbytes(self) -> int:
        return self._counts.nbytes

    def __getstate__(self) -> dict[str, object]:
        self.prune(self.limit)
        return vars(self) | {"_counts": Counts(*self._counts.items(), 0, False)}

    def __to_plain__(self) -> object:
        self.prune(self.limit)
        return to_plain(_Stored(self._counts, self.limit, self.count, self.bytes, self._shortfall, self._pruned))

    @classmethod
    def __from_plain__(cls, plain: object) -> "FrequentLabels":
        stored = from_plain(_Stored, plain)
        if stored.limit < 2:
            raise ValueError("the limit must be 2 or more.")
        summary = cls(stored.limit)
        summary.count = stored.count
        summary.bytes = stored.bytes
        summary._counts = stored.counts
        summary._shortfall = stored.shortfall
        summary._pruned = stored.pruned
        return summary

    def _remember(self, more: Distinct | None) -> None:
        if more is not None:
            self._pruned = more if self._pruned is None else self._pruned.merge(more)


def shown_label(label: bytes) -> str:
    if len(label) > LONGEST:
        return label[:LONGEST].decode(errors="backslashreplace") + "…"
    return label.decode(errors="backslashreplace")


def _lengths(labels: pa.Array) -> NDArray[np.integer]:
    """0 for a null. Arrow's own `fill_null` would cost as much as counting the labels."""
    lengths = pc.binary_length(labels)
    numbers = np.frombuffer(lengths.buffers()[1], f"i{lengths.type.byte_width}")[lengths.offset :][: len(lengths)]
    return numbers * ~nulls_of(labels) if labels.null_count else numbers


def _shortened(labels: pa.Array, lengths: NDArray[np.integer]) -> pa.Array:
    labels = labels.cast(pa.large_binary())
    is_long = pa.array(lengths > LONGEST)
    long = labels.filter(is_long)
    digests = np.empty(len(long), np.uint64)
    hashes.hash64(long, digests)
    ends = pa.array(digests).cast(pa.large_string()).cast(pa.large_binary())
    joined = pc.binary_join_element_wise(pc.binary_slice(long, 0, LONGEST), ends, pa.scalar(b"", pa.large_binary()))
    return pc.replace_with_mask(labels, is_long, joined)
