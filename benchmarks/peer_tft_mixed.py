"""The mixed workload in tf.Transform, tuned as peer_tft.py is: `peer_tft_mixed.py INPUT.parquet OUTDIR`.

It gives the features of mixed.yaml. Its one-hot columns are sparse too, and its text is split at spaces only.
"""

import os
import sys
import tempfile

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from peer_tft import as_lists
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx_bsl.public import tfxio

NUMBERS, ONE_HOT, HASHED = ["n1", "n2", "n3", "n4"], ["k1", "k2", "k3"], ["h1", "h2", "h3"]
TYPES = {"label": pa.int64()} | dict.fromkeys(NUMBERS, pa.float32())
TYPES |= dict.fromkeys([*ONE_HOT, *HASHED, "text", "tags"], pa.large_binary())
SCHEMA = pa.schema({name: pa.large_list(kind) for name, kind in TYPES.items()})


def preprocess(inputs):
    outputs = {"label": inputs["label"]}
    buckets = tft.bucketize(tf.stack([inputs[name] for name in NUMBERS], axis=1), 20, epsilon=0.001, elementwise=True)
    outputs.update(zip(NUMBERS, tf.unstack(buckets, axis=1), strict=True))
    for name in ONE_HOT:
        outputs[f"{name}_indices"] = tft.compute_and_apply_vocabulary(inputs[name], vocab_filename=name)
        outputs[f"{name}_values"] = tf.ones_like(outputs[f"{name}_indices"], tf.float32)
    for name in HASHED:
        outputs[name] = tft.hash_strings(inputs[name], 100_000)
    outputs["tags"] = tft.compute_and_apply_vocabulary(inputs["tags"], vocab_filename="tags")
    words = tf.compat.v1.string_split(tf.strings.lower(inputs["text"]))
    outputs["text"] = tft.compute_and_apply_vocabulary(words, top_k=20_000, vocab_filename="text")
    return outputs


def read(path):
    for batch in pyarrow.parquet.ParquetFile(path).iter_batches(50_000, use_threads=False):
        scalars = [as_lists(batch[name], kind) for name, kind in TYPES.items() if name != "tags"]
        yield pa.record_batch([*scalars, batch["tags"].cast(SCHEMA.field("tags").type)], schema=SCHEMA)


def representation(name):
    if name == "tags":
        return schema_pb2.TensorRepresentation(varlen_sparse_tensor={"column_name": name})
    return schema_pb2.TensorRepresentation(dense_tensor={"column_name": name, "shape": {}})


def main(source, out):
    config = tfxio.TensorAdapterConfig(SCHEMA, {name: representation(name) for name in TYPES})
    with tempfile.TemporaryDirectory() as temp, beam.Pipeline(runner="FnApiRunner") as p, tft_beam.Context(temp):
        batches = p | beam.Create([source]) | beam.FlatMap(read)
        dataset, _ = (batches, config) | tft_beam.AnalyzeAndTransformDataset(preprocess, output_record_batches=True)
        encoded = dataset | tft_beam.EncodeTransformedDataset()
        _ = encoded | beam.io.WriteToTFRecord(os.path.join(out, "part"), file_name_suffix=".tfrecord.gz")


if __name__ == "__main__":
    main(*sys.argv[1:])
