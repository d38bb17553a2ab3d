"""Counts, means and deviations for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_features.offsets import Indices, Mask, offsets_of
from beam_features.plain import Tokens, from_plain, to_plain
from beam_features.summaries.partitioning import grouped, joined, partitioned, parts_of_labels
from beam_features.summaries.summary import Summary

_MOST_WAITING = 2**16


class MomentTable(NamedTuple):
    """Three matrices of one shape. Each cell describes some values, and is all zeros if there are none."""

    counts: NDArray[np.float64]
    means: NDArray[np.float64]
    deviations: NDArray[np.float64]

    def reshape(self, rows: int, width: int) -> "MomentTable":
        return MomentTable(*(matrix.reshape(rows, width) for matrix in self))

    def cells(self) -> "MomentCells":
        used = np.flatnonzero(self.counts)
        return MomentCells(used, *(matrix.ravel()[used] for matrix in self))

    def overall(self) -> "MomentTable":
        """All rows as one."""
        width = self.counts.shape[1]
        cells = self.cells()
        return cells.at(cells.places % width).table(1, width)


class MomentCells(NamedTuple):
    """The cells of a table that describe any values. Most are empty where each label has few rows."""

    places: Indices
    """Each cell's row times the table's width, plus its column. Several may have one place."""
    counts: NDArray[np.float64]
    means: NDArray[np.float64]
    deviations: NDArray[np.float64]

    def at(self, places: Indices) -> "MomentCells":
        return self._replace(places=places)

    def in_rows(self, rows: Indices, width: int) -> "MomentCells":
        """Each is moved from its row to `rows[row]`."""
        row, column = np.divmod(self.places, width)
        return self.at(rows[row] * width + column)

    def take(self, chosen: Indices | Mask | slice) -> "MomentCells":
        return MomentCells(self.places[chosen], self.counts[chosen], self.means[chosen], self.deviations[chosen])

    def pooled(self, total: int) -> "MomentCells":
        """One for each place that has any, in their order. All places are below `total`."""
        is_used = np.zeros(total, bool)
        is_used[self.places] = True
        used = np.flatnonzero(is_used)
        numbers = np.empty(total, np.int64)
        numbers[used] = np.arange(len(used))
        return MomentCells(used, *self.at(numbers[self.places])._pooled(len(used)))

    def table(self, rows: int, width: int) -> MomentTable:
        return self._pooled(rows * width).reshape(rows, width)

    def _pooled(self, total: int) -> MomentTable:
        places, counts, means, deviations = self
        pooled_counts = np.bincount(places, counts, total).astype(np.float64, copy=False)
        shares = counts / pooled_counts[places]
        # Measuring from one of its own values keeps a constant cell exact. Halves and units keep all from overflowing.
        centres = np.zeros(total)
        units = np.full(total, np.finfo(np.float64).tiny)
        centres[places] = means
        pull = np.bincount(places, (means / 2 - centres[places] / 2) * shares, total)
        centres[:] = centres + pull + pull
        gaps = means / 2 - centres[places] / 2
        np.maximum.at(units, places, np.maximum(np.abs(gaps), deviations))
        own_units = units[places]
        squares = np.square(gaps / own_units * 2) + np.square(deviations / own_units)
        return MomentTable(pooled_counts, centres, units * np.sqrt(np.bincount(places, squares * shares, total)))


@dataclass(frozen=True)
class _StoredMoments:
    labels: Tokens
    width: int
    counts: NDArray[np.float64]
    means: NDArray[np.float64]
    deviations: NDArray[np.float64]


class KeyedMoments(Summary):
    """A row of moments for each label. Null is a label too."""

    def __init__(self, labels: pa.Array, width: int, cells: MomentCells) -> None:
        self.width = width
        self._parts = [(labels.cast(pa.large_binary()), cells)]
        self._waiting = 0

    @classmethod
    def of(
        cls, labels: pa.Array, values: NDArray[np.float64], folds: Indices | int = 0, fold_count: int = 1
    ) -> "KeyedMoments":
        """Summarize a matrix of finite values or NaN, a row for each label. Its columns repeat for each fold."""
        distinct, groups = _numbered(labels)
        rows, columns = np.nonzero(~np.isnan(values))
        places = (groups * fold_count + folds)[rows] * values.shape[1] + columns
        cells = MomentCells(places, np.ones(len(places)), values[rows, columns], np.zeros(len(places)))
        width = fold_count * values.shape[1]
        return cls(distinct, width, cells.pooled(len(distinct) * width))

    def merge(self, other: "KeyedMoments") -> "KeyedMoments":
        self._waiting += sum(len(labels) + 32 for labels, _ in other._parts)
        self._parts = self._parts + other._parts
        if self._waiting > max(_MOST_WAITING, len(self._parts[0][0])):
            self._settled()
        return self

    def cells_by_label(self) -> tuple[pa.Array, MomentCells]:
        """The labels by rising bytes, and the cells of their rows. One more row follows, for null."""
        labels, cells = self._settled()
        order = pc.sort_indices(labels).to_numpy()
        rows = np.empty(len(order), np.int64)
        rows[order] = np.arange(len(order))
        return labels.take(order).drop_null(), cells.in_rows(rows, self.width)

    def by_label(self) -> tuple[pa.Array, MomentTable]:
        """As `cells_by_label`, with all cells."""
        labels, cells = self.cells_by_label()
        return labels, cells.table(len(labels) + 1, self.width)

    @property
    def nbytes(self) -> int:
        return sum(labels.nbytes + 4 * cells.means.nbytes for labels, cells in self._parts)

    def __reduce__(self) -> tuple[type["KeyedMoments"], tuple[pa.Array, int, MomentCells]]:
        labels, cells = self._settled()
        return KeyedMoments, (labels, self.width, cells)

    def __to_plain__(self) -> object:
        labels, table = self.by_label()
        return to_plain(_StoredMoments(labels, table.means.shape[1], *(matrix.ravel() for matrix in table)))

    @classmethod
    def __from_plain__(cls, plain: object) -> "KeyedMoments":
        stored = from_plain(_StoredMoments, plain)
        labels = pa.concat_arrays([stored.labels, pa.nulls(1, stored.labels.type)])
        table = MomentTable(stored.counts, stored.means, stored.deviations).reshape(len(labels), stored.width)
        return cls(labels, stored.width, table.cells())

    def _settled(self) -> tuple[pa.Array, MomentCells]:
        if len(self._parts) > 1:
            labels, cells = _stacked(self._parts, self.width)
            distinct, groups = _numbered(labels)
            self._parts = [(distinct, cells.in_rows(groups, self.width).pooled(len(distinct) * self.width))]
            self._waiting = 0
        return self._parts[0]


@partitioned.register
def partitioned_moments(summary: KeyedMoments, count: int) -> dict[int, KeyedMoments]:
    labels, cells = summary._settled()
    if not len(labels):
        return {0: summary}
    width = summary.width
    part_of_row = parts_of_labels(labels, count)
    order, spans = grouped(part_of_row)
    row_in_part = np.empty(len(labels), np.int64)
    for span in spans.values():
        row_in_part[order[span]] = np.arange(span.stop - span.start)
    cell_order, cell_spans = grouped(part_of_row[cells.places // width])
    cells = cells.in_rows(row_in_part, width)
    return {
        part: KeyedMoments(labels.take(order[span]), width, cells.take(cell_order[cell_spans.get(part, slice(0))]))
        for part, span in spans.items()
    }


@joined.register
def joined_moments(first: KeyedMoments, *others: KeyedMoments) -> KeyedMoments:
    parts = [part._settled() for part in (first, *others)]
    if sum(labels.null_count for labels, _ in parts) > 1:  # Each part that was saved has a row for null.
        return reduce(KeyedMoments.merge, others, first)
    labels, cells = _stacked(parts, first.width)
    return KeyedMoments(labels, first.width, cells)


def _stacked(parts: Sequence[tuple[pa.Array, MomentCells]], width: int) -> tuple[pa.Array, MomentCells]:
    """Their rows, one part below the other."""
    starts = offsets_of(np.array([len(labels) for labels, _ in parts]))
    moved = [cells.at(cells.places + start * width) for (_, cells), start in zip(parts, starts, strict=False)]
    labels = pa.concat_arrays([labels for labels, _ in parts])
    return labels, MomentCells(*map(np.concatenate, zip(*moved, strict=True)))


def _numbered(labels: pa.Array) -> tuple[pa.Array, Indices]:
    encoded = labels.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)
