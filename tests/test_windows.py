"""Under a simulation. Nothing here has run on Windows itself."""

import json
import zoneinfo

import pyarrow as pa
import pytest
from click.testing import CliRunner

import beam_features as bf
from beam_features.cli import main
from beam_features.readers.tables.locations import our_path
from beam_features.transformers import time_zones
from tests import windows
from tests.running import payloads_in, shards_in

JOB = r"""
input: {path: 'raw\day=*\*.csv'}
specs:
  features:
    - {column: x, transformer: StandardScaler}
    - {column: day, transformer: OneHotEncoder}
output: {path: 'C:\out\{name}', splits: {train: 0.5, test: 0.5}}
"""


@pytest.fixture
def working(monkeypatch, tmp_path):
    return windows.simulate(monkeypatch, tmp_path)


def command(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_job_is_committed_replaced_and_read(working, tmp_path):
    for day in "ab":
        (working / f"raw/day={day}").mkdir(parents=True)
        (working / f"raw/day={day}/rows.csv").write_text("x\r\n" + "".join(f"{x}\r\n" for x in range(20)))
    (working / "job.yaml").write_text(JOB)
    for _ in range(2):
        command("run", ".\\job.yaml", "--set", "name=one", "--overwrite")
    written = tmp_path / "out/one"
    shards = [*shards_in(written / "train"), *shards_in(written / "test")]
    assert sum(len(payloads_in(shard)) for shard in shards) == 40
    assert not (written / "_staging").exists()
    train = json.loads((written / "train/_manifest.json").read_text())["rows"]["written"]
    for spelling in "C:\\out\\one\\train", "C:/out/one/train/", "..\\..\\out\\*\\train", "\\out\\one\\train\\part-*":
        assert len(list(bf.Dataset.open(spelling))) == train
    assert "day_a" in bf.FittedSpec.load("C:\\out\\one\\train").feature_names
    command("inspect", "C:\\out\\one\\train")
    inside = CliRunner().invoke(main, ["run", "job.yaml", "--set", "name=one\\train\\inner"])
    assert "lies inside the data set" in inside.output


def test_a_glob_at_the_root_of_a_drive_is_not_one_in_the_working_folder(working, tmp_path):
    (tmp_path / "root.csv").write_text("at_root\n1\n2\n")
    (working / "other.csv").write_text("elsewhere\n1\n2\n")
    assert "at_root" in command("init", "C:\\*.csv")


def test_a_table_names_its_files_by_uris():
    assert [our_path("file:///C:/table/a"), our_path("file:///table/a")] == ["C:/table/a", "/table/a"]


def test_time_zones_need_no_database_of_the_system(monkeypatch):
    def without_database(*_, **__):
        raise pa.ArrowInvalid("Timezone database not found")

    monkeypatch.setattr(time_zones, "_offsets_by_arrow", without_database)
    zoneinfo.reset_tzpath([])
    try:
        times = pa.table({"x": ["2024-01-01T12:00:00Z", "2024-07-01T12:00:00Z"]})
        spec = bf.FeatureSpec().required("x", bf.DateParts(parts=["hour"], time_zone="America/Halifax"))
        assert spec.fit(times).to_numpy(times).tolist() == [[8], [9]]
    finally:
        zoneinfo.reset_tzpath()
