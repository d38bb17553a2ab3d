"""One schedule of racing jobs on the simulated store, and all that must hold during and after it.

`python -m tests.storage.racing N` tries N schedules of jobs and N / 5 of periods.
"""

import random
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial

import beam_features as bf
from beam_features.batch.converting import batches_of
from beam_features.batch.part import HeldRows
from beam_features.beam.destination import Destination
from beam_features.engine.earlier import Earlier, EarlierFits
from beam_features.engine.fitting import Fit
from beam_features.engine.history import History
from beam_features.engine.in_memory import fit_in_memory
from beam_features.engine.policy import RowPolicy
from beam_features.errors import StorageError
from beam_features.storage.claim import StoredClaim
from beam_features.storage.commit import Commit, begin
from beam_features.storage.manifest import WITHDRAWN, Manifest
from beam_features.storage.options import SaveOptions
from beam_features.storage.staging import Staging
from beam_features.storage.survey import Folder
from tests.storage.jobs import Job, read
from tests.storage.simulation import Bucket, Scheduler, at_random, in_place_of_all_stores

ROOT = "sim://bucket/out"
SPLITS = ("train", "test")
LATE_DELETE = "a delete stalled across a later job's commit"
CLEAR_FAILURES = ("Another job", "already holds a data set", "split in another way", "Run it again")


# Before Python 3.12 such a property has one lock for all instances, which an actor would hold while it is stalled.
for member in (member for cls in (EarlierFits, Folder) for member in vars(cls).values()):
    if isinstance(member, cached_property):
        member.lock = nullcontext()


class JobRace:
    """Each job is committed by `attempts` duplicates of its last step, which all start once it has staged."""

    def __init__(self, old, jobs, policy, attempts=1, commit=Commit.run, chance=None):
        self.old = old
        self.jobs = jobs
        self.attempts = attempts
        self.commit = commit
        self.bucket = Bucket()
        self.scheduler = Scheduler(self.bucket, policy)
        if chance:
            self.bucket.loses_answer = lambda: chance.random() < 0.05
        self.stagings = {job: Staging(ROOT) for job in jobs}
        self.versions = {}
        self.claimants = []
        self.writers = {}
        self.harmed = set()

    def run(self):
        """Gives the kind of the outcome."""
        with in_place_of_all_stores(self.bucket):
            if self.old:
                self.old.run(ROOT)
            self.bucket.after_change = self._watch
            for job in self.jobs:
                self.scheduler.add(partial(self._start, job), job)
            self.scheduler.run()
            self.bucket.after_change = lambda *_: None
            outcome = self._judge()
            if outcome == LATE_DELETE:
                replace(self.claimants[-1], if_exists="overwrite").run(ROOT)
            repair = Job("fix", 1)
            repair.run(ROOT)
            assert read(ROOT) == repair.records()
            left = {path.removeprefix(ROOT) for path in self.bucket.objects if "/stream-" not in path}
            assert left <= {"/_claim.json", "/_index.json", "/_manifest.json", "/part-00000-of-00001.tfrecords"}
        return outcome

    def _start(self, job):
        staging = self.stagings[job]
        self.versions[job] = begin(ROOT, job.splits, job.if_exists, staging.run)
        if not self.versions[job]:
            return None
        step = partial(
            self.commit, Commit(staging, job.drafts(staging, staging.run), job.if_exists, self.versions[job])
        )
        for _ in range(self.attempts - 1):
            self.scheduler.add(step, job)
        return step()

    def _watch(self, path, old):
        if "/_staging/" in path:
            return
        job = self.scheduler.running.owner
        with self.scheduler.paused():
            if path.endswith("_claim.json"):
                claim = StoredClaim.find(ROOT).claim
                self.claimants += [job] if not claim.is_finished else []
            elif path in self.bucket.objects:
                self.writers[path] = job
            elif (
                old not in (None, WITHDRAWN)
                and self.claimants
                and self.writers.get(path) is self.claimants[-1] is not job
            ):
                self.harmed.add(self.claimants[-1])
            self._read()

    def _read(self):
        """Each folder gives all rows of one job or an error, and all folders that open are of the same job."""
        authors = set()
        for split in "", *SPLITS:
            found = read(f"{ROOT}/{split}" + ("/part-*" if self.scheduler.running.requests % 2 else ""))
            if isinstance(found, list):
                everyone = filter(None, [self.old, *self.jobs])
                whole = [job for job in everyone if split in job.splits and job.records(split) == found]
                assert whole, f"a reader got {found}"
                authors.update(whole)
        assert len(authors) <= 1, "one split is old and another new"

    def _holds(self, job):
        return all(read(f"{ROOT}/{split}") == job.records(split) for split in job.splits)

    def _judge(self):
        actors = self.scheduler.actors
        for error in filter(None, (actor.error for actor in actors)):
            if not (isinstance(error, StorageError) and any(words in str(error) for words in CLEAR_FAILURES)):
                raise error
        winners = {actor.owner for actor in actors if actor.result == self.stagings[actor.owner].run}
        assert len({self.versions[job] for job in winners}) == len(winners), "two jobs replaced one version"
        if len(self.jobs) == 1:
            assert not any(actor.error for actor in actors), "a duplicate failed the job"
        if self.harmed & set(self.claimants[-1:]):
            assert not self._holds(self.claimants[-1]), "opening does not see the harm"
            return LATE_DELETE
        last = self.claimants[-1] if self.claimants else next(iter(winners), None)
        if last is None:
            assert not self.old or self._holds(self.old), "the old data set was lost"
            is_excused = any(actor.was_killed for actor in actors) or self.old
            assert is_excused, "no job won"
            return "the folder stayed as it was"
        if last in winners or not all(actor.was_killed for actor in actors if actor.owner is last):
            assert self._holds(last), "a committed data set was lost"
            return "one job won whole"
        return "the winner was killed"


