"""The hash table that keeps its tokens in a buffer lent to it, against its twin."""

import numpy as np
import pyarrow as pa

from beam_features._kernel.c import table
from beam_features._kernel.twin import table as twin


def check(data):
    """The first bytes say how much of the buffer is lent, and from which token on the array is added."""
    lent_size, first = data[:2].ljust(2, b"\0")
    tokens = pa.array([None if piece == b"?" else piece for piece in data[2:].split(b"|")], pa.binary())
    buffer = tokens.buffers()[2]
    lent = buffer[:lent_size] if lent_size else buffer
    results = []
    for kernel in table, twin:
        numbered = kernel.create(lent)
        kernel.add(numbered, tokens[first % 4 :], None)
        kernel.add(numbered, pa.array([data[-3:]], pa.binary()), None)
        ids = np.empty(len(tokens), np.int64)
        kernel.find(numbered, tokens, ids, 0, -2)
        results.append((ids.tolist(), kernel.contents(numbered)))
    assert results[0] == results[1]
    assert buffer.to_pybytes() == b"".join(filter(None, tokens.to_pylist()))


def seeds():
    for start in b"\0\0", b"\5\0", b"\0\1":
        yield start + b"a||a label of some length|?|b|a|c"
        yield start + b"|".join(b"label %d" % number for number in range(150))
