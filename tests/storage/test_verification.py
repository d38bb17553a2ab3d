import json
import shutil

import pytest

import beam_features as bf
from beam_features.storage import blocks, opening
from tests.dataset.folders import flip, numbered, write_folder

RECORDS = numbered(30)
SHARDS = [RECORDS[:10], RECORDS[10:20], RECORDS[20:]]
SECOND = "part-00001-of-00003"
FORMS = [("gzip", "tfrecord"), ("none", "tfrecord"), ("deflate", "tfrecord"), ("none", "recordio")]


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda folder: (folder / SECOND).unlink(), f"{SECOND} is missing"),
        (lambda folder: (folder / SECOND).write_bytes(b"short"), f"{SECOND} has 5 bytes"),
        (lambda folder: shutil.copy(folder / SECOND, folder / "part-00003-of-00004"), "00004 is not in the manifest"),
        (lambda folder: flip(folder / SECOND, 4), SECOND),
        (lambda folder: flip(folder / "_schema.pbtxt", 9), "_schema.pbtxt does not match"),
        (lambda folder: flip(folder / "_index.json", 9), "_index.json does not match"),
        (lambda folder: (folder / "_manifest.json").write_text("{"), "_manifest.json is damaged"),
        (lambda folder: (folder / "_manifest.json").rename(folder / "_commit.json"), "interrupted"),
    ],
)
def test_opening_names_what_is_wrong(tmp_path, harm, named):
    harm(write_folder(tmp_path, SHARDS))
    with pytest.raises(bf.BeamFeaturesError, match=named):
        bf.Dataset.open(tmp_path)


def test_staged_files_and_notes_do_not_count(tmp_path):
    write_folder(tmp_path / "_staging/run", [[b"other"]])
    with pytest.raises(bf.StorageError, match="has not finished"):
        bf.Dataset.open(tmp_path)
    assert list(bf.Dataset.open(write_folder(tmp_path, SHARDS) / "**")) == RECORDS
    (tmp_path / "README").write_text("A note.")
    assert list(bf.Dataset.open(tmp_path)) == RECORDS


@pytest.mark.filterwarnings("ignore::beam_features.errors.BeamFeaturesWarning")
@pytest.mark.parametrize(("compression", "format"), FORMS)
def test_any_flipped_byte_is_placed_and_skipping_counts_what_is_lost(tmp_path, compression, format):
    shard = write_folder(tmp_path, SHARDS, compression, format) / SECOND
    for offset in range(0, shard.stat().st_size, 7):
        flip(shard, offset)
        with pytest.raises(bf.FormatError, match=rf"{SECOND}, record \d, offset \d+: "):
            bf.Dataset.open(tmp_path)
        dataset = bf.Dataset.open(tmp_path, skip_damaged=True)
        left = list(dataset)
        assert left == list(dataset) == [record for record in RECORDS if record in left]
        (damage,) = dataset.skipped
        assert damage.records_lost == 30 - len(left) > 0
        assert RECORDS[10 + damage.record] not in left
        flip(shard, offset)


@pytest.mark.parametrize(("compression", "format"), FORMS)
@pytest.mark.parametrize("held_bytes", [10, 10**6])
def test_a_large_data_set_is_checked_as_it_is_read(tmp_path, monkeypatch, compression, format, held_bytes):
    monkeypatch.setattr(opening, "CHEAP_BYTES", 0)
    monkeypatch.setattr(blocks, "_HELD_BYTES", held_bytes)
    ours, theirs = (write_folder(tmp_path / text, [[text.encode()] * 3] * 3, compression, format) for text in "ab")
    shutil.copy(theirs / SECOND, ours)  # A racing job's shard: sound, and of the same size.
    dataset = bf.Dataset.open(ours)
    for read in (lambda: list(dataset), lambda: dataset[3]):
        with pytest.raises(bf.FormatError, match=f"{SECOND}, record 0, offset 0: .* has changed"):
            read()


def test_a_folder_that_lost_its_manifest_is_read_only_as_a_glob(tmp_path):
    (write_folder(tmp_path, SHARDS) / "_manifest.json").unlink()
    with pytest.raises(bf.StorageError, match="has no manifest"):
        bf.Dataset.open(tmp_path)
    assert list(bf.Dataset.open(tmp_path / "part-*")) == RECORDS


def test_a_manifest_whose_count_is_wrong_is_refused(tmp_path):
    manifest = json.loads((write_folder(tmp_path, SHARDS) / "_manifest.json").read_text())
    manifest["shards"][0]["records"] += 1
    (tmp_path / "_manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(bf.StorageError, match="disagree"):
        bf.Dataset.open(tmp_path)


def test_a_folder_of_splits_lists_them(tmp_path):
    for split in ("train", "test"):
        write_folder(tmp_path / split, SHARDS, split=split)
    with pytest.raises(bf.StorageError, match=r"Open one of them: .*test, .*train"):
        bf.Dataset.open(tmp_path)


def test_a_folder_of_windows_gives_the_complete_ones_in_order(tmp_path):
    for number in (2, 0, 1):
        write_folder(tmp_path / f"w{number}", [SHARDS[number]], window=f"w{number}")
    (tmp_path / "w1/_manifest.json").rename(tmp_path / "w1/_commit.json")
    (batch,) = bf.Dataset.open(tmp_path).batch(99).parse()
    assert batch["id"].tolist() == [*range(10), *range(20, 30)]


def test_a_path_with_nothing_there_is_an_error(tmp_path):
    for path in tmp_path, tmp_path / "absent", tmp_path / "*.gz":
        with pytest.raises(bf.StorageError, match="no record file"):
            bf.Dataset.open(path)
