"""The second step of writing: spooled blocks are dealt out evenly, in order, and copied into shards."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import crc32c
import numpy as np

from beam_features.formats.decompression import decompress_block
from beam_features.formats.framing import frame_records, unframe_records
from beam_features.formats.recordio_framing import frame_recordio
from beam_features.storage import names
from beam_features.storage.manifest import ShardBlocks
from beam_features.storage.options import SaveOptions
from beam_features.storage.spool import SpooledBlock, read_blocks
from beam_features.storage.staging import StagedFile, Staging, StagingWriter

SHARD_BYTES = 128_000_000


class ShardPlan(NamedTuple):
    name: str
    pieces: list[tuple[SpooledBlock, int, int]]
    """Each block, with the range of its records that belongs to this shard."""


class StagedShard(NamedTuple):
    name: str
    file: StagedFile
    blocks: ShardBlocks
    keys: StagedFile | None
    """RecordIO's `.idx` file."""


def plan_shards(blocks: Iterable[SpooledBlock], options: SaveOptions) -> list[ShardPlan]:
    """One shard or more, whose numbers of records differ by one at most."""
    blocks = sorted(blocks, key=lambda block: (block.order, block.crc32c))
    records = sum(block.records for block in blocks)
    size = sum(block.raw_size if options.codec.name == "none" else block.size for block in blocks)
    by_size = min(math.ceil(size / SHARD_BYTES), records)
    count = options.num_shards or max(1, by_size, math.ceil(records / (options.max_records_per_shard or math.inf)))
    plans, position, first = [], 0, 0
    for number in range(count):
        pieces, wanted = [], records // count + (number < records % count)
        while wanted:
            block = blocks[position]
            last = min(block.records, first + wanted)
            pieces.append((block, first, last))
            wanted -= last - first
            position, first = (position + 1, 0) if last == block.records else (position, last)
        plans.append(ShardPlan(names.shard_name(number, count, options.suffix), pieces))
    return plans


def assemble(plan: ShardPlan, options: SaveOptions, staging: Staging) -> StagedShard:
    with staging.create() as writer:
        if options.format == "recordio":
            blocks, keys = _write_recordio(plan, options, writer)
        else:
            blocks, keys = (_copy_blocks if options.copies_blocks else _write_stream)(plan, options, writer), None
    index = ShardBlocks(*(tuple(block[part] for block in blocks) for part in range(3)))
    return StagedShard(plan.name, writer.staged, index, None if keys is None else staging.write(keys))


_Blocks = list[tuple[int, int, int]]
"""The offset, the number of records and the checksum of each block."""


def _stored(plan: ShardPlan) -> Iterator[tuple[bytes, SpooledBlock, int, int]]:
    contents = read_blocks(block for block, _, _ in plan.pieces)
    return ((content, *piece) for content, piece in zip(contents, plan.pieces, strict=True))


def _cut(content: bytes, block: SpooledBlock, first: int, last: int, options: SaveOptions) -> bytes:
    framed = decompress_block(content, options.spool_codec.name)
    return bytes(framed) if last - first == block.records else frame_records(unframe_records(framed)[first:last])[0]


def _copy_blocks(plan: ShardPlan, options: SaveOptions, writer: StagingWriter) -> _Blocks:
    blocks = []
    for content, block, first, last in _stored(plan):
        crc = block.crc32c
        if last - first < block.records:
            content = options.codec.compress_block(_cut(content, block, first, last, options))
            crc = crc32c.crc32c(content)
        blocks.append((writer.staged.size, last - first, crc))
        writer.write(content)
    if not blocks:
        writer.write(options.codec.compress_block(b""))
    return blocks


def _write_stream(plan: ShardPlan, options: SaveOptions, writer: StagingWriter) -> _Blocks:
    stream = options.codec.stream()
    for piece in _stored(plan):
        writer.write(stream.compress(_cut(*piece, options)))
    writer.write(stream.flush())
    records = sum(last - first for _, first, last in plan.pieces)
    return [(0, records, writer.staged.crc32c)] if records else []


def _write_recordio(plan: ShardPlan, options: SaveOptions, writer: StagingWriter) -> tuple[_Blocks, bytes]:
    blocks, starts = [], [np.empty(0, np.int64)]
    for piece in _stored(plan):
        content, offsets = frame_recordio(unframe_records(_cut(*piece, options)))
        blocks.append((writer.staged.size, len(offsets) - 1, crc32c.crc32c(content)))
        starts.append(offsets[:-1] + writer.staged.size)
        writer.write(content)
    return blocks, b"".join(map(b"%d\t%d\n".__mod__, enumerate(np.concatenate(starts).tolist())))
