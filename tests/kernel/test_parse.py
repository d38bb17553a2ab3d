import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_features._kernel import parse
from beam_features._kernel.twin import parse as twin
from tests.parsing.wire import entry, example, message, packed_ints, valid_examples

KEYS, DEFAULTS = pa.array(["a", "b"]), pa.array([None, b"\x0d" + bytes(4)], pa.binary())
FORMS = np.array([[3, -1], [2, 1]])


def assert_twins_agree(records):
    array = pa.array([b"left out", *records], pa.binary())[1:]
    assert parse.decode(array) == twin.decode(array)
    assert parse.select(array, KEYS, FORMS, DEFAULTS) == twin.select(array, KEYS, FORMS, DEFAULTS)


@given(st.lists(valid_examples, max_size=4))
def test_the_twin_agrees_on_valid_records(records):
    assert_twins_agree(records)


def test_the_twin_agrees_on_every_cut_and_changed_byte():
    record = example(entry(b"a", message(3, packed_ints(300))), entry(b"b", message(2, message(1, bytes(4)))))
    for at in range(len(record)):
        assert_twins_agree([record, record[:at]])
        for byte in (0, 1, 2, 8, 10, 11, 12, 13, 18, 26, 127, 128, 255):
            assert_twins_agree([record, record[:at] + bytes([byte]) + record[at + 1 :]])


@pytest.mark.parametrize("kernel", [parse, twin])
@pytest.mark.parametrize(("depth", "valid"), [(100, True), (101, False), (100_000, False)])
def test_groups_nest_no_deeper_than_in_protobuf(kernel, depth, valid):
    assert (kernel.decode(pa.array([b"\x1b" * depth + b"\x1c" * depth]))[1] is None) == valid


def test_forms_must_match_the_keys():
    with pytest.raises(ValueError):
        parse.select(pa.array([b""]), KEYS, FORMS[:1], DEFAULTS)
