import random
from collections import namedtuple

import numpy as np
import pyarrow as pa
import pytest

import beam_features as bf
from beam_features import FixedLengthFeature as Fixed
from beam_features import SparseFeature as Sparse
from beam_features import VariableLengthFeature as Variable
from tests.dataset.folders import example
from tests.parsing import wire
from tests.parsing.comparing import assert_same_outcome
from tests.parsing.wire import entry, message, packed_ints, unpacked_ints


def test_the_result_has_the_structure_of_the_features():
    records, feature = [example(a=[1]), example(a=[2])], Fixed("a", [], np.int64)
    Pair = namedtuple("Pair", "x y")
    assert bf.parse_example(records, {"other": feature})["other"].tolist() == [1, 2]
    for features in [feature], (feature,), Pair(feature, Variable("a", np.int64)):
        assert type(bf.parse_example(records, features)) is type(features)


@pytest.mark.parametrize("wrap", [list, tuple, iter, pa.array, np.array, lambda r: np.array(r, object)])
def test_a_batch_may_come_in_any_container(wrap):
    (values,) = bf.parse_example(wrap([example(a=[b"\0x"]), example(a=[b"y"])]), [Fixed("a", [], bytes)])
    assert values.tolist() == [b"\0x", b"y"]


def test_bytes_come_back_unchanged():
    values = [bytes.fromhex("0000803f"), b"ends in zeros\0\0"]
    fixed, default = bf.parse_single_example(example(a=values), [Fixed("a", [2], bytes), Fixed("b", [], bytes, b"\0")])
    assert (fixed.tolist(), default.item()) == (values, b"\0")


def test_empty_kindless_absent_and_present_all_parse_as_variable_length():
    records = [wire.example(entry(b"x", message(2))), wire.example(entry(b"x")), b"", example(x=[3.5])]
    (x,) = bf.parse_example(records, [Variable("x", np.float32)])
    assert (x.indices.tolist(), x.dense_shape.tolist()) == ([[3, 0]], [4, 1])
    assert x.to_dense(-1).tolist() == [[-1], [-1], [-1], [3.5]]


@pytest.mark.parametrize(
    "feature",
    [
        message(3, packed_ints(1), packed_ints(2)),
        message(3, packed_ints(1), unpacked_ints(2)),
        message(3, unpacked_ints(1), packed_ints(2)),
        message(3, packed_ints(1)) + message(3, packed_ints(2)),
        message(3, packed_ints(9)) + message(1, message(1, b"x")) + message(3, packed_ints(1, 2)),
        wire.UNKNOWN[4] + message(3, wire.UNKNOWN[0], packed_ints(1, 2)),
    ],
)
def test_encodings_that_tensorflow_misreads_or_refuses_are_read(feature):
    assert bf.parse_single_example(wire.example(entry(b"a", feature)), [Fixed("a", [2], np.int64)])[0].tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (example(Age=[1]), 'feature "age": it is missing.*Did you mean "Age"'),
        (example(age=[1.0]), "holds float32, but int64"),
        (example(age=[1, 2]), "has 2 values, but its shape holds 1"),
        (b"text", "not a valid Example"),
    ],
)
def test_an_error_names_the_record_and_the_cause(record, problem):
    with pytest.raises(bf.FormatError, match=rf"Record 1 \(second\).*{problem}"):
        bf.parse_example([example(age=[1]), record], [Fixed("age", [], np.int64)], ["first", "second"])


@pytest.mark.parametrize(
    ("records", "problem"),
    [
        ([example(i=[0, 1], v=[1.0]), example(i=[2], v=[2.0, 3.0])], "Record 0.*differ in length"),
        ([b"", example(i=[5], v=[1.0])], "Record 1.*index 5 is outside"),
        ([example(i=[-1], v=[1.0])], "index -1 is outside"),
        ([example(i=[1, 1], v=[1.0, 2.0])], "repeated"),
    ],
)
def test_sparse_values_are_never_misplaced_or_lost(records, problem):
    with pytest.raises(bf.FormatError, match=problem):
        bf.parse_example(records, [Sparse("i", "v", np.float32, 5)])[0].to_dense()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Fixed("a", [None], np.int64),
        lambda: Fixed("a", [2], np.int64, 9),
        lambda: Fixed("a", [], np.int64, 1.5),
        lambda: Fixed("a", [], np.int64, 2**63),
        lambda: Fixed("a", [], np.float32, b"x"),
        lambda: Fixed("a", [], bytes, 0),
        lambda: Variable("a", np.float64),
        lambda: Sparse(["i", "j"], "v", np.int64, [3]),
        lambda: bf.parse_example([b""], {}),
        lambda: bf.parse_example([b""], ["a"]),
        lambda: bf.parse_example([[b""]], [Variable("a", bytes)]),
        lambda: bf.parse_example([b"", None], [Variable("a", bytes)]),
        lambda: bf.parse_example([b""], [Variable("a", bytes)], ["one", "two"]),
        lambda: bf.parse_single_example([b""], [Variable("a", bytes)]),
    ],
)
def test_a_wrong_argument_is_a_usage_error(mistake):
    with pytest.raises(bf.UsageError):
        mistake()


@pytest.mark.peers
def test_random_batches_parse_as_in_tensorflow(tf):
    rng, parsed = random.Random(0), 0
    draws = {
        np.int64: lambda: rng.choice([0, 1, 300, -1, 2**63 - 1, rng.getrandbits(40)]),
        np.float32: lambda: rng.choice([-0.0, float("nan"), float("inf"), rng.gauss(0, 9)]),
        bytes: lambda: rng.randbytes(rng.choice([0, 2, 200])),
    }
    for _ in range(300):
        dtype, shape, sort = rng.choice(list(draws)), rng.choice([[], [1], [2], [2, 2]]), rng.random() < 0.5
        size, their_type = int(np.prod(shape)), tf.string if dtype is bytes else tf.as_dtype(dtype)

        def values(count, dtype=dtype):
            return [draws[dtype]() for _ in range(count)]

        def record(size=size):
            cells = rng.sample(range(12), rng.randrange(4))
            sparse = {"i": [cell // 4 for cell in cells], "j": [cell % 4 for cell in cells], "v": values(len(cells))}
            return example(f=values(rng.choices([size, 0, 3], [20, 3, 1])[0]), l=values(rng.randrange(4)), **sparse)

        default = rng.choice([None, values(size)])
        ours = {"f": Fixed("f", shape, dtype, default), "l": Variable("l", dtype)}
        ours["s"] = Sparse(["i", "j"], "v", dtype, [3, 4], sort)
        theirs = {"f": tf.io.FixedLenFeature(shape, their_type, default), "l": tf.io.VarLenFeature(their_type)}
        theirs["s"] = tf.io.SparseFeature(["i", "j"], "v", their_type, [3, 4], sort)
        single = rng.random() < 0.3
        given = record() if single else [record() for _ in range(rng.randrange(5))]
        name = "parse_single_example" if single else "parse_example"
        parsed += assert_same_outcome(
            tf, (getattr(bf, name), given, ours), (getattr(tf.io, name), tf.constant(given, tf.string), theirs)
        )
    assert 200 < parsed < 300
