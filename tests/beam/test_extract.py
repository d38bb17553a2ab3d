import dataclasses
import json
from collections import namedtuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import beam_features as bf
from beam_features.beam import runner
from beam_features.beam import settings as loading
from beam_features.engine import fitting
from tests.running import as_dict, collect, manifest, pipeline, records_of, save, set_aside, written

SCALED = bf.FeatureSpec().optional("x", bf.StandardScaler())
Point = namedtuple("Point", "x")


@dataclasses.dataclass
class Reading:
    x: int


def xs(folder):
    return [record["x"][0] for record in written(folder)]


@pytest.mark.parametrize(
    "elements",
    [
        [{"x": 1}, {"x": 3}],
        [Reading(1), Reading(3)],
        [Point(1), Point(3)],
        [beam.Row(x=1), beam.Row(x=3)],
        [pa.record_batch({"x": [1]}), pa.record_batch({"x": [3]})],
        [pa.table({"x": [1, 3]})],
        [pa.table({"x": ["1"]}), {"x": 3.0}],
    ],
    ids=["dicts", "dataclasses", "named tuples", "rows", "batches", "table", "mixed"],
)
def test_every_kind_of_record_gives_the_same_features(elements, tmp_path):
    save(elements, SCALED, tmp_path)
    assert xs(tmp_path) == [-1, 1]


def test_every_kind_of_source(tmp_path):
    spec = (
        bf.FeatureSpec()
        .required("a.b", bf.Identity())
        .required(["x", "y"], bf.VectorIdentity("v"))
        .required(bf.Columns(["x", "y"], pc.multiply), bf.Identity("product"))
        .required(lambda row: row["x"] + row["y"], bf.Identity("sum"))
    )
    save([{"a": {"b": 7}, "x": 2, "y": 3}], spec, tmp_path)
    assert written(tmp_path) == [{"a_b": [7], "v_0": [2], "v_1": [3], "product": [6], "sum": [5]}]


def test_the_members_of_the_result():
    spec = bf.MultiFeatureSpec(SCALED, bf.FeatureSpec().optional("c", bf.Vocabulary(values=["a"])))
    with pipeline() as p:
        rows = records_of(p, [{"x": 1, "c": "a"}, {"x": 3, "c": "z"}, {"x": "oops", "c": "a"}])
        extracted = rows | bf.ExtractFeatures(spec, max_bad_rows=1)
        members = ["examples", "settings", "feature_names", "batches", "rejections", "bad_rows"]
        got = {member: collect(getattr(extracted, member)) for member in members}
    groups = sorted(([as_dict(e) for e in group] for group in got["examples"]()), key=lambda group: group[0]["x"])
    assert groups == [[{"x": [-1]}, {"c": [0]}], [{"x": [1]}, {"c": [-1]}]]
    assert got["feature_names"]() == [["x", "c"]]
    assert json.loads(*got["settings"]())["nodes"][1]["state"]["mean"] == 2
    assert [batch.to_pydict() for batch in got["batches"]()] == [{"x": [-1, 1], "c": [0, -1]}]
    (rejection,), (bad,) = got["rejections"](), got["bad_rows"]()
    assert (rejection.transformer, rejection.kind, rejection.details) == ("c", "Unseen", {"labels": ["z"]})
    assert (bad.column, bad.value, bad.row) == ("x", "oops", {"x": "oops", "c": "a"})


def test_the_number_of_counters_is_bounded_and_every_rejection_is_counted():
    spec = bf.FeatureSpec.combine(*(bf.FeatureSpec().optional("c", bf.Vocabulary(f"c{n}")) for n in range(150)))
    p = pipeline()
    _ = records_of(p, [{"c": "unseen"}] * 2) | bf.ExtractFeatures(settings=spec.fit([{"c": "seen"}]))
    counters = {counter.key.metric.name: counter.committed for counter in p.run().metrics().query()["counters"]}
    assert len(counters) <= 100 and counters["rejections/c0/Unseen"] == 2
    assert sum(count for name, count in counters.items() if name.endswith("/Unseen")) == 300


