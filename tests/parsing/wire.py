"""Protobuf messages written by hand, to get the valid encodings that no library writes."""

import struct

from hypothesis import strategies as st


def varint(number, padding=0):
    number %= 2**64
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    groups = (groups + [0] * padding)[:10]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def message(number, *parts):
    body = b"".join(parts)
    return varint(number << 3 | 2) + varint(len(body)) + body


def packed_ints(*values):
    return message(1, *map(varint, values))


def unpacked_ints(*values):
    return b"".join(b"\x08" + varint(value) for value in values)


def entry(key, *feature):
    return message(1, message(1, key), message(2, *feature))


def example(*entries):
    return message(1, *entries)


UNKNOWN = [b"\x78\x01", b"\x79" + bytes(8), b"\x7d" + bytes(4), message(99, b"\xff"), b"\x7b\x0a\x00\x7c"]


def _message(number, parts, unknown=True):
    if unknown:
        parts = st.one_of(parts, parts, parts, st.sampled_from(UNKNOWN))
    return st.lists(parts, max_size=3).map(lambda found: message(number, *found))


_ints = st.builds(varint, st.integers(-(2**63), 2**63 - 1) | st.integers(0, 300), st.sampled_from([0, 0, 2]))
_floats = st.floats(width=32, allow_nan=False).map(lambda value: struct.pack("<f", value))
_lists = (
    _message(1, st.binary(max_size=3).map(lambda value: message(1, value)))
    | _message(2, _message(1, _floats, unknown=False) | _floats.map(b"\x0d".__add__))
    | _message(3, _message(1, _ints, unknown=False) | _ints.map(b"\x08".__add__))
)
_keys = st.sampled_from(["a", "b", "", "東京", "k" * 130]).map(lambda key: message(1, key.encode()))
_usual = st.tuples(_keys, _lists).map(lambda pair: message(1, pair[0], message(2, pair[1])))
_odd = _message(1, _keys | _message(2, _lists), unknown=False)
valid_examples = st.lists(_message(1, _usual | _odd) | st.sampled_from(UNKNOWN), max_size=3).map(b"".join)
