"""How often each label occurs, exactly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_features._kernel import table
from beam_features.kinds import Lists
from beam_features.offsets import offsets_of
from beam_features.plain import Tokens, from_plain, to_plain
from beam_features.records.binary import binary_of, take_strings
from beam_features.summaries.partitioning import grouped, joined, partitioned, parts_of_labels
from beam_features.summaries.summary import Summary

if TYPE_CHECKING:
    from beam_features._kernel.twin.table import Table

_Packed: TypeAlias = tuple[bytes | pa.Buffer, bytes, bytes]
"""Distinct labels end to end, their int32 sizes, and their int64 counts.

Each step of a fit has 64 parts, and plain bytes are ten times cheaper than arrays to cut, pickle and join.
"""


@dataclass(frozen=True)
class _StoredCounts:
    labels: Tokens
    counts: NDArray[np.int64]
    dropped: int
    listed: bool


class Counts(Summary):
    """Labels are counted only when needed, so that merging batch after batch fills a single hash table."""

    # One of these three holds the labels.
    _uncounted: tuple[pa.Array, NDArray[np.int64] | None] | None = None
    _table: "Table | None" = None
    _packed: _Packed | None = None

    def __init__(self, labels: pa.Array, weights: NDArray[np.int64] | None, dropped: int, listed: bool) -> None:
        self._uncounted = (labels, weights)
        self.dropped = dropped
        """Occurrences of the labels that `top` left out."""
        self.listed = listed
        """Whether any row held a list."""

    @classmethod
    def of(cls, column: pa.Array | Lists) -> "Counts":
        """Summarize the labels that are not null, in a column of labels or of lists of them."""
        if isinstance(column, Lists):
            return cls(column.items, None, 0, listed=not column.missing.all())
        return cls(column, None, 0, listed=False)

    def _counted(self) -> "Table":
        if self._table is None:
            counted = table.create()
            table.add(counted, *(self._uncounted or self.items()))
            self._table = counted
            self._uncounted = None
            self._packed = None
        return self._table

    def items(self) -> tuple[pa.Array, NDArray[np.int64]]:
        """The distinct labels and their counts, in no particular order."""
        if self._packed:
            labels, sizes, counts = self._packed
            return binary_of(labels, offsets_of(np.frombuffer(sizes, np.int32))), np.frombuffer(counts, np.int64)
        offsets, data, counts = table.contents(self._counted())
        return binary_of(data, offsets), np.frombuffer(counts, np.int64)

    def ranked(self) -> tuple[pa.Array, NDArray[np.int64]]:
        """The distinct labels and their counts, by falling count, ties by rising bytes."""
        labels, counts = self.items()
        both = pa.record_batch([labels, counts], ["label", "count"])
        order = pc.sort_indices(both, [("count", "descending"), ("label", "ascending")]).to_numpy().view(np.int64)
        return take_strings([labels], order), counts[order]  # Arrow's take grows by doubling, so needs more memory.

    def top(self, count: int | None, min_count: int = 1) -> "Counts":
        """Only the first `count` of `ranked`, and only those that occur `min_count` times or more."""
        if (count is None and min_count <= 1) or self._all_stay(count, min_count):
            return self
        labels, counts = self.items()
        total = int(counts.sum()) + self.dropped
        if count is not None and count < len(counts):
            min_count = max(min_count, np.partition(counts, -count)[-count])
        frequent = counts >= min_count
        labels = labels.filter(frequent)
        counts = counts[frequent]
        if count is not None and count < len(counts):
            tied = np.flatnonzero(counts == min_count)
            winners = pc.bottom_k_unstable(labels.take(tied), count - len(counts) + len(tied)).to_numpy()
            kept = np.concatenate([np.flatnonzero(counts > min_count), tied[winners]])
            labels = labels.take(kept)
            counts = counts[kept]
        return _unpacked(_pack(labels, counts), total - int(counts.sum()), self.listed)

    def _all_stay(self, count: int | None, min_count: int) -> bool:
        """Whether that shows without building the labels' array."""
        if self._packed is None:
            return False
        counts = np.frombuffer(self._packed[2], np.int64)
        return (count is None or len(counts) <= count) and counts.min(initial=min_count) >= min_count

    def emptied(self) -> "Counts":
        return Counts(pa.nulls(0, pa.binary()), None, 0, self.listed)

    def merge(self, other: "Counts") -> "Counts":
        table.add(self._counted(), *(other._uncounted or other.items()))
        self.dropped += other.dropped
        self.listed |= other.listed
        return self

    @property
    def nbytes(self) -> int:
        return sum(map(len, self._packed)) if self._packed else table.size(self._counted())

    def packed(self) -> _Packed:
        return self._packed or _pack(*self.items())

    def __reduce__(self) -> tuple[Callable[..., "Counts"], tuple[_Packed, int, bool]]:
        return _unpacked, (self.packed(), self.dropped, self.listed)

    def __to_plain__(self) -> object:
        return to_plain(_StoredCounts(*self.ranked(), self.dropped, self.listed))

    @classmethod
    def __from_plain__(cls, plain: object) -> "Counts":
        stored = from_plain(_StoredCounts, plain)
        if len(stored.labels) != len(stored.counts):
            raise ValueError("there must be one count for each label.")
        return cls(stored.labels, stored.counts, stored.dropped, stored.listed)


def _pack(labels: pa.Array, counts: NDArray[np.int64]) -> _Packed:
    """The labels must be a `large_binary` array that is no slice of another."""
    sizes = pc.binary_length(labels).to_numpy()
    return (labels.buffers()[2] or b"")[: sizes.sum()], sizes.astype(np.int32).tobytes(), counts.tobytes()


def _unpacked(packed: _Packed, dropped: int, listed: bool) -> Counts:
    counts = Counts.__new__(Counts)
    counts._packed = packed
    counts.dropped = dropped
    counts.listed = listed
    return counts


def dropped_share(counts: Counts) -> float:
    """The share of all occurrences that `Counts.top` left out."""
    if not counts.dropped:
        return 0.0
    _, kept = counts.items()
    return counts.dropped / (counts.dropped + int(kept.sum()))


@partitioned.register
def partitioned_counts(summary: Counts, count: int) -> dict[int, Counts]:
    """The first part carries the count of what was dropped."""
    labels, counts = summary.items()
    if not len(labels):
        return {0: summary}
    order, spans = grouped(parts_of_labels(labels, count))
    data, sizes, numbers = _pack(labels.take(order), counts[order])
    text = memoryview(data)
    offsets = offsets_of(np.frombuffer(sizes, np.int32))
    parts = {}
    for part, span in spans.items():
        start = span.start
        stop = span.stop
        packed = bytes(text[offsets[start] : offsets[stop]]), sizes[4 * start : 4 * stop], numbers[8 * start : 8 * stop]
        parts[part] = _unpacked(packed, 0, summary.listed)
    parts[min(parts)].dropped = summary.dropped
    return parts


@joined.register
def joined_counts(first: Counts, *others: Counts) -> Counts:
    if not others:
        return first
    parts = (first, *others)
    labels, sizes, counts = map(b"".join, zip(*(part.packed() for part in parts), strict=True))
    return _unpacked((labels, sizes, counts), sum(part.dropped for part in parts), any(part.listed for part in parts))
