"""MXNet's RecordIO files, with the classes and functions of `mxnet.recordio`."""

import os
import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Self

from beam_features import files
from beam_features.errors import BeamFeaturesError, FormatError, UsageError, require, require_choice
from beam_features.records.compression import CompressionCodec
from beam_features.records.damage import MAX_RECORD_BYTES, Damage, DamagePolicy
from beam_features.records.framing import Framing
from beam_features.records.record_file import read_pieces
from beam_features.records.record_writer import RecordWriter, as_payload
from beam_features.records.recordio_framing import frame_recordio, idx_lines
from beam_features.records.recordio_header import IRHeader, pack, unpack
from beam_features.records.scanning import Scanner

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "unpack"]

_FRAMINGS = {"auto": Framing.MXNET, "amazon": Framing.AMAZON}
_SEEK_BYTES = 1 << 14


class MXRecordIO:
    """Reads (`flag="r"`) or writes (`"w"`) records in order. Use it in a `with` statement, or call `close`.

    Amazon's tools split records in their own way, which is recognised unless every cut falls on a multiple of
    4 bytes; `dialect="amazon"` settles it. `skip_damaged` and `max_record_bytes` are as in `TFRecordReader`.
    """

    def __init__(
        self,
        path: files.PathLike,
        flag: str,
        *,
        dialect: str = "auto",
        skip_damaged: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> None:
        require_choice("flag", flag, ("r", "w"))
        require_choice("dialect", dialect, _FRAMINGS)
        require(flag == "r" or dialect == "auto", "Amazon's dialect can only be read.")
        self.path = os.fspath(path)
        self.flag = flag
        self._framing = _FRAMINGS[dialect]
        self._policy = DamagePolicy(skip_damaged, max_record_bytes)
        self._writer: RecordWriter | None = None
        self._records: Iterator[bytes] | None = None
        self._open()

    @property
    def skipped(self) -> list[Damage]:
        return list(self._policy.skipped)

    def read(self) -> bytes | None:
        """The next record, or None at the end."""
        if self._records is None:
            raise UsageError(f"{self.path} is not open for reading.")
        try:
            return next(self._records, None)
        except BeamFeaturesError as error:
            self._records = _Failed(error)  # Reading on must not look like a clean end.
            raise

    def write(self, record: bytes) -> None:
        self._open_writer().write([as_payload(record)])

    def tell(self) -> int:
        """Where the next record will be written."""
        return self._open_writer().offset

    def reset(self) -> None:
        """Go back to the start. A file that is being written is emptied."""
        self.close()
        self._open()

    def close(self) -> None:
        writer = self._writer
        self._writer = None
        self._records = None
        if writer:
            writer.close()

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if getattr(self, "_writer", None):  # As in MXNet, a writer that is never closed loses nothing.
            self.close()

    def _open(self) -> None:
        if self.flag == "w":
            self._writer = RecordWriter(self.path, frame_recordio, CompressionCodec("none"))
        else:
            files.open_read(self.path).close()  # A missing file is reported here, not at the first read.
            self._read_from(0, 0, read_pieces(self.path))

    def _read_from(self, record: int, offset: int, pieces: Iterator[bytes]) -> None:
        batches = Scanner(self.path, self._framing, self._policy, record, offset).scan(pieces)
        self._records = (payload for batch in batches for payload in batch.to_pylist())

    def _open_writer(self) -> RecordWriter:
        if self._writer is None:
            raise UsageError(f"{self.path} is not open for writing.")
        return self._writer


class MXIndexedRecordIO(MXRecordIO):
    """Records with keys, which an `.idx` file maps to their offsets. `keys` lists them in order."""

    def __init__(
        self,
        idx_path: files.PathLike,
        path: files.PathLike,
        flag: str,
        key_type: Callable[[Any], Hashable] = int,
        *,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> None:
        self.idx_path = os.fspath(idx_path)
        self.key_type = key_type
        super().__init__(path, flag, max_record_bytes=max_record_bytes)

    def seek(self, key: Hashable) -> None:
        """Make `read` go on from the record with this key."""
        require(self._records is not None, f"{self.path} is not open for reading.")
        if key not in self._places:
            raise _UnknownKeyError(f"{self.idx_path} has no key {key!r}.")
        record, offset = self._places[key]
        self._read_from(record, offset, read_pieces(self.path, offset, size=_SEEK_BYTES))

    def read_idx(self, key: Hashable) -> bytes:
        self.seek(key)
        if (record := self.read()) is None:
            raise FormatError(f"{self.idx_path} puts the key {key!r} past the end of {self.path}, which is cut short.")
        return record

    def write_idx(self, key: Hashable, record: bytes) -> None:
        try:
            stored = self.key_type(key)
        except (TypeError, ValueError):
            raise UsageError(f"The key {key!r} does not suit key_type.") from None
        require(not isinstance(key, float) or stored == key, f"The key {key!r} would be stored as {stored!r}.")
        require(re.fullmatch(r"[^\t\r\n]+", str(stored)), f"A key cannot be empty or hold a tab or line end: {key!r}.")
        require(stored not in self._places, f"The key {key!r} is taken; its first record could no longer be found.")
        offset = self.tell()
        self.write(record)
        self._add(stored, offset)

    def close(self) -> None:
        was_writing = self._writer is not None
        super().close()
        if was_writing:
            entries = ((key, offset) for key, (_, offset) in self._places.items())
            files.write_bytes(self.idx_path, idx_lines(entries))

    def _open(self) -> None:
        self.keys: list[Any] = []
        self._places: dict[Hashable, tuple[int, int]] = {}
        lines = files.read_bytes(self.idx_path).splitlines() if self.flag == "r" else []
        for number, line in enumerate(lines, 1):
            try:
                key, offset = line.decode().split("\t")[:2]
                if not 0 <= int(offset) < 2**48:
                    raise ValueError
                self._add(self.key_type(key), int(offset))
            except ValueError:
                problem = f"expected a key, a tab and an offset, not {line[:60]!r}. For text keys, pass key_type=str."
                raise FormatError(f"{self.idx_path}, line {number}: {problem}") from None
        super()._open()

    def _add(self, key: Hashable, offset: int) -> None:
        self._places[key] = len(self.keys), offset
        self.keys.append(key)


class _UnknownKeyError(UsageError, KeyError):
    """Also a KeyError, as in MXNet."""

    __str__ = UsageError.__str__


class _Failed(Iterator[bytes]):
    def __init__(self, error: BeamFeaturesError) -> None:
        self.error = error

    def __next__(self) -> bytes:
        raise self.error
