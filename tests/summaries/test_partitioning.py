import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from beam_features.summaries.counts import Counts
from beam_features.summaries.keyed_moments import KeyedMoments
from beam_features.summaries.partitioning import joined, partitioned


def labels_with_nulls(seed):
    numbers = np.random.default_rng(seed).zipf(1.3, 40 * seed)
    return [None if number == 2 else b"x" * (number % 7) + b"%d" % number * int(number > 1) for number in numbers]


def travelled(summary):
    return [pickle.loads(pickle.dumps(part)) for part in partitioned(summary, 8).values()]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("top_k", "min_count"), [(None, 1), (3, 1), (None, 2), (1000, 2)])
def test_counts_that_are_cut_in_parts_join_to_the_top_of_the_whole(seed, top_k, min_count):
    labels = labels_with_nulls(seed)
    counted = Counter(label for label in labels if label is not None)
    ranked = sorted(counted.items(), key=lambda pair: (-pair[1], pair[0]))
    expected = [pair for pair in ranked if pair[1] >= min_count][:top_k]
    parts = travelled(Counts.of(pa.array(labels, pa.binary())))
    whole = joined(*(part.top(top_k, min_count) for part in parts)).top(top_k, min_count)
    found, counts = whole.ranked()
    assert list(zip(found.to_pylist(), counts, strict=True)) == expected
    assert whole.dropped + counts.sum() == counted.total()


@pytest.mark.parametrize("seed", range(1, 5))
def test_moments_that_are_cut_in_parts_join_to_those_of_pandas(seed):
    labels = labels_with_nulls(seed)
    values = np.random.default_rng(seed).normal(size=(len(labels), 2))
    values[values > 0.5] = np.nan
    _, table = joined(*travelled(KeyedMoments.of(pa.array(labels, pa.binary()), values))).by_label()
    groups = pd.DataFrame(values).groupby(pd.Series(labels), dropna=False)
    for ours, theirs in zip(table, (groups.count(), groups.mean(), groups.std(ddof=0)), strict=True):
        assert np.allclose(ours, theirs.fillna(0))
