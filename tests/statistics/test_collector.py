import json
import pickle
import subprocess
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import beam_features as bf
from beam_features.records.columns import FeatureColumn, FeatureKind, Keys
from beam_features.records.example_decoding import decode_examples
from beam_features.records.example_encoding import encode_examples
from beam_features.records.feature_types import FeatureType
from beam_features.statistics import bins
from beam_features.statistics.collector import MOST_LABELS, Statistics
from beam_features.statistics.distribution import Distribution
from tests.conftest import ROOT


def column_of(values, kind=None, offsets=None):
    kind = kind or (FeatureKind.BYTES if isinstance(values, pa.Array) else FeatureKind(2 + (values.dtype.kind == "i")))
    return FeatureColumn(Keys.of(["x"]), kind, values, offsets)


def gathered(*columns):
    """Each column on a worker of its own."""
    total = Statistics()
    for column in columns:
        part = Statistics()
        part.add([column], column.entries)
        total.merge(pickle.loads(pickle.dumps(part)))
    return total.to_proto().datasets[0].features[0]


def as_read(column):
    data, offsets = encode_examples([column], column.entries, framed=False)
    return decode_examples(list(map(bytes(data).__getitem__, map(slice, offsets, offsets[1:]))))[0]


def fine(feature):
    (found,) = [stat.histogram for stat in feature.custom_stats if stat.name == "bins"]
    low, high, counts = np.array([(b.low_value, b.high_value, b.sample_count) for b in found.buckets]).T
    return Distribution(low, high, counts.astype(int))


@given(st.lists(st.lists(st.lists(st.floats(), max_size=3), min_size=1, max_size=4), min_size=1, max_size=3))
@pytest.mark.parametrize("form", [lambda column: column, as_read], ids=["written", "read"])
def test_floats_count_as_the_float32_that_is_written(form, batches):
    lists = [pa.array(batch, pa.large_list(pa.float64())) for batch in batches]
    feature = gathered(*(form(column_of(a.values.to_numpy(), offsets=a.offsets.to_numpy())) for a in lists))
    rows = [row for batch in batches for row in batch]
    with np.errstate(over="ignore"):
        values = np.array([value for row in rows for value in row]).astype(np.float32).astype(np.float64)
    stats, finite, numbers = feature.num_stats, values[np.isfinite(values)], values[~np.isnan(values)]
    common, lengths = stats.common_stats, list(map(len, rows))
    assert (common.num_non_missing, common.tot_num_values) == (len(rows), len(values))
    assert (common.min_num_values, common.max_num_values) == (min(lengths), max(lengths))
    assert (stats.num_zeros, stats.histograms[0].num_nan) == ((values == 0).sum(), np.isnan(values).sum())
    assert sum(stat.num for stat in feature.custom_stats) == np.isinf(values).sum()
    if len(finite):
        assert (stats.min, stats.max) == (numbers.min(), numbers.max())
        assert (stats.mean, stats.std_dev) == pytest.approx(
            (finite.mean(), finite.std()), abs=1e-12 * abs(finite).max()
        )
        assert dict(zip(fine(feature).low, fine(feature).counts, strict=True)) == Counter(finite)
        assert sum(bucket.sample_count for bucket in stats.histograms[0].buckets) == pytest.approx(len(finite))


@pytest.mark.parametrize("form", [lambda column: column, as_read], ids=["written", "read"])
def test_large_integers_keep_their_moments_and_range(form):
    stats = gathered(*(form(column_of(np.array([10**12 + n]))) for n in (1, 2, 3))).num_stats
    assert (stats.min, stats.mean, stats.max) == (10**12 + 1, 10**12 + 2, 10**12 + 3)
    assert stats.std_dev == pytest.approx((2 / 3) ** 0.5)


