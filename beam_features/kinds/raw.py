"""What all kinds ask of a raw column or value."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.message import Message

from beam_features import _kernel
from beam_features.kinds.arrow_tensors import row_major, tensor_shape
from beam_features.kinds.cause import RefusedError
from beam_features.kinds.contract import Cells, Raw
from beam_features.kinds.messages import message_value
from beam_features.offsets import Mask
from beam_features.quoting import shown

_TEXT_TYPES = frozenset(kind.id for kind in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()))
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_EXACT_TYPES = {str: pa.string(), bytes: pa.binary(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FEW = 24
"""Up to this many Python values are converted sooner one by one."""
SEQUENCES = (list, tuple, np.ndarray, set, frozenset, range)


def refusal(value: Any, wanted: str) -> RefusedError:
    """For a value of the wrong type."""
    if isinstance(value, Mapping):
        return RefusedError(
            f"{shown(value)} has fields, but {wanted} is needed", "Name one of them, as in column.field"
        )
    if isinstance(value, SEQUENCES):
        return RefusedError(f"{shown(value)} is a list, but {wanted} is needed")
    return RefusedError(f"{shown(value)} is not {wanted}")


def plain_value(value: Any) -> Any:
    """The built-in value that one of numpy, pandas, Arrow, protobuf or Beam stands for; None for a missing one."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = None if value is np.ma.masked else value[()]
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.timedelta64):
        return value.astype("timedelta64[us]").item()
    if isinstance(value, np.generic):
        return value if isinstance(value, np.floating) else value.item()  # A float32 prints shorter as it is.
    if isinstance(value, pa.Scalar):
        return _python_value(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Message):
        return message_value(value)
    if type(value).__module__ == "apache_beam.utils.timestamp":
        with suppress(OverflowError, AttributeError):  # Beam's least and greatest times are no dates.
            passed = timedelta(microseconds=value.micros)
            return _EPOCH + passed if type(value).__name__ == "Timestamp" else passed
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def cells_of(values: list[Any]) -> Cells:
    """Python values as Arrow, unless they are few or that would change one."""
    packed = packed_cells(values)
    return values if packed is None else packed


def packed_cells(rows: list[Any], key: str | None = None) -> "pa.Array | None":
    """As `cells_of`, or None. With a key, the rows must be dicts that all have it."""
    packed = _kernel.cells.pack(rows, key) if len(rows) > FEW else None
    return None if packed is None else array_of_packed(packed, len(rows))


def array_of_packed(packed: tuple[type, int, bytes, bytes, bytes], count: int) -> pa.Array:
    """The array of what the kernel's `pack` gives."""
    kind, nulls, *buffers = packed
    if nulls == count:
        return pa.nulls(nulls)
    validity, offsets, data = map(pa.py_buffer, buffers)
    parts = [validity if nulls else None, *([offsets] if offsets else []), data]
    return pa.Array.from_buffers(_EXACT_TYPES[kind], count, parts, nulls)


def holds_any(texts: pa.Array, marks: bytes) -> bool:
    """False only if no text has one of these bytes. It is far quicker than a search of each text."""
    if not len(texts):
        return False
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32 if texts.type in (pa.string(), pa.binary()) else np.int64)
    text = bytes(memoryview(data or b"")[ends[texts.offset] : ends[texts.offset + len(texts)]])
    return any(mark in text for mark in marks)


def plain_array(array: pa.Array) -> pa.Array:
    """The same values without chunks, dictionaries, run ends, views or extension types."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    kind = array.type
    if kind.id in _TEXT_TYPES:
        return array
    if isinstance(array, pa.DictionaryArray):
        return plain_array(array.dictionary).take(array.indices)
    if isinstance(array, pa.RunEndEncodedArray):
        import pyarrow.compute as pc

        return plain_array(pc.run_end_decode(array))
    if isinstance(array, pa.ExtensionArray):
        if kind.extension_name == "arrow.uuid":
            return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
        return plain_array(row_major(array) if tensor_shape(kind) else array.storage)
    if pa.types.is_string_view(kind):
        return array.cast(pa.large_string())
    if pa.types.is_binary_view(kind) or pa.types.is_fixed_size_binary(kind):
        return array.cast(pa.large_binary())
    return array


def is_text(kind: pa.DataType) -> bool:
    """Whether a plain array of this type holds strings or bytes."""
    return kind.id in _TEXT_TYPES


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, _LIST_TYPES)


def nulls_of(array: pa.Array) -> Mask:
    if array.null_count in (0, len(array)):
        return np.full(len(array), array.null_count > 0)
    bits = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 : (array.offset + len(array) + 7) // 8]
    return np.unpackbits(~bits, bitorder="little")[array.offset % 8 :][: len(array)].view(np.bool_)


def python_values(column: Raw) -> list[Any]:
    """The values of a raw column. Those of several columns come as tuples."""
    if isinstance(column, list):
        return column
    if isinstance(column, tuple):
        return list(zip(*map(python_values, column), strict=True))
    if tensor_shape(column.type):
        column = plain_array(column)
    try:
        return list(column.to_pylist())
    except (ValueError, OverflowError):
        return [_python_value(scalar) for scalar in column]


def _python_value(scalar: pa.Scalar) -> Any:
    try:
        return scalar.as_py()
    except UnicodeDecodeError as error:
        return error.object
    except (ValueError, OverflowError):
        return _with_odd_time(scalar)


def _with_odd_time(scalar: pa.Scalar) -> Any:
    """Takes a time that Python cannot hold, or a value with one inside.

    With pandas, Arrow gives nanoseconds as pandas' own types. These values have the same labels as those.
    """
    if isinstance(scalar, pa.MapScalar):
        return [tuple(entry.values()) for entry in python_values(scalar.values)]
    if is_list(scalar.type):
        return python_values(scalar.values)
    if isinstance(scalar, pa.StructScalar):
        return {name: _python_value(field) for name, field in scalar.items()}
    if isinstance(scalar, pa.DictionaryScalar):
        return _python_value(scalar.value)
    if getattr(scalar.type, "unit", None) != "ns":
        return pa.array([scalar]).to_string(skip_new_lines=True).strip("[ ]")
    if isinstance(scalar, pa.TimestampScalar):
        return str(np.datetime64(scalar.value, "ns")) + ("+00:00" if scalar.type.tz else "")
    in_micros = pa.duration("us") if isinstance(scalar, pa.DurationScalar) else pa.time64("us")
    return pa.scalar(scalar.value // 1000, in_micros).as_py()


def rows_of(cells: "pa.Array | list[Any]", chosen: Mask | None) -> "pa.Array | list[Any]":
    """None stands for all rows."""
    if chosen is None:
        return cells
    return list(compress(cells, chosen)) if isinstance(cells, list) else cells.filter(chosen)
