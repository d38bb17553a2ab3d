"""The kernels that read short labels as one word, against their twins: row hashes, and the table with masked rows."""

import numpy as np
import pyarrow as pa

from beam_features._kernel.c import hashes, table
from beam_features._kernel.twin import hashes as hashes_twin
from beam_features._kernel.twin import table as table_twin
from beam_features.offsets import offsets_of


def results(hashing, counting, labels):
    sums = np.zeros(len(labels), np.uint64)
    hashing.hash64(labels, sums)
    hashing.add_fingerprints(labels, 2**63 + 1, sums)
    counted = counting.create()
    counting.add(counted, labels[len(labels) // 2 :], None)
    ids = np.zeros(len(labels), np.int64)
    unseen = counting.find(counted, labels, ids, 1, 0)
    return sums.tolist(), list(map(bytes, counting.contents(counted))), ids.tolist(), unseen


def check(data):
    """A label that starts with ? is null, but keeps its bytes."""
    cells = data.split(b"|")
    validity = np.packbits([not cell.startswith(b"?") for cell in cells], bitorder="little")
    content = np.frombuffer(b"".join(cells), np.uint8).copy()  # Allocated to the byte, so an overrun is noticed.
    buffers = [validity, offsets_of(np.array(list(map(len, cells)))), content]
    labels = pa.Array.from_buffers(pa.large_binary(), len(cells), list(map(pa.py_buffer, buffers)))
    assert results(hashes, table, labels) == results(hashes_twin, table_twin, labels)


def seeds():
    yield b"a||a\0|?b|12345678|123456789|a label of over sixteen bytes|123456789|a"
    yield b"|".join(b"%d" % number for number in range(300))
