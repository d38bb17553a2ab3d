"""The reader of Parquet files."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from beam_features import files
from beam_features.errors import InputError
from beam_features.inputs.kinds.raw import plain_array
from beam_features.inputs.names import near_matches, paths
from beam_features.inputs.reader import InputFile, Split
from beam_features.inputs.rows import ColumnRows, Origin, Rows
from beam_features.inputs.rows.cutting import BATCH_BYTES, BATCH_ROWS
from beam_features.inputs.spelling import Spelling, SpellingReader

_SAMPLE_ROWS = 1024


@dataclass(frozen=True)
class ParquetSplit(Split):
    """Whole row groups. `start` is the number of rows before them."""

    groups: tuple[int, ...]
    batch_rows: int
    spelling: Spelling


@dataclass(frozen=True, kw_only=True)
class ParquetReader(SpellingReader):
    """Parquet files. Columns keep their types."""

    def samples(self, file: InputFile) -> Iterator[Rows]:
        with _opened(file.path) as parquet:
            schema = parquet.schema_arrow
        yield ColumnRows(schema.names, [pa.nulls(0, kind) for kind in schema.types], 0, Origin(file.path))

    def splits(self, file: InputFile) -> Iterator[ParquetSplit]:
        file.check_unchanged()
        with _opened(file.path) as parquet:
            groups = [parquet.metadata.row_group(number) for number in range(parquet.num_row_groups)]
            spelling = Spelling(self.given_notation()).with_date_order(self._texts(parquet))
        total = sum(group.total_byte_size for group in groups) or 1
        run: list[int] = []
        start = rows = size = seen = reported = 0
        for number, group in enumerate(groups):
            run, rows, size = [*run, number], rows + group.num_rows, size + group.total_byte_size
            if size >= self.split_bytes or number == len(groups) - 1:
                seen += size
                share = file.size * seen // total - reported
                batch_rows = max(1, min(BATCH_ROWS, rows * BATCH_BYTES // (size or 1)))
                yield ParquetSplit(file, start, share, tuple(run), batch_rows, spelling)
                run, start, rows, size, reported = [], start + rows, 0, 0, reported + share

    def read_split(self, split: Split) -> Iterator[Rows]:
        assert isinstance(split, ParquetSplit)
        whole, before = None if self.columns is None else _WholeRows(split), 0
        for number, batch in enumerate(_batches(split, self.columns)):
            origin = _ParquetOrigin(
                split.file.path,
                first_record=split.start + before + 1,
                order=(split.file.number, split.start, number),
                notation=split.spelling.notation,
                guesses=split.spelling.guesses,
                whole=whole,
                span=(before, len(batch)),
            )
            rows, before = ColumnRows.of(batch, origin), before + len(batch)
            yield ColumnRows.chosen(rows, self.columns)

    def _texts(self, parquet: Any) -> Iterator[list[pa.Array]]:
        """The text columns, in which there may be dates."""
        names = [
            field.name
            for field in parquet.schema_arrow
            if (field.type.value_type if pa.types.is_dictionary(field.type) else field.type)
            in (pa.string(), pa.large_string())
        ]
        if names and parquet.num_row_groups:
            for batch in parquet.iter_batches(_SAMPLE_ROWS, columns=names, use_threads=False):
                yield [plain_array(column).cast(pa.string()) for column in batch.columns]


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with files.open_read(path) as file:
        try:
            # With a buffer, pages are read as they are needed, not a row group at once.
            yield pq.ParquetFile(file, buffer_size=256 << 10, pre_buffer=False, page_checksum_verification=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{path} is not a Parquet file, or is damaged: {str(error).strip()}") from None


def _batches(split: ParquetSplit, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    with _opened(split.file.path) as parquet:
        if columns is not None:
            known = parquet.schema_arrow.names
            roots = {root for name in columns for root in (name, *(outer for outer, _ in paths(name)))}
            columns = sorted(
                {match for root in roots for match in ([root] if root in known else near_matches(root, known))}
            )
        yield from parquet.iter_batches(split.batch_rows, split.groups, columns, use_threads=False)


class _WholeRows:
    """Reads all columns of a split, but only if and as far as they are asked for."""

    def __init__(self, split: ParquetSplit) -> None:
        self._split, self._lock = split, threading.Lock()
        self._batches: Iterator[pa.RecordBatch] | None = None
        self._held: list[pa.RecordBatch] = []
        self._end = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _WholeRows, (self._split,)

    def slice(self, start: int, count: int) -> pa.RecordBatch:
        with self._lock:
            if self._batches is None or start < self._end - sum(map(len, self._held)):
                self._split.file.check_unchanged()
                self._batches, self._held, self._end = _batches(self._split, None), [], 0
            while self._end < start + count:
                self._held = [*(self._held if self._end > start else ()), next(self._batches)]
                self._end += len(self._held[-1])
            held = pa.concat_batches(self._held) if len(self._held) > 1 else self._held[0]
            self._held = [held.slice(start - (self._end - len(held)))]
            return self._held[0].slice(0, count)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ParquetOrigin(Origin):
    whole: _WholeRows | None
    span: tuple[int, int]

    def whole_rows(self) -> Rows | None:
        return self._whole

    @cached_property
    def _whole(self) -> Rows | None:
        return None if self.whole is None else ColumnRows.of(self.whole.slice(*self.span))
