"""Python values of one plain type as the buffers of an Arrow array."""

from itertools import accumulate, chain
from types import NoneType
from typing import Any

import numpy as np

_ENTRY_BYTES = 10


def pack(rows: list[Any], key: str | None, /) -> tuple[type, int, bytes, bytes, bytes] | None:
    """The values' type, how many are None, and the validity, the offsets and the data.

    With a key, the rows are dicts that hold the values. None if one lacks it, or if Arrow would change a value.
    """
    if key is not None and not all(type(row) is dict and key in row for row in rows):
        return None
    values = rows if key is None else [row[key] for row in rows]
    kind, *others = set(map(type, values)) - {NoneType} or {NoneType}
    if others or kind not in (str, bytes, int, float, bool, NoneType):
        return None
    present = [value is not None for value in values]
    blank = 0 if kind is NoneType else kind()
    filled: list[Any] = [blank if value is None else value for value in values]
    offsets = b""
    try:
        if kind in (str, bytes):
            texts = [text.encode() for text in filled] if kind is str else filled
            offsets = np.array([0, *accumulate(map(len, texts))], np.int32).tobytes()
            data = b"".join(texts)
        else:
            data = (
                _bits(filled) if kind is bool else np.array(filled, np.float64 if kind is float else np.int64).tobytes()
            )
    except (OverflowError, UnicodeError):  # An integer beyond int64, or half a surrogate pair.
        return None
    return kind, present.count(False), _bits(present), offsets, data


def pack_dicts(rows: list[Any], /) -> list[tuple[type, int, bytes, bytes, bytes]] | None:
    """`pack` for each key. None unless all rows are dicts with the same strings as keys, in the same order."""
    if set(map(type, rows)) != {dict} or {type(key) for row in rows for key in row} != {str}:
        return None
    keys = list(rows[0])
    if any(list(row) != keys for row in rows):
        return None
    columns = [packed for key in keys if (packed := pack(rows, key)) is not None]
    return columns if len(columns) == len(keys) else None


def weigh(record: dict[Any, Any], /) -> int | None:
    """About how many bytes a dict's keys and values take. None unless all are of the types that `pack` takes."""
    size = 0
    for item in chain.from_iterable(record.items()):
        if type(item) is str:
            try:
                size += len(item.encode())
            except UnicodeError:
                return None
        elif type(item) is bytes:
            size += len(item)
        elif type(item) not in (float, bool, NoneType) and not (type(item) is int and -(2**63) <= item < 2**63):
            return None
    return size + _ENTRY_BYTES * len(record)


def _bits(truths: list[Any]) -> bytes:
    return np.packbits(np.array(truths, np.bool_), bitorder="little").tobytes()
