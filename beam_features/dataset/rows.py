"""Records that were parsed together, shown one at a time to a user's function, which mostly reads few features."""

from collections.abc import Iterator, MutableMapping
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features.parsing.arrays import to_objects
from beam_features.parsing.examples import Describe, ExampleParser
from beam_features.parsing.list_forms import Column, singles_of
from beam_features.parsing.ragged import RaggedArray, items_of
from beam_features.parsing.sparse import SparseList


class ParsedRecords:
    def __init__(self, records: pa.Array, parser: ExampleParser, describe: Describe) -> None:
        self._records = records
        self.parser = parser
        self.columns = parser.columns(records, describe)
        self.singles = _Singles(self.columns, parser)
        self.edited: dict[int, dict[Any, Any]] = {}
        """The rows in which a function has set or deleted a key."""

    @cached_property
    def records(self) -> list[bytes]:
        return list(to_objects(self._records).tolist())

    @property
    def is_changed(self) -> bool:
        """Whether a function has changed a row, so that parsing its record again would not give it."""
        return bool(self.edited) or self.singles.are_changed()

    def batch(self) -> Any:
        return self.parser.batch(self.columns)

    def elements(self) -> list[Any]:
        """For a user's function. A tuple cannot wait until it is read."""
        return self.rows() if self.parser.gives_dicts else [row.element() for row in self.rows()]

    def rows(self) -> list["Row"]:
        return list(map(Row, repeat(self), range(len(self._records))))


class _Singles(dict[Any, list[Any]]):
    """By key, each record's value. A column is taken apart when it is first read."""

    def __init__(self, columns: dict[Any, Column], parser: ExampleParser) -> None:
        self._columns = columns
        self._parser = parser
        self._as_parsed: dict[Any, bytes] = {}

    def __missing__(self, key: Any) -> list[Any]:
        column = self._columns[key]
        self._as_parsed[key] = _content(column)
        if self._parser.lists == "sparse" and isinstance(column, RaggedArray) and isinstance(column.values, np.ndarray):
            self[key] = _sparse_lists(column)
        else:
            self[key] = list(singles_of(column, self._parser.lists, key))
        return self[key]

    def are_changed(self) -> bool:
        return any(_content(self._columns[key]) != content for key, content in self._as_parsed.items())


def _sparse_lists(lists: RaggedArray) -> list[SparseList]:
    """Those of one length share their indices and their shape, which takes half the time of making their own."""
    lengths = lists.lengths.tolist()
    numbers = np.arange(max(lengths) + 1)
    numbers.flags.writeable = False
    indices = {length: numbers[:length, None] for length in set(lengths)}
    shapes = {length: numbers[length : length + 1] for length in indices}
    fields = zip(map(indices.get, lengths), items_of(lists), map(shapes.get, lengths), strict=True)
    return list(map(tuple.__new__, repeat(SparseList), fields))


def _content(column: Column) -> bytes:
    return column.tobytes() if isinstance(column, np.ndarray) else _content(column.values)


class Row(MutableMapping[Any, Any]):
    """Stands for the dict of one parsed record, and passes for it."""

    __slots__ = ("number", "parsed")

    def __init__(self, parsed: ParsedRecords, number: int) -> None:
        self.parsed = parsed
        self.number = number

    def __getitem__(self, key: Any) -> Any:
        parsed = self.parsed
        if self.number in parsed.edited:
            return parsed.edited[self.number][key]
        return parsed.singles[key][self.number]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._edited()[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._edited()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.parsed.edited.get(self.number, self.parsed.columns))

    def __len__(self) -> int:
        return len(self.parsed.edited.get(self.number, self.parsed.columns))

    def __or__(self, other: dict[Any, Any]) -> dict[Any, Any]:
        return self.copy() | other

    def __ror__(self, other: dict[Any, Any]) -> dict[Any, Any]:
        return other | self.copy()

    def __repr__(self) -> str:
        return repr(self.copy())

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (self.copy(),)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`. A true subclass would look empty to the C code that reads a dict's storage."""
        return dict

    def copy(self) -> dict[Any, Any]:
        return {key: self[key] for key in self}

    def element(self) -> Any:
        """As `parse` gives it."""
        return self.parsed.parser.arranged(self.copy())

    def _edited(self) -> dict[Any, Any]:
        if self.number not in self.parsed.edited:
            self.parsed.edited[self.number] = self.copy()
        return self.parsed.edited[self.number]
