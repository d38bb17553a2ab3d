"""Splits and incremental fits."""

import json

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pytest

import beam_features as bf
from beam_features.engine.ledger import Ledger
from tests.running import collect, contents, manifest, pipeline, records_of, save, set_aside, written
from tests.storage.jobs import Job, read

SPEC = bf.FeatureSpec().required("id", bf.Passthrough()).optional("id", bf.StandardScaler("z"))
SHARES = {"splits": {"train": 0.8, "test": 0.2}}


def ids(folder):
    return [record["id"][0] for record in written(folder)]


def test_splits_share_one_fit_that_saw_only_the_first(tmp_path):
    saved = save([pa.table({"id": np.arange(2000)})], SPEC, tmp_path, SHARES)
    train, test = ids(tmp_path / "train"), ids(tmp_path / "test")
    assert sorted(train + test) == list(range(2000)) and 340 < len(test) < 460
    z = [record["z"][0] for record in written(tmp_path / "test")]
    assert z == pytest.approx((np.array(test) - np.mean(train)) / np.std(train), rel=1e-6)
    assert len(saved.open("test")) == manifest(tmp_path / "test")["rows"]["read"] == len(test)
    assert bf.FittedSpec.load(tmp_path).feature_names == ["id", "z"]
    with pytest.raises(bf.BeamFeaturesError, match=r"test.*train"):
        saved.open()


def test_a_key_keeps_its_split_whatever_the_other_rows_and_columns(tmp_path):
    by_user = {**SHARES, "split_by": "user"}
    save([{"id": n, "user": n % 50} for n in range(200)], SPEC, tmp_path / "a", by_user)
    save([pa.table({"user": [str(n) for n in range(50)], "id": range(50)})], SPEC, tmp_path / "b", by_user)
    assert sorted(ids(tmp_path / "a/test")) == sorted(n + 50 * k for n in ids(tmp_path / "b/test") for k in range(4))


def test_a_cut_in_time_splits_rows_and_one_without_a_time_is_bad(tmp_path):
    rows = [{"id": n, "day": day} for n, day in enumerate(["2026-01-31", "2026-02-01", "2026-03-05", None])]
    splits = {"train": "2026-02-01", "validation": "2026-03-01", "test": "rest"}
    save(rows, SPEC, tmp_path, {"splits": splits, "split_by": "day", "max_bad_rows": 1})
    assert [ids(tmp_path / name) for name in splits] == [[0], [1], [2]]
    assert [row["column"] for row in set_aside(tmp_path / "train")] == ["day"]


def test_an_empty_split_says_0_rows_with_a_warning(tmp_path):
    with pytest.warns(bf.BeamFeaturesWarning, match='The split "test" has 0 rows'):
        save([{"id": n} for n in range(6)], SPEC, tmp_path, {"splits": {"train": 0.9999, "test": 0.0001}})
    assert [manifest(tmp_path / name)["rows"]["written"] for name in ["train", "test"]] == [6, 0]


def test_an_overwrite_leaves_no_stale_split(tmp_path):
    rows = [{"id": n} for n in range(60)]
    save(rows, SPEC, tmp_path)
    save(rows, SPEC, tmp_path, {"splits": {"a": 0.4, "b": 0.3, "c": 0.3}}, if_exists="overwrite")
    with pytest.raises(bf.DataSetExistsError):
        save(rows, SPEC, tmp_path, SHARES)
    save(rows, SPEC, tmp_path, SHARES, if_exists="overwrite")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["test", "train"]


def test_one_split_can_be_taken_from_the_result(tmp_path):
    with pipeline() as p:
        extracted = records_of(p, [{"id": n} for n in range(40)]) | bf.ExtractFeatures(SPEC, **SHARES)
        with pytest.raises(bf.UsageError, match="mix the splits"):
            _ = extracted.examples
        extracted | bf.SaveAsTfExampleFile(tmp_path / "all")
        extracted["test"] | bf.SaveAsTfExampleFile(tmp_path / "test")
        groups = collect(extracted["test"].examples)
    assert ids(tmp_path / "test") == ids(tmp_path / "all/test") and len(groups()) == len(ids(tmp_path / "test"))


@pytest.mark.parametrize("splits", [{"a": 0.5, "b": 0.6}, {"../a": 1.0}, {"a": "soon", "b": "rest"}, {}])
def test_splits_that_make_no_sense_are_refused(splits):
    with pytest.raises(bf.UsageError, match="split"):
        bf.ExtractFeatures(SPEC, splits=splits, split_by="t")


DAILY = bf.FeatureSpec().optional("c", bf.Vocabulary(top_k=2)).optional("x", bf.QuantileBucket(num_buckets=3))


def run_day(tmp_path, period, labels, spec=DAILY, **options):
    rows = [{"c": label, "x": ord(label)} for label in labels]
    history = {"summaries": tmp_path / "summaries", "period": period, **options}
    save(rows, spec, tmp_path / period, history, if_exists="overwrite")
    return bf.FittedSpec.load(tmp_path / period)


