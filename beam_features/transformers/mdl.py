"""Buckets chosen to tell classes apart."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_features import ops
from beam_features.errors import require
from beam_features.kinds import LABEL, NUMBER, Converted, Notation, PairOf, Raw
from beam_features.kinds.contract import Adapted
from beam_features.kinds.notation import PLAIN
from beam_features.offsets import Indices, Numbers, owners
from beam_features.ops import Hot, Nullable, Value
from beam_features.summaries.binning import run_starts
from beam_features.summaries.class_counts import ClassCounts
from beam_features.transformers.block import Floats
from beam_features.transformers.buckets import check_rising
from beam_features.transformers.contract import Transformer
from beam_features.transformers.dense import MayBeDense


class OptionalLabel(Adapted):
    """A label whose absence does not make its pair missing: served rows have no class."""

    base = LABEL

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        labels = LABEL.read(raw, notation)
        failed = np.zeros(len(labels.missing), bool)
        failed[list(labels.failures)] = True
        return labels._replace(missing=failed)


@dataclass(frozen=True)
class Cuts:
    cuts: NDArray[np.float64]

    def __post_init__(self) -> None:
        check_rising(self.cuts)


@dataclass(frozen=True)
class MDL(MayBeDense, Transformer[Cuts]):
    """Write 1 in the column, `NAME_i`, of a number's interval, cut by Fayyad and Irani's entropy criterion.

    The source is a (class, number) pair, or two columns. Only the fit uses the class, and it passes over rows
    without one. A missing number skips every column. The cuts are Featran's up to 131,072 distinct float32
    values. Beyond that, neighbouring values are counted together, in cells that span under 0.4% of their value.

    >>> rows = [{"kind": "ab"[x > 5], "x": x} for x in range(12)]
    >>> fitted = FeatureSpec().optional(["kind", "x"], MDL("x")).fit(rows)
    >>> fitted.transform([{"kind": None, "x": 5.4}, {"kind": None, "x": 5.5}]).to_pydict()
    {'x_0': [1.0, None], 'x_1': [None, 1.0]}
    """

    sample_rate: float = 1.0
    """The chance of each row to take part in the fit. The sample does not depend on the order of the rows."""
    stopping_criterion: float = 0.0
    """A cut must gain more than this many bits for each row, beyond its own cost."""
    min_bin_percentage: float = 0.0
    """Each side of a cut must hold more than this percentage of the rows. As in Featran, it is at most 1."""
    max_bins: int = 50
    """The most columns."""
    seed: int = 0
    """For the sample."""

    takes = PairOf(OptionalLabel(), NUMBER)

    def validate(self) -> None:
        require(0 <= self.sample_rate <= 1, "sample_rate must be from 0 to 1.", option="sample_rate")
        require(self.stopping_criterion >= 0, "stopping_criterion must not be negative.", option="stopping_criterion")
        require(
            0 <= self.min_bin_percentage <= 1, "min_bin_percentage must be from 0 to 1.", option="min_bin_percentage"
        )
        require(self.max_bins >= 1, "max_bins must be at least 1.", option="max_bins")

    def summarize(self, column: tuple[pa.Array, Numbers]) -> ClassCounts:
        return ClassCounts.of(*column)

    def finish(self, seen: ClassCounts) -> Cuts | None:
        if not len(seen.counts):
            return None
        counts = seen.counts
        if self.sample_rate < 1:  # numpy promises never to change RandomState's numbers.
            counts = np.random.RandomState(self.seed % 2**32).binomial(counts, self.sample_rate)
        cells = seen.cells[counts > 0]
        classes = seen.classes[counts > 0]
        counts = counts[counts > 0]
        bounds = _candidates(cells, classes)
        fewest = math.floor(self.min_bin_percentage * int(counts.sum()) / 100)
        chosen: list[int] = []
        queue = deque([(0, len(bounds) - 1)])
        while queue and len(chosen) < self.max_bins - 1:
            first, end = queue.popleft()
            inside = slice(bounds[first], bounds[end])
            best = self._best(owners(bounds[first : end + 1]), classes[inside], counts[inside], fewest)
            if best is not None:
                chosen.append(bounds[first + best + 1])
                # As in Featran, the rows of the chosen candidate belong to neither part.
                queue += [(first, first + best), (first + best + 1, end)]
        above = np.array(chosen, np.int64)
        return Cuts(np.unique(seen.between(cells[above - 1], cells[above])))

    def _best(self, owner: Indices, classes: Indices, counts: Indices, fewest: int) -> int | None:
        """The candidate to cut an interval after, if any is worth its cost."""
        if not len(owner) or not owner[-1]:
            return None
        # Each of these arrays has three rows: below a candidate, above it, and the whole interval.
        sizes, disorder, kinds = np.zeros((3, 3, owner[-1] + 1))
        for label in np.flatnonzero(np.bincount(classes)):
            below = np.bincount(owner, counts * (classes == label)).cumsum()
            sides = np.stack([below, below[-1] - below, np.full(len(below), below[-1])])
            sizes += sides
            disorder -= _times_log(sides)
            kinds += sides > 0
        disorder += _times_log(sizes)
        entropy = disorder / np.maximum(sizes, 1)
        rows = sizes[2, 0]
        remaining = (disorder[0] + disorder[1]) / rows
        spent = kinds * entropy
        cost = math.log2(rows - 1) + math.log2(3 ** int(kinds[2, 0]) - 2) - (spent[2] - spent[0] - spent[1])
        worthy = (entropy[2] - remaining - cost / rows > self.stopping_criterion) & (sizes[:2] > fewest).all(axis=0)
        if not worthy.any():
            return None
        return int(np.argmax(worthy & (remaining <= remaining[worthy].min() + 1e-13)))  # Ties go to the lower cut.

    def describe(self, state: Cuts) -> Floats:
        return Floats(len(state.cuts) + 1, sparse=True, as_list=self.dense)

    def ops(self, column: tuple[Nullable, Value], state: Cuts) -> Hot:
        _, number = column
        return Hot(ops.where(ops.is_nan(number), -1, ops.bucketize(number, state.cuts)))


def _candidates(cells: Indices, classes: Indices) -> Indices:
    """The offsets of the runs of entries that are never cut: a cell, or neighbours with one and the same class."""
    starts = run_starts(cells)
    pure = np.diff(starts, append=len(cells)) == 1
    first = np.ones(len(starts), bool)
    first[1:] = ~(pure[1:] & pure[:-1] & (classes[starts[1:]] == classes[starts[:-1]]))
    return np.append(starts[first], len(cells))


def _times_log(counts: Numbers) -> Numbers:
    product: Numbers = counts * np.log2(np.maximum(counts, 1))
    return product