def race_of_jobs(seed):
    chance = random.Random(seed)

    def job(tag):
        splits = chance.choice([("",), ("",), SPLITS, SPLITS[:1]])
        return Job(tag, chance.randint(1, 2), splits, if_exists, bad_rows=chance.random() < 0.2)

    if_exists = chance.choice(["overwrite"] * 4 + ["error", "skip"])
    old = job("old") if if_exists == "overwrite" and chance.random() < 0.85 else None
    jobs = [job(tag) for tag in ("one", "two", "six")[: chance.choice([1, 2, 2, 2, 3])]]
    return JobRace(old, jobs, at_random(chance), chance.choice([1, 2]), chance=chance).run()


SPEC = bf.FeatureSpec().required("c", bf.Vocabulary()).required("x", bf.StandardScaler())


class PeriodRace:
    """Runs of an incremental job. Each is a period and a tag, which is its new label and sets its one number."""

    def __init__(self, runs, policy):
        self.runs = runs
        self.bucket = Bucket()
        self.scheduler = Scheduler(self.bucket, policy)
        self.fits = {}
        self.published = {}

    def run_period(self, period, tag, if_exists, attempts=1):
        history = History("sim://bucket/summaries", period, SPEC.plan)
        staging = Staging(f"{ROOT}/{period}")
        to = Destination(staging, SaveOptions(if_exists=if_exists), (), None, False, ledger=history.ledger)
        if not (version := to.begin()):
            return None
        rows = [HeldRows(list(batches_of([{"c": tag, "x": ord(tag)}])))]
        done = fit_in_memory(Fit(SPEC.plan, RowPolicy(), history=history), Earlier(None, history), rows)
        fitted = bf.FittedSpec(done.plan)
        self.fits[staging.run] = tag, fitted
        pending = done.saved_in(history, fitted.to_json())
        step = partial(to.commit, Job(tag, 1).drafts(staging, staging.run), version, pending)
        for _ in range(attempts - 1):
            self.scheduler.add(step, tag)
        step()
        return fitted

    def _watch(self, path, _):
        if path.endswith("/_manifest.json") and path in self.bucket.objects:
            with self.scheduler.paused():
                if manifest := Manifest.find(path.removesuffix("/_manifest.json")):
                    self.published[manifest.run] = self.fits[manifest.run]
        elif path.rpartition("/")[2] in ("1.json", "2.json", "3.json"):
            period = path[-6]
            tags = {tag for one, tag, *_ in self.runs if one == period} | ({"a"} if period == "1" else set())
            assert tags & {tag for tag, _ in self.published.values()}, "a period counts without a data set"

    def run(self):
        with in_place_of_all_stores(self.bucket):
            self.bucket.after_change = self._watch
            self.run_period("1", "a", "error")
            for run in self.runs:
                self.scheduler.add(partial(self.run_period, *run), run[1])
            self.scheduler.run()
            errors = [actor.error for actor in self.scheduler.actors if actor.error]
            for error in errors:
                if not (isinstance(error, StorageError) and any(w in str(error) for w in (*CLEAR_FAILURES, "is gone"))):
                    raise error
            stored = []
            for period, tag, *_ in sorted({run[0]: run for run in [("1", "a"), *self.runs]}.values()):
                self.run_period(period, tag, "skip")  # As a scheduler's retry would.
                stored.append(self.fits[Manifest.read(f"{ROOT}/{period}").run][0])
            last = self.run_period("4", "z", "error")
        mean = sum(map(ord, [*stored, "z"])) / (len(stored) + 1)
        assert abs(last.inverse("x", [0])[0] - mean) < 1e-9, "the summaries are not those of the data sets"
        meanings = {}
        for _, fitted in self.published.values():
            for number, label in enumerate(fitted.plan.learned.states["step:c"].labels.to_pylist()):
                assert meanings.setdefault(number, label) == label, "two labels share an id"
        return "a run was refused" if errors else "none was refused"


def race_of_periods(seed):
    chance = random.Random(seed)
    runs = [
        (chance.choice("12233"), tag, "overwrite", chance.choice([1, 1, 2])) for tag in "bcd"[: chance.randint(2, 3)]
    ]
    return PeriodRace(runs, at_random(chance)).run()


def search(race, seeds):
    outcomes = Counter()
    for seed in seeds:
        try:
            outcomes[race(seed)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    return outcomes


if __name__ == "__main__":
    print(search(race_of_jobs, range(int(sys.argv[1]))))
    print(search(race_of_periods, range(int(sys.argv[1]) // 5)))
