import math
import random

import numpy as np
import pytest

import beam_features as bf
from beam_features.parsing.numbers import NUMBER_TYPES
from tests.parsing.comparing import assert_same_outcome

WORDS = """1.0 1. .5 1e3 1E+3 0x1A -0x1A 0x1p3 0x1.8 inf +INF -Infinity nan -NaN nan(1) -0 +7 007 1e999 -1e-999 1e39
1_000 1,5 1f 1e . 0x 0b1 +-1 ٣ 2147483648 -2147483648 4294967296 9223372036854775808 18446744073709551615
1e-45 7e-46 0x1p999999 1e99999999999 1.00000005960464477539063 0x1.000001000000000001p0"""
ODD = [*WORDS.split(), "", " ", " 12\n", "- 1", "1\0", "0" * 100 + "12"]


@pytest.mark.parametrize("text", ["1.00000005960464477539063", " +1.00000005960464477539063", "0x1.000001000000000001"])
def test_a_float32_is_rounded_once(text):
    assert bf.string_to_number(text, np.float32) == np.nextafter(np.float32(1), 2)


def test_the_shape_is_kept_and_integers_are_exact():
    assert bf.string_to_number([[" 1", "+9007199254740993"]], np.int64).tolist() == [[1, 2**53 + 1]]
    assert bf.string_to_number(["1e999", "-0x1.8", "1e-999"], np.float64).tolist() == [math.inf, -1.5, 0]


@pytest.mark.parametrize("text", ["", "1.0", "1_000", "2147483648", "9" * 5000])
def test_an_error_names_the_string(text):
    with pytest.raises(bf.FormatError, match=r"String 1: .* is not a valid int32"):
        bf.string_to_number(["1", text], np.int32)


@pytest.mark.peers
@pytest.mark.parametrize("dtype", NUMBER_TYPES)
def test_strings_are_read_as_in_tensorflow(tf, dtype):
    rng = random.Random(0)
    drawn = ["".join(rng.choices("0123456789" * 3 + ".e-+x ", k=rng.randrange(1, 22))) for _ in range(400)]
    read = sum(
        assert_same_outcome(
            tf, (bf.string_to_number, [text], dtype), (tf.strings.to_number, [text], tf.as_dtype(dtype))
        )
        for text in ODD + drawn
    )
    assert 30 < read < 400
