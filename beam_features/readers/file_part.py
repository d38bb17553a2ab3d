"""A split of a file, with its reader, as a part of a job's input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from beam_features.batch.batch import Batch
from beam_features.batch.file_columns import FileColumns
from beam_features.batch.names import fold
from beam_features.batch.origin import Notations
from beam_features.batch.part import FileNotations, Part
from beam_features.files.partitions import FolderValues
from beam_features.readers.folder_columns import folder_cells, not_among, with_folder_columns
from beam_features.readers.reader import Reader, Split


@dataclass(frozen=True)
class FilePart(Part):
    reader: Reader
    split: Split
    rank: int = 0
    """The place of its reader among those of a joined input."""

    @property
    def stored_bytes(self) -> int:
        return self.split.size

    @property
    def starts_file(self) -> bool:
        return self.split.start == 0

    def samples(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        self.split.file.check_unchanged()
        columns = self.reader.columns if columns is None else columns
        cells = folder_cells(self._folder_values, self.reader.spelling(self.split), Notations())
        is_first = self.starts_file
        for batch in self.reader.sample_split(self.split, self._stored(columns)):
            if is_first and (len(batch) or batch.unreadable):
                batch.origin = replace(batch.origin, file_columns=self._file_columns(batch))
                is_first = False
            yield with_folder_columns(batch, cells)

    def batches(self, columns: Sequence[str] | None, notations: FileNotations) -> Iterator[Batch]:
        reader = self.reader
        file = self.split.file
        spelling = reader.spelling(self.split)
        ours = notations.get((file.path, spelling)) or Notations()
        cells = folder_cells(self._folder_values, spelling, ours)
        if reader.columns is not None:
            reader = replace(reader, columns=self._stored(reader.columns)) if cells else reader
        elif (stored := self._stored(columns)) is not None:
            reader = reader.narrowed(stored)
        for batch in reader.read(self.split, ours):
            batch.origin = replace(batch.origin, order=(self.rank, *batch.origin.order), passed_over=file.passed_over)
            yield with_folder_columns(batch, cells).select(self.reader.columns) if cells else batch

    def advice_on_columns(self) -> str:
        return self.reader.advice_on_columns(self.split.file)

    @cached_property
    def _folder_values(self) -> FolderValues:
        values = self.split.file.folder_values
        if not values:
            return ()
        return not_among(values, self.reader.stored_names(self.split) or self.reader.first_names(self.split.file))

    def _stored(self, columns: Sequence[str] | None) -> Sequence[str] | None:
        """The columns that come from the file itself, and not from its folders."""
        keys = {fold(key) for key, _ in self._folder_values}
        return None if columns is None else [name for name in columns if fold(name) not in keys]

    def _file_columns(self, first: Batch) -> FileColumns:
        names = self.reader.stored_names(self.split) or first.known_names()
        from_folders = tuple(key for key, _ in self._folder_values)
        return FileColumns(tuple(names), first.origin.has_schema, from_folders, tuple(self.reader.columns or ()))
