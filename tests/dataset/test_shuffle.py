import random

import numpy as np
import pyarrow as pa
import pytest

import beam_features as bf
from beam_features._kernel import records
from beam_features._kernel.twin import records as twin
from beam_features.records.binary import binary_of
from tests.dataset.folders import write_folder


def numbers(dataset):
    return [int(record) for record in dataset]


def test_the_order_is_tensorflows():
    ten = bf.Dataset.of(range(10))
    shuffled = ten.shuffle(10, seed=42)
    assert [list(shuffled), list(shuffled)] == [[5, 9, 6, 4, 7, 1, 2, 8, 3, 0], [3, 7, 6, 5, 8, 4, 0, 1, 9, 2]]
    assert list(ten.shuffle(10, 42, False).repeat(2)) == [2, 0, 7, 8, 9, 3, 6, 4, 1, 5] * 2
    assert list(ten.shuffle(3, seed=42)) == [0, 3, 4, 2, 1, 5, 8, 6, 7, 9]


@pytest.mark.parametrize("buffer_size", [1, 2, 37, 499, 500, 501, -2])
@pytest.mark.parametrize("width", [1, 9000])
def test_records_from_files_take_the_same_order(tmp_path, buffer_size, width):
    records = [b"%0*d" % (width, n) for n in range(500)]
    folder = write_folder(tmp_path, [records[:7], [], records[7:]], "none", per_block=33)
    ours, plain = (
        source.shuffle(buffer_size, 3).repeat(2) for source in (bf.Dataset.open(folder), bf.Dataset.of(records))
    )
    assert list(ours) == list(plain)


def test_without_a_seed_passes_differ_unless_told_not_to():
    changing, steady = (bf.Dataset.of(range(50)).shuffle(50, None, reshuffle) for reshuffle in (True, False))
    assert list(changing) != list(changing)
    assert list(steady) == list(steady) != sorted(steady) == list(range(50))


def test_blocks_are_shuffled_across_shards(tmp_path):
    records = [b"%d" % n for n in range(120)]
    dataset = bf.Dataset.open(write_folder(tmp_path, [records[at : at + 6] for at in range(0, 120, 6)]))
    first, second = numbers(shuffled := dataset.shuffle_blocks(seed=1)), numbers(shuffled)
    assert numbers(dataset.shuffle_blocks(seed=1)) == first != second
    assert sorted(first) == sorted(second) == list(range(120))
    assert min(first[:40]) < 60 < max(first[:40])
    with pytest.raises(bf.UsageError, match="straight after"):
        dataset.take(3).shuffle_blocks()


@pytest.mark.peers
def test_random_settings_give_tensorflows_order(tf):
    rng = random.Random(0)
    for _ in range(50):
        size, seed = rng.choice([0, 1, 9, 100, 3000]), rng.choice([0, -5, 2**31 - 1, rng.getrandbits(60)])
        settings = rng.choice([1, 2, 10, 1500, -2]), seed, rng.random() < 0.7
        ours, theirs = (
            d.shuffle(*settings).repeat(2).batch(10**4)
            for d in (bf.Dataset.of(range(size)), tf.data.Dataset.range(size))
        )
        for _ in range(2):
            assert [batch.tolist() for batch in ours] == [batch.numpy().tolist() for batch in theirs]


@pytest.mark.parametrize("kernel", [records, twin])
def test_records_are_taken_from_several_arrays_as_from_one(kernel):
    strings = [bytes([number]) * (number % 4) for number in range(12)]
    arrays = pa.array([b"cut", *strings[:5]])[1:], pa.array([], pa.binary()), pa.array(strings[5:], pa.large_binary())
    numbers = np.array([11, 0, 4, 5, 5, 2, 7, 10, 1])
    assert binary_of(*kernel.take(arrays, numbers)).to_pylist() == [strings[number] for number in numbers]
    assert not binary_of(*kernel.take((), numbers[:0]))
    for number in -1, 12:
        with pytest.raises(ValueError, match="out of range"):
            kernel.take(arrays, np.array([number]))
