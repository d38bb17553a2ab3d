import random

import numpy as np
import pytest

import beam_features as bf
from tests.parsing.comparing import assert_same_outcome


def test_quotes_and_defaults_are_honoured():
    columns = bf.decode_csv(['1,"a,""b""\n",', '"",,2.5'], [7, "none", [0.5]], [np.int64, bytes, np.float32])
    assert [column.tolist() for column in columns] == [[1, 7], [b'a,"b"\n', b"none"], [0.5, 2.5]]
    assert [column.item() for column in bf.decode_csv('"a|b"', [None, []], [bytes] * 2, "|", False)] == [b'"a', b'b"']


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ("1", "expected 2 fields, but found 1"),
        ("", "found 0"),
        (",x", "column 0: the field is empty"),
        ("a,x", "column 0: b'a' is not a valid int32"),
        ('1,x"', "quote"),
        ("1,x\n", "line ending"),
    ],
)
def test_an_error_names_the_record_and_the_cause(record, problem):
    with pytest.raises(bf.FormatError, match=f"Record 1.*{problem}"):
        bf.decode_csv(["1,x", record], [None, ""], [np.int32, bytes])


@pytest.mark.peers
def test_random_records_are_split_as_in_tensorflow(tf):
    rng, read = random.Random(0), 0
    pieces = ["1", "2", "-3", ".5", "a", " ", '"', '""', '"7"', '"a,b"', "\n", "\r", ",", ";", "\\"]
    for _ in range(2500):
        mark, quotes = rng.choice(",,;\\"), rng.random() < 0.7
        defaults = rng.choices(
            [np.array([b"x"], object), np.array([], object), np.int64([4]), np.float32([])], [6, 2, 1, 1], k=2
        )
        record = mark.join("".join(rng.choices(pieces, k=rng.randrange(3))) for _ in range(2))
        dtypes = [bytes if default.dtype == object else default.dtype for default in defaults]
        theirs = [tf.constant(default, tf.as_dtype(default.dtype)) for default in defaults]
        read += assert_same_outcome(
            tf,
            (bf.decode_csv, [record], defaults, dtypes, mark, quotes),
            (tf.io.decode_csv, [record], theirs, mark, quotes),
        )
    assert 500 < read < 2000
