"""Examples that come from a user's own steps: merging their groups, and learning which features they hold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_features.offsets import Indices, owners
from beam_features.records.columns import FeatureColumn, FeatureKind, Keys
from beam_features.records.example_decoding import decode_examples
from beam_features.records.feature_lists import as_examples, is_lengths_key, lengths_key, list_name
from beam_features.records.feature_types import FeatureType
from beam_features.records.merging import Collision, in_key_order, kinds_error, merge_columns

_INT64 = np.iinfo(np.int64)


Places = set[tuple[str, int, int]]
"""Where features were seen in groups of several: each name, its Example's position, and the group's size."""


def merge_groups(members: pa.Array, starts: Indices, rule: Collision) -> tuple[list[FeatureColumn], Places]:
    """The columns of each group's merged Example, with keys in sorted order. `starts` cuts the members into groups."""
    rows = len(starts) - 1
    columns = decode_examples(members, _to_save)
    # Each Example has one of a few places, so they are numbered before its features are looked at.
    group_of = owners(starts)
    sizes = np.diff(starts)[group_of]
    beyond_sizes = int(sizes.max(initial=0)) + 1
    positions = np.arange(len(sizes)) - starts[group_of]
    distinct, numbers = np.unique(positions * beyond_sizes + sizes, return_inverse=True)
    places: Places = set()
    merged = []
    for column in columns:
        # A feature without a kind holds nothing, and parsers take it as absent.
        if column.kind is not FeatureKind.NONE and column.row_offsets is not None:
            names = column.keys.names
            firsts = np.repeat(numbers * len(names), np.diff(column.row_offsets))
            pairs = np.flatnonzero(np.bincount(firsts + column.entry_keys()))
            for number, key in (divmod(pair, len(names)) for pair in pairs.tolist()):
                position, size = divmod(int(distinct[number]), beyond_sizes)
                if size > 1:
                    places.add((names[key], position, size))
            order = sorted(range(len(names)), key=names.__getitem__)
            keys = Keys.of(names[key] for key in order)
            has_single_values = (np.diff(column.entry_offsets()) == 1).all()
            regrouped = column._replace(
                keys=keys,
                value_offsets=None if has_single_values else column.value_offsets,
                row_offsets=column.row_offsets[starts],
                key_ids=np.argsort(order)[column.entry_keys()],
            )
            merged.append(in_key_order(regrouped, rows) or merge_columns([regrouped], keys, rows, rule))
    return merged, places


def columns_of(records: pa.Array) -> list[FeatureColumn]:
    """The features of records as they are written, with the feature lists among them."""
    columns = decode_examples(as_examples(records, _to_save), _to_save)
    return [column for column in columns if column.kind is not FeatureKind.NONE]


def _to_save(_: int) -> str:
    return "An Example to save"


class _Seen(NamedTuple):
    kind: FeatureKind
    rows: int
    shortest: int
    longest: int
    least: int
    greatest: int


@dataclass
class Observed:
    """What each feature was seen to be."""

    features: dict[str, _Seen] = field(default_factory=dict)

    places: Places = field(default_factory=set)

    def add(self, columns: Iterable[FeatureColumn], places: Places) -> None:
        self.places |= places
        for column in columns:
            count = len(column.keys.names)
            keys = column.entry_keys()
            if column.value_offsets is None:
                value_keys = keys
                sizes = (np.ones(count, np.int64),) * 2
            else:
                lengths = np.diff(column.value_offsets)
                value_keys = np.repeat(keys, lengths)
                sizes = _extremes(count, keys, lengths)
            integers = np.asarray(column.values, np.int64) if column.kind is FeatureKind.INT64 else keys[:0]
            facts = np.bincount(keys, minlength=count), *sizes, *_extremes(count, value_keys[: len(integers)], integers)
            for name, *fact in zip(column.keys.names, *(array.tolist() for array in facts), strict=True):
                self._note(name, _Seen(column.kind, *fact))

    def merge(self, other: "Observed") -> None:
        self.places |= other.places
        for name, seen in other.features.items():
            self._note(name, seen)

    def _note(self, name: str, new: _Seen) -> None:
        if old := self.features.get(name):
            if old.kind != new.kind:
                raise kinds_error(name, [old.kind, new.kind])
            lengths = min(old.shortest, new.shortest), max(old.longest, new.longest)
            new = _Seen(
                old.kind, old.rows + new.rows, *lengths, min(old.least, new.least), max(old.greatest, new.greatest)
            )
        self.features[name] = new

    def types(self, declared: Sequence[FeatureType], rows: int) -> list[FeatureType]:
        """The declared types, loosened wherever the records depart from them, then the features not declared."""
        names = self.features.keys() - {feature.name for feature in declared}
        added = sorted(name for name in names if not is_lengths_key(name))
        return [
            *(self._checked(feature, rows) for feature in declared),
            *(self._inferred(name, rows) for name in added),
        ]

    def gaps(self, types: Iterable[FeatureType], rows: int) -> set[str]:
        """The features among these that NaN may stand in for, and any other that some record lacks."""
        gaps = set()
        for feature in types:
            seen = self.features.get(feature.name)
            is_lacked = (seen.rows if seen else 0) < rows
            takes_nan = feature.kind is FeatureKind.FLOAT and (feature.length or not feature.is_list)
            reads_as_empty = feature.sparse or list_name(feature.name) is not None
            if feature.skippable and not reads_as_empty and (takes_nan or is_lacked):
                gaps.add(feature.name)
        return gaps

    def _inferred(self, name: str, rows: int) -> FeatureType:
        seen = self.features[name]
        if (listed := list_name(name)) is not None:
            steps = self.features.get(lengths_key(listed))
            has_single_values = steps is None or steps.least == steps.greatest == 1
            row_lengths = None if has_single_values else lengths_key(listed)
            return FeatureType(name, seen.kind, None, True, seen.rows < rows, row_lengths=row_lengths)
        fixed = seen.shortest == seen.longest > 0
        is_list = not fixed or seen.longest > 1
        return FeatureType(name, seen.kind, seen.longest if fixed and is_list else None, is_list, seen.rows < rows)

    def _checked(self, feature: FeatureType, rows: int) -> FeatureType:
        seen = self.features.get(feature.name)
        if seen is None:
            return replace(feature, skippable=feature.skippable or rows > 0)
        length = feature.length if feature.is_list else 1
        ids = feature.ids
        outside = ids is not None and (seen.least < ids.start or seen.greatest >= ids.stop)
        if seen.kind != feature.kind or outside or (length is not None and {seen.shortest, seen.longest} != {length}):
            return self._inferred(feature.name, rows)
        return replace(feature, skippable=feature.skippable or seen.rows < rows)


def _extremes(count: int, keys: Indices, values: Indices) -> tuple[Indices, Indices]:
    least = np.full(count, _INT64.max)
    greatest = np.full(count, _INT64.min)
    np.minimum.at(least, keys, values)
    np.maximum.at(greatest, keys, values)
    return least, greatest
