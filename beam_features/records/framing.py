"""The frames around records. A TFRecord's holds its length and two checksums."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_features._kernel import records
from beam_features.errors import FormatError
from beam_features.offsets import Indices
from beam_features.records.binary import ByteStrings, binary_of, to_binary

FRAME_BYTES = 16
"""What a TFRecord adds to its payload."""


class Framing(IntEnum):
    TFRECORD = 0
    MXNET = 1
    """RecordIO. A record is cut where it holds the magic word, which the reader puts back."""
    AMAZON = 2
    """RecordIO. A record is cut anywhere, and its parts are simply joined."""


class Stop(IntEnum):
    """Why the next record could not be read."""

    INCOMPLETE = 0
    BAD_HEADER = 1
    BAD_DATA = 2
    TOO_LONG = 3
    BAD_ORDER = 4
    FOREIGN_SPLIT = 5


class Unframed(NamedTuple):
    payloads: pa.Array
    end: int
    stop: Stop


def unframe(data: bytes | bytearray, start: int, framing: Framing, limit: int) -> Unframed:
    """Read from `start` for as long as the records are whole, sound and at most `limit` bytes long."""
    payloads, offsets, end, stop = records.unframe(data, start, framing, min(limit, 2**62))
    return Unframed(binary_of(payloads, offsets), end, Stop(stop))


def frame_records(payloads: ByteStrings) -> tuple[bytes, Indices]:
    """The payloads as TFRecords, end to end, and the offsets of their boundaries."""
    framed, offsets = records.frame(to_binary(payloads), Framing.TFRECORD)
    return framed, np.frombuffer(offsets, np.int64)


def unframe_records(data: bytes | bytearray) -> pa.Array:
    """The payloads of a run of whole TFRecords."""
    payloads, end, _ = unframe(bytes(data), 0, Framing.TFRECORD, len(data))
    if end < len(data):
        raise FormatError(f"Record {len(payloads)}, offset {end}: the record is damaged or cut short.")
    return payloads
