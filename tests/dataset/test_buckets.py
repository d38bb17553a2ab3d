import random

import pytest

import beam_features as bf
from tests.dataset.folders import numbered, write_folder
from tests.dataset.list_rows import FEATURES, plain, random_rows, stored
from tests.parsing.comparing import assert_same

ROWS = random_rows(41, seed=1)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("buckets"), ROWS, per_block=16)


def numbers(batches):
    return [batch["n"].tolist() for batch in batches]


def test_a_full_bucket_comes_at_once_and_the_rest_at_the_end_shortest_first():
    lists = bf.Dataset.of([[1, 1, 1], [2], [3, 3], [4, 4, 4, 4], [], [6], [7, 7, 7]])
    batches = [batch.tolist() for batch in lists.bucket_by_length(len, [2, 3], 2)]
    assert batches == [[[1, 1, 1, 0], [4, 4, 4, 4]], [[2], [0]], [[6]], [[3, 3]], [[7, 7, 7]]]
    assert [len(batch) for batch in lists.bucket_by_length(len, [2, 3], [3, 2, 1], drop_remainder=True)] == [1, 1, 3, 1]


@pytest.mark.parametrize("lists", ["sparse", "ragged", "padded"])
@pytest.mark.parametrize("key", ["ids", "visits", "grid"])
def test_records_and_parsed_elements_get_the_same_batches(dataset, key, lists):
    arguments = key, [2, 3, 6], [3, 2, 4, 5]
    parsed = dataset.parse(FEATURES, lists=lists)
    expected = list(parsed.map(lambda row: row).bucket_by_length(*arguments))
    for same in parsed, parsed.filter(lambda row: row["n"] >= 0), dataset.filter(len).parse(FEATURES, lists=lists):
        assert plain(list(same.bucket_by_length(*arguments))) == plain(expected)
    rows = bf.Dataset.of([{"n": row["n"], key: [0] * len(row.get(key, "xy"))} for row in ROWS])
    assert numbers(expected) == numbers(rows.bucket_by_length(*arguments))


def test_records_stay_records_until_they_are_parsed(tmp_path):
    dataset = bf.Dataset.open(write_folder(tmp_path, [numbered(7)]))
    batches = list(dataset.bucket_by_length("tags", [1, 2], 2).parse(lists="padded"))
    assert [batch["id"].tolist() for batch in batches] == [[0, 3], [1, 4], [2, 5], [6]]
    assert [batch["tags"].shape for batch in batches] == [(2, 0), (2, 1), (2, 2), (1, 0)]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (("idz", [2], 2), 'no .idz.*"ids"'),
        (("n", [2], 2), "'n' is no list"),
        (("hot", [2], 2), "'hot' is no list"),
        (("ids", [3, 3], 2), "must rise"),
        (("ids", 3, 2), "a list of lengths"),
        (("ids", [2.5], 2), "whole number"),
        (("ids", [2], [2]), "each of the 2 buckets"),
        (("ids", [2], 0), "at least 1"),
    ],
)
def test_wrong_arguments_are_refused_at_once(dataset, arguments, problem):
    with pytest.raises(bf.UsageError, match=problem):
        dataset.parse(FEATURES).bucket_by_length(*arguments)


def test_batches_are_not_bucketed(dataset):
    with pytest.raises(bf.UsageError, match="Leave out the batch"):
        dataset.batch(2).parse(FEATURES).bucket_by_length("ids", [2], 2)


@pytest.mark.peers
@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("workers", [0, 2])
def test_ranks_take_equally_many_steps(dataset, workers):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed; run `make peers`")
    for drop_remainder in True, False:
        chain = dataset.parse(FEATURES, lists="ragged").bucket_by_length("ids", [1, 2, 8], 3, drop_remainder)
        loaders = (
            torch.utils.data.DataLoader(chain.to_torch(rank=rank, world_size=3), None, num_workers=workers)
            for rank in range(3)
        )
        ranks = list(map(numbers, loaders))
        assert len(set(map(len, ranks))) == 1
    assert sorted(n for batches in ranks for batch in batches for n in batch) == list(range(41))


@pytest.mark.peers
def test_random_buckets_are_those_of_tensorflow(tf, dataset):
    rng = random.Random(0)
    signature = {"n": tf.TensorSpec([], tf.int64), "ids": tf.TensorSpec([None], tf.int64)}
    rows = [{key: row[key] for key in signature} for row in ROWS]
    length = tf.autograph.experimental.do_not_convert(lambda row: tf.shape(row["ids"])[0])
    for trial in range(8):
        boundaries = sorted(rng.sample(range(1, 11), trial % 4 + 1))
        sizes = [rng.randrange(1, 7) for _ in range(len(boundaries) + 1)]
        drop_remainder = trial % 3 == 0
        theirs = tf.data.Dataset.from_generator(rows.__iter__, output_signature=signature)
        theirs = theirs.bucket_by_sequence_length(length, boundaries, sizes, drop_remainder=drop_remainder)
        ours = dataset.parse(FEATURES).bucket_by_length("ids", boundaries, sizes, drop_remainder)
        assert_same([{key: batch[key] for key in signature} for batch in ours], list(theirs))
        assert_same(list(ours), list(ours.to_tensorflow()))
    for key, boundaries in ("visits", [2]), ("grid", []):
        ours = dataset.parse(FEATURES, lists="padded").bucket_by_length(key, boundaries, 4)
        assert_same(list(ours), list(ours.to_tensorflow()))
