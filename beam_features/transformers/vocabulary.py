"""Labels to int64 ids."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from beam_features import files, ops
from beam_features.errors import require
from beam_features.kinds import LABEL, Kind, ListOf, Lists, Notation, OneOrMany
from beam_features.kinds.labels import labels_like
from beam_features.offsets import Indices, Mask, offsets_of
from beam_features.ops import Items, Nullable, Value
from beam_features.ops.lists import joined
from beam_features.ops.texts import lookup
from beam_features.summaries.counts import Counts, dropped_share
from beam_features.transformers.block import Block, Typed
from beam_features.transformers.contract import Transformer
from beam_features.transformers.hash_ids import farmhash_buckets
from beam_features.transformers.label_ids import LabelIds, as_text, outgrown, reject_unseen
from beam_features.transformers.vocabulary_file import read_tokens


@dataclass(frozen=True)
class VocabularyState(LabelIds):
    is_list: bool
    before_buckets: int | None = None
    """Under `oov_last`, how many labels precede the buckets, if others were added after them."""
    is_parallel: bool = False
    """Whether its lists run beside others, in which a missing list has no item."""

    def __post_init__(self) -> None:
        require(0 <= (self.before_buckets or 0) <= len(self), "the buckets are not among the labels.")

    @property
    def buckets_position(self) -> int:
        return len(self) if self.before_buckets is None else self.before_buckets


@dataclass(frozen=True)
class Vocabulary(Transformer[VocabularyState]):
    """Give an int64 id for a string, bytes or an integer, and a list of ids for a list.

    Ids count from 0: the reserved tokens, the missing id, the buckets for unseen values, then the values
    by falling count, ties by rising UTF-8 bytes. A missing or unseen value without an id of its own
    gives -1. A missing list gives the missing id alone, or else no feature. It gives none either where another field
    of the same list of structs gives none, so that the two stay of one length. Unseen values are rejections.

    `Vocabulary.from_file(path, name=None, **parameters)` takes `values` from a file of one token to a line, as
    tf.Transform writes it. With `oov_last=True` it gives the ids of `tft.apply_vocabulary`. A count before each token
    is recognised if the counts never rise; `store_frequency=True` or `False` says so outright.

    >>> spec = FeatureSpec().optional("pet", Vocabulary())
    >>> fitted = spec.fit([{"pet": "cat"}, {"pet": "dog"}, {"pet": "dog"}])
    >>> fitted.transform([{"pet": "dog"}, {"pet": "cat"}, {"pet": "eel"}]).to_pydict()
    {'pet': [0, 1, -1]}
    """

    _: KW_ONLY
    top_k: int | None = None
    """Keep only this many of the most frequent values."""
    min_count: int = 1
    """Keep only values that occur at least this often."""
    values: Sequence[str | int | bytes] | None = None
    """Use these values, in this order, instead of counting."""
    reserved: Sequence[str | int | bytes] = ()
    """Tokens that get the first ids, whether or not the data holds them."""
    encode_missing: bool = False
    """Give missing values an id."""
    oov_buckets: int = 0
    """Spread unseen values over this many ids, by FarmHash Fingerprint64, as TensorFlow does."""
    oov_last: bool = False
    """Put those ids after the values', as tf.Transform does. Values that `keep_ids` adds later follow them."""
    shared: str | None = None
    """Vocabularies with the same name here are counted together, and give the same ids. Their parameters must agree."""

    @classmethod
    def from_file(
        cls, path: files.PathLike, name: str | None = None, *, store_frequency: bool | None = None, **parameters: Any
    ) -> Self:
        """With the file's tokens as its `values`. The file is read now, and the settings do not name it."""
        require("values" not in parameters, "Vocabulary: give a file or values, not both.", option="values")
        return cls(name, values=read_tokens(path, store_frequency=store_frequency), **parameters)

    def validate(self) -> None:
        require(self.top_k is None or self.top_k >= 1, "top_k must be at least 1.", option="top_k")
        require(self.min_count >= 1, "min_count must be at least 1.", option="min_count")
        require(0 <= self.oov_buckets <= 2**62, "oov_buckets must be from 0 to 2**62.", option="oov_buckets")
        require(
            self.values is None or (self.top_k, self.min_count) == (None, 1),
            "values excludes top_k and min_count.",
            option="values",
        )
        repeated = "reserved and values must not repeat a token."
        require(_are_distinct(self.reserved), repeated, option="reserved")
        require(_are_distinct([*self.reserved, *(self.values or ())]), repeated, option="values")

    @cached_property
    def _reserved(self) -> LabelIds:
        return LabelIds(_labels(self.reserved))

    @property
    def _special_ids(self) -> int:
        """How many come before both the values and the buckets."""
        return len(self.reserved) + (1 if self.encode_missing else 0)

    def _bucket_ids(self, state: VocabularyState) -> range:
        first = self._special_ids + (state.buckets_position if self.oov_last else 0)
        return range(first, first + self.oov_buckets)

    def _id_count(self, state: VocabularyState) -> int:
        return self._special_ids + self.oov_buckets + len(state)

    def kind(self, state: VocabularyState | None) -> Kind:
        if state is None:
            return OneOrMany(self._label_kind)
        return ListOf(self._label_kind) if state.is_list else self._label_kind

    @cached_property
    def _label_kind(self) -> Kind:
        return labels_like([*self.reserved, *self.values]) if self.values else LABEL

    def summarize(self, column: pa.Array | Lists) -> Counts:
        labels = column.items if isinstance(column, Lists) else column
        if self.values is not None:
            labels = labels[:0]
        elif self.reserved:
            labels = labels.filter(self._reserved.find(labels)[0] < 0)
        return Counts.of(column._replace(items=labels) if isinstance(column, Lists) else labels)

    def prune(self, counts: Counts) -> Counts:
        return counts.top(self.top_k, self.min_count)

    def finish(self, counts: Counts) -> VocabularyState:
        return VocabularyState(counts.ranked()[0] if self.values is None else _labels(self.values), counts.listed)

    def extend(self, state: VocabularyState, earlier: VocabularyState) -> VocabularyState:
        grown = state.after(earlier)
        is_passed = self.oov_last and self.oov_buckets and len(grown) > len(earlier)
        before_buckets = earlier.buckets_position if is_passed else earlier.before_buckets
        return replace(grown, is_list=state.is_list or earlier.is_list, before_buckets=before_buckets)

    def concern(self, state: VocabularyState) -> str | None:
        return outgrown(state, "top_k", self.top_k)

    def unseen_share(self, counts: Counts) -> float:
        return dropped_share(counts)

    def describe(self, state: VocabularyState) -> Typed:
        ids = range(0 if self.encode_missing and self.oov_buckets else -1, self._id_count(state))
        return Typed("int64", state.is_list, skippable=state.is_list and not self._fills_lists(state), ids=ids)

    def _fills_lists(self, state: VocabularyState) -> bool:
        return self.encode_missing and not state.is_parallel

    def apply(self, column: pa.Array | Lists, state: VocabularyState) -> Block:
        if not isinstance(column, Lists):
            ids, unseen = self._ids(column, state)
            return reject_unseen(Block(ids), column, unseen)
        ids, unseen = self._ids(column.items, state)
        if self._fills_lists(state):
            ids = np.insert(ids, column.offsets[:-1][column.missing], len(self.reserved))
            block = Block.lists(column.offsets + offsets_of(column.missing), ids)
        else:
            block = Block.lists(column.offsets, ids, ~column.missing)
        return reject_unseen(block, column.items, unseen, column.offsets)

    def _ids(self, labels: pa.Array, state: VocabularyState) -> tuple[Indices, Mask | None]:
        missing_id = len(self.reserved) if self.encode_missing else -1
        buckets = self._bucket_ids(state)
        first_id = self._special_ids if self.oov_last else buckets.stop
        ids, unseen = state.find(labels, first_id=first_id, missing_id=missing_id)
        if state.before_buckets is not None:
            ids[ids >= buckets.start] += self.oov_buckets
        if unseen is not None and self.reserved:
            ids[unseen] = self._reserved.find(labels.filter(unseen))[0]
            unseen &= ids < 0
        if unseen is not None and self.oov_buckets:
            ids[unseen] = buckets.start + farmhash_buckets(labels.filter(unseen), self.oov_buckets)
        return ids, unseen

    def ops(self, column: Nullable | Items, state: VocabularyState) -> Value | Items:
        if not isinstance(column, Items):
            return self._id_of(column, state)
        ids = replace(column, values=self._id_of(column.values, state))
        if not self._fills_lists(state):
            return ids
        return joined([ids, Items(ops.span(ops.to_int(column.missing)), ops.constant(len(self.reserved)))])

    def _id_of(self, label: Nullable, state: VocabularyState) -> Value:
        buckets = self._bucket_ids(state)
        found = lookup(label.value, state, self._special_ids if self.oov_last else buckets.stop)
        if state.before_buckets is not None:
            found = ops.where(found >= buckets.start, found + self.oov_buckets, found)
        if self.reserved:
            found = ops.where(found < 0, lookup(label.value, self._reserved), found)
        if self.oov_buckets:
            found = ops.where(found < 0, ops.hash_bucket(label.value, self.oov_buckets) + buckets.start, found)
        return ops.where(label.missing, len(self.reserved) if self.encode_missing else -1, found)

    def inverse(self, values: Any, state: VocabularyState) -> Any:
        """The token of each id, as text where it is UTF-8. Ids that stand for no one token give None."""
        if isinstance(values, pa.Array | pa.ChunkedArray | np.ndarray):
            values = values.to_pylist() if hasattr(values, "to_pylist") else values.tolist()
        if isinstance(values, Sequence):
            return [self.inverse(value, state) for value in values]
        if values is None:
            return None
        number = int(values)
        ids = self._id_count(state)
        require(number == values and -1 <= number < ids, f"{values!r} is not an id: there are {ids}.")
        if 0 <= number < len(self.reserved):
            return as_text(self._reserved.labels[number].as_py())
        buckets = self._bucket_ids(state)
        if number < self._special_ids or number in buckets:
            return None
        if number >= buckets.stop:
            number -= self.oov_buckets
        return as_text(state.labels[number - self._special_ids].as_py())


def _are_distinct(tokens: Sequence[str | int | bytes]) -> bool:
    return len(_labels(tokens).unique()) == len(tokens)


def _labels(tokens: Sequence[str | int | bytes]) -> pa.Array:
    return LABEL.read(list(tokens), Notation()).values
