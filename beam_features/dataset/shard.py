"""Every n-th element, and the division of a data set among workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features.dataset.step import Run, Selection, Share


def stride_items(items: Iterator[Any], shares: Sequence[Share]) -> Iterator[Any]:
    for parts, part in shares:
        items = islice(items, part, None, parts)
    return items


def stride_arrays(arrays: Iterator[pa.Array], shares: Sequence[Share]) -> Iterator[pa.Array]:
    for share in shares:
        arrays = _stride(arrays, share)
    return arrays


def stride_length(length: int | None, shares: Sequence[Share]) -> int | None:
    for parts, part in shares:
        length = None if length is None else len(range(part, length, parts))
    return length


def _stride(arrays: Iterator[pa.Array], share: Share) -> Iterator[pa.Array]:
    parts, first = share
    for array in arrays:
        if first < len(array):
            yield array.take(np.arange(first, len(array), parts)) if parts > 1 else array
        first = (first - len(array)) % parts


@dataclass(frozen=True, eq=False)
class ShardStep(Selection):
    """Picks by position in the whole, so workers divide its result rather than its source."""

    share: Share

    def items(self, run: Run) -> Iterator[Any]:
        return stride_items(self.source.elements(run.whole(self.share)), (self.share, *run.strides))

    def arrays(self, run: Run) -> Iterator[pa.Array]:
        return stride_arrays(self.source.arrays(run.whole(self.share)), (self.share, *run.strides))

    def length(self, run: Run) -> int | None:
        return stride_length(self.source.length(run.whole(self.share)), (self.share, *run.strides))


@dataclass(frozen=True, eq=False)
class PartitionStep(Selection):
    """Asks the steps below for one share of the data."""

    share: Share

    def items(self, run: Run) -> Iterator[Any]:
        return self.source.elements(self._narrowed(run))

    def arrays(self, run: Run) -> Iterator[pa.Array]:
        return self.source.arrays(self._narrowed(run))

    def length(self, run: Run) -> int | None:
        return self.source.length(self._narrowed(run))

    def _narrowed(self, run: Run) -> Run:
        return replace(run, shares=(self.share, *run.shares))
