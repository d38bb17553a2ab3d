"""A table's columns as they are today, from a file that was written under an earlier schema."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from beam_features.kinds.lists import item_offsets

_FIELD_ID = b"PARQUET:field_id"


@dataclass(frozen=True)
class TableColumn:
    """A column, or a field within one."""

    name: str
    type: pa.DataType
    id: int | None
    """Finds it in a file whose fields have ids, whatever it was called then."""
    stored_names: tuple[str, ...]
    """Find it otherwise."""
    children: tuple["TableColumn", ...] = ()
    """The fields of a struct, the item of a list, or the key and the value of a map."""
    default: Any = None
    """Its value in the files that are older than it."""

    def place_among(self, stored: Sequence[pa.Field]) -> int | None:
        if self.id is not None and has_ids(stored):
            return next((at for at, field in enumerate(stored) if _id_of(field) == self.id), None)
        exact = [at for at, field in enumerate(stored) if field.name in self.stored_names]
        lowered = {name.lower() for name in self.stored_names}
        return next(iter(exact or [at for at, field in enumerate(stored) if field.name.lower() in lowered]), None)

    def filled(self, value: Any, count: int) -> pa.Array:
        return pa.nulls(count, self.type) if value is None else pa.repeat(pa.scalar(value, self.type), count)

    def conformed(self, array: pa.Array) -> pa.Array:
        if not self.children:
            return self._cast(array)
        missing = array.is_null()
        if pa.types.is_struct(self.type):
            fields = [child._field_of(array) for child in self.children]
            return pa.StructArray.from_arrays(fields, fields=list(self.type), mask=missing)
        if pa.types.is_map(self.type):
            array = array.cast(pa.list_(array.type.field(0)))
        offsets = pa.array(item_offsets(array), pa.int32())
        if pa.types.is_list(self.type):
            return pa.ListArray.from_arrays(offsets, self.children[0].conformed(array.flatten()), mask=missing)
        keys, values = map(TableColumn.conformed, self.children, array.flatten().flatten())
        return pa.MapArray.from_arrays(offsets, keys, values, mask=missing)

    def _field_of(self, struct: pa.StructArray) -> pa.Array:
        at = self.place_among(list(struct.type))
        return self.filled(self.default, len(struct)) if at is None else self.conformed(struct.field(at))

    def _cast(self, array: pa.Array) -> pa.Array:
        if array.type == self.type:
            return array
        # Spark's files may hold nanoseconds where the table has microseconds.
        return array.cast(self.type, safe=not pa.types.is_timestamp(array.type))


def nested_type(like: pa.DataType, children: Sequence[TableColumn]) -> pa.DataType:
    """The type that `conformed` gives to a struct, a list or a map. Any other stays."""
    if pa.types.is_struct(like):
        return pa.struct([(child.name, child.type) for child in children])
    if pa.types.is_map(like):
        return pa.map_(children[0].type, children[1].type)
    return pa.list_(children[0].type) if children else like


def has_ids(stored: Sequence[pa.Field]) -> bool:
    return any(_id_of(field) is not None for field in stored)


def _id_of(field: pa.Field) -> int | None:
    text = (field.metadata or {}).get(_FIELD_ID)
    return None if text is None else int(text)
