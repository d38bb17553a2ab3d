"""The periods of an incremental fit: their order, and the ids and keys that they keep."""

import itertools
import os
import random
import shutil
from collections import Counter

import numpy as np
import pytest
import yaml

import beam_features as bf
from beam_features.engine.periods import periods_before
from beam_features.plan.meanings import Meanings
from tests.cli.test_record_commands import run
from tests.engine.jobs import fit_and_apply
from tests.running import as_dict, save
from tests.storage.simulation import Bucket, in_place_of_all_stores
from tests.stored.test_stored_formats import STORED

pytestmark = pytest.mark.filterwarnings("ignore::beam_features.BeamFeaturesWarning")

MEAN = bf.FeatureSpec().required("x", bf.StandardScaler())
LEARNERS = (
    MEAN.required("c", bf.Vocabulary(top_k=3))
    .required("c", bf.TargetEncoder("t", target="x"))
    .required("c", bf.OneHotEncoder("hot", encode_missing_value=True))
    .required("x", bf.QuantileBucket("q", num_buckets=3))
)


def fit(folder, period, rows, spec, **options):
    return fit_and_apply(rows, spec, summaries=folder, period=period, **options)[0]


def mean_after(folder, period, x):
    return fit(folder, period, [{"x": x}], MEAN).inverse("x", [0])[0]


@pytest.mark.parametrize(
    "periods",
    [
        ("2026-01-31", "2026-02-01", "2026-10-01"),
        ("9", "10", "011"),
        ("2026_1_9", "2026-1-10", "2026.02.01"),
        ("2025-12", "2026-01", "2026-02"),
        ("2026-01-31T09", "2026-01-31T10", "20260201"),
        ("2026-W09", "2026-W10", "2026-12-31"),
    ],
)
def test_dates_and_numbers_are_ordered_by_value_whenever_they_run(periods, tmp_path):
    first, second, third = periods
    assert mean_after(tmp_path, third, 100) == 100
    assert mean_after(tmp_path, first, 1) == 1
    assert mean_after(tmp_path, second, 4) == 2.5
    assert mean_after(tmp_path, third, 100) == 35


def test_other_names_are_ordered_by_their_first_commit(tmp_path):
    means = [mean_after(tmp_path, *day) for day in (("mon", 1), ("tue", 3), ("fri", 8), ("mon", 5), ("tue", 7))]
    assert means == [1, 2, 4, 5, 6]
    assert mean_after(tmp_path, "2026-01-01", 0) == 5


def test_one_period_under_two_spellings_is_refused(tmp_path):
    mean_after(tmp_path, "2026-01-31", 1)
    with pytest.raises(bf.UsageError, match="count twice"):
        mean_after(tmp_path, "20260131", 1)


def test_stored_periods_without_an_order_take_that_of_their_files_and_keep_it(tmp_path):
    summaries = shutil.copytree(STORED / "summaries", tmp_path / "version-1/summaries")
    shutil.copy(summaries / "first.json", summaries / "before.json")
    os.utime(summaries / "first.json", (1, 1))
    shutil.copy(STORED.parent / "job.yaml", tmp_path)
    (tmp_path / "rows.csv").write_text("day,colour,size\n2026-01-05,blue,8\n")
    for _ in range(2):
        run("run", tmp_path / "job.yaml", "--overwrite")
        assert bf.FittedSpec.load(tmp_path / "version-1/gzip").inverse("size", [0]) == [8]


def rows_of(generator, labels):
    return [{"c": generator.choice(labels), "d": generator.choice(labels), "x": generator.random()} for _ in range(6)]


@pytest.mark.parametrize("seed", range(4))
def test_a_later_period_changes_nothing_in_one_that_runs_again(seed, tmp_path):
    generator = random.Random(seed)
    days = [rows_of(generator, "abcdefgh"[day : day + 4]) for day in range(3)]
    first = [fit_and_apply(rows, LEARNERS, summaries=tmp_path, period=str(day)) for day, rows in enumerate(days)]
    fit(tmp_path, "3", rows_of(generator, "wxyz"), LEARNERS)
    for day in generator.sample(range(3), 3):
        settings, rows = fit_and_apply(days[day], LEARNERS, summaries=tmp_path, period=str(day))
        assert (settings.to_json(), rows) == (first[day][0].to_json(), first[day][1])


ALIKE = ["R&B", "R-B", "R_B", "R B", "a", "b", "c", "é", "è"]
NUMBERERS = (
    bf.FeatureSpec()
    .optional("c", bf.Vocabulary("id", top_k=3, oov_buckets=1))
    .optional("c", bf.PositionEncoder("position"))
    .optional("c", bf.OneHotEncoder("hot", encode_missing_value=True))
    .optional("d", bf.NHotEncoder("tags"))
    .optional("c", bf.HashOneHotEncoder("hash", size_scaling_factor=1))
    .cross(("hot", "tags"))
)


