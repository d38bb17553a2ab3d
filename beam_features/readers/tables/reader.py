"""What the readers of Delta Lake and Iceberg share: a live file's rows, under the table's schema."""

import importlib.util
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features import files
from beam_features.batch.batch import Batch
from beam_features.batch.origin import Notations, Origin, WholeRows
from beam_features.errors import InputError, require
from beam_features.kinds.contract import Cells
from beam_features.offsets import Indices
from beam_features.readers.parquet import ParquetReader
from beam_features.readers.reader import InputFile, Split
from beam_features.readers.roots import roots_among
from beam_features.readers.spelling import SpellingReader
from beam_features.readers.tables.columns import TableColumn, has_ids


class LiveFile(NamedTuple):
    """What one snapshot of a table says of one of its Parquet files."""

    path: str
    size: int
    columns: Sequence[TableColumn]
    partition: Mapping[str, Any]
    """The values of the columns that the file need not store."""
    deleted: Callable[[], Indices] | None = None
    """Gives the positions of its rows that are deleted, from 0. A worker calls it."""


class TableFile(InputFile):
    """A file that carries its part of the snapshot, so no pass asks the table again."""

    live: LiveFile

    def check_unchanged(self) -> None:
        """A table never rewrites a file, but it may clear an old one away."""
        self.stored()

    def stored(self) -> InputFile:
        found = files.stat(self.path)
        if found is None:
            raise InputError(
                f"{self.path} is a file of the table's snapshot, but is not there. A vacuum may have removed it, or "
                "the table was moved. Read a snapshot whose files are kept until the job ends.",
                file=self.path,
            )
        return InputFile(self.number, *found)


@dataclass(frozen=True)
class TableSplit(Split):
    """Whole row groups. `start` is the number of rows before them, deleted ones included."""

    stored: Split
    names_in_file: Mapping[str, str]
    """The name in the file of each of the table's columns that it has."""
    deleted: Indices
    """Positions from `start`, sorted."""
    live_before: int

    @property
    def live(self) -> LiveFile:
        assert isinstance(self.file, TableFile)
        return self.file.live


@dataclass(frozen=True, kw_only=True)
class TableReader(SpellingReader):
    """A subclass gives `live_files`."""

    library: ClassVar[str]
    extra: ClassVar[str]

    @abstractmethod
    def live_files(self, table: str) -> Iterable[LiveFile]:
        """The files of one snapshot."""

    def require_snapshot(self, option: str) -> None:
        value = getattr(self, option)
        is_number = value is None or (type(value) is int and value >= 0)
        require(is_number, f"{option} must be a whole number, 0 or more, not {value!r}.", option=option)

    def match(self) -> list[InputFile]:
        advice = f'pip install "beam-features[{self.extra}]"'
        require(importlib.util.find_spec(self.library), f"The format {self.extra} needs an extra. Install it: {advice}")
        matched: list[InputFile] = []
        for table in dict.fromkeys(map(files.absolute, self.patterns)):
            found = sorted(self.live_files(table), key=lambda live: live.path)
            if not found:
                raise InputError(f"The table {table} has no rows.", file=table)
            for live in found:
                file = TableFile(len(matched), live.path, live.size, 0.0)
                file.live = live
                matched.append(file)
        return matched

    def headers(self, file: InputFile) -> Iterator[Batch]:
        assert isinstance(file, TableFile)
        columns = file.live.columns
        empty = [pa.nulls(0, column.type) for column in columns]
        yield Batch([column.name for column in columns], empty, 0, Origin(file.path))

    def stored_names(self, split: Split) -> Sequence[str]:
        return list(next(self.headers(split.file)).known_names())

    def splits(self, file: InputFile) -> Iterator[TableSplit]:
        assert isinstance(file, TableFile)
        stored = list(ParquetReader(file.path).with_split_bytes(self.split_bytes).splits(file.stored()))
        names = _names_in_file(file.live)
        deleted = np.unique(file.live.deleted()) if file.live.deleted else np.zeros(0, np.int64)
        bounds = [*np.searchsorted(deleted, [split.start for split in stored]).tolist(), len(deleted)]
        for split, first, last in zip(stored, bounds, bounds[1:], strict=False):
            ours = deleted[first:last] - split.start
            yield TableSplit(file, split.start, split.size, split, names, ours, split.start - first)

    def partition_cells(self, file: InputFile) -> dict[str, Cells]:
        assert isinstance(file, TableFile)
        values = file.live.partition
        return {one.name: one.filled(values[one.name], 1) for one in file.live.columns if one.name in values}

    def sample_split(self, split: Split, columns: Sequence[str] | None) -> Iterator[Batch]:
        assert isinstance(split, TableSplit)
        wanted = _wanted(split, columns)
        stored = ParquetReader(split.file.path).sample_split(split.stored, _names_to_read(split, wanted))
        return self._live_batches(split, stored, wanted)

    def read_split(self, split: Split, notations: Notations) -> Iterator[Batch]:
        assert isinstance(split, TableSplit)
        wanted = _wanted(split, self.columns)
        parquet = ParquetReader(split.file.path, columns=_names_to_read(split, wanted))
        for batch in self._live_batches(split, parquet.read_split(split.stored, Notations()), wanted):
            yield batch.select(self.columns)

    def _live_batches(
        self, split: TableSplit, stored: Iterable[Batch], wanted: Sequence[TableColumn]
    ) -> Iterator[Batch]:
        before = 0
        record = split.live_before + 1
        for number, batch in enumerate(stored):
            rows = _StoredRows(split, before, len(batch))
            before += len(batch)
            count = len(batch) - len(rows.deleted())
            if not count:
                continue
            whole = None if self.columns is None else batch.origin.whole
            origin = Origin(
                split.file.path,
                first_record=record,
                order=(split.file.number, split.start, number),
                spelling=self.spelling(split),
                whole=None if whole is None else _WholeRows(rows, whole),
                has_schema=True,
            )
            record += count
            columns = rows.live_columns(batch.named_columns(), wanted)
            yield Batch([column.name for column in wanted], columns, count, origin)


