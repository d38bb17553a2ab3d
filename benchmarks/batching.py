"""The ways to make parsed batches, beside `batch(n).parse()` and TensorFlow's. Prints one JSON object.

    python benchmarks/batching.py DATA_SET_FOLDER_OF_W [RECORDS]

They run on W, and on histories: a user, a label and a list of 1 to 50 ids. Times are microseconds of CPU per record,
over all threads, and the least of five rounds. TensorFlow, which pads record by record, gets a tenth of the records.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

import beam_features as bf

BATCH, ROUNDS = 512, 5
HISTORY_FEATURES = {
    "user": bf.FixedLengthFeature("user", [], np.int64),
    "label": bf.FixedLengthFeature("label", [], np.int64),
    "history": bf.VariableLengthFeature("history", np.int64),
}


def write_histories(path, count):
    rng = np.random.default_rng(0)
    with bf.tfrecord.TFRecordWriter(path) as writer:
        for user, length in enumerate(rng.integers(1, 51, count).tolist()):
            lists = {"user": [user], "label": [length % 2], "history": (rng.zipf(1.1, length) % 50_000).tolist()}
            features = {key: {"int64_list": {"value": values}} for key, values in lists.items()}
            writer.write(bf.Example(features={"feature": features}).SerializeToString())


def is_kept(row):
    return row["label"] == 0


def timed(ways):
    """Each way is an iterable and its number of records. They take turns, so that a change of load meets all."""
    best = dict.fromkeys(ways, float("inf"))
    for _ in range(ROUNDS):
        for name, (batches, records) in ways.items():
            start = time.process_time()
            for _ in batches:
                pass
            best[name] = min(best[name], (time.process_time() - start) / records * 1e6)
    return {name: round(microseconds, 3) for name, microseconds in best.items()}


def in_tensorflow(paths, features, count):
    spec = {
        key: tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)
        if isinstance(feature, bf.VariableLengthFeature)
        else tf.io.FixedLenFeature(feature.shape, tf.as_dtype(feature.dtype), feature.default)
        for key, feature in features.items()
    }
    records = tf.data.TFRecordDataset(list(map(str, paths)), "GZIP").take(count)
    return records.map(lambda record: tf.io.parse_single_example(record, spec))


def compare(dataset, paths, features, count):
    parsed = dataset.take(count).parse(features)
    few = count // 10
    theirs = in_tensorflow(paths, features, few)
    shapes = {key: [] for key in features}
    ways = {
        "batch": (dataset.take(count).batch(BATCH).parse(features), count),
        "padded_batch": (parsed.padded_batch(BATCH), count),
        "tf.data's padded_batch": (theirs.padded_batch(BATCH), few),
        "filter": (parsed.filter(is_kept).batch(BATCH), count),
        "the filter's function": (bf.Dataset.of(list(parsed.take(few))).filter(is_kept), few),
    }
    if "history" in features:
        shapes["history"] = lambda rows: [8 + max(len(row["history"].values) for row in rows) // 8 * 8]
        buckets = [10, 20, 30, 40], [BATCH] * 5
        ways["bucket_by_length"] = parsed.bucket_by_length("history", *buckets), count
        ways["tf.data's buckets"] = theirs.bucket_by_sequence_length(lambda row: tf.size(row["history"]), *buckets), few
    ways["dynamic_padded_batch"] = parsed.dynamic_padded_batch(BATCH, shapes, lambda rows: -1), count
    return timed(ways)


def main(folder, count=100_000):
    w = bf.Dataset.open(folder)
    count = min(len(w), int(count))
    times = {"W": compare(w, sorted(Path(folder).glob("part-*")), w.features, count)}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "histories.tfrecord.gz")
        write_histories(path, count)
        times["histories"] = compare(bf.Dataset.open(path), [path], HISTORY_FEATURES, count)
    print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
