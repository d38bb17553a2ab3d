"""The reader of Delta Lake tables."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from beam_features import files
from beam_features.errors import InputError
from beam_features.offsets import Indices
from beam_features.quoting import shown
from beam_features.readers.tables.columns import TableColumn, nested_type
from beam_features.readers.tables.locations import delta_address, our_path
from beam_features.readers.tables.reader import LiveFile, TableReader

if TYPE_CHECKING:
    from deltalake import DeltaTable

_NEWEST_READER = 3
_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType"}
"""A feature may change what the files mean, so one that is not known here is refused."""


@dataclass(frozen=True, kw_only=True)
class DeltaReader(TableReader):
    """Delta Lake tables, each named by its folder."""

    version: int | None = None
    """The version of the Delta table to read. By default it is the newest when the job starts."""

    library: ClassVar[str] = "deltalake"
    extra: ClassVar[str] = "delta"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_snapshot("version")

    def live_files(self, table: str) -> list[LiveFile]:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError, TableNotFoundError

        address, options = delta_address(table)
        try:
            opened = DeltaTable(address, self.version, options)
            _check_protocol(table, opened)
            return list(_live_files(table, opened))
        except TableNotFoundError:
            message = f"{table} is not a table of Delta Lake. Give the folder that holds _delta_log."
        except (DeltaError, OSError) as error:
            at = "" if self.version is None else f" at version {self.version}"
            message = f"deltalake cannot read the table {table}{at}: {' '.join(str(error).split())}"
        raise InputError(message, file=table)


def _check_protocol(table: str, opened: "DeltaTable") -> None:
    protocol = opened.protocol()
    unknown = sorted(set(protocol.reader_features or ()) - _FEATURES)
    if protocol.min_reader_version > _NEWEST_READER:
        unknown.append(f"reader version {protocol.min_reader_version}")
    fields = json.loads(opened.schema().to_json())["fields"]
    unknown += [f"{shown(field['name'])}, a column with a variant" for field in fields if _has_variant(field["type"])]
    if unknown:
        raise InputError(
            f"The table {table} uses {' and '.join(unknown)}, which cannot be read. Read a copy that is made without.",
            file=table,
        )


def _has_variant(kind: Any) -> bool:
    """Its values would come as the bytes of their encoding."""
    if not isinstance(kind, dict):
        return bool(kind == "variant")
    inner = [field["type"] for field in kind.get("fields", ())]
    return any(map(_has_variant, [*inner, kind.get("elementType"), kind.get("valueType")]))


def _live_files(table: str, opened: "DeltaTable") -> Iterator[LiveFile]:
    metadata = opened.metadata()
    mode = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
    columns = [_column(field, mode) for field in pa.schema(opened.schema().to_arrow())]
    partitioned = metadata.partition_columns
    columns = [replace(one, id=None, stored_names=()) if one.name in partitioned else one for one in columns]
    actions = pa.table(opened.get_add_actions())
    vectors = _deletion_vectors(table, opened)
    needed = [name for name in ("path", "size_bytes", "partition") if name in actions.schema.names]
    for action in actions.select(needed).to_pylist():
        path = _located(table, action["path"])
        bits = vectors.pop(path, None)
        deleted = None if bits is None else partial(_positions, bits)
        yield LiveFile(path, action["size_bytes"], columns, action.get("partition") or {}, deleted)
    if vectors:
        raise InputError(f"The table {table} has a deletion vector for {min(vectors)}, which is not among its files.")


def _deletion_vectors(table: str, opened: "DeltaTable") -> dict[str, bytes]:
    """By the path of each file, a bit for each row, which is set if the row is deleted. They are compressed."""
    vectors: dict[str, bytes] = {}
    if "deletionVectors" not in (opened.protocol().reader_features or ()):
        return vectors
    # The library names the folder in its own way, with links resolved.
    folder = unquote(opened.table_uri).rstrip("/") + "/"
    for batch in pa.RecordBatchReader.from_stream(opened.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            path = unquote(uri)
            path = files.join(table, path.removeprefix(folder)) if path.startswith(folder) else our_path(path)
            vectors[path] = zlib.compress(np.packbits(~kept.values.to_numpy(zero_copy_only=False)).tobytes())
    return vectors


def _positions(bits: bytes) -> Indices:
    return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(bits), np.uint8)))


def _located(table: str, uri: str) -> str:
    """The log has URIs. Those of a shallow clone are absolute."""
    path = our_path(unquote(uri))
    return path if os.path.isabs(path) or files.is_remote(path) else files.join(table, path)


def _column(field: pa.Field, mode: str) -> TableColumn:
    kind = field.type
    inner = [kind.key_field, kind.item_field] if pa.types.is_map(kind) else map(kind.field, range(kind.num_fields))
    children = tuple(_column(child, mode) for child in inner)
    mapping: Mapping[bytes, bytes] = {} if mode == "none" else field.metadata or {}
    stored_name = mapping.get(b"delta.columnMapping.physicalName", field.name.encode()).decode()
    id = mapping.get(b"delta.columnMapping.id") if mode == "id" else None
    return TableColumn(field.name, nested_type(kind, children), int(id) if id else None, (stored_name,), children)
