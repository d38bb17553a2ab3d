"""The CSV and number kernels against their twins."""

import numpy as np

from beam_features._kernel.c import csv, numbers
from beam_features._kernel.twin import csv as csv_twin
from beam_features._kernel.twin import numbers as numbers_twin
from beam_features.offsets import offsets_of
from beam_features.records.binary import binary_of

TWIN_BYTES = 256  # The twins are slow, so longer inputs go to the kernel alone.
MARKS = [(b".", b"\0"), (b".", b","), (b",", b"."), (b",", b" ")]


def read_csv(kernel, data, choice, width, widest=2):
    syntax = (
        (b",", b"\t", b";", b" ", b"::", b" | ", b"", b"\t\t")[choice & 3 | choice >> 7 << 2],
        -1 if choice & 4 else ord('"'),
        ord("\\") if choice & 8 else -1,
        ord("#") if choice & 16 else -1,
        bool(choice & 32),
        2 if width & 64 else 0,
        bool(width & 128),
    )
    final = bool(choice & 64)
    columns = width % 4 + 1
    shape = (1 if width & 4 else columns, columns + width // 8 % 2, bool(width & 16))
    records = np.zeros((2 if width & 32 else 64, 5), np.int64)
    keep = b"\1\0\1\1"[:columns]
    header = b"a,b" if choice & 128 else b""
    nulls = (b"NA",) if len(data) % 2 else ()
    used, lines, count, buffers = kernel.columns(data, final, syntax, shape, keep, nulls, header, records, widest)
    cells = [tuple(map(bytes, column)) for column in buffers]
    return kernel.scan(data, final, syntax), used, lines, records[:count].tolist(), cells


def read_numbers(kernel, data, choice, marks):
    cells = data.split(b"|")
    content = np.frombuffer(b"".join(cells), np.uint8).copy()  # Allocated to the byte, so an overrun is noticed.
    text = binary_of(content, offsets_of(np.array(list(map(len, cells)))))
    name = ["floats", "integers", "times"][choice % 3]
    out = np.zeros(len(cells), np.float64 if name == "floats" else np.int64)
    states = np.zeros(len(cells), np.uint8)
    arguments = () if name == "times" else map(ord, MARKS[marks % len(MARKS)])
    return getattr(kernel, name)(text, *arguments, out, states), repr(out.tolist()), states.tolist()


def check(data):
    if len(data) >= 3:
        read, kernel, twin = (read_numbers, numbers, numbers_twin) if data[0] % 2 else (read_csv, csv, csv_twin)
        found = read(kernel, data[3:], data[1], data[2])
        if read is read_csv:
            assert found == read(csv, data[3:], data[1], data[2], 0) == read(csv, data[3:], data[1], data[2], 1)
        if len(data) < TWIN_BYTES:
            assert found == (expected := read(twin, data[3:], data[1], data[2])), (found, expected)


def seeds():
    for choice in (0, 8, 64, 120, 192):
        yield bytes([0, choice, 1]) + b'a,b\r\n1, "x""\n\\"y" \n#note\n,\nNA,"open\n2,3,4\n'
        yield bytes([0, choice, 1]) + b"1,ab\n,c\r\n NA ,a cell of over sixteen bytes\n" * 4
    for choice in range(3):
        yield bytes([1, choice, 1]) + b"-1,234.50|1e-320|9223372036854775807|007||2024-02-29T12:30:45.123+01:00"
