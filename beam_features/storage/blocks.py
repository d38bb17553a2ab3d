"""Reads one block of a shard, and checks it against what the manifest and the index say."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa
from crc32c import crc32c

from beam_features.files.spans import Span, expect
from beam_features.records.damage import Damage, DamagePolicy
from beam_features.records.decompression import CompressionError, decompress_block
from beam_features.records.framing import unframe
from beam_features.records.record_file import FRAMINGS, Cursor, FileType
from beam_features.records.scanning import Scanner

_HELD_BYTES = 32 << 20
"""A block up to this size is checked before any of it is handed out. A larger one is checked as it streams by."""


@dataclass(frozen=True)
class StoredBlock:
    path: str
    file_type: FileType
    """Its compression is the block's own: a block within one gzip or zlib stream is raw deflate."""
    start: int
    end: int
    first_record: int
    records: int
    crc32c: int

    def read(self, policy: DamagePolicy, cursor: Cursor) -> Iterator[pa.Array]:
        """The payloads, in batches."""
        if self.end - self.start > _HELD_BYTES:
            yield from self._stream(cursor.pieces(self.path, self.start, self.end), policy)
            return
        yield from self.decode(b"".join(cursor.pieces(self.path, self.start, self.end, _HELD_BYTES)), policy)

    def fetch(self) -> bytes:
        """The stored bytes, for `decode`. Any thread may ask."""
        with Cursor() as cursor:
            expect(cursor.file(self.path), [Span(self.start, self.end)])
            return b"".join(cursor.pieces(self.path, self.start, self.end, _HELD_BYTES))

    def decode(self, data: bytes, policy: DamagePolicy) -> Iterator[pa.Array]:
        if crc32c(data) != self.crc32c:
            yield from self._salvage(data, policy)
        elif payloads := self._read_at_once(data, policy):
            yield payloads
        else:
            yield from self._stream([data], policy)

    def _read_at_once(self, data: bytes, policy: DamagePolicy) -> pa.Array | None:
        """The quick way for a sound block. It gives None for any other, and the scanner then names the damage."""
        format, compression = self.file_type
        with suppress(CompressionError):
            content = decompress_block(data, compression, max_bytes=_HELD_BYTES)
            payloads, end, _ = unframe(content, 0, FRAMINGS[format], policy.max_record_bytes)
            if (end, len(payloads)) == (len(content), self.records):
                return payloads
        return None

    def _stream(self, pieces: Iterable[bytes], policy: DamagePolicy) -> Iterator[pa.Array]:
        checksum = count = 0

        def checked() -> Iterator[bytes]:
            nonlocal checksum
            for piece in pieces:
                checksum = crc32c(piece, checksum)
                yield piece

        scanner = self._scanner(policy)
        for payloads in scanner.scan(checked()):
            count += len(payloads)
            if count > self.records:
                break
            yield payloads
        if (checksum, count) != (self.crc32c, self.records) and not scanner.met_damage:
            policy.report(self._mismatch(None))

    def _salvage(self, data: bytes, policy: DamagePolicy) -> Iterator[pa.Array]:
        """The records that can be trusted in a block whose checksum is wrong.

        Only plain TFRecords can: damaged compressed data may inflate to a copy of another, valid record.
        """
        if self.file_type == ("tfrecord", "none"):
            trial = DamagePolicy(True, policy.max_record_bytes, warn=False)
            batches = list(self._scanner(trial).scan([data]))
            lost = self.records - sum(map(len, batches))
            if trial.skipped and lost > 0:
                policy.report(replace(next(iter(trial.skipped)), records_lost=lost))
                yield from batches
                return
        policy.report(self._mismatch(self.records))

    def _scanner(self, policy: DamagePolicy) -> Scanner:
        format, compression = self.file_type
        offset = self.start if compression == "none" else 0
        return Scanner(self.path, FRAMINGS[format], policy, self.first_record, offset, compression, may_be_amazon=False)

    def _mismatch(self, lost: int | None) -> Damage:
        problem = f"the block of {self.records:,} records that starts here has changed since it was written"
        return Damage(self.path, self.first_record, self.start, problem, lost)


def read_blocks(blocks: Iterable[StoredBlock], policy: DamagePolicy) -> Iterator[pa.Array]:
    with Cursor() as cursor:
        for path, group in groupby(blocks, lambda block: block.path):
            run = list(group)
            expect(cursor.file(path), [Span(run[0].start, run[-1].end)])
            for block in run:
                yield from block.read(policy, cursor)
