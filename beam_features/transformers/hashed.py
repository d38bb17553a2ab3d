"""Labels to columns by Featran's hash, without a vocabulary."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from beam_features import ops
from beam_features._kernel import hashes
from beam_features.errors import require
from beam_features.kinds import LABEL, LABELS, WEIGHTED_LABELS, Kind, Lists
from beam_features.kinds.raw import nulls_of
from beam_features.offsets import Indices, Numbers, owners
from beam_features.ops import Hot, Items, Nullable, Value
from beam_features.ops.texts import scala_hash
from beam_features.summaries.distinct import Distinct
from beam_features.transformers.block import Block, Floats
from beam_features.transformers.contract import Transformer
from beam_features.transformers.dense import MayBeDense
from beam_features.transformers.hot_rows import hot_rows
from beam_features.transformers.width import WIDEST, Width


@dataclass(frozen=True)
class HashEncoder(MayBeDense, Transformer[Width]):
    """What the hashing encoders share."""

    hash_bucket_size: int = 0
    """The number of columns. 0 infers it from an estimate of the distinct labels, as Featran does."""
    size_scaling_factor: float = 8.0
    """An inferred width is this many times the estimate."""

    takes: ClassVar[Kind] = LABEL

    def validate(self) -> None:
        require(
            0 <= self.hash_bucket_size <= WIDEST,
            f"hash_bucket_size must be from 0 to {WIDEST}.",
            option="hash_bucket_size",
        )
        require(
            1 <= self.size_scaling_factor < math.inf,
            "size_scaling_factor must be finite and at least 1.",
            option="size_scaling_factor",
        )

    @property
    def learns(self) -> bool:
        return not self.hash_bucket_size

    def summarize(self, column: pa.Array | Lists) -> Distinct:
        return Distinct.of(column)

    def finish(self, distinct: Distinct) -> Width | None:
        width = distinct.estimate * self.size_scaling_factor
        require(width <= WIDEST, f"{width:.3g} columns are too many. Set hash_bucket_size.")
        return Width(max(math.ceil(width), 1)) if distinct.present else None

    def extend(self, state: Width, earlier: Width) -> Width:
        return earlier

    def describe(self, state: Width) -> Floats:
        return Floats(self._width(state), sparse=True, as_list=self.dense)

    def _width(self, state: Width) -> int:
        return self.hash_bucket_size or state.count

    def _buckets(self, labels: pa.Array, state: Width) -> Indices:
        """Each label's column, or -1 for a null. All are -1 where Featran's settings give no columns."""
        width = self._width(state)
        if not width:
            return np.full(len(labels), -1)
        buckets = np.empty(len(labels), np.int64)
        hashes.scala_hash(labels, buckets)
        buckets -= buckets // width * width  # In numpy, // is much faster than %.
        if labels.null_count:
            buckets[nulls_of(labels)] = -1
        return buckets

    def _n_hot(self, column: Lists, labels: pa.Array, state: Width, weights: Numbers | None = None) -> Block:
        buckets = self._buckets(labels, state)
        return hot_rows(len(column.missing), owners(column.offsets), buckets, self._width(state), weights)

    def _bucket_of(self, label: Nullable, state: Width) -> Value:
        width = self._width(state)
        return ops.where(label.missing, -1, scala_hash(label.value) % width) if width else ops.constant(-1)


@dataclass(frozen=True)
class HashOneHotEncoder(HashEncoder):
    """Write 1 in the column, `NAME_i`, that a label hashes to.

    A missing value skips every column. No label is ever unseen.

    >>> spec = FeatureSpec().optional("pet", HashOneHotEncoder(hash_bucket_size=3))
    >>> spec.fit([{"pet": "cat"}]).to_numpy([{"pet": "a"}, {"pet": None}]).tolist()
    [[1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """

    def apply(self, column: pa.Array, state: Width) -> Block:
        return Block.one_hot(self._buckets(column, state))

    def ops(self, column: Nullable, state: Width) -> Hot:
        return Hot(self._bucket_of(column, state))


@dataclass(frozen=True)
class HashNHotEncoder(HashEncoder):
    """Write 1 in each column, `NAME_i`, that a label of the row's list hashes to.

    A missing or empty list skips every column.

    >>> rows = [{"tags": ["a", "ab", "abc"]}]
    >>> FeatureSpec().optional("tags", HashNHotEncoder(hash_bucket_size=2)).fit(rows).to_numpy(rows).tolist()
    [[1.0, 1.0]]
    """

    takes = LABELS

    def apply(self, column: Lists, state: Width) -> Block:
        return self._n_hot(column, column.items, state)

    def ops(self, column: Items, state: Width) -> Hot:
        return ops.hot(column.along, self._bucket_of(column.values, state), self._width(state))


@dataclass(frozen=True)
class HashNHotWeightedEncoder(HashEncoder):
    """Write in each column, `NAME_i`, the summed weight of the labels that hash to it.

    The source is a list of (label, weight) pairs, a mapping, or two list columns. A missing or empty list
    skips every column.

    >>> rows = [{"cart": [("a", 1), ("ab", 2), ("abc", 4)]}]
    >>> FeatureSpec().optional("cart", HashNHotWeightedEncoder(hash_bucket_size=2)).fit(rows).to_numpy(rows).tolist()
    [[5.0, 2.0]]
    """

    takes = WEIGHTED_LABELS

    def summarize(self, column: Lists) -> Distinct:
        return Distinct.of(column._replace(items=column.items[0]))

    def apply(self, column: Lists, state: Width) -> Block:
        labels, weights = column.items
        return self._n_hot(column, labels, state, weights)

    def ops(self, column: Items, state: Width) -> Hot:
        labels, weights = column.values
        return ops.hot(column.along, self._bucket_of(labels, state), self._width(state), weights)
