"""No save hides committed rows, or is hidden."""

import os
import random
from contextlib import suppress

import pytest

import beam_features as bf
from beam_features import files
from beam_features.errors import DataSetExistsError, StorageError
from beam_features.storage.manifest import Manifest
from beam_features.storage.panes import publish
from beam_features.storage.placement import check_stream
from tests.files.in_memory import InMemory
from tests.storage.jobs import Job, read, tree
from tests.storage.test_panes import RECORDS, command, sealed

SPLITS = ("train", "test")
IF_EXISTS = ["error", "skip", "overwrite"]


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def stream(root, splits=()):
    """Gives the folder of its last window."""
    check_stream(str(root), splits)
    for split in splits or [None]:
        publish(pane := sealed(root, split=split))
    return pane.folder


def batch(root, splits=("",), if_exists="error"):
    Job("new", 1, splits, if_exists).run(root)


def assert_refused(root, action, problem):
    before = tree(root)
    with pytest.raises(StorageError, match=problem) as raised:
        action()
    assert not isinstance(raised.value, DataSetExistsError), "the command would take it for a finished day"
    assert tree(root) == before


@pytest.mark.parametrize("if_exists", IF_EXISTS)
@pytest.mark.parametrize("splits", [("",), SPLITS])
def test_a_batch_is_refused_anywhere_in_a_stream(tmp_path, splits, if_exists):
    window = stream(tmp_path / "plain")
    stream(tmp_path / "split", SPLITS)
    for path in ["plain", "plain/more", "plain/more/deep", window, f"{window}/more", "split", "split/train"]:
        assert_refused(tmp_path, lambda: batch(tmp_path / path, splits, if_exists), "stream|hide")  # noqa: B023


@pytest.mark.parametrize("if_exists", IF_EXISTS)
def test_a_data_set_neither_holds_another_nor_lies_in_one(tmp_path, if_exists):
    batch(tmp_path / "days/2026/01")
    batch(tmp_path / "split_days/01", SPLITS)
    (tmp_path / "link").symlink_to(tmp_path / "days/2026/01")
    for path in ["days", "days/2026", "split_days", "days/2026/01/a/b", "link/more", "split_days/01/test/more"]:
        assert_refused(tmp_path, lambda: batch(tmp_path / path, if_exists=if_exists), "would hide")  # noqa: B023
    assert_refused(tmp_path, lambda: batch(tmp_path / "days", ("2026",), if_exists), "would hide")
    assert_refused(tmp_path, lambda: batch(tmp_path / "split_days/01/test", if_exists=if_exists), "one split")


def test_a_folder_that_readers_pass_over_may_hold_a_data_set(tmp_path):
    batch(tmp_path / "_earlier")
    batch(tmp_path)
    batch(tmp_path / "_later")


@pytest.mark.parametrize(("old", "new"), [(("",), SPLITS), (SPLITS, ("",)), (SPLITS, ("train", "valid"))])
def test_a_job_is_not_skipped_for_a_data_set_with_other_splits(tmp_path, old, new):
    batch(tmp_path, old)
    assert_refused(tmp_path, lambda: batch(tmp_path, new, "skip"), "split in another way")


def test_an_overwrite_does_not_take_the_copy_of_a_split_for_its_own(tmp_path):
    batch(tmp_path, SPLITS)
    (tmp_path / "train").rename(tmp_path / "kept")
    batch(tmp_path, SPLITS, "overwrite")
    assert read(tmp_path / "kept") == Job("new").records("train")


def test_what_appears_while_a_job_runs_is_not_hidden(tmp_path):
    staged = Job("new").stage(tmp_path)
    stream(tmp_path)
    with pytest.raises(StorageError, match="holds a stream"):
        staged.run()
    assert read(tmp_path) == RECORDS


@pytest.mark.parametrize("splits", [(), SPLITS])
def test_a_stream_is_refused_in_any_folder_but_that_of_a_like_stream(tmp_path, splits):
    batch(tmp_path / "days/plain")
    batch(tmp_path / "split", SPLITS)
    window = stream(tmp_path / "like", splits)
    stream(tmp_path / "unlike", () if splits else SPLITS)
    paths = ["days/plain", "days/plain/more", "split", "split/test", "unlike", "unlike/test", window]
    for path in paths if splits else [*paths, "days"]:
        assert_refused(tmp_path, lambda: stream(tmp_path / path, splits), "stream|hide")  # noqa: B023
    stream(tmp_path / "like", splits)


def test_convert_obeys_the_same_rules_and_still_works_in_place(tmp_path):
    batch(tmp_path / "days/01")
    batch(tmp_path / "split", SPLITS)
    window = stream(tmp_path / "stream", SPLITS)
    before = tree(tmp_path)
    for target in ["days", "days/01/a", "days/01/all.tfrecord", "split/test", "stream", "stream/test/a", window]:
        assert command("convert", tmp_path / "days/01", tmp_path / target, "--overwrite").exit_code == 1
    assert tree(tmp_path) == before
    for path in ["days/01", "split", "split/test", "stream", window]:
        assert command("convert", tmp_path / path, tmp_path / path, "--overwrite").exit_code == 0


def test_the_rules_hold_on_an_object_store(monkeypatch):
    monkeypatch.setattr(InMemory, "objects", {})
    stream("memory://bucket/stream")
    batch("memory://bucket/plain")
    for path in ["", "/stream", "/stream/more", "/plain/a/b"]:
        with pytest.raises(StorageError, match=r"stream|hide"):
            batch(f"memory://bucket{path}", if_exists="overwrite")
    with pytest.raises(StorageError, match="batch job"):
        stream("memory://bucket/plain")


@pytest.mark.parametrize("seed", range(10))
def test_after_any_saves_a_folder_that_opens_gives_every_row_below_it(tmp_path, seed):
    choose = random.Random(seed).choice
    for _ in range(8):
        path = tmp_path / choose(["a", "a/train", "a/b", "a/b/train", "a/train/b"])
        with suppress(StorageError):
            if choose([True, False]):
                stream(path, choose([(), SPLITS]))
            else:
                batch(path, choose([("",), SPLITS]), choose(IF_EXISTS))
    for folder in tmp_path.glob("**/[!_]*/"):
        manifests = files.match(f"{folder}/**/_manifest.json")
        committed = sum(Manifest.read(os.path.dirname(file.path)).rows.written for file in manifests)
        with suppress(StorageError):
            assert len(bf.Dataset.open(folder)) == committed
