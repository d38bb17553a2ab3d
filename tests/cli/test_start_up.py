import importlib
import subprocess
import sys
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import beam_features as bf
from beam_features.cli.start_up import OWNS_PROCESS, without_modules
from beam_features.transformers.offered import GROUP


def test_a_module_is_left_out_only_of_the_commands_own_process(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "a_connector.py").touch()
    with without_modules(SimpleNamespace(obj=OWNS_PROCESS), ["a_connector"]), pytest.raises(ModuleNotFoundError):
        importlib.import_module("a_connector")
    with without_modules(SimpleNamespace(obj=None), ["a_connector"]):
        importlib.import_module("a_connector")
    del sys.modules["a_connector"]


def test_a_local_job_loads_no_optional_module_and_needs_none_for_nanoseconds(tmp_path):
    times = pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))
    pq.write_table(pa.table({"at": times}), tmp_path / "rows.parquet")
    specs = """
specs:
  features:
    - {column: at, transformer: DateParts, parts: [year]}
    - {column: at, transformer: Vocabulary, name: id}
"""
    (tmp_path / "job.yaml").write_text(specs)
    command = [sys.executable, "-X", "importtime", "-m", "beam_features.cli", "run", "job.yaml", "--verbose"]
    command += ["--input", "rows.parquet", "--output", "out"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition(" ")[2] for line in log.splitlines()}
    assert "apache_beam.io" in loaded
    assert not loaded & {"pandas.core", "IPython.core", "pymongo.errors", "google.pubsub_v1"}
    [row] = bf.Dataset.open(tmp_path / "out").parse()
    assert row == {"at_year": 2023, "id": 0}


def test_nothing_is_hidden_from_a_transformer_that_a_package_offers(tmp_path):
    (tmp_path / "offering-1.dist-info").mkdir()
    (tmp_path / "offering-1.dist-info/entry_points.txt").write_text(f"[{GROUP}]\nMine = offering:Mine\n")
    (tmp_path / "offering.py").write_text("import pandas, beam_features\nclass Mine(beam_features.Log1p): ...\n")
    (tmp_path / "rows.csv").write_text("x\n0\n")
    (tmp_path / "job.yaml").write_text("specs: {features: [{column: x, transformer: Mine}]}")
    command = [sys.executable, "-m", "beam_features.cli", "run", "job.yaml", "--input", "rows.csv", "--output", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert list(bf.Dataset.open(tmp_path / "out").parse()) == [{"x": 0}]