SHAPES = {
    "normal": lambda r: r.normal(size=20_000),
    "heavy tail": lambda r: r.pareto(0.7, 20_000),
    "far from zero": lambda r: r.normal(1e6, 100, 20_000),
    "ids": lambda r: r.zipf(1.2, 20_000) % 200_000 - 1,
    "times": lambda r: r.integers(1_700_000_000, 1_700_100_000, 20_000),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_bins_are_bounded_true_and_the_same_in_any_order(shape):
    values = SHAPES[shape](np.random.default_rng(0))
    feature = gathered(column_of(values))
    low, high, counts = found = fine(feature)
    assert bins.MOST_BINS / 2 <= len(counts) <= bins.MOST_BINS
    ordered = np.sort(values if values.dtype.kind == "i" else values.astype(np.float32))
    assert ((np.repeat(low, counts) <= ordered) & (ordered <= np.repeat(high, counts))).all()
    assert feature.num_stats.median == pytest.approx(np.median(values), abs=0.01 * values.std())
    np.testing.assert_array_equal(fine(gathered(*map(column_of, np.array_split(np.sort(values), 50)))), found)
    np.testing.assert_array_equal(fine(gathered(as_read(column_of(values)))), found)


def test_the_distance_is_kolmogorov_and_smirnovs_or_a_little_less():
    from scipy.stats import ks_2samp

    r = np.random.default_rng(0)
    a, b = r.normal(size=5000), r.normal(0.3, 1.2, size=300)
    exact = ks_2samp(a, b).statistic
    one, other = (fine(gathered(column_of(values))) for values in (a, b))
    found = max(np.diff(shares, axis=0).max() for shares in (one.shares_beside(other), other.shares_beside(one)))
    assert exact - 0.02 < found <= exact + 1e-9


def test_many_features_share_a_budget_of_bins(monkeypatch):
    monkeypatch.setattr(bins, "_BUDGET", 2000)
    r, statistics = np.random.default_rng(0), Statistics()
    key_ids = np.tile(np.arange(20), 1000)
    keys = Keys.of(f"x{n:02}" for n in range(20))
    statistics.add(
        [FeatureColumn(keys, FeatureKind.FLOAT, r.random(20_000), None, np.arange(1001) * 20, key_ids)], 1000
    )
    found = list(map(fine, statistics.to_proto().datasets[0].features))
    assert sum(len(one.counts) for one in found) <= 2000
    assert {one.counts.sum() for one in found} == {1000}


def test_features_come_in_the_order_of_their_types_even_if_no_row_has_them():
    ours, theirs = Statistics(), Statistics()
    keys = Keys.of(f"k{n}" for n in range(200_000))
    ours.add([FeatureColumn(keys, FeatureKind.FLOAT, np.array([1.0, 2, 4]), key_ids=np.array([7, 199_999, 7]))], 3)
    theirs.add([FeatureColumn(Keys.of(["k199999"]), FeatureKind.FLOAT, np.array([6.0]))], 1)
    assert len(pickle.dumps(ours)) < 5000
    types = [FeatureType("k7", FeatureKind.FLOAT), FeatureType("never", FeatureKind.INT64)]
    (result,) = theirs.merge(ours).to_proto(types).datasets
    found = [(f.path.step[0], f.num_stats.common_stats.num_missing, f.num_stats.mean) for f in result.features]
    assert (result.num_examples, found) == (4, [("k7", 2, 2.5), ("never", 4, 0), ("k199999", 2, 4)])


def test_few_texts_are_counted_exactly():
    stats = gathered(column_of(pa.array([b"a", b"\xff", b""])), as_read(column_of(pa.array(["a", "bcd"])))).string_stats
    assert [(top.value, top.frequency) for top in stats.top_values] == [("a", 2), ("", 1), ("bcd", 1), ("\\xff", 1)]
    assert (stats.unique, stats.avg_length) == (4, pytest.approx(1.2))


def test_many_texts_are_counted_within_the_stated_bounds():
    values = np.random.default_rng(0).zipf(1.1, 100_000).astype(str)
    stats, truth = gathered(*(column_of(pa.array(part)) for part in np.split(values, 10))).string_stats, Counter(values)
    assert len(truth) > 5 * MOST_LABELS
    assert stats.unique == pytest.approx(len(truth), rel=0.05)
    assert all(0 <= truth[top.value] - top.frequency <= len(values) / 2048 for top in stats.top_values)
    assert [top.value for top in stats.top_values[:5]] == [value for value, _ in truth.most_common(5)]


def test_long_values_are_not_kept():
    statistics = Statistics()
    statistics.add([column_of(pa.array([b"x" * 10**6, b"x" * 10**6 + b"y"]))], 2)
    assert len(pickle.dumps(statistics)) < 10_000
    assert statistics.to_proto().datasets[0].features[0].string_stats.unique == 2


IN_TFDV = """
import json, sys
import tensorflow_data_validation as tfdv
from apache_beam.options.pipeline_options import PipelineOptions
from google.protobuf.json_format import MessageToDict
ours = tfdv.load_stats_binary(sys.argv[1] + "/_statistics.pb")
options = PipelineOptions(runner="BundleBasedDirectRunner")  # The default runner would download a program.
theirs = tfdv.generate_statistics_from_tfrecord(sys.argv[1] + "/part-*", sys.argv[1] + ".pb", pipeline_options=options)
anomalies = tfdv.validate_statistics(ours, tfdv.infer_schema(theirs))
print(json.dumps([MessageToDict(message) for message in (ours.datasets[0], theirs.datasets[0], anomalies)]))
"""


@pytest.mark.peers
def test_tfdv_loads_them_and_agrees(tool, tmp_path):
    from tests.running import pipeline

    spec = (
        bf.FeatureSpec()
        .optional("bill_length_mm", bf.StandardScaler())
        .optional("body_mass_g", bf.Passthrough())
        .optional("island", bf.OneHotEncoder())
        .optional("species", bf.Passthrough())
        .optional("sex", bf.Vocabulary())
        .optional(["bill_depth_mm", "bill_length_mm"], bf.VectorIdentity("pair"))
        .optional("sex", bf.Tokenize("words"))
    )
    with pipeline() as p:
        rows = p | bf.ReadCsv(str(ROOT / "pipelines/data/penguins.csv"), null_values=["NA"])
        _ = rows | bf.ExtractFeatures(spec) | bf.SaveAsTfExampleFile(tmp_path / "out", statistics=True, num_shards=3)
    done = subprocess.run([tool("tfdv", "python"), "-c", IN_TFDV, tmp_path / "out"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ours, theirs, anomalies = json.loads(done.stdout.splitlines()[-1])

    def facts(data_set):
        found = {"rows": int(data_set["numExamples"])}
        for feature in data_set["features"]:
            stats = feature.get("numStats") or feature["stringStats"]
            stats |= stats["commonStats"] | {top["value"]: top["frequency"] for top in stats.get("topValues", ())}
            for name, value in stats.items():
                if not isinstance(value, dict | list) and name != "median":
                    found[feature["path"]["step"][0], feature.get("type"), name] = float(value)
        return found

    assert len(ours["features"]) == 10
    assert facts(ours) == pytest.approx(facts(theirs), rel=1e-6, abs=1e-6)
    assert "anomalyInfo" not in anomalies
