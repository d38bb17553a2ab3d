"""The columns of one batch, read by the plan's rules, and the rows that fail on the way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from beam_features.batch.batch import Batch, dicts_of
from beam_features.batch.fingerprints import fingerprints
from beam_features.batch.names import near_matches
from beam_features.batch.origin import WHOLE_ROW
from beam_features.batch.typed_columns import TypedColumns
from beam_features.expressions.reading import read_column
from beam_features.kinds.cleaning import clean
from beam_features.kinds.contract import Cells, Converted, Kind, Raw
from beam_features.kinds.notation import PLAIN, Notation
from beam_features.kinds.numbers import NUMBER
from beam_features.kinds.raw import python_values
from beam_features.offsets import Hashes


class Failure(NamedTuple):
    """Why a row is bad."""

    column: str
    value: Any
    cause: str


Failures: TypeAlias = dict[int, Failure]
"""By row. A row keeps its first cause."""


class Read(NamedTuple):
    """A column, with the notation in which a kind is to read its text."""

    raw: Raw
    notation: Notation


class Reading:
    def __init__(self, batch: Batch, rules: Mapping[str, Notation]) -> None:
        self.batch = batch
        self.failures: Failures = {}
        self._converted: dict[int, tuple[Raw, Converted]] = {}
        """By the identity of the cells, which are held so that no others can take it."""
        self._typed: dict[tuple[int, pa.DataType], tuple[Raw, tuple[pa.Array, dict[int, str]]]] = {}
        self._rules = rules
        self._columns: dict[str, Read] = {}

    @cached_property
    def row_hashes(self) -> Hashes:
        return fingerprints(self.batch.whole_columns(), len(self.batch))

    def notation(self, column: str) -> Notation:
        stored = self._rules.get(column, PLAIN)
        if self.batch.notations is not None:
            return _with_stored(self.batch.notations.of(column), stored)
        return _with_lone_items(stored) if self.batch.origin.spelling.lone_items else stored

    def column(self, name: str) -> Read:
        if name not in self._columns:
            cells = self.batch.column(name)
            notation = self.notation(name)
            if notation.cleans:
                given = cells
                cells, causes = clean(given, notation, self.batch.origin.spelling.applied)
                self.fail(causes, given, name)
            self._columns[name] = Read(cells, notation)
        return self._columns[name]

    def records(self) -> Sequence[Any]:
        """For a function. Where the fit gave it the cells of a CSV file, other rows are spelled as such cells."""
        records = self.batch.to_records()
        rule = self._rules.get(WHOLE_ROW, PLAIN)
        spelling = self.batch.origin.spelling
        typed = [name for name, stored in self._rules.items() if stored.type and name != WHOLE_ROW]
        if spelling.is_csv:  # Its reader has applied the types that it was given.
            typed = [name for name in typed if not near_matches(name, spelling.column_types)]
            return self._typed_records(typed) if typed else records
        if spelling.settled or not (rule.type or typed or spelling.column_types):
            return records
        if not spelling.lone_items and not all(isinstance(record, Mapping) for record in records):
            return records
        if not rule.type:
            return self._typed_records([*typed, *spelling.column_types])
        named = [(name, self._as_cells(name, cells, rule)) for name, cells in self.batch.named_columns()]
        return dicts_of(named, len(records))

    def convert(self, read: Read, kind: Kind, label: str) -> Converted:
        converted = self._numbers(read) if kind is NUMBER else kind.read(read.raw, read.notation)
        if converted.failures:
            self.fail(converted.failures, read.raw, label)
        return converted

    def peek(self, name: str, kind: Kind) -> Converted:
        """A column as this kind. No row fails by it."""
        read = self._columns.get(name) or self.apart().column(name)
        return self._numbers(read) if kind is NUMBER else kind.read(read.raw, read.notation)

    def __reduce__(self) -> tuple[type["Reading"], tuple[Batch, Mapping[str, Notation]]]:
        """What it has converted is kept by identity, which means nothing in another process."""
        return Reading, (self.batch, self._rules)

    def typed(self, read: Read, kind: pa.DataType) -> tuple[pa.Array, dict[int, str]]:
        """As expressions take the column. It is for the caller to fail the rows."""
        key = id(read.raw), kind
        if key not in self._typed:
            assert not isinstance(read.raw, tuple)
            numbers = self._numbers(read) if kind == pa.float64() else None
            self._typed[key] = read.raw, read_column(read.raw, kind, read.notation, numbers)
        return self._typed[key][1]

    def apart(self) -> "Reading":
        """A reading with failures of its own. What either converts, the other need not."""
        other = Reading(self.batch, self._rules)
        other._converted = self._converted
        other._typed = self._typed
        return other

    def fail(self, causes: Mapping[int, str], raw: Raw, label: str) -> None:
        for row, cause in causes.items():
            if row not in self.failures:
                self.failures[row] = Failure(label, value_at(raw, row), cause)

    def _numbers(self, read: Read) -> Converted:
        """Several steps and expressions often read one column."""
        if id(read.raw) not in self._converted:
            self._converted[id(read.raw)] = read.raw, NUMBER.read(read.raw, read.notation)
        return self._converted[id(read.raw)][1]

    def _typed_records(self, names: Sequence[str]) -> Sequence[Any]:
        """A row is bad if a cell does not suit its type, as it is in a CSV file."""
        typed = TypedColumns(self.batch, {name: self.notation(name) for name in names})
        for name, causes in typed.causes.items():
            self.fail(causes, self.batch.column(name), name)
        return typed.in_records()

    def _as_cells(self, name: str, cells: Cells, any_column: Notation) -> list[Any]:
        """A value that has no such form stays as it is: the function may never look at it."""
        rule = self._rules.get(name, any_column)
        rule = _with_lone_items(rule) if self.batch.origin.spelling.lone_items else rule
        cleaned, causes = clean(cells, replace(rule, type=rule.type or any_column.type))
        values = python_values(cleaned)
        for row in causes:
            values[row] = value_at(cells, row)
        return values


def value_at(raw: Raw, row: int) -> Any:
    if isinstance(raw, tuple):
        return [value_at(part, row) for part in raw]
    return python_values(raw[row : row + 1])[0]


@lru_cache(maxsize=1024)
def _with_lone_items(stored: Notation) -> Notation:
    return replace(stored, lone_items=True)


@lru_cache(maxsize=1024)
def _with_stored(own: Notation, stored: Notation) -> Notation:
    """A file keeps its own marks and order of dates. In all else it follows the plan as well as its reader."""
    return replace(
        own,
        labels=stored.labels,
        truth_words=own.truth_words and stored.truth_words,
        json_lists=own.json_lists or stored.json_lists,
        trim=own.trim or stored.trim,
        null_values=tuple(dict.fromkeys([*own.null_values, *stored.null_values])),
        type=own.type or stored.type,
    )
