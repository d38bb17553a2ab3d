"""Reads a file of records from start to end. Its format and compression are found from its content."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from beam_features import files
from beam_features._kernel import records
from beam_features.errors import StorageError
from beam_features.formats.damage import DamagePolicy
from beam_features.formats.decompression import PIECE_BYTES, CompressionError, decompress_stream, guess_compression
from beam_features.formats.framing import Framing
from beam_features.formats.recordio_framing import MAGIC
from beam_features.formats.scanning import Scanner

FRAMINGS = {"tfrecord": Framing.TFRECORD, "recordio": Framing.MXNET}


class FileType(NamedTuple):
    format: str
    compression: str


def read_pieces(path: str, start: int = 0, end: int | None = None, size: int = PIECE_BYTES) -> Iterator[bytes]:
    """The stored bytes of a file, or of a range of it."""
    with files.open_read(path) as file:
        try:
            if start:
                file.seek(start)
            while piece := file.read(size if end is None else min(size, end - start)):
                yield piece
                start += len(piece)
                if start == end:
                    return
        except OSError as error:
            raise StorageError(f"{path}: cannot read: {error.strerror or error}.") from error


def detect(path: str) -> FileType:
    """What a file holds. One that is empty or unknown counts as TFRecord, and reading it says the rest."""
    head = b"".join(read_pieces(path, end=4096))
    compression = "none" if _is_tfrecord(head) else guess_compression(head)
    if compression != "none":
        head, stored = b"", read_pieces(path, size=4096)
        with suppress(CompressionError):
            for piece in decompress_stream(stored, compression):
                if len(head := head + piece) >= 12:
                    break
    return FileType("recordio" if head.startswith(MAGIC) and not _is_tfrecord(head) else "tfrecord", compression)


def read_file(path: str, policy: DamagePolicy, file_type: FileType | None = None) -> Iterator[pa.Array]:
    """The payloads, in batches."""
    format, compression = file_type or detect(path)
    scanner = Scanner(path, FRAMINGS[format], policy, decompressed=compression != "none")
    return scanner.scan(decompress_stream(read_pieces(path), compression))


def _is_tfrecord(head: bytes) -> bool:
    return records.find_record(head[:12], 0, Framing.TFRECORD) == 0
