import subprocess
import sys

import pytest

from tests.conftest import ROOT


def run(script, *arguments):
    command = [sys.executable, ROOT / "pipelines" / script, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.peers
def test_a_small_model_reaches_about_85_percent(shared, tmp_path):
    run("adult.py", shared / "data/adult/adult.data.gz", shared / "data/adult/adult.test.gz", tmp_path)
    printed = run("train_adult.py", tmp_path / "train", tmp_path / "test")
    assert float(printed.split("test accuracy: ")[1]) > 0.845  # Always saying "<=50K" gives 0.764.
