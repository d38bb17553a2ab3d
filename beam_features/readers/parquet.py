"""The reader of Parquet files."""

import io
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
from crc32c import crc32c

from beam_features import files
from beam_features.batch.batch import Batch
from beam_features.batch.fields import column_names
from beam_features.batch.origin import Notations, Origin, WholeRowsFrom
from beam_features.batch.sizes import BATCH_BYTES, BATCH_ROWS, weigh_array
from beam_features.errors import InputError
from beam_features.files.notes import NOTE_EXTENSIONS
from beam_features.files.spans import HELD_BYTES, Span, expect
from beam_features.kinds.contract import Cells
from beam_features.kinds.spark_vectors import is_vector_type
from beam_features.readers.reader import InputFile, Split
from beam_features.readers.roots import roots_among
from beam_features.readers.spelling import SpellingReader
from beam_features.readers.tables.folders import refuse_files_of_tables

if TYPE_CHECKING:
    import pyarrow.parquet as pq

_SAMPLE_ROWS = 1024
_FIRST_READ = 8
_MOST_READ = 1024
"""Rows at a time. A file does not say how large its repeated values become, so they are weighed as they come."""
_SAMPLE_BYTES = 1 << 20
_TRAILER_BYTES = 8
"""After the footer come its length and `PAR1`."""


@dataclass(frozen=True)
class ParquetSplit(Split):
    """Whole row groups. `start` is the number of rows before them."""

    groups: tuple[int, ...]
    batch_rows: int
    footer_checksum: int


