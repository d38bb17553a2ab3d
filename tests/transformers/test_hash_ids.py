import hashlib
import random

import numpy as np
import pyarrow as pa
import pytest

import beam_features as bf
from beam_features._kernel import farm
from beam_features._kernel.twin import farm as twin
from tests.transformers.one_column import fit_and_apply

TOKENS = [random.Random(size).randbytes(size) for size in range(400)]
BY_FARMHASH = "3cb5eb07541dd4544ad8c52e1a13974659215b1994222b0897f29bb0f400c03e"
"""SHA-256 of the tokens' fingerprints, as pyfarmhash gives them."""


@pytest.mark.parametrize("kernel", [farm, twin])
def test_the_kernel_agrees_with_farmhash_at_every_length(kernel):
    hashes = np.empty(len(TOKENS) + 1, np.uint64)
    kernel.fingerprint64(pa.array([b"left out", *TOKENS, None])[1:], hashes)
    assert hashlib.sha256(hashes[:-1]).hexdigest() == BY_FARMHASH
    assert hashes.tolist() == [*map(kernel.fingerprint_one, TOKENS), 0]


def test_the_kernel_refuses_an_output_of_the_wrong_size():
    with pytest.raises(ValueError, match=r"size|shape"):
        farm.fingerprint64(pa.array(["a", "b"]), np.empty(3, np.uint64))


def test_lists_give_lists_of_the_same_ids():
    a, seven = (twin.fingerprint_one(text) % 1000 for text in (b"a", b"7"))
    assert fit_and_apply(bf.HashBucket(num_buckets=1000), [7, None]) == [seven, -1]
    lists = [None, ["a", None, "7"], []]
    assert fit_and_apply(bf.HashBucket(num_buckets=1000), lists, batch=1) == [None, [a, -1, seven], []]


def test_a_list_where_none_was_promised_is_a_bad_row():
    with pytest.raises(bf.InputError, match="is a list"):
        fit_and_apply(bf.HashBucket(num_buckets=5, is_list=False), [["a"]])


def test_a_cross_tells_apart_what_joined_text_would_not():
    rows = [{"a": a, "b": b} for a, b in [("ab", "c"), ("a", "bc"), ("c", "ab"), ("", "abc"), ("ab", None)]]
    ids = bf.FeatureSpec().optional(["a", "b"], bf.HashedCross("x", num_buckets=2**40)).fit(rows).transform(rows)["x"]
    assert len(ids.unique()) == 5
    assert ids[4].as_py() == -1


@pytest.mark.peers
@pytest.mark.parametrize("buckets", [1, 1000, 2**62 + 1])
def test_ids_are_tensorflows(tf, buckets):
    expected = tf.strings.to_hash_bucket_fast(TOKENS, buckets).numpy().tolist()
    assert fit_and_apply(bf.HashBucket(num_buckets=buckets), TOKENS) == expected
    table = pa.table({"a": TOKENS[:100], "b": TOKENS[100:200], "c": TOKENS[200:300]})
    expected = tf.sparse.cross_hashed([tf.constant(c.to_pylist())[:, None] for c in table.columns], buckets).values
    spec = bf.FeatureSpec().required(["a", "b", "c"], bf.HashedCross("x", num_buckets=buckets))
    assert spec.fit(table).transform(table)["x"].to_pylist() == expected.numpy().tolist()
