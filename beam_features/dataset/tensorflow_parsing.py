"""Parsing and padding in TensorFlow's own ops, with the results that `parse` and `padded_batch` give."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from beam_features.dataset.padding import Padding
from beam_features.parsing.examples import ExampleParser
from beam_features.parsing.features import (
    DTYPES,
    FixedLengthFeature,
    ListOfListsFeature,
    PresenceFeature,
    SparseFeature,
    VariableLengthFeature,
    WantedFeature,
    default_values,
    kind_of,
    requests_of,
)
from beam_features.parsing.list_forms import LIST_FEATURES, length_keys
from beam_features.records.feature_lists import list_name


def parse(serialized: tf.Tensor, parser: ExampleParser) -> Any:
    """Parse one record, or a batch."""
    if parser.lists != "padded":
        return parser.arranged(_tensors(serialized, parser.by_key, is_ragged=parser.lists == "ragged"))
    padding = Padding({}, {}, as_parse=True)
    if serialized.shape.rank:
        return parser.arranged(_padded(serialized, parser, padding, keeps_sparse=True))
    batch = _padded(serialized[None], parser, padding, keeps_sparse=True)
    return parser.arranged({key: _only_row(tensor) for key, tensor in batch.items()})


def padded(serialized: tf.Tensor, parser: ExampleParser, padding: Padding) -> Any:
    return parser.arranged(_padded(serialized, parser, padding, keeps_sparse=False))


def lengths(serialized: tf.Tensor, feature: WantedFeature) -> tf.Tensor:
    """The length of the feature in each record of a batch."""
    tensor = _tensors(serialized, {0: feature}, is_ragged=True)[0]
    if isinstance(tensor, tf.RaggedTensor):
        return tensor.row_lengths()
    return tf.fill(tf.shape(serialized), tf.shape(tensor, tf.int64)[1])


def _padded(serialized: tf.Tensor, parser: ExampleParser, padding: Padding, keeps_sparse: bool) -> dict[Any, Any]:
    tensors = _tensors(serialized, parser.by_key, is_ragged=True)
    axes = {key: tensor.ragged_rank for key, tensor in tensors.items() if isinstance(tensor, tf.RaggedTensor)}
    added = length_keys(axes, parser.by_key)
    batch = {}
    for key, tensor in tensors.items():
        if isinstance(tensor, tf.SparseTensor) and keeps_sparse:
            batch[key] = tensor
            continue
        batch[key] = _pad(tensor, key, padding)
        if isinstance(tensor, tf.RaggedTensor):
            counts = [tensor.row_lengths()]
            if tensor.ragged_rank > 1:
                counts.append(tensor.row_lengths(2).to_tensor(0, shape=tf.shape(batch[key])[:2]))
            batch |= zip(added[key], counts, strict=False)
    return batch


def _pad(tensor: Any, key: Any, padding: Padding) -> tf.Tensor:
    fill = tf.constant(padding.fill((key,), np.dtype(tensor.dtype.as_numpy_dtype)), tensor.dtype)
    if isinstance(tensor, tf.RaggedTensor):
        tensor = tensor.to_tensor(fill)
    elif isinstance(tensor, tf.SparseTensor):
        tensor = tf.sparse.to_dense(tensor)
    sizes = [-1, *padding.sizes((key,), tensor.shape.rank - 1)]
    if max(sizes) == -1:
        return tensor
    room = [0 if size == -1 else size - tf.shape(tensor)[axis] for axis, size in enumerate(sizes)]
    tf.debugging.assert_non_negative(room, f"The component [{key!r}] is too large for the padded shape {sizes[1:]}.")
    tensor = tf.pad(tensor, [[0, more] for more in room], constant_values=fill)
    return tf.ensure_shape(tensor, [None if size == -1 else size for size in sizes])


def _only_row(batch: Any) -> Any:
    if isinstance(batch, tf.SparseTensor):
        return tf.SparseTensor(batch.indices[:, 1:], batch.values, batch.dense_shape[1:])
    return batch[0]


def _tensors(serialized: tf.Tensor, features: Mapping[Any, WantedFeature], is_ragged: bool) -> dict[Any, Any]:
    # TensorFlow takes a key from the feature's name, so a key that is asked for in two ways needs another call.
    calls: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    uses: dict[str, int] = {}
    places: dict[Any, tuple[int | None, str]] = {}
    lists = _feature_lists(serialized, features, is_ragged)
    for name, feature in features.items():
        if name in lists:
            continue
        if isinstance(feature, PresenceFeature):
            places[name] = None, feature.key
            continue
        keys = [request.key for request in requests_of(feature)]
        call = max(uses.get(key, 0) for key in keys)
        uses |= dict.fromkeys(keys, call + 1)
        calls[call][keys[0]] = _spec(feature, is_ragged)
        places[name] = call, keys[0]
    parsed = {call: tf.io.parse_example(serialized, specs) for call, specs in calls.items()}
    stored = _stored_keys(serialized) if any(call is None for call, _ in places.values()) else None
    tensors = {
        name: tf.reduce_any(stored == key, -1) if call is None else parsed[call][key]
        for name, (call, key) in places.items()
    }
    tensors = {name: lists[name] if name in lists else tensors[name] for name in features}
    return {
        name: tensor.to_sparse() if isinstance(tensor, tf.RaggedTensor) and not is_ragged else tensor
        for name, tensor in tensors.items()
    }


def _feature_lists(serialized: tf.Tensor, features: Mapping[Any, WantedFeature], is_ragged: bool) -> dict[Any, Any]:
    """Those of the features that are a SequenceExample's feature lists."""
    lists = {}
    for name, feature in features.items():
        if isinstance(feature, LIST_FEATURES) and (key := list_name(feature.key)) is not None:
            spec = {key: tf.io.RaggedFeature(tf.as_dtype(DTYPES[kind_of(feature.dtype)]), row_splits_dtype=tf.int64)}
            steps = tf.io.parse_sequence_example(tf.reshape(serialized, [-1]), sequence_features=spec)[1][key]
            batch = steps if isinstance(feature, ListOfListsFeature) else steps.merge_dims(1, 2)
            batch = batch if is_ragged else batch.to_sparse()
            lists[name] = batch if serialized.shape.rank else _only_row(batch)
    return lists


