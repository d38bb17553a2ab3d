"""An element is one component, or tuples and dicts of them, nested. A list is a component: an array."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from beam_features.errors import UsageError
from beam_features.parsing.sparse import SparseArray

Path = tuple[Any, ...]


def parts_of(value: Any) -> Mapping[Any, Any] | None:
    """The parts of a tuple or dict by position or key, or None for a component."""
    if isinstance(value, tuple) and not isinstance(value, SparseArray):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None


def combine(elements: Sequence[Any], join: Callable[[Sequence[Any], Path], Any], path: Path = ()) -> Any:
    """One element of the same structure, in which `join` has made one component of each component's values."""
    first, parts = elements[0], list(map(parts_of, elements))
    keys = None if parts[0] is None else parts[0].keys()
    if any((None if other is None else other.keys()) != keys for other in parts):
        raise UsageError(f"{describe(path)} has different keys or a different structure within one batch.")
    if keys is None:
        return join(elements, path)
    joined = {key: combine([element[key] for element in elements], join, (*path, key)) for key in keys}
    return joined if isinstance(first, Mapping) else getattr(first, "_make", tuple)(joined.values())


def describe(path: Path) -> str:
    return f"The component {''.join(f'[{key!r}]' for key in path)}" if path else "The element"
