"""Columns as Arrow arrays of one stated type: for `column_types`, and for the arguments of a user's function."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features.kinds.calendar import DAY
from beam_features.kinds.cause import Unreadable
from beam_features.kinds.contract import Cells
from beam_features.kinds.labels import TEXT, VERBATIM, spell
from beam_features.kinds.notation import Aspect, Notation
from beam_features.kinds.numbers import INTEGER, NUMBER
from beam_features.kinds.raw import SEQUENCES, is_list, is_text, plain_array, python_values
from beam_features.kinds.times import TIME
from beam_features.quoting import shown

_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
COLUMN_TYPES = {
    "string": pa.string(),
    "binary": pa.binary(),
    **{name: pa.type_for_alias(name) for name in _INTEGERS},
    "float32": pa.float32(),
    "float64": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}
_NOT_CONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)


def aspects_of_type(target: pa.DataType) -> Aspect:
    if pa.types.is_timestamp(target) or pa.types.is_date(target):
        return Aspect.DATES
    return Aspect.NUMBERS if pa.types.is_integer(target) or pa.types.is_floating(target) else Aspect.NONE


def as_type(cells: Cells, target: pa.DataType, notation: Notation) -> tuple[pa.Array, dict[int, str]]:
    """The typed column, and the causes for the rows that do not suit it. Times with a zone come in UTC."""
    if not isinstance(cells, list):
        cells = plain_array(cells)
        if cells.type == target:
            return cells, {}
    if is_text(target):
        return _as_text(cells, target, notation)
    if pa.types.is_timestamp(target) or pa.types.is_date(target):
        times, missing, failures = TIME.read(cells, notation)
        unfit = (times.micros % DAY != 0) & pa.types.is_date(target)
        values = pa.array(times.micros, pa.timestamp("us"), mask=missing | unfit)
    elif pa.types.is_floating(target):
        floats, missing, failures = NUMBER.read(cells, notation)
        unfit = np.isfinite(floats) & (np.abs(floats) > np.finfo(f"float{target.bit_width}").max)
        values = pa.array(floats, mask=missing | unfit)
    elif pa.types.is_integer(target) or target == pa.bool_():
        integers, missing, failures = INTEGER.read(cells, notation)
        whole = integers.fill_null(0).to_numpy()
        unfit = whole.astype(str(target)) != whole
        values = pa.array(whole, mask=missing | unfit)
    elif is_list(target) and notation.lone_items:
        return _as_other(as_lists(cells), target)
    else:
        return _as_other(python_values(cells), target)
    rows = np.flatnonzero(unfit).tolist()
    failures |= {row: _unsuited(python_values(cells[row : row + 1])[0], target) for row in rows}
    return values.cast(target, safe=False), failures


def as_lists(cells: Cells) -> list[Any]:
    """The features of Examples, with each lone item back in its list."""
    kept = (*SEQUENCES, Unreadable, type(None))
    return [value if isinstance(value, kept) else [value] for value in python_values(cells)]


def _as_text(cells: Cells, target: pa.DataType, notation: Notation) -> tuple[pa.Array, dict[int, str]]:
    if notation.decimal == "," and (isinstance(cells, list) or pa.types.is_floating(cells.type)):
        cells = list(map(_with_decimal_comma, python_values(cells)))
    kind = TEXT if target in (pa.string(), pa.large_string()) else VERBATIM
    texts, _, failures = kind.read(cells)
    return texts.cast(target), failures


def _with_decimal_comma(value: object) -> object:
    label = spell(value) if isinstance(value, float | np.floating) else None
    return value if label is None else label.replace(".", ",")


def _as_other(values: list[Any], target: pa.DataType) -> tuple[pa.Array, dict[int, str]]:
    with suppress(*_NOT_CONVERTIBLE):
        return _exactly(values, target), {}
    parts = []
    failures = {}
    for row, value in enumerate(values):
        try:
            parts.append(_exactly([value], target))
        except _NOT_CONVERTIBLE:
            parts.append(pa.nulls(1, target))
            failures[row] = value.cause if isinstance(value, Unreadable) else _unsuited(value, target)
    return pa.concat_arrays(parts), failures


def _exactly(values: list[Any], target: pa.DataType) -> pa.Array:
    """Asked for the type at once, Arrow would cut 1.5 to 1, and a text into a list of its characters."""
    if pa.types.is_map(target):
        return pa.array(values, target, from_pandas=True)
    return pa.array(values, from_pandas=True).cast(target)


def _unsuited(value: object, target: pa.DataType) -> str:
    name = next((name for name, known in COLUMN_TYPES.items() if known == target), str(target))
    return f"{shown(value)} does not suit the type {name}"
