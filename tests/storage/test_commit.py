import itertools
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

import beam_features as bf
from beam_features.errors import DataSetExistsError, StorageError
from beam_features.storage.commit import begin
from tests.storage.jobs import Job, fails, on_disk, read, tree

SPLITS = ("train", "test")
FOREIGN = {"_notes.txt": b"mine", "_staging/keep.txt": b"mine", "other/_manifest.json": b"[another tool's]"}
CHANGES = {
    "first write": (None, Job("new", if_exists="error")),
    "first write of splits": (None, Job("new", 1, SPLITS, "skip")),
    "overwrite": (Job("old"), Job("new", bad_rows=True)),
    "fewer shards": (Job("old", 3, bad_rows=True), Job("new", 2)),
    "splits": (Job("old", 1, SPLITS), Job("new", 1, SPLITS)),
    "a split is dropped": (Job("old", 1, SPLITS), Job("old", 1, ("train",))),
    "splits become one": (Job("old", 1, SPLITS), Job("new", 1)),
    "one becomes splits": (Job("old", 1), Job("new", 1, SPLITS)),
}


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def prepared(root, job, foreign=()):
    for name in foreign:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(FOREIGN[name])
    if job:
        job.run(root)
    return root


def is_whole(root, job):
    return all(read(root / split) == job.records(split) for split in job.splits)


def check_after_a_crash(root, old, new, wanted):
    """`wanted` is the tree that the new job leaves when nothing goes wrong."""
    readable = set()
    for split in {"", *new.splits, *(old.splits if old else ())}:
        found = read(root / split)
        if isinstance(found, list):
            assert found in [job.records(split) for job in (old, new) if job and split in job.splits]
            readable.add(found[0][:3])
        elif old and split in set(old.splits) & set(new.splits):
            assert "was interrupted" in found
    assert len(readable) <= 1, "one split is old and another new"
    if old and not is_whole(root, old):
        assert set(wanted.values()) <= set(tree(root).values()), "the old data went before the new was stored"


def run_again(root, job):
    try:
        job.run(root)
    except DataSetExistsError:
        assert job.if_exists == "error"


def files_in(root):
    return {name: content for name, content in tree(root).items() if content is not None}


SLOW = {"first write of splits", "overwrite", "splits", "splits become one", "one becomes splits"}


@pytest.mark.parametrize(
    ("old", "new"),
    [pytest.param(*jobs, id=name, marks=[pytest.mark.peers] * (name in SLOW)) for name, jobs in CHANGES.items()],
)
def test_a_failure_of_any_operation_leaves_old_or_new_and_a_rerun_repairs_it(old, new, tmp_path):
    """Renames copy and then delete, so this passes through every state that a disk does, and more."""
    foreign = ["_notes.txt", "_staging/keep.txt"]
    wanted = files_in(prepared(tmp_path / "wanted", new, foreign))
    for step in itertools.count():
        root = prepared(tmp_path / str(step), old, foreign)
        if not fails(lambda: new.run(root), step, like_a_bucket=True):  # noqa: B023
            break
        check_after_a_crash(root, old, new, wanted)
        run_again(root, new)
        assert files_in(root) == wanted, step
    assert step > 20
    assert tree(root) == tree(tmp_path / "wanted")


@pytest.mark.parametrize("name", ["first write", "fewer shards", pytest.param("splits", marks=pytest.mark.peers)])
def test_the_final_step_can_be_retried_after_any_failure_and_after_success(name, tmp_path):
    old, new = CHANGES[name]
    wanted = tree(prepared(tmp_path / "wanted", new))
    for step in itertools.count():
        root = prepared(tmp_path / str(step), old)
        staged = new.stage(root)
        failed = fails(staged.run, step, like_a_bucket=True)
        staged.run()
        assert tree(root) == wanted, step
        if not failed:
            break


def killed(action, step):
    """Whether a child process got as far as that step, where it is killed."""
    steps = itertools.count()
    if not (child := os.fork()):
        try:
            with on_disk(lambda _: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)):
                action()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def kill_at_each_step(folder):
    old, new = CHANGES["fewer shards"]
    wanted = tree(prepared(Path(folder, "wanted"), new))
    for step in itertools.count():
        root = prepared(Path(folder, str(step)), old)
        if not killed(lambda: new.run(root), step):  # noqa: B023
            print(step)
            return
        check_after_a_crash(root, old, new, wanted)
        new.run(root)  # Which also shows that the lock died with its holder.
        assert tree(root) == wanted