def test_a_member_that_is_not_used_adds_no_step():
    p = pipeline()
    extracted = records_of(p, [{"x": 1}]) | "Ours" >> bf.ExtractFeatures(SCALED)
    before = set(p.applied_labels)
    assert extracted.examples is extracted.examples
    assert p.applied_labels - before == {"Ours/Examples"}


@pytest.mark.parametrize("form", ["path", "file", "fitted", "pcollection", "path alone"])
def test_given_settings_are_applied_and_nothing_is_fitted(form, tmp_path):
    training = [{"x": 0}, {"x": 2}]
    save(training, SCALED, tmp_path / "train")
    with pipeline() as p:
        settings = {
            "file": lambda: tmp_path / "train/_feature_settings.json",
            "fitted": lambda: SCALED.fit(training),
            "pcollection": lambda: (records_of(p, training, "Training") | "Fit" >> bf.ExtractFeatures(SCALED)).settings,
        }.get(form, lambda: str(tmp_path / "train"))()
        extracted = records_of(p, [{"x": 11}]) | bf.ExtractFeatures(None if form == "path alone" else SCALED, settings)
        extracted | bf.SaveAsTfExampleFile(tmp_path / "fast")
        extracted.examples | bf.SaveAsTfExampleFile(tmp_path / "scio", extracted)
    assert xs(tmp_path / "fast") == xs(tmp_path / "scio") == [10]


def test_a_layout_that_differs_from_the_settings_is_an_error():
    with pytest.raises(bf.SettingsError, match="layout is 'flat' in the settings, but 'vector'"):
        bf.ExtractFeatures(SCALED, SCALED.fit([{"x": 1}]), layout="vector")


def test_duplicate_rows_are_rows(tmp_path):
    save([{"x": 1}, {"x": 1}, {"x": 2}], SCALED, tmp_path)
    assert len(written(tmp_path)) == 3
    assert manifest(tmp_path)["rows"] == {"read": 3, "written": 3, "set_aside": 0}


def test_a_small_spread_far_from_zero_survives_several_batches(tmp_path):
    save([pa.table({"x": [1e9 + 1]}), {"x": 1e9 + 2}, pa.table({"x": [1e9 + 3]})], SCALED, tmp_path)
    assert xs(tmp_path) == pytest.approx([-(1.5**0.5), 0, 1.5**0.5])


def test_a_bad_row_fails_the_job_by_default(tmp_path):
    (tmp_path / "in.csv").write_text("x,y\n1,a\noops,b\n")
    with pytest.raises(bf.InputError, match=r'in\.csv, line 3, column "x": "oops" is not a number'), pipeline() as p:
        p | bf.ReadCsv(tmp_path / "in.csv") | bf.ExtractFeatures(SCALED) | bf.SaveAsTfExampleFile(tmp_path / "out")
    assert not (tmp_path / "out/_manifest.json").exists()


def test_allowed_bad_rows_are_set_aside_and_take_no_part_in_the_fit(tmp_path):
    (tmp_path / "in.csv").write_text("x,c,d\n1,a,0\noops,b,0\n3,a,0\n5,b,0,surplus\ninf,b,0\n7,b,fail\n")
    spec = SCALED.optional("c", bf.OneHotEncoder()).optional(lambda row: int(row["d"]), bf.Identity("d"))
    with pipeline() as p:
        extracted = p | bf.ReadCsv(tmp_path / "in.csv") | bf.ExtractFeatures(spec, max_bad_rows=4)
        extracted | bf.SaveAsTfExampleFile(tmp_path / "out")
    assert written(tmp_path / "out") == [{"x": [-1], "c_a": [1], "d": [0]}, {"x": [1], "c_a": [1], "d": [0]}]
    assert manifest(tmp_path / "out")["rows"] == {"read": 6, "written": 2, "set_aside": 4}
    rows = sorted(set_aside(tmp_path / "out"), key=lambda row: row["line"])
    assert [(row["line"], row["column"]) for row in rows] == [(3, "x"), (5, None), (6, "x"), (7, "d")]
    assert [row["row"] for row in rows] == [{"x": "oops", "c": "b"}, None, {"x": "inf", "c": "b"}, {"x": "7", "c": "b"}]
    for row, cause in zip(rows, ["number", "4", "infinite", "ValueError"], strict=True):
        assert cause in row["cause"] and row["file"].endswith("in.csv")