def meanings_in(fitted, fitted_labels):
    """Pairs of what is written and what it stands for, as serving each known label shows them."""
    vocabulary = fitted.plan.learned.states["step:id"].labels.to_pylist()
    for c in [*fitted_labels["c"], None]:
        for d in fitted_labels["d"]:
            for key, values in as_dict(fitted.example({"c": c, "d": d})).items():
                name = key.split("_")[0]
                if key.endswith("_values") or (name == "id" and (c or "").encode() not in vocabulary):
                    continue
                written, meaning = (key, values[0]), {"cross": (c, d), "tags": d}.get(name, c)
                yield (meaning, written) if name == "hash" else (written, meaning)  # Labels may share a hash.


@pytest.mark.parametrize("layout", ["flat", "vector"])
@pytest.mark.parametrize("seed", range(3))
def test_no_id_column_or_key_changes_its_meaning_over_any_periods_and_reruns(seed, layout, tmp_path):
    generator = random.Random(seed)
    days, known, compared = {}, {}, Meanings()
    for _ in range(7):
        day = generator.randrange(4)
        days[day] = rows_of(generator, generator.sample(ALIKE, 2))
        fitted = fit(tmp_path, str(day), days[day], NUMBERERS, layout=layout)
        labels = {name: {row[name] for n in days if n <= day for row in days[n]} for name in "cd"}
        for written, meaning in meanings_in(fitted, labels):
            assert known.setdefault(written, meaning) == meaning
        assert compared.add(fitted.plan) == []
    assert len(known) > 20


def test_a_new_label_takes_a_suffix_and_leaves_the_old_key_alone():
    spec = bf.FeatureSpec().optional("genre", bf.OneHotEncoder())
    later = spec.fit([{"genre": "R_B"}, {"genre": "R-B"}], keep_ids=spec.fit([{"genre": "R&B"}]))
    served = bf.FittedSpec.from_json(later.to_json())
    old, *new = (key for genre in ("R&B", "R_B", "R-B") for key in as_dict(served.example({"genre": genre})))
    assert old == "genre_R_B" and len({old, *new}) == 3


def test_a_grown_one_hot_and_cross_keep_their_names_and_inverse():
    spec = bf.FeatureSpec().optional("c", bf.OneHotEncoder(encode_missing_value=True)).optional("d", bf.NHotEncoder())
    spec = spec.cross(("c", "d"))
    first = spec.fit([{"c": "a", "d": ["p"]}], layout="vector")
    later = spec.fit([{"c": "b", "d": ["q"]}], layout="vector", keep_ids=first)
    (row,) = later.to_numpy([{"c": "b", "d": ["q", "p"]}])
    assert sorted(np.array(later.matrix_columns)[row > 0]) == [
        "c_b",
        "cross_c_b_x_d_p",
        "cross_c_b_x_d_q",
        "d_p",
        "d_q",
    ]
    assert later.inverse("c", np.eye(3)) == ["a", None, "b"]


def test_given_ids_seed_a_history_whose_own_then_stay(tmp_path):
    spec = bf.FeatureSpec().optional("c", bf.Vocabulary())
    given = spec.fit([{"c": "z"}]).to_json()
    fit(tmp_path, "1", [{"c": "a"}], spec, keep_ids=given)
    assert fit(tmp_path, "2", [{"c": "b"}] * 3, spec, keep_ids=given).inverse("c", [0, 1, 2]) == ["z", "a", "b"]


def test_a_lone_period_may_run_again_with_another_spec(tmp_path):
    fit(tmp_path, "1", [{"c": "a"}], bf.FeatureSpec().optional("c", bf.Vocabulary()))
    changed = bf.FeatureSpec().optional("c", bf.Vocabulary(oov_buckets=2))
    assert fit(tmp_path, "1", [{"c": "b"}], changed).inverse("c", [2]) == ["b"]


