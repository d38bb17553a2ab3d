import json
import subprocess
import sys

import numpy as np
import pytest

import beam_features as bf
from tests.report.data_sets import command, write

pytestmark = pytest.mark.filterwarnings("ignore:.*missing in every row")


def rows_of(values):
    return [{"x": value} for value in values]


@pytest.fixture
def pair(tmp_path):
    """Writes two data sets of one column. The second has the first's settings, unless `refit` gives its transformer."""

    def make(transformer, before, after, refit=None, keep_ids=False, **options):
        first = second = bf.FeatureSpec().optional("x", transformer).fit(rows_of(before), **options)
        if refit:
            spec = bf.FeatureSpec().optional("x", refit)
            second = spec.fit(rows_of(after), keep_ids=first if keep_ids else None, **options)
        return write(tmp_path / "a", first, rows_of(before)), write(tmp_path / "b", second, rows_of(after))

    return make


def diff(folders, *options):
    result = command("diff", *folders, "--json", *options)
    found = json.loads(result.stdout)
    assert result.exit_code == (5 if found["failed"] else 0)
    return found


@pytest.mark.parametrize(
    ("transformer", "before", "after", "drift", "detail"),
    [
        (bf.Identity(), [1, 2, 3, 4], [4, 3, 2, 1], 0, "no change"),
        (bf.Identity(), [1, 2, 3, 4], [3, 4, 5, 6], 0.5, "mean 2.5 → 4.5"),
        (bf.Passthrough(), [1, 2, 1, 2], [1, 2, None, None], 0.5, "present in 100.0% → 50.0%"),
        (bf.Identity(), [1, 1, 1, 1], [1, 1, 1, np.inf], 0.25, "infinite in 0.0% → 25.0%"),
        (bf.Vocabulary(), "ab", "ccca", 0.75, '"(missing or unseen)": 0.0% → 75.0%'),
        (bf.Vocabulary(), "aabc", "abbb", 0.5, '"b": 25.0% → 75.0%'),
        (bf.Passthrough(), "abcd" * 2, "ABcd" * 2, 0.5, "50.0% of the values are new"),
        (bf.Passthrough(), [f"a{n}" for n in range(50)], [f"b{n}" for n in range(50)], 0, "no change"),
        (bf.Tokenize(), ["a b", "c"], ["", "?"], 1, "lists are empty"),
    ],
)
def test_among_few_rows_drift_is_the_greatest_change_in_a_share(pair, transformer, before, after, drift, detail):
    found = diff(pair(transformer, before, after))
    assert found["drifts"][0]["drift"] == pytest.approx(drift)
    assert detail in found["drifts"][0]["detail"]
    assert found["failed"] == ["x"] * (drift > 0.1)


@pytest.mark.parametrize(
    "transformer", [bf.StandardScaler(), bf.Vocabulary(), bf.HashBucket(num_buckets=5000), bf.TfIdf()]
)
def test_two_samples_of_one_source_pass(pair, transformer):
    values = (np.random.default_rng(0).zipf(1.5, 6000) % 1000 + 10).tolist()
    assert not diff(pair(transformer, values[:3000], values[3000:]))["failed"]


def test_the_threshold_and_ignore_let_drift_pass(pair):
    folders = pair(bf.Identity("day_0"), [1, 2, 3, 4], [3, 4, 5, 6])
    assert not diff(folders, "--threshold", 0.5)["failed"]
    assert not diff(folders, "--ignore", "day_*")["failed"]
    assert command("diff", *folders, "--threshold", "nan").exit_code == 2


@pytest.mark.parametrize(
    ("before", "after", "key"),
    [
        (bf.Vocabulary(), bf.Vocabulary(), "x"),
        (bf.Vocabulary("a-b"), bf.Vocabulary("a-b"), "a_b"),
        (bf.Vocabulary(values=[1, 2]), bf.Vocabulary(values=[1, 2], oov_buckets=1), "x"),
        (bf.HashBucket(num_buckets=8), bf.HashBucket(num_buckets=9), "x"),
        (bf.QuantileBucket(), bf.QuantileBucket(), "x"),
        (bf.PositionEncoder(), bf.PositionEncoder(), "x"),
        (bf.OneHotEncoder(), bf.OneHotEncoder(), "x_indices"),
        (bf.Vocabulary(), bf.Passthrough(), "x"),
    ],
)
def test_ids_that_mean_different_things_are_not_compared(pair, before, after, key):
    found = diff(pair(before, [1, 1, 2], [3, 3, 4], refit=after, layout="vector"), "--threshold", 1)
    assert [refused["feature"] for refused in found["refused"]] == found["failed"] == [key]


