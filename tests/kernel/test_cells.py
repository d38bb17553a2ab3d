"""Python values as Arrow, against Arrow's own conversion."""

import random

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_features import _kernel
from beam_features._kernel.twin import cells as twin
from beam_features.kinds.raw import FEW, array_of_packed, packed_cells

PLAIN = [st.text(max_size=40), st.binary(), st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), st.booleans()]
COLUMNS = st.one_of(st.lists(st.none() | values, min_size=1, max_size=12) for values in PLAIN)


@given(COLUMNS)
def test_the_array_is_arrows_own(some):
    values = some * (FEW + 1)
    rows = [{"other": 1, "x": value} for value in values]
    for array in packed_cells(values), packed_cells(rows, "x"):
        array.validate(full=True)
        assert array.equals(pa.array(values))
    assert _kernel.cells.pack(values, None) == twin.pack(values, None)


@pytest.mark.parametrize("kernel", [_kernel.cells, twin], ids=["built", "twin"])
def test_what_arrow_would_change_is_left(kernel):
    subclass = type("Code", (str,), {})
    for values in [1, 1.0], [1, True], [2**63], [-(2**63) - 1], ["a", "\ud800"], ["a", b"a"], [[1]], [subclass("a")]:
        assert kernel.pack([None, *values], None) is None
    assert kernel.pack([{"x": 1}, {"X": 1}], "x") is None
    assert kernel.pack([{"x": 1}, "x"], "x") is None


def test_dicts_become_columns_only_if_arrow_gives_them_back_as_they_are():
    rng = random.Random(0)
    code = type("Code", (str,), {})
    plain = [["a", "", "é" * 30], [b"\0", b""], [0, -(2**63), 2**63 - 1], [0.5, -0.0], [True, False], [None]]
    odd = [1, 1.0, True, "1", 2**63, "\ud800", [1], code("a")]
    packed_count = 0
    for _ in range(400):
        columns = {f"key {number}": [None, *rng.choice(plain)] for number in range(rng.randint(1, 4))}
        rows = [
            {key[:3] + key[3:]: rng.choice(some) for key, some in columns.items()} for _ in range(rng.randint(1, 9))
        ]
        is_spoiled = rng.random() < 0.5
        if is_spoiled:
            last = rows[-1]
            changed = [last | {"key 0": rng.choice(odd)}, dict(reversed(last.items())), last | {1: 1}, {}, None]
            rows.insert(rng.randint(0, len(rows)), rng.choice(changed))
        packed = _kernel.cells.pack_dicts(rows)
        assert packed == twin.pack_dicts(rows)
        assert all(_kernel.cells.weigh(row) == twin.weigh(row) for row in rows if row is not None)
        assert packed or is_spoiled
        if packed:
            table = pa.table([array_of_packed(column, len(rows)) for column in packed], names=list(rows[0]))
            assert repr(table.to_pylist()) == repr(rows)
            packed_count += 1
    assert 200 < packed_count < 300


def test_a_flat_dict_weighs_its_texts_and_a_little_for_each_entry():
    assert _kernel.cells.weigh({"ab": "é" * 500, "c": b"xyz", "d": 1.5}) == 4 + 1000 + 3 + 30
    assert _kernel.cells.weigh({"a": ["x" * 1000]}) is None
    assert _kernel.cells.weigh({"a": 10**1000}) is None
