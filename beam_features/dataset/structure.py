"""An element is one component, or tuples and dicts of them, nested. A list is a component: an array."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from beam_features.errors import UsageError
from beam_features.parsing.ragged import RaggedArray
from beam_features.parsing.sparse import SparseArray

ComponentPath = tuple[Any, ...]


def parts_of(value: Any) -> Mapping[Any, Any] | None:
    """The parts of a tuple or dict by position or key, or None for a component."""
    if value is None or isinstance(value, np.ndarray):  # Asking whether it is a Mapping takes five times as long.
        return None
    if isinstance(value, tuple) and not isinstance(value, SparseArray | RaggedArray):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None


def join_components(
    elements: Sequence[Any], join: Callable[[Sequence[Any], ComponentPath], Any], path: ComponentPath = ()
) -> Any:
    """One element of the same structure, in which `join` has made one component of each component's values."""
    parts = list(map(parts_of, elements))
    keys = None if parts[0] is None else parts[0].keys()
    if any((None if other is None else other.keys()) != keys for other in parts):
        raise UsageError(f"{component_name(path)} has different keys or a different structure within one batch.")
    if keys is None:
        return join(elements, path)
    joined = {key: join_components([element[key] for element in elements], join, (*path, key)) for key in keys}
    return rebuilt_like(elements[0], joined)


def rebuilt_like(model: Any, parts: dict[Any, Any]) -> Any:
    """The inverse of `parts_of`: a dict, a tuple or a named tuple, whichever `model` is."""
    return parts if isinstance(model, Mapping) else getattr(model, "_make", tuple)(parts.values())


def component_name(path: ComponentPath) -> str:
    return f"The component {''.join(f'[{key!r}]' for key in path)}" if path else "The element"
