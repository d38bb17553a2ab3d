"""The second step of writing: spooled blocks are dealt out evenly, in order, and copied into shards."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import crc32c
import numpy as np

from beam_features.records.framing import frame_records
from beam_features.records.recordio_framing import frame_recordio, idx_lines
from beam_features.storage import names
from beam_features.storage.manifest import ShardBlocks
from beam_features.storage.options import SaveOptions
from beam_features.storage.spool import SpooledBlock, in_order, spooled_payloads
from beam_features.storage.spool_files import read_spooled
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
    largest_record: int = 0
    """The size in bytes of the largest record in the blocks that the shard draws on."""


def plan_shards(blocks: Iterable[SpooledBlock], options: SaveOptions) -> list[ShardPlan]:
    """One shard or more, whose numbers of records differ by one at most."""
    blocks = in_order(blocks)
    records = sum(block.records for block in blocks)
    size = sum(block.digest.size if options.codec.name == "none" else block.address.size for block in blocks)
    by_size = min(math.ceil(size / SHARD_BYTES), records)
    count = options.num_shards or max(1, by_size, math.ceil(records / (options.max_records_per_shard or math.inf)))
    plans = []
    position = 0
    first = 0
    for number in range(count):
        pieces = []
        wanted = records // count
        if number < records % count:
            wanted += 1
        while wanted:
            block = blocks[position]
            last = min(block.records, first + wanted)
            pieces.append((block, first, last))
            wanted -= last - first
            first = last
            if first == block.records:
                position += 1
                first = 0
        plans.append(ShardPlan(names.shard_name(number, count, options.suffix), pieces))
    return plans


def assemble(plan: ShardPlan, options: SaveOptions, staging: Staging) -> StagedShard:
    with staging.create() as writer:
        if options.format == "recordio":
            blocks, keys = _write_recordio(plan, options, writer)
        else:
            blocks = _write_tfrecords(plan, options, writer)
            keys = None
    largest = max((block.largest_record for block, _, _ in plan.pieces), default=0)
    return StagedShard(plan.name, writer.staged, blocks, None if keys is None else staging.write(keys), largest)


def _index(blocks: list[tuple[int, int, int]], end: int) -> ShardBlocks:
    """The index of a shard, from the offset, the number of records and the checksum of each block."""
    offsets, records, checksums = (tuple(block[part] for block in blocks) for part in range(3))
    return ShardBlocks(offsets, records, checksums, end)


def _spooled_pieces(plan: ShardPlan) -> Iterator[tuple[bytes, SpooledBlock, int, int]]:
    contents = read_spooled(block.address for block, _, _ in plan.pieces)
    return ((content, *piece) for content, piece in zip(contents, plan.pieces, strict=True))


def _write_tfrecords(plan: ShardPlan, options: SaveOptions, writer: StagingWriter) -> ShardBlocks:
    codec = options.codec
    blocks = []
    digests = []
    writer.write(codec.header)
    for content, block, first, last in _spooled_pieces(plan):
        digest = block.digest
        crc = block.address.crc32c
        if last - first < block.records:
            framed, _ = frame_records(spooled_payloads(content, codec)[first:last])
            content = codec.compress_block(framed)
            digest = codec.digest(framed)
            crc = crc32c.crc32c(content)
        blocks.append((writer.staged.size, last - first, crc))
        digests.append(digest)
        writer.write(content)
    index = _index(blocks, writer.staged.size)
    writer.write(codec.trailer(digests))
    return index


def _write_recordio(plan: ShardPlan, options: SaveOptions, writer: StagingWriter) -> tuple[ShardBlocks, bytes]:
    blocks = []
    starts = [np.empty(0, np.int64)]
    for spooled, _, first, last in _spooled_pieces(plan):
        content, offsets = frame_recordio(spooled_payloads(spooled, options.spool_codec)[first:last])
        blocks.append((writer.staged.size, len(offsets) - 1, crc32c.crc32c(content)))
        starts.append(offsets[:-1] + writer.staged.size)
        writer.write(content)
    keys = idx_lines(enumerate(np.concatenate(starts).tolist()))
    return _index(blocks, writer.staged.size), keys
