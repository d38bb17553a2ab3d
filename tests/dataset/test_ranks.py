"""What `to_torch` asks of a plain chain on several ranks. No PyTorch is needed for that."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import beam_features as bf
from beam_features.dataset.equal_steps import warn_of_unequal_steps
from beam_features.dataset.progress import ResumableChain
from beam_features.dataset.step import Share
from tests.dataset.folders import numbered, tfrecord, write_folder

RECORDS = [b"%03d" % number for number in range(300)]


def given_to(chain, rank=(1, 0), worker=(1, 0), epoch=0, lap=0):
    resumable = ResumableChain(chain._step)
    progress = resumable.beginning(epoch, lap, lap, Share(*rank), Share(*worker))
    return resumable.elements(progress, Share(*rank))


def by_rank(chain, ranks, workers=1, **when):
    return [
        [element for worker in range(workers) for element in given_to(chain, (ranks, rank), (workers, worker), **when)]
        for rank in range(ranks)
    ]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    (root / "plain.tfrecord").write_bytes(b"".join(map(tfrecord, RECORDS)))
    return [
        bf.Dataset.open(write_folder(root / "blocks", [RECORDS[:77], RECORDS[77:]], per_block=50)),
        bf.Dataset.open(write_folder(root / "one", [RECORDS], per_block=300)),
        bf.Dataset.open(root / "plain.tfrecord"),
        bf.Dataset.of(RECORDS),
    ]


def test_one_row_over_gives_no_rank_a_step_more(tmp_path):
    dataset = bf.Dataset.open(write_folder(tmp_path, [[b""] * 4097], per_block=1000))
    sizes = [sorted(map(len, batches)) for batches in by_rank(dataset.batch(256), 2, 2)]
    assert sizes == [[170, 171, 171, *[256] * 6], [1, *[256] * 8]]


BEFORE = [
    lambda data: data,
    lambda data: data.shuffle(30).prefetch(),
    lambda data: data.repeat(3),
    lambda data: data.take(201),
    lambda data: data.shard(7, 3),
    lambda data: data.partition(7, 3),
    lambda data: data.filter(lambda record: record < b"100" or record.endswith((b"1", b"7", b"8"))),
]


@given(st.integers(0, 3), st.sampled_from(BEFORE), st.integers(2, 4), st.integers(1, 2), st.integers(0, 3), st.data())
def test_ranks_take_equal_steps_and_each_row_comes_once(sources, kind, before, ranks, workers, epoch, data):
    rows = before(sources[kind])
    expected = sorted(rows)
    size = max(5, len(expected) // (ranks * workers * data.draw(st.integers(1, 5))))
    batches = by_rank(rows.batch(size), ranks, workers, epoch=epoch)
    assert len(set(map(len, batches))) == 1
    assert sorted(record for rank in batches for batch in rank for record in batch) == expected
    assert all(0 < len(batch) <= size for rank in batches for batch in rank)
    full = by_rank(rows.batch(size, drop_remainder=True), ranks, workers, epoch=epoch)
    assert len(set(map(len, full))) == 1
    assert all(len(batch) == size for rank in full for batch in rank)


@pytest.mark.parametrize(
    "batched",
    [
        lambda data: data.parse().batch(8),
        lambda data: data.parse().padded_batch(8),
        lambda data: data.parse().dynamic_padded_batch(8),
        lambda data: data.parse().filter(lambda row: row["id"] > 9).batch(8),
        lambda data: data.parse().filter(lambda row: row["id"] > 9).padded_batch(8),
        lambda data: data.parse().map(dict).batch(8),
    ],
)
def test_so_do_parsed_and_padded_batches(tmp_path, batched):
    chain = batched(bf.Dataset.open(write_folder(tmp_path, [numbered(33)])))
    first, second = by_rank(chain, 2)
    assert len(first) == len(second) == 3
    assert sorted(n for batch in first + second for n in batch["id"]) == [n for batch in chain for n in batch["id"]]


def test_nothing_without_an_end_is_counted(sources):
    for chain in sources[0].filter(bool).repeat(), bf.Dataset.of(itertools.count()):
        assert len(next(given_to(chain.batch(4), (2, 1)))) == 4


def test_steps_that_cannot_be_made_equal_come_with_a_warning():
    chain = bf.Dataset.of(range(5))._step
    resumable = ResumableChain(chain)
    run = resumable.run(resumable.beginning(0, 0, 0, Share(2, 0), Share(1, 0)), Share(2, 0))
    with pytest.warns(bf.BeamFeaturesWarning, match="different numbers of elements"):
        warn_of_unequal_steps(chain, run)


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize("then", [lambda data: data, lambda data: data.shuffle(9)])
def test_a_rank_sees_other_rows_in_each_epoch(sources, kind, then):
    epochs = [by_rank(then(sources[kind]), 2, 2, lap=lap) for lap in range(5)]
    assert all(sorted(first + second) == RECORDS for first, second in epochs)
    seen = [set(first) for first, _ in epochs]
    assert all(len(now - before) > 75 for before, now in itertools.pairwise(seen))
    assert set().union(*seen) == set(RECORDS)
    assert set(by_rank(then(sources[kind]), 2, epoch=3)[0]) == seen[3]
    assert set(list(given_to(then(sources[kind]).repeat(2), (2, 0)))[150:]) == seen[1]


def test_a_rank_keeps_its_rows_where_the_order_is_not_to_change(sources):
    chain = sources[0].shuffle(9, seed=1, reshuffle_each_iteration=False)
    assert by_rank(chain, 2) == by_rank(chain, 2, lap=1) == by_rank(chain, 2, epoch=2)


@pytest.mark.parametrize("count", [None, 2])
def test_an_epoch_of_repeat_is_one_of_its_passes(sources, count):
    def shuffled():
        return sources[0].shuffle_blocks(2).shuffle(40, seed=1)

    passes = list(shuffled().repeat(4))
    for epoch in 0, 1, 2:
        assert (
            list(itertools.islice(given_to(shuffled().repeat(count), epoch=epoch), 600)) == passes[300 * epoch :][:600]
        )
    assert list(given_to(shuffled().repeat(2), lap=1)) == passes[600:]