@pytest.mark.parametrize("limit", [1, 0.4])
@pytest.mark.parametrize("settings", [None, SCALED.fit([{"x": 1}])], ids=["fitting", "applying"])
def test_past_the_limit_of_bad_rows_nothing_is_committed(limit, settings, tmp_path):
    rows = [{"x": value} for value in [1, "a", "b", 2]]
    with pytest.raises(bf.InputError, match="max_bad_rows"):
        save(rows, SCALED, tmp_path, {"max_bad_rows": limit, "settings": settings})
    assert not list(tmp_path.glob("part-*")) and not (tmp_path / "_manifest.json").exists()


def test_an_unreadable_line_fails_a_reader_whose_rows_go_elsewhere(tmp_path):
    (tmp_path / "in.csv").write_text("x,y\n1,a\n2,b\n3,c,d\n4,e\n")
    with pytest.raises(bf.InputError, match="line 4"), pipeline() as p:
        (p | bf.ReadCsv(tmp_path / "in.csv")).batches | beam.Map(len)


def test_a_column_that_no_file_has_is_an_error_that_suggests_one(tmp_path):
    (tmp_path / "in.csv").write_text("weight,y\n1,a\n")
    spec = bf.FeatureSpec().optional("wieght", bf.Identity())
    with pytest.raises(bf.InputError, match='Did you mean "weight"'), pipeline() as p:
        p | bf.ReadCsv(tmp_path / "in.csv") | bf.ExtractFeatures(spec) | bf.SaveAsTfExampleFile(tmp_path / "out")
    assert not (tmp_path / "out/_manifest.json").exists()


