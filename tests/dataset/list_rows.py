"""Seeded rows with every kind of feature, as plain Python and as a data set."""

import random

import numpy as np

import beam_features as bf
from tests.dataset.folders import example, write_folder

FEATURES = {
    "n": bf.FixedLengthFeature("n", [], np.int64),
    "ids": bf.VariableLengthFeature("ids", np.int64),
    "ids_present": bf.PresenceFeature("ids", np.int64),
    "weights": bf.VariableLengthFeature("weights", np.float32),
    "words": bf.VariableLengthFeature("words", bytes),
    "visits": bf.ListOfListsFeature("visits", "visits_row_lengths", np.int64),
    "grid": bf.FixedLengthFeature("grid", [2, 2], np.float32),
    "hot": bf.SparseFeature("hot_indices", "hot_values", np.float32, 4),
}


def random_rows(count, seed=0):
    rng = random.Random(seed)

    def some(most):
        return rng.choices(range(5), k=rng.randrange(most + 1))

    return [
        {
            "n": n,
            "ids": some(9),
            "weights": [number / 2 for number in some(2)],
            "words": [b"w\0" * number for number in some(2)],
            "visits": [some(2) for _ in some(3)],
        }
        for n in range(count)
    ]


def record_of(row):
    return example(
        n=[row["n"]],
        ids=row["ids"],
        weights=row["weights"],
        words=row["words"],
        visits=[number for visit in row["visits"] for number in visit],
        visits_row_lengths=list(map(len, row["visits"])),
        grid=[row["n"] + 0.5] * 4,
        hot_indices=[row["n"] % 4],
        hot_values=[1.0],
    )


def stored(folder, rows, per_block=7):
    return bf.Dataset.open(write_folder(folder, [list(map(record_of, rows))], per_block=per_block, schema=None))


def plain(value):
    """With types and shapes, so that two results can be compared by `==`."""
    if isinstance(value, dict):
        return [(key, plain(part)) for key, part in value.items()]
    if isinstance(value, list | tuple):
        return type(value).__name__, list(map(plain, value))
    return value.dtype, value.shape, value.tolist()


def as_lists(ragged):
    """By what EmbeddingBag's manual says of offsets."""
    values = as_lists(ragged.values) if isinstance(ragged.values, bf.RaggedArray) else ragged.values.tolist()
    starts = ragged.offsets.tolist()
    return [values[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
