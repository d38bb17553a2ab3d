"""The frames of TFRecord and RecordIO.

`framing` is 0 for TFRecord, 1 for MXNet's RecordIO, and 2 to read Amazon's, whose parts are simply joined.
"""

import struct
from array import array
from itertools import accumulate

import numpy as np
import pyarrow as pa
from crc32c import crc32c
from numpy.typing import NDArray

_INCOMPLETE, _BAD_HEADER, _BAD_DATA, _TOO_LONG, _BAD_ORDER, _FOREIGN_SPLIT = range(6)
_TFRECORD, _MXNET, _AMAZON = range(3)
_ONLY_PART, _FIRST_PART, _MIDDLE_PART, _LAST_PART = range(4)
_MAGIC = bytes.fromhex("0a23d7ce")
_MAX_PART = 2**29 - 1


def frame(payloads: pa.Array, framing: int, /) -> tuple[bytes, bytearray]:
    """The records end to end, and the int64 offsets of their boundaries."""
    items = payloads.cast(pa.large_binary()).to_pylist()
    if any(item is None or (framing != _TFRECORD and len(item) > _MAX_PART) for item in items):
        raise ValueError("a payload is null or too long")
    return _joined_parts(list(map(_write_tfrecord if framing == _TFRECORD else _recordio_frame, items)))


def unframe(data: bytes | bytearray, start: int, framing: int, limit: int, /) -> tuple[pa.Buffer, bytearray, int, int]:
    """Read whole, sound records of at most `limit` bytes for as long as there are any.

    Gives the payloads end to end, their int64 offsets, the position reached, and why reading stopped there
    (the numbers of `records.framing.Stop`). `data` must not change meanwhile.
    """
    data = bytes(data)
    payloads: list[bytes] = []
    while True:
        read = (
            _read_tfrecord(data, start, limit) if framing == _TFRECORD else _read_recordio(data, start, limit, framing)
        )
        if isinstance(read, int):
            joined, offsets = _joined_parts(payloads)
            return pa.py_buffer(joined), offsets, start, read
        payloads.append(read[0])
        start = read[1]


def find_record(data: bytes, start: int, framing: int, /) -> int:
    """The first position from `start` on that holds the header of a record, or -1. RecordIO goes in steps of 4."""
    if framing == _TFRECORD:
        found = (at for at in range(start, len(data) - 11) if _checksum(data[at : at + 8]) == data[at + 8 : at + 12])
    else:
        places = range(start, len(data) - 7, 4)
        found = (at for at in places if data[at : at + 4] == _MAGIC and data[at + 7] >> 5 <= _FIRST_PART)
    return next(found, -1)


def swap_each(items: NDArray[np.int64], picks: NDArray[np.int64], /) -> None:
    """Swap item `i` with item `picks[i]`, for each `i` in turn: the steps of a shuffle."""
    if len(picks) > len(items) or any(not 0 <= pick < len(items) for pick in picks):
        raise ValueError("a pick is out of range")
    for i, pick in enumerate(picks.tolist()):
        items[i], items[pick] = items[pick], items[i]


def take(arrays: tuple[pa.Array, ...], numbers: NDArray[np.int64], /) -> tuple[pa.Buffer, bytearray]:
    """The strings of those numbers, which count through all the arrays: end to end, and their offsets."""
    whole = pa.chunked_array([one.cast(pa.large_binary()) for one in arrays], pa.large_binary())
    if ((numbers < 0) | (numbers >= len(whole))).any():
        raise ValueError("a number is out of range")
    data, offsets = _joined_parts([string or b"" for string in whole.take(numbers).to_pylist()])
    return pa.py_buffer(data), offsets


def _joined_parts(pieces: list[bytes]) -> tuple[bytes, bytearray]:
    return b"".join(pieces), bytearray(array("q", accumulate(map(len, pieces), initial=0)))


def _checksum(data: bytes) -> bytes:
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def _write_tfrecord(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return length + _checksum(length) + payload + _checksum(payload)


def _recordio_frame(payload: bytes) -> bytes:
    cuts = [at for at in range(0, len(payload), 4) if payload[at : at + 4] == _MAGIC] if _MAGIC in payload else []
    parts = [payload[start + 4 : end] for start, end in zip([-4, *cuts], [*cuts, len(payload)], strict=True)]
    flags = [_FIRST_PART, *[_MIDDLE_PART] * (len(cuts) - 1), _LAST_PART] if cuts else [_ONLY_PART]
    return b"".join(
        _MAGIC + struct.pack("<I", flag << 29 | len(part)) + part + bytes(-len(part) % 4)
        for flag, part in zip(flags, parts, strict=True)
    )


def _read_tfrecord(data: bytes, at: int, limit: int) -> tuple[bytes, int] | int:
    if len(data) - at < 12:
        return _INCOMPLETE
    if _checksum(data[at : at + 8]) != data[at + 8 : at + 12]:
        return _BAD_HEADER
    (size,) = struct.unpack_from("<Q", data, at)
    end = at + size + 16
    if size > limit:
        return _TOO_LONG
    if end > len(data):
        return _INCOMPLETE
    payload = data[at + 12 : end - 4]
    return (payload, end) if _checksum(payload) == data[end - 4 : end] else _BAD_DATA


def _read_recordio(data: bytes, start: int, limit: int, framing: int) -> tuple[bytes, int] | int:
    at = start
    parts = []
    while len(data) - at >= 8:
        magic, word = struct.unpack_from("<4sI", data, at)
        flag = word >> 29
        size = word & _MAX_PART
        if magic != _MAGIC:
            return _BAD_HEADER
        if flag > _LAST_PART or (flag >= _MIDDLE_PART) != (at > start):
            return _BAD_ORDER
        if at - start + size > limit:
            return _TOO_LONG
        end = at + 8 + size + -size % 4
        if end > len(data):
            break
        parts.append(data[at + 8 : at + 8 + size])
        at = end
        if flag in (_ONLY_PART, _LAST_PART):
            return (b"" if framing == _AMAZON else _MAGIC).join(parts), at
        if framing != _AMAZON and size % 4:
            return _FOREIGN_SPLIT
    return _INCOMPLETE
