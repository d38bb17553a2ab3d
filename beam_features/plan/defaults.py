"""A field's default, in a form that the settings give back unchanged, so that serving fills in the same value."""

import math
from collections.abc import Mapping
from typing import Any

from beam_features.errors import require
from beam_features.kinds import TEXT
from beam_features.kinds.raw import SEQUENCES, plain_value
from beam_features.plain import from_plain


def storable(default: Any) -> Any:
    """Lists, dicts and JSON's scalars. A date, a Decimal or an infinity becomes its label, which every kind reads."""
    value = plain_value(default)
    if type(value) in (type(None), bool, int, str, bytes) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping):
        return {_key_text(key): storable(item) for key, item in value.items()}
    if isinstance(value, SEQUENCES):
        return list(map(storable, sorted(value, key=repr) if isinstance(value, set | frozenset) else value))
    texts, _, failures = TEXT.read([value])
    return value if failures else texts[0].as_py()


def _key_text(key: object) -> str:
    text: str = TEXT.read([key]).values[0].as_py()
    problem = f"The key {key!r} of a default cannot be stored as text."
    require(text is not None, f"{problem} Give a list of (label, weight) pairs.", option="default")
    return text


def from_stored(plain: Any) -> Any:
    if isinstance(plain, list):
        return list(map(from_stored, plain))
    is_bytes = isinstance(plain, dict) and list(plain) == ["base64"] and isinstance(plain["base64"], str)
    return from_plain(bytes, plain) if is_bytes else plain
