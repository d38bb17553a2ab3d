"""A pane's commit under failures, repeats and races, and what is left of attempts that never commit."""

import os
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

import beam_features as bf
from beam_features.cli import main
from beam_features.records.framing import frame_records
from beam_features.storage.drafting import DataSetContents, draft
from beam_features.storage.options import SaveOptions
from beam_features.storage.panes import publish, seal
from beam_features.storage.spool import Framed
from beam_features.storage.staging import Staging
from beam_features.storage.writer import stage_shards
from tests.running import contents
from tests.storage.jobs import Job, fails, on_disk

RECORDS = [b"a", b"b", b"c"]
STORES = pytest.mark.parametrize("like_a_bucket", [False, True], ids=["disk", "bucket"])


def sealed(root, records=RECORDS, split=None):
    staging = Staging(str(root)).for_stream()
    options = SaveOptions(num_shards=2)
    shards = stage_shards(staging, [Framed(*frame_records(records))], options)
    described = DataSetContents(set_aside=[staging.write(b"{}\n")], split=split, window="w_pane-0000")
    return seal(staging, draft(shards, described, options))


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def assert_committed_once(root):
    assert list(bf.Dataset.open(root)) == list(bf.Dataset.open(root / "*/part-*")) == RECORDS
    assert len(contents(root)) == 5
    assert command("verify", root).exit_code == 0


def test_a_pane_that_fires_again_with_one_more_row_is_written_once(tmp_path):
    sealed(tmp_path, RECORDS[:2])  # Its worker died before the runner had stored the result.
    assert not list(tmp_path.glob("*/part-*")) and not list(tmp_path.glob("**/part-*"))
    publish(sealed(tmp_path))
    assert list(bf.Dataset.open(tmp_path)) == RECORDS


@STORES
def test_a_commit_that_fails_at_any_step_is_finished_by_the_next_attempt(tmp_path, like_a_bucket):
    for step in range(100):
        root = tmp_path / str(step)
        pane = sealed(root)
        failed = fails(lambda: publish(pane), step, like_a_bucket)  # noqa: B023
        if list(root.glob("*/_index.json")) and not list(root.glob("*/_manifest.json")):
            assert "no manifest" in command("verify", root).output
        for _ in range(2):
            publish(pane)
            assert_committed_once(root)
        if not failed:
            assert step >= 5
            return
    pytest.fail("the commit never ended")


@STORES
def test_an_attempt_may_stall_at_any_step_while_another_commits(tmp_path, like_a_bucket):
    for stall in range(12):
        root = tmp_path / str(stall)
        pane = sealed(root)
        steps = iter(range(1000))

        def before(_):
            step = next(steps)  # noqa: B023
            if step == stall:  # noqa: B023
                publish(pane)  # noqa: B023
                committed.append(True)  # noqa: B023
            elif committed:  # noqa: B023
                assert list(bf.Dataset.open(root)) == RECORDS  # noqa: B023

        committed = []
        with on_disk(lambda operation: operation == "list" or before(operation), like_a_bucket):
            publish(pane)
        assert_committed_once(root)


def test_attempts_in_several_threads_all_succeed_while_other_panes_are_staged(tmp_path):
    jitter = random.Random(0)
    for number in range(30):
        pane = sealed(tmp_path / str(number))
        staging = Staging(str(tmp_path / str(number)), Path(pane.staged["_index.json"].path).parent.name)
        together = threading.Barrier(4)

        def attempt(delay):
            together.wait()  # noqa: B023
            time.sleep(delay)
            os.remove(staging.write(b"another pane's").path)  # noqa: B023
            publish(pane)  # noqa: B023

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(attempt, [jitter.random() / 1000 for _ in range(4)]))
        assert_committed_once(tmp_path / str(number))


def test_a_pane_whose_staged_files_are_gone_is_an_error_and_no_empty_window(tmp_path):
    pane = sealed(tmp_path)
    shutil.rmtree(tmp_path / "_staging")
    with pytest.raises(bf.StorageError, match="neither there nor staged"):
        publish(pane)
    assert list(tmp_path.iterdir()) == []


def test_a_batch_job_in_the_same_folder_leaves_a_streams_staged_files(tmp_path):
    pane = sealed(tmp_path, split="live")
    Job("batch", splits=("stored",)).run(tmp_path)
    publish(pane)
    assert list(bf.Dataset.open(tmp_path / "live")) == RECORDS


def test_clean_deletes_only_staged_files_past_the_age_that_is_given(tmp_path):
    publish(sealed(tmp_path))
    sealed(tmp_path)
    Job("batch").stage(tmp_path / "day")
    (tmp_path / "_staging/notes.txt").write_text("mine")
    two_hours_ago = time.time() - 7200
    for name in contents(tmp_path):
        os.utime(tmp_path / name, (two_hours_ago, two_hours_ago))
    waiting = sealed(tmp_path, [b"d"])
    before = contents(tmp_path)
    assert [command("clean", tmp_path, *age).exit_code for age in ([], ["--older-than=7"])] == [2, 2]
    assert "Deleted 0 staged files" in command("clean", tmp_path, "--older-than=3h").output
    assert contents(tmp_path) == before

    assert "Deleted 7 staged files" in command("clean", tmp_path, "--older-than=90m").output
    publish(waiting)
    assert sorted(bf.Dataset.open(tmp_path)) == [*RECORDS, b"d"]
    assert [name for name in contents(tmp_path) if "_staging" in name] == ["_staging/notes.txt"]


@STORES
def test_clean_finishes_a_window_whose_job_ended_in_the_middle_of_its_commit(tmp_path, like_a_bucket):
    interrupted = 0
    for step in range(12):
        root = tmp_path / str(step)
        sealed(root)  # A failed attempt, with files just like the pane's.
        pane = sealed(root)
        fails(lambda: publish(pane), step, like_a_bucket)  # noqa: B023
        if "beam-features clean" in command("verify", root).output:
            interrupted += 1
            assert "Finished" not in command("clean", root, "--older-than=1h").output
            assert "Finished the commit" in command("clean", root, "--older-than=0s").output
            assert_committed_once(root)
    assert interrupted >= 4


def test_clean_keeps_the_files_of_an_interrupted_commit(tmp_path):
    job = Job("new").stage(tmp_path)
    assert any(fails(job.run, step) and (tmp_path / "_claim.json").exists() for step in range(99))
    assert "Deleted 0 staged files" in command("clean", tmp_path, "--older-than=0s").output
    job.run()
    assert list(bf.Dataset.open(tmp_path)) == Job("new").records()


def test_verify_checks_each_split_of_a_batch_job_or_of_a_stream(tmp_path):
    Job("batch", splits=("test", "train")).run(tmp_path / "batch")
    for split in "test", "train", "train":
        publish(sealed(tmp_path / "stream", split=split))
    assert command("verify", tmp_path / "batch").output.splitlines() == [
        "OK. Records: 12; files: 4.",
        f"  {tmp_path}/batch/test: 6",
        f"  {tmp_path}/batch/train: 6",
    ]
    assert "OK. Records: 9; files: 6." in command("verify", tmp_path / "stream").output
    for root in tmp_path / "batch", tmp_path / "stream":
        shard = max(root.rglob("part-*"))
        shard.write_bytes(bytes(shard.stat().st_size))
        damaged = command("verify", root)
        assert damaged.exit_code == 1 and str(shard) in damaged.output
        (shard.parent / "_manifest.json").unlink()
        assert "has no manifest" in command("verify", root).output
        (shard.parent / "_index.json").unlink()
        assert "holds shards but no manifest" in command("verify", root).output
