"""Steps, states and windows in PyTorch's and torchdata's own loaders, and in TensorFlow."""

import io
from itertools import islice

import numpy as np
import pytest

import beam_features as bf
from tests.dataset.folders import joined, numbered, write_folder
from tests.dataset.test_follow import window
from tests.parsing.comparing import assert_same

pytestmark = [
    pytest.mark.peers,
    pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:'set_vital' is deprecated"),
]
ID = {"id": bf.FixedLengthFeature("id", [], np.int64)}


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed; run `make peers`")


@pytest.fixture(scope="module")
def stateful(torch):
    module = pytest.importorskip("torchdata.stateful_dataloader", reason="torchdata is not installed; run `make peers`")
    return lambda dataset, **options: module.StatefulDataLoader(dataset, batch_size=None, **options)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return bf.Dataset.open(write_folder(tmp_path_factory.mktemp("data"), [numbered(401)]))


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


def loaded(torch, dataset, workers=0, **options):
    return ids(torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=workers, **options))


def through_a_file(torch, state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("workers", [0, 3])
def test_a_loader_gives_the_steps_in_order(torch, dataset, workers):
    chain = dataset.global_batches(64, epochs=2, start=5).parse(ID)
    steps = chain.to_torch(rank=1, world_size=2)
    assert loaded(torch, steps, workers) == [batch[32:] for batch in ids(chain)]
    assert len(torch.utils.data.DataLoader(steps, batch_size=None)) == 7


def test_set_epoch_chooses_an_epoch_of_global_batches(torch, dataset):
    steps = dataset.global_batches(64).parse(ID).to_torch()
    steps.set_epoch(2)
    assert loaded(torch, steps, 2) == ids(dataset.global_batches(64, epochs=3, start=12).parse(ID))


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 3, "persistent_workers": True}])
def test_a_stateful_loader_resumes_twice_and_with_other_ranks(torch, stateful, dataset, options):
    def loader(rank, ranks):
        chain = dataset.global_batches(64, seed=1, epochs=3).parse(ID).prefetch()
        return stateful(chain.to_torch(rank=rank, world_size=ranks), **options)

    whole = ids(dataset.global_batches(64, seed=1, epochs=3).parse(ID))
    first, second, third = loader(0, 2), loader(3, 4), loader(0, 1)
    assert ids(islice(first, 7)) == [batch[:32] for batch in whole[:7]]
    second.load_state_dict(through_a_file(torch, first.state_dict()))
    assert ids(islice(second, 4)) == [batch[48:] for batch in whole[7:11]]
    third.load_state_dict(through_a_file(torch, second.state_dict()))
    assert ids(third) == whole[11:]
    assert ids(third) == whole


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_resumes_a_plain_chain_in_its_epoch(stateful, dataset, workers):
    def loader():
        chain = dataset.shuffle(50, seed=1).batch(32).parse(ID)
        return stateful(chain.to_torch(rank=1, world_size=2), num_workers=workers)

    unbroken, broken, resumed = loader(), loader(), loader()
    epochs = [ids(unbroken) for _ in range(3)]
    ids(broken)
    ids(islice(broken, 3))
    resumed.load_state_dict(broken.state_dict())
    assert [ids(resumed), ids(resumed)] == [epochs[1][3:], epochs[2]]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_refuses_the_state_of_another_seed(stateful, dataset, workers):
    first, second = (
        stateful(dataset.global_batches(64, seed=n).parse(ID).to_torch(), num_workers=workers) for n in (1, 2)
    )
    next(iter(first))
    second.load_state_dict(first.state_dict())
    with pytest.raises(bf.UsageError, match="another seed"):
        ids(second)


def test_the_state_of_a_pass_without_workers_resumes_any_number_of_them(torch, dataset):
    chain = dataset.global_batches(64, epochs=2).parse(ID)
    first, second = chain.to_torch(), chain.to_torch()
    ids(islice(first, 5))
    second.load_state_dict(first.state_dict())
    assert len(second) == 7
    assert loaded(torch, second, 3) == ids(chain)[5:]
    with pytest.raises(bf.UsageError, match="only they know"):
        second.state_dict()


def test_two_ranks_of_two_workers_take_equal_steps_and_other_rows_in_each_epoch(torch, dataset):
    ranks = [dataset.shuffle(9).batch(50).parse(ID).to_torch(rank=rank, world_size=2) for rank in (0, 1)]
    seen = []
    for _ in range(2):
        first, second = (loaded(torch, rank, 2) for rank in ranks)
        assert len(first) == len(second) == 5
        assert sorted(joined(first + second)) == list(range(401))
        seen.append(set(joined(first)))
    assert len(seen[1] - seen[0]) > 100


def test_a_look_by_one_rank_alone_leaves_the_shares_apart(torch, dataset):
    ranks = [dataset.shuffle(9).batch(50).parse(ID).to_torch(rank=rank, world_size=2) for rank in (0, 1)]
    next(iter(ranks[0]))
    assert sorted(joined(ids(ranks[0]) + ids(ranks[1]))) == list(range(401))


def test_set_epoch_finds_the_second_pass_of_repeat_with_workers(torch):
    def chain():
        return bf.Dataset.of(bf.Dataset.of(range(20)).shuffle(20, seed=1))

    def first(count, data):
        return list(islice(torch.utils.data.DataLoader(data, batch_size=None, num_workers=2), count))

    passes = first(40, chain().repeat().to_torch())
    resumed = chain().repeat().to_torch()
    resumed.set_epoch(1)
    once = chain().to_torch()
    assert passes[:20] != passes[20:] == first(20, resumed)
    assert first(20, once) + first(20, once) == passes


def test_global_batches_reach_tensorflow(tf, dataset):
    chain = dataset.global_batches(64, epochs=2, start=3, rank=1, world_size=2).parse()
    assert_same(list(chain), list(chain.to_tensorflow()))
    assert len(chain.to_tensorflow()) == 9
    assert len(list(dataset.global_batches(200, epochs=None).to_tensorflow().take(5))) == 5


def test_windows_reach_pytorch_and_tensorflow(torch, tf, tmp_path):
    window(tmp_path, 0, numbered(3))
    window(tmp_path, 5, [])
    chains = [each.batch(2).parse() for _, each in bf.Dataset.follow(tmp_path, idle_seconds=0)]
    assert [loaded(torch, chain.to_torch()) for chain in chains] == [[[0, 1], [2]], []]
    assert [ids(chain.to_tensorflow().map(lambda b: {"id": b["id"]}).as_numpy_iterator()) for chain in chains] == [
        [[0, 1], [2]],
        [],
    ]
