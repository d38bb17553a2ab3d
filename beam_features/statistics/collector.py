"""Gathering the statistics of every feature from batches of columns."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_features._kernel import table
from beam_features.offsets import Indices, Numbers
from beam_features.records.binary import binary_of, to_binary
from beam_features.records.columns import FeatureColumn, FeatureKind, FeatureValues, Keys
from beam_features.records.feature_lists import is_lengths_key
from beam_features.records.feature_types import FeatureType
from beam_features.statistics.bins import Bins, Singles
from beam_features.statistics.totals import Grouping, Totals, combine_totals
from beam_features.summaries.binning import run_starts
from beam_features.summaries.frequent_labels import FrequentLabels
from beam_features.summaries.moments import Moments

if TYPE_CHECKING:
    from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

MOST_LABELS = 4096
"""The counts of a feature of bytes are exact up to this many distinct values."""
_KINDS = len(FeatureKind)
_MOST_WAITING = 4096
_MOST_HELD_BYTES = 1 << 24
_BYTES_PER_BATCH = 256
_EXACT_IN_SINGLES = 2**24
_SINGLE = np.finfo(np.float32)
_LANDMARKS = np.array([_SINGLE.min, 0, _SINGLE.smallest_subnormal, np.inf, np.nan], np.float32)
"""In sorted values, these find the starts of the finite, the zero, the positive, the infinite and the NaN ones."""


class _Held(NamedTuple):
    """One batch of one feature."""

    values: FeatureValues
    entries: int
    shortest: int
    longest: int


class Statistics:
    """The statistics of every feature. Their size depends on the number of features, not of rows.

    Floats count as the float32 that is written.
    Inside, a feature is a number: that of its name, times the number of kinds, plus its kind.
    """

    def __init__(self) -> None:
        self.rows = 0
        self._names = table.create()
        self._totals = [Totals(np.zeros(0), 0, 0, 0, 0).matrix()]
        self._waiting = 0
        self._bins = Bins()
        self._held: dict[tuple[str, FeatureKind], list[_Held]] = defaultdict(list)
        self._held_bytes = 0
        self._texts: dict[int, FrequentLabels] = defaultdict(partial(FrequentLabels, MOST_LABELS))

    def add(self, columns: Sequence[FeatureColumn], rows: int) -> None:
        """Count a batch, given as its merged columns."""
        self.rows += rows
        with np.errstate(over="ignore", invalid="ignore"):
            for column in columns:
                if not column.entries or column.kind is FeatureKind.NONE:
                    continue
                if column.key_ids is None:
                    self._hold(column)
                else:
                    self._append(self._add_scattered(column).matrix())

    def merge(self, other: "Statistics") -> "Statistics":
        """The statistics of both. It changes `self`, but never what `other` says."""
        other._count_held()
        numbers = (self._number(other._name_array())[:, None] + np.arange(_KINDS)).ravel()
        totals = np.concatenate(other._totals, axis=1)
        totals[0] = numbers[totals[0].astype(np.int64)]
        self.rows += other.rows
        self._append(totals)
        self._bins.merge(other._bins, numbers)
        for feature, texts in other._texts.items():
            self._texts[int(numbers[feature])].merge(texts)
        return self

    def to_proto(self, types: Sequence[FeatureType] = ()) -> "DatasetFeatureStatisticsList":
        """The features of `types`, in order, then any others, by name."""
        from beam_features.statistics import proto  # Slow to load.

        self._count_held()
        self._settle()
        names = self._name_array().cast(pa.large_string()).to_pylist()
        features, low, high, counts = self._bins.contents()
        numbers = self._totals[0][0].astype(np.int64)
        spans = map(slice, np.searchsorted(features, numbers), np.searchsorted(features, numbers, "right"))
        found = {
            (names[number // _KINDS], FeatureKind(number % _KINDS)): proto.Gathered(
                Totals(*totals), low[span], high[span], counts[span], self._texts.get(number)
            )
            for number, totals, span in zip(numbers.tolist(), self._totals[0].T.tolist(), spans, strict=True)
        }
        expected = [(feature.name, feature.kind) for feature in types]
        order = [*expected, *sorted(one for one in found.keys() - set(expected) if not is_lengths_key(one[0]))]
        return proto.statistics_list(self.rows, ((*feature, found.get(feature)) for feature in order))

    def to_bytes(self, types: Sequence[FeatureType]) -> bytes:
        """`to_proto`, serialized."""
        return bytes(self.to_proto(types).SerializeToString(deterministic=True))

    def __getstate__(self) -> dict[str, Any]:
        self._count_held()
        self._settle()
        self._bins.settle()
        return {**vars(self), "_names": self._name_array()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _names=table.create())
        self._number(state["_names"])

    def _hold(self, column: FeatureColumn) -> None:
        """A feature's batches are counted together, since each count has a cost of its own."""
        values = column.values
        shortest = longest = 1
        if column.value_offsets is not None:
            lengths = np.diff(column.value_offsets)
            shortest = lengths.min()
            longest = lengths.max()
            values = values[column.value_offsets[0] : column.value_offsets[-1]]
        self._held[column.keys.names[0], column.kind].append(_Held(values, column.entries, shortest, longest))
        self._held_bytes += values.nbytes + _BYTES_PER_BATCH
        if self._held_bytes > _MOST_HELD_BYTES:
            self._count_held()

    def _count_held(self) -> None:
        held = self._held
        self._held = defaultdict(list)
        self._held_bytes = 0
        numbers = self._number(to_binary([name.encode() for name, _ in held])).tolist()
        with np.errstate(over="ignore", invalid="ignore"):
            for number, ((_, kind), batches) in zip(numbers, held.items(), strict=True):
                self._append(self._add_single(number + kind, kind, batches).matrix())

    def _add_single(self, feature: int, kind: FeatureKind, batches: Sequence[_Held]) -> Totals:
        parts, entries, shortest, longest = zip(*batches, strict=True)
        count = sum(map(len, parts))
        counted = feature, sum(entries), count, min(shortest), max(longest)
        if kind is FeatureKind.BYTES:
            for part in parts:
                self._texts[feature].merge(FrequentLabels.of(part, MOST_LABELS))
        if kind is FeatureKind.BYTES or not count:
            return Totals(*counted)
        ordered = np.concatenate(parts, dtype=np.float32, casting="unsafe")
        ordered.sort()
        first, zero, positive, end, nan = ordered.searchsorted(_LANDMARKS).tolist()
        starts = run_starts(ordered[first:end])
        distinct = _singles(ordered[first:end][starts])
        counts = np.diff(starts, append=end - first)
        if len(distinct):
            self._bins.add_sorted(feature, distinct, counts)
        low = ordered[0] + 0 if nan else np.inf
        high = ordered[nan - 1] + 0 if nan else -np.inf
        if kind is FeatureKind.INT64 and max(-low, high) >= _EXACT_IN_SINGLES:
            values = np.concatenate(parts)
            low = values.min()
            high = values.max()
            moments = Moments.of(values.astype(np.float64))
        else:
            moments = Moments.of(distinct.astype(np.float64), counts)
        zeros = positive - zero
        nans = count - nan
        return Totals(*counted, moments.count, moments.mean, moments.deviation, low, high, zeros, nans)

    def _add_scattered(self, column: FeatureColumn) -> Totals:
        present = np.bincount(column.entry_keys())
        used = np.flatnonzero(present)
        features = self._number(_as_array(column.keys).take(used)) + column.kind
        by = Grouping((np.cumsum(present > 0) - 1)[column.entry_keys()], len(used))
        values = column.values
        present = present[used]
        counted: tuple[Indices, Indices, Indices, Numbers | int, Numbers | int] = features, present, present, 1, 1
        if column.value_offsets is not None:
            lengths = np.diff(column.value_offsets)
            counted = features, present, by.sum(lengths), by.least(lengths), by.greatest(lengths)
            values = values[column.value_offsets[0] : column.value_offsets[-1]]
            by = Grouping(np.repeat(by.groups, lengths), by.size)
        if column.kind is FeatureKind.BYTES:
            texts: pa.Array = values.take(np.argsort(by.groups, kind="stable"))
            start = 0
            for feature, count in zip(features.tolist(), by.sum().tolist(), strict=True):
                self._texts[feature].merge(FrequentLabels.of(texts.slice(start, count), MOST_LABELS))
                start += count
            return Totals(*counted)
        singles = _singles(values)
        exact = (values if column.kind is FeatureKind.INT64 else singles).astype(np.float64)
        finite = np.isfinite(singles)
        self._bins.add_scattered(features[by.groups[finite]], singles[finite])
        moments = by.moments(finite.astype(np.float64), exact, np.zeros(len(exact)))
        ranges = by.least(exact), by.greatest(exact)
        return Totals(*counted, *moments, *ranges, by.sum(exact == 0), by.sum(np.isnan(exact)))

    def _number(self, names: pa.Array) -> Indices:
        """The first feature number of each name."""
        numbers = np.empty(len(names), np.int64)
        table.add(self._names, names, None)
        table.find(self._names, names, numbers, 0, -1)
        return numbers * _KINDS

    def _name_array(self) -> pa.Array:
        offsets, data, _ = table.contents(self._names)
        return binary_of(data, offsets)

    def _append(self, totals: NDArray[np.float64]) -> None:
        self._totals.append(totals)
        self._waiting += totals.shape[1]
        if self._waiting > max(_MOST_WAITING, self._totals[0].shape[1]):
            self._settle()

    def _settle(self) -> None:
        self._totals = [combine_totals(np.concatenate(self._totals, axis=1))]
        self._waiting = 0


def _singles(values: FeatureValues) -> Singles:
    singles: Singles = values.astype(np.float32)
    singles += 0  # Turns -0.0 into 0.0.
    return singles


def _as_array(keys: Keys) -> pa.Array:
    return binary_of(keys.data, keys.offsets)
