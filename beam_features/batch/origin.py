"""Where a batch came from, and what is known about how its text is spelled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

from beam_features.batch.file_columns import FileColumns
from beam_features.batch.names import fold
from beam_features.batch.passed_over import PassedOver
from beam_features.kinds.contract import Cells
from beam_features.kinds.notation import PLAIN, Notation
from beam_features.offsets import Indices

WHOLE_ROW = ""
"""In place of a column's name: any column, as a function of the record may read."""


@dataclass(frozen=True)
class Notations:
    """How the columns of one file are read."""

    by_column: Mapping[str, Notation] = field(default_factory=dict, hash=False)
    rest: Notation = PLAIN
    """The notation of any other column."""
    guesses: tuple[str, ...] = ()
    """What was worked out and is not the plain default, in short sentences."""

    def of(self, column: str) -> Notation:
        if column in self.by_column:
            return self.by_column[column]
        return self._by_folded_name.get(fold(column), self.rest)

    @cached_property
    def _by_folded_name(self) -> dict[str, Notation]:
        return {fold(name): notation for name, notation in self.by_column.items()}


@dataclass(frozen=True)
class Spelling:
    """What a reader's options and a file's format say about its text. None leaves a rule to the job."""

    decimal: str | None = None
    thousands: str | None = None
    day_first: bool | None = None
    json_lists: bool | None = False
    lone_items: bool = False
    is_csv: bool = False
    delimiter: str | None = None
    """The delimiter, if it is a CSV file with several columns."""
    trim: bool = False
    null_values: tuple[str, ...] = ()
    column_types: Mapping[str, str] = field(default_factory=dict, hash=False)
    settled: Notations | None = None
    """The notations that an Arrow batch brings along, if a reader gave it to a user's steps."""

    @cached_property
    def applied(self) -> Notation:
        """The cleaning that the reader has done. Whether a CSV's cells are trimmed is for the reader alone to say."""
        if self.settled:
            return Notation(trim=self.settled.rest.trim, null_values=self.settled.rest.null_values)
        return Notation(trim=self.is_csv, null_values=self.null_values)


FileKey: TypeAlias = tuple[str | None, Spelling]
"""The rows that share their notations: a file as one reader sees it, or all rows that come from no file."""


class WholeRows(Protocol):
    """The columns of some rows, with those that a reader's `columns` left out. The hash of a whole row covers them."""

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]: ...


class WholeRowsFrom(NamedTuple):
    """The whole rows of one batch, among those that several batches share."""

    shared: WholeRows
    first: int

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        return self.shared.named_columns(self.first + start, count)


@dataclass(frozen=True, eq=False)
class Origin:
    file: str | None = None
    lines: Indices | None = None
    """The line of each row, from 1."""
    first_record: int | None = None
    """Where there are no lines: the number of the first row, from 1."""
    order: tuple[int, ...] = ()
    """Sorts batches into the order of the input. Empty if that is not known."""
    spelling: Spelling = Spelling()
    guesses: tuple[str, ...] = ()
    """What was guessed about the file's layout and is not the plain default, in short sentences."""
    whole: WholeRows | None = None
    has_schema: bool = False
    """Whether every batch of this file or table has the same types."""
    may_hold_padding: bool = False
    """Whether quotes may have kept a reader from trimming some cell."""
    is_only_copy: bool = False
    """Whether these are a stream's messages, which cannot be read again."""
    passed_over: PassedOver = field(default_factory=PassedOver)
    """The other files that the reader's paths cover."""
    file_columns: FileColumns | None = None
    """The file's columns. Only its first sample has them."""

    @property
    def file_key(self) -> FileKey:
        return self.file, self.spelling
