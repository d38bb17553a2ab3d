"""Leaving the files unread that `where` rules out by their `key=value` folders, or by a table's partitions."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from beam_features.batch.batch import Batch
from beam_features.batch.origin import Notations, Origin
from beam_features.batch.part import FileNotations, Part
from beam_features.batch.passed_over import PassedOver
from beam_features.engine.skipping import Skipping
from beam_features.errors import InputError
from beam_features.files.partitions import FolderValues, is_partition
from beam_features.kinds.contract import Cells
from beam_features.kinds.raw import python_values
from beam_features.readers.file_part import FilePart
from beam_features.readers.folder_columns import folder_cells, not_among
from beam_features.readers.reader import InputFile, Reader, Split


class RulingOut:
    def __init__(self, reader: Reader, skipping: Skipping) -> None:
        self._reader = reader
        self._skipping = skipping
        self._verdicts: dict[tuple[FolderValues, str], bool] = {}

    def by_name(self, file: InputFile) -> bool:
        """Whether its path or its table rules it out. It is not opened."""
        return self._rules_out(file, file.folder_values)

    def parts(self, file: InputFile) -> Iterator[Part]:
        """The parts of a file that its name rules out. It is read after all if it has a folder's column itself."""
        values = file.folder_values
        with suppress(InputError):  # A folder that is not asked for may be half written.
            values = values and not_among(values, self._reader.first_names(file))
        if self._rules_out(file, values):
            partition = _spelled(self._reader.partition_cells(file).items())
            yield _SkippedFile(file, partition or _folders_of(file))
        else:
            yield from (FilePart(self._reader, split) for split in self._reader.splits(file))

    def _rules_out(self, file: InputFile, values: FolderValues) -> bool:
        stated = self._reader.partition_cells(file)
        key = (values, repr({name: python_values(cell) for name, cell in stated.items()}))
        if key not in self._verdicts:
            spelling = self._reader.spelling(Split(file, 0, file.size))
            cells = stated | folder_cells(values, spelling, Notations())
            row = Batch(list(cells), list(cells.values()), 1, Origin(file.path, spelling=spelling))
            self._verdicts[key] = self._skipping.rules_out(row)
        return self._verdicts[key]


def _spelled(cells: Iterable[tuple[str, Cells]]) -> str:
    values = ((name, python_values(cell)[0]) for name, cell in cells)
    return "/".join(f"{name}={'' if value is None else value}" for name, value in values)


def _folders_of(file: InputFile) -> str:
    folders = list(filter(is_partition, posixpath.dirname(file.path).split("/")))
    return "/".join(folders[-len(file.folder_values) :])


@dataclass(frozen=True)
class _SkippedFile(Part):
    """Its one batch has no rows, and takes the news to the summary."""

    file: InputFile
    partition: str
    rank: int = 0

    @property
    def stored_bytes(self) -> int:
        return self.file.size

    def samples(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        return iter(())

    def batches(self, columns: Sequence[str] | None, notations: FileNotations) -> Iterator[Batch]:
        file = self.file
        skipped = PassedOver(file.passed_over.listed, 1, (self.partition,))
        yield Batch((), (), 0, Origin(file.path, order=(self.rank, file.number), passed_over=skipped))
