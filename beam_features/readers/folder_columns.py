"""Giving a file's rows the columns that its `key=value` folders stand for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from beam_features.batch.batch import Batch
from beam_features.batch.names import fold
from beam_features.batch.origin import Notations, Spelling, WholeRows
from beam_features.files.partitions import FolderValues
from beam_features.kinds.cleaning import clean
from beam_features.kinds.contract import Cells
from beam_features.kinds.notation import Notation
from beam_features.kinds.raw import python_values


def not_among(values: FolderValues, own_columns: Iterable[str]) -> FolderValues:
    """A column of the file's own comes before its folder's."""
    own = set(map(fold, own_columns))
    return tuple((key, value) for key, value in values if fold(key) not in own)


def folder_cells(values: FolderValues, spelling: Spelling, notations: Notations) -> dict[str, pa.Array]:
    """One cell for each key: text, which the reader's options clean and type as they do the file's own."""
    cells = {}
    for key, value in values:
        text, _ = clean(pa.array([value], pa.string()), Notation(trim=spelling.trim, null_values=spelling.null_values))
        typed, failures = clean(text, notations.of(key))
        # The engine converts it again, and then makes bad rows of the rows that read it.
        cells[key] = text if failures else typed
    return cells


def with_folder_columns(batch: Batch, cells: Mapping[str, pa.Array]) -> Batch:
    if not cells:
        return batch
    whole = batch.origin.whole
    origin = batch.origin if whole is None else replace(batch.origin, whole=_WholeRows(whole, cells))
    if batch.records is not None:
        values = {key: python_values(cell)[0] for key, cell in cells.items()}
        return replace(batch, origin=origin, records=batch.records.with_fields(values))
    added = {key: pa.repeat(cell[0], len(batch)) for key, cell in cells.items() if key not in batch.names}
    return replace(batch, origin=origin, names=[*batch.names, *added], columns=[*batch.columns, *added.values()])


class _WholeRows(NamedTuple):
    stored: WholeRows
    cells: Mapping[str, pa.Array]

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        stored = [named for named in self.stored.named_columns(start, count) if named[0] not in self.cells]
        return [*stored, *((key, pa.repeat(cell[0], count)) for key, cell in self.cells.items())]
