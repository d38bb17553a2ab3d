"""A trainer reads a store without Beam, also in processes that it forks."""

import subprocess
import sys

import pytest

import beam_features as bf
from tests.storage.jobs import Job

pytestmark = pytest.mark.peers

# As a DataLoader does: the data set is opened once, and each epoch forks its workers anew.
TRAINER = """
import multiprocessing, sys
import beam_features as bf

def share(part):
    return list(dataset.shard(2, part))

dataset = bf.Dataset.open(sys.argv[1])
for epoch in range(2):
    whole = list(dataset)
    with multiprocessing.get_context("fork").Pool(2) as workers:
        first, second = workers.map(share, [0, 1])
    assert sorted(first + second) == whole
    print(len(whole))
assert "apache_beam" not in sys.modules
"""


def test_a_store_is_read_without_beam_and_after_a_fork(root):
    Job("new").run(root)
    done = subprocess.run([sys.executable, "-c", TRAINER, root], capture_output=True, text=True, timeout=120)
    assert (done.stderr, done.stdout) == ("", "6\n6\n")


@pytest.mark.parametrize("scheme", ["s3"])
def test_the_workers_of_a_data_loader_read_a_store(root):
    torch = pytest.importorskip("torch")
    Job("new").run(root)
    loader = torch.utils.data.DataLoader(bf.Dataset.open(root).to_torch(), batch_size=None, num_workers=2, timeout=120)
    assert sorted(loader) == sorted(loader) == Job("new").records()


def test_tensorflow_gets_the_records_of_a_store_that_it_cannot_reach(root, tf):
    Job("new").run(root)
    for path in root, f"{root}/part-*":
        batches = bf.Dataset.open(path).repeat(2).batch(4).to_tensorflow()
        assert [record for batch in batches for record in batch.numpy()] == Job("new").records() * 2
