import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_features._kernel import records
from beam_features._kernel.twin import records as twin

MAGIC = bytes.fromhex("0a23d7ce")
payloads = st.lists(st.lists(st.sampled_from([MAGIC, b"abcd", b"x"]), max_size=5).map(b"".join), max_size=5)


@given(payloads, st.sampled_from([0, 1]))
def test_the_twin_frames_alike_and_both_read_it_back(items, framing):
    array = pa.array(items, pa.binary())
    framed, offsets = records.frame(array, framing)
    assert (framed, offsets) == twin.frame(array, framing)
    read = records.unframe(framed, 0, framing, 100)
    assert read == twin.unframe(framed, 0, framing, 100)
    assert (read[0].to_pybytes(), read[2]) == (b"".join(items), len(framed))


@pytest.mark.parametrize("framing", [0, 1, 2])
def test_the_twin_stops_where_the_kernel_does(framing):
    framed = records.frame(pa.array([b"abc", b"1234" + MAGIC + b"5", b""]), min(framing, 1))[0]
    for at in range(len(framed)):
        for data in [framed[:at], *(framed[:at] + bytes([framed[at] ^ bit]) + framed[at + 1 :] for bit in (1, 32, 64))]:
            assert records.unframe(data, 0, framing, 20) == twin.unframe(data, 0, framing, 20)
            assert records.find_record(data, at, framing) == twin.find_record(data, at, framing)


@pytest.mark.parametrize("kernel", [records, twin])
def test_swaps_happen_in_turn_and_stay_in_range(kernel):
    items = np.arange(4)
    kernel.swap_each(items, np.array([2, 2, 3]))
    assert items.tolist() == [2, 0, 3, 1]
    with pytest.raises(ValueError, match="out of range"):
        kernel.swap_each(items, np.array([4]))
