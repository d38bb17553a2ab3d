import random

import numpy as np
import pytest

import beam_features as bf
from beam_features.parsing.raw import RAW_TYPES
from tests.parsing.comparing import assert_same_outcome


@pytest.mark.parametrize("wrap", [list, np.array])
def test_trailing_zeros_count_and_either_byte_order_works(wrap):
    data = wrap([b"\1\0\0\0", b"\0\1\0\0"])
    assert bf.decode_raw(data, np.int16).tolist() == [[1, 0], [256, 0]]
    assert bf.decode_raw(data, np.int16, little_endian=False).tolist() == [[256, 0], [1, 0]]


@pytest.mark.parametrize("data", [[b"ab", b"abcd"], [b"abc"]])
def test_uneven_strings_are_an_error(data):
    with pytest.raises(bf.FormatError):
        bf.decode_raw(data, np.int16)


@pytest.mark.peers
@pytest.mark.parametrize("dtype", sorted(set(RAW_TYPES) - {"uint32", "uint64"}))
def test_random_bytes_decode_as_in_tensorflow(tf, dtype):
    rng = random.Random(0)
    for size in (0, 3, 16, 32):
        for data in rng.randbytes(size), [[rng.randbytes(size)] for _ in range(3)]:
            for little in (True, False):
                assert_same_outcome(tf, (bf.decode_raw, data, dtype, little), (tf.io.decode_raw, data, dtype, little))
