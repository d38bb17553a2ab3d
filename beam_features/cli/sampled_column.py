"""One column of the rows that `init` looks at, as numbers, labels or times."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.batch.batch import Batch
from beam_features.cli.name_hints import NameHints
from beam_features.engine.reading import Reading
from beam_features.errors import InputError
from beam_features.kinds import LABEL, NUMBER, VALUE, Converted, Kind, Lists, value_kind
from beam_features.kinds.cause import Cause
from beam_features.kinds.contract import Cells
from beam_features.kinds.nested import AnyShape, Shaped
from beam_features.kinds.numbers import MISSING_WORDS
from beam_features.offsets import Indices, Numbers

_ABSENT, _TEXT = 0, 3
"""Ranks of `ValueKind`. Numbers lie between them."""
_ALSO_VALUES = frozenset({"none", "nil", "nat", ".", "-", "--", "–", "—"})
"""Missing words that are real answers too, as in "Insomnia", "Apnea" and "None"."""


class SampledColumn:
    """A property raises an InputError if some value cannot be read so."""

    def __init__(self, name: str, batches: Sequence[Batch], *, is_named: bool = True) -> None:
        self.name = name
        self.hints = NameHints(name if is_named else None)
        self.rows = sum(map(len, batches))
        self._batches = batches
        self.gaps_among_numbers: frozenset[str] = frozenset()
        """The words with which the table's columns of numbers spell a missing value."""

    def converted(self, kind: Kind) -> Iterator[Converted]:
        return (kind.read(*Reading(rows, {}).column(self.name)) for rows in self._batches)

    def parts(self, kind: Kind) -> Iterator[Any]:
        for converted in self.converted(kind):
            for cause in converted.failures.values():
                raise InputError(cause, option=Cause.of(cause).option)
            yield converted.values

    def read(self, kind: Kind) -> Any:
        return kind.concat(list(self.parts(kind)))

    @cached_property
    def _shaped(self) -> list[Any]:
        return list(self.parts(AnyShape(VALUE)))

    @property
    def _kinds(self) -> list[Any]:
        return [values.lists if isinstance(values, Shaped) else values for values in self._shaped]

    @cached_property
    def _rank(self) -> int:
        return max(map(value_kind, self._kinds)).rank

    @property
    def is_empty(self) -> bool:
        return self._rank == _ABSENT

    @property
    def is_list(self) -> bool:
        return any(isinstance(values, Lists) for values in self._kinds)

    @cached_property
    def _inner_lengths(self) -> Indices:
        """One for each value that has lists within its list."""
        shaped = (values for values in self._shaped if isinstance(values, Shaped))
        return np.concatenate([np.zeros(0, np.int64), *(values.sizes[values.ranks > 1, 1] for values in shaped)])

    @property
    def has_single_steps(self) -> bool:
        """Whether it is a feature list with one value in each step, which reads as a plain list."""
        are_examples = any(rows.origin.spelling.lone_items for rows in self._batches)
        return are_examples and set(self._inner_lengths.tolist()) == {1}

    @property
    def is_nested(self) -> bool:
        """Whether some value is a list of lists or a tensor of several axes."""
        return len(self._inner_lengths) > 0 and not self.has_single_steps

    @property
    def is_numeric(self) -> bool:
        return _ABSENT < self._rank < _TEXT

    @cached_property
    def numbers(self) -> Numbers:
        """One for each row, with NaN for a missing one."""
        return np.asarray(self.read(NUMBER))

    @cached_property
    def present_numbers(self) -> Numbers:
        return self.numbers[~np.isnan(self.numbers)]

    @cached_property
    def is_whole(self) -> bool:
        """Also where pandas wrote `3.0` because the column has gaps."""
        return self.is_numeric and are_whole(self.present_numbers)

    @cached_property
    def _spelled(self) -> pa.Array:
        return self.read(LABEL)

    @cached_property
    def odd_words(self) -> list[str]:
        """Its values that would be missing among numbers."""
        if all(map(_are_floats, (rows.column(self.name) for rows in self._batches))):  # Spelling floats is slow.
            return []
        distinct = self._spelled.drop_null().unique()
        short = distinct.filter(pc.less(pc.binary_length(distinct), 8))
        texts = (label.decode(errors="replace") for label in short.to_pylist())
        return [text for text in texts if text.strip().lower() in MISSING_WORDS]

    @cached_property
    def missing_words(self) -> list[str]:
        """Those of `odd_words` that are taken to mean a missing value."""
        return self.odd_words if self.is_numeric or self.is_empty else list(filter(self._is_gap, self.odd_words))

    def _is_gap(self, word: str) -> bool:
        if word.strip().lower() in _ALSO_VALUES:
            return word in self.gaps_among_numbers
        # Among other codes of capital letters, NA is Namibia or North America.
        codes = pc.match_substring_regex(self._spelled.drop_null().unique(), "^[A-Z]{2,3}$")
        return word != "NA" or pc.sum(codes).as_py() < 2

    @cached_property
    def labels(self) -> pa.Array:
        """One for each row, with null for a missing one."""
        gaps = pa.array([word.encode() for word in self.missing_words], self._spelled.type)
        return pc.if_else(pc.is_in(self._spelled, gaps), None, self._spelled)

    @cached_property
    def ids(self) -> Indices:
        """A number from 0 for each distinct value, and -1 for a missing one. Those of numbers rise with them."""
        if self.is_numeric and not (np.abs(self.present_numbers) >= 2**53).any():
            ids = np.unique(self.numbers, return_inverse=True)[1]
            return np.where(np.isnan(self.numbers), -1, ids)
        return np.asarray(self.labels.dictionary_encode().indices.fill_null(-1), np.int64)

    @property
    def distinct(self) -> int:
        return int(self.ids.max()) + 1

    @cached_property
    def present(self) -> int:
        return int((self.ids >= 0).sum())

    @property
    def gaps(self) -> int:
        return self.rows - self.present


def _are_floats(cells: Cells) -> bool:
    return isinstance(cells, pa.Array) and pa.types.is_floating(cells.type)


def are_whole(numbers: Numbers) -> bool:
    return bool((np.isfinite(numbers) & (numbers == np.floor(numbers))).all())
