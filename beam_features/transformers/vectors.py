"""Lists of numbers that all have one length."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import chain, combinations_with_replacement
from typing import ClassVar, NamedTuple

import numpy as np

from beam_features import ops
from beam_features.errors import InputError, require
from beam_features.kinds import VECTOR, Kind, Lists
from beam_features.offsets import Indices, Mask, Numbers
from beam_features.ops import Items, Value, libm
from beam_features.ops.lists import largest, without_rows
from beam_features.summaries.range import Range
from beam_features.transformers.block import Block, Floats
from beam_features.transformers.contract import Transformer
from beam_features.transformers.width import Width

_MOST_TERMS = 1_000_000
_HIGHEST_DEGREE = 32
_LONGEST = 2**24


@dataclass(frozen=True)
class VectorTransformer(Transformer[Width]):
    """What the transformers of vectors share. Each declares `expected_length`, in Featran's position."""

    takes: ClassVar[Kind] = VECTOR

    @property
    def _expected(self) -> int:
        return int(getattr(self, "expected_length", 0))

    def validate(self) -> None:
        require(
            0 <= self._expected <= _LONGEST,
            f"expected_length must be from 0 to {_LONGEST:,}.",
            option="expected_length",
        )
        self._columns(self._expected)

    @property
    def learns(self) -> bool:
        return not self._expected

    def refuse(self, column: Lists, fitting: bool) -> tuple[Mask, str] | None:
        if fitting and self._expected:
            wrong = (np.diff(column.offsets) != self._expected) & ~column.missing
            return wrong, f"does not have the expected length, {self._expected}"
        return None

    def summarize(self, column: Lists) -> Range:
        lengths = np.diff(column.offsets)
        lengths = lengths[~column.missing] if column.missing.any() else lengths
        return Range(float(lengths.min()), float(lengths.max())) if len(lengths) else Range()

    def finish(self, lengths: Range) -> Width | None:
        if lengths.low < lengths.high:
            advice = "Set expected_length, which makes the other rows bad rows."
            raise InputError(f"its vectors have from {lengths.low:.0f} to {lengths.high:.0f} numbers. {advice}")
        return None if lengths.empty else Width(int(lengths.low))

    def describe(self, state: Width) -> Floats:
        return Floats(self._columns(self._expected or state.count))

    def apply(self, column: Lists, state: Width) -> Block:
        length = self._expected or state.count
        lengths = column.offsets[1:] - column.offsets[:-1]
        right = (lengths == length) & ~column.missing
        count = np.count_nonzero(right)
        items = column.items if count * length == len(column.items) else column.items[np.repeat(right, lengths)]
        block = Block.dense(self._of_matrix(items.reshape(count, length)), right)
        return block.reject("WrongDimension", ~(right | column.missing), expected=length, actual=lengths)

    def ops(self, column: Items, state: Width) -> Items:
        length = self._expected or state.count
        return self._of_items(without_rows(column, ops.count(column.along) != length), length)

    def _columns(self, length: int) -> int:
        return length

    def _of_items(self, vectors: Items, length: int) -> Items:
        return vectors

    @abstractmethod
    def _of_matrix(self, matrix: Numbers) -> Numbers: ...


@dataclass(frozen=True)
class VectorIdentity(VectorTransformer):
    """Copy a vector to the columns `NAME_i`.

    A missing vector skips every column. So does one of another length, which is rejected as `WrongDimension`.
    One that lacks only some numbers is a bad row.

    >>> rows = [{"a": 1, "b": 2}]
    >>> FeatureSpec().optional(["a", "b"], VectorIdentity("v")).fit(rows).transform(rows).to_pydict()
    {'v_0': [1.0], 'v_1': [2.0]}
    """

    expected_length: int = 0
    """The length of the vectors. In a fit, any other makes a bad row. 0 infers it, and they must all agree."""

    def _of_matrix(self, matrix: Numbers) -> Numbers:
        return matrix


