"""Shuffling through a buffer, in exactly TensorFlow's order.

The buffer is a queue. Each step gives a random item of it, moves the front item into that place, and drops the front.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features._kernel import records
from beam_features.dataset.philox import RandomStream, Seeds
from beam_features.dataset.step import Run, Selection
from beam_features.records.binary import take_strings

UNLIMITED_BUFFER = 2**62
_LARGE_RECORD_BYTES = 8192
"""Above this, Python's cost per record is nothing beside copying it, and holding only the buffer matters more."""
_RECORDS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class ShuffleStep(Selection):
    buffer_size: int
    seeds: Seeds

    def items(self, run: Run) -> Iterator[Any]:
        return self._one_by_one(self.source.elements(run), self.seeds.next_stream(run))

    def arrays(self, run: Run) -> Iterator[pa.Array]:
        stream = self.seeds.next_stream(run)
        arrays = self.source.arrays(run)
        first = next(arrays, None)
        if first is None:
            return
        large = first.nbytes > _LARGE_RECORD_BYTES * len(first)
        arrays = chain([first], arrays)
        if large:
            singles = self._one_by_one((record for array in arrays for record in array.to_pylist()), stream)
            yield from (pa.array([record], pa.large_binary()) for record in singles)
        else:
            yield from self._in_bulk(arrays, stream)

    def _one_by_one(self, elements: Iterable[Any], stream: RandomStream) -> Iterator[Any]:
        elements = iter(elements)
        queue = list(islice(elements, self.buffer_size))
        front = 0
        for word in chain.from_iterable(stream.take(_RECORDS_AT_ONCE).tolist() for _ in count()):
            if front == len(queue):
                return
            pick = front + word % (len(queue) - front)
            element = queue[pick]
            queue[pick] = queue[front]
            queue[front] = None
            yield element
            queue.extend(islice(elements, 1))
            front += 1
            if 2 * front > len(queue):
                queue = queue[front:]
                front = 0

    def _in_bulk(self, arrays: Iterable[pa.Array], stream: RandomStream) -> Iterator[pa.Array]:
        """Takes many steps at once on the records' numbers, and only then moves the records."""
        pool: list[pa.Array] = []
        size = 0
        enough = 2 * self.buffer_size
        for array in chain(arrays, [None]):
            if array is not None:
                pool.append(array)
                size += len(array)
                if size < enough:
                    continue
            steps = np.arange(size if array is None else size - self.buffer_size + 1)
            order = np.arange(size)
            records.swap_each(order, steps + stream.take(len(steps)) % np.minimum(self.buffer_size, size - steps))
            at_once = max(_RECORDS_AT_ONCE, size // 16)  # Each take looks over the whole pool.
            for start in range(0, len(steps), at_once):
                yield take_strings(pool, order[start : min(start + at_once, len(steps))])
            pool = [take_strings(pool, order[len(steps) :])]
            size -= len(steps)
            enough = 5 * self.buffer_size  # The buffer is copied each round, so rounds are long after the first.