def test_a_vocabulary_that_kept_its_ids_is_compared(pair):
    found = diff(pair(bf.Vocabulary(), "aab", "ccca", refit=bf.Vocabulary(top_k=9), keep_ids=True))
    assert found["drifts"] == [{"feature": "x", "drift": 0.75, "detail": '"c": 0.0% → 75.0%'}]


FARES = np.random.default_rng(0).choice([0, 0, 0, 5.25, 7.5, 11, 36], 600)


@pytest.mark.parametrize(
    "transformer", [bf.StandardScaler(), bf.MinMaxScaler(), bf.Log1p().then(bf.RobustScaler()), bf.MaxAbsScaler()]
)
@pytest.mark.parametrize("factor", [1, 100])
def test_scalers_that_were_fitted_apart_are_undone(pair, transformer, factor):
    before, after = FARES[:300], np.append(FARES[300:], 40) * factor
    found = diff(pair(transformer, before.tolist(), after.tolist(), refit=transformer))
    assert found["failed"] == ["x"] * (factor > 1)
    if factor > 1:
        assert f"mean about {before.mean():.3g} → {after.mean():.3g}" in found["drifts"][0]["detail"]


def test_a_fit_that_cannot_be_undone_does_not_pass(pair):
    found = diff(pair(bf.QuantileDiscretizer(), [1, 2, 3, 4], [100, 200, 300, 400], refit=bf.QuantileDiscretizer()))
    assert found["failed"] == [one["feature"] for one in found["refused"]] != []


def test_a_data_set_without_rows_does_not_pass(pair):
    assert "(everything)" in diff(pair(bf.Identity(), [1, 2], []), "--threshold", 1)["failed"]


@pytest.mark.parametrize(
    ("after", "values", "changes"),
    [
        (bf.Passthrough("y"), [1], {"x": "removed", "y": "added"}),
        (bf.Passthrough(), ["a"], {"x": "was int64, is bytes"}),
        (bf.Passthrough(), [[1], [1, 2]], {"x": "was int64, is int64 list"}),
    ],
)
def test_schema_changes_fail(pair, after, values, changes):
    found = diff(pair(bf.Passthrough(), [1], values, refit=after))
    assert {change["feature"]: change["detail"] for change in found["schema_changes"]} == changes
    assert found["failed"] == list(changes)


def test_a_tensor_of_the_same_size_in_another_shape_is_a_schema_change(pair):
    numbers = np.arange(6.0)
    found = diff(pair(bf.Passthrough(), [numbers.reshape(2, 3)], [numbers.reshape(3, 2), None], refit=bf.Passthrough()))
    assert [change["detail"] for change in found["schema_changes"]] == ["was float[2, 3], is float[3, 2]"]


def test_text_from_the_data_does_not_reach_the_terminal_as_codes(pair):
    result = command("diff", *pair(bf.Passthrough("x\x1b[2J"), ["\x1b]0;\nPassed"], ["b"], normalize_names=False))
    assert result.exit_code == 5
    assert "\x1b" not in result.output
    assert "\nPassed" not in result.output


def test_neither_command_loads_beam(pair, tmp_path):
    a, b = map(str, pair(bf.Vocabulary(), "ab", "ab"))
    calls = [["diff", a, b], ["report", a, "--against", b]]
    code = f"import sys; from beam_features.cli import main\nfor call in {calls}: main(call, standalone_mode=False)\n"
    subprocess.run([sys.executable, "-c", code + "assert 'apache_beam' not in sys.modules"], check=True, cwd=tmp_path)
    assert (tmp_path / "report.html").exists()
