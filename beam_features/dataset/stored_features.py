"""The features that a data set's sidecars describe: `_schema.pbtxt`, or else Scio's `_tf_record_spec.json`."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from beam_features.errors import StorageError
from beam_features.parsing.described import filled
from beam_features.parsing.features import (
    FixedLengthFeature,
    ListOfListsFeature,
    SparseFeature,
    VariableLengthFeature,
    WantedFeature,
    default_values,
    kind_of,
)
from beam_features.records.columns import FeatureKind
from beam_features.records.feature_lists import STRUCT, lengths_key, list_name, name_beside, values_key
from beam_features.storage import names
from beam_features.storage.opening import Opened
from beam_features.storage.sidecars import parse_schema

if TYPE_CHECKING:
    from tensorflow_metadata.proto.v0.schema_pb2 import FixedShape, Schema, TensorRepresentation

_SCHEMA_TYPES: dict[int, type] = {1: bytes, 2: np.int64, 3: np.float32}
_SCIO_TYPES = {"BytesList": (bytes, b""), "FloatList": (np.float32, 0), "Int64List": (np.int64, 0)}
_UNUSED_STAGES = {"PLANNED", "ALPHA", "DEPRECATED", "DEBUG_ONLY", "DISABLED", "VALIDATION_DERIVED"}


def stored_features(opened: Opened, max_record_bytes: int) -> dict[str, WantedFeature] | None:
    """The features by name, or None where there is no sidecar."""
    for name in (names.SCHEMA, names.SCIO_SPEC):
        found = {path: _of_sidecar(path, content, max_record_bytes) for path, content in opened.sidecars(name).items()}
        if found:
            return _in_common(found)
    return None


def _in_common(found: Mapping[str, dict[str, WantedFeature]]) -> dict[str, WantedFeature]:
    """The features of several sidecars, by path. A feature may be absent in some data sets only."""
    first, *others = sorted(found, key=lambda path: -len(found[path]))
    common = dict(found[first])
    for path in others:
        for name in common | found[path]:
            merged = _either(common.get(name), found[path].get(name))
            if merged is None:
                raise StorageError(f"{first} and {path} describe different features. Pass the features to parse.")
            common[name] = merged
    return common


def _either(one: WantedFeature | None, other: WantedFeature | None) -> WantedFeature | None:
    """The feature that parses the records of both, if there is one. A sparse block may have gained columns."""
    given = [feature for feature in (one, other) if feature]
    are_alike = len({(_value_key(feature), feature.dtype) for feature in given}) == 1
    if are_alike and list_name(_value_key(given[0])) is not None:  # Any feature list parses as a list of lists.
        return max(given, key=lambda feature: isinstance(feature, ListOfListsFeature))
    if one is None or other is None:
        only = one or other
        if isinstance(only, FixedLengthFeature) and kind_of(only.dtype) is FeatureKind.FLOAT:
            return None if only.default is None else only
        return None
    if isinstance(one, SparseFeature) and isinstance(other, SparseFeature):
        differ_only_in_size = replace(one, size=other.size) == other
        return max(one, other, key=lambda sparse: np.prod(sparse.size)) if differ_only_in_size else None
    if not (isinstance(one, FixedLengthFeature) and isinstance(other, FixedLengthFeature)):
        return one if one == other else None
    if (one.key, one.shape, one.dtype) != (other.key, other.shape, other.dtype):
        return None
    if other.default is None or one.default == other.default or _defaults_to_nan(one):
        return one
    return other if one.default is None or _defaults_to_nan(other) else None


def _defaults_to_nan(feature: FixedLengthFeature) -> bool:
    values = default_values(feature)
    return values is not None and values.dtype.kind == "f" and bool(np.isnan(values).all())


@lru_cache(maxsize=4)
def _of_sidecar(path: str, content: bytes, max_record_bytes: int) -> dict[str, WantedFeature]:
    try:
        return features_of_schema(content, max_record_bytes) if path.endswith(names.SCHEMA) else _of_scio_spec(content)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise StorageError(f"{path} gives no features to parse: {cause:.300}. Pass the features yourself.") from None


def _of_scio_spec(content: bytes) -> dict[str, WantedFeature]:
    """Each feature is one value. Featran leaves a skipped column out, which stands for 0."""
    spec = json.loads(content)
    if spec["version"] != 1:
        raise ValueError(f"its version is {spec['version']!r}, not 1")
    return {one["name"]: FixedLengthFeature(one["name"], (), *_SCIO_TYPES[one["kind"]]) for one in spec["features"]}


def features_of_schema(text: bytes, max_record_bytes: int) -> dict[str, WantedFeature]:
    from tensorflow_metadata.proto.v0 import schema_pb2  # Slow to load.

    schema = parse_schema(text)
    dtypes = {feature.name: _SCHEMA_TYPES[feature.type] for feature in schema.feature if feature.type in _SCHEMA_TYPES}
    tensors = schema.tensor_representation_group[""].tensor_representation
    shapes = [tensor.dense_tensor.shape for tensor in tensors.values() if tensor.dense_tensor.HasField("default_value")]
    if 4 * sum(abs(math.prod(_dimensions(shape))) for shape in shapes) > max_record_bytes:
        raise ValueError(f"its defaults claim over {max_record_bytes:,} bytes a record, which max_record_bytes forbids")
    if not tensors:
        unused = {schema_pb2.LifecycleStage.Value(stage) for stage in _UNUSED_STAGES}
        return _with_feature_lists(_of_plain_schema(schema, dtypes, unused), schema)
    context = [name for name in sorted(tensors) if tensors[name].ragged_tensor.feature_path.step[:1] != [STRUCT]]
    features = {name: _of_tensor(tensors[name], dtypes) for name in context}
    order = {key: position for position, key in enumerate(dtypes)}  # A protobuf map has no order.
    return _with_feature_lists(dict(sorted(features.items(), key=lambda item: order[_value_key(item[1])])), schema)


def _with_feature_lists(features: dict[str, WantedFeature], schema: "Schema") -> dict[str, WantedFeature]:
    """A feature list parses as a list if all its steps have one value, and else a list of lists."""
    for steps in (one for struct in schema.feature if struct.name == STRUCT for one in struct.struct_domain.feature):
        key = values_key(steps.name)
        dtype = _SCHEMA_TYPES[steps.type]
        in_step = [(count.min, count.max) for count in steps.value_counts.value_count[1:]]
        name = name_beside(steps.name, features)
        if in_step == [(1, 1)]:
            features[name] = VariableLengthFeature(key, dtype)
        else:
            features[name] = ListOfListsFeature(key, lengths_key(steps.name), dtype)
    return features


def _of_tensor(tensor: "TensorRepresentation", dtypes: dict[str, type]) -> WantedFeature:
    kind = tensor.WhichOneof("kind")
    if kind == "varlen_sparse_tensor":
        key = tensor.varlen_sparse_tensor.column_name
        return VariableLengthFeature(key, dtypes[key])
    if kind == "sparse_tensor":
        sparse = tensor.sparse_tensor
        key = sparse.value_column_name
        return SparseFeature(
            sparse.index_column_names, key, dtypes[key], _dimensions(sparse.dense_shape), sparse.already_sorted
        )
    if kind == "ragged_tensor":
        return _of_ragged(tensor.ragged_tensor, dtypes)
    if kind != "dense_tensor":
        raise ValueError(f"a {kind} cannot be parsed")
    dense = tensor.dense_tensor
    shape = _dimensions(dense.shape)
    field = dense.default_value.WhichOneof("kind")
    default = filled(getattr(dense.default_value, field), shape) if field else None
    return FixedLengthFeature(dense.column_name, shape, dtypes[dense.column_name], default)


def _of_ragged(ragged: "TensorRepresentation.RaggedTensor", dtypes: dict[str, type]) -> WantedFeature:
    [key] = ragged.feature_path.step
    partitions = [partition.WhichOneof("kind") for partition in ragged.partition]
    if partitions == ["row_length"]:
        return ListOfListsFeature(key, ragged.partition[0].row_length, dtypes[key])
    if partitions:
        raise ValueError(f'the partitions of "{key}" cannot be parsed')
    return VariableLengthFeature(key, dtypes[key])


def _of_plain_schema(schema: "Schema", dtypes: dict[str, type], unused: set[int]) -> dict[str, WantedFeature]:
    """A feature with a shape is of fixed length, unless the schema says that it may be absent."""
    by_name = {feature.name: feature for feature in schema.feature}
    features: dict[str, WantedFeature] = {}
    for sparse in schema.sparse_feature:
        keys = [index.name for index in sparse.index_feature]
        value_key = sparse.value_feature.name
        if not all(by_name[key].int_domain.HasField("max") for key in keys):
            raise ValueError(f'the indices of "{sparse.name}" need an int_domain with a max')
        size = [by_name[key].int_domain.max + 1 for key in keys]
        features[sparse.name] = SparseFeature(keys, value_key, dtypes[value_key], size, sparse.is_sorted)
        dtypes = {key: dtype for key, dtype in dtypes.items() if key not in (*keys, value_key)}
    for key, dtype in dtypes.items():
        feature = by_name[key]
        if feature.deprecated or feature.lifecycle_stage in unused:
            continue
        may_be_absent = feature.HasField("presence") and feature.presence.min_fraction < 1
        if feature.HasField("shape") and not may_be_absent:
            features[key] = FixedLengthFeature(key, _dimensions(feature.shape), dtype)
        else:
            features[key] = VariableLengthFeature(key, dtype)
    return features


def _dimensions(shape: "FixedShape") -> list[int]:
    return [dim.size for dim in shape.dim]


def _value_key(feature: WantedFeature) -> str:
    return feature.value_key if isinstance(feature, SparseFeature) else feature.key
