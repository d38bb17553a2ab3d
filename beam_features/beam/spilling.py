"""Keeping rows and summaries on disk while they wait. Beam's local runner would hold them four times over."""

import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import apache_beam as beam
from apache_beam.runners.direct.direct_runner import BundleBasedDirectRunner, SwitchingDirectRunner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from beam_features.batch.batch import Batch
from beam_features.batch.part import FileNotations, Part
from beam_features.beam.coding import pack_value, unpack_value

_LOCAL_RUNNERS = (SwitchingDirectRunner, BundleBasedDirectRunner, FnApiRunner)
_SMALL_BYTES = 64 << 10


class _SpillFile:
    """It has no name, so no other user can open it, and it does not outlast the process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._waiting = 0

    def append(self, packed: bytes) -> int:
        with self._lock:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            start = self._file.seek(0, 2)
            self._file.write(packed)
            self._waiting += 1
            return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            assert self._file, "The local runner retries no bundle."
            self._file.seek(start)
            return self._file.read(size)

    def release_one(self) -> None:
        with self._lock:
            self._waiting -= 1
            if not self._waiting:
                self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


_files: dict[str, _SpillFile] = {}
"""Only the process that built the graph has the entry. Workers elsewhere leave their rows to the runner."""


@dataclass(frozen=True)
class _SpilledRows(Part):
    file: str
    start: int
    size: int

    def _loaded(self) -> Part:
        part: Part = unpack_value(_files[self.file].read(self.start, self.size))
        return part

    def samples(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        return self._loaded().samples(columns)

    def batches(self, columns: Sequence[str] | None, notations: FileNotations) -> Iterator[Batch]:
        return self._loaded().batches(columns, notations)

    def release(self) -> None:
        _files[self.file].release_one()


class _SpilledValue(NamedTuple):
    file: str
    start: int
    size: int


def spill_file_for(pipeline: beam.Pipeline) -> str | None:
    if not isinstance(pipeline.runner, _LOCAL_RUNNERS):
        return None
    name = uuid.uuid4().hex
    _files[name] = _SpillFile()
    weakref.finalize(pipeline, lambda: _files.pop(name).close())
    return name


def spilled_value(packed: bytes, file: str | None) -> bytes:
    """What is to travel for a packed value. It stays in the file until the pipeline is gone."""
    if file not in _files or len(packed) < _SMALL_BYTES:
        return packed
    return pack_value(_SpilledValue(file, _files[file].append(packed), len(packed)))


def unspilled_value(packed: bytes) -> Any:
    value = unpack_value(packed)
    if isinstance(value, _SpilledValue):
        return unpack_value(_files[value.file].read(value.start, value.size))
    return value


def spilled(part: Part, file: str | None) -> Part:
    if file not in _files:
        return part
    packed = pack_value(part)
    return part if len(packed) < _SMALL_BYTES else _SpilledRows(file, _files[file].append(packed), len(packed))
