"""Lists of values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features.kinds.cause import Cause
from beam_features.kinds.contract import Converted, Kind, Raw
from beam_features.kinds.json_text import parse_collection
from beam_features.kinds.notation import PLAIN, Aspect, Notation
from beam_features.kinds.pairs import PairOf
from beam_features.kinds.raw import (
    SEQUENCES,
    holds_any,
    is_list,
    is_text,
    nulls_of,
    plain_array,
    plain_value,
    python_values,
)
from beam_features.kinds.spark_vectors import expanded
from beam_features.offsets import Indices, Mask, even_offsets, offsets_of, owners, take_ranges

_GAP = Cause("some of the vector's numbers are missing", "Give each column a transformer of its own")


class Lists(NamedTuple):
    offsets: Indices
    """Row `r` holds the items `offsets[r]:offsets[r + 1]`. They start from 0."""
    items: Any
    missing: Mask
    """By row. A missing row has no items."""


class Flat(NamedTuple):
    """A column of lists before its items are converted."""

    offsets: Indices
    items: Raw
    missing: Mask
    bare: Mask
    """The rows that held a single value, not a list."""


@dataclass(frozen=True)
class ListOf(Kind):
    """`Lists` of the item kind's values. A single value is a list of one."""

    item: Kind
    gaps: Literal["keep", "skip", "refuse"] = "keep"
    """What a row gives that lacks some of its items: the others, a missing row, or a bad row."""

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        if isinstance(raw, tuple):
            if isinstance(self.item, PairOf) and len(raw) == 2:
                return self._zipped(self.item, raw, notation)
            return self._side_by_side(raw, notation)
        of_pairs = isinstance(self.item, PairOf)
        return self.read_flat(flatten(raw if of_pairs else expanded(raw), of_pairs), notation)

    def read_flat(self, flat: Flat, notation: Notation) -> Converted:
        items = self.item.read(flat.items, notation)
        offsets = flat.offsets
        missing = flat.missing.copy()
        missing[flat.bare] = items.missing[offsets[:-1][flat.bare]]
        return self._finish(offsets, items, missing)

    def aspects(self, side: int | None = None) -> Aspect:
        return self.item.aspects(side)

    def take(self, values: Lists, indices: Indices) -> Lists:
        items, offsets = take_ranges(values.offsets, indices)
        return Lists(offsets, self.item.take(values.items, items), values.missing[indices])

    def concat(self, parts: Sequence[Lists]) -> Lists:
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        missing = np.concatenate([part.missing for part in parts])
        return Lists(offsets, self.item.concat([part.items for part in parts]), missing)

    def _side_by_side(self, columns: tuple[Raw, ...], notation: Notation) -> Converted:
        """One item per column. A row is missing if all of them are."""
        parts = [self.item.read(column, notation.side(at)) for at, column in enumerate(columns)]
        width = len(parts)
        count = len(parts[0].missing)
        picks = np.arange(width * count).reshape(width, count).T.ravel()
        gaps = np.stack([part.missing for part in parts], axis=1)
        failures = {row * width + at: cause for at, part in enumerate(parts) for row, cause in part.failures.items()}
        values = self.item.take(self.item.concat([part.values for part in parts]), picks)
        return self._finish(even_offsets(count, width), Converted(values, gaps.ravel(), failures), np.all(gaps, axis=1))

    def _zipped(self, pair: PairOf, columns: tuple[Raw, ...], notation: Notation) -> Converted:
        """A column of first values, or of lists of them, beside one of second values."""
        first = ListOf(pair.first).read(columns[0], notation.side(0))
        second = ListOf(pair.second).read(columns[1], notation.side(1))
        missing = first.missing | second.missing
        uneven = ~missing & (np.diff(first.values.offsets) != np.diff(second.values.offsets))
        missing |= uneven
        sides = []
        for kind, lists in ((pair.first, first.values), (pair.second, second.values)):
            sides.append(kind.take(lists.items, np.flatnonzero(~missing[owners(lists.offsets)])))
        offsets = offsets_of(np.diff(first.values.offsets) * ~missing)
        failures = dict.fromkeys(np.flatnonzero(uneven).tolist(), "the two lists differ in length")
        return Converted(Lists(offsets, tuple(sides), missing), missing, failures | second.failures | first.failures)

    def _finish(self, offsets: Indices, items: Converted, missing: Mask) -> Converted:
        """Let items fail their rows, and drop the items of missing rows."""
        failures: dict[int, str] = {}
        if items.failures:
            failed = sorted(items.failures, reverse=True)  # So that a row keeps its first cause.
            rows = np.searchsorted(offsets, failed, side="right") - 1
            failures = {row: items.failures[item] for row, item in zip(rows.tolist(), failed, strict=True)}
            missing[rows] = True
        if self.gaps != "keep" and items.missing.any():
            gaps = np.diff(offsets_of(items.missing)[offsets])
            if self.gaps == "refuse":
                partial = np.flatnonzero((gaps > 0) & (gaps < np.diff(offsets)))
                failures = dict.fromkeys(partial.tolist(), _GAP) | failures
            missing[gaps > 0] = True
        values = items.values
        if missing.any() and (lengths := np.diff(offsets))[missing].any():
            values = self.item.take(values, np.flatnonzero(np.repeat(~missing, lengths)))
            offsets = offsets_of(lengths * ~missing)
        return Converted(Lists(offsets, values, missing), missing, failures)


