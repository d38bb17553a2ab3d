"""The one form in which rows reach the engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from beam_features.batch.bad_row import BadRow, jsonable
from beam_features.batch.fields import column_names, find_column
from beam_features.batch.names import unknown_column
from beam_features.batch.origin import Notations, Origin
from beam_features.batch.records import Records
from beam_features.kinds.cause import Unreadable
from beam_features.kinds.contract import Cells
from beam_features.kinds.raw import python_values
from beam_features.offsets import Indices


@dataclass(eq=False)
class Batch:
    """Some rows, as columns. It can be pickled."""

    names: Sequence[str]
    columns: Sequence[Cells]
    count: int
    origin: Origin = field(default_factory=Origin)
    records: Records | None = None
    """The user's own records, where their columns do not say all. A column is made of them when it is first named."""
    unreadable: Sequence[BadRow] = ()
    """The lines among these rows that could not become rows. `len` does not count them."""
    notations: Notations | None = None
    """How its file's columns are read. Without them, the plan's rules hold."""
    keys: Sequence[Any] | None = None
    """The keys of records that came as `(key, record)` pairs."""
    event_times: Indices | None = None
    """The rows' own times, in microseconds, if they have any."""
    strict: bool = False
    """Whether asking for an absent column is an error. Otherwise all its values are missing."""
    start: int = 0
    """The position of the first row among those that `origin` describes."""
    empty_lines: Sequence[int] = ()
    """The lines among these rows that hold no value. They are set aside, but are not bad."""

    def __post_init__(self) -> None:
        unique = dict(zip(self.names, self.columns, strict=True))
        self._found: dict[str, Cells] = unique if len(unique) == len(self.names) else {}

    def __len__(self) -> int:
        return self.count

    @property
    def order(self) -> tuple[int, ...]:
        return (*self.origin.order, self.start) if self.origin.order else ()

    @property
    def guesses(self) -> tuple[str, ...]:
        return (*self.origin.guesses, *(self.notations.guesses if self.notations else ()))

    def has(self, name: str) -> bool:
        return self._find(name) is not None if self.records is None else self.records.has(name)

    def column(self, name: str) -> Cells:
        """The column of exactly this name; else the nested field; else the one that differs in case or spaces."""
        found = self._find(name)
        if found is None and self.strict:
            raise unknown_column(name, self.known_names(), self.origin.file or "The input")
        return pa.nulls(self.count) if found is None else found

    def named_columns(self) -> Sequence[tuple[str, Cells]]:
        """Every top-level column."""
        if self.records is not None:
            return self.records.named_columns(0, self.count)
        return list(zip(self.names, self.columns, strict=True))

    def known_names(self) -> Iterator[str]:
        """What an error can suggest: the names of the columns, and the dotted ones of nested fields."""
        if self.records is not None:
            yield from self.records.known_names()
        for name, column in zip(self.names, self.columns, strict=True):
            yield from column_names(name, getattr(column, "type", pa.null()))

    def to_records(self) -> Sequence[Any]:
        """The user's own objects where they gave records, else dicts."""
        return dicts_of(self.named_columns(), self.count) if self.records is None else self.records.given

    def select(self, names: Sequence[str] | None) -> "Batch":
        """Only these columns, under these very names. None keeps them all."""
        if names is None:
            return self
        origin = replace(self.origin, whole=self.origin.whole or self.records)
        columns = list(map(self.column, names))
        return replace(self, names=names, columns=columns, origin=origin, records=None, strict=False)

    def slice(self, start: int, stop: int) -> "Batch":
        """The unreadable and the empty lines stay with the slice that starts at 0."""
        stop = min(stop, self.count)
        if stop - start == self.count:
            return self
        part = replace(
            self,
            columns=[column[start:stop] for column in self.columns],
            count=stop - start,
            records=None if self.records is None else self.records.slice(start, stop),
            unreadable=() if start else self.unreadable,
            empty_lines=() if start else self.empty_lines,
            keys=None if self.keys is None else self.keys[start:stop],
            event_times=None if self.event_times is None else self.event_times[start:stop],
            start=self.start + start,
        )
        if self.records is not None:
            part._found = {name: column[start:stop] for name, column in self._found.items()}
        return part

    def whole_columns(self) -> Sequence[tuple[str, Cells]]:
        """Every top-level column, also those that a reader left out."""
        whole = self.origin.whole
        return self.named_columns() if whole is None else whole.named_columns(self.start, self.count)

    def bad_row(self, index: int, column: str | None, value: object, cause: str) -> BadRow:
        origin = self.origin
        position = self.start + int(index)
        (row,) = self.slice(index, index + 1).to_records()
        return BadRow(
            origin.file,
            None if origin.lines is None else int(origin.lines[position]),
            None if origin.first_record is None else origin.first_record + position,
            column,
            None if isinstance(value, Unreadable) else jsonable(value),
            cause,
            jsonable(row),
        )

    def _find(self, name: str) -> "Cells | None":
        found = self._found.get(name)
        if found is not None:
            return found
        if self.records is not None:
            return self._found.setdefault(name, self.records.column(name))
        return find_column(self.names, self.columns, name, self.origin.file or "The input")


def dicts_of(named_columns: Sequence[tuple[str, Cells]], count: int) -> list[dict[str, Any]]:
    names = [name for name, _ in named_columns]
    rows = python_values(tuple(column for _, column in named_columns)) if names else [()] * count
    return [dict(zip(names, row, strict=True)) for row in rows]
