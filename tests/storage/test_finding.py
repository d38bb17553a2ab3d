import glob
import os
import random
import shutil
from pathlib import Path

import pytest

import beam_features as bf
from beam_features.readers.record_files import RecordReader
from beam_features.storage.manifest import WITHDRAWN
from beam_features.storage.opening import open_all
from tests.cli.test_record_commands import run
from tests.dataset.folders import tfrecord, write_folder
from tests.files.in_memory import InMemory


def pane(number):
    return f"w_pane-{number:04d}_{number:012x}"


def rows_of(name, shards=2):
    return [[f"{name} {shard} {row}".encode() for row in range(2)] for shard in range(shards)]


def save(folder, shards=2, **manifest):
    rows = rows_of(folder, shards)
    write_folder(folder, rows, "none", schema=None, **manifest)
    return [row for shard in rows for row in shard]


def interrupt(folder):
    (folder / "_manifest.json").write_bytes(WITHDRAWN)


def begin_window(stream, number):
    """A pane whose manifest is still staged."""
    save(stream / pane(number), window="w")
    staged = stream / "_staging" / f"stream-{'1' * 32}" / f"{number:012x}{'0' * 20}"
    staged.parent.mkdir(parents=True, exist_ok=True)
    (stream / pane(number) / "_manifest.json").rename(staged)


def read(path):
    return list(bf.Dataset.open(path))


class Tree:
    """Days of random kinds with random mishaps, and what was committed, by each path that leads to it."""

    def __init__(self, root, rng, links):
        self.committed = {}
        self.is_harmed = False
        for day in (root / f"d{number}" for number in range(rng.randint(1, 3))):
            kind = rng.choice(["plain", "plain", "splits", "stream"])
            parts = {"plain": {day: {}}, "splits": {day / name: {"split": name} for name in ("train", "test")}}
            for folder, manifest in parts.get(kind, {day / pane(n): {"window": "w"} for n in range(2)}).items():
                shards = rng.randint(1, 2)
                save(folder, shards, **manifest)
                for number, rows in enumerate(rows_of(folder, shards)):
                    self.committed[folder / f"part-{number:05d}-of-{shards:05d}"] = rows
            if kind == "stream" and rng.random() < 0.5:
                begin_window(day, 7)
            if rng.random() < 0.4:
                save(day / "_staging" / "run")
            if rng.random() < 0.4:
                (rng.choice([root, day]) / "notes").write_text(rng.choice(["", "A note."]))
        if rng.random() < 0.4:
            self.is_harmed = True
            shard = rng.choice(list(self.committed))
            rng.choice([Path.unlink, lambda path: path.write_bytes(b""), lambda path: interrupt(path.parent)])(shard)
        if links:
            (root / "latest").symlink_to(root / "d0")
            inside = [shard for shard in self.committed if shard.is_relative_to(root / "d0")]
            self.committed |= {root / "latest" / s.relative_to(root / "d0"): self.committed[s] for s in inside}

    def covered_by(self, root, pattern, twin):
        """By the standard library's glob, on a twin of the tree in which nothing is lost."""
        matched = {root / Path(path).relative_to(twin) for path in glob.glob(f"{twin}/{pattern}", recursive=True)}
        shards = (shard for shard in self.committed if not matched.isdisjoint([shard, *shard.parents]))
        return sorted({row for shard in shards for row in self.committed[shard]})


PATTERNS = ["", "d0", "*", "d*", "*/*", "**", "**/**", "*/**", "*/train", "**/train", "*/part-*", "**/part-*", "d0/*"]
PATTERNS += ["*/*/part-*", "d0/part-00000-*", "**/part-00001-*", "d[01]", "**/*"]


@pytest.mark.parametrize("store", ["disk", "memory"])
def test_any_path_that_opens_gives_every_committed_row_that_it_covers_once(tmp_path, monkeypatch, store):
    opened = refused = 0
    for seed in range(30 if store == "disk" else 8):
        rng = random.Random(seed)
        root, twin = tmp_path / f"{seed}", tmp_path / f"{seed}-twin"
        tree = Tree(root, rng, links=store == "disk" and rng.random() < 0.4)
        for shard in (twin / shard.relative_to(root) for shard in tree.committed):
            shard.parent.mkdir(parents=True, exist_ok=True)
            shard.touch()
        stored = {f"memory://b/{p.relative_to(root)}": p.read_bytes() for p in root.rglob("*") if p.is_file()}
        monkeypatch.setattr(InMemory, "objects", stored)
        for pattern in PATTERNS:
            path = f"{root if store == 'disk' else 'memory://b'}/{pattern}"
            expected = tree.covered_by(root, pattern, twin)
            try:
                rows = read(path)
            except bf.StorageError:
                refused += 1
                assert tree.is_harmed or pattern not in ("**", "**/part-*"), (seed, pattern)
                continue
            opened += 1
            assert sorted(rows) == expected, (seed, pattern)
    assert opened > refused > 0