@pytest.mark.filterwarnings("ignore::beam_features.BeamFeaturesWarning")
def test_an_incremental_fit_equals_one_over_all_rows_and_counts_a_retry_once(tmp_path):
    run_day(tmp_path, "day1", "aaabbcc", keep_ids=False)
    run_day(tmp_path, "day2", "bbbbbb", keep_ids=False)
    run_day(tmp_path, "day2", "ccd", keep_ids=False)
    whole = DAILY.fit([{"c": label, "x": ord(label)} for label in "aaabbcc" + "ccd"])
    empty_day = run_day(tmp_path, "day3", "", keep_ids=False)
    assert empty_day.to_json() == bf.FittedSpec.load(tmp_path / "day2").to_json() == whole.to_json()
    assert whole.inverse("c", [0, 1]) == ["c", "a"]
    listed = json.loads((tmp_path / "summaries/day2.json").read_text())["parts"].values()
    assert {f"day2/{path.name}" for path in (tmp_path / "summaries/day2").glob("[0-9]*.gz")} == set(listed)


def test_an_incremental_vocabulary_only_appends(tmp_path):
    spec = bf.FeatureSpec().optional("c", bf.Vocabulary())
    first = run_day(tmp_path, "day1", "aab", spec)
    assert run_day(tmp_path, "day2", "cccb", spec).inverse("c", [0, 1, 2]) == ["a", "b", "c"]
    rows = [{"c": label} for label in "cccb"]
    assert spec.fit(rows, keep_ids=first).inverse("c", [0, 1, 2]) == ["a", "b", "c"]
    save(rows, spec, tmp_path / "refit", {"keep_ids": tmp_path / "day1"})
    assert [record["c"][0] for record in written(tmp_path / "refit")] == [2, 2, 2, 1]


def test_summaries_of_another_spec_or_a_newer_release_are_refused(tmp_path):
    run_day(tmp_path, "day1", "ab")
    with pytest.raises(bf.SettingsError, match='saved for another spec: "x" differs'):
        run_day(tmp_path, "day2", "ab", bf.FeatureSpec().optional("x", bf.QuantileBucket(num_buckets=4)))
    (tmp_path / "summaries/day1.json").write_text('{"version": 99}')
    with pytest.raises(bf.SettingsError, match="format version 99"):
        run_day(tmp_path, "day2", "ab")


MEAN = bf.FeatureSpec().required("x", bf.StandardScaler())


def mean_of_day(tmp_path, day, x, **options):
    save([{"x": x}], MEAN, tmp_path / day, {"summaries": tmp_path / "summaries", "period": day}, **options)
    return bf.FittedSpec.load(tmp_path / day).inverse("x", [0])[0]


def test_a_day_counts_only_with_the_rows_of_its_committed_data_set(tmp_path, monkeypatch):
    def die(*_):
        raise RuntimeError("killed")

    mean_of_day(tmp_path, "1", 1)
    saved = contents(tmp_path / "summaries")
    mean_of_day(tmp_path, "1", 1000, if_exists="skip")
    assert contents(tmp_path / "summaries") == saved
    with pytest.raises(RuntimeError, match="killed"), pipeline() as p:
        history = {"summaries": tmp_path / "summaries", "period": "2"}
        extracted = records_of(p, [{"x": 1000}]) | bf.ExtractFeatures(MEAN, **history)
        _ = extracted.examples | beam.Map(die) | bf.SaveAsTfExampleFile(tmp_path / "2", extracted)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="killed"):
        patch.setattr(Ledger, "count", die)
        mean_of_day(tmp_path, "3", 3)
    assert not (tmp_path / "summaries/3.json").exists()
    mean_of_day(tmp_path, "3", 1000, if_exists="skip")
    assert mean_of_day(tmp_path, "4", 8) == 4


def test_without_a_save_a_day_counts_once_all_its_rows_are_extracted(tmp_path):
    for day, x in ("1", 1), ("2", 3):
        with pipeline() as p:
            extracted = records_of(p, [{"x": x}]) | bf.ExtractFeatures(MEAN, summaries=tmp_path, period=day)
            settings = collect(extracted.settings)
    assert bf.FittedSpec.from_json(settings()[0]).inverse("x", [0]) == [2]


def test_the_version_to_replace_is_read_before_the_rows_are(tmp_path):
    def overtake(row):
        Job("rival").run(tmp_path)
        return row

    with pytest.raises(bf.StorageError, match="Another job has written"), pipeline() as p:
        rows = records_of(p, [{"x": 1}]) | beam.GroupBy(len) | beam.FlatMapTuple(lambda _, rows: map(overtake, rows))
        _ = rows | bf.ExtractFeatures(MEAN) | bf.SaveAsTfExampleFile(tmp_path, if_exists="overwrite")
    assert read(tmp_path) == Job("rival").records()