@pytest.mark.parametrize(
    ("transformers", "layout", "days", "unlike"),
    [
        ([bf.Vocabulary()] * 2, "flat", ["aab", "abb"], ["c"]),
        ([bf.Vocabulary()] * 3, "flat", ["aab", "a", "aac"], ["c"]),
        ([bf.Vocabulary()] * 3, "flat", ["aab", "a", "aabc"], []),
        ([bf.Vocabulary(), bf.Vocabulary(encode_missing=True)], "flat", ["a", "a"], ["c"]),
        ([bf.HashBucket(num_buckets=3), bf.HashBucket(num_buckets=4)], "flat", ["a", "a"], ["c"]),
        ([bf.PositionEncoder()] * 2, "flat", ["ab", "bc"], ["c"]),
        ([bf.OneHotEncoder()] * 2, "flat", ["ab", "bc"], []),
        ([bf.OneHotEncoder()] * 2, "flat", ["&", "-"], ["c__"]),
        ([bf.OneHotEncoder()] * 2, "vector", ["ab", "bc"], ["c"]),
        ([bf.OneHotEncoder(encode_missing_value=True)] * 2, "vector", ["a", "ab"], ["c"]),
        ([bf.HashOneHotEncoder()] * 2, "flat", ["a", "ab"], ["c"]),
        ([bf.TfIdf()] * 2, "vector", [["aa"], ["bb"]], ["c"]),
        ([bf.StandardScaler()] * 2, "flat", ["12", "59"], []),
        ([bf.QuantileBucket()] * 2, "flat", ["12", "59"], []),
    ],
)
def test_fits_are_unlike_where_one_id_or_key_has_two_labels(transformers, layout, days, unlike):
    meanings = Meanings()
    specs = (bf.FeatureSpec().optional("c", transformer) for transformer in transformers)
    fits = (spec.fit([{"c": label} for label in day], layout=layout) for spec, day in zip(specs, days, strict=True))
    assert [name for fitted in fits for name in meanings.add(fitted.plan)] == unlike


def test_days_open_as_one_only_if_their_ids_agree(tmp_path):
    spec = bf.FeatureSpec().optional("c", bf.Vocabulary("colour"))
    history = {"summaries": tmp_path / "summaries"}
    for day, labels, options in ("1", "aab", history), ("2", "bbbc", history), ("3", "b", {}):
        save([{"c": label} for label in labels], spec, tmp_path / "days" / day, options and options | {"period": day})
    assert [as_dict(record)["colour"][0] for record in bf.Dataset.open(tmp_path / "days/[12]")] == [0, 0, 1, 1, 1, 1, 2]
    for pattern in "days/*", "days/*/part-*":
        with pytest.raises(bf.SettingsError, match="days/3, the ids or keys of colour"):
            bf.Dataset.open(tmp_path / pattern)
    assert "colour" in run("convert", tmp_path / "days/*", tmp_path / "all", code=1)
    assert not (tmp_path / "all").exists()


@pytest.mark.parametrize("layout", ["flat", "vector"])
def test_days_parse_as_one_after_a_one_hot_has_grown(layout, tmp_path):
    spec = bf.FeatureSpec().optional("c", bf.OneHotEncoder())
    for day, labels in ("1", "b"), ("2", "ab"):
        options = {"summaries": tmp_path / "summaries", "period": day, "layout": layout}
        save([{"c": label} for label in labels], spec, tmp_path / "days" / day, options)
    (batch,) = bf.Dataset.open(tmp_path / "days/*").batch(3).parse()
    matrix = batch["c"].to_dense() if layout == "vector" else np.stack([batch["c_b"], batch["c_a"]], axis=1)
    assert matrix.tolist() == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize("names", [["2026-01-30", "2026-01-31", "2026-02-01", "2026-03-01", "2026-03-02"], "edcba"])
def test_a_window_fits_on_the_latest_periods_also_when_they_run_again_in_any_order(names, tmp_path):
    values = dict(zip(names, [1, 2, 4, 8, 16], strict=True))
    expected = dict(zip(names, [1, 3 / 2, 7 / 3, 14 / 3, 28 / 3], strict=True))
    for name in [*names, *random.Random(1).sample(list(names), 5)]:
        fitted = fit(tmp_path, name, [{"x": values[name]}], MEAN, window=3)
        assert fitted.inverse("x", [0]) == pytest.approx([expected[name]])


def test_a_label_that_has_left_the_window_keeps_its_id(tmp_path):
    spec = bf.FeatureSpec().optional("c", bf.Vocabulary())
    fits = [fit(tmp_path, str(day), [{"c": label}], spec, window=1) for day, label in enumerate("zyx")]
    assert fits[-1].inverse("c", [0, 1, 2]) == ["z", "y", "x"]


def test_under_a_window_a_late_day_makes_as_many_requests_as_an_early_one():
    requests = Counter()
    with in_place_of_all_stores(Bucket()) as bucket:
        for day in range(12):
            bucket.before = lambda day=day: requests.update([day])
            fit("sim://bucket/summaries", str(day), [{"x": day}], MEAN, window=3)
    assert requests[1] < requests[3] == requests[11]


