"""Statistics as a tensorflow-metadata `DatasetFeatureStatisticsList`, filled in as TensorFlow Data Validation does."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tensorflow_metadata.proto.v0 import statistics_pb2

from beam_features.offsets import Indices, Numbers
from beam_features.records.columns import FeatureKind
from beam_features.records.feature_lists import path_of
from beam_features.statistics.distribution import Distribution
from beam_features.statistics.totals import Totals
from beam_features.summaries.frequent_labels import FrequentLabels, shown_label

BINS = "bins"
"""The custom statistic that holds a number's fine histogram. Both ends belong to a bucket."""
INFINITE = "infinite"
"""The custom statistic that counts infinite values, where there are any."""
SHORTFALL = "counts_short_by_at_most"
"""The custom statistic that marks the counts of top values, and the number of distinct ones, as estimates."""
KINDS = {
    statistics_pb2.FeatureNameStatistics.INT: FeatureKind.INT64,
    statistics_pb2.FeatureNameStatistics.FLOAT: FeatureKind.FLOAT,
    statistics_pb2.FeatureNameStatistics.STRING: FeatureKind.BYTES,
}
_TYPES = {kind: number for number, kind in KINDS.items()}
BUCKETS = 10
_TOP_VALUES = 20
_RANKED_VALUES = 1000


class Gathered(NamedTuple):
    """What is known of one feature."""

    totals: Totals
    low: NDArray[np.float32]
    high: NDArray[np.float32]
    counts: Indices
    texts: FrequentLabels | None


def statistics_list(
    rows: int, features: Iterable[tuple[str, FeatureKind, Gathered | None]]
) -> statistics_pb2.DatasetFeatureStatisticsList:
    """A feature that no row has comes with None."""
    result = statistics_pb2.DatasetFeatureStatisticsList()
    data_set = result.datasets.add(num_examples=rows)
    for name, kind, gathered in features:
        feature = data_set.features.add(type=_TYPES[kind])
        feature.path.step.extend(path_of(name))
        stats = feature.string_stats if kind is FeatureKind.BYTES else feature.num_stats
        _fill_common(stats.common_stats, rows, gathered.totals if gathered else Totals(0, 0, 0, 0, 0))
        if gathered and gathered.texts:
            fill_labels(feature, gathered.texts)
        elif gathered:
            _fill_numbers(feature, gathered, whole=kind is FeatureKind.INT64)
    return result


def _fill_common(common: statistics_pb2.CommonStatistics, rows: int, totals: Totals) -> None:
    common.num_non_missing = int(totals.present)
    common.num_missing = rows - int(totals.present)
    common.min_num_values = int(totals.shortest)
    common.max_num_values = int(totals.longest)
    common.tot_num_values = int(totals.values)
    common.avg_num_values = totals.values / max(totals.present, 1)


def fill_labels(feature: statistics_pb2.FeatureNameStatistics, texts: FrequentLabels) -> None:
    if texts.shortfall:
        feature.custom_stats.add(name=SHORTFALL, num=texts.shortfall)
    stats = feature.string_stats
    stats.unique = texts.distinct
    stats.avg_length = texts.bytes / max(texts.count, 1)
    labels, counts = texts.ranked()
    for rank, (value, count) in enumerate(zip(labels[:_RANKED_VALUES].to_pylist(), counts.tolist(), strict=False)):
        label = shown_label(value)
        stats.rank_histogram.buckets.add(low_rank=rank, high_rank=rank, label=label, sample_count=count)
        if rank < _TOP_VALUES:
            stats.top_values.add(value=label, frequency=count)


def _fill_numbers(feature: statistics_pb2.FeatureNameStatistics, gathered: Gathered, *, whole: bool) -> None:
    stats = feature.num_stats
    totals = gathered.totals
    if totals.low <= totals.high:
        stats.min = totals.low
        stats.max = totals.high
        stats.num_zeros = int(totals.zeros)
    if infinite := totals.values - totals.finite - totals.nans:
        feature.custom_stats.add(name=INFINITE, num=infinite)
    standard, by_rank = (
        stats.histograms.add(type=kind, num_nan=int(totals.nans))
        for kind in (statistics_pb2.Histogram.STANDARD, statistics_pb2.Histogram.QUANTILES)
    )
    if not totals.finite:
        return
    stats.mean = totals.mean
    stats.std_dev = totals.deviation
    fine = feature.custom_stats.add(name=BINS).histogram
    if totals.low == totals.high:  # Every column of a one-hot block is constant, so this case must be quick.
        stats.median = totals.low
        for histogram in (fine, standard, by_rank):
            histogram.buckets.add(low_value=totals.low, high_value=totals.low, sample_count=totals.finite)
        return
    low = gathered.low.astype(np.float64)
    high = gathered.high.astype(np.float64)
    if whole:
        low = np.ceil(low - _rounding_error(low))
        high = np.floor(high + _rounding_error(high))
    spread = Distribution(low.clip(totals.low, totals.high), high.clip(totals.low, totals.high), gathered.counts)
    fill_buckets(fine, *spread)
    edges = spread.quantiles(np.arange(BUCKETS + 1) / BUCKETS)
    stats.median = edges[BUCKETS // 2]
    fill_buckets(by_rank, edges[:-1], edges[1:], np.full(BUCKETS, totals.finite / BUCKETS))
    edges = np.linspace(edges[0], edges[-1], BUCKETS + 1)
    fill_buckets(standard, edges[:-1], edges[1:], spread.histogram(edges))


def _rounding_error(singles: Numbers) -> Numbers:
    """Beyond 2**24 a float32 stands for the integers around it, up to this far away."""
    sizes = np.abs(singles)
    return np.where(sizes >= 2**24, sizes * 2.0**-24, 0)


def fill_buckets(histogram: statistics_pb2.Histogram, lows: Numbers, highs: Numbers, counts: Numbers | Indices) -> None:
    for low, high, count in zip(lows.tolist(), highs.tolist(), counts.tolist(), strict=True):
        histogram.buckets.add(low_value=low, high_value=high, sample_count=count)
