import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from beam_features._kernel import parse, sequences
from beam_features._kernel.twin import sequences as twin
from beam_features.records.binary import binary_of
from tests.parsing.wire import UNKNOWN, entry, example, message, packed_ints, unpacked_ints


def steps(key, *features):
    return message(2, entry(key, *(message(1, feature) for feature in features)))


INTS = message(3, packed_ints(300, 1))
FLOATS = message(2, message(1, bytes(8)), b"\x0d" + bytes(4))
FEATURES = st.sampled_from([INTS, INTS, message(3, unpacked_ints(2)), FLOATS, message(1, message(1)), *UNKNOWN])
LISTS = st.builds(steps, st.sampled_from([b"a", b"k" * 130]), *[st.lists(FEATURES, max_size=2).map(b"".join)] * 2)


def decoded(kernel, records):
    array = pa.array([b"left out", *records], pa.binary())[1:]
    flattened, fault = kernel.flatten(array, b"v.", b"n.")
    return kernel.marks(array), fault and fault[1], flattened and parse.decode(binary_of(*flattened))


@given(st.lists(st.lists(LISTS | st.sampled_from([example(entry(b"a", INTS)), *UNKNOWN])).map(b"".join), max_size=3))
def test_the_twin_agrees_on_valid_records(records):
    assert decoded(sequences, records) == decoded(twin, records)


def test_the_twin_agrees_on_every_cut_and_changed_byte():
    record = steps(b"a", INTS, b"") + steps(b"b", FLOATS)
    for at in range(len(record)):
        changed = [record[:at] + bytes([byte]) + record[at + 1 :] for byte in (0, 1, 8, 10, 11, 18, 26, 128, 255)]
        for other in record[:at], *changed:
            assert decoded(sequences, [record, other]) == decoded(twin, [record, other])


def test_a_feature_list_becomes_its_values_and_the_lengths_of_its_steps():
    expected = example(
        entry(b"v.a", message(3, packed_ints(300, 1, 2))), entry(b"n.a", message(3, packed_ints(2, 0, 1)))
    )
    record = steps(b"a", FLOATS + INTS, b"", message(3, unpacked_ints(2)))
    assert decoded(sequences, [record]) == (b"\x01", None, parse.decode(pa.array([expected])))
