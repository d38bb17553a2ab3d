"""What the kinds of single values share: the choice between converting in bulk and value by value."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features.kinds.cause import RefusedError, Unreadable
from beam_features.kinds.contract import Converted, Kind, Raw
from beam_features.kinds.notation import PLAIN, Notation
from beam_features.kinds.raw import FEW, SEQUENCES, cells_of, is_list, plain_array, plain_value, python_values
from beam_features.offsets import Indices, offsets_of

_BUILT_IN = frozenset({str, float, int, bool, bytes})
_MASKS_OF_ONE = [np.frombuffer(flag, np.bool_) for flag in (b"\0", b"\1")]
"""The two `missing` masks of a single row, so that a served record allocates none. They are read-only."""


class Scalar(Kind):
    """`one` defines the kind. `bulk` gives the same results sooner, and hands what is unusual to `patch`."""

    @abstractmethod
    def one(self, value: Any, notation: Notation) -> Any:
        """Convert a value other than None. Returns None for a missing one; raises RefusedError for a bad one."""

    @abstractmethod
    def pack(self, items: list[Any]) -> Any:
        """Results of `one` as this kind's values."""

    @abstractmethod
    def bulk(self, array: pa.Array, notation: Notation) -> Converted | None:
        """Convert a plain array, or return None if its type has no fast path."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return type(self).__name__.upper()

    def __reduce__(self) -> str:
        return repr(self)  # The module's constant, so that `kind is NUMBER` holds on a worker too.

    def take(self, values: Any, indices: Indices) -> Any:
        return values.take(indices)

    def concat(self, parts: Sequence[Any]) -> Any:
        return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pa.concat_arrays(parts)

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        if isinstance(raw, list):
            return self._each(raw, notation) if len(raw) <= FEW else self._by_type(raw, notation)
        if isinstance(raw, tuple):
            return self._each(python_values(raw), notation)
        array = plain_array(raw)
        if notation.lone_items and is_list(array.type):
            return self._lone_items(array, notation)
        return self.bulk(array, notation) or self._distinct(array, notation)

    def patch(self, converted: Converted, array: pa.Array, rows: Indices, notation: Notation) -> Converted:
        """Convert these rows of the array by `one`, in place of what `converted` holds for them."""
        if not len(rows):
            return converted
        return self._overlay(converted, rows, self._distinct(array.take(rows), notation))

    def _lone_items(self, lists: pa.Array, notation: Notation) -> Converted:
        lengths = lists.value_lengths().fill_null(0).to_numpy()
        items = lists.flatten().take(pa.array(offsets_of(lengths)[:-1], mask=lengths != 1))
        return self.patch(self.read(items, notation), lists, np.flatnonzero(lengths > 1), notation)

    def _overlay(self, base: Converted, rows: Indices, part: Converted) -> Converted:
        picks = np.arange(len(base.missing))
        picks[rows] = np.arange(len(rows)) + len(picks)
        failures = base.failures | {int(rows[row]): cause for row, cause in part.failures.items()}
        missing = np.concatenate([base.missing, part.missing])[picks]
        return Converted(self.take(self.concat([base.values, part.values]), picks), missing, failures)

    def _each(self, values: list[Any], notation: Notation) -> Converted:
        items: list[Any] = []
        failures: dict[int, str] = {}
        for value in values:
            try:
                if type(value) not in _BUILT_IN and value is not None:
                    if isinstance(value, Unreadable):
                        failures[len(items)] = value.cause
                        value = None
                    value = plain_value(value)
                    if notation.lone_items and isinstance(value, SEQUENCES) and len(value) <= 1:
                        value = plain_value(next(iter(value), None))
                items.append(None if value is None else self.one(value, notation))
            except RefusedError as refused:
                failures[len(items)] = refused.cause
                items.append(None)
        if len(items) == 1:
            return Converted(self.pack(items), _MASKS_OF_ONE[items[0] is None], failures)
        return Converted(self.pack(items), np.array([item is None for item in items], np.bool_), failures)

    def _distinct(self, array: pa.Array, notation: Notation) -> Converted:
        """Convert each distinct value once."""
        try:
            encoded = array.dictionary_encode(null_encoding="encode")
        except pa.ArrowNotImplementedError:
            return self._each(python_values(array), notation)
        distinct = encoded.dictionary
        picks = encoded.indices.to_numpy().astype(np.int64)
        narrow = pa.types.is_floating(array.type) and array.type != pa.float64()
        found = self._each(list(distinct.to_numpy(False)) if narrow else python_values(distinct), notation)
        failed = np.flatnonzero(np.isin(picks, list(found.failures))) if found.failures else picks[:0]
        failures = dict(zip(failed.tolist(), map(found.failures.__getitem__, picks[failed].tolist()), strict=True))
        return Converted(self.take(found.values, picks), found.missing[picks], failures)

    def _by_type(self, values: list[Any], notation: Notation) -> Converted:
        """Convert the values of the commonest built-in type in bulk, then do the same with the rest."""
        cells = cells_of(values)
        if not isinstance(cells, list):
            return self.read(cells, notation)
        types = set(map(type, values)) - {type(None)}
        if len(types) == 1 or types.isdisjoint(_BUILT_IN):
            return self._each(values, notation)
        sample = list(map(type, values[:: len(values) // FEW]))
        usual = max(types & _BUILT_IN, key=sample.count)
        rows = [row for row, value in enumerate(values) if type(value) is not usual and value is not None]
        bulk = self.read([value if type(value) is usual else None for value in values], notation)
        return self._overlay(bulk, np.array(rows), self.read([values[row] for row in rows], notation))
