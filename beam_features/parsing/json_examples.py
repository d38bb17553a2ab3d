"""Examples in protobuf's JSON form to serialized Examples, by the rules of TensorFlow's `decode_json_example`.

Python's `json_format` has other rules: it drops bad characters from base64 without a word, takes `[]` for an Example,
and refuses a lone value in place of a list.
"""

import base64
import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from beam_features.errors import FormatError
from beam_features.parsing.arrays import Array, flat_strings
from beam_features.records.example import BytesList, Feature, Features

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_ValueList = dict[str, list[bytes | float]]
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


def decode_json_example(json_examples: Any) -> Array:
    """Turn each JSON text into the bytes of an Example, keeping the shape."""
    strings, shape = flat_strings(json_examples)
    serialized = np.empty(len(strings), object)
    for position, text in enumerate(strings.to_pylist()):
        try:
            example = json.loads(text, object_pairs_hook=_unique, parse_float=Decimal, parse_constant=_bare_word)
            serialized[position] = _serialize(example)
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise FormatError(f"String {position} is not an Example in JSON: {error!s:.200}.") from None
    return serialized.reshape(shape)


def _serialize(example: object) -> bytes:
    features = _member(_json_object(example), "features")
    if features is None:
        return b""
    entries = _member(_json_object(features), "feature")
    # One message for each key keeps their order; on the wire, a BytesList of one value wraps as an Example does.
    parts = [
        Features(feature={key: Feature(**_feature(value))})
        for key, value in _json_object({} if entries is None else entries).items()
    ]
    return bytes(BytesList(value=[b"".join(part.SerializeToString() for part in parts)]).SerializeToString())


def _feature(feature: object) -> dict[str, _ValueList]:
    lists: dict[str, _ValueList] = {}
    for name, content in _json_object({} if feature is None else feature).items():
        field = name.replace("List", "_list")
        if field not in _READERS:
            raise ValueError(f"unknown field {name!r}")
        if content is not None:
            if lists:
                raise ValueError("a feature has two kinds")
            values = _member(_json_object(content), "value")
            if not isinstance(values, list):
                values = [] if values is None else [values]
            lists[field] = {"value": list(map(_READERS[field], values))}
    return lists


def _decimal(value: object) -> Decimal:
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return Decimal(value)
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return Decimal(value)
    raise ValueError(f"{value!r} is not a number")


def _int64(value: object) -> int:
    number = _decimal(value)
    if not -(2**63) <= number < 2**63 or number != number.to_integral_value():
        raise ValueError(f"{value} is not an int64")
    return int(number)


def _float32(value: object) -> float:
    if isinstance(value, str) and _NOT_FINITE.fullmatch(value):
        return float(value)
    number = float(_decimal(value))
    if math.fabs(number) >= _FLOAT32_OVERFLOW:
        raise ValueError(f"{value} is too large for a float32")
    return number


def _bytes(value: object) -> bytes:
    if not isinstance(value, str):
        raise ValueError(f"{value!r} is not base64")
    return base64.b64decode(value + "=" * (-len(value) % 4), b"-_", validate=True)


_READERS: dict[str, Callable[[object], bytes | float]] = {
    "bytes_list": _bytes,
    "float_list": _float32,
    "int64_list": _int64,
}


def _json_object(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError(f"expected an object, not {value!r}")
    return value


def _member(message: dict[str, object], name: str) -> object:
    if unknown := message.keys() - {name}:
        raise ValueError(f"unknown field {min(unknown)!r}, where {name!r} was expected")
    return message.get(name)


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def _bare_word(word: str) -> None:
    raise ValueError(f"{word} must be in quotes")
