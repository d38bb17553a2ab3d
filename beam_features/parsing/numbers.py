"""Text to numbers, by the rules of TensorFlow's `string_to_number`."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from beam_features.errors import FormatError
from beam_features.parsing.arrays import Array, checked_dtype, flat_strings

NUMBER_TYPES = ("float32", "float64", "int32", "int64", "uint32", "uint64")
_PLAIN = {"f": r"^-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})?$", "i": r"^-?[0-9]{1,9}$", "u": r"^[0-9]{1,9}$"}
_WHOLE = re.compile(rb"([+-]?)(\d+)")
_DECIMAL = re.compile(rb"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_NAN = re.compile(rb"[+-]?nan(\(\w*\))?", re.IGNORECASE)
_HEX = re.compile(rb"([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d{1,9}))?", re.IGNORECASE)


def string_to_number(data: Any, dtype: DTypeLike = np.float32) -> Array:
    """Read each string as a number, keeping the shape. A float32 is rounded once, from the text."""
    strings, shape = flat_strings(data)
    return read_numbers(strings, checked_dtype(dtype, NUMBER_TYPES), "String {}".format).reshape(shape)


def read_numbers(strings: pa.Array, dtype: np.dtype[Any], describe: Callable[[int], str]) -> Array:
    import pyarrow.compute as pc  # Slow to load.

    plain = pc.match_substring_regex(strings, _PLAIN[dtype.kind])
    is_plain = plain.to_numpy(zero_copy_only=False)
    numbers = np.empty(len(strings), dtype)
    numbers[is_plain] = strings.filter(plain).cast(pa.from_numpy_dtype(dtype)).to_numpy()
    others = np.flatnonzero(~is_plain)
    for position, text in zip(others.tolist(), strings.take(others).to_pylist(), strict=True):
        number = (_float if dtype.kind == "f" else _integer)(text.strip(), dtype)
        if number is None:
            raise FormatError(f"{describe(position)}: {text[:60]!r} is not a valid {dtype.name}.")
        with np.errstate(over="ignore"):
            numbers[position] = number
    return numbers


def _integer(text: bytes, dtype: np.dtype[Any]) -> float | None:
    found = _WHOLE.fullmatch(text)
    if not found or (found[1] == b"-" and dtype.kind == "u"):
        return None
    number = int(found[1] + b"0" + found[2].lstrip(b"0")[:21])  # With more digits it is out of range anyway.
    return number if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max else None


def _float(text: bytes, dtype: np.dtype[Any]) -> float | None:
    if _DECIMAL.fullmatch(text):
        return float(pa.scalar(text.lstrip(b"+")).cast(pa.from_numpy_dtype(dtype)).as_py())
    if _NAN.fullmatch(text):
        return -math.nan if text.startswith(b"-") else math.nan
    if not (found := _HEX.fullmatch(text)):
        return None
    sign, whole, fraction, exponent = found.groups(b"")
    mantissa = int(whole + fraction, 16)
    power = int(exponent or 0) - 4 * len(fraction)
    if dtype == np.float32 and (extra := mantissa.bit_length() - 48) > 0:
        # Keeping the lost bits as one sticky bit makes the float64 exact, so only the last step rounds.
        mantissa = mantissa >> extra | min(mantissa % (1 << extra), 1)
        power += extra
    try:
        number = float.fromhex(f"{mantissa:x}p{power}")
    except OverflowError:
        number = math.inf
    return -number if sign == b"-" else number
