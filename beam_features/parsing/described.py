"""How features of known types are parsed."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from beam_features.parsing.features import (
    DTYPES,
    FixedLengthFeature,
    ListOfListsFeature,
    PresenceFeature,
    SparseFeature,
    VariableLengthFeature,
    WantedFeature,
    kind_of,
)
from beam_features.records.columns import FeatureKind
from beam_features.records.feature_types import FeatureType

_DEFAULTS: dict[FeatureKind, bytes | float] = {FeatureKind.BYTES: b"", FeatureKind.FLOAT: 0.0, FeatureKind.INT64: 0}


def features_of_types(types: Sequence[FeatureType]) -> dict[str, WantedFeature]:
    features: dict[str, WantedFeature] = {}
    pairs = [feature.sparse for feature in types if feature.sparse]
    whole_pairs = {pair for pair, following in pairwise(pairs) if pair == following}
    taken = {feature.name for feature in types}
    for feature in types:
        dtype = DTYPES[feature.kind]
        if (pair := feature.sparse) and pair in whole_pairs:
            name = pair.values if pair.name in taken else pair.name
            features[name] = SparseFeature([pair.indices], pair.values, DTYPES[FeatureKind.FLOAT], pair.width)
        elif feature.row_lengths:
            features[feature.name] = ListOfListsFeature(feature.name, feature.row_lengths, dtype)
        elif feature.is_list and not feature.length:
            features[feature.name] = VariableLengthFeature(feature.name, dtype)
        else:
            shape = feature.axes or ([feature.length] if feature.is_list and feature.length else [])
            default = filled(_DEFAULTS[feature.kind], shape) if feature.skippable else None
            features[feature.name] = FixedLengthFeature(feature.name, shape, dtype, default)
    return features


def with_gaps(features: Mapping[str, WantedFeature], gaps: Container[str]) -> dict[str, WantedFeature]:
    """So that no gap passes for a value: an absent float is NaN, and any other feature gets `KEY_present`."""
    extended: dict[str, WantedFeature] = {}
    for name, feature in features.items():
        extended[name] = feature
        if isinstance(feature, SparseFeature) or feature.key not in gaps:
            continue
        if isinstance(feature, FixedLengthFeature) and kind_of(feature.dtype) is FeatureKind.FLOAT:
            extended[name] = replace(feature, default=filled(math.nan, feature.shape))
        else:
            extended[free_key(f"{name}_present", features)] = PresenceFeature(feature.key, feature.dtype)
    return extended


def filled(value: float | bytes, shape: Sequence[int]) -> float | bytes | list[float | bytes]:
    return [value] * math.prod(shape) if shape else value


def free_key(wanted: str, taken: Container[Any]) -> str:
    """The key for a component that we add. It gets underscores until it hides none of the user's."""
    while wanted in taken:
        wanted += "_"
    return wanted
