"""Inputs that are large in one way: in labels, keys, columns or files. Each is a folder with `input` and job files."""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv


def labels(folder, count, size):
    """Each label occurs once."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (count, size + 1), np.uint8)
    letters[:, -1] = ord("\n")
    (folder / "input/labels.csv").write_bytes(b"label\n" + letters.tobytes())
    write_job(folder / "job.yaml", {"column": "label", "transformer": "Vocabulary"})


def keys(folder, count):
    """Each key occurs twice."""
    random = np.random.default_rng(0)
    names = [f"user{number}" for number in random.permutation(2 * count) // 2]
    write_csv(folder / "input/keys.csv", {"key": names, "sold": random.random(2 * count).round(2)})
    write_job(folder / "Vocabulary.yaml", {"column": "key", "transformer": "Vocabulary"})
    write_job(folder / "TargetEncoder.yaml", {"column": "key", "transformer": "TargetEncoder", "target": "sold"})


def columns(folder, count, cells):
    write_csv(folder / "input/columns.csv", table_for_job(folder, count, cells // count))


def files(folder, count, rows):
    table = table_for_job(folder, 4, rows)
    for number in range(count):
        write_csv(folder / f"input/{number:05}.csv", table.slice(number * rows // count, rows // count))


def table_for_job(folder, width, rows):
    """Half of the columns are numbers to scale, and half are labels of 100 kinds."""
    random = np.random.default_rng(0)
    words = pa.array([f"word{number}" for number in range(100)])
    numbers = {f"n{number}": random.normal(size=rows).round(2) for number in range(width // 2)}
    texts = {f"c{number}": words.take(random.integers(len(words), size=rows)) for number in range(width // 2)}
    scaled = {"columns": list(numbers), "transformer": "StandardScaler"}
    write_job(folder / "job.yaml", scaled, {"columns": list(texts), "transformer": "Vocabulary"})
    return pa.table(numbers | texts)


def write_csv(path, table):
    csv.write_csv(pa.table(table), path, csv.WriteOptions(quoting_style="none"))


def write_job(path, *features):
    path.write_text(json.dumps({"specs": {"features": features}}))


if __name__ == "__main__":
    folder, kind, *sizes = sys.argv[1:]
    Path(folder, "input").mkdir(parents=True)
    {"labels": labels, "keys": keys, "columns": columns, "files": files}[kind](Path(folder), *map(int, sizes))
