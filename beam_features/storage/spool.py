"""The first step of writing: each worker appends compressed blocks of records to a file of its own.

Only the blocks' addresses travel through the pipeline, so no runner has to hold the records.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import crc32c
import numpy as np

from beam_features import files
from beam_features.errors import StorageError
from beam_features.formats.columns import Indices, offsets_of
from beam_features.formats.compression import Codec
from beam_features.storage.staging import Staging, StagingWriter, gone

BLOCK_BYTES = 1 << 20
"""About how large a block is before compression."""


class Framed(NamedTuple):
    """TFRecords, end to end."""

    data: bytes
    offsets: Indices
    order: tuple[int, ...] = ()
    """Their place in the input, if that is known."""


class SpooledBlock(NamedTuple):
    order: tuple[int, ...]
    path: str
    offset: int
    size: int
    crc32c: int
    records: int
    raw_size: int


class Spool:
    def __init__(self, staging: Staging, codec: Codec) -> None:
        self._staging, self._codec = staging, codec
        self._writer: StagingWriter | None = None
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
        if self._writer is not None:
            self._writer.close()
        return self._blocks

    def _write_small(self) -> None:
        if self._small:
            data = b"".join(part.data for part in self._small)
            offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in self._small]))
            # Taken from the content, so that the same job gives the same files.
            self._own_order = crc32c.crc32c(data) if self._own_order is None else self._own_order
            self._small, self._small_bytes = [], 0
            self._write(Framed(data, offsets, (self._own_order, len(self._blocks))))

    def _write(self, framed: Framed) -> None:
        data, offsets = memoryview(framed.data), framed.offsets
        marks = np.linspace(0, len(data), max(1, round(len(data) / BLOCK_BYTES)) + 1)
        for first, last in itertools.pairwise(sorted(set(np.searchsorted(offsets, marks).tolist()))):
            if self._writer is None:
                self._writer = self._staging.create(durable=False)
            content = data[offsets[first] : offsets[last]]
            block = self._codec.compress_block(content)
            path, offset, _ = self._writer.staged
            self._writer.write(block)
            place = (*framed.order, first), path, offset, len(block), crc32c.crc32c(block)
            self._blocks.append(SpooledBlock(*place, last - first, len(content)))


def read_blocks(blocks: Iterable[SpooledBlock]) -> Iterator[bytes]:
    """The stored bytes of each block, checked."""
    for path, neighbours in itertools.groupby(blocks, key=lambda block: block.path):
        try:
            file = files.open_read(path)
        except StorageError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                raise gone(path) from None
            raise
        with file:
            for block in neighbours:
                with files.explained("read", path):
                    file.seek(block.offset)
                    content = file.read(block.size)
                if crc32c.crc32c(content) != block.crc32c:
                    raise StorageError(f"{path}: this staged file has changed since it was written. Run the job again.")
                yield content
