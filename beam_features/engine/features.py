"""The features of some rows, in each form in which they leave the engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features.batch.bad_row import BadRow
from beam_features.batch.batch import Batch
from beam_features.describing.summary import InputSummary
from beam_features.engine.census import Census
from beam_features.engine.raw_columns import RawColumns
from beam_features.engine.reading import Reading
from beam_features.engine.tally import Tally
from beam_features.offsets import Indices, Mask
from beam_features.plan.layout import KeyLayout
from beam_features.records.columns import FeatureColumn
from beam_features.records.example import Example
from beam_features.records.example_encoding import encode_examples
from beam_features.records.tables import columns_to_arrow
from beam_features.transformers.block import Block, Rejected, RejectionKind, take_rows
from beam_features.transformers.label_ids import as_text


@dataclass(frozen=True)
class Rejection:
    """A transformer's note on a row, with Featran's kinds and details."""

    transformer: str
    kind: RejectionKind
    details: dict[str, Any]
    """`lower`, `upper`, `actual`, `expected` or `labels`, as the kind has them."""
    row: Any
    file: str | None = None
    line: int | None = None
    record: int | None = None


class RowNote(NamedTuple):
    row: int
    transformer: str
    kind: RejectionKind
    details: dict[str, Any]


@dataclass
class Features:
    """The features of one slice of a batch, or of its share of one split."""

    layout: KeyLayout
    blocks: Sequence[Block]
    tally: Tally
    split: str | None
    batch: Batch
    written: Indices | None
    """The rows of the batch that the blocks hold, if not all."""
    set_aside: Sequence[tuple[int | None, BadRow]]
    """Each bad row with its position in the batch. An unreadable line has none."""
    rejected: Sequence[tuple[str, Rejected]]
    counted: Mask | None
    """The rows of the batch that belong here and are not bad, if not all."""
    columns_read: Sequence[str]
    """Those that the features name. What a function of the record reads is not known."""
    raw_columns: RawColumns
    reading: Reading
    census: Census = Census()  # noqa: RUF009
    _input_summary: InputSummary | None = None

    def __len__(self) -> int:
        return self.tally.written

    @property
    def written_rows(self) -> Indices:
        return np.arange(len(self)) if self.written is None else self.written

    def input_summary(self) -> InputSummary:
        """A summary of the raw columns, in the rows that count."""
        self._input_summary = self._input_summary or self.raw_columns.summarize(self.reading, self.counted)
        return self._input_summary

    def merged_columns(self) -> list[FeatureColumn]:
        return self.layout.merged_columns(self.blocks, len(self))

    def to_arrow(self, rows: Indices | None = None) -> pa.RecordBatch:
        """The features of all written rows, or of those at these positions among them."""
        blocks = self.blocks if rows is None else [take_rows(block, rows) for block in self.blocks]
        count = len(self if rows is None else rows)
        return columns_to_arrow(self.layout.merged_columns(blocks, count), count, self.layout.types)

    def example_groups(self) -> Iterator[list[Example]]:
        by_spec = []
        for spec in range(self.layout.specs):
            columns = self.layout.columns_of_spec(self.blocks, len(self), spec)
            data, offsets = encode_examples(columns, len(self), framed=False)
            bounds = offsets.tolist()
            by_spec.append(map(Example.FromString, map(data.__getitem__, map(slice, bounds, bounds[1:]))))
        return map(list, zip(*by_spec, strict=True))

    def rejections(self) -> Iterator[tuple[int, Rejection]]:
        """Each rejection with its row's position in the batch."""
        for row, name, kind, details in row_notes(self.rejected, self.counted):
            place = self.batch.bad_row(row, name, None, kind)
            yield row, Rejection(name, kind, details, place.row, place.file, place.line, place.record)


def row_notes(rejected: Sequence[tuple[str, Rejected]], counted: Mask | None) -> list[RowNote]:
    """Each rejection of the counted rows, in row order."""
    notes = []
    for name, note in rejected:
        columns = {key: _listed(key, detail, len(note.rows)) for key, detail in note.details.items()}
        for position, row in enumerate(note.rows.tolist()):
            if counted is None or counted[row]:
                notes.append(RowNote(row, name, note.kind, {key: column[position] for key, column in columns.items()}))
    return sorted(notes, key=lambda note: note.row)


def _listed(key: str, detail: Any, count: int) -> list[Any]:
    if isinstance(detail, pa.LargeListArray) and key == "labels":
        texts = ([as_text(label) if isinstance(label, bytes) else label for label in row] for row in detail.to_pylist())
        return [list(dict.fromkeys(labels)) for labels in texts]
    if isinstance(detail, pa.Array):
        return list(detail.to_pylist())
    return list(detail.tolist()) if isinstance(detail, np.ndarray) else [detail] * count
