"""Avro records as columns. fastavro reads any schema. polars-avro, where it is installed, reads most, and faster."""

import importlib.util
import io
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

import fastavro
import pyarrow as pa
from fastavro.read import HEADER_SCHEMA, MAGIC
from fastavro.schema import UnknownType

from beam_features.batch.sizes import BATCH_RECORDS
from beam_features.kinds.contract import Cells
from beam_features.readers.avro.container import AvroHeader, Encoded


def decode(header: AvroHeader, encoded: Encoded, names: Sequence[str]) -> list[Cells]:
    if not names:
        return []
    if has_polars() and all(map(_suits_polars, header.types.values())):
        with suppress(Exception):  # It refuses some valid schemas, and fastavro says better what is damaged.
            return by_polars(header, encoded, names)
    return by_fastavro(header, encoded, names)


@cache
def has_polars() -> bool:
    return importlib.util.find_spec("polars_avro") is not None


def by_polars(header: AvroHeader, encoded: Encoded, names: Sequence[str]) -> list[Cells]:
    # Apache's Rust decoder. The package's public functions would let polars choose the size of a batch.
    from polars_avro._avro_rs import AvroSource

    # It never returns from a damaged block that has bytes left after its last record. So the block claims more
    # records than its bytes can hold, and the first batch of a sound one ends with the bytes.
    file = _as_file(header, Encoded(encoded.records + len(encoded.content), encoded.content))
    source = AvroSource([lambda: io.BytesIO(file)], False, False)
    (table,) = map(pa.record_batch, source.batch_iter(encoded.records, list(names)))
    return [table[name].cast(header.types[name]) for name in names]


def by_fastavro(header: AvroHeader, encoded: Encoded, names: Sequence[str]) -> list[Cells]:
    types = header.types
    typed = pa.struct([(name, types[name]) for name in names if types[name] is not None])
    untyped: dict[str, list[Any]] = {name: [] for name in names if types[name] is None}
    # With a second schema, fastavro would make a double of the long in a union of both.
    narrowed = None if untyped else _narrowed(header.schema, names)
    block: Any = next(fastavro.block_reader(io.BytesIO(_as_file(header, encoded)), narrowed))
    records = iter(block)
    pieces = []
    # Python's records are several times as large as their columns, so few are held at once.
    while some := list(islice(records, BATCH_RECORDS)):
        pieces.append(pa.array(some, typed))
        for name, values in untyped.items():
            values.extend(record[name] for record in some)
    if block.bytes_.read(1):
        raise ValueError("a block holds more bytes than its records")
    table = pa.concat_arrays(pieces)
    return [untyped[name] if name in untyped else table.field(name) for name in names]


def _suits_polars(kind: pa.DataType | None) -> bool:
    """Its unions and widest decimals differ from ours, and a value of no bytes could make it loop."""
    if kind is None or kind in (pa.null(), pa.struct([])):
        return False
    return all(_suits_polars(kind.field(at).type) for at in range(kind.num_fields))


def _as_file(header: AvroHeader, encoded: Encoded) -> bytes:
    """An Avro file that holds these records as one block, which is not compressed."""
    file = io.BytesIO()
    meta = {"avro.schema": json.dumps(header.schema).encode()}
    fastavro.schemaless_writer(file, HEADER_SCHEMA, {"magic": MAGIC, "meta": meta, "sync": header.marker})
    fastavro.schemaless_writer(file, "long", encoded.records)
    fastavro.schemaless_writer(file, "long", len(encoded.content))
    return b"".join([file.getvalue(), encoded.content, header.marker])


def _narrowed(schema: Any, names: Collection[str]) -> Any:
    """The schema by which fastavro steps over the other fields, or None to decode them all."""
    if len(names) == len(schema["fields"]):
        return None
    fields = [{"name": field["name"], "type": field["type"]} for field in schema["fields"] if field["name"] in names]
    try:
        return fastavro.parse_schema(schema | {"fields": fields}, _ignore_default_error=True)
    except UnknownType:  # One of the other fields defines a type that these use.
        return None
