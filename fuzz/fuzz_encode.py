"""The kernel that writes Examples, against its twin. Offsets that are wrong may only be refused."""

from contextlib import suppress
from itertools import cycle

import numpy as np
import pyarrow as pa

from beam_features._kernel.c import encode
from beam_features._kernel.twin import encode as twin
from beam_features.offsets import offsets_of
from beam_features.records.columns import FeatureColumn, FeatureKind, Keys

KEYS = Keys.of(["", "a", "é" * 19, "k" * 39, "long" * 40])


def column_of(piece, rows):
    """The first byte chooses the column's form, and the others give its lengths and values."""
    form = piece[0]
    numbers = cycle(piece)

    def offsets(count):
        return offsets_of(np.array([next(numbers) % 3 for _ in range(count)], np.int64))

    kind = FeatureKind(form % 3 + 1)
    row_offsets = offsets(rows) if form & 4 else None
    entries = rows if row_offsets is None else row_offsets[-1]
    value_offsets = offsets(entries) if form & 8 else None
    count = entries if value_offsets is None else value_offsets[-1]
    if kind is FeatureKind.BYTES:
        values = pa.array([piece[: next(numbers)] for _ in range(count)], pa.binary())
    else:
        values = np.array([next(numbers) << next(numbers) % 57 for _ in range(count)], np.uint64).view(np.int64)
        values = values / 3 if kind is FeatureKind.FLOAT else values
    if form & 16:
        key_ids = np.array([next(numbers) % len(KEYS.names) for _ in range(entries)], np.int64)
        return FeatureColumn(KEYS, kind, values, value_offsets, row_offsets, key_ids)
    return FeatureColumn(Keys.of(["k" * (piece[-1] % 50)]), kind, values, value_offsets, row_offsets)


def encoded(kernel, columns, rows, framed):
    offsets = np.zeros(rows + 1, np.int64)
    return kernel.examples(columns, framed, offsets), offsets.tolist()


def check(data):
    if len(data) < 3:
        return
    rows = data[0] % 40
    framed = bool(data[1] % 2)
    columns = [column_of(piece, rows) for piece in data[2:].split(b"|")[:6] if piece]
    assert encoded(encode, columns, rows, framed) == encoded(twin, columns, rows, framed)
    for column in columns:
        for indices in column.value_offsets, column.row_offsets, column.key_ids:
            if indices is not None and len(indices):
                indices[data[-1] % len(indices)] += data[1] // 2 - 4
    with suppress(ValueError):
        encoded(encode, columns, rows, framed)


def seeds():
    for form in range(32):
        yield bytes([39, form, form, 1, 200, 56, 5]) + b"|\2\xff\x38\1"