def _stored_keys(serialized: tf.Tensor) -> tf.Tensor:
    """The keys of each record, along a new last axis. `parse_example` cannot tell an empty list from an absent one."""
    features = _field(serialized, "Example", "features")[..., 0]
    return _field(_field(features, "Features", "feature"), "Features.FeatureEntry", "key")[..., 0]


def _field(messages: tf.Tensor, message_type: str, name: str) -> tf.Tensor:
    """The values of one field, padded with empty bytes to at least one."""
    _, (values,) = tf.io.decode_proto(messages, f"tensorflow.{message_type}", [name], [tf.string])
    return values


def _spec(
    feature: FixedLengthFeature | VariableLengthFeature | ListOfListsFeature | SparseFeature, is_ragged: bool
) -> tf.io.VarLenFeature | tf.io.SparseFeature | tf.io.FixedLenFeature | tf.io.RaggedFeature:
    dtype = tf.as_dtype(DTYPES[kind_of(feature.dtype)])
    if isinstance(feature, VariableLengthFeature):
        return tf.io.RaggedFeature(dtype, feature.key, [], tf.int64) if is_ragged else tf.io.VarLenFeature(dtype)
    if isinstance(feature, ListOfListsFeature):
        return tf.io.RaggedFeature(dtype, feature.key, [tf.io.RaggedFeature.RowLengths(feature.lengths_key)], tf.int64)
    if isinstance(feature, SparseFeature):
        return tf.io.SparseFeature(
            list(feature.index_keys), feature.value_key, dtype, feature.size, feature.already_sorted
        )
    values = default_values(feature)
    return tf.io.FixedLenFeature(feature.shape, dtype, None if values is None else values.reshape(feature.shape))
