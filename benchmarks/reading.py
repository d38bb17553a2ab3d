"""Reading workload W back: our CPU time beside TensorFlow's. Prints one JSON object.

    python benchmarks/reading.py DATA_SET_FOLDER [MOST_RECORDS]

Times are microseconds per record, over all threads, and the least of three rounds. Imports are not counted.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

import beam_features as bf

BATCH, BUFFER, ROUNDS = 512, 10_000, 3
PARSE_RECORDS = 50_000


def compare(ours, theirs, records):
    """The two take turns, so that a change in the machine's load meets both."""
    seconds = {"ours": [], "tensorflow": []}
    for _ in range(ROUNDS):
        for name, work in zip(seconds, (ours, theirs), strict=True):
            start = time.process_time()
            labels = sum(len(batch["label"]) for batch in work())
            seconds[name].append(time.process_time() - start)
            assert labels == records, f"{name} gave {labels} records, not {records}"
    best = {name: min(times) / records * 1e6 for name, times in seconds.items()}
    ratio = best["tensorflow"] / best["ours"]
    return {"records": records, **{f"{name}_us": round(us, 3) for name, us in best.items()}, "ratio": round(ratio, 2)}


def main(folder, most_records=200_000):
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    dataset = bf.Dataset.open(folder)
    features, count = dataset.features, min(len(dataset), int(most_records))
    spec = {name: tf.io.FixedLenFeature(f.shape, tf.as_dtype(f.dtype), f.default) for name, f in features.items()}
    manifest = json.loads(Path(folder, "_manifest.json").read_text())
    shards = [os.path.join(folder, shard["name"]) for shard in manifest["shards"]]
    compression = {"none": "", "gzip": "GZIP", "deflate": "ZLIB"}[manifest["compression"]]

    # TensorFlow gets ready-made tensors and a traced function, its fastest way. We get arrays of bytes objects.
    batches = list(dataset.take(PARSE_RECORDS).batch(BATCH))
    tensors = list(map(tf.constant, batches))
    traced = tf.function(
        lambda batch: tf.io.parse_example(batch, spec), input_signature=[tf.TensorSpec([None], tf.string)]
    )
    parse = compare(
        lambda: (bf.parse_example(batch, features) for batch in batches),
        lambda: map(traced, tensors),
        sum(map(len, batches)),
    )

    def our_pipeline():
        return bf.Dataset.open(folder).take(count).shuffle(BUFFER, seed=1).batch(BATCH).parse()

    def their_pipeline():
        records = tf.data.TFRecordDataset(shards, compression).take(count).shuffle(BUFFER, seed=1)
        return records.batch(BATCH).map(lambda batch: tf.io.parse_example(batch, spec))

    ours, theirs = next(iter(our_pipeline())), next(iter(their_pipeline()))
    assert all(np.array_equal(ours[name], theirs[name]) for name in features), "the first batches differ"
    pipeline = compare(our_pipeline, their_pipeline, count)
    print(json.dumps({"tensorflow": tf.__version__, "batch": BATCH, "parse": parse, "pipeline": pipeline}))


if __name__ == "__main__":
    main(*sys.argv[1:])
