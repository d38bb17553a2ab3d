"""The frame of an Avro file: a header, then blocks of records, each of which ends in the header's marker."""

import io
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import fastavro
import pyarrow as pa
from fastavro.read import HEADER_SCHEMA, MAGIC

from beam_features import files
from beam_features.batch.sizes import BATCH_BYTES
from beam_features.errors import BeamFeaturesError, InputError
from beam_features.files.spans import Span, expect
from beam_features.readers.avro.types import arrow_type

_SEARCH_BYTES = 1 << 16
_CHECKSUM_BYTES = 4


class AvroHeader(NamedTuple):
    size: int
    marker: bytes
    schema: Any
    """The schema of a record, as the file has it."""
    types: Mapping[str, pa.DataType | None]


class BlockRun(NamedTuple):
    """Whole blocks in a row."""

    start: int
    end: int
    records: int


class Encoded(NamedTuple):
    """Records one after another, not compressed."""

    records: int
    content: bytes


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except BeamFeaturesError:
        raise
    except Exception as error:  # fastavro and its codecs raise whatever the bytes lead them to.
        cause = str(error) or "it ends too soon"
        raise InputError(f"{path} is not an Avro file that can be read, or is damaged: {cause}", file=path) from None


def read_header(path: str) -> AvroHeader:
    with files.open_read(path) as file, naming_damage(path):
        expect(file, [Span(0, _SEARCH_BYTES)])
        if file.read(len(MAGIC)) != MAGIC:
            raise InputError(f"{path} is not an Avro file: it does not start as one. Check its format.", file=path)
        file.seek(0)
        header: Any = fastavro.schemaless_reader(file, HEADER_SCHEMA, None)
        schema = json.loads(header["meta"]["avro.schema"], object_hook=_uuid_as_text)
        named: dict[str, Any] = {}
        parsed = fastavro.parse_schema(schema, named, _ignore_default_error=True)
        if not isinstance(parsed, dict) or parsed["type"] != "record":
            raise InputError(f"{path} has no columns: its Avro schema is not that of a record.", file=path)
        types = {field["name"]: arrow_type(field["type"], named) for field in parsed["fields"]}
        return AvroHeader(file.tell(), header["sync"], schema, types)


def blocks_within(path: str, header: AvroHeader, start: int, end: int, size: int) -> BlockRun:
    """The blocks that start from `start` to before `end`, in a file of this size. None is decompressed."""
    with files.open_read(path) as file, naming_damage(path):
        search = max(start, header.size) - len(header.marker)
        expect(file, [Span(search, max(search, end))])
        first = at = _after_marker(file, search, end, header.marker)
        records = 0
        while at < end:
            file.seek(at)
            count = _long(file)
            length = _long(file)
            fits = count >= 0 and 0 <= length <= size - file.tell()
            if fits:
                file.seek(length, io.SEEK_CUR)
            if not fits or file.read(len(header.marker)) != header.marker:
                raise ValueError(f"the block at byte {at:,} is cut off, or does not end in the file's marker")
            records += count
            at = file.tell()
        return BlockRun(first, at, records)


def encoded_records(path: str, header: AvroHeader, run: BlockRun, most_rows: int) -> Iterator[Encoded]:
    """Blocks joined to a batch's worth, unless one alone is more."""
    held: list[bytes] = []
    rows = size = 0
    for block in _blocks(path, header, run):
        if held and (rows + block.records > most_rows or size + len(block.content) > BATCH_BYTES):
            yield Encoded(rows, b"".join(held))
            held = []
            rows = size = 0
        held.append(block.content)
        rows += block.records
        size += len(block.content)
    if held:
        yield Encoded(rows, b"".join(held))


def _blocks(path: str, header: AvroHeader, run: BlockRun) -> Iterator[Encoded]:
    with files.open_read(path) as file, naming_damage(path):
        expect(file, [Span(0, header.size), Span(run.start, run.end)])
        blocks = fastavro.block_reader(file)
        file.seek(run.start)
        while (start := file.tell()) < run.end:
            block: Any = next(blocks)
            content = block.bytes_.getvalue()
            if blocks.codec == "snappy" and _checksum_behind(file, header) != zlib.crc32(content):
                raise ValueError(f"the block at byte {start:,} fails its checksum")
            if block.num_records:
                yield Encoded(block.num_records, content)


def _checksum_behind(file: BinaryIO, header: AvroHeader) -> int:
    """The checksum of the block that was just read. fastavro passes over it."""
    size = _CHECKSUM_BYTES + len(header.marker)
    file.seek(-size, io.SEEK_CUR)
    return int.from_bytes(file.read(size)[:_CHECKSUM_BYTES], "big")


def _uuid_as_text(schema: dict[str, Any]) -> dict[str, Any]:
    """The libraries would each make something else of it."""
    is_uuid = schema.get("logicalType") == "uuid"
    return {key: value for key, value in schema.items() if key != "logicalType"} if is_uuid else schema


def _long(file: BinaryIO) -> Any:
    return fastavro.schemaless_reader(file, "long", None)


def _after_marker(file: BinaryIO, start: int, end: int, marker: bytes) -> int:
    """Where the first marker from `start` ends; at or beyond `end` if none ends before that."""
    file.seek(start)
    window = b""
    while file.tell() < end and (piece := file.read(min(_SEARCH_BYTES, end - file.tell()))):
        window = window[-len(marker) :] + piece
        if (found := window.find(marker)) >= 0:
            return file.tell() - len(window) + found + len(marker)
    return end