class _StoredRows(NamedTuple):
    """A run of a split's rows, deleted ones included."""

    split: TableSplit
    first: int
    length: int

    def deleted(self) -> Indices:
        low, high = np.searchsorted(self.split.deleted, [self.first, self.first + self.length])
        return self.split.deleted[low:high] - self.first

    def live_columns(self, stored: Iterable[tuple[str, Cells]], wanted: Iterable[TableColumn]) -> list[pa.Array]:
        by_name = dict(stored)
        columns = [self._column(by_name, column) for column in wanted]
        if not len(deleted := self.deleted()):
            return columns
        kept = pa.array(np.delete(np.arange(self.length), deleted))
        return [column.take(kept) for column in columns]

    def _column(self, stored: Mapping[str, Cells], column: TableColumn) -> pa.Array:
        name = self.split.names_in_file.get(column.name)
        try:
            if name is None:
                return column.filled(self.split.live.partition.get(column.name, column.default), self.length)
            return column.conformed(stored[name])
        except pa.ArrowException as error:
            path = self.split.file.path
            message = f'{path}, column "{column.name}": it does not have the table\'s type, {column.type}: {error}'
            raise InputError(message, file=path, column=column.name) from None


class _WholeRows(NamedTuple):
    rows: _StoredRows
    stored: WholeRows

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        every = self.rows.split.live.columns
        columns = self.rows.live_columns(self.stored.named_columns(0, self.rows.length), every)
        return [(column.name, cells.slice(start, count)) for column, cells in zip(every, columns, strict=True)]


def _names_in_file(live: LiveFile) -> dict[str, str]:
    import pyarrow.parquet as pq

    with files.open_read(live.path) as file:
        stored = list(pq.read_schema(file))
    if not has_ids(stored) and not any(column.stored_names for column in live.columns):
        message = f"{live.path} has no field ids, and its table has no name mapping that would tell its columns."
        raise InputError(message, file=live.path)
    places = {column.name: column.place_among(stored) for column in live.columns}
    return {name: stored[at].name for name, at in places.items() if at is not None}


def _wanted(split: TableSplit, names: Sequence[str] | None) -> Sequence[TableColumn]:
    every = split.live.columns
    if names is None:
        return every
    roots = roots_among(names, [column.name for column in every])
    return [column for column in every if column.name in roots]


def _names_to_read(split: TableSplit, wanted: Iterable[TableColumn]) -> list[str]:
    return [split.names_in_file[column.name] for column in wanted if column.name in split.names_in_file]
