"""Two commits to one folder, in every order in which one can overtake the other and be overtaken again."""

import itertools
import os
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


class Race:
    """The first commit runs up to its pause, the second up to its own, the first to its end, and then the second."""

    def __init__(self, staged, pauses):
        self.paused, self._left = [False, False], list(pauses)
        self._second_waits, self._first_is_done = threading.Event(), threading.Event()
        self._staged, self._first = staged, threading.current_thread()
        with ThreadPoolExecutor(1) as self._pool, on_disk(self._before, like_a_bucket=True):
            self._second = None
            try:
                first = error_of(staged[0])
            finally:
                self._first_is_done.set()
            self.errors = [first, self._second.result() if self._second else error_of(staged[1])]

    def _before(self, operation):
        who = int(threading.current_thread() is not self._first)
        if operation in ("create", "close") or self._first_is_done.is_set():
            return
        self._left[who] -= 1
        if self._left[who] != -1:
            return
        self.paused[who] = True
        if who:
            self._second_waits.set()
            self._first_is_done.wait()
        else:
            self._second = self._pool.submit(error_of, self._staged[1])
            self._second.add_done_callback(lambda _: self._second_waits.set())
            self._second_waits.wait()


def races(tmp_path, stage):
    for first in itertools.count():
        for second in itertools.count():
            root = tmp_path / f"{first}-{second}"
            Job("old", 1).run(root)
            race = Race(stage(root), (first, second))
            yield root, race.errors
            if not race.paused[1]:
                break
        if not race.paused[0]:
            return


@pytest.mark.parametrize("shards", [2, 1], ids=["the same names", "other names"])
def test_jobs_that_race_without_a_lock_never_leave_a_mix_that_passes(shards, tmp_path):
    jobs, repair = (Job("one", 2), Job("two", shards)), Job("fix", 1)
    repair.run(tmp_path / "wanted")
    winners = set()
    for root, errors in races(tmp_path, lambda root: [job.stage(root) for job in jobs]):
        found = read(root)
        if isinstance(found, list):
            assert found in [job.records() for job in (*jobs, Job("old"))]
            winners.add(found[0][:3])
        else:
            assert any(errors), f"{root}: both jobs report success, but {found}"
        repair.run(root)
        assert tree(root) == tree(tmp_path / "wanted"), root
    assert winners >= {b"one", b"two"}


def test_two_copies_of_the_final_step_at_once_leave_the_new_data(tmp_path):
    job = Job("new", 1)
    for root, errors in races(tmp_path, lambda root: [job.stage(root)] * 2):
        assert (read(root), errors) == (job.records(), [None, None]), root


@pytest.mark.parametrize("if_exists", ["overwrite", "error"])
def test_of_jobs_that_race_on_a_disk_one_wins_and_the_others_are_told(if_exists, tmp_path):
    jobs = [Job(f"job{number}", number, if_exists=if_exists) for number in range(1, 5)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        errors = list(pool.map(error_of, [job.stage(tmp_path) for job in jobs]))
    assert [read(tmp_path)] == [job.records() for job, error in zip(jobs, errors, strict=True) if not error]
    for error in filter(None, errors):
        assert isinstance(error, DataSetExistsError) if if_exists == "error" else "Another job" in str(error)
    assert not (tmp_path / "_staging").exists()
