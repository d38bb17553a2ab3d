"""The values of JSON objects, gathered key by key, and those of one key as a column.

A place is three int32s: a row, and where some text starts and ends.
"""

import re
from array import array
from collections.abc import Iterator
from itertools import islice

from beam_features._kernel.twin import cells

_DEEPEST = 32
_LONGEST_NUMBER = 64
_MOST_KEYS = 8192
_LINE = re.compile(rb"(?!\Z)([^\r\n]*)(?:\r\n?|\n|\Z)")
_STRING = rb'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"'
_KEY = re.compile(rb"(%s)[ \t]*:[ \t]*" % _STRING)
_SCALAR = re.compile(_STRING + rb"|null|true|false|NaN|-?Infinity|(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)")
_INTEGER = re.compile(rb"-?\d{1,19}")
_CLOSERS = {b"{": b"}", b"[": b"]"}


def index(text: bytes, start: int, most_lines: int, /) -> tuple[int, bytes, list[tuple[bytes, bytes, bytes]]]:
    """Where the lines that it read end, the place of each, and each key in its quotes, with its values.

    Those are their texts end to end, and the place of each among them.
    A line is a row if it holds one object, in JSON that may have NaN and Infinity. Bytes beyond ASCII are not checked.
    Any other line has the row -1, and so has one that passes a limit above. Of a repeated key, the last value counts.
    """
    lines = array("i")
    keys: dict[bytes, tuple[bytearray, array[int]]] = {}
    rows = 0
    for line in islice(_LINE.finditer(text, start), most_lines):
        members = _record(text, *line.span(1))
        if members is None or len(keys) + sum(key not in keys for key in members) > _MOST_KEYS:
            lines.extend((-1, *line.span(1)))
        else:
            lines.extend((rows, *line.span(1)))
            for key, span in members.items():
                texts, places = keys.setdefault(key, (bytearray(), array("i")))
                value = text[slice(*span)]
                places.extend((rows, len(texts), len(texts) + len(value)))
                texts += value
            rows += 1
        start = line.end()
    return start, lines.tobytes(), [(key, bytes(texts), places.tobytes()) for key, (texts, places) in keys.items()]


def pack(text: bytes, places: bytes, rows: int, /) -> tuple[type, int, bytes, bytes, bytes] | None:
    """As `cells.pack`, for strings without escapes, or integers, among nulls. None for any other values."""
    texts = list(_texts(text, places, rows))
    present = [value for value in texts if value != b"null"]
    if present and all(value.startswith(b'"') and b"\\" not in value for value in present):
        packed = cells.pack([None if value == b"null" else value[1:-1] for value in texts], None)
        return packed and (str, *packed[1:])
    if all(_INTEGER.fullmatch(value) and value != b"-0" and abs(int(value)) < 2**63 for value in present):
        packed = cells.pack([None if value == b"null" else int(value) for value in texts], None)
        return packed and (int, *packed[1:])
    return None


def join(text: bytes, places: bytes, rows: int, /) -> bytes:
    """A line for each row: its value, or null where it has none."""
    return b"".join(value + b"\n" for value in _texts(text, places, rows))


def _texts(text: bytes, places: bytes, rows: int) -> Iterator[bytes]:
    numbers = array("i", places)
    found = {row: text[start:end] for row, start, end in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)}
    return (found.get(row, b"null") for row in range(rows))


class _Refused(Exception):
    pass


def _record(text: bytes, start: int, end: int) -> dict[bytes, tuple[int, int]] | None:
    start = _skip_blanks(text, start)
    if not text.startswith(b"{", start):
        return None
    try:
        members, at = _collection(text, start, 1)
    except _Refused:
        return None
    return members if _skip_blanks(text, at) == end else None


def _collection(text: bytes, at: int, depth: int) -> tuple[dict[bytes, tuple[int, int]], int]:
    """Where the value of each key starts and ends, and where the object or array ends."""
    closer = _CLOSERS[text[at : at + 1]]
    members: dict[bytes, tuple[int, int]] = {}
    at = _skip_blanks(text, at + 1)
    if text.startswith(closer, at):
        return members, at + 1
    while True:
        if closer == b"]":
            at = _skip_value(text, at, depth)
        elif key := _KEY.match(text, at):
            at = _skip_value(text, key.end(), depth)
            members[key[1]] = (key.end(), at)
        else:
            raise _Refused
        at = _skip_blanks(text, at)
        if text.startswith(closer, at):
            return members, at + 1
        if not text.startswith(b",", at):
            raise _Refused
        at = _skip_blanks(text, at + 1)


def _skip_value(text: bytes, at: int, depth: int) -> int:
    if text[at : at + 1] in _CLOSERS and depth < _DEEPEST:
        return _collection(text, at, depth + 1)[1]
    scalar = _SCALAR.match(text, at)
    if scalar is None or len(scalar[1] or b"") > _LONGEST_NUMBER:
        raise _Refused
    return scalar.end()


def _skip_blanks(text: bytes, at: int) -> int:
    while text.startswith((b" ", b"\t"), at):
        at += 1
    return at
