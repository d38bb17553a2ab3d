"""A chain as a native `tf.data` pipeline, in which no Python runs."""

import os
from collections import defaultdict
from typing import Any

import tensorflow as tf

from beam_features import files
from beam_features.dataset.batch import BatchStep
from beam_features.dataset.parse import ParseStep
from beam_features.dataset.prefetch import PrefetchStep
from beam_features.dataset.repeat import RepeatStep
from beam_features.dataset.shard import ShardStep
from beam_features.dataset.shuffle import ShuffleStep
from beam_features.dataset.sources import FileSource
from beam_features.dataset.step import DatasetStep, Run
from beam_features.dataset.take import TakeStep
from beam_features.errors import UsageError, require
from beam_features.parsing.features import (
    DTYPES,
    FixedLengthFeature,
    PresenceFeature,
    SparseFeature,
    VariableLengthFeature,
    WantedFeatures,
    arranged,
    default_values,
    kind_of,
    listed,
)
from beam_features.records.record_file import FileType, detect

_COMPRESSIONS = {"none": "", "gzip": "GZIP", "deflate": "ZLIB"}


def to_tensorflow(step: DatasetStep) -> tf.data.Dataset:
    match step:
        case FileSource(seeds=None):
            return _record_dataset(step)
        case ShuffleStep():
            size = step.buffer_size if step.buffer_size < 2**62 else tf.data.UNKNOWN_CARDINALITY
            return to_tensorflow(step.source).shuffle(size, step.seeds.seed, step.seeds.reshuffle)
        case BatchStep():
            return to_tensorflow(step.source).batch(step.batch_size, step.drop_remainder)
        case ParseStep():
            features = step.parser.features
            return to_tensorflow(step.source).map(
                tf.autograph.experimental.do_not_convert(lambda x: _parse_natively(x, features))
            )
        case TakeStep():
            return to_tensorflow(step.source).take(step.count)
        case RepeatStep():
            return to_tensorflow(step.source).repeat(step.count)
        case ShardStep():
            return to_tensorflow(step.source).shard(*step.share)
        case PrefetchStep():
            return to_tensorflow(step.source).prefetch(step.buffer_size)
    raise UsageError(
        "to_tensorflow translates open, shuffle, batch, parse, take, repeat, shard and prefetch. "
        "Leave other steps out, and add TensorFlow's own to the result."
    )


def _tensorflow_reaches(path: str) -> bool:
    """Of the stores it knows only Google's own, and not in every build."""
    if not files.is_remote(path):
        return True
    knows_google = "gs" in tf.io.gfile.get_registered_schemes() and not os.environ.get("STORAGE_EMULATOR_HOST")
    return knows_google and path.startswith("gs://")


def _record_dataset(source: FileSource) -> tf.data.Dataset:
    require(not source.policy.skip, "TensorFlow cannot count what it skips. Open the data without skip_damaged.")
    paths = [file.path for file in source.opened.record_files]
    if not all(map(_tensorflow_reaches, paths)):
        arrays = tf.data.Dataset.from_generator(
            lambda: (array.to_numpy(zero_copy_only=False) for array in source.arrays(Run())),
            output_signature=tf.TensorSpec([None], tf.string),
        )
        return arrays.unbatch()
    types = [
        FileType(s.manifest.format, s.manifest.compression) for s in source.opened.data_sets for _ in s.manifest.shards
    ]
    types = types or list(map(detect, paths))
    require(all(found.format == "tfrecord" for found in types), "TensorFlow cannot read RecordIO. Convert it first.")
    for found in types:
        problem = f"TensorFlow cannot read {found.compression} files. Convert them first."
        require(found.compression in _COMPRESSIONS, problem)
    compressions = [_COMPRESSIONS[found.compression] for found in types]
    columns = tf.constant(paths, tf.string), tf.constant(compressions, tf.string)
    read = tf.autograph.experimental.do_not_convert(
        lambda path, compression: tf.data.TFRecordDataset(path, compression)
    )
    return tf.data.Dataset.from_tensor_slices(columns).flat_map(read)


def _parse_natively(serialized: tf.Tensor, features: WantedFeatures) -> Any:
    # TensorFlow takes a key from the feature's name, so a key that is asked for in two ways needs another call.
    calls: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    uses: dict[str, int] = {}
    places: list[tuple[int | None, str]] = []
    for feature in listed(features):
        if isinstance(feature, PresenceFeature):
            places.append((None, feature.key))
            continue
        keys = (feature.value_key, *feature.index_keys) if isinstance(feature, SparseFeature) else (feature.key,)
        call = max(uses.get(key, 0) for key in keys)
        uses |= dict.fromkeys(keys, call + 1)
        calls[call][keys[0]] = _spec(feature)
        places.append((call, keys[0]))
    parsed = {call: tf.io.parse_example(serialized, specs) for call, specs in calls.items()}
    stored = _stored_keys(serialized) if any(call is None for call, _ in places) else None
    tensors = [tf.reduce_any(stored == name, -1) if call is None else parsed[call][name] for call, name in places]
    return arranged(features, tensors)


def _stored_keys(serialized: tf.Tensor) -> tf.Tensor:
    """The keys of each record, along a new last axis. `parse_example` cannot tell an empty list from an absent one."""
    features = _field(serialized, "Example", "features")[..., 0]
    return _field(_field(features, "Features", "feature"), "Features.FeatureEntry", "key")[..., 0]


def _field(messages: tf.Tensor, message_type: str, name: str) -> tf.Tensor:
    """The values of one field, padded with empty bytes to at least one."""
    _, (values,) = tf.io.decode_proto(messages, f"tensorflow.{message_type}", [name], [tf.string])
    return values


def _spec(
    feature: FixedLengthFeature | VariableLengthFeature | SparseFeature,
) -> tf.io.VarLenFeature | tf.io.SparseFeature | tf.io.FixedLenFeature:
    dtype = tf.as_dtype(DTYPES[kind_of(feature.dtype)])
    if isinstance(feature, VariableLengthFeature):
        return tf.io.VarLenFeature(dtype)
    if isinstance(feature, SparseFeature):
        return tf.io.SparseFeature(
            list(feature.index_keys), feature.value_key, dtype, feature.size, feature.already_sorted
        )
    values = default_values(feature)
    return tf.io.FixedLenFeature(feature.shape, dtype, None if values is None else values.reshape(feature.shape))
