"""Avro files as splits of whole blocks, and their records as columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from beam_features.batch.batch import Batch
from beam_features.batch.origin import Notations, Origin, WholeRowsFrom
from beam_features.batch.sizes import BATCH_BYTES, BATCH_ROWS
from beam_features.errors import InputError
from beam_features.files.notes import NOTE_EXTENSIONS
from beam_features.kinds.contract import Cells
from beam_features.readers.avro.container import (
    AvroHeader,
    BlockRun,
    Encoded,
    blocks_within,
    encoded_records,
    naming_damage,
    read_header,
)
from beam_features.readers.avro.decoding import decode
from beam_features.readers.reader import InputFile, Split
from beam_features.readers.roots import roots_among
from beam_features.readers.spelling import SpellingReader
from beam_features.readers.tables.folders import refuse_files_of_tables
from beam_features.readers.text_splits import Stretch

_SAMPLE_ROWS = 1024


@dataclass(frozen=True)
class AvroSplit(Split):
    blocks: BlockRun
    records_before: int


class AvroScan(NamedTuple):
    stretch: Stretch
    blocks: BlockRun


@dataclass(frozen=True, kw_only=True)
class AvroReader(SpellingReader):
    """Avro files of records. Columns keep their types."""

    note_extensions = NOTE_EXTENSIONS | {"txt"}

    def match(self) -> list[InputFile]:
        matched = super().match()
        refuse_files_of_tables(self.patterns, [file.path for file in matched])
        return matched

    def headers(self, file: InputFile) -> Iterator[Batch]:
        types = read_header(file.path).types
        yield Batch(list(types), [[] if kind is None else pa.nulls(0, kind) for kind in types.values()], 0)

    def stored_names(self, split: Split) -> Sequence[str]:
        return list(next(self.headers(split.file)).known_names())

    def stretches(self, file: InputFile) -> list[Stretch]:
        """Each becomes a split. Workers first count their records, so that every record has its number."""
        starts = range(0, file.size or 1, self.split_bytes)
        return [Stretch(file, start, min(start + self.split_bytes, file.size)) for start in starts]

    def scan(self, stretch: Stretch) -> AvroScan:
        file = stretch.file
        file.check_unchanged()
        header = read_header(file.path)
        return AvroScan(stretch, blocks_within(file.path, header, stretch.start, stretch.end, file.size))

    def splits(self, file: InputFile, scans: Iterable[AvroScan] = ()) -> Iterator[AvroSplit]:
        """The stretches that have no scan are scanned here, as they are needed."""
        given = {scan.stretch.start: scan for scan in scans}
        reached = read_header(file.path).size
        reported = records = 0
        for stretch in self.stretches(file):
            blocks = (given.get(stretch.start) or self.scan(stretch)).blocks
            if blocks.start == blocks.end:
                continue
            if blocks.start != reached:
                message = f"{file.path} is damaged: its blocks do not follow one another at byte {reached:,}."
                raise InputError(message, file=file.path)
            yield AvroSplit(file, reported, blocks.end - reported, blocks, records)
            reached = reported = blocks.end
            records += blocks.records
        if not reported:
            yield AvroSplit(file, 0, file.size, BlockRun(reached, reached, 0), 0)

    def sample_split(self, split: Split, columns: Sequence[str] | None) -> Iterator[Batch]:
        return self._batches(split, columns, _SAMPLE_ROWS)

    def read_split(self, split: Split, notations: Notations) -> Iterator[Batch]:
        return (batch.select(self.columns) for batch in self._batches(split, self.columns, BATCH_ROWS))

    def _batches(self, split: Split, columns: Sequence[str] | None, most_rows: int) -> Iterator[Batch]:
        assert isinstance(split, AvroSplit)
        path = split.file.path
        header = read_header(path)
        names = list(header.types)
        if columns is not None:
            roots = roots_among(columns, names)
            names = [name for name in names if name in roots]
        record = split.records_before + 1
        for encoded in encoded_records(path, header, split.blocks, most_rows):
            with naming_damage(path):
                cells = decode(header, encoded, names)
            all_columns = _AllColumns(path, header, encoded)
            rows = max(1, min(most_rows, encoded.records * BATCH_BYTES // (len(encoded.content) or 1)))
            for first in range(0, encoded.records, rows):
                count = min(rows, encoded.records - first)
                origin = Origin(
                    path,
                    first_record=record,
                    order=(split.file.number, split.start, record),
                    spelling=self.spelling(split),
                    whole=None if columns is None else WholeRowsFrom(all_columns, first),
                    has_schema=None not in header.types.values(),
                )
                record += count
                yield Batch(names, [column[first : first + count] for column in cells], count, origin)


@dataclass
class _AllColumns:
    """Decodes them only if the hash of whole rows asks for those that `columns` left out."""

    path: str
    header: AvroHeader
    encoded: Encoded

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        return [(name, cells[start : start + count]) for name, cells in self._by_name.items()]

    @cached_property
    def _by_name(self) -> dict[str, Cells]:
        names = list(self.header.types)
        with naming_damage(self.path):
            return dict(zip(names, decode(self.header, self.encoded, names), strict=True))
