"""A chain as a native `tf.data` pipeline, in which no Python runs."""

import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from beam_features import files
from beam_features.dataset import tensorflow_parsing
from beam_features.dataset.batch import BatchStep
from beam_features.dataset.buckets import BucketStep, StoredLength
from beam_features.dataset.global_batches import GlobalBatchStep
from beam_features.dataset.padded_batch import PadStep
from beam_features.dataset.parse import ParseStep
from beam_features.dataset.prefetch import PrefetchStep
from beam_features.dataset.repeat import RepeatStep
from beam_features.dataset.shard import ShardStep
from beam_features.dataset.shuffle import UNLIMITED_BUFFER, ShuffleStep
from beam_features.dataset.sources import FileSource
from beam_features.dataset.step import DatasetStep, Run
from beam_features.dataset.take import TakeStep
from beam_features.errors import UsageError, require
from beam_features.parsing.examples import ExampleParser
from beam_features.parsing.features import WantedFeature
from beam_features.records.record_file import FileType, detect

_COMPRESSIONS = {"none": "", "gzip": "GZIP", "deflate": "ZLIB"}
_MEASURED_AT_ONCE = 256


def to_tensorflow(step: DatasetStep) -> tf.data.Dataset:
    match step:
        case FileSource(seeds=None):
            return _record_dataset(step)
        case ShuffleStep():
            size = step.buffer_size if step.buffer_size < UNLIMITED_BUFFER else tf.data.UNKNOWN_CARDINALITY
            return to_tensorflow(step.source).shuffle(size, step.seeds.seed, step.seeds.reshuffle)
        case GlobalBatchStep():  # TensorFlow cannot start within a file, so these records are read in Python.
            batches = tf.data.Dataset.from_generator(
                lambda: step.elements(Run()), output_signature=tf.TensorSpec([None], tf.string)
            )
            steps = step.length(Run())
            cardinality = tf.data.INFINITE_CARDINALITY if steps is None else steps
            return batches.apply(tf.data.experimental.assert_cardinality(cardinality))
        case BucketStep(length_of=StoredLength(feature=feature)):
            return _bucketed(step, feature)
        case BatchStep() if not isinstance(step, BucketStep):
            return to_tensorflow(step.source).batch(step.batch_size, step.drop_remainder)
        case ParseStep(parser=parser):
            return _mapped(to_tensorflow(step.source), lambda records: tensorflow_parsing.parse(records, parser))
        case PadStep(parser=ExampleParser() as parser, dynamic=False):
            pad = step.of_parsed
            return _mapped(to_tensorflow(step.source), lambda batch: tensorflow_parsing.padded(batch, parser, pad))
        case TakeStep():
            return to_tensorflow(step.source).take(step.count)
        case RepeatStep():
            return to_tensorflow(step.source).repeat(step.count)
        case ShardStep():
            return to_tensorflow(step.source).shard(*step.share)
        case PrefetchStep():
            return to_tensorflow(step.source).prefetch(step.buffer_size)
    raise UsageError(
        "to_tensorflow translates open, shuffle, parse, take, repeat, shard, prefetch, and the steps that make "
        "batches of records without a function of yours. Leave other steps out, and add TensorFlow's own to the result."
    )


def _tensorflow_reaches(path: str) -> bool:
    """TensorFlow knows no object store but Google's own, and that not in every build."""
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
    manifests = [stored.manifest for stored in source.opened.data_sets]
    listed = [FileType(manifest.format, manifest.compression) for manifest in manifests for _ in manifest.shards]
    types = listed or list(map(detect, paths))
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


def _mapped(dataset: tf.data.Dataset, function: Callable[[tf.Tensor], Any]) -> tf.data.Dataset:
    return dataset.map(tf.autograph.experimental.do_not_convert(function))


def _bucketed(step: BucketStep, feature: WantedFeature) -> tf.data.Dataset:
    """As `bucket_by_sequence_length` does it, but on the records, whose lengths are parsed many at once."""
    boundaries = tf.constant(step.buckets.boundaries, tf.int64)
    sizes = tf.constant(step.buckets.sizes, tf.int64)
    plain = tf.autograph.experimental.do_not_convert

    def with_buckets(records: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        reached = tensorflow_parsing.lengths(records, feature)[:, None] >= boundaries
        return tf.math.count_nonzero(reached, axis=1), records

    windows = _mapped(to_tensorflow(step.source).batch(_MEASURED_AT_ONCE), with_buckets).unbatch()
    batches = windows.group_by_window(
        plain(lambda bucket, _: bucket),
        plain(lambda bucket, window: window.batch(sizes[bucket], step.drop_remainder)),
        window_size_func=plain(lambda bucket: sizes[bucket]),
    )
    return batches.map(plain(lambda _, records: records))
