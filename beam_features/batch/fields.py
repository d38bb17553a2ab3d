"""Finding a named field in a Python record, and a nested one in an Arrow column."""

import dataclasses
import enum
import inspect
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.message import Message

from beam_features.batch.names import ambiguity, near_matches, paths
from beam_features.errors import InputError
from beam_features.kinds import Unreadable
from beam_features.kinds.contract import Cells
from beam_features.kinds.lists import item_offsets
from beam_features.kinds.messages import message_fields
from beam_features.kinds.raw import is_list, plain_array
from beam_features.kinds.spark_vectors import is_vector_type

ABSENT: Any = object()
_WITHOUT_FIELDS = (str, bytes, int, float, list, enum.Enum, uuid.UUID, type(None))


def fields_of(record: Any) -> Mapping[Any, Any] | None:
    """A record's fields by name, or None if it is not the kind of thing that has any."""
    if isinstance(record, dict | Mapping):
        return record
    if isinstance(record, _WITHOUT_FIELDS):
        return None
    if isinstance(record, Message):
        return message_fields(record)
    if isinstance(record, np.void) and record.dtype.names:
        return {name: record[name] for name in record.dtype.names}
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name, None) for field in dataclasses.fields(record)}
    if hasattr(record, "_asdict"):
        return dict(record._asdict())
    if hasattr(type(record), "keys") and hasattr(type(record), "__getitem__"):  # A database's row, a pandas Series.
        return {key: record[key] for key in record.keys()}  # noqa: SIM118
    slots = [name for base in type(record).__mro__ for name in getattr(base, "__slots__", ())]
    names = [name for name in (*getattr(record, "__dict__", ()), *slots) if not name.startswith("_")]
    return {name: getattr(record, name, None) for name in names} or None


def find_field(record: Any, name: str) -> Any:
    """The value that a name means in one record, or ABSENT. Through a list, it is the list of each item's."""
    if isinstance(record, Unreadable):
        return record
    if _is_list(record):
        if _is_map(record):
            return dict(record).get(name, ABSENT)
        items = [find_field(item, name) for item in record]
        found = not items or any(item is not ABSENT for item in items)
        return [None if item is ABSENT else item for item in items] if found else ABSENT
    if isinstance(record, _WITHOUT_FIELDS):
        return ABSENT
    if not isinstance(record, dict | Mapping | Message | np.void) and not hasattr(type(record), "keys"):
        value = getattr(record, name, ABSENT)  # A property counts too.
        if value is not ABSENT and not inspect.isroutine(value):
            return value
    fields = fields_of(record) or {}
    if name in fields:
        return fields[name]
    for outer, inner in paths(name):
        matches = [outer] if outer in fields else near_matches(outer, fields)
        if len(matches) == 1 and (value := find_field(fields[matches[0]], inner)) is not ABSENT:
            return value
    matches = near_matches(name, fields)
    if len(matches) > 1:
        return Unreadable(ambiguity(name, matches))
    return fields[matches[0]] if matches else ABSENT


def _is_list(value: Any) -> bool:
    """pandas holds a list of structs as an array of objects. A named tuple is a record."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind == "O"
    return isinstance(value, list) or type(value) is tuple


def _is_map(items: Any) -> bool:
    """pandas and Arrow give a map as a list of its entries."""
    return len(items) > 0 and all(type(item) is tuple and len(item) == 2 and type(item[0]) is str for item in items)


def field_names(record: Any, depth: int = 4) -> Iterator[str]:
    """The names in a record, with the dotted ones of its nested fields."""
    for name, value in (fields_of(record) or {}).items():
        yield str(name)
        value = value[0] if _is_list(value) and len(value) else value
        if depth and isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in field_names(value, depth - 1))


def find_column(names: Sequence[str], columns: Sequence[Cells], name: str, where: str) -> "Cells | None":
    """The column, Arrow or Python, that a name means among these; None if there is none."""
    if name not in names:
        for outer, inner in paths(name):
            matches = near_matches(outer, names)
            if len(matches) == 1 and (found := _within(columns[names.index(matches[0])], inner, where)) is not None:
                return found
    matches = [name] * names.count(name) or near_matches(name, names)
    if len(matches) > 1:
        raise InputError(f"{where}: {ambiguity(name, matches)}.", column=name)
    return columns[names.index(matches[0])] if matches else None


def _within(column: Cells, name: str, where: str) -> "Cells | None":
    if isinstance(column, list):
        return [None if (found := find_field(value, name)) is ABSENT else found for value in column]
    column = plain_array(column)
    if pa.types.is_struct(column.type):
        return find_column([field.name for field in column.type], column.flatten(), name, where)
    if pa.types.is_map(column.type) and column.type.key_type in (pa.string(), pa.large_string()):
        import pyarrow.compute as pc

        return pc.map_lookup(column, pa.scalar(name, column.type.key_type), "last")
    if is_list(column.type) and (items := _within(column.flatten(), name, where)) is not None:
        return pa.LargeListArray.from_arrays(item_offsets(column), items, mask=column.is_null())
    return None


def column_names(name: str, kind: pa.DataType) -> Iterator[str]:
    """A column's name, and the dotted ones of its nested fields."""
    yield name
    while is_list(kind):
        kind = kind.value_type
    if pa.types.is_struct(kind) and not is_vector_type(kind):
        for field in kind:
            yield from column_names(f"{name}.{field.name}", field.type)
