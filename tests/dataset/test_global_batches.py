import json
import pickle
import shutil
import threading
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beam_features as bf
from beam_features.dataset import global_batches
from beam_features.dataset.lanes import EpochPlan
from beam_features.dataset.progress import ResumableChain
from beam_features.dataset.step import Share
from beam_features.storage.blocks import StoredBlock
from tests.dataset.folders import flip, joined, numbered, tfrecord, write_folder

ALONE = Share(1, 0)
uneven = pytest.mark.filterwarnings("ignore:.*cannot share")


def counted(folder, *shards, **options):
    """Each record is its own position, as text."""
    return write_folder(folder, [[b"%d" % number for number in shard] for shard in shards], schema=None, **options)


def numbers(batches):
    return [list(map(int, batch)) for batch in batches]


def by_workers(chain, workers, rank=ALONE):
    """The elements in the order in which a loader takes them from its workers."""
    resumable = ResumableChain(chain._step)
    each = [resumable.beginning(0, 0, 0, rank, Share(workers, worker)) for worker in range(workers)]
    given = [list(resumable.elements(progress, rank)) for progress in each]
    return [given[step % workers][step // workers] for step in range(sum(map(len, given)))]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Enough blocks for two tracks."""
    return counted(tmp_path_factory.mktemp("large"), range(7001), [], range(7001, 10_500), per_block=20)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("kinds")
    counted(root / "day-1", range(3), range(3, 400), per_block=9, compression="none", format="recordio")
    counted(root / "day-2", range(400, 401))
    counted(root / "day-3", range(401, 700), per_block=250)
    counted(root / "day-4", range(700, 1000), per_block=13)
    counted(root / "zlib", range(1000), compression="deflate")
    (root / "plain.tfrecord").write_bytes(b"".join(tfrecord(b"%d" % number) for number in range(1000)))
    return [root / "day-*", root / "zlib", root / "plain.tfrecord"]


@pytest.fixture
def fetched(monkeypatch):
    blocks = []
    fetch = StoredBlock.fetch
    monkeypatch.setattr(StoredBlock, "fetch", lambda block: blocks.append(block) or fetch(block))
    return blocks


@uneven
@settings(max_examples=8)
@given(st.integers(0, 2), st.integers(20, 400), st.integers(1, 5), st.integers(1, 3), st.integers(-2, 9), st.data())
def test_a_step_is_the_same_for_any_ranks_workers_and_start(folders, kind, size, ranks, workers, seed, data):
    dataset = bf.Dataset.open(folders[kind])
    steps = 1000 // size
    whole = numbers(dataset.global_batches(size, seed=seed, epochs=2))
    for epoch in whole[:steps], whole[steps:]:
        assert len({number for batch in epoch for number in batch}) == steps * size
    start = data.draw(st.integers(0, 2 * steps))
    chain = dataset.global_batches(size, seed=seed, epochs=2, start=start)
    slices = [numbers(by_workers(chain, workers, Share(ranks, rank))) for rank in range(ranks)]
    assert [joined(parts) for parts in zip(*slices, strict=True)] == whole[start:]
    assert {len(part) for rank in slices for part in rank} <= {size // ranks, -(-size // ranks)}
    assert len(chain) == 2 * steps - start


@pytest.mark.parametrize(("size", "ranks", "workers"), [(1, 1, 3), (6, 2, 4), (128, 4, 3), (1000, 1, 1)])
def test_the_same_holds_for_the_smallest_and_largest_sizes(folders, size, ranks, workers):
    dataset = bf.Dataset.open(folders[0])
    whole = numbers(dataset.global_batches(size))
    assert len(set(joined(whole))) == 1000 // size * size
    chains = [dataset.global_batches(size, rank=rank, world_size=ranks) for rank in range(ranks)]
    slices = [numbers(by_workers(chain, workers)) for chain in chains]
    assert [joined(parts) for parts in zip(*slices, strict=True)] == whole


def test_the_order_that_checkpoints_count_on_stays(large, folders):
    """These numbers pin the order, and have no other source."""
    steps = [bf.Dataset.open(path).global_batches(4, seed=1, epochs=None, start=10**9) for path in (large, folders[1])]
    assert [numbers(islice(chain, 1)) for chain in steps] == [[[783, 7617, 9080, 4144]], [[715, 434, 360, 830]]]


def test_each_seed_and_epoch_has_its_own_order_and_remainder(folders):
    for path in folders[:2]:
        dataset = bf.Dataset.open(path)
        epochs = [np.ravel(numbers(dataset.global_batches(300, seed=seed, epochs=2))) for seed in (1, 2)]
        dropped = [frozenset(range(1000)) - set(epoch) for both in epochs for epoch in np.split(both, 2)]
        assert len(set(dropped)) == 4
        assert all(len({number // 100 for number in left}) == 10 for left in dropped)


def test_ranks_and_workers_fetch_only_their_part_of_the_blocks(large, fetched):
    dataset = bf.Dataset.open(large)
    list(dataset.global_batches(128))
    assert len(fetched) == len(set(fetched)) <= 526
    fetched.clear()
    for rank in 0, 1:
        by_workers(dataset.global_batches(128), 2, Share(2, rank))
    assert len(fetched) <= 526 + 128  # A block that two of the 128 lanes share is fetched by both.


def test_a_late_start_fetches_what_is_left_and_one_block_for_each_lane(large, fetched):
    dataset = bf.Dataset.open(large)
    late = numbers(dataset.global_batches(128, start=74))
    wanted = {number // 20 if number < 7001 else 351 + (number - 7001) // 20 for batch in late for number in batch}
    assert len(wanted) <= len(fetched) <= 8 * 128 // 20 + 2 * 128


def test_the_first_batch_fetches_little_more_than_a_block_for_each_lane(large, fetched):
    next(iter(bf.Dataset.open(large).global_batches(128)))
    assert 64 <= len(fetched) <= 2 * 128 + 64


def test_blocks_are_fetched_side_by_side(large, monkeypatch):
    together = threading.Barrier(4, timeout=30)
    waiting = iter(range(4))
    fetch = StoredBlock.fetch

    def when_four_ask(block):
        if next(waiting, None) is not None:
            together.wait()
        return fetch(block)

    monkeypatch.setattr(StoredBlock, "fetch", when_four_ask)
    assert len(next(iter(bf.Dataset.open(large).global_batches(128)))) == 128


@pytest.mark.parametrize("classes", [2, 10])
def test_sorted_files_are_mixed_as_well_as_by_a_permutation(large, classes):
    def imbalance(batches):
        shares = [np.bincount(batch * classes // 10_500, minlength=classes) / len(batch) for batch in batches]
        return np.abs(np.array(shares) - 1 / classes).sum(1).mean()

    ours = np.array(numbers(bf.Dataset.open(large).global_batches(128, seed=3)))
    permuted = np.random.default_rng(0).permutation(10_500)[: ours.size].reshape(ours.shape)
    assert imbalance(ours) < imbalance(permuted)
    assert imbalance(ours[:, :32]) < imbalance(permuted[:, :32])  # The slice of the first of four ranks.


@pytest.mark.parametrize("files", [32, 64, 128, 256])
def test_files_that_are_each_sorted_do_not_fall_in_step_with_the_lanes(files):
    """The first half of each file has one label, and the second half another."""
    for seed in range(3):
        plan = EpochPlan([100] * 4096, 128, seed, 0)
        labels = [plan.pieces(0, lane)[0].block * 2 * files // 4096 % 2 for lane in range(32)]
        assert min(Counter(labels)[label] for label in (0, 1)) >= 6


def test_damage_is_an_error_at_its_step(tmp_path):
    dataset = bf.Dataset.open(counted(tmp_path, range(400)))
    flip(tmp_path / "part-00000-of-00001", 1000)
    with pytest.raises(bf.FormatError, match="part-00000-of-00001, record"):
        list(dataset.global_batches(100))


def test_unequal_slices_come_with_a_warning(folders):
    with pytest.warns(bf.BeamFeaturesWarning, match="each gets 33 or 34"):
        bf.Dataset.open(folders[0]).global_batches(100, rank=0, world_size=3)


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda data: data.global_batches(1001), "has 1,000 records, too few"),
        (lambda data: data.global_batches(0), "size must be at least 1"),
        (lambda data: data.global_batches(100, seed=None), "seed must be a whole number"),
        (lambda data: data.global_batches(100, start=11), "ends after 10 steps"),
        (lambda data: data.global_batches(2, rank=0, world_size=3), "too small for 3 ranks"),
        (lambda data: data.global_batches(2, rank=2, world_size=2), "below world_size"),
        (lambda data: data.global_batches(2, rank=0), "both rank and world_size"),
        (lambda data: data.shuffle(5).global_batches(2), "straight after"),
        (lambda data: data.shuffle_blocks().global_batches(2), "straight after"),
        (lambda data: data.global_batches(2).map(len).repeat(), "Pass epochs"),
        (lambda data: data.global_batches(2).partition(2, 0), "divides each batch"),
        (lambda data: data.global_batches(2).shard(2, 0), "divides each batch"),
        (lambda data: len(data.global_batches(2, epochs=None)), "an end"),
    ],
)
def test_what_cannot_be_is_refused(folders, make, problem):
    with pytest.raises(bf.UsageError, match=problem):
        make(bf.Dataset.open(folders[1]))


def test_skipped_damage_and_large_files_without_an_index_are_sent_to_convert(folders, monkeypatch):
    monkeypatch.setattr(global_batches, "_MOST_UNINDEXED_BYTES", 1000)
    for dataset in bf.Dataset.open(folders[0], skip_damaged=True), *map(bf.Dataset.open, folders[1:]):
        with pytest.raises(bf.UsageError, match="beam-features convert"):
            dataset.global_batches(10)


def test_the_batches_are_parsed_and_survive_pickling(tmp_path):
    chain = bf.Dataset.open(write_folder(tmp_path, [numbered(300)])).global_batches(100)
    parsed = pickle.loads(pickle.dumps(chain.parse()))
    stored = {record: number for number, record in enumerate(numbered(300))}
    assert [batch["id"].tolist() for batch in parsed] == [[stored[record] for record in batch] for batch in chain]


def state_after(chain, steps):
    resumable = ResumableChain(chain._step)
    progress = resumable.beginning(0, 0, 0, ALONE, ALONE)
    list(islice(resumable.elements(progress, ALONE), steps))
    return json.loads(json.dumps(resumable.to_state(progress)))


def test_a_state_resumes_a_copy_of_the_data_with_other_ranks_and_workers(folders, tmp_path):
    chain = bf.Dataset.open(folders[1]).global_batches(100, epochs=2)
    copy = bf.Dataset.open(shutil.copytree(folders[1], tmp_path / "copy")).global_batches(100, epochs=2)
    resumable = ResumableChain(copy._step)
    progress = resumable.resumed(resumable.from_state(state_after(chain, 7)), Share(2, 1), Share(3, 2))
    assert numbers(resumable.elements(progress, Share(2, 1))) == [batch[50:] for batch in numbers(chain)[9::3]]


def test_a_state_of_anything_else_is_refused(tmp_path):
    dataset = bf.Dataset.open(counted(tmp_path / "a", range(10, 30), compression="none"))
    alike = bf.Dataset.open(counted(tmp_path / "b", range(30, 50), compression="none"))
    state = state_after(dataset.global_batches(4, seed=1), 2)
    for chain, saved, problem in [
        (alike.global_batches(4, seed=1), state, "other data"),
        (dataset.global_batches(4, seed=2), state, "another seed"),
        (dataset.global_batches(5, seed=1), state, "other sizes"),
        (dataset.shuffle(4).batch(4), state_after(dataset.shuffle(4).batch(4), 1), "another seed"),
        (dataset.global_batches(4, seed=1), state | {"version": 2}, "version 2"),
        (dataset.global_batches(4, seed=1), state | {"step": "2"}, "not what state_dict gives"),
        (dataset.global_batches(4, seed=1), {"_snapshot": state}, "not what state_dict gives"),
    ]:
        with pytest.raises(bf.UsageError, match=problem):
            ResumableChain(chain._step).from_state(saved)