@dataclass(frozen=True, kw_only=True)
class ParquetReader(SpellingReader):
    """Parquet files. Columns keep their types."""

    note_extensions = NOTE_EXTENSIONS | {"txt"}

    def headers(self, file: InputFile) -> Iterator[Batch]:
        with _opened(file.path) as source:
            schema = source.parquet.schema_arrow
        yield Batch(schema.names, [pa.nulls(0, kind) for kind in schema.types], 0, Origin(file.path))

    def match(self) -> list[InputFile]:
        matched = super().match()
        refuse_files_of_tables(self.patterns, [file.path for file in matched])
        return matched

    def stored_names(self, split: Split) -> Sequence[str]:
        assert isinstance(split, ParquetSplit)
        schema = _footer(split.file, split.footer_checksum).schema.to_arrow_schema()
        return [name for field in schema for name in column_names(field.name, field.type)]

    def splits(self, file: InputFile) -> Iterator[ParquetSplit]:
        file.check_unchanged()
        with _opened(file.path) as source:
            footer = source.parquet.metadata
            source.file.seek(-footer.serialized_size - _TRAILER_BYTES, io.SEEK_END)
            checksum = crc32c(source.file.read())
            groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        total = sum(group.total_byte_size for group in groups) or 1
        run: list[int] = []
        start = rows = size = seen = reported = 0
        for number, group in enumerate(groups):
            run.append(number)
            rows += group.num_rows
            size += group.total_byte_size
            if size >= self.split_bytes or number == len(groups) - 1:
                seen += size
                share = file.size * seen // total - reported
                batch_rows = max(1, min(BATCH_ROWS, rows * BATCH_BYTES // (size or 1)))
                yield ParquetSplit(file, start, share, tuple(run), batch_rows, checksum)
                start += rows
                reported += share
                run = []
                rows = size = 0

    def sample_split(self, split: Split, columns: Sequence[str] | None) -> Iterator[Batch]:
        assert isinstance(split, ParquetSplit)
        origin = Origin(split.file.path, spelling=self.spelling(split), has_schema=True)
        for table in _tables(split, columns, min(split.batch_rows, _SAMPLE_ROWS), _SAMPLE_BYTES):
            yield Batch(table.schema.names, table.columns, len(table), origin)

    def read_split(self, split: Split, notations: Notations) -> Iterator[Batch]:
        assert isinstance(split, ParquetSplit)
        all_columns = _AllColumns(split)
        before = 0
        for number, table in enumerate(_tables(split, self.columns, split.batch_rows)):
            origin = Origin(
                split.file.path,
                first_record=split.start + before + 1,
                order=(split.file.number, split.start, number),
                spelling=self.spelling(split),
                whole=None if self.columns is None else WholeRowsFrom(all_columns, before),
                has_schema=True,
            )
            before += len(table)
            yield Batch(table.schema.names, table.columns, len(table), origin).select(self.columns)


@dataclass(frozen=True)
class _Source:
    """An open file."""

    file: BinaryIO
    parquet: "pq.ParquetFile"

    def batches(
        self, rows: int, groups: Sequence[int], columns: Sequence[str] | None, held_bytes: int = HELD_BYTES
    ) -> Iterator[pa.RecordBatch]:
        expect(self.file, self._chunks(groups, columns), held_bytes)
        schema = self.parquet.schema_arrow
        if all(pa.types.is_primitive(field.type) for field in schema if columns is None or field.name in columns):
            yield from self.parquet.iter_batches(rows, groups, columns, use_threads=False)
            return
        held: list[pa.RecordBatch] = []
        count = size = 0
        step = min(rows, _FIRST_READ)
        for piece in self.parquet.iter_batches(step, groups, columns, use_threads=False):
            weight = sum(map(weigh_array, piece.columns)) if _grows(piece) else piece.get_total_buffer_size()
            held.append(piece)
            count += len(piece)
            size += weight
            if count >= rows or size >= 2 * BATCH_BYTES:
                yield _joined(held)
                count = size = 0
            step = max(1, min(8 * step, _MOST_READ, len(piece) * BATCH_BYTES // (weight + 1)))
            self.parquet.reader.set_batch_size(min(step, rows - count))
        if held:
            yield _joined(held)

    def _chunks(self, groups: Sequence[int], columns: Sequence[str] | None) -> Iterable[Span]:
        """Where the pages of these columns lie. A nested column has a chunk for each of its leaves."""
        wanted = set(columns or ())
        leaves = [
            number
            for number, path in enumerate(self.parquet.reader.column_paths)
            if columns is None or any(".".join(path[:depth]) in wanted for depth in range(1, len(path) + 1))
        ]
        for group in map(self.parquet.metadata.row_group, groups):
            for chunk in map(group.column, leaves):
                # Some writers give 0 as the offset of a page that is not there.
                start = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]), default=0)
                yield Span(start, start + chunk.total_compressed_size)


@contextmanager
def _opened(path: str, footer: "pq.FileMetaData | None" = None) -> Iterator[_Source]:
    import pyarrow.parquet as pq

    with files.open_read(path) as file:
        try:
            # With a buffer, pages are read as they are needed, not a row group at once.
            parquet = pq.ParquetFile(
                file,
                metadata=footer,
                buffer_size=256 << 10,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # In nanoseconds, years outside 1678 to 2262 would wrap around.
            )
            yield _Source(file, parquet)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{path} is not a Parquet file, or is damaged: {str(error).strip()}") from None


@lru_cache(maxsize=4)
def _footer(file: InputFile, checksum: int) -> "pq.FileMetaData":
    """Cached for the file's other splits. The checksum tells a new file that has the same size and time."""
    with _opened(file.path) as source:
        return source.parquet.metadata


def _grows(table: pa.RecordBatch) -> bool:
    """Whether it takes more bytes once it is worked on."""
    return any(pa.types.is_dictionary(kind) or is_vector_type(kind) for kind in table.schema.types)


def _joined(pieces: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Empties the list, so that the rows are not held twice."""
    table = pieces[0] if len(pieces) == 1 else pa.concat_batches(pieces)
    pieces.clear()
    return table


def _tables(
    split: ParquetSplit, columns: Sequence[str] | None, rows: int, held_bytes: int = HELD_BYTES
) -> Iterator[pa.RecordBatch]:
    with _opened(split.file.path, _footer(split.file, split.footer_checksum)) as source:
        if columns is not None:
            columns = sorted(roots_among(columns, source.parquet.schema_arrow.names))
        yield from source.batches(rows, split.groups, columns, held_bytes)


class _AllColumns:
    """Reads all columns of a split, but only if the hash of whole rows asks for those that `columns` left out."""

    def __init__(self, split: ParquetSplit) -> None:
        self._split = split
        self._lock = threading.Lock()
        self._batches: Iterator[pa.RecordBatch] | None = None
        self._held: list[pa.RecordBatch] = []
        self._end = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _AllColumns, (self._split,)

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        table = self._slice(start, count)
        return list(zip(table.schema.names, table.columns, strict=True))

    def _slice(self, start: int, count: int) -> pa.RecordBatch:
        with self._lock:
            if self._batches is None or start < self._end - sum(map(len, self._held)):
                self._split.file.check_unchanged()
                self._batches = _tables(self._split, None, self._split.batch_rows)
                self._held = []
                self._end = 0
            while self._end < start + count:
                self._held = [*(self._held if self._end > start - self._split.batch_rows else ()), next(self._batches)]
                self._end += len(self._held[-1])
            held = pa.concat_batches(self._held) if len(self._held) > 1 else self._held[0]
            first = start - (self._end - len(held))
            # Rows are asked for in rising order only from one batch to the next, so a batch's worth is kept behind.
            self._held = [held.slice(max(first - self._split.batch_rows, 0))]
            return held.slice(first, count)
