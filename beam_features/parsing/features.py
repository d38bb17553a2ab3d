"""What to take out of an Example. A `dtype` is `np.float32`, `np.int64` or `bytes`; none is converted to another."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from beam_features.errors import UsageError, require
from beam_features.parsing.arrays import BYTES, Array, checked_dtype, dtype_name, exact_array
from beam_features.records.columns import FeatureKind
from beam_features.records.example import BytesList, FloatList, Int64List

DTYPES: dict[FeatureKind, np.dtype[Any]] = {
    FeatureKind.BYTES: BYTES,
    FeatureKind.FLOAT: np.dtype(np.float32),
    FeatureKind.INT64: np.dtype(np.int64),
}
_KINDS = {dtype_name(dtype): kind for kind, dtype in DTYPES.items()}
_LISTS = {FeatureKind.BYTES: BytesList, FeatureKind.FLOAT: FloatList, FeatureKind.INT64: Int64List}


class Request(NamedTuple):
    """One stored feature, as the kernel is asked for it."""

    key: str
    kind: FeatureKind
    width: int = -1
    """How many values each record must have, or -1 for any number."""
    default: bytes | None = None


@dataclass(frozen=True)
class FixedLengthFeature:
    """Exactly as many values as `shape` holds. `default`, of that many values, stands in for an absent feature."""

    key: str
    shape: Sequence[int]
    dtype: DTypeLike
    default: Any = None

    def __post_init__(self) -> None:
        _check(self.key, self.dtype)
        object.__setattr__(self, "shape", _sizes(self.shape, f'The shape of "{self.key}"'))
        values = default_values(self)
        if values is not None and len(values) != math.prod(self.shape):
            raise UsageError(
                f'The default of "{self.key}" has {len(values)} values, but its shape holds {math.prod(self.shape)}.'
            )

    @cached_property
    def _requests(self) -> tuple[Request, ...]:
        kind = kind_of(self.dtype)
        values = default_values(self)
        default = None if values is None else _LISTS[kind](value=values.tolist()).SerializeToString()
        return (Request(self.key, kind, math.prod(self.shape), default),)


@dataclass(frozen=True)
class VariableLengthFeature:
    """Any number of values, as a `SparseArray` with the indices (row, position). An absent feature has none."""

    key: str
    dtype: DTypeLike

    def __post_init__(self) -> None:
        _check(self.key, self.dtype)

    @cached_property
    def _requests(self) -> tuple[Request, ...]:
        return (Request(self.key, kind_of(self.dtype)),)


@dataclass(frozen=True)
class ListOfListsFeature:
    """The values `key`, cut into lists by the int64 feature `lengths_key`.

    It gives a `SparseArray` with the indices (row, list, position). An absent feature has no lists.
    """

    key: str
    lengths_key: str
    dtype: DTypeLike

    def __post_init__(self) -> None:
        _check(self.key, self.dtype)
        _check(self.lengths_key, np.int64)

    @cached_property
    def _requests(self) -> tuple[Request, ...]:
        return Request(self.key, kind_of(self.dtype)), Request(self.lengths_key, FeatureKind.INT64)


@dataclass(frozen=True)
class SparseFeature:
    """A `SparseArray` of the shape `size`, from one int64 feature of indices for each axis and one of values.

    Entries are sorted by index, unless `already_sorted` says that they need not be.
    """

    index_keys: Sequence[str]
    value_key: str
    dtype: DTypeLike
    size: Sequence[int] | int
    already_sorted: bool = False

    def __post_init__(self) -> None:
        keys = (self.index_keys,) if isinstance(self.index_keys, str) else tuple(self.index_keys)
        for key in (*keys, self.value_key):
            _check(key, self.dtype)
        size = _sizes(self.size, f'The size of "{self.value_key}"')
        require(keys and len(keys) == len(size), f'"{self.value_key}" needs one index key for each axis of its size.')
        object.__setattr__(self, "index_keys", keys)
        object.__setattr__(self, "size", size)

    @cached_property
    def _requests(self) -> tuple[Request, ...]:
        indices = (Request(key, FeatureKind.INT64) for key in self.index_keys)
        return (Request(self.value_key, kind_of(self.dtype)), *indices)


@dataclass(frozen=True)
class PresenceFeature:
    """Whether a record has the feature `key`, of the type `dtype`, as a bool. An empty list is present."""

    key: str
    dtype: DTypeLike

    def __post_init__(self) -> None:
        _check(self.key, self.dtype)

    @cached_property
    def _requests(self) -> tuple[Request, ...]:
        """With and without a default. The two give lists of different lengths only where the feature is absent."""
        kind = kind_of(self.dtype)
        default = _LISTS[kind](value=[b"" if kind is FeatureKind.BYTES else 0]).SerializeToString()
        return Request(self.key, kind), Request(self.key, kind, default=default)


WantedFeature = FixedLengthFeature | VariableLengthFeature | ListOfListsFeature | SparseFeature | PresenceFeature
WantedFeatures = Mapping[Any, WantedFeature] | Sequence[WantedFeature]


def requests_of(feature: WantedFeature) -> tuple[Request, ...]:
    """The stored features that it is made of: its values, then any indices."""
    return feature._requests


def default_values(feature: FixedLengthFeature) -> Array | None:
    """The default as a flat array of the feature's type. As in TensorFlow, an empty default is none."""
    if feature.default is None:
        return None
    values = exact_array(feature.default, DTYPES[kind_of(feature.dtype)], f'The default of "{feature.key}"').ravel()
    return values if len(values) or not math.prod(feature.shape) else None


def kind_of(dtype: DTypeLike) -> FeatureKind:
    return _KINDS[dtype_name(checked_dtype(dtype, _KINDS))]


def listed(features: WantedFeatures) -> list[WantedFeature]:
    """The features of a dict, tuple or list."""
    if not isinstance(features, Mapping | tuple | list):
        raise UsageError(f"features must be a dict, tuple or list, not {features!r}.")
    found = list(features.values() if isinstance(features, Mapping) else features)
    for feature in found:
        if not isinstance(feature, WantedFeature):
            raise UsageError(f"Expected a FixedLengthFeature, VariableLengthFeature or SparseFeature, not {feature!r}.")
    return found


def arranged(features: WantedFeatures, results: Iterable[Any]) -> Any:
    """One result for each feature, in the same kind of container."""
    if isinstance(features, Mapping):
        return dict(zip(features, results, strict=True))
    return list(results) if isinstance(features, list) else getattr(features, "_make", tuple)(results)


def _check(key: object, dtype: DTypeLike) -> None:
    require(isinstance(key, str), f"A feature's key must be text, not {key!r}.")
    kind_of(dtype)


def _sizes(shape: Any, what: str) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    except TypeError:
        sizes = (-1,)
    if min(sizes, default=0) < 0 or len(sizes) > 32 or math.prod(filter(None, sizes)) >= 2**63:
        raise UsageError(f"{what} must be a list of known sizes, not {shape!r:.60}.")
    return sizes
