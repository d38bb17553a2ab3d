"""Finding the fields of a user's Python records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError, Message

from beam_features.batch.fields import ABSENT, field_names, fields_of, find_field
from beam_features.batch.names import fold, paths
from beam_features.kinds import Unreadable
from beam_features.kinds.cause import Cause
from beam_features.kinds.contract import Cells
from beam_features.kinds.json_text import parse_json
from beam_features.kinds.messages import is_example, message_fields
from beam_features.kinds.raw import cells_of, packed_cells
from beam_features.records.example import SequenceExample

_TOMBSTONE = "the message has a key but no value: it is a tombstone"
_EXAMPLE_STARTS = (b"\n", b"\x12")
"""The tags of a SequenceExample's fields. On the wire, an Example is one that has only its context."""
_ENVELOPE = ("data", "attributes", "message_id", "publish_time", "ordering_key")


class _Envelope(dict[str, Any]):
    """The own fields of a Pub/Sub message whose data is no record. To ask for any other fails the row."""

    def __init__(self, fields: dict[str, Any], data: Unreadable) -> None:
        super().__init__(fields)
        self.data = data


def parse_record(text: str | bytes | bytearray) -> dict[str, Any] | Unreadable:
    try:
        record = parse_json(text.encode() if isinstance(text, str) else bytes(text))
    except ValueError as error:
        return Unreadable(f"the record is not valid JSON: {error}")
    return record if type(record) is dict else Unreadable("the record is not a JSON object")


def split_keys(elements: Sequence[Any]) -> tuple[list[Any] | None, Sequence[Any]]:
    """The keys, if every element is a `(key, record)` pair, and the records."""
    if tuple not in set(map(type, elements)):
        return None, elements
    keyed = all(type(element) is tuple and len(element) == 2 for element in elements)
    records = [element[1] if _holds_record(element) else element for element in elements]
    return [element[0] for element in elements] if keyed else None, records


class Records:
    """Dicts, objects with attributes, messages, or the text or bytes of either. A field that one lacks is missing."""

    def __init__(self, given: Sequence[Any]) -> None:
        self.given = given
        self._types = set(map(type, given))
        self._all_dicts = self._types <= {dict}

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.given,)

    @property
    def has_examples(self) -> bool:
        return not self._all_dicts and any(_example_in(record) is not None for record in self.given)

    def slice(self, start: int, stop: int) -> "Records":
        return Records(self.given[start:stop])

    def with_fields(self, shared: Mapping[str, Any]) -> "Records":
        """The records must be dicts. Where one has such a field of its own, it keeps that."""
        return Records([{**shared, **record} for record in self.given])

    def is_unreadable(self, index: int) -> bool:
        return isinstance(self._parsed[index], Unreadable | _Envelope)

    def has(self, name: str) -> bool:
        if self._all_dicts and self._has_one_spelling(name):
            return fold(name) in self._spellings
        found = (find_field(record, name) for record in self._parsed if not isinstance(record, Unreadable))
        return any(value is not ABSENT for value in found)

    def column(self, name: str) -> Cells:
        packed = packed_cells(self.given, name) if type(self.given) is list else None
        return cells_of(self.values(name)) if packed is None else packed

    def values(self, name: str) -> list[Any]:
        if self._all_dicts:
            try:
                return list(map(itemgetter(name), self.given))
            except KeyError:
                pass
        elif "." not in name and not any(_hides(kind, name) for kind in self._types):
            with suppress(AttributeError):
                return list(map(attrgetter(name), self.given))
        if self._has_one_spelling(name):
            if self._all_dicts:
                return list(map(dict.get, self.given, repeat(name)))
            return [record.get(name) if type(record) is dict else _field(record, name) for record in self._parsed]
        return [_field(record, name) for record in self._parsed]

    def known_names(self) -> Iterator[str]:
        # One record of each shape stands for the others.
        shapes = {
            tuple(fields_of(record) or ()): record for record in self._parsed if not isinstance(record, Unreadable)
        }
        yield from (name for record in shapes.values() for name in field_names(record))

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        if count < len(self.given):
            return self.slice(start, start + count).named_columns(0, count)
        fields = [{} if isinstance(record, Unreadable) else fields_of(record) or {} for record in self._parsed]
        names = {name: None for named in fields for name in named}
        columns: list[tuple[str, Cells]] = [(str(name), [named.get(name) for named in fields]) for name in names]
        pairs = zip(self.given, self._parsed, strict=True)
        bare = [record if isinstance(parsed, Unreadable) else None for record, parsed in pairs]
        # A record without fields is its own value.
        return [*columns, ("value", bare)] if any(value is not None for value in bare) else columns

    @cached_property
    def _parsed(self) -> Sequence[Any]:
        return self.given if self._all_dicts else list(map(_with_fields, self.given))

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """The keys of the dicts, by folded name."""
        spellings: dict[str, list[str]] = {}
        for key in self._keys():
            if isinstance(key, str):
                spellings.setdefault(fold(key), []).append(key)
        return spellings

    def _keys(self) -> Iterable[Any]:
        return set().union(*(record for record in self._parsed if type(record) is dict))

    def _has_one_spelling(self, name: str) -> bool:
        """Whether a dict that lacks this very key lacks the field."""
        spellings = self._spellings
        nested = any(fold(outer) in spellings for outer, _ in paths(name))
        return not nested and spellings.get(fold(name), [name]) == [name]