def test_a_file_that_changes_between_the_passes_is_an_error(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("x,y\n1,a\n")

    @dataclasses.dataclass(frozen=True)
    class Meddler(bf.StandardScaler):
        def prune(self, summary):
            path.write_text("x,y\n1,a\n2,b\n")
            return summary

    with pytest.raises(bf.InputError, match="changed while the job was reading it"), pipeline() as p:
        p | bf.ReadCsv(path) | bf.ExtractFeatures(bf.FeatureSpec().optional("x", Meddler()))


def test_rejections_are_counted_and_may_be_dropped(tmp_path):
    spec = bf.FeatureSpec().optional("c", bf.Vocabulary())
    p = pipeline()
    extracted = records_of(p, [{"c": c} for c in "ccca"]) | bf.ExtractFeatures(
        spec, spec.fit([{"c": "a"}, {"c": "b"}]), on_rejection="drop"
    )
    extracted | bf.SaveAsTfExampleFile(tmp_path)
    with pytest.warns(bf.BeamFeaturesWarning, match='"c": 75% of the values are unseen, against 0% at fit time'):
        result = p.run()
    counters = {counter.key.metric.name: counter.committed for counter in result.metrics().query()["counters"]}
    assert counters == {
        "rows_read": 4,
        "rows_extracted": 1,
        "rows_written": 1,
        "rows_set_aside": 3,
        "rejections/c/Unseen": 3,
    }
    stored = manifest(tmp_path)
    assert stored["rows"] == {"read": 4, "written": 1, "set_aside": 3}
    assert stored["rejections"] == {"c": {"Unseen": 3}}
    assert stored["shares"]["c"] == {"missing": 0, "unseen": 0.75, "out_of_range": 0}
    assert [row["row"] for row in set_aside(tmp_path)] == [{"c": "c"}] * 3


def test_no_rows_cannot_be_fitted(tmp_path):
    with pytest.raises(bf.InputError, match="nothing to fit"):
        save([], SCALED, tmp_path)


def test_a_column_that_is_always_missing_warns_by_name(tmp_path):
    with pytest.warns(bf.BeamFeaturesWarning, match='"x" is missing in every row'):
        save([{"x": None}, {"x": None}], SCALED, tmp_path)
    assert as_dict(bf.FittedSpec.load(tmp_path).example({"x": 0})) == {}


def test_a_fitted_step_after_another_takes_a_second_pass(tmp_path):
    spec = bf.FeatureSpec().optional("x", bf.Impute().then(bf.StandardScaler()))
    save([{"x": x} for x in [None, 1, 2, 3]], spec, tmp_path)
    assert xs(tmp_path) == pytest.approx([0, -(2**0.5), 0, 2**0.5])


def steps_for(spec):
    p = pipeline()
    records_of(p, []) | bf.ExtractFeatures(spec) | bf.SaveAsTfExampleFile("never-written")
    return sorted(transform.unique_name for transform in p.to_runner_api().components.transforms.values())


def test_the_graph_is_the_same_for_10_columns_and_for_1000_and_for_stateless_steps():
    def wide(count, transformer):
        return bf.FeatureSpec.combine(*(bf.FeatureSpec().optional(f"c{n}", transformer) for n in range(count)))

    chain = bf.Log1p().then(bf.StandardScaler()).then(bf.Clip(min=-3, max=3))
    assert steps_for(wide(10, bf.Vocabulary())) == steps_for(wide(1000, bf.Vocabulary())) == steps_for(wide(1, chain))


def test_a_vocabulary_is_cut_before_it_is_gathered(monkeypatch, tmp_path):
    sizes, pack = [], runner.packed_chunks
    monkeypatch.setattr(fitting, "FLUSH_BYTES", 100_000)
    monkeypatch.setattr(
        runner, "packed_chunks", lambda value: sizes.append(sum(map(len, chunks := pack(value)))) or chunks
    )
    tokens = [f"t{n}" for n in range(60_000)] + ["t7", "t7", "t59999"]
    save([pa.table({"c": tokens})], bf.FeatureSpec().optional("c", bf.Vocabulary(top_k=3)), tmp_path)
    assert bf.FittedSpec.load(tmp_path).inverse("c", [0, 1, 2]) == ["t7", "t59999", "t0"]
    assert 0 < max(sizes) < 20_000  # All the counts take over a megabyte.


def test_settings_are_decoded_once_in_a_worker(monkeypatch, tmp_path):
    text, calls, decode = SCALED.fit([{"x": 1}]).to_json(), [], loading.plan_from_text
    monkeypatch.setattr(loading, "plan_from_text", lambda *arguments: calls.append(1) or decode(*arguments))
    with pipeline(2, direct_runner_bundle_repeat=1) as p:
        rows = p | beam.Create([{"x": x} for x in range(20)])
        extracted = rows | bf.ExtractFeatures(SCALED, p | "Text" >> beam.Create([text]))
        names = collect(extracted.feature_names)
    assert (names()[0], len(calls)) == (["x"], 1)


def test_a_users_transformer_works_in_pipelines_and_settings(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class OverPeak(bf.Transformer[bf.transformers.Range]):
        factor: float = 1.0

        def summarize(self, column):
            return bf.transformers.Range.of(column)

        def apply(self, column, seen):
            return bf.transformers.Block.scalar(pc.multiply(pc.divide(column, seen.magnitude), self.factor))

    save([{"x": -4}, {"x": 1}, {"x": None}], bf.FeatureSpec().optional("x", OverPeak(factor=2)), tmp_path)
    assert written(tmp_path) == [{"x": [-2]}, {"x": [0.5]}, {}]
    assert as_dict(bf.FittedSpec.load(tmp_path).example({"x": 2})) == {"x": [1]}


def test_rows_held_as_columns_for_the_fit_are_set_aside_with_the_columns_that_are_read(tmp_path):
    rows = [{"x": x, "note": note, "flag": True} for x, note in [("1", None), ("oops", "é"), ("3", "c")]]
    save(rows, SCALED, tmp_path, {"max_bad_rows": 1})
    assert (xs(tmp_path), [row["row"] for row in set_aside(tmp_path)]) == ([-1, 1], [{"x": "oops"}])
