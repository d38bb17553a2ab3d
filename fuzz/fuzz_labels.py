"""The kernels that hash, count and cut labels, against their twins."""

import numpy as np
import pyarrow as pa

from beam_features._kernel.c import farm, hashes, table, words
from beam_features._kernel.constants import GAP, MARK, UNKNOWN
from beam_features._kernel.twin import farm as farm_twin
from beam_features._kernel.twin import hashes as hashes_twin
from beam_features._kernel.twin import table as table_twin
from beam_features._kernel.twin import words as words_twin
from beam_features.offsets import offsets_of

BECOMES = np.arange(0x110000, dtype=np.int32)
BECOMES[[0, ord(" "), ord("-"), ord("?"), ord("w")]] = [GAP, GAP, MARK, UNKNOWN, 0x1F600]


def array_of(labels, kind):
    """A slice, in which `~` is null. Its bytes are allocated to the byte, so that an overrun is noticed."""
    labels = [b"left out", *labels]
    validity = np.packbits([label != b"~" for label in labels], bitorder="little")
    offsets = offsets_of(np.array(list(map(len, labels))))
    content = np.frombuffer(b"".join(labels), np.uint8).copy()
    return pa.Array.from_buffers(kind, len(labels), list(map(pa.py_buffer, (validity, offsets, content))))[1:]


def written(function, values, size, dtype):
    out = np.zeros(size, dtype)
    function(values, out)
    return out.tolist()


def fingerprints(kernel, labels):
    values = array_of(labels, pa.large_binary())
    return written(kernel.fingerprint64, values, len(values), np.uint64), kernel.fingerprint_one(labels[0])


def murmur(kernel, labels):
    values = array_of(labels, pa.large_binary())
    return [
        written(kernel.hash64, values, len(values), np.uint64),
        written(kernel.scala_hash, values, len(values), np.int64),
        written(kernel.hyperloglog, values, 4096, np.uint8),
    ]


def counts(kernel, labels):
    values = array_of(labels, pa.large_binary())
    counted = kernel.create()
    kernel.add(counted, values[len(values) // 2 :], None)
    ids = np.zeros(len(values), np.int64)
    unseen = kernel.find(counted, values, ids, 2, -2)
    kernel.add(counted, values, np.arange(len(values)))
    first = kernel.find_one(counted, labels[0].decode(errors="ignore"))
    return unseen, ids.tolist(), first, kernel.size(counted), kernel.contents(counted)


def cut(kernel, labels):
    size = sum(map(len, labels))
    rows = np.zeros(len(labels) + 1, np.int64)
    ends = np.zeros(size + 1, np.int32)
    data = np.zeros(4 * size + 4, np.uint8)
    unknown = kernel.split(array_of(labels, pa.large_string()), BECOMES, len(labels) % 3 + 1, rows, ends, data)
    return unknown or (rows.tolist(), ends[: rows[-1] + 1].tolist(), data[: ends[rows[-1]]].tobytes())


def check(data):
    labels = data.split(b"|")
    assert fingerprints(farm, labels) == fingerprints(farm_twin, labels)
    assert murmur(hashes, labels) == murmur(hashes_twin, labels)
    assert counts(table, labels) == counts(table_twin, labels)
    cut(words, labels)  # The twin takes only valid text.
    texts = [label.decode(errors="replace").encode() for label in labels]
    assert cut(words, texts) == cut(words_twin, texts)


def seeds():
    yield "a|~||two-w ords -é\N{GRINNING FACE}|a|".encode() + b"\xff\xe2\x82"
    yield b"what?"
    yield b"|".join(b"x" * size for size in (3, 7, 16, 17, 33, 64, 65, 200))
    yield b"|".join(b"%d" % number for number in range(200))
