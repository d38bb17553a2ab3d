"""Pairs of values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features.kinds.cause import Unreadable
from beam_features.kinds.contract import Converted, Kind, Raw
from beam_features.kinds.json_text import parse_collection
from beam_features.kinds.notation import PLAIN, Aspect, Notation
from beam_features.kinds.raw import plain_array, plain_value, python_values
from beam_features.offsets import Indices, Mask
from beam_features.quoting import shown


@dataclass(frozen=True)
class PairOf(Kind):
    """A tuple of the two kinds' values. A row is missing, in both, if either is."""

    first: Kind
    second: Kind

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        left, right = _sides(raw)
        first = self.first.read(left, notation.side(0))
        second = self.second.read(right, notation.side(1))
        missing = first.missing | second.missing
        values = _blanked(self.first, first, missing), _blanked(self.second, second, missing)
        return Converted(values, missing, second.failures | first.failures)

    def aspects(self, side: int | None = None) -> Aspect:
        if side is None:
            # Within one column, a label such as `yes` cannot be told from a word among the numbers.
            return (self.first.aspects() | self.second.aspects()) & ~Aspect.TRUTH_WORDS
        return (self.second if side else self.first).aspects()

    def take(self, values: tuple[Any, Any], indices: Indices) -> tuple[Any, Any]:
        return self.first.take(values[0], indices), self.second.take(values[1], indices)

    def concat(self, parts: Sequence[tuple[Any, Any]]) -> tuple[Any, Any]:
        return self.first.concat([part[0] for part in parts]), self.second.concat([part[1] for part in parts])


def _blanked(kind: Kind, side: Converted, missing: Mask) -> Any:
    """One side's values, made missing also where only the other side's are."""
    if (missing == side.missing).all():
        return side.values
    return kind.replace(side.values, missing, kind.read([None]).values)


def _sides(raw: Raw) -> Sequence[Raw]:
    if isinstance(raw, tuple):
        if len(raw) == 2:
            return raw
    elif not isinstance(raw, list):
        raw = plain_array(raw)
        if pa.types.is_struct(raw.type) and raw.type.num_fields == 2:
            return _label_first([field.name for field in raw.type], raw.flatten())
    pairs = list(map(pair_in, python_values(raw)))
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def pair_in(value: Any) -> Any:
    if type(value) is tuple and len(value) == 2:
        return value
    value = plain_value(value)
    if value is None or isinstance(value, Unreadable) or (isinstance(value, float) and value != value):
        return value, value
    pair = parse_collection(value) if isinstance(value, str) else value
    if isinstance(pair, Mapping):
        pair = _label_first(list(pair), list(pair.values()))
    if isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2:
        return pair
    return Unreadable(f"{shown(value)} is not a pair of values"), None


def _label_first(names: Sequence[object], values: list[Any]) -> list[Any]:
    """Fields are taken in their order, unless their names say that it is the other way round."""
    is_reversed = len(names) == 2 and names[0] in ("value", "weight") and names[1] in ("label", "name")
    return values[::-1] if is_reversed else values
