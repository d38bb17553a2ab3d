import json
import subprocess

import apache_beam as beam
import pandas as pd
import pytest
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import beam_features as bf
from beam_features.errors import StorageError
from beam_features.report.subject import stored_subject
from beam_features.statistics import input_proto
from tests.conftest import ROOT
from tests.describing.tables import summary_of
from tests.report.data_sets import command
from tests.running import pipeline

CSV = """\
price;city;when;user;kind;secret
1.234,5;Malmö;31.01.2026;a;x;1
NA;Lund;01.02.2026;b;x;2
2,5;;02.02.2026;c;x;3
oops;Lund;03.02.2026;d;x;4
7,0;Lund;04.02.2026;e;test;5
"""
SPEC = (
    bf.FeatureSpec()
    .optional("price", bf.StandardScaler(), default=0)
    .optional(bf.Sql("lower(city)"), bf.Vocabulary("city"))
    .optional("when", bf.DateParts())
)


def features_in(folder):
    (found,) = DatasetFeatureStatisticsList.FromString((folder / "_input_statistics.pb").read_bytes()).datasets
    return found.num_examples, {feature.path.step[0]: feature for feature in found.features}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    (root / "rows.csv").write_text(CSV)
    fitted = SPEC.fit([{"price": 1, "city": "Lund", "when": "2026-01-01"}])
    options = {"where": "kind = 'x'", "max_bad_rows": 1}
    with pipeline() as p:
        rows = p | bf.ReadCsv(str(root / "rows.csv"))
        splits = {"train": "2026-02-02", "test": "rest"}
        extracted = rows | bf.ExtractFeatures(SPEC, splits=splits, split_by="when", **options)
        extracted | bf.SaveAsTfExampleFile(root / "splits", statistics=True)
        extracted = rows | bf.ExtractFeatures(SPEC, settings=fitted, **options)
        extracted | bf.SaveAsTfExampleFile(root / "given", statistics=True)
        (
            extracted.examples
            | beam.Filter(lambda _: True)
            | bf.SaveAsTfExampleFile(root / "scio", extracted, statistics=True)
        )
    assert command("convert", root / "splits", root / "converted", "--compression", "none").exit_code == 0
    return root


@pytest.mark.filterwarnings("ignore::beam_features.BeamFeaturesWarning")
@pytest.mark.parametrize("name", ["splits", "given", "scio", "converted"])
def test_the_columns_that_were_read_are_described_by_their_rules_in_the_rows_that_count(root, name):
    found = stored_subject(str(root / name)).description
    price, city, when, kind = found.columns.values()
    assert (found.rows, list(found.columns)) == (3, ["price", "city", "when", "kind"])
    assert (price.missing, price.numbers.least, price.numbers.greatest) == (1, 2.5, 1234.5)
    assert (city.missing, dict(city.top), dict(kind.top)) == (1, {"Lund": 1, "Malmö": 1}, {"x": 3})
    assert (when.text_of(when.numbers.least), when.text_of(when.numbers.greatest)) == ("2026-01-31", "2026-02-02")


def test_each_split_has_its_own(root):
    rows, features = features_in(root / "splits/test")
    assert (rows, features["price"].num_stats.mean, features["city"].string_stats.common_stats.num_missing) == (
        1,
        2.5,
        1,
    )


def test_each_window_has_its_own(tmp_path):
    from tests.beam.test_write_stream import stream

    fitted = bf.FeatureSpec().optional("x", bf.StandardScaler()).fit([{"x": 0}, {"x": 1}])
    with pipeline(streaming=True) as p:
        rows = stream(p, (1, {"x": 10}), (2, {"x": 20}), (12, {"x": 70}))
        rows | bf.ExtractFeatures(settings=fitted) | bf.SaveAsTfExampleFile(tmp_path, statistics=True)
    found = [features_in(window) for window in sorted(tmp_path.glob("*_pane-*"))]
    assert [(rows, features["x"].num_stats.mean) for rows, features in found] == [(2, 15), (1, 70)]
    assert stored_subject(str(tmp_path)).description.columns["x"].numbers.median == 20


def test_a_damaged_file_is_named():
    content = input_proto.to_bytes(summary_of(x=[1, 2]))
    for damaged in content[:-9], content[:-30] + bytes(30), b"":
        with pytest.raises(StorageError, match=r"here\.pb"):
            input_proto.from_bytes(damaged, "here.pb")


IN_TFDV = """
import json, sys
import pandas, tensorflow_data_validation as tfdv
from google.protobuf.json_format import MessageToDict
from tensorflow_data_validation.utils import display_util
ours = tfdv.load_stats_binary(sys.argv[1])
theirs = tfdv.generate_statistics_from_dataframe(pandas.read_csv(sys.argv[2]))
assert display_util.get_statistics_html(ours)
anomalies = tfdv.validate_statistics(ours, tfdv.infer_schema(ours))
print(json.dumps([MessageToDict(message) for message in (ours.datasets[0], theirs.datasets[0], anomalies)]))
"""


@pytest.mark.peers
def test_tfdv_loads_them_and_agrees(tool, tmp_path):
    source = ROOT / "pipelines/data/penguins.csv"
    spec = bf.FeatureSpec()
    for name, dtype in pd.read_csv(source).dtypes.items():
        spec = spec.optional(name, bf.StandardScaler() if dtype.kind in "if" else bf.Vocabulary())
    with pipeline() as p:
        rows = p | bf.ReadCsv(str(source), null_values=["NA"])
        rows | bf.ExtractFeatures(spec) | bf.SaveAsTfExampleFile(tmp_path, statistics=True)
    arguments = [tool("tfdv", "python"), "-c", IN_TFDV, tmp_path / "_input_statistics.pb", source]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ours, theirs, anomalies = json.loads(done.stdout.splitlines()[-1])

    def facts(data_set):
        found = {}
        for feature in data_set["features"]:
            stats = feature.get("numStats") or feature["stringStats"]
            stats |= stats["commonStats"] | {top["value"]: top["frequency"] for top in stats.get("topValues", ())}
            figures = {name: value for name, value in stats.items() if not isinstance(value, dict | list)}
            found |= {(feature["path"]["step"][0], name): float(figures[name]) for name in figures.keys() - {"median"}}
        return found

    assert len(ours["features"]) == 8
    assert facts(ours) == pytest.approx(facts(theirs), rel=1e-6)
    assert "anomalyInfo" not in anomalies
