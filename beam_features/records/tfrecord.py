"""TFRecord files, plain or compressed with gzip or zlib."""

import os
from collections.abc import Iterator
from typing import Self

import pyarrow as pa

from beam_features import files
from beam_features.errors import FormatError, require
from beam_features.records.binary import ByteStrings
from beam_features.records.damage import MAX_RECORD_BYTES, Damage, DamagePolicy
from beam_features.records.framing import FRAME_BYTES, frame_records
from beam_features.records.record_file import detect, read_file
from beam_features.records.record_writer import RecordWriter, as_payload, codec_for

__all__ = ["Damage", "TFRecordReader", "TFRecordWriter"]

_BUFFER_BYTES = 1 << 18


class TFRecordReader:
    """Iterates over the records of one file, as bytes. Compression is found from the content.

    Every checksum is checked. Damage raises a `FormatError` that gives the file, record and offset; with
    `skip_damaged` it is passed over and listed in `skipped`. A record longer than `max_record_bytes` is refused.
    """

    def __init__(
        self, path: files.PathLike, *, skip_damaged: bool = False, max_record_bytes: int = MAX_RECORD_BYTES
    ) -> None:
        self.path = os.fspath(path)
        self._policy = DamagePolicy(skip_damaged, max_record_bytes)
        self._type = detect(self.path)
        if self._type.format != "tfrecord":
            raise FormatError(f"{self.path} is a RecordIO file. Read it with recordio.MXRecordIO or Dataset.open.")

    @property
    def compression(self) -> str:
        """One of "none", "gzip", "deflate", "zstd", "bzip2" and "xz"."""
        return self._type.compression

    @property
    def skipped(self) -> list[Damage]:
        return list(self._policy.skipped)

    def batches(self) -> Iterator[pa.Array]:
        """The records as Arrow arrays of about a megabyte each."""
        return read_file(self.path, self._policy, self._type)

    def __iter__(self) -> Iterator[bytes]:
        for batch in self.batches():
            yield from batch.to_pylist()


class TFRecordWriter:
    """Writes one file. Use it in a `with` statement, or call `close`.

    `compression` is "none", "gzip" or "deflate"; "auto" goes by the suffix (`.gz`, `.deflate`, `.zlib`).
    """

    def __init__(self, path: files.PathLike, compression: str | None = "auto", *, compression_level: int = 1) -> None:
        self.path = os.fspath(path)
        self._writer = RecordWriter(self.path, frame_records, codec_for(self.path, compression, compression_level))
        self._waiting: list[bytes] = []
        self._waiting_bytes = 0

    def write(self, record: bytes) -> None:
        require(not self._writer.closed, f"{self.path} is closed.")
        self._waiting.append(as_payload(record))
        self._waiting_bytes += len(record) + FRAME_BYTES
        if self._waiting_bytes >= _BUFFER_BYTES:
            self._flush()

    def write_batch(self, records: ByteStrings) -> None:
        """Write a list or an Arrow array of records in one step."""
        self._flush()
        self._writer.write(records)

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_waiting"):  # As with a file, a writer that is never closed loses nothing.
            self.close()

    def _flush(self) -> None:
        waiting = self._waiting
        self._waiting = []
        self._waiting_bytes = 0
        if waiting:
            self._writer.write(waiting)
