"""The Arrow types of an Avro schema's columns."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    ("long", "timestamp-millis"): pa.timestamp("ms", "UTC"),
    ("long", "timestamp-micros"): pa.timestamp("us", "UTC"),
    ("long", "timestamp-nanos"): pa.timestamp("ns", "UTC"),
    ("long", "local-timestamp-millis"): pa.timestamp("ms"),
    ("long", "local-timestamp-micros"): pa.timestamp("us"),
    ("long", "local-timestamp-nanos"): pa.timestamp("ns"),
    ("fixed", "duration"): None,
}
_DIGITS_128 = 38
_DIGITS_256 = 76


def arrow_type(schema: Any, named: Mapping[str, Any], within: frozenset[str] = frozenset()) -> pa.DataType | None:
    """The type for a schema that fastavro has parsed. None where values stay Python's, as in a union of two types.

    Args:
        named: The definitions of its records, enums and fixed types.
        within: The names that are being looked up, since a record may hold its own kind.
    """
    if isinstance(schema, str):
        if schema not in named:
            return _PRIMITIVES[schema]
        return None if schema in within else arrow_type(named[schema], named, within | {schema})
    if isinstance(schema, list):
        kinds = {arrow_type(branch, named, within) for branch in schema} - {pa.null()}
        return None if len(kinds) > 1 else next(iter(kinds), pa.null())
    kind = schema["type"]
    if kind in ("record", "error"):
        fields = {field["name"]: arrow_type(field["type"], named, within) for field in schema["fields"]}
        return None if None in fields.values() else pa.struct(fields)
    if kind == "array":
        items = arrow_type(schema["items"], named, within)
        return None if items is None else pa.list_(items)
    if kind == "map":
        values = arrow_type(schema["values"], named, within)
        return None if values is None else pa.map_(pa.string(), values)
    logical = schema.get("logicalType")
    if logical == "decimal" and kind in ("bytes", "fixed"):
        return _decimal(schema["precision"], schema.get("scale", 0))
    return _LOGICAL.get((kind, logical), _PRIMITIVES[kind])


def _decimal(precision: int, scale: int) -> pa.DataType | None:
    """BigQuery's BIGNUMERIC has one digit more than Arrow's widest."""
    if precision <= _DIGITS_128:
        return pa.decimal128(precision, scale)
    return pa.decimal256(precision, scale) if precision <= _DIGITS_256 else None