def python(statement, *arguments, under=()):
    """In a process of its own, which has no threads that would make forking unsafe."""
    command = [*under, sys.executable, "-c", f"from tests.storage.test_commit import *; {statement}", *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.peers
def test_a_sigkill_at_any_step_leaves_old_or_new_and_a_rerun_repairs_it(tmp_path):
    assert int(python("kill_at_each_step(sys.argv[1])", tmp_path)) > 20


def overwrite_with_ever_more_room(folder):
    old, new = CHANGES["fewer shards"]
    root, ballast, wanted = prepared(Path(folder, "out"), old), Path(folder, "ballast"), None
    disk = os.statvfs(folder)
    for free in itertools.count():
        ballast.unlink(missing_ok=True)
        ballast.write_bytes(bytes((os.statvfs(folder).f_bavail - free) * disk.f_frsize))
        try:
            new.run(root)
            break
        except StorageError as error:
            assert "No space left" in str(error)
        assert is_whole(root, old)
    ballast.unlink()
    wanted = tree(prepared(Path(folder, "wanted"), new))
    assert tree(root) == wanted
    print(free)


@pytest.mark.peers
def test_a_full_disk_leaves_the_old_data_whole(tmp_path):
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=512k tmpfs "$0" && exec "$@"', tmp_path]
    assert int(python("overwrite_with_ever_more_room(sys.argv[1])", tmp_path, under=mounted)) > 2


def rerun_on_a_disk_that_just_fits(folder):
    root, job = Path(folder, "out"), Job("new", 8)
    ballast = Path(folder, "ballast")
    for free in itertools.count():
        ballast.unlink(missing_ok=True)
        ballast.write_bytes(bytes((os.statvfs(folder).f_bavail - free) * os.statvfs(folder).f_frsize))
        with suppress(StorageError):
            job.run(root)
            break
        shutil.rmtree(root)
    os.truncate(ballast, ballast.stat().st_size - 2 * os.statvfs(folder).f_frsize)  # For a dead claim and its index.
    for step in itertools.count():
        shutil.rmtree(root)
        if not killed(lambda: job.run(root), step):
            print(step)
            return
        replace(job, if_exists="skip").run(root)
        assert is_whole(root, job)


@pytest.mark.peers
def test_a_killed_job_runs_again_on_a_disk_that_just_fits_it(tmp_path):
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=512k tmpfs "$0" && exec "$@"', tmp_path]
    assert int(python("rerun_on_a_disk_that_just_fits(sys.argv[1])", tmp_path, under=mounted)) > 20


def test_a_job_that_starts_does_not_clear_what_it_has_itself_staged(tmp_path):
    first, second = Job("old"), Job("new")
    for step in itertools.count():
        root = tmp_path / str(step)
        if not fails(lambda: first.run(root), step):  # noqa: B023
            break
        staged = second.stage(root)
        version = begin(str(root), None, "overwrite", staged.staging.run)  # A runner may check the folder this late.
        staged._replace(version=version).run()
        assert is_whole(root, second)


@pytest.mark.parametrize("name", ["part-00000-of-00002.tfrecords", "part-00000-of-00009.csv", "_index.json"])
def test_a_foreign_file_in_the_way_is_refused_and_kept(name, tmp_path):
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(StorageError, match="not part of a data set"):
        Job("new").run(tmp_path)
    with pytest.raises(StorageError, match="not part of a data set"):
        Job("new").stage(tmp_path).run()
    assert tree(tmp_path) == {name: b"mine"}


def test_other_data_sets_beside_the_splits_are_left_alone(tmp_path):
    prepared(tmp_path / "earlier", Job("old"))
    before = tree(prepared(tmp_path, None, FOREIGN))
    for job in Job("one", 3, SPLITS), Job("two", 1, SPLITS):
        job.run(tmp_path)
    assert tree(tmp_path).items() > before.items()


def test_shards_without_their_manifest_are_refused_and_can_be_replaced(tmp_path):
    prepared(tmp_path / "out", Job("old", 3, bad_rows=True)).joinpath("_manifest.json").unlink()
    assert "was interrupted" in read(tmp_path / "out")
    new = replace(Job("new"), if_exists="error")
    assert tree(prepared(tmp_path / "out", new)) == tree(prepared(tmp_path / "wanted", new))


def test_the_parent_of_interrupted_splits_says_so(tmp_path):
    prepared(tmp_path, Job("old", 1, SPLITS)).joinpath("test/_manifest.json").unlink()
    with pytest.raises(StorageError, match=r"test has no manifest: .* was interrupted"):
        bf.Dataset.open(tmp_path)


def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", path)

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="cannot list: Permission denied"):
        patch.setattr(os, "scandir", refuse)
        begin(str(tmp_path), None, "error")
