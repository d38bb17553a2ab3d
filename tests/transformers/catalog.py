"""A small case for each of Featran's transformers and our two basic ones. `catalog_everyday.py` has the others."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import beam_features as bf


class Case(NamedTuple):
    transformer: Any
    """An instance or a chain. It needs a name if the source is not one column."""
    source: Any
    record: Callable[[random.Random], dict]
    """Makes one record, which is never a bad row."""

    @property
    def id(self):
        return "-".join(type(step).__name__ for step in self.transformer.steps)

    @property
    def spec(self):
        return bf.FeatureSpec().optional(self.source, self.transformer)

    def records(self, count=60, seed=0):
        generator = random.Random(seed)
        return [self.record(generator) for _ in range(count)]


def column(value):
    """Makes records of one column, `x`, which is missing now and then."""
    return lambda r: {"x": None if r.random() < 0.15 else value(r)}


def number(r):
    return r.choice([r.gauss(0, 10), r.expovariate(0.01), float(r.randint(-2, 2))])


def label(r):
    return r.choice(["a", "a", "b", "a-b", "a b", "", "東京", "大阪", "😀", "～", f"rare{r.randrange(30)}"])


def labels(r):
    return [label(r) for _ in range(r.randrange(4))]


def weighted_labels(r):
    return [(label(r), r.uniform(-1, 3)) for _ in range(r.randrange(4))]


def vector(r):
    return [number(r) for _ in range(3)]


def class_and_number(r):
    kind = r.randrange(3)
    return f"class{kind}", r.gauss(3 * kind, 1)


CASES = [
    Case(bf.Vocabulary(top_k=6, oov_buckets=2, encode_missing=True), "x", column(label)),
    Case(bf.Vocabulary(reserved=["<pad>"]), "x", column(labels)),
    Case(bf.Passthrough(), "x", column(lambda r: r.randrange(2**62))),
    Case(bf.Passthrough(), "x", column(vector)),
    Case(bf.Passthrough(), "x", column(label)),
    Case(bf.Identity(), "x", column(number)),
    Case(bf.Indicator(), "x", column(number)),
    Case(bf.Binarizer(threshold=1), "x", column(number)),
    Case(bf.StandardScaler(), "x", column(number)),
    Case(bf.MinMaxScaler(min=-1, max=3), "x", column(number)),
    Case(bf.MaxAbsScaler(), "x", column(number)),
    Case(bf.OneHotEncoder(encode_missing_value=True), "x", column(label)),
    Case(bf.NHotEncoder(encode_missing_value=True), "x", column(labels)),
    Case(bf.NHotWeightedEncoder(encode_missing_value=True), "x", column(weighted_labels)),
    Case(bf.PositionEncoder(), "x", column(label)),
    Case(bf.NGrams(high=2), "x", column(lambda r: r.choices(["a", "b", "東", "c"], k=r.randrange(5)))),
    Case(bf.TopNOneHotEncoder(n=9), "x", column(label)),
    Case(bf.HeavyHitters(heavy_hitters_count=9), "x", column(label)),
    Case(bf.HashOneHotEncoder(), "x", column(label)),
    Case(bf.HashNHotEncoder(hash_bucket_size=7), "x", column(labels)),
    Case(bf.HashNHotWeightedEncoder(size_scaling_factor=1), "x", column(weighted_labels)),
    Case(bf.Bucketizer(splits=[-10, 0, 1, 100]), "x", column(number)),
    Case(bf.QuantileDiscretizer(num_buckets=5), "x", column(number)),
    Case(bf.MDL(sample_rate=0.9), "x", column(class_and_number)),
    Case(bf.QuantileOutlierRejector(num_buckets=10), "x", column(number)),
    Case(bf.IQROutlierRejector(), "x", column(number)),
    Case(bf.VonMisesEvaluator(kappa=2, scale=0.25, points=[0, 6, 12]), "x", column(number)),
    Case(bf.VectorIdentity(), "x", column(vector)),
    Case(bf.Normalizer(), "x", column(vector)),
    Case(bf.PolynomialExpansion(degree=3, expected_length=3), "x", column(vector)),
]