def _hides(kind: type, name: str) -> bool:
    """Whether this attribute of such a record could be something other than its field."""
    if issubclass(kind, Message | np.void) or _is_pubsub_message(kind):
        return True
    return kind.__module__ == "builtins" or hasattr(kind, "keys") or callable(getattr(kind, name, None))


def _field(record: Any, name: str) -> Any:
    value = find_field(record, name)
    if value is ABSENT:
        return record.data if isinstance(record, _Envelope) else None
    return value


def _example_in(record: Any) -> Any:
    """The Example or SequenceExample that a record is, or that its bytes are; else None."""
    if is_example(record):
        return record
    if isinstance(record, bytes) and record.startswith(_EXAMPLE_STARTS):
        with suppress(DecodeError):
            example = SequenceExample.FromString(record)
            example.DiscardUnknownFields()
            has_features = len(example.context.feature) or len(example.feature_lists.feature_list)
            if has_features or example.ByteSize() == len(record):
                return example
    return None


def _with_fields(record: Any) -> Any:
    if isinstance(record, str | bytes | bytearray):
        example = _example_in(record)
        return parse_record(record) if example is None else message_fields(example)
    if isinstance(record, Message):
        return message_fields(record)
    if _is_pubsub_message(type(record)):
        own = {name: getattr(record, name) for name in _ENVELOPE}
        data = _with_fields(record.data or b"")
        return _Envelope(own, data) if isinstance(data, Unreadable) else own | data
    if _is_kafka_message(record):
        return parse_record(record[1]) if record[1] is not None else Unreadable(_TOMBSTONE)
    cause = _problem_with(record.__class__)
    return record if cause is None else Unreadable(cause)


def _holds_record(element: Any) -> bool:
    """Whether this is a pair of a key and a record. Any other pair is a record itself, for a function to read."""
    if type(element) is not tuple or len(element) != 2:
        return False
    value = element[1]
    if isinstance(value, str | bytes):
        return value.lstrip()[:1] in ("{", b"{") or _example_in(value) is not None
    return isinstance(value, dict) or (not hasattr(value, "__array__") and fields_of(value) is not None)


def _is_pubsub_message(kind: type) -> bool:
    return kind.__name__ == "PubsubMessage" and kind.__module__.startswith("apache_beam.")


def _is_kafka_message(record: Any) -> bool:
    """Beam's reader gives each as a plain pair of its key and its value."""
    return type(record) is tuple and len(record) == 2 and isinstance(record[1], str | bytes | None)


@lru_cache(maxsize=64)
def _problem_with(kind: Any) -> Cause | None:
    """Why values of this type cannot be records. Every column of theirs would pass for missing."""
    if kind in (type(None), tuple, list, set, frozenset, int, float, bool, np.ndarray):
        return Cause(
            f"the record is of type {kind.__name__}, which has no named fields", "Give dicts or objects with attributes"
        )
    if issubclass(kind, pa.Table | pa.RecordBatch) or kind.__name__ == "DataFrame":
        return Cause(
            f"the record is a {kind.__name__}, where one row should stand", "Give it whole to fit or transform"
        )
    if hasattr(kind, "__array__") and not (hasattr(kind, "keys") or issubclass(kind, np.void)):
        return Cause(
            f"the record is of type {kind.__name__}, which has no named fields", "For a tensor, give its numpy()"
        )
    return None
