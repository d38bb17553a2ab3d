import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from beam_features.errors import DataSetExistsError, StorageError
from beam_features.storage.commit import commit
from tests.storage.jobs import Job, on_disk, read, tree


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def error_of(staged):
    try:
        commit(*staged)
    except StorageError as error:
        return error


def race(staged, seed):
    """Two commits without a lock, which take turns at random between file operations. Gives each one's error."""
    chance = random.Random(seed)
    rate, turns, done = chance.choice([0.1, 0.25, 0.5]), [threading.Semaphore(1), threading.Semaphore(0)], []
    mine = threading.local()

    def before(_):
        if not done and chance.random() < rate:
            turns[1 - mine.number].release()
            turns[mine.number].acquire()

    def run(number):
        mine.number = number
        turns[number].acquire()
        try:
            return error_of(staged[number])
        finally:
            done.append(number)
            turns[1 - number].release()

    with on_disk(before, like_a_bucket=True), ThreadPoolExecutor(2) as pool:
        return list(pool.map(run, range(2)))


@pytest.mark.parametrize("shards", [2, 1], ids=["the same names", "other names"])
def test_jobs_that_race_without_a_lock_never_leave_a_mix(shards, tmp_path):
    old, jobs, repair = Job("old", 1), (Job("one", 2), Job("two", shards)), Job("fix", 1)
    repair.run(tmp_path / "wanted")
    root, winners = tmp_path / "out", set()
    for seed in range(60):
        old.run(root)
        errors = race([job.stage(root) for job in jobs], seed)
        found = read(root)
        if succeeded := [job for job, error in zip(jobs, errors, strict=True) if not error]:
            assert [found] == [job.records() for job in succeeded], seed
            winners.update(succeeded)
        else:
            assert found == old.records() or "was interrupted" in found, seed
        repair.run(root)
        assert tree(root) == tree(tmp_path / "wanted"), seed
    assert winners == set(jobs)


def test_two_copies_of_the_final_step_at_once_leave_the_new_data(tmp_path):
    job = Job("new")
    for seed in range(60):
        Job("old", 1).run(tmp_path)
        assert race([job.stage(tmp_path)] * 2, seed) == [None, None], seed
        assert read(tmp_path) == job.records(), seed


@pytest.mark.parametrize("if_exists", ["overwrite", "error"])
def test_of_jobs_that_race_on_a_disk_one_wins_and_the_others_are_told(if_exists, tmp_path):
    jobs = [Job(f"job{number}", number, if_exists=if_exists) for number in range(1, 5)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        errors = list(pool.map(error_of, [job.stage(tmp_path) for job in jobs]))
    assert [read(tmp_path)] == [job.records() for job, error in zip(jobs, errors, strict=True) if not error]
    for error in filter(None, errors):
        assert isinstance(error, DataSetExistsError) if if_exists == "error" else "Another job" in str(error)
    assert not (tmp_path / "_staging").exists()
