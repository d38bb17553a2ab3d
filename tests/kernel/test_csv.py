import random

import numpy as np
import pytest

from beam_features import _kernel
from beam_features._kernel.twin import csv as twin

SYNTAXES = [
    (b",", 34, -1, -1, True, 0, False),
    (b",", 34, 92, 35, False, 0, False),
    (b"\t", -1, -1, 35, True, 0, False),
    (b" ", 39, 92, -1, True, 0, False),
    (b"\t", 34, -1, -1, True, 2, False),
    (b"::", 34, 92, -1, True, 2, True),
    (b" | ", 34, -1, -1, True, 0, False),
    (b"", 34, -1, 35, False, 0, False),
    (b"\t", -1, 92, -1, True, 0, False),
]


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_the_twin_reads_the_same_cells_from_any_bytes(syntax):
    chance = random.Random(0)
    rare = [b'"', b'""', b"'", b"\\", b"#", b" ", b"\t", b"\r", b"\n", b"\r\n", b"\xff", b"\0", b"x" * 17, b"y" * 70]
    mark = syntax[0] or b" "
    rare += [b"\\n", b"\\\n", mark[:1], b'%b"a\nb%bc"\n' % (mark, mark)]
    usual = [b"a", b"NA", b"bcd", *[mark] * 3]
    for _ in range(300):
        data = b"".join(chance.choices(rare + usual * chance.choice([1, 20]), k=chance.choice([3, 30, 150])))
        final, room = chance.random() < 0.5, chance.choice([1, 200])
        keep = bytes(chance.choices([0, 1, 1], k=chance.choice([0, 1, 3, 40])))
        shape = (chance.randint(0, 2), chance.choice([len(keep), 99]), chance.random() < 0.5)
        nulls = chance.choice([(), (b"NA", b"", b'"')])
        results = []
        for module in (_kernel.csv, twin):
            records = np.zeros((room, 5), np.int64)
            found = module.columns(data, final, syntax, shape, keep, nulls, b"a", records)
            results.append((found, records.tolist(), module.scan(data, final, syntax)))
        assert results[0] == results[1], data


@pytest.mark.parametrize("width", [1, 3, 40, 300])
def test_each_set_of_instructions_reads_runs_of_plain_rows_as_the_twin_does(width):
    chance = random.Random(width)
    plain = [b"", b"7", b"NA", b"abcdefgh", b"x" * 16, b"y" * 17, b"\xff\x8a\xac"]
    padded = [b" ", b" NA", b"a b\t", b" " + b"z" * 70]
    odd = [b'"a\nb"', b'"', b"#", b"\\", b",", b"\n", b"\r"]
    for syntax in SYNTAXES[:5] * 3:
        cells = plain * 20 + padded * chance.choice([0, 1]) + odd * chance.choice([0, 0, 1])
        rows = [syntax[0].join(chance.choices(cells, k=width)) for _ in range(8 + 600 // width)]
        data = b"".join(row + chance.choice([b"\n", b"\r\n", b"\r"]) for row in rows)
        keep = bytes(chance.choices([0, 1, 1], k=width))
        shape = (width, width, chance.random() < 0.5)
        nulls = chance.choice([(), (b"NA",)])
        room = chance.choice([5, 2000])
        results = []
        for module, widest in [(twin, 0), (_kernel.csv, 0), (_kernel.csv, 1), (_kernel.csv, 2)]:
            records = np.zeros((room, 5), np.int64)
            found = module.columns(data, True, syntax, shape, keep, nulls, rows[3], records, widest)
            results.append((found, records.tolist()))
        assert results == results[:1] * 4, data


def test_more_rows_than_a_tile_holds_come_back_in_order():
    data = b"".join(b"%d,x\n" % number for number in range(5000))
    records = np.zeros((5000, 5), np.int64)
    *_, ((_, _, text),) = _kernel.csv.columns(data, True, SYNTAXES[0], (2, 2, False), b"\1\0", (), b"", records)
    assert bytes(text) == b"".join(b"%d" % number for number in range(5000))
    assert records[:, 2].tolist() == list(range(5000))
