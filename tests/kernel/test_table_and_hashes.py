import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_features._kernel import hashes, table
from beam_features._kernel.twin import hashes as twin_hashes
from beam_features._kernel.twin import table as twin_table

tokens = st.lists(st.none() | st.binary(max_size=40) | st.text().map(str.encode) | st.sampled_from([b"", b"a" * 300]))


@pytest.mark.parametrize("kernel", [table, twin_table])
@given(tokens, tokens)
def test_the_table_counts_and_finds_like_a_dict(kernel, added, sought):
    counted = kernel.create()
    kernel.add(counted, pa.array([b"sliced away", *added], pa.binary())[1:], None)
    kernel.add(counted, pa.array(added, pa.large_binary()), np.full(len(added), 2))
    expected = Counter(token for token in added if token is not None)
    _, data, counts = kernel.contents(counted)
    assert data == b"".join(expected)
    assert np.frombuffer(counts, np.int64).tolist() == [3 * count for count in expected.values()]

    ids = {token: 10 + number for number, token in enumerate(expected)} | {None: 7}
    out = np.empty(len(added + sought), np.int64)
    unseen = kernel.find(counted, pa.array(added + sought, pa.binary()), out, 10, 7)
    assert out.tolist() == [ids.get(token, -1) for token in added + sought]
    assert unseen == out.tolist().count(-1)


def test_the_table_keeps_its_numbers_as_it_grows():
    values = pa.array([f"a long shared prefix {number}" for number in range(50_000)])
    counted, out = table.create(), np.empty(len(values), np.int64)
    table.add(counted, values, None)
    table.find(counted, values, out, 0, -1)
    assert (out == np.arange(len(values))).all()


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
def test_fingerprints_and_counts_pass_over_the_bytes_under_a_null(kind):
    rng = np.random.default_rng(0)
    values = [rng.bytes(size) for size in rng.integers(20, size=500)]
    valid = rng.random(500) < 0.8
    buffers = [pa.py_buffer(np.packbits(valid, bitorder="little")), *pa.array(values, kind).buffers()[1:]]
    masked = pa.Array.from_buffers(kind, 500, buffers)[3:]
    sums = np.ones((2, len(masked)), np.uint64)
    hashes.add_fingerprints(masked, 2**64 - 5, sums[0])
    twin_hashes.add_fingerprints(masked, 2**64 - 5, sums[1])
    assert sums[0].tolist() == sums[1].tolist()
    assert (sums[0] != 1).tolist() == list(map(bool, masked.to_pylist()))
    counted = table.create()
    table.add(counted, masked, None)
    assert np.frombuffer(table.contents(counted)[2], np.int64).sum() == valid[3:].sum()


@pytest.mark.parametrize(("job", "dtype"), [("hash64", np.uint64), ("scala_hash", np.int64), ("hyperloglog", np.uint8)])
@given(tokens)
def test_the_hashes_equal_their_twins(job, dtype, values):
    results = [np.zeros(4096 if job == "hyperloglog" else len(values), dtype) for _ in range(2)]
    for kernel, out in zip([hashes, twin_hashes], results, strict=True):
        getattr(kernel, job)(pa.array(values, pa.binary()), out)
    assert results[0].tolist() == results[1].tolist()


def test_the_hashes_equal_featrans(shared):
    for vector in json.loads((shared / "featran/golden/vectors/primitives.json").read_bytes())["strings"]:
        out, registers = np.zeros(1, np.int64), np.zeros(4096, np.uint8)
        hashes.scala_hash(pa.array([vector["text"]]), out)
        hashes.hyperloglog(pa.array([vector["text"]]), registers)
        assert (out[0], registers[vector["hll_register"]]) == (vector["hash"], vector["hll_rank"])


@pytest.mark.parametrize("kernel", [table, twin_table])
@given(tokens, tokens, st.integers(0, 400))
def test_a_table_gives_the_same_whatever_buffer_is_lent_to_it_and_leaves_that_unchanged(kernel, first, later, size):
    values = pa.array(first, pa.binary())
    buffer = values.buffers()[2]
    before = buffer.to_pybytes()
    counted = kernel.create(buffer[: size or None])
    kernel.add(counted, values, None)
    kernel.add(counted, pa.array(later, pa.binary()), None)
    expected = Counter(token for token in first + later if token is not None)
    _, data, counts = kernel.contents(counted)
    assert (data, np.frombuffer(counts, np.int64).tolist()) == (b"".join(expected), list(expected.values()))
    assert buffer.to_pybytes() == before