@pytest.mark.parametrize("window", [0, -1, 1.5, "7", True])
def test_a_window_is_a_number_of_periods(window):
    with pytest.raises(bf.UsageError, match="window must be a whole number"):
        bf.ExtractFeatures(MEAN, summaries="summaries", period="1", window=window)


def test_transformers_come_and_go_and_the_others_keep_their_summaries(tmp_path):
    labels = bf.FeatureSpec().optional("c", bf.Vocabulary())
    more = bf.FeatureSpec().optional("x", bf.MaxAbsScaler("top")).required("x", bf.StandardScaler())
    days = [
        (labels.required("x", bf.StandardScaler()), {"c": "b", "x": 9}),
        (more, {"c": "unread", "x": 2}),
        (MEAN, {"c": "unread", "x": 4}),
        (more.optional("c", bf.Vocabulary()), {"c": "a", "x": 1}),
    ]
    for window in None, 1:
        fits = [fit(tmp_path / str(window), str(n), [row], spec, window=window) for n, (spec, row) in enumerate(days)]
        assert fits[3].inverse("c", [0, 1]) == ["b", "a"]
        if window is None:
            assert [fitted.inverse("x", [0])[0] for fitted in fits] == [9, 5.5, 5, 4]
            assert fits[3].inverse("top", [1]) == [2]


def test_a_step_that_comes_back_to_a_shared_vocabulary_takes_its_newer_ids(tmp_path):
    one = bf.FeatureSpec().optional("c", bf.Vocabulary(shared="all"))
    both = one.optional("d", bf.Vocabulary(shared="all"))
    for day, (spec, c, d) in enumerate([(both, "m", "m"), (one, "z", "m"), (both, "a", "a")]):
        fitted = fit(tmp_path, str(day), [{"c": c, "d": d}] * (day + 1), spec)
    assert fitted.inverse("c", [0, 1, 2]) == fitted.inverse("d", [0, 1, 2]) == ["m", "z", "a"]


@pytest.mark.parametrize("days", [["cd", "d", "c", "cd"], ["c", "d", "c", "cd"]])
def test_a_shared_vocabulary_keeps_the_ids_of_steps_that_have_left(days, tmp_path):
    for day, (columns, label) in enumerate(zip(days, "mzab", strict=True)):
        spec = MEAN
        for column in columns:
            spec = spec.required(column, bf.Vocabulary(shared="all"))
        fitted = fit(tmp_path, str(day), [{"x": 1, "c": label, "d": label}], spec)
        for column in columns:
            assert fitted.inverse(column, list(range(day + 1))) == list("mzab")[: day + 1]


def test_a_new_transformers_share_of_missing_values_is_among_its_own_rows(tmp_path):
    fit(tmp_path, "1", [{"x": 1}] * 6, MEAN)
    fitted = fit(tmp_path, "2", [{"x": 1, "y": 1}, {"x": 1, "y": None}], MEAN.optional("y", bf.MaxAbsScaler()))
    assert fitted.plan.learned.missing["step:y"] == 0.5


def test_stored_summaries_of_version_1_serve_a_spec_with_one_more_transformer_in_front(tmp_path):
    means = []
    for name in "same", "more":
        shutil.copytree(STORED / "summaries", tmp_path / name / "version-1/summaries")
        job = yaml.safe_load((STORED.parent / "job.yaml").read_text())
        if name == "more":
            next(iter(job["specs"].values())).insert(
                0, {"column": "size", "transformer": "MaxAbsScaler", "name": "top"}
            )
        (tmp_path / name / "job.yaml").write_text(yaml.safe_dump(job, sort_keys=False))
        (tmp_path / name / "rows.csv").write_text("day,colour,size\n2026-01-05,blue,8\n")
        os.rename(tmp_path / name / "version-1/summaries/first.json", tmp_path / name / "version-1/summaries/old.json")
        run("run", tmp_path / name / "job.yaml")
        means.extend(bf.FittedSpec.load(tmp_path / name / "version-1/gzip").inverse("size", [0]))
    assert means[0] == means[1] != 8


def test_the_summaries_of_another_job_are_refused(tmp_path):
    mean_after(tmp_path, "1", 1)
    with pytest.raises(bf.SettingsError, match="none of these transformers"):
        fit(tmp_path, "2", [{"y": 1}], bf.FeatureSpec().required("y", bf.StandardScaler()))


def test_an_oddly_named_period_leaves_the_dates_in_their_order():
    for committed in itertools.permutations(["2026-01", "2026-02", "2026-03", "fix"]):
        before = periods_before("2026-04", committed)
        assert [name for name in before if name != "fix"] == ["2026-01", "2026-02", "2026-03"]
        assert before.index("fix") == committed.index("fix")
