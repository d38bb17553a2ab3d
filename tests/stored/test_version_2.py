"""The samples of format version 2, and of the formats that came with it, open and mean what they did."""

import gzip
import json
import shutil

import numpy as np
import pytest

import beam_features as bf
from beam_features.report.subject import stored_subject
from tests.cli.test_record_commands import run
from tests.running import as_dict
from tests.stored.test_every_transformer import EVERY, comparable, rows_of
from tests.stored.test_stored_formats import HERE, TEST, TRAIN, about, leaves

STORED = HERE / "version-2"
TRAINING = json.loads((STORED / "training.json").read_text())


def test_a_data_set_opens_with_its_settings_and_raw_statistics():
    assert [list(map(as_dict, bf.Dataset.open(STORED / "gzip" / name))) for name in ("train", "test")] == [TRAIN, TEST]
    assert as_dict(bf.FittedSpec.load(STORED / "gzip").example({"colour": "red", "size": 3})) == TRAIN[1]
    size = stored_subject(str(STORED / "gzip/train")).description.columns["size"].numbers
    assert (size.least, size.greatest) == (1, 3)


def test_saved_summaries_are_merged_into_a_later_fit_and_compared_with_it(tmp_path):
    shutil.copytree(STORED / "summaries", tmp_path / "version-1/summaries")
    job = (HERE / "job.yaml").read_text().replace("period: first", "period: second, max_drift: 1")
    (tmp_path / "job.yaml").write_text(job)
    (tmp_path / "rows.csv").write_text("day,colour,size\n2026-01-05,blue,8\n2026-01-06,blue,\n")
    assert "could not compare" not in run("run", tmp_path / "job.yaml")
    fitted = bf.FittedSpec.load(tmp_path / "version-1/gzip")
    assert fitted.inverse("size", [0, 1]) == pytest.approx([4, 4 + np.std([1, 3, 8])])
    assert fitted.inverse("label", [0, 1]) == ["red", "blue"]


def test_every_transformer_serves_what_it_did_and_carries_on_as_from_version_1(tmp_path):
    def served(folder):
        fitted = bf.FittedSpec.load(folder)
        return comparable(as_dict(fitted.example(row)) for row in rows_of(2))

    assert leaves(served(STORED / "every/out-1")) == about(json.loads((STORED / "every/served.json").read_text()), 1e-6)
    for name, sample in ("one", EVERY), ("two", STORED / "every"):
        shutil.copytree(sample / "summaries", tmp_path / name / "summaries")
        for file in "daily.yaml", "day-2.jsonl":
            shutil.copy(EVERY / file, tmp_path / name)
        run("run", tmp_path / name / "daily.yaml", "--set", "day=2")
    assert leaves(served(tmp_path / "two/out-2")) == about(served(tmp_path / "one/out-2"), 1e-4)


def test_an_interrupted_conversion_is_finished_from_its_claim(tmp_path):
    folder = shutil.copytree(STORED / "interrupted", tmp_path / "train")
    with pytest.raises(bf.StorageError, match="was interrupted"):
        bf.Dataset.open(folder)
    run("convert", folder, folder, "--overwrite")
    assert list(map(as_dict, bf.Dataset.open(folder))) == TRAIN


def test_tensors_and_sequences_keep_their_shapes():
    (batch,) = bf.Dataset.open(STORED / "tensors").batch(1).parse(lists="padded")
    assert (batch["grid"].tolist(), batch["nested"].tolist()) == ([[[1.5, 2], [3, 4]]], [[[1, -1], [2, 3]]])
    (batch,) = bf.Dataset.open(STORED / "sequences").batch(1).parse(lists="padded")
    assert (batch["id"].tolist(), batch["steps"].tolist()) == ([7], [[[1, 2], [3, -1]]])


def test_many_target_encodings_are_read_from_base64():
    text = gzip.decompress((STORED / "many-targets.json.gz").read_bytes()).decode()
    targets = np.arange(10_001) % 7
    served = bf.FittedSpec.from_json(text).transform([{"k": f"k{n}"} for n in range(10_001)])["k"]
    assert served.to_pylist() == pytest.approx((targets + targets.mean()) / 2)


def global_batches():
    return bf.Dataset.open(STORED / "numbers").global_batches(4, seed=1, epochs=2)


def test_a_step_and_a_cursor_lead_where_they_did():
    assert [list(map(int, batch)) for batch in global_batches()] == TRAINING["batches"]
    stream = HERE / "version-1/stream"
    ((_, window),) = bf.Dataset.follow(stream, TRAINING["cursor after one window"], idle_seconds=0)
    assert list(map(as_dict, window)) == (TRAIN + TEST)[2:]


@pytest.mark.peers
def test_a_loaders_state_resumes():
    pytest.importorskip("torch", reason="PyTorch is not installed; run `make peers`")
    steps = global_batches().to_torch()
    steps.load_state_dict(TRAINING["state after two steps"])
    assert [list(map(int, batch)) for batch in steps] == TRAINING["batches"][2:]
