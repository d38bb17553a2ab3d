"""Where a chain starts: an iterable, files without an index, or the blocks of a data set."""

import bisect
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from beam_features.dataset.philox import RandomStream, Seeds
from beam_features.dataset.shard import stride_arrays, stride_items, stride_length
from beam_features.dataset.step import DatasetStep, Rank, Run
from beam_features.dataset.take import slice_arrays
from beam_features.errors import UsageError, require
from beam_features.records.damage import DamagePolicy
from beam_features.records.record_file import Cursor, read_file
from beam_features.storage.blocks import StoredBlock, read_blocks
from beam_features.storage.opening import Opened

T = TypeVar("T")
_GOLDEN_RATIO = 0x9E3779B9  # Its fraction, times 2**32.


class IterableSource(DatasetStep):
    def __init__(self, iterable: Iterable[Any]) -> None:
        require(isinstance(iterable, Iterable), f"Dataset.of takes an iterable, not {type(iterable).__name__}.")
        self._iterable = iterable
        self._used = False
        self.has_order = not isinstance(iterable, set | frozenset)

    def items(self, run: Run) -> Iterator[Any]:
        if self._used and isinstance(self._iterable, Iterator):
            raise UsageError("This Dataset wraps an iterator, which gives only one pass. Wrap a list instead.")
        self._used = True
        return stride_items(iter(self._iterable), run.strides)

    def length(self, run: Run) -> int | None:
        return stride_length(len(self._iterable), run.strides) if isinstance(self._iterable, Sized) else None


@dataclass(frozen=True, eq=False)
class FileSource(DatasetStep):
    """Files without an index. A share is every n-th record, so each worker reads them all."""

    opened: Opened
    policy: DamagePolicy
    seeds: Seeds | None = None
    """With seeds, the files or the blocks are read in random order."""

    @property
    def has_arrays(self) -> bool:
        return True

    def arrays(self, run: Run) -> Iterator[pa.Array]:
        paths = [file.path for file in self.opened.record_files]
        if self.seeds:  # Workers who divide the records by position must agree on the order, whatever their seeds.
            paths = _permuted(paths, RandomStream(0, 0) if run.shares else self.seeds.next_stream(run))
        return stride_arrays((array for path in paths for array in read_file(path, self.policy)), run.strides)

    def length(self, run: Run) -> int | None:
        return stride_length(self._records, run.strides) if run.may_read else None

    @cached_property
    def _records(self) -> int:
        return sum(map(len, self.opened.read(self.policy)))


@dataclass(frozen=True, eq=False)
class BlockSource(FileSource):
    """A data set. A share is a range of records, and only the blocks that hold it are read."""

    _last_read: list[tuple[int, pa.Array]] = field(default_factory=lambda: [(0, ())], init=False)
    """The batch that `record` read last, after its first position. It is in a list because the class is frozen."""

    def arrays(self, run: Run) -> Iterator[pa.Array]:
        # Shares are cut from an order that no seed changes, so workers never overlap, whatever their seeds.
        blocks = _permuted(self._blocks, RandomStream(0, 0)) if self.seeds else self._blocks
        ranges = [
            (block, max(share.start - first, 0), share.stop - first)
            for share in self._share(run)
            for block, first in zip(blocks, _firsts(blocks), strict=False)
            if max(first, share.start) < min(first + block.records, share.stop)
        ]
        with Cursor() as cursor:
            for block, start, stop in _permuted(ranges, self.seeds.next_stream(run)) if self.seeds else ranges:
                # A block that is wanted to its end is read to its end, where a streamed one is checked.
                yield from slice_arrays(block.read(self.policy, cursor), start, stop if stop < block.records else None)

    def length(self, run: Run) -> int | None:
        return None if run.may_read and self.policy.skip else sum(map(len, self._share(run)))

    def record(self, position: int) -> bytes:
        first, records = self._last_read[0]
        if not first <= position < first + len(records):
            first, records = self._batch_with(position)
            self._last_read[0] = first, records
        return bytes(records[position - first].as_py())

    def _batch_with(self, position: int) -> tuple[int, pa.Array]:
        number = bisect.bisect_right(self._starts, position) - 1
        first = self._starts[number]
        # Passing over damage would shift the records after it, so here it is always an error.
        for records in read_blocks([self._blocks[number]], DamagePolicy(False, self.policy.max_record_bytes)):
            if first <= position:
                found = first, records
            first += len(records)
        return found

    @cached_property
    def _blocks(self) -> list[StoredBlock]:
        return self.opened.blocks()

    @cached_property
    def _starts(self) -> list[int]:
        return _firsts(self._blocks)

    def _share(self, run: Run) -> list[range]:
        ranges = [range(self._starts[-1])]
        for share in run.shares:
            total = sum(map(len, ranges))
            if isinstance(share, Rank):
                # Steps of the golden ratio round the data never come back to a place, and soon have been near all.
                origin = total * (run.all_moves * _GOLDEN_RATIO % 2**32) >> 32
                ranges = _cut(ranges, origin, total) + _cut(ranges, 0, origin)
            ranges = _cut(ranges, total * share.part // share.parts, total * (share.part + 1) // share.parts)
        return ranges


def _cut(ranges: Sequence[range], start: int, stop: int) -> list[range]:
    """A slice of the ranges, taken as one sequence."""
    firsts = accumulate(map(len, ranges), initial=0)
    parts = (each[max(start - first, 0) : max(stop - first, 0)] for each, first in zip(ranges, firsts, strict=False))
    return [part for part in parts if part]


def _firsts(blocks: Iterable[StoredBlock]) -> list[int]:
    return list(accumulate((block.records for block in blocks), initial=0))


def _permuted(items: Sequence[T], stream: RandomStream) -> list[T]:
    return [items[position] for position in np.argsort(stream.take(len(items)), kind="stable")]