@dataclass(frozen=True)
class Normalizer(VectorTransformer):
    """Divide a vector by its p-norm, and give the columns `NAME_i`.

    A vector of zeros stays zero. A missing one skips every column. So does one of another length, which is
    rejected as `WrongDimension`. One that lacks only some numbers is a bad row.

    >>> rows = [{"v": [3, 4]}, {"v": [0, 0]}]
    >>> FeatureSpec().optional("v", Normalizer()).fit(rows).transform(rows).to_pydict()
    {'v_0': [0.6, 0.0], 'v_1': [0.8, 0.0]}
    """

    p: float = 2.0
    """At least 1. Infinity divides by the largest magnitude."""
    expected_length: int = 0
    """As for `VectorIdentity`."""

    def validate(self) -> None:
        super().validate()
        require(self.p >= 1, "p must be at least 1.", option="p")

    def _of_matrix(self, matrix: Numbers) -> Numbers:
        if self.p not in (1, 2) or not matrix.size:
            return self._rescaled(matrix)
        with np.errstate(all="ignore"):
            powers = np.square(matrix) if self.p == 2 else np.abs(matrix)
            sums = np.cumsum(powers, axis=1, out=powers)[:, -1]  # Left to right, as Featran adds. `sum` pairs them up.
            norms = np.sqrt(sums) if self.p == 2 else sums
            result: Numbers = matrix / norms[:, None]
        extreme = (norms < 1e-140) | (norms > 1e140)
        if np.count_nonzero(extreme):
            result[extreme] = self._rescaled(matrix[extreme])
        return result

    def _of_items(self, vectors: Items, length: int) -> Items:
        numbers = vectors.values
        top = largest(vectors.along, abs(numbers))
        finite = numbers / ops.where(top == 0, 1.0, top)
        unit = ops.where(ops.is_inf(numbers), ops.where(numbers < 0, -1.0, 1.0), finite)
        if self.p == math.inf:
            return replace(vectors, values=unit)
        norm = ops.power(ops.total(vectors.along, ops.power(abs(unit), self.p)), 1 / self.p)
        return replace(vectors, values=unit / ops.where(norm < 1, 1.0, norm))

    def _rescaled(self, matrix: Numbers) -> Numbers:
        """Slower, but no power overflows or vanishes. Infinite numbers share the whole norm."""
        largest = np.abs(matrix).max(axis=1, keepdims=True, initial=0)
        unit: Numbers = np.where(np.isinf(matrix), np.sign(matrix), matrix / np.where(largest, largest, 1))
        if self.p != math.inf:
            unit /= np.maximum(libm.power(libm.power(np.abs(unit), self.p).sum(axis=1, keepdims=True), 1 / self.p), 1)
        return unit


@dataclass(frozen=True)
class PolynomialExpansion(VectorTransformer):
    """Give in `NAME_i` every product of up to `degree` numbers of a vector, in Featran's order.

    `(a, b)` gives `a`, `a*a`, `b`, `a*b`, `b*b`. A missing vector skips every column. So does one of another length,
    which is rejected as `WrongDimension`. One that lacks only some numbers is a bad row.

    >>> rows = [{"v": [2, 3]}]
    >>> FeatureSpec().optional("v", PolynomialExpansion()).fit(rows).to_numpy(rows).tolist()
    [[2.0, 4.0, 3.0, 6.0, 9.0]]
    """

    degree: int = 2
    """The most factors in a product, up to 32. There may be up to 1,000,000 products."""
    expected_length: int = 0
    """As for `VectorIdentity`."""

    def validate(self) -> None:
        require(1 <= self.degree <= _HIGHEST_DEGREE, f"degree must be from 1 to {_HIGHEST_DEGREE}.", option="degree")
        super().validate()

    def _columns(self, length: int) -> int:
        terms = math.comb(length + self.degree, self.degree) - 1
        require(
            terms <= _MOST_TERMS,
            f"degree {self.degree} over {length} numbers gives over {_MOST_TERMS:,} columns.",
            option="degree",
        )
        return terms

    def _of_matrix(self, matrix: Numbers) -> Numbers:
        length = matrix.shape[1]
        singles, *higher = _terms_by_degree(length, self.degree)
        numbers = np.ascontiguousarray(matrix.T)  # numpy picks whole rows far faster than columns.
        products = np.empty((self._columns(length), len(matrix)))
        products[singles.columns] = numbers
        with np.errstate(all="ignore"):
            for terms in higher:
                products[terms.columns] = products[terms.earlier] * numbers[terms.factors]
        return np.ascontiguousarray(products.T)

    def _of_items(self, vectors: Items, length: int) -> Items:
        factors = np.full((self.degree, self._columns(length)), -1)
        for done, terms in enumerate(_terms_by_degree(length, self.degree)):
            factors[:done, terms.columns] = factors[:done, terms.earlier]
            factors[done, terms.columns] = terms.factors
        at = ops.span(ops.where(vectors.missing, 0, self._columns(length)))
        first, *others = (ops.item_at(vectors.along, vectors.values, ops.take(row, at), 1.0) for row in factors)
        return Items(at, reduce(Value.__mul__, others, first), vectors.missing)


class _Terms(NamedTuple):
    """The products of one degree, in order. Each is an earlier column of the result times a number of the vector."""

    columns: Indices
    earlier: Indices
    factors: Indices


@lru_cache(maxsize=64)
def _terms_by_degree(length: int, degree: int) -> list[_Terms]:
    falling = range(length - 1, -1, -1)
    groups = [sorted(combinations_with_replacement(falling, size)) for size in range(1, degree + 1)]
    place = {term: column for column, term in enumerate(sorted(chain.from_iterable(groups)))}
    return [
        _Terms(
            columns=np.array([place[term] for term in group], np.int64),
            earlier=np.array([place.get(term[:-1], -1) for term in group], np.int64),
            factors=np.array([term[-1] for term in group], np.int64),
        )
        for group in groups
    ]