@dataclass(frozen=True)
class OneOrMany(Kind):
    """`Lists` if any value of the batch is a list, else the item kind's own values."""

    item: Kind
    _form: ClassVar[type] = Lists
    """The class of the values that `_many` gives."""

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        raw = expanded(raw)
        return (self._many if holds_lists(raw, notation) else self.item).read(raw, notation)

    def aspects(self, side: int | None = None) -> Aspect:
        return self.item.aspects(side) | Aspect.LISTS

    @property
    def finds_all_missing(self) -> bool:
        return self.item.finds_all_missing

    def take(self, values: Any, indices: Indices) -> Any:
        return self._kind_of(values).take(values, indices)

    def concat(self, parts: Sequence[Any]) -> Any:
        return self._kind_of(parts[0]).concat(parts)

    def fill(self, converted: Converted, default: Any, notation: Notation = PLAIN) -> Converted:
        values, missing, _ = converted
        if not isinstance(values, self._form) and isinstance(default, SEQUENCES):
            values = self._as_many(values, missing)
        return self._kind_of(values).fill(converted._replace(values=values), default, notation)

    @property
    def _many(self) -> Kind:
        """The kind that reads a batch with lists."""
        return ListOf(self.item)

    def _as_many(self, singles: Any, missing: Mask) -> Any:
        """Each single value as a list of one."""
        return Lists(offsets_of(~missing), self.item.take(singles, np.flatnonzero(~missing)), missing)

    def _kind_of(self, values: Any) -> Kind:
        return self._many if isinstance(values, self._form) else self.item


def holds_lists(raw: Raw, notation: Notation) -> bool:
    if isinstance(raw, tuple):
        return True
    if not isinstance(raw, list):
        raw = plain_array(raw)
        if is_list(raw.type):
            return bool(raw.null_count < len(raw))
        if not (notation.json_lists and _may_hold_json(raw, "[")):
            return False
        raw = python_values(raw)
    if any(issubclass(kind, SEQUENCES) for kind in set(map(type, raw))):
        return any(isinstance(plain_value(value), SEQUENCES) for value in raw)
    return notation.json_lists and any(isinstance(parse_collection(v), list) for v in raw if isinstance(v, str))


def _may_hold_json(array: pa.Array, openers: str) -> bool:
    import pyarrow.compute as pc

    if not (is_text(array.type) and holds_any(array, openers.encode())):
        return False
    return any(pc.any(pc.starts_with(array, opener)).as_py() for opener in openers)


def flatten(raw: Raw, of_pairs: bool = False) -> Flat:
    if isinstance(raw, list):
        return _flatten_python(raw, of_pairs)
    array: pa.Array = plain_array(raw)
    missing = nulls_of(array)
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    if is_list(array.type):
        return Flat(item_offsets(array), array.flatten(), missing, np.zeros(len(array), np.bool_))
    if pa.types.is_struct(array.type) or _may_hold_json(array, "[{"):
        return _flatten_python(python_values(array), of_pairs)
    return Flat(even_offsets(len(array), 1), array, missing, np.ones(len(array), np.bool_))


def item_offsets(lists: pa.Array) -> Indices:
    """Where each list starts in `lists.flatten()`."""
    if not lists.null_count and isinstance(lists, pa.FixedSizeListArray):
        return even_offsets(len(lists), lists.type.list_size)
    return offsets_of(lists.value_lengths().fill_null(0).to_numpy())


def _flatten_python(values: list[Any], of_pairs: bool) -> Flat:
    missing = np.zeros(len(values), np.bool_)
    bare = np.zeros(len(values), np.bool_)
    rows: list[Any] = []
    for value in values:
        items = value if type(value) is list else items_in(value, of_pairs)
        if items is None:
            marked = missing if value is None else bare
            marked[len(rows)] = True
            items = () if value is None else (value,)
        rows.append(items)
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    dtypes = {row.dtype if type(row) is np.ndarray and row.ndim == 1 else None for row in rows if len(row)}
    if len(dtypes) == 1 and (dtype := dtypes.pop()) is not None and dtype.kind in "iuf" and dtype.itemsize <= 8:
        return Flat(offsets, pa.array(np.concatenate([row for row in rows if len(row)])), missing, bare)
    return Flat(offsets, list(chain.from_iterable(rows)), missing, bare)


def items_in(value: Any, of_pairs: bool) -> Any:
    """The items of a value, or None if it is a single one."""
    value = plain_value(value)
    if isinstance(value, str):
        value = parse_collection(value)
    if isinstance(value, Mapping):
        return [pair for pair in value.items() if pair[1] is not None] if of_pairs else None
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if of_pairs and isinstance(value, tuple) and len(value) == 2 and not isinstance(value[0], (*SEQUENCES, Mapping)):
        return None
    return value if isinstance(value, SEQUENCES) else None
