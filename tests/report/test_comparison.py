import json
import shutil

import numpy as np
import pandas as pd
import pytest

import beam_features as bf
from tests.report.data_sets import command
from tests.report.test_drift import diff
from tests.running import pipeline

SPEC = (
    bf.FeatureSpec()
    .optional("fare", bf.StandardScaler())
    .optional("fare", bf.QuantileBucket("bucket"))
    .optional("zone", bf.HashBucket(num_buckets=9))
    .optional("when", bf.DateParts())
)


def trips(day, factor=1):
    random = np.random.default_rng(day)
    fares = random.lognormal(2, 0.5, 200).round(2) * factor
    return pd.DataFrame({"fare": fares, "zone": random.integers(5, size=200), "when": f"2026-01-{day:02}", "note": "-"})


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Days 9, 10 and 11, each with a fit of its own. The last has its fares in cents."""
    root = tmp_path_factory.mktemp("days")
    with pipeline() as p:
        for day, factor in (9, 1), (10, 1), (11, 100):
            trips(day, factor).to_csv(root / f"{day}.csv", index=False)
            rows = p | bf.ReadCsv(str(root / f"{day}.csv"))
            extracted = rows | bf.ExtractFeatures(SPEC, splits={"train": 0.9, "test": 0.1}, split_by="_row")
            extracted | bf.SaveAsTfExampleFile(root / f"out/{day}", statistics=True)
    return root


@pytest.mark.parametrize(
    "forms", [("out/{}", "out/{}"), ("out/{}/train", "out/{}/train"), ("{}.csv", "{}.csv"), ("out/{}", "{}.csv")]
)
def test_like_days_pass_and_a_day_in_cents_fails_by_its_raw_column(root, forms):
    assert not diff([root / forms[0].format(9), root / forms[1].format(10)])["failed"]
    found = diff([root / forms[0].format(10), root / forms[1].format(11)])
    assert found["failed"] == ["fare"]
    if "train" not in forms[0]:
        _, before, _, after, *_ = found["columns"][0]["detail"].replace(",", "").split()
        assert (float(before), float(after)) == pytest.approx((trips(10).fare.mean(), trips(11, 100).fare.mean()), 1e-3)


@pytest.mark.parametrize("paths", [["out/*"], ["*.csv"], ["out/*", "out/11"], ["out/9", "out/1*"]])
def test_a_glob_stands_for_days_in_the_order_of_their_numbers(root, paths):
    found = diff([root / path for path in paths])
    assert (found["failed"], sum(found["rows"])) == (["fare"], 600)


def test_ignoring_a_column_ignores_its_features(root):
    assert not diff([root / "out/10", root / "out/11"], "--ignore", "fa*")["failed"]


def test_the_raw_columns_come_first(root):
    lines = command("diff", root / "out/10", root / "out/11").stdout.splitlines()
    assert (lines[2], lines[3].split()[:2]) == ("Raw columns", ["!", "fare"])


def test_raw_files_do_not_pass_against_a_data_set_that_has_no_raw_statistics(root, tmp_path):
    shutil.copytree(root / "out/9/train", tmp_path / "old")
    manifest = json.loads((tmp_path / "old/_manifest.json").read_text())
    manifest["files"] = [file for file in manifest["files"] if "statistics" not in file["name"]]
    (tmp_path / "old/_manifest.json").write_text(json.dumps(manifest))
    assert diff([tmp_path / "old", root / "9.csv"])["failed"] == ["(everything)"]
    found = diff([tmp_path / "old", root / "out/10/train"])
    assert found["failed"] == ["bucket"]
    assert "no statistics of the input" in found["notes"][0]


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        (lambda rows: rows.drop(columns="fare"), "removed"),
        (lambda rows: rows.assign(fare="$" + rows.fare.astype(str)), "was numbers, is labels"),
        (lambda rows: rows.assign(fare=None), "missing in 0% → 100% of the rows"),
        (lambda rows: rows[:3], "too few rows"),
    ],
)
def test_a_raw_file_that_cannot_be_compared_or_has_lost_a_column_fails(root, tmp_path, change, detail):
    change(trips(10)).to_csv(tmp_path / "new.csv", index=False)
    found = diff([root / "9.csv", tmp_path / "new.csv"])
    assert "fare" in found["failed"]
    assert detail in next(one["detail"] for one in found["columns"] if one["feature"] == "fare")


def test_one_path_must_be_a_glob_of_days(root):
    assert command("diff", root / "out/9").exit_code == 2


@pytest.mark.parametrize("paths", [["out/*"], ["out/10", "out/11"]])
def test_the_verdict_counts_the_same_for_a_glob_as_for_two_days(root, paths):
    assert "Failed: 1 of 3 columns, at a" in command("diff", *(root / path for path in paths)).stdout


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_durations_in_raw_files_are_compared_as_seconds(tmp_path, format):
    def written(name, waits):
        path = tmp_path / f"{name}.{format}"
        getattr(pd.DataFrame({"wait": waits, "zone": 1}), f"to_{format}")(path, index=False)
        return path

    seconds = pd.Series([*np.arange(-99.5, 300), None], dtype=float)
    before = written("before", pd.to_timedelta(seconds, unit="s"))
    found = diff([before, written("hours", pd.to_timedelta(seconds, unit="h"))])
    assert found["failed"] == ["wait"]
    assert found["columns"][0]["detail"].startswith("mean 100 → 360,000")
    assert not diff([before, written("same", pd.to_timedelta(seconds + 1, unit="s"))])["failed"]
    numbers = written("numbers", seconds)
    assert diff([before, numbers])["failed"] == diff([numbers, before])["failed"] == ["wait"]
