"""Rows that are held as Python records."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import Any

from beam_features.inputs.json_text import parse_json
from beam_features.inputs.kinds import Raw, Unreadable
from beam_features.inputs.kinds.raw import shown
from beam_features.inputs.names import fold, paths
from beam_features.inputs.rows.contract import UNKNOWN, Origin, Rows
from beam_features.inputs.rows.fields import ABSENT, field_names, fields_of, find_field


def parse_record(text: str | bytes | bytearray) -> dict[str, Any] | Unreadable:
    try:
        record = parse_json(text.encode() if isinstance(text, str) else bytes(text))
    except ValueError as error:
        return Unreadable(f"the record is not valid JSON: {error}")
    return record if type(record) is dict else Unreadable(f"the record is {shown(record)}, not a JSON object")


class RecordRows(Rows):
    """Dicts, objects with attributes, or JSON objects as text or bytes. A field that a record lacks is missing."""

    def __init__(self, records: Sequence[Any], origin: Origin = UNKNOWN) -> None:
        self._records, self.origin = records, origin
        self._types = set(map(type, records))
        self._all_dicts = self._types <= {dict}

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordRows, (self._records, self.origin)

    def __len__(self) -> int:
        return len(self._records)

    def records(self) -> Sequence[Any]:
        return self._records

    def record(self, index: int) -> Any:
        return self._records[index]

    def has(self, name: str) -> bool:
        if self._all_dicts and self._has_one_spelling(name):
            return fold(name) in self._spellings
        found = (find_field(record, name) for record in self._parsed if not isinstance(record, Unreadable))
        return any(value is not ABSENT for value in found)

    def column(self, name: str) -> Raw:
        if self._all_dicts:
            try:
                return [record[name] for record in self._records]
            except KeyError:
                pass
        elif "." not in name and not any(_hides(kind, name) for kind in self._types):
            with suppress(AttributeError):
                return list(map(attrgetter(name), self._records))
        if self._has_one_spelling(name):
            if self._all_dicts:
                return list(map(dict.get, self._records, repeat(name)))
            return [record.get(name) if type(record) is dict else _field(record, name) for record in self._parsed]
        return [_field(record, name) for record in self._parsed]

    def known_names(self) -> Iterator[str]:
        # One record of each shape stands for the others.
        shapes = {
            tuple(fields_of(record) or ()): record for record in self._parsed if not isinstance(record, Unreadable)
        }
        yield from (name for record in shapes.values() for name in field_names(record))

    def named_columns(self) -> Sequence[tuple[str, Raw]]:
        fields = [{} if isinstance(record, Unreadable) else fields_of(record) or {} for record in self._parsed]
        names = {name: None for named in fields for name in named}
        columns: list[tuple[str, Raw]] = [(str(name), [named.get(name) for named in fields]) for name in names]
        pairs = zip(self._records, self._parsed, strict=True)
        bare = [record if isinstance(parsed, Unreadable) else None for record, parsed in pairs]
        # A record without fields is its own value.
        return [*columns, ("value", bare)] if any(value is not None for value in bare) else columns

    @cached_property
    def _parsed(self) -> Sequence[Any]:
        return self._records if self._all_dicts else list(map(_with_fields, self._records))

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """The keys of the dicts, by folded name."""
        spellings: dict[str, list[str]] = {}
        for key in set().union(*(record for record in self._parsed if type(record) is dict)):
            if isinstance(key, str):
                spellings.setdefault(fold(key), []).append(key)
        return spellings

    def _has_one_spelling(self, name: str) -> bool:
        """Whether a dict that lacks this very key lacks the field."""
        spellings = self._spellings
        nested = any(fold(outer) in spellings for outer, _ in paths(name))
        return not nested and spellings.get(fold(name), [name]) == [name]


def _hides(kind: type, name: str) -> bool:
    """Whether this attribute of such a record could be something other than its field."""
    return kind.__module__ == "builtins" or hasattr(kind, "keys") or callable(getattr(kind, name, None))


def _field(record: Any, name: str) -> Any:
    value = find_field(record, name)
    return None if value is ABSENT else value


def _with_fields(record: Any) -> Any:
    if isinstance(record, str | bytes | bytearray):
        return parse_record(record)
    if record is None or type(record) in (tuple, list, int, float, bool):
        return Unreadable(f"the record {shown(record)} has no named fields. Give dicts or objects with attributes")
    return record
