"""The first step of writing: each worker appends compressed blocks of records to files of its own.

Only the blocks' addresses travel through the pipeline, so no runner has to hold the records.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import crc32c
import numpy as np
import pyarrow as pa

from beam_features.offsets import Indices, offsets_of
from beam_features.records.compression import CompressionCodec, Digest
from beam_features.records.decompression import decompress_block
from beam_features.records.framing import FRAME_BYTES, unframe_records
from beam_features.storage.spool_files import Address, SpoolFiles
from beam_features.storage.staging import Staging

BLOCK_BYTES = 1 << 20
"""About how large a block is before compression."""


class Framed(NamedTuple):
    """TFRecords, end to end."""

    data: bytes
    offsets: Indices
    order: tuple[int, ...] = ()
    """Their place in the input, if that is known."""

    @classmethod
    def joined(cls, parts: Sequence["Framed"]) -> "Framed":
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(b"".join(part.data for part in parts), offsets_of(sizes))


class SpooledBlock(NamedTuple):
    order: tuple[int, ...]
    address: Address
    records: int
    digest: Digest
    largest_record: int = 0


def in_order(blocks: Iterable[SpooledBlock]) -> list[SpooledBlock]:
    """The same whichever way the runner hands them over."""
    return sorted(blocks, key=lambda block: (block.order, block.address.crc32c))


class Spool:
    def __init__(self, staging: Staging, codec: CompressionCodec) -> None:
        self._files = SpoolFiles(staging)
        self._codec = codec
        self._blocks: list[SpooledBlock] = []
        self._small: list[Framed] = []
        self._small_bytes = 0
        self._own_order: int | None = None

    def add(self, framed: Framed) -> None:
        if framed.order:
            self._write(framed)
            return
        # Records without a place in the input are gathered, so that small batches still compress well.
        self._small.append(framed)
        self._small_bytes += len(framed.data)
        if self._small_bytes >= BLOCK_BYTES:
            self._write_small()

    def close(self) -> list[SpooledBlock]:
        self._write_small()
        self._files.close()
        return self._blocks

    def abandon(self) -> None:
        self._files.abandon()

    def _write_small(self) -> None:
        if self._small:
            joined = Framed.joined(self._small)
            self._small = []
            self._small_bytes = 0
            if self._own_order is None:
                self._own_order = crc32c.crc32c(joined.data)  # From the content, so that a job repeats its files.
            self._write(joined._replace(order=(self._own_order, len(self._blocks))))

    def _write(self, framed: Framed) -> None:
        data = memoryview(framed.data)
        compress = self._codec.block_compressor(data)
        marks = np.linspace(0, len(data), max(1, round(len(data) / BLOCK_BYTES)) + 1)
        for first, last in itertools.pairwise(sorted(set(np.searchsorted(framed.offsets, marks).tolist()))):
            content = data[framed.offsets[first] : framed.offsets[last]]
            address = self._files.append(compress(content))
            largest = int(np.diff(framed.offsets[first : last + 1]).max()) - FRAME_BYTES
            digest = self._codec.digest(content)
            self._blocks.append(SpooledBlock((*framed.order, first), address, last - first, digest, largest))


def spool_all(staging: Staging, batches: Iterable[Framed], codec: CompressionCodec) -> list[SpooledBlock]:
    spool = Spool(staging, codec)
    try:
        for framed in batches:
            spool.add(framed)
        return spool.close()
    finally:
        spool.abandon()


def spooled_payloads(block: bytes, codec: CompressionCodec) -> pa.Array:
    """The records of a block that was spooled with this codec."""
    return unframe_records(decompress_block(block, codec.block_compression))
