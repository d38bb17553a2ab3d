"""Decompresses a stream of bytes and cuts it into records. After damage it looks for the next sound record."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from beam_features._kernel import records
from beam_features.errors import FormatError
from beam_features.records.damage import MAX_RECORD_BYTES, Damage, DamagePolicy
from beam_features.records.decompression import CompressionError, decompress_stream
from beam_features.records.framing import FRAME_BYTES, Framing, Stop, Unframed, unframe
from beam_features.records.known_sizes import largest_record_in

_PROBLEMS = {
    Stop.INCOMPLETE: "the file ends inside this record",
    Stop.BAD_HEADER: "the record's header is damaged",
    Stop.BAD_DATA: "the record does not match its checksum",
    Stop.BAD_ORDER: "the record's parts are out of order",
    Stop.FOREIGN_SPLIT: "the record is split as Amazon's tools do it, but earlier ones were joined as MXNet's are. "
    'If Amazon\'s tools wrote the file, read it with MXRecordIO(path, "r", dialect="amazon")',
}


@dataclass
class Scanner:
    """Reads one stream. `record` and `offset` say where the next record starts."""

    path: str
    framing: Framing
    policy: DamagePolicy
    record: int = 0
    offset: int = 0
    compression: str = "none"
    may_be_amazon: bool = True
    """Whether the framing may still change to Amazon's. It cannot once a split record has been handed out."""
    met_damage: bool = False

    def scan(self, pieces: Iterable[bytes]) -> Iterator[pa.Array]:
        """The payloads in these stored bytes, in batches that are never empty."""
        waiting: list[bytes] = []
        size = wanted = 0
        self._passed: int | None = None  # While looking for a record after damage: the bytes passed over.
        self._limit = self.policy.max_record_bytes
        problem = None
        try:
            for piece in decompress_stream(pieces, self.compression):
                waiting.append(piece)
                size += len(piece)
                if size >= wanted:  # Doubling keeps the copying of a long record linear.
                    data = b"".join(waiting)
                    waiting = []
                    used = yield from self._read(data)
                    waiting = [data[used:]] if used < len(data) else []
                    size = len(data) - used
                    wanted = min(2 * size, self._limit)
                if (self._passed or 0) > self._limit:
                    self._report("no record follows within max_record_bytes, so the rest of the file is left out")
                    return
        except CompressionError as error:
            problem = str(error)
        used = yield from self._read(b"".join(waiting))
        if problem or (used < size and self._passed is None):
            self._report(problem or _PROBLEMS[Stop.INCOMPLETE])

    def _read(self, data: bytes) -> Generator[pa.Array, None, int]:
        """Yields what can be read of `data`, and returns how many bytes are done with."""
        at = 0
        while True:
            if self._passed is not None:
                found = records.find_record(data, at, self.framing)
                step = found - at if found >= 0 else max(0, len(data) - at - 12) // 4 * 4
                at += step
                self.offset += step
                self._passed = None if found >= 0 else self._passed + step
                if found < 0:
                    return at
            payloads, end, stop = self._unframe(data, at)
            self.record += len(payloads)
            self.offset += end - at
            if len(payloads):
                yield payloads
            if stop is Stop.INCOMPLETE:
                return end
            at = end + self._pass_damage(stop, data, end)

    def _unframe(self, data: bytes, at: int) -> Unframed:
        read = unframe(data, at, self.framing, self._limit)
        # A limit that the user has set stays. The default only guards against lengths that nothing vouches for.
        if read.stop is Stop.TOO_LONG and self._limit == MAX_RECORD_BYTES:
            self._limit = max(self._limit, largest_record_in(self.path))
            read = unframe(data, at, self.framing, self._limit)
        if self.framing is Framing.MXNET and self.may_be_amazon:
            if read.stop is Stop.FOREIGN_SPLIT:
                self.framing = Framing.AMAZON
                return self._unframe(data, at)
            sizes = np.diff(np.frombuffer(read.payloads.buffers()[1], np.int64))
            self.may_be_amazon = bool(read.end - at == ((sizes + 11) // 4 * 4).sum())
        return read

    def _pass_damage(self, stop: Stop, data: bytes, at: int) -> int:
        """Reports the damage at `at`, and returns how far to step on."""
        is_tfrecord = self.framing is Framing.TFRECORD
        if stop is Stop.TOO_LONG:
            problem = f"the record claims more than {self._limit:,} bytes"
            if is_tfrecord or not self.policy.skip:  # A TFRecord's length has a checksum, so this is no accident.
                damage = self._damage(problem)
                raise FormatError(f"{damage}\nIf that is right, raise max_record_bytes (--max-record-bytes).")
        elif stop is Stop.BAD_HEADER and self.offset == 0:
            problem = "the first header is damaged, or this is not a TFRecord or RecordIO file"
        else:
            problem = _PROBLEMS[stop]
        self._report(problem, 1 if stop is Stop.BAD_DATA else None)
        if stop is Stop.BAD_DATA:
            step = int.from_bytes(data[at : at + 8], "little") + FRAME_BYTES
        else:
            step = 1 if is_tfrecord else 4
            self._passed = 0
        self.record += 1
        self.offset += step
        return step

    def _report(self, problem: str, lost: int | None = None) -> None:
        self.met_damage = True
        self.policy.report(self._damage(problem, lost))

    def _damage(self, problem: str, lost: int | None = None) -> Damage:
        return Damage(self.path, self.record, self.offset, problem, lost, decompressed=self.compression != "none")
