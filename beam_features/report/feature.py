"""One feature of a data set, as its statistics, the schema and the settings describe it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tensorflow_metadata.proto.v0 import statistics_pb2

from beam_features.records.columns import FeatureKind
from beam_features.records.feature_types import FeatureType
from beam_features.report.recipes import Recipe
from beam_features.statistics import proto
from beam_features.statistics.distribution import Distribution

CountedValue = str | float


@dataclass(frozen=True)
class FeatureProfile:
    name: str
    stats: statistics_pb2.FeatureNameStatistics
    rows: int
    """How many rows the data set has."""
    declared: FeatureType | None
    """What the schema says of it."""
    recipes: Sequence[Recipe]

    @property
    def kind(self) -> FeatureKind:
        return proto.KINDS[self.stats.type]

    @property
    def common(self) -> statistics_pb2.CommonStatistics:
        return (self.stats.string_stats if self.kind is FeatureKind.BYTES else self.stats.num_stats).common_stats

    @property
    def is_id(self) -> bool:
        declared = self.declared is not None and self.declared.ids is not None
        return declared or any(recipe.gives_float_ids for recipe in self.recipes)

    @property
    def length(self) -> int | None:
        """How many values each row has that has it, if that is fixed. Without a schema, as far as the rows show."""
        if self.declared is not None:
            return self.declared.length if self.declared.is_list else 1
        most: int = self.common.max_num_values
        return most if self.common.min_num_values == most > 0 else None

    @property
    def axes(self) -> list[int]:
        """The shape of a tensor of several axes. It is empty for anything else, and without a schema."""
        return list(self.declared.axes) if self.declared and len(self.declared.axes) > 1 else []

    @property
    def type(self) -> str:
        size = str(self.axes) if self.axes else {1: "", None: " list"}.get(self.length, f"[{self.length}]")
        return self.kind.name.lower() + size

    @property
    def presence(self) -> float:
        return float(self.common.num_non_missing / max(self.rows, 1))

    @property
    def not_finite(self) -> int:
        """How many values are NaN or infinite."""
        nans = sum(histogram.num_nan for histogram in self.stats.num_stats.histograms[:1])
        return int(nans + sum(stat.num for stat in self.stats.custom_stats if stat.name == proto.INFINITE))

    @cached_property
    def distribution(self) -> Distribution | None:
        """The distribution of its finite numbers, if it has any."""
        buckets = [b for stat in self.stats.custom_stats if stat.name == proto.BINS for b in stat.histogram.buckets]
        columns = np.array([(b.low_value, b.high_value, b.sample_count) for b in buckets]).T
        return Distribution(columns[0], columns[1], columns[2].astype(np.int64)) if buckets else None

    @cached_property
    def counts(self) -> dict[CountedValue, int]:
        """How often each text or number occurs, for those that are counted one by one."""
        if self.distribution is None:
            return {b.label: int(b.sample_count) for b in self.stats.string_stats.rank_histogram.buckets}
        low, high, counts = self.distribution
        return dict(zip(low[low == high].tolist(), counts[low == high].tolist(), strict=True))

    @cached_property
    def counts_are_whole(self) -> bool:
        """Whether `counts` holds every value."""
        return bool(sum(self.counts.values()) == self.common.tot_num_values - self.not_finite)

    @property
    def has_estimated_counts(self) -> bool:
        return any(stat.name == proto.SHORTFALL for stat in self.stats.custom_stats)

    def share_of(self, value: CountedValue) -> float | None:
        """The share of its values that equal this one. None for a number that lies in a wide bin."""
        bins = self.distribution
        is_uncounted_number = value not in self.counts and not isinstance(value, str)
        if bins and is_uncounted_number and np.any((bins.low <= float(value)) & (float(value) <= bins.high)):
            return None
        return float(self.counts.get(value, 0) / max(self.common.tot_num_values, 1))

    @property
    def knows_labels(self) -> bool:
        return self.is_id and len(self.recipes) == 1 and self.recipes[0].knows_labels

    def label_of(self, value: CountedValue) -> str:
        """A key of `counts`, for people."""
        if isinstance(value, str):
            return value
        if not self.is_id:
            return f"{value:.0f}" if self.kind is FeatureKind.INT64 else f"{value:.7g}"
        label = self.recipes[0].label_of(int(value)) if self.knows_labels else None
        if label is not None:
            return label
        return "(missing or unseen)" if value == -1 else f"(id {value:.0f})"
