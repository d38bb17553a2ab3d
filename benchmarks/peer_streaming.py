"""The rows of workload W through MosaicML Streaming. Prints one JSON object.

    python benchmarks/peer_streaming.py ROWS.npz FOLDER

It gets an easy case: local shards without compression, and three columns instead of forty.
"""

import json
import sys
import time

import numpy as np
from streaming import MDSWriter, StreamingDataset
from torch.utils.data import DataLoader

BATCH = 512


def write(rows_path, folder):
    floats, ids, labels = map(np.load(rows_path).get, ["floats", "ids", "label"])
    columns = {"floats": f"ndarray:float32:{floats.shape[1]}", "ids": f"ndarray:int64:{ids.shape[1]}", "label": "int"}
    with MDSWriter(out=folder, columns=columns) as writer:
        for row in zip(floats, ids, labels.tolist(), strict=True):
            writer.write(dict(zip(columns, row, strict=True)))


def first_batch_ms(dataset):
    start = time.process_time()
    next(iter(DataLoader(dataset, BATCH)))
    return round((time.process_time() - start) * 1e3, 1)


def main(rows_path, folder):
    write(rows_path, folder)
    dataset = StreamingDataset(local=folder, batch_size=BATCH, shuffle=True, shuffle_seed=1)
    start = time.process_time()
    rows = sum(len(batch["label"]) for batch in DataLoader(dataset, BATCH))
    epoch_us = round((time.process_time() - start) / rows * 1e6, 3)
    fresh = first_batch_ms(dataset)
    dataset.load_state_dict(dataset.state_dict(rows // BATCH * 9 // 10 * BATCH, from_beginning=True))
    print(json.dumps({"records": rows, "epoch_us": epoch_us, "fresh_ms": fresh, "resumed_ms": first_batch_ms(dataset)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
