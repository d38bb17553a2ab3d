import numpy as np
import pytest

import beam_features as bf
from beam_features.parsing.raw import RAW_TYPES
from tests.parsing.comparing import assert_same
from tests.parsing.wire import message, varint


def tensor(dtype, shape, *fields):
    return (
        b"\x08" + varint(dtype) + message(2, *(message(2, b"\x08" + varint(size)) for size in shape)) + b"".join(fields)
    )


@pytest.mark.parametrize(
    ("array", "serialized"),
    [
        (np.float32(1), "0801 1200 22040000803f"),
        (np.array(1, ">f4"), "0801 1200 22040000803f"),
        ([b"a", b""], "0807 120412020802 420161 4200"),
        (np.zeros((2, 0), np.float32), "0801 1206120208021200"),
    ],
)
def test_tensorflows_bytes_are_written_and_read(array, serialized):
    assert bf.encode_tensor(array) == bytes.fromhex(serialized)
    assert bf.decode_tensor(bytes.fromhex(serialized)).tolist() == np.array(array).tolist()


def test_the_last_listed_value_repeats_and_strings_may_be_packed():
    assert bf.decode_tensor(tensor(3, [4], message(7, b"\1\2"))).tolist() == [1, 2, 2, 2]
    assert bf.decode_tensor(tensor(7, [2])).tolist() == [b"", b""]
    assert bf.decode_tensor(tensor(7, [2], message(4, b"\2\1a\0b"))).tolist() == [b"a\0", b"b"]


@pytest.mark.parametrize(
    ("serialized", "problem"),
    [
        (b"", "known type"),
        (b"junk", "not a valid"),
        (tensor(3, [-1]), "shape"),
        (tensor(3, [0, 2**62, 2**62]), "shape"),
        (tensor(3, [1] * 70), "shape"),
        (tensor(3, [2**33], message(7, b"\1")), "raise max_bytes"),
        (tensor(3, [2**33], message(4, b"abcd")), "has 4 bytes"),
        (tensor(7, [2**33], message(4, b"abcd")), "do not add up"),
        (tensor(3, [1], message(7, b"\1\2")), "has 2 values"),
        (tensor(3, [1], message(10, b"\1")), "another type"),
        (tensor(4, [1], message(7, varint(300))), "not of uint8"),
        (tensor(10, [1], message(4, b"\2")), "boolean"),
    ],
)
def test_a_tensor_that_does_not_add_up_is_refused(serialized, problem):
    with pytest.raises(bf.FormatError, match=problem):
        bf.decode_tensor(serialized)


def test_the_type_asked_for_must_match():
    with pytest.raises(bf.FormatError, match="holds int64, but float32"):
        bf.decode_tensor(bf.encode_tensor([1]), np.float32)


@pytest.mark.peers
@pytest.mark.parametrize("dtype", [*RAW_TYPES, "bytes"])
def test_tensors_are_exchanged_with_tensorflow(tf, dtype):
    rng = np.random.default_rng(0)
    for shape in (), (1,), (0, 2), (3, 2):
        numbers = np.asarray(rng.uniform(0, 100, shape))
        array = numbers.astype("S9").astype(object) if dtype == "bytes" else numbers.astype(dtype)
        theirs = tf.constant(array, tf.as_dtype(array.dtype))
        assert bf.encode_tensor(array) == tf.io.serialize_tensor(theirs).numpy()
        for serialized in bf.encode_tensor(array), tf.make_tensor_proto(array).SerializeToString():
            assert_same(bf.decode_tensor(serialized), tf.io.parse_tensor(serialized, theirs.dtype))
