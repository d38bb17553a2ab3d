"""Values that go into the Example as they are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from beam_features import ops
from beam_features.errors import InputError, require
from beam_features.kinds import (
    INTEGER,
    NUMBER,
    VALUE,
    Converted,
    Kind,
    ListOf,
    Lists,
    Notation,
    Raw,
    ValueKind,
    value_kind,
)
from beam_features.kinds.labels import VERBATIM
from beam_features.kinds.nested import (
    MOST_AXES,
    VARIES,
    AnyShape,
    ListsOfLists,
    Shaped,
    TensorOf,
    innermost,
    spelled_shape,
)
from beam_features.kinds.notation import PLAIN, Aspect
from beam_features.limits import GREATEST_FLOAT32, MOST_ROW_BYTES
from beam_features.offsets import Indices, Mask, Numbers, offsets_of
from beam_features.ops import Items, Nullable, Value
from beam_features.ops.lists import any_item
from beam_features.summaries.range import Range
from beam_features.summaries.shapes import Shapes
from beam_features.summaries.summary import Summary
from beam_features.transformers.block import Block, Typed
from beam_features.transformers.contract import Transformer

DType = Literal["int64", "float", "bytes"]
_KINDS: dict[DType, Kind] = {"int64": INTEGER, "float": NUMBER, "bytes": VERBATIM}
_BY_RANK: tuple[DType | None, ...] = (None, "int64", "float", "bytes")
_ENOUGH_FLOATS = 100
"""Lists that hold so many between them are not all of one length by chance."""

Sizes = tuple[int | None, ...]


@dataclass(frozen=True)
class Contents(Summary):
    rank: int
    spelled_missing: bool
    """With `rank`, a `ValueKind`."""
    listed: bool
    rounded: bool = False
    """Whether 32-bit floats would change a whole number."""

    fractional: bool | None = None
    """Whether some number is no int64. Summaries of version 1 do not say, so there any float counts."""

    span: Range = Range()  # noqa: RUF009
    rounding: float = math.nan
    """The most that 32-bit floats change a number by. NaN in summaries of version 1, which do not know `span`."""
    shapes: Shapes = field(default_factory=Shapes)
    """Summaries of version 1 count as single values, so that their lists never become tensors."""

    @property
    def has_fraction(self) -> bool:
        return self.rank == 2 if self.fractional is None else self.fractional

    @property
    def is_blurred(self) -> bool:
        """Whether 32-bit floats would lose what the numbers differ by, unless only their own rounding makes that."""
        width = self.span.high - self.span.low
        return width > 4 * math.ulp(self.span.magnitude) and self.rounding > width / 1000

    def merge(self, other: "Contents") -> "Contents":
        rank, spelled_missing = max((self.rank, self.spelled_missing), (other.rank, other.spelled_missing))
        return Contents(
            rank,
            spelled_missing,
            self.listed or other.listed,
            self.rounded or other.rounded,
            self.has_fraction or other.has_fraction,
            self.span.merge(other.span),
            float(np.maximum(self.rounding, other.rounding)),
            self.shapes.merge(other.shapes),
        )


@dataclass(frozen=True)
class PassthroughState:
    dtype: DType
    is_list: bool
    rounded: bool
    shape: Sizes = ()
    """The sizes of a tensor, or of a list of lists."""

    def __post_init__(self) -> None:
        _check_shape(self.shape)


@dataclass(frozen=True)
class Passthrough(Transformer[PassthroughState]):
    """Keep a value, a list, a list of lists or a dense tensor, as int64, float or bytes.

    A missing value gives no feature. A list with a missing item is a bad row, unless `dtype` is `"float"`,
    which keeps it as NaN. Floats in an Example have 32 bits, so a column of whole numbers that they would
    change stays int64, even if it is written as `17031832200.0`. Beside fractions, the fit warns of such numbers. It
    refuses numbers that would change by over a thousandth of their range, as a day's epoch seconds with a fraction do.

    A list of lists has its values in `NAME` and the lengths of its lists in `NAME_row_lengths`. A tensor is stored
    flat, in row-major order, and is parsed in its shape. It may be given flat too. Any other shape is a bad row.

    >>> rows = [{"id": "17031832200", "zip": "01234"}, {"id": None, "zip": "99"}]
    >>> spec = FeatureSpec().optional("id", Passthrough()).optional("zip", Passthrough())
    >>> spec.fit(rows).transform(rows).to_pydict()
    {'id': [17031832200, None], 'zip': [b'01234', b'99']}
    """

    dtype: DType | None = None
    """By default the first of int64, float and bytes that suits all fitted rows. Leading zeros make text."""
    shape: Sizes | None = None
    """The sizes of a tensor's axes. `[None]` is a list of any length, and `[None, None]` a list of such lists.

    By default a column is a tensor if all fitted rows have one shape, and either their type states it (Arrow's
    `fixed_shape_tensor` and `fixed_size_list`, a numpy array of several axes), or they have over two axes, or they
    hold 100 floats or more between them.
    """

    skips_only_missing = True

    def validate(self) -> None:
        _check_shape(self.shape or ())

    def kind(self, state: PassthroughState | None) -> Kind:
        if state is not None:
            return _in_shape(_KINDS[state.dtype], state.shape or (None,) * state.is_list)
        item = _KINDS[self.dtype] if self.dtype else _SURVEY
        return AnyShape(item) if self.shape is None else _in_shape(item, self.shape)

    def refuse(self, column: Any, fitting: bool) -> tuple[Mask | Value, str] | None:
        column = _flat(column)
        if not isinstance(column, Lists | Items) or self.dtype == "float":
            return None
        cause = "has a missing item"
        if isinstance(column, Lists):
            return np.diff(offsets_of(_gaps(column.items))[column.offsets]) > 0, cause
        items = column.values
        return any_item(column.along, items.missing if isinstance(items, Nullable) else ops.is_nan(items)), cause

    def summarize(self, column: Any) -> Contents:
        shapes = _shapes_in(column)
        column = _flat(column)
        listed = isinstance(column, Lists) and not column.missing.all()
        values = column.items if isinstance(column, Lists) else column
        if self.dtype:
            return Contents(0, False, listed, shapes=shapes)
        kind = value_kind(values[:, 0])
        numbers = np.ascontiguousarray(values[:, 1])
        is_int64 = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        fits = np.abs(numbers) <= GREATEST_FLOAT32
        changes = np.abs(numbers[fits].astype(np.float32) - numbers[fits])
        rounded = bool(changes[is_int64[fits]].any())
        fractional = bool((~is_int64 & ~np.isnan(numbers)).any())
        rounding = float(changes.max(initial=0))
        return Contents(*kind, listed, rounded, fractional, Range.of(numbers[fits]), rounding, shapes)

    def finish(self, contents: Contents) -> PassthroughState | None:
        dtype = self.dtype or _BY_RANK[ValueKind(contents.rank, contents.spelled_missing).settled]
        if self.dtype is None and dtype == "float" and contents.rounded and not contents.has_fraction:
            dtype = "int64"
        is_guessed_float = self.dtype is None and dtype == "float"
        if is_guessed_float and contents.is_blurred:
            raise InputError(
                f"its numbers run from {contents.span.low!r} to {contents.span.high!r}, and the 32-bit floats of an "
                f"Example would change them by up to {contents.rounding:.3g}. Scale them instead, or set dtype to "
                '"bytes" to keep their text or to "float" to accept that.',
                option="dtype",
            )
        if dtype is None:
            return None
        shape = _likely_shape(contents, dtype) if self.shape is None else self.shape
        rounded = is_guessed_float and contents.rounded
        return PassthroughState(dtype, bool(shape), rounded, () if shape == (None,) else shape)

    def concern(self, state: PassthroughState) -> str | None:
        advice = 'If they are ids, set dtype to "int64" or "bytes".'
        return f"some large whole numbers will change as 32-bit floats. {advice}" if state.rounded else None

    def describe(self, state: PassthroughState) -> Typed:
        if None in state.shape:
            return Typed(state.dtype, is_list=True, is_nested=True)
        return Typed(state.dtype, state.is_list, axes=tuple(filter(None, state.shape)))

    def apply(self, column: Any, state: PassthroughState) -> Block:
        if not isinstance(column, Lists):
            return Block.scalar(column)
        offsets, items, missing = innermost(column)
        if isinstance(items, pa.Array) and items.null_count:  # Only in rows that are refused.
            offsets = offsets_of(~_gaps(items))[offsets]
            items = items.drop_null()
        block = Block.lists(offsets, items, ~missing)
        if isinstance(column.items, Lists):
            return replace(block, row_lengths=Block.lists(column.offsets, np.diff(column.items.offsets), ~missing))
        return block

    def ops(self, column: Value | Nullable | Items, state: PassthroughState) -> Value | Nullable | Items:
        return column


def _check_shape(shape: Sizes) -> None:
    sizes = [size for size in shape if size is not None]
    require(min(sizes, default=1) > 0, "the sizes in shape must be at least 1, or None for any.", option="shape")
    require(len(shape) <= MOST_AXES, f"shape may have at most {MOST_AXES} axes.", option="shape")
    require(None not in shape or len(shape) <= 2, "a shape with None has one or two axes.", option="shape")
    most = MOST_ROW_BYTES // 4
    require(math.prod(sizes) <= most, f"shape may hold at most {most:,} values.", option="shape")


def _in_shape(item: Kind, shape: Sizes) -> Kind:
    if not shape:
        return item
    if None not in shape:
        return TensorOf(item, shape=tuple(filter(None, shape)))
    return ListOf(item) if len(shape) == 1 else ListsOfLists(item, shape)


def _flat(column: Any) -> Any:
    """One list for each row, or single values."""
    if isinstance(column, Shaped):
        return column.lists
    return innermost(column) if isinstance(column, Lists) else column


def _shapes_in(column: Any) -> Shapes:
    if isinstance(column, Shaped):
        return Shapes.of(column)
    if isinstance(column, Lists):  # The shape is given.
        return Shapes()
    return Shapes(None) if _gaps(column).all() else Shapes(least_rank=0)


def _likely_shape(contents: Contents, dtype: DType) -> Sizes:
    shapes = contents.shapes
    sizes = shapes.sizes or (VARIES,) * contents.listed
    if len(sizes) > max(shapes.least_rank, 1):
        raise InputError(
            "its rows are nested to different depths. Set shape to [None] for lists, or to [None, None] for lists of "
            "lists: the other rows are then bad rows.",
            option="shape",
        )
    is_regular = min(sizes, default=0) > 0
    are_vectors = dtype == "float" and shapes.items >= _ENOUGH_FLOATS and math.prod(sizes) > 1
    if is_regular and (shapes.stated or are_vectors or len(sizes) > 2):
        return sizes
    if len(sizes) > 2:
        raise InputError(
            f"its rows have the shape {spelled_shape(sizes)}, but with over two axes all must have the same sizes. "
            "Pad them, or set shape: the other rows are then bad rows.",
            option="shape",
        )
    return (None,) * len(sizes)


class _Survey(Kind):
    """For each value: its code as VALUE gives it, and its number or NaN."""

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        codes, missing, failures = VALUE.read(raw, notation)
        surveyed = np.full((len(codes), 2), np.nan, order="F")
        surveyed[:, 0] = codes
        rank = value_kind(codes).rank
        if rank in (1, 2):
            surveyed[:, 1] = NUMBER.read(raw, notation).values
        elif rank and (numeric := ~missing & (codes < codes.max())).any():
            # The rows with text may yet turn out to be bad rows.
            numbers = raw.filter(numeric) if isinstance(raw, pa.Array) else list(compress(raw, numeric))
            surveyed[numeric, 1] = NUMBER.read(numbers, notation).values
        return Converted(surveyed, missing, failures)

    def aspects(self, side: int | None = None) -> Aspect:
        return VALUE.aspects()

    @property
    def finds_all_missing(self) -> bool:
        return False

    def take(self, values: Numbers, indices: Indices) -> Numbers:
        return values[indices]

    def concat(self, parts: Sequence[Numbers]) -> Numbers:
        return np.concatenate(parts)


_SURVEY = _Survey()


def _gaps(items: Any) -> Mask:
    """The missing items, in any of the forms that `kind` gives."""
    if isinstance(items, pa.Array):
        return np.asarray(items.is_null())
    return np.asarray(np.isnan(items) if items.ndim == 1 else items[:, 0] == 0)
