import json
import re

import numpy as np
import pytest

import beam_features as bf
from tests.cli.test_record_commands import run
from tests.running import contents

JOB = """
input: {path: "{day}.csv"}
specs: {features: [{column: fare, transformer: StandardScaler}]}
fit: {summaries: summaries, period: "{day}"LIMIT}
output: {path: "out/{day}"}
"""


@pytest.mark.peers
def test_a_day_in_cents_is_stopped_before_it_counts(tmp_path):
    fares = np.random.default_rng(1).lognormal(2, 0.6, (4, 400)).round(2)

    def run_day(day, values, limit=", max_drift: 0.2", code=0):
        (tmp_path / f"{day}.csv").write_text("fare\n" + "".join(f"{value}\n" for value in values))
        (tmp_path / "job.yaml").write_text(JOB.replace("LIMIT", limit))
        return run("run", tmp_path / "job.yaml", "--set", f"day={day}", "--json", code=code)

    run_day(1, fares[0], limit="")
    run_day(2, fares[1])
    before = contents(tmp_path / "summaries")
    summary = json.loads(run_day(3, fares[2] * 100, code=5).splitlines()[0])
    means = re.search(r'"fare".* mean ([\d.]+) → ([\d.]+),', summary["error"]).groups()
    assert list(map(float, means)) == pytest.approx([fares[:2].mean(), 100 * fares[2].mean()], abs=0.01)
    assert contents(tmp_path / "summaries") == before and not (tmp_path / "out/3").exists()
    run_day(4, fares[3])
    assert bf.FittedSpec.load(tmp_path / "out/4").inverse("fare", [0]) == pytest.approx([fares[[0, 1, 3]].mean()])
    run_day(5, [], limit=", window: 2")
    run_day(6, fares[3] * 100, limit=", window: 2, max_drift: 0.2", code=5)


@pytest.mark.parametrize(
    "options", [{"max_drift": 0}, {"max_drift": 20}, {"window": 1}, {"summaries": None, "period": None}]
)
def test_a_limit_that_could_not_work_is_refused(options):
    spec = bf.FeatureSpec().required("x", bf.StandardScaler())
    with pytest.raises(bf.UsageError, match="max_drift"):
        bf.ExtractFeatures(spec, **{"summaries": "summaries", "period": "1", "max_drift": 0.2} | options)
