"""Writes a file of records, framing them a batch at a time."""

import os
from collections.abc import Callable
from contextlib import ExitStack

from beam_features import files
from beam_features.errors import UsageError, require
from beam_features.offsets import Indices
from beam_features.records.binary import ByteStrings
from beam_features.records.compression import CompressionCodec

Frame = Callable[[ByteStrings], tuple[bytes, Indices]]


def codec_for(path: str, compression: str | None, level: int = 1) -> CompressionCodec:
    """The codec of that name, or for "auto" the one that the file's suffix stands for."""
    if compression == "auto":
        compression = {".gz": "gzip", ".deflate": "deflate", ".zlib": "deflate"}.get(os.path.splitext(path)[1])
    return CompressionCodec.of(compression, level)


def as_payload(record: object) -> bytes:
    if not isinstance(record, bytes | bytearray | memoryview):
        raise UsageError(f"A record must be bytes, not {type(record).__name__}. Encode or serialize it first.")
    return bytes(record)


class RecordWriter:
    def __init__(self, path: str, frame: Frame, codec: CompressionCodec) -> None:
        self.path = path
        self.closed = False
        self.offset = 0
        """Where the next record starts, before compression."""
        self._frame = frame
        self._stream = codec.stream()
        self._stack = ExitStack()
        self._file = self._stack.enter_context(files.create(path))

    def write(self, payloads: ByteStrings) -> Indices:
        """Returns where each record starts."""
        require(not self.closed, f"{self.path} is closed.")
        framed, offsets = self._frame(payloads)
        try:
            self._file.write(self._stream.compress(framed))
        except OSError:
            self.closed = True
            with self._stack:  # Closes the file, and explains the error.
                raise
        start = self.offset
        self.offset += len(framed)
        return start + offsets[:-1]

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            with self._stack:
                self._file.write(self._stream.flush())
