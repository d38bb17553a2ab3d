"""Workload W through `global_batches`: its CPU time, the first batch after resuming, and how well it mixes.

    python benchmarks/global_batches.py DATA_SET_FOLDER ROWS.npz

Prints one JSON object, and leaves the parsed rows in ROWS.npz for peer_streaming.py.
Times are over all threads, and the least of five rounds in which the rivals take turns.
"""

import json
import sys
import time

import numpy as np

import beam_features as bf

BATCH, BUFFER, ROUNDS = 512, 10_000, 5


def seconds(**works):
    times = {name: [] for name in works}
    for _ in range(ROUNDS):
        for name, work in works.items():
            start = time.process_time()
            work()
            times[name].append(time.process_time() - start)
    return {name: min(each) for name, each in times.items()}


def epoch(dataset):
    def reading(chain):
        return lambda: sum(len(batch["label"]) for batch in chain.parse())

    times = seconds(
        shuffle=reading(dataset.shuffle(BUFFER, seed=1).batch(BATCH, drop_remainder=True)),
        global_batches=reading(dataset.global_batches(BATCH, seed=1)),
    )
    return {f"{name}_us": round(each / len(dataset) * 1e6, 3) for name, each in times.items()}


def first_batch(folder, steps):
    def starting_at(step):
        return lambda: next(iter(bf.Dataset.open(folder).global_batches(BATCH, seed=1, start=step).parse()))

    times = seconds(fresh=starting_at(0), resumed=starting_at(steps * 9 // 10))
    return {f"{name}_ms": round(each * 1e3, 1) for name, each in times.items()}


def positions(dataset, chain):
    """Where in the files each row of each batch lies."""
    place = {hash(record): position for position, record in enumerate(dataset)}
    return np.array([[place[hash(record)] for record in batch] for batch in chain])


def mixing(dataset):
    """As if the files were sorted by a label: the rows' places stand for its classes."""
    rows = len(dataset)
    in_blocks = dataset.shuffle_blocks(seed=1).shuffle(BUFFER, seed=1).batch(BATCH, drop_remainder=True)
    orders = {
        "permutation": np.random.default_rng(1).permutation(rows)[: rows // BATCH * BATCH].reshape(-1, BATCH),
        "global_batches": positions(dataset, dataset.global_batches(BATCH, seed=1)),
        "shuffle_blocks": positions(dataset, in_blocks),
    }
    return {
        name: {f"{n} classes": imbalance(order * n // rows, n) for n in (2, 10, 100)} for name, order in orders.items()
    }


def imbalance(batches, classes):
    """The share of a batch's rows that would have to change class for it to mirror the data, on average."""
    shares = np.array([np.bincount(batch, minlength=classes) for batch in batches]) / BATCH
    return round(float(np.abs(shares - 1 / classes).sum(1).mean() / 2), 3)


def save_rows(dataset, path):
    (rows,) = dataset.batch(len(dataset)).parse()
    label = rows.pop("label")
    floats = np.column_stack([column for column in rows.values() if column.dtype.kind == "f"])
    ids = np.column_stack([column for column in rows.values() if column.dtype.kind == "i"])
    np.savez(path, floats=floats, ids=ids, label=label)


def main(folder, rows_path):
    dataset = bf.Dataset.open(folder)
    results = {"epoch": epoch(dataset), "first batch": first_batch(folder, len(dataset) // BATCH)}
    results["imbalance"] = mixing(dataset)
    save_rows(dataset, rows_path)
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
