"""An exported model runs on the JVM."""

import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import beam_features as bf
from beam_features.cli import main
from tests.engines.cluster import ENGINE

pytestmark = pytest.mark.engines


def test_onnxruntime_for_java_gives_the_features(tmp_path):
    spec = bf.FeatureSpec().optional("price", bf.StandardScaler()).optional("town", bf.Vocabulary())
    spec = spec.optional("history", bf.Vocabulary()).optional(bf.Sql("price > 10"), bf.Identity("dear"))
    rows = [{"price": 10.5, "town": "Oslo", "history": ["a", "a"]}, {"price": 19.5, "town": "Malmö", "history": ["b"]}]
    spec.fit(rows).save(tmp_path / "settings.json")
    model = tmp_path / "features.onnx"
    result = CliRunner().invoke(main, ["export", str(tmp_path / "settings.json"), str(model), "--to", "onnx"])
    assert result.exit_code == 0, result.output
    command = [ENGINE, "java", "onnxruntime", Path(__file__).with_name("RunOnnx.java"), model]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    assert {name: json.loads(values)[0] for name, values in (line.split("\t") for line in lines)} == {
        "features/price": [3, 0, -2],
        "features/town": [0, -1, -1],
        "features/history": [[1, 0], [-1, -1], [-1, -1]],
        "features/history_length": [2, 0, 1],
        "dear": [1, 0, 0],
    }
