import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from beam_features import files
from beam_features.errors import DataSetExistsError, StorageError
from beam_features.storage.commit import begin
from beam_features.storage.staging import Staging
from tests.storage.jobs import Job, read
from tests.storage.racing import LATE_DELETE, ROOT, SPLITS, JobRace, PeriodRace, race_of_jobs, race_of_periods, search
from tests.storage.simulation import Bucket, in_place_of_all_stores, killing_at, stalling_at


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def at_every_request(race_under, policy):
    """The outcome of each race in which the policy meets another request."""
    for request in itertools.count(1):
        race = race_under(policy(request))
        outcome = race.run()
        if all(actor.requests < request for actor in race.scheduler.actors):
            return
        yield outcome


def test_random_schedules_of_jobs_and_of_periods_lose_nothing():
    assert search(race_of_jobs, range(60))["one job won whole"] > 30
    assert search(race_of_periods, range(8))["a run was refused"]


def test_rare_schedules_lose_nothing():
    """Duplicates that see a rival's commit before and after its manifest; a takeover of a period; late deletes."""
    assert race_of_jobs(6217) == "one job won whole"
    assert race_of_jobs(1255) == LATE_DELETE
    assert race_of_periods(430) == "a run was refused"


@pytest.mark.peers
def test_many_more_schedules_lose_nothing():
    assert search(race_of_jobs, range(60, 2060))["one job won whole"] > 1000
    assert search(race_of_periods, range(8, 308))["none was refused"]


class DuplicateRace(JobRace):
    """The policy sees only the two attempts of the commit step."""

    def _start(self, job):
        with self.scheduler.paused():
            staged = job.stage(ROOT)
        self.stagings[job] = staged.staging
        self.versions[job] = staged.version
        self.scheduler.add(lambda: self.commit(staged), job)
        return self.commit(staged)


def released_commit(commit):
    """The steps of format version 1, but for its journal, which only readers look at."""
    (draft,) = commit.drafts.values()
    made = {**draft.sidecars, "_manifest.json": draft.manifest.to_json().encode()}
    staged = {**draft.staged, **{name: commit.staging.write(content) for name, content in made.items()}}
    try:
        if not commit.staging.paths().isdisjoint(file.path for file in draft.staged.values()):
            files.delete([f"{ROOT}/_manifest.json"])
            for name, file in staged.items():
                if files.stat(file.path):
                    files.rename([(file.path, f"{ROOT}/{name}")])
    except StorageError:
        return None
    commit.staging.discard()
    return commit.staging.run


def test_the_search_finds_that_a_late_duplicate_deletes_the_manifest_without_conditional_writes():
    def outcomes(**commit):
        return at_every_request(lambda policy: DuplicateRace(Job("old"), [Job("new")], policy, **commit), stalling_at)

    assert set(outcomes()) == {"one job won whole"}
    with pytest.raises(AssertionError, match="a committed data set was lost"):
        list(outcomes(commit=released_commit))


def test_only_a_delete_that_stalls_across_a_later_commit_harms_it_and_opening_tells():
    def outcomes(shards):
        jobs = [Job("one", 2), Job("two", shards)]
        return list(at_every_request(lambda policy: JobRace(Job("old", 1), jobs, policy), stalling_at))

    found = outcomes(1)  # The later job writes the name that the stalled one deletes.
    assert found.count(LATE_DELETE) == 1 and set(found) == {LATE_DELETE, "one job won whole"}


@pytest.mark.peers
@pytest.mark.parametrize("policy", [stalling_at, killing_at])
def test_splits_and_periods_bear_a_stall_or_a_kill_at_every_request(policy):
    jobs = [Job("one", 1, SPLITS), Job("two", 1, SPLITS)]
    assert set(at_every_request(lambda one: JobRace(Job("old", 1, SPLITS), jobs, one), policy)) == {"one job won whole"}
    for runs in [("2", "b"), ("3", "c")], [("1", "b"), ("1", "c")], [("2", "b")]:
        runs = [(*run, "overwrite") for run in runs]
        assert len(list(at_every_request(lambda one: PeriodRace(runs, one), policy))) > 40  # noqa: B023


class Careless(Bucket):
    def swap(self, path, old, content):
        self._set(path, content)
        return True

    withdraw = swap


def test_a_store_that_ignores_conditions_takes_a_first_write_but_no_overwrite():
    with in_place_of_all_stores(Careless()) as bucket:
        Job("old").run(ROOT)
        before = dict(bucket.objects)
        with pytest.raises(StorageError, match="without conditional writes"):
            begin(ROOT, None, "overwrite")
        assert bucket.objects == before
        assert read(ROOT) == Job("old").records()


def error_of(commit):
    try:
        commit.run()
    except StorageError as error:
        return error


def check_that_one_wins(root, jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        errors = list(pool.map(error_of, [job.stage(root) for job in jobs]))
    assert [read(root)] == [job.records() for job, error in zip(jobs, errors, strict=True) if not error]
    for error in filter(None, errors):
        assert isinstance(error, DataSetExistsError) or "Another job" in str(error)
    assert not files.walk(f"{root}/_staging")
    return errors.index(None)


@pytest.mark.parametrize("if_exists", ["overwrite", "error"])
def test_of_jobs_that_race_on_a_disk_one_wins_and_the_others_are_told(if_exists, tmp_path):
    check_that_one_wins(tmp_path, [Job(f"job{number}", number, if_exists=if_exists) for number in range(1, 5)])


def test_a_job_that_starts_frees_the_room_of_dead_runs_but_not_of_live_ones(tmp_path):
    live = Staging(str(tmp_path))
    kept = live.write(b"rows").path
    Staging(str(tmp_path)).write(b"rows")
    assert len(files.walk(str(tmp_path))) == 2
    begin(str(tmp_path), None, "error")
    assert [file.path for file in files.walk(str(tmp_path)).values()] == [kept]
