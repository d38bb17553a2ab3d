"""SequenceExamples to Examples, so that all that reads Examples can read feature lists."""

from array import array
from contextlib import suppress

import pyarrow as pa

from beam_features._kernel.constants import HAS_LISTS, HAS_OTHER_FIELDS, WRONG_KIND
from beam_features._kernel.twin.parse import _DELIMITED, _FIXED32, _VARINT, _fields, _messages, _Refused

_NO_KIND, _BYTES, _FLOAT, _INT64 = range(4)


def marks(serialized: pa.Array, /) -> bytearray:
    """For each record, the flags of its fields other than an Example's, as far as its bytes are valid."""
    marked = bytearray(len(serialized))
    for row, record in enumerate(serialized.cast(pa.large_binary()).to_pylist()):
        with suppress(_Refused):
            for number, wire_type, _ in _fields(record):
                if (number, wire_type) != (1, _DELIMITED):
                    marked[row] |= HAS_LISTS if (number, wire_type) == (2, _DELIMITED) else HAS_OTHER_FIELDS
    return marked


def flatten(
    serialized: pa.Array, values_prefix: bytes, lengths_prefix: bytes, /
) -> tuple[tuple[bytearray, bytearray] | None, tuple[int, int] | None]:
    """The Examples end to end and their int64 offsets, and None; or None, and the problem with its record.

    Each has the context's features, and two for each feature list, under its key after these prefixes: the values of
    all its steps, and how many each step has. The steps of one list must have one kind, or none.
    """
    data = bytearray()
    offsets = array("q", [0])
    for row, record in enumerate(serialized.cast(pa.large_binary()).to_pylist()):
        try:
            for number, wire_type, body in _fields(record):
                if (number, wire_type) == (1, _DELIMITED):
                    data += _field(1, body)
                for entry in _messages(body, 1) if (number, wire_type) == (2, _DELIMITED) else ():
                    key, values, lengths = _flattened(entry)
                    data += _feature(values_prefix + key, values) + _feature(lengths_prefix + key, lengths)
        except _Refused as refusal:
            return None, (refusal.problem, row)
        offsets.append(len(data))
    return (data, bytearray(offsets)), None


def _flattened(entry: bytes) -> tuple[bytes, bytes, bytes]:
    """The key of a feature list, and the Features of its values and of its steps' lengths."""
    kind = _NO_KIND
    steps = []
    for step in (step for feature_list in _messages(entry, 2) for step in _messages(feature_list, 1)):
        own = _NO_KIND
        lists = list[bytes]()
        for number, wire_type, body in _fields(step):
            if wire_type == _DELIMITED and number <= _INT64:
                lists = [*lists, body] if number == own else [body]
                own = number
        if own and kind and own != kind:
            raise _Refused(WRONG_KIND)
        kind = own or kind
        steps.append(lists)
    lengths = b"".join(_varint(sum(_count(one, kind) for one in lists)) for lists in steps)
    values = _field(kind, b"".join(one for lists in steps for one in lists)) if kind else b""
    return [b"", *_messages(entry, 1)][-1], values, _field(_INT64, _field(1, lengths))


def _count(message: bytes, kind: int) -> int:
    count = 0
    for number, wire_type, body in _fields(message):
        if (number, wire_type) == (1, _DELIMITED) and kind == _INT64:
            count += sum(byte < 128 for byte in body)
        elif (number, wire_type) == (1, _DELIMITED):
            count += 1 if kind == _BYTES else len(body) // 4
        elif kind != _BYTES:
            count += (number, wire_type) == (1, _FIXED32 if kind == _FLOAT else _VARINT)
    return count


def _feature(key: bytes, feature: bytes) -> bytes:
    return _field(1, _field(1, _field(1, key) + _field(2, feature)))


def _field(number: int, body: bytes) -> bytes:
    return bytes([number << 3 | _DELIMITED]) + _varint(len(body)) + body


def _varint(value: int) -> bytes:
    sevens = [value >> shift & 127 for shift in range(0, value.bit_length() or 1, 7)]
    return bytes([seven | 128 for seven in sevens[:-1]] + sevens[-1:])
