"""Cuts a summary that grows with the data into parts, so that no worker has to merge the whole of it."""

from collections.abc import Mapping
from functools import reduce, singledispatch
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_features._kernel import hashes
from beam_features.offsets import Indices, offsets_of
from beam_features.summaries.summary import Summary


@singledispatch
def partitioned(summary: Summary, count: int) -> Mapping[int, Summary] | None:
    """Parts, numbered below `count`, that merge back to the summary, or None if it is merged whole.

    A summary's module registers its own rule. That rule gives at least one part, and puts a label in the same part
    on every worker.
    """
    return None


@singledispatch
def joined(first: Summary, *others: Summary) -> Summary:
    """The whole of parts that have no label in common. A summary's module may register a cheaper way than merging."""
    return reduce(lambda whole, part: whole.merge(part), others, first)


def parts_of_labels(labels: pa.Array, count: int) -> NDArray[np.uint16]:
    """The part in which each label's hash falls."""
    hashed = np.empty(len(labels), np.uint64)
    hashes.hash64(labels, hashed)
    return (hashed % np.uint64(count)).astype(np.uint16)


def grouped(parts: NDArray[np.uint16]) -> tuple[Indices, dict[int, slice]]:
    """The stable order that sorts by part, and where each part then lies. Empty parts are left out."""
    cuts = offsets_of(np.bincount(parts)).tolist()
    spans = {part: slice(start, stop) for part, (start, stop) in enumerate(pairwise(cuts)) if start < stop}
    return np.argsort(parts, kind="stable"), spans
