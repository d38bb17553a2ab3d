"""The files that describe a data set's features to other tools."""

import json
import math
from collections.abc import Container, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from beam_features.parsing.described import features_of_types
from beam_features.parsing.features import FixedLengthFeature, ListOfListsFeature, SparseFeature, WantedFeature, kind_of
from beam_features.records.columns import FeatureKind
from beam_features.records.compression import Compression
from beam_features.records.feature_lists import STRUCT, list_name, name_beside
from beam_features.records.feature_types import FeatureType

if TYPE_CHECKING:
    from tensorflow_metadata.proto.v0.schema_pb2 import Schema

_SCIO_KINDS = {FeatureKind.BYTES: "BytesList", FeatureKind.FLOAT: "FloatList", FeatureKind.INT64: "Int64List"}
_SCIO_COMPRESSIONS = {"none": "UNCOMPRESSED", "gzip": "GZIP", "deflate": "DEFLATE"}
_SCHEMA_TYPES = {FeatureKind.BYTES: "BYTES", FeatureKind.FLOAT: "FLOAT", FeatureKind.INT64: "INT"}
_DEFAULTS: dict[FeatureKind, dict[str, Any]] = {
    FeatureKind.BYTES: {"bytes_value": b""},
    FeatureKind.FLOAT: {"float_value": 0.0},
    FeatureKind.INT64: {"int_value": 0},
}


def scio_spec(features: Iterable[tuple[str, FeatureKind, int | None]], compression: Compression) -> bytes:
    """`_tf_record_spec.json`, from each feature's key, kind and, in a multi-spec, the number of its spec."""
    listed = [
        {"name": name, "kind": _SCIO_KINDS[kind], "tags": {} if spec is None else {"multispec-id": str(spec)}}
        for name, kind, spec in features
    ]
    return _scio_text({"version": 1, "features": listed}, compression)


def scio_spec_with(content: bytes, compression: Compression) -> bytes:
    """A stored `_tf_record_spec.json`, with another compression."""
    return _scio_text(json.loads(content), compression)


def _scio_text(document: dict[str, object], compression: Compression) -> bytes:
    document = document | {"compression": _SCIO_COMPRESSIONS[compression]}
    return (json.dumps(document, separators=(",", ":"), ensure_ascii=False) + "\n").encode()


def schema(types: Sequence[FeatureType], gaps: Container[str] = ()) -> bytes:
    """`_schema.pbtxt`: the features, and how each is to be parsed. The floats among `gaps` default to NaN."""
    from google.protobuf import text_format
    from tensorflow_metadata.proto.v0 import schema_pb2

    lists = {name: feature for feature in types if (name := list_name(feature.name)) is not None}
    types = [feature for feature in types if list_name(feature.name) is None]
    features = []
    parsed = features_of_types(types)
    for feature in types:
        entry: dict[str, Any] = {"name": feature.name, "type": _SCHEMA_TYPES[feature.kind]}
        if feature.ids is not None:
            entry["int_domain"] = {"min": feature.ids.start, "max": feature.ids.stop - 1, "is_categorical": True}
        if not feature.skippable:
            entry["presence"] = {"min_fraction": 1.0}
        if isinstance(fixed := parsed.get(feature.name), FixedLengthFeature):
            if feature.skippable:
                entry["value_count"] = dict.fromkeys(["min", "max"], feature.length or 1)
            else:
                entry["shape"] = _shape(fixed.shape)
        features.append(entry)
    tensors = {name: _tensor(feature, gaps) for name, feature in parsed.items()}
    # TensorFlow refuses to parse one key both as a part of a ragged tensor and as a sparse one.
    tensors |= {one.row_lengths: _ragged([one.row_lengths]) for one in types if one.row_lengths}
    if lists:
        steps = [_feature_list(name, feature) for name, feature in lists.items()]
        features.append({"name": STRUCT, "type": "STRUCT", "struct_domain": {"feature": steps}})
    for name in lists:
        tensors[name_beside(name, tensors)] = _ragged([STRUCT, name])
    # protobuf 5 takes dicts for messages everywhere but in a map.
    by_name = {name: schema_pb2.TensorRepresentation(**tensor) for name, tensor in tensors.items()}
    group = schema_pb2.TensorRepresentationGroup(tensor_representation=by_name)
    message = schema_pb2.Schema(feature=features, tensor_representation_group={"": group})
    return str(text_format.MessageToString(message, as_utf8=True)).encode()


def _feature_list(name: str, feature: FeatureType) -> dict[str, Any]:
    """Its `value_counts` are those of its steps, and of the values in each."""
    in_step = {} if feature.row_lengths else {"min": 1, "max": 1}
    return {"name": name, "type": _SCHEMA_TYPES[feature.kind], "value_counts": {"value_count": [{}, in_step]}}


def _tensor(feature: WantedFeature, gaps: Container[str]) -> dict[str, Any]:
    if isinstance(feature, SparseFeature):
        columns = {"index_column_names": feature.index_keys, "value_column_name": feature.value_key}
        return {"sparse_tensor": {"dense_shape": _shape(np.ravel(feature.size).tolist()), **columns}}
    if isinstance(feature, ListOfListsFeature):
        return _ragged([feature.key], {"row_length": feature.lengths_key})
    if not isinstance(feature, FixedLengthFeature):
        return {"varlen_sparse_tensor": {"column_name": feature.key}}
    dense = {"column_name": feature.key, "shape": _shape(feature.shape)}
    if feature.default is not None:
        kind = kind_of(feature.dtype)
        takes_nan = kind is FeatureKind.FLOAT and feature.key in gaps
        dense["default_value"] = {"float_value": math.nan} if takes_nan else _DEFAULTS[kind]
    return {"dense_tensor": dense}


def _ragged(path: Sequence[str], *partitions: dict[str, Any]) -> dict[str, Any]:
    return {"ragged_tensor": {"feature_path": {"step": path}, "partition": partitions}}


def _shape(sizes: Sequence[int]) -> dict[str, Any]:
    return {"dim": [{"size": size} for size in sizes]}


def parse_schema(text: bytes) -> "Schema":
    """Raises a ValueError for any text that is not a schema."""
    from google.protobuf import text_format
    from tensorflow_metadata.proto.v0 import schema_pb2  # Slow to load.

    try:
        return text_format.Parse(text, schema_pb2.Schema(), allow_unknown_field=True)
    except (text_format.ParseError, RecursionError) as error:
        raise ValueError(error) from None


def optional_features(text: bytes) -> dict[str, bool]:
    """Each feature that has a default in a schema that `schema` wrote, and whether it holds floats."""
    from tensorflow_metadata.proto.v0 import schema_pb2

    try:
        features = parse_schema(text).feature
    except ValueError:
        return {}  # The damage is reported when records are parsed by this schema.
    return {one.name: one.type == schema_pb2.FLOAT for one in features if one.HasField("value_count")}