def test_a_stray_file_among_days_hides_none(tmp_path):
    rows = save(tmp_path / "d1") + save(tmp_path / "d2")
    (tmp_path / "done").touch()
    (tmp_path / "README").write_text("A note.")
    assert read(tmp_path / "*") == rows
    assert len(RecordReader(str(tmp_path / "*")).match()) == 4
    assert "Records: 8" in run("inspect", tmp_path / "*")
    (tmp_path / "copy").write_bytes(tfrecord(rows[0]))
    with pytest.raises(bf.StorageError, match="copy, which no manifest lists"):
        read(tmp_path / "*")


@pytest.mark.parametrize("command", [["cat"], ["inspect"], ["verify"], ["report"], ["diff", "d1"], ["convert", "new"]])
def test_every_command_misses_a_lost_shard(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "d1")
    save(tmp_path / "d2", shards=1)
    (tmp_path / "d2/part-00000-of-00001").unlink()
    assert "part-00000-of-00001 is missing" in run(command[0], "d*/part-*", *command[1:], code=1)


def test_a_day_with_splits_is_not_passed_over(tmp_path):
    save(tmp_path / "d1")
    save(tmp_path / "d2/train", split="train")
    with pytest.raises(bf.StorageError, match=r"Open one of them: .*d2/train"):
        read(tmp_path / "*")


def test_one_shard_is_checked_alone(tmp_path):
    rows = save(tmp_path)
    (tmp_path / "part-00001-of-00002").write_bytes(tfrecord(rows[2]))
    assert read(tmp_path / "part-00000-of-00002") == rows[:2]
    with pytest.raises(bf.StorageError, match="not in the manifest with its size"):
        read(tmp_path / "part-00001-of-00002")


def test_links_are_followed_and_count_once(tmp_path):
    stream = tmp_path / "stream"
    rows = save(stream / pane(0), window="w") + save(tmp_path / "moved", window="w")
    (stream / pane(1)).symlink_to(tmp_path / "moved")
    (stream / "newest").symlink_to(stream / pane(1))
    (stream / "loop").symlink_to(stream)
    assert sorted(read(stream)) == sorted(rows)
    assert len(RecordReader((str(stream), str(tmp_path / "moved"))).match()) == 4
    os.rename(tmp_path / "moved", tmp_path / "gone")
    for path in stream, stream / "w*":
        with pytest.raises(bf.StorageError, match="is a link to"):
            read(path)


def test_only_a_window_that_was_never_committed_is_passed_over(tmp_path):
    rows = save(tmp_path / pane(0), window="w")
    begin_window(tmp_path, 1)
    for pattern in "", "*", "*/part-*", "**":
        assert read(tmp_path / pattern) == rows
        with pytest.raises(bf.StorageError, match="has no manifest"):
            open_all(tmp_path / pattern)
    save(tmp_path / pane(2), window="w")
    (tmp_path / pane(2) / "_manifest.json").rename(tmp_path / pane(2) / "_claim.json")
    with pytest.raises(bf.StorageError, match="the same `beam-features convert`"):
        read(tmp_path)


def test_a_data_set_does_not_hide_the_windows_in_its_folder(tmp_path):
    own, window = save(tmp_path), save(tmp_path / pane(0), window="w")
    with pytest.raises(bf.StorageError, match="both a data set and the windows"):
        read(tmp_path)
    assert (read(tmp_path / "part-*"), read(tmp_path / "*_pane-*")) == (own, window)


def test_the_shards_of_other_tools_are_counted_by_their_names(tmp_path):
    for name in "a/x-00000-of-00002.gz", "a/x-00001-of-00002.gz", "a/_temporary/0/x", "b/y-00001-of-00001":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(tfrecord(name[:1].encode()))
    assert read(tmp_path / "*") == read(tmp_path / "**") == [b"a", b"a", b"b"]
    with pytest.raises(bf.StorageError, match="record files in its folders"):
        read(tmp_path)
    (tmp_path / "a/x-00001-of-00002.gz").unlink()
    assert read(tmp_path / "a/x-00000-*") == [b"a"]
    with pytest.raises(bf.StorageError, match=r"x-00001-of-00002\.gz is missing"):
        read(tmp_path / "a")
    shutil.copy(tmp_path / "a/x-00000-of-00002.gz", tmp_path / "a/x-00000-of-00001.gz")
    with pytest.raises(bf.StorageError, match="two runs"):
        read(tmp_path / "a")


def test_convert_neither_doubles_nor_loses_rows(tmp_path):
    rows = save(tmp_path / "d1") + save(tmp_path / "d2")
    run("convert", tmp_path / "*", tmp_path / "all")
    for source, target in ("*", "all"), ("d1/part-00000-*", "d1"):
        assert "covers the target" in run("convert", tmp_path / source, tmp_path / target, "--overwrite", code=2)
    assert read(tmp_path / "all") == read(tmp_path / "d?") == rows
    for split in "train", "test":
        save(tmp_path / "splits" / split, split=split)
    for mark in (tmp_path / "splits/test").glob("_*"):
        mark.unlink()
    assert "has no manifest" in run("convert", tmp_path / "splits", tmp_path / "new", code=1)
