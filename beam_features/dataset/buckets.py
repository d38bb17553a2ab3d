"""Batches of elements of like length, in the order of TensorFlow's `bucket_by_sequence_length`."""

import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from beam_features.dataset.batch import BatchStep
from beam_features.dataset.equal_steps import runs_in_step
from beam_features.dataset.parse import counting_from
from beam_features.dataset.rows import Row
from beam_features.dataset.step import Run, whole_number
from beam_features.dataset.structure import parts_of
from beam_features.errors import UsageError, require, suggest
from beam_features.offsets import Indices
from beam_features.parsing.examples import Describe, ExampleParser, batch_of
from beam_features.parsing.features import FixedLengthFeature, WantedFeatures
from beam_features.parsing.list_forms import LIST_FEATURES
from beam_features.parsing.ragged import RaggedArray
from beam_features.parsing.sparse import SparseArray
from beam_features.records.binary import to_binary

Rows = TypeVar("Rows", list[Any], pa.Array)

ALREADY_BATCHES = "bucket_by_length makes the batches itself. Leave out the batch before it."


@dataclass(frozen=True)
class Buckets:
    boundaries: tuple[int, ...]
    """The least length of each bucket but the first."""
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, boundaries: Any, batch_size: Any) -> "Buckets":
        require(isinstance(boundaries, Iterable), f"boundaries must be a list of lengths, not {boundaries!r}.")
        lengths = tuple(whole_number("A boundary", length, 1) for length in boundaries)
        require(all(low < high for low, high in pairwise(lengths)), f"boundaries must rise, unlike {list(lengths)}.")
        count = len(lengths) + 1
        sizes = list(batch_size) if isinstance(batch_size, Iterable) else [batch_size] * count
        require(len(sizes) == count, f"batch_size must be one size, or one for each of the {count} buckets.")
        return cls(lengths, tuple(whole_number("batch_size", size, 1) for size in sizes))


class StoredLength:
    """The length of one feature of serialized records."""

    def __init__(self, features: WantedFeatures, key: Any) -> None:
        self.feature = _part(features if isinstance(features, Mapping) else tuple(features), key)
        has_axis = isinstance(self.feature, FixedLengthFeature) and self.feature.shape
        require(has_axis or isinstance(self.feature, LIST_FEATURES), _no_list(key), option="key")
        self._key = key
        self._parser = ExampleParser([self.feature])

    def __call__(self, record: bytes | Row) -> int:
        if type(record) is Row:
            return length_in(self._key, record)
        records, _, is_single = batch_of(record, None)
        require(is_single, ALREADY_BATCHES)
        return int(self.of_all(records, lambda _: "A record")[0])

    def of_all(self, records: pa.Array, describe: Describe) -> Indices:
        column = self._parser.columns(records, describe)[0]
        return column.lengths if isinstance(column, RaggedArray) else np.full(len(records), len(column[0]))


def length_in(key: Any, element: Any) -> int:
    """The length of one component of an element, along its first axis."""
    value = _part(element, key)
    if isinstance(value, SparseArray):
        return int(value.dense_shape[0])
    if isinstance(value, RaggedArray):
        return int(value.lengths[0])
    try:
        return len(value)
    except TypeError:
        raise UsageError(_no_list(key), option="key") from None


def _part(whole: Any, key: Any) -> Any:
    parts = parts_of(whole) or {}
    if not isinstance(key, Hashable) or key not in parts:
        hint = suggest(str(key), map(str, parts)) if parts else " Parse first, or give a function as key."
        raise UsageError(f"There is no {key!r} to take the length of.{hint}", option="key")
    return parts[key]


def _no_list(key: Any) -> str:
    return f"{key!r} is no list, so it has no length. Give the key of a list."


@dataclass(frozen=True, eq=False)
class BucketStep(BatchStep):
    """A bucket gives its batch when it is full. At the end, each gives what it has left, the shortest first."""

    buckets: Buckets
    length_of: Callable[[Any], int]

    def length(self, run: Run) -> None:
        return None

    def groups(self, run: Run) -> Iterator[list[Any]]:
        return self._in_step(self._of_elements, run)

    def record_batches(self, run: Run) -> Iterator[pa.Array]:
        return self._in_step(self._of_records, run)

    def _in_step(self, batches: Callable[[Run], Iterator[Rows]], run: Run) -> Iterator[Rows]:
        """All ranks get equally many batches. Only a pass over the shares of all of them tells how many."""
        counts = [sum(1 for _ in batches(other)) for other in runs_in_step(self.source, run)]
        if not (run.rank and counts):
            return batches(run)
        if self.drop_remainder:
            return islice(batches(run), min(counts))
        return _with_more(batches(run), max(counts) - counts[run.rank.part], counts[run.rank.part])

    def _of_elements(self, run: Run) -> Iterator[list[Any]]:
        waiting: list[list[Any]] = [[] for _ in self.buckets.sizes]
        for element in self.source.elements(run):
            bucket = bisect_right(self.buckets.boundaries, whole_number("A length", self.length_of(element)))
            waiting[bucket].append(element)
            if len(waiting[bucket]) == self.buckets.sizes[bucket]:
                yield waiting[bucket]
                waiting[bucket] = []
        if not self.drop_remainder:
            yield from filter(None, waiting)

    def _of_records(self, run: Run) -> Iterator[pa.Array]:
        if not isinstance(self.length_of, StoredLength):
            yield from map(to_binary, self._of_elements(run))
            return
        waiting = [_Waiting(size) for size in self.buckets.sizes]
        passed = 0
        for records in self.source.arrays(run):
            lengths = self.length_of.of_all(records, counting_from(passed))
            buckets = np.searchsorted(self.buckets.boundaries, lengths, side="right")
            full: list[tuple[int, pa.Array]] = []
            for bucket in np.unique(buckets):
                full += waiting[bucket].add(records, np.flatnonzero(buckets == bucket))
            yield from (batch for _, batch in sorted(full, key=itemgetter(0)))
            passed += len(records)
        if not self.drop_remainder:
            yield from (pa.concat_arrays(left.parts) for left in waiting if left.parts)


class _Waiting:
    """The records of one bucket."""

    def __init__(self, size: int) -> None:
        self.parts: list[pa.Array] = []
        self._size = size
        self._room = size

    def add(self, records: pa.Array, positions: Indices) -> Iterator[tuple[int, pa.Array]]:
        """Each batch that these records fill, after the position of its last one."""
        while len(positions) >= self._room:
            yield positions[self._room - 1], pa.concat_arrays([*self.parts, records.take(positions[: self._room])])
            positions = positions[self._room :]
            self.parts = []
            self._room = self._size
        if len(positions):
            self.parts.append(records.take(positions))
            self._room -= len(positions)


def _with_more(batches: Iterator[Rows], lacking: int, count: int) -> Iterator[Rows]:
    """Cuts the first of `count` batches into parts, until there are `lacking` more. No part is empty."""
    for number, batch in enumerate(batches):
        parts = min(1 + math.ceil(lacking / max(count - number, 1)), len(batch))
        lacking -= parts - 1
        yield from (batch[len(batch) * part // parts : len(batch) * (part + 1) // parts] for part in range(parts))
