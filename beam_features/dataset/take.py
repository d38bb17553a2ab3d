"""The first elements."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from beam_features.dataset.shard import stride_arrays, stride_items, stride_length
from beam_features.dataset.step import Run, Selection


def slice_arrays(arrays: Iterator[pa.Array], start: int, stop: int | None) -> Iterator[pa.Array]:
    """As `islice`, over the records of the arrays. Nothing is read beyond `stop`."""
    passed = 0
    while (stop is None or passed < stop) and (array := next(arrays, None)) is not None:
        part = array[max(start - passed, 0) : None if stop is None else stop - passed]
        if len(part):
            yield part
        passed += len(array)


@dataclass(frozen=True, eq=False)
class TakeStep(Selection):
    """Counts over the whole, so workers divide its result rather than its source."""

    count: int

    def items(self, run: Run) -> Iterator[Any]:
        return stride_items(islice(self.source.elements(run.whole()), self.count), run.strides)

    def arrays(self, run: Run) -> Iterator[pa.Array]:
        return stride_arrays(slice_arrays(self.source.arrays(run.whole()), 0, self.count), run.strides)

    def length(self, run: Run) -> int | None:
        whole = self.source.length(run.whole())
        return None if whole is None else stride_length(min(whole, self.count), run.strides)
