"""Text to tokens, and to weighted bags of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_features import ops
from beam_features.errors import require
from beam_features.kinds import TEXT, Converted, ListOf, Lists, Notation, OneOrMany, Raw
from beam_features.kinds.contract import Adapted
from beam_features.kinds.notation import PLAIN
from beam_features.limits import MOST_ROW_BYTES
from beam_features.offsets import Indices, Numbers, owners
from beam_features.ops import Hot, Items, Nullable, libm
from beam_features.summaries.counts import Counts, dropped_share, joined_counts, partitioned_counts
from beam_features.summaries.partitioning import joined, partitioned
from beam_features.summaries.summary import Summary
from beam_features.transformers.block import Block, Floats, Typed
from beam_features.transformers.contract import Transformer
from beam_features.transformers.label_ids import LabelIds, outgrown, reject_unseen
from beam_features.transformers.word_ops import runs_of, words_of
from beam_features.transformers.words import join_ngrams, split_words

_TOKENS = ListOf(TEXT)
_LONGEST_NGRAM = 100


@dataclass(frozen=True)
class Tokenize(Transformer[None]):
    """Give the list of a text's words: its runs of letters, digits and underscores with their marks, in any script.

    A script that is written without spaces is cut at punctuation only. A missing text gives no feature, and a text
    without words an empty list. Chain it to `Vocabulary` or `HashBucket` for a sequence of ids.

    >>> spec = FeatureSpec().optional("text", Tokenize(ngrams=(1, 2)))
    >>> rows = [{"text": "Good day, Sir!"}]
    >>> spec.fit(rows).transform(rows).to_pydict()
    {'text': [[b'good', b'day', b'sir', b'good day', b'day sir']]}
    """

    lowercase: bool = True
    """Turn the text to lower case first."""
    ngrams: tuple[int, int] = (1, 1)
    """The fewest and the most words in a token, up to 100. They are joined by spaces, and shorter tokens come first."""
    min_length: int = 1
    """Leave out words of fewer characters."""

    takes = TEXT

    def validate(self) -> None:
        require(
            1 <= self.ngrams[0] <= self.ngrams[1] <= _LONGEST_NGRAM,
            f"ngrams must be two rising numbers from 1 to {_LONGEST_NGRAM}, as in (1, 2).",
            option="ngrams",
        )
        require(
            1 <= self.min_length <= MOST_ROW_BYTES,
            f"min_length must be from 1 to {MOST_ROW_BYTES:,}.",
            option="min_length",
        )

    def describe(self, state: None) -> Typed:
        return Typed("bytes", is_list=True)

    def apply(self, column: pa.Array, state: None) -> Block:
        words = split_words(column, lowercase=self.lowercase, min_length=self.min_length, marks=True)
        tokens = join_ngrams(words, *self.ngrams)
        return Block.lists(tokens.offsets, tokens.items, ~tokens.missing)

    def ops(self, column: Nullable, state: None) -> Items:
        words = words_of(column, lowercase=self.lowercase, min_length=self.min_length, marks=True)
        return runs_of(words, *self.ngrams, " ")

    def inverse(self, values: Any, state: None) -> Any:
        """The tokens, which are as near to the text as one can get."""
        return values


class Document(Adapted):
    """`Lists` of terms: a list as it is, and a text cut as scikit-learn cuts it."""

    base = _TOKENS

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        read = OneOrMany(TEXT).read(raw, replace(notation, json_lists=False))
        if not isinstance(read.values, Lists):
            return read._replace(values=split_words(read.values, lowercase=True, min_length=2, marks=False))
        if isinstance(raw, list) and any(isinstance(value, str | bytes) for value in raw):  # Texts among lists.
            parts = [self.read([value], notation) for value in raw]
            return read._replace(values=self.concat([part.values for part in parts]))
        return read


@dataclass(frozen=True)
class DocumentCounts(Summary):
    """How many documents there are, and how many of them hold each term."""

    documents: int
    terms: Counts

    def merge(self, other: "DocumentCounts") -> "DocumentCounts":
        return DocumentCounts(self.documents + other.documents, self.terms.merge(other.terms))

    @property
    def nbytes(self) -> int:
        return self.terms.nbytes


@partitioned.register
def _partitioned_documents(summary: DocumentCounts, count: int) -> dict[int, DocumentCounts]:
    """The first part carries the count of documents."""
    parts = partitioned_counts(summary.terms, count)
    first = min(parts)
    return {part: DocumentCounts(summary.documents if part == first else 0, terms) for part, terms in parts.items()}


@joined.register
def _joined_documents(first: DocumentCounts, *others: DocumentCounts) -> DocumentCounts:
    parts = (first, *others)
    return DocumentCounts(sum(part.documents for part in parts), joined_counts(*(part.terms for part in parts)))


@dataclass(frozen=True)
class TermWeights(LabelIds):
    documents: int
    frequencies: NDArray[np.int64]
    """How many documents hold each term."""

    def __post_init__(self) -> None:
        require(self.frequencies.shape == (len(self),), "there must be one frequency for each term.")

    def rarities(self, frequencies: NDArray[np.int64]) -> Numbers:
        return np.asarray(1 + libm.log((1 + self.documents) / (1 + frequencies)))


@dataclass(frozen=True)
class TfIdf(Transformer[TermWeights]):
    """Give a sparse column `NAME_TERM` for each term, as scikit-learn's `TfidfVectorizer` does by default.

    A text is cut into lower-case words of two characters or more. A list is taken as the terms, so for n-grams
    put `Tokenize` first. Columns are in the order of the terms' bytes. Unseen terms are left out, and are
    rejections. A missing value gives no features and is not counted as a document.

    >>> spec = FeatureSpec().optional("text", TfIdf())
    >>> fitted = spec.fit([{"text": "red fox"}, {"text": "red hen"}])
    >>> fitted.feature_names, fitted.to_numpy([{"text": "Red fox"}]).round(2).tolist()
    (['text_fox', 'text_hen', 'text_red'], [[0.81, 0.0, 0.58]])
    """

    top_k: int | None = None
    """Keep only this many terms: those that the most documents hold."""
    min_count: int = 1
    """Keep only terms that at least this many documents hold."""
    sublinear_tf: bool = False
    """Count a term that occurs `n` times as `1 + log(n)`."""
    normalize: bool = True
    """Scale each row to a Euclidean length of 1."""

    takes = Document()

    def validate(self) -> None:
        require(self.top_k is None or self.top_k >= 1, "top_k must be at least 1.", option="top_k")
        require(self.min_count >= 1, "min_count must be at least 1.", option="min_count")

    def summarize(self, column: Lists) -> DocumentCounts:
        encoded = column.items.dictionary_encode()
        distinct = encoded.dictionary
        known = encoded.indices.is_valid().to_numpy(zero_copy_only=False)
        _, terms, _ = _term_counts(owners(column.offsets)[known], encoded.indices.drop_null().to_numpy(), len(distinct))
        counts = Counts(distinct, np.bincount(terms, minlength=len(distinct)), 0, listed=True)
        return DocumentCounts(int(np.count_nonzero(~column.missing)), counts)

    def prune(self, counts: DocumentCounts) -> DocumentCounts:
        return replace(counts, terms=counts.terms.top(self.top_k, self.min_count))

    def finish(self, counts: DocumentCounts) -> TermWeights:
        terms, frequencies = counts.terms.items()
        order = pc.sort_indices(terms).to_numpy()
        return TermWeights(terms.take(order), counts.documents, frequencies[order])

    def extend(self, state: TermWeights, earlier: TermWeights) -> TermWeights:
        terms = LabelIds(state.labels).after(earlier).labels
        return TermWeights(terms, state.documents, np.append(state.frequencies, 0)[state.find(terms)[0]])

    def unseen_share(self, counts: DocumentCounts) -> float:
        return dropped_share(counts.terms)

    def concern(self, state: TermWeights) -> str | None:
        if state.documents and not len(state):
            return "TfIdf found no terms to keep."
        return outgrown(state, "top_k", self.top_k)

    def describe(self, state: TermWeights) -> Floats:
        return Floats(state.labels.cast(pa.large_string()).to_pylist(), sparse=True)

    def apply(self, column: Lists, state: TermWeights) -> Block:
        ids, unseen = state.find(column.items)
        rows, terms, counts = _term_counts(owners(column.offsets)[ids >= 0], ids[ids >= 0], len(state))
        rarity = state.rarities(state.frequencies[terms])
        weights = (1 + libm.log(counts) if self.sublinear_tf else counts) * rarity
        if self.normalize:
            weights /= np.sqrt(np.bincount(rows, np.square(weights)))[rows]
        block = Block.sparse(np.searchsorted(rows, np.arange(len(column.offsets))), terms, weights)
        return reject_unseen(block, column.items, unseen, column.offsets)

    def ops(self, column: Nullable | Items, state: TermWeights) -> Hot:
        terms = column if isinstance(column, Items) else words_of(column, lowercase=True, min_length=2, marks=False)
        counted = ops.hot(terms.along, state.ids_of(terms.values), len(state), ops.constant(1.0))
        rarity = ops.take(np.append(state.rarities(state.frequencies), 0.0), counted.columns)
        weights = (1 + ops.log(counted.values) if self.sublinear_tf else counted.values) * rarity
        if self.normalize:
            weights /= ops.sqrt(ops.total(counted.columns, weights * weights))
        return Hot(counted.columns, weights)


def _term_counts(rows: Indices, terms: NDArray[Any], width: int) -> tuple[Indices, Indices, Indices]:
    """Each distinct pair of a row and a term, in order, and how often it occurs."""
    cells, counts = np.unique(rows * width + terms, return_counts=True)
    rows = cells // max(width, 1)
    return rows, cells - rows * width, counts
