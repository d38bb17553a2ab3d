"""The recipes of docs/scheduling.md, taken from the page, with its `/srv/visits` in a scratch folder."""

import datetime
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import beam_features as bf
from tests.conftest import ROOT

pytestmark = pytest.mark.peers


@pytest.fixture
def visits(tmp_path):
    folder = tmp_path / "visits"
    shutil.copytree(ROOT / "pipelines/data/visits", folder / "data/visits")
    shutil.copy(ROOT / "pipelines/daily.yaml", folder)
    (folder / ".venv").symlink_to(sys.prefix)
    return folder


def recipe(heading, visits):
    section = (ROOT / "docs/scheduling.md").read_text().partition(f"## {heading}\n")[2]
    return re.search(r"```text\n(.*?)```", section, re.DOTALL)[1].replace("/srv/visits", str(visits))


def rows_of(day, visits):
    return len((visits / f"data/visits/{day}.csv").read_text().splitlines()) - 1


def as_cron_runs(line, zone):
    """crontab(5): the command ends at the first `%` without a backslash, and runs in `sh` with few variables."""
    command = re.split(r"(?<!\\)%", line.split(maxsplit=5)[5])[0].replace(r"\%", "%")
    variables = {"PATH": "/usr/bin:/bin", "TZ": zone, "PYTHONPATH": str(ROOT)}
    return subprocess.run(["/bin/sh", "-c", command], env=variables, cwd="/", capture_output=True, text=True)


def test_the_cron_line_runs_yesterday_and_mails_only_an_error(visits):
    line = recipe("Under cron", visits)
    now = datetime.datetime.now(datetime.UTC)
    noon = f"NOON{now.hour - 12:+d}"  # In this zone the day cannot end during the test.
    yesterday = str(now.date() - datetime.timedelta(days=1))
    assert f"{yesterday}.csv" in as_cron_runs(line, noon).stderr

    shutil.copyfile(visits / "data/visits/2026-01-01.csv", visits / "arrived.csv")
    (visits / "arrived.csv").rename(visits / f"data/visits/{yesterday}.csv")
    for _ in range(2):
        done = as_cron_runs(line, noon)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    runs = [json.loads(text) for text in (visits / "runs.jsonl").read_text().splitlines()]
    assert [run["status"] for run in runs] == ["failed", "written", "skipped"]
    assert runs[1]["rows"]["read"] == rows_of(yesterday, visits)
    assert len(bf.Dataset.open(f"{visits.parent}/out/daily/{yesterday}/*")) == runs[1]["rows"]["written"]


def test_the_dag_runs_a_day_in_airflow_and_keeps_its_summary(visits, tool, tmp_path):
    home = tmp_path / "airflow"
    (home / "dags").mkdir(parents=True)
    (home / "dags/visits.py").write_text(recipe("Under Airflow", visits))
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    variables |= {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for arguments in ["db", "migrate"], ["dags", "test", "visits", "2026-01-02"]:
        command = [tool("airflow", "airflow"), *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
    with closing(sqlite3.connect(home / "airflow.db")) as database:
        assert database.execute("SELECT task_id, state FROM task_instance").fetchall() == [("features", "success")]
        (stored,) = database.execute("SELECT value FROM xcom").fetchone()
    summary = json.loads(json.loads(stored))
    assert summary["rows"]["read"] == rows_of("2026-01-02", visits)
    assert len(bf.Dataset.open(f"{tmp_path}/out/daily/2026-01-02/*")) == summary["rows"]["written"]
