"""`_input_statistics.pb`: the raw columns, as TensorFlow Data Validation describes them.

Each column also carries its whole summary, so that the figures of splits, windows and days can be merged.
"""

import zlib

import numpy as np
from google.protobuf import message, wrappers_pb2
from tensorflow_metadata.proto.v0 import statistics_pb2

from beam_features.describing.description import lengths_of
from beam_features.describing.summary import ColumnSummary, InputSummary
from beam_features.errors import StorageError
from beam_features.offsets import offsets_of
from beam_features.plain import dump_versioned, load_versioned
from beam_features.statistics import proto
from beam_features.summaries.number_profile import Figures
from beam_features.summaries.quantiles import Quantiles

VERSION = 1
SUMMARY = "beam_features_summary"
"""The custom statistic that holds a `ColumnSummary`, as JSON in a zlib stream."""
_MOST_SUMMARY_BYTES = 1 << 26
_Feature = statistics_pb2.FeatureNameStatistics


def to_bytes(summary: InputSummary) -> bytes:
    result = statistics_pb2.DatasetFeatureStatisticsList()
    data_set = result.datasets.add(num_examples=summary.rows)
    for name, column in summary.columns.items():
        feature = data_set.features.add()
        feature.path.step.append(name)
        _fill(feature, column)
        packed = zlib.compress(dump_versioned(column, VERSION).encode(), 1)
        feature.custom_stats.add(name=SUMMARY).any.Pack(wrappers_pb2.BytesValue(value=packed))
    return bytes(result.SerializeToString(deterministic=True))


def from_bytes(content: bytes, path: str) -> InputSummary:
    try:
        (data_set,) = statistics_pb2.DatasetFeatureStatisticsList.FromString(content).datasets
        texts = {".".join(feature.path.step): _summary_text(feature) for feature in data_set.features}
    except (message.DecodeError, zlib.error, ValueError):
        raise StorageError(f"{path} is damaged, or was not written by beam_features. Run its job again.") from None
    columns = {name: load_versioned(ColumnSummary, text, VERSION, path, StorageError) for name, text in texts.items()}
    return InputSummary(data_set.num_examples, columns)


def _summary_text(feature: statistics_pb2.FeatureNameStatistics) -> bytes:
    (stat,) = (stat for stat in feature.custom_stats if stat.name == SUMMARY)
    packed = wrappers_pb2.BytesValue.FromString(stat.any.value).value
    return zlib.decompressobj().decompress(packed, _MOST_SUMMARY_BYTES)


def _fill(feature: statistics_pb2.FeatureNameStatistics, column: ColumnSummary) -> None:
    figures = column.numbers.figures if column.numbers else Figures()
    if column.kind == "label":
        feature.type = _Feature.STRING
    else:
        feature.type = _Feature.FLOAT if figures.fractional or figures.infinite else _Feature.INT
    common = (feature.string_stats if column.kind == "label" else feature.num_stats).common_stats
    common.num_non_missing = column.present
    common.num_missing = column.rows - column.present
    lengths = lengths_of(column)
    if lengths.moments.count:
        common.min_num_values = int(lengths.points.values[0])
        common.max_num_values = int(lengths.points.values[-1])
        common.avg_num_values = lengths.moments.mean
        common.tot_num_values = round(lengths.moments.mean * lengths.moments.count)
        _fill_deciles(common.num_values_histogram, lengths.points)
    elif column.present:
        common.min_num_values = common.max_num_values = common.avg_num_values = 1
        common.tot_num_values = column.present
    if column.labels:
        proto.fill_labels(feature, column.labels)
    if figures.infinite:
        feature.custom_stats.add(name=proto.INFINITE, num=figures.infinite)
    if figures.moments.count:
        _fill_numbers(feature.num_stats, figures)
        feature.custom_stats.add(
            name="distinct" if figures.are_counts_exact else "distinct_estimate", num=figures.distinct
        )
    if column.kind == "time":
        feature.custom_stats.add(name="unit", str="seconds since 1970")


def _fill_numbers(stats: statistics_pb2.NumericStatistics, figures: Figures) -> None:
    points = figures.points
    stats.mean = figures.moments.mean
    stats.std_dev = figures.moments.deviation
    stats.num_zeros = figures.zeros
    stats.min, stats.median, stats.max = points.quantile([0, 0.5, 1]).tolist()
    shares = np.linspace(0, 1, proto.BUCKETS + 1 if stats.min < stats.max else 2)
    edges = stats.min * (1 - shares) + stats.max * shares
    before = offsets_of(points.weights)[points.values.searchsorted(edges[1:-1])]
    counts = np.diff(before, prepend=0, append=points.count)
    proto.fill_buckets(stats.histograms.add(type=statistics_pb2.Histogram.STANDARD), edges[:-1], edges[1:], counts)
    _fill_deciles(stats.histograms.add(), points)


def _fill_deciles(histogram: statistics_pb2.Histogram, points: Quantiles) -> None:
    histogram.type = statistics_pb2.Histogram.QUANTILES
    edges = points.quantile(np.linspace(0, 1, proto.BUCKETS + 1))
    proto.fill_buckets(histogram, edges[:-1], edges[1:], np.full(proto.BUCKETS, points.count / proto.BUCKETS))
