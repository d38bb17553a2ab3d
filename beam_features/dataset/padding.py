"""The shape and the value that each component of a batch is padded to and with."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from beam_features.dataset.step import whole_number
from beam_features.dataset.structure import ComponentPath, component_name, parts_of
from beam_features.errors import UsageError, require
from beam_features.parsing.arrays import Array, exact_array, to_array, zero_of
from beam_features.parsing.list_forms import padding_of


@dataclass(frozen=True)
class Padding:
    """`padded_shapes` and `padding_values`, by component. One that they say nothing of is left out."""

    shapes: Mapping[ComponentPath, Any]
    values: Mapping[ComponentPath, Any]
    as_parse: bool
    """Whether the default values are those of `parse(lists="padded")`."""

    @classmethod
    def of(cls, element: Any, shapes: Any, values: Any, as_parse: bool) -> "Padding":
        """The two mirror the element's structure."""
        return cls(_by_path(shapes, element, "padded_shapes"), _by_path(values, element, "padding_values"), as_parse)

    def leaves(self, path: ComponentPath, shape: tuple[int, ...]) -> bool:
        """Whether it is plain that values which all have this shape keep it."""
        given = self.shapes.get(path)
        return given is None or (not shape and isinstance(given, list | tuple) and not given)

    def sizes(self, path: ComponentPath, axes: int) -> list[int]:
        """With -1 for the longest in the batch."""
        given = self.shapes.get(path)
        if given is None:
            return [-1] * axes
        sizes = list(given) if isinstance(given, list | tuple) or np.ndim(given) else [given]
        if len(sizes) != axes:
            raise UsageError(f"{component_name(path)} has {axes} axes, which the padded shape {given!r} does not.")
        return [-1 if size is None else whole_number("A padded size", size, -1) for size in sizes]

    def shape(self, path: ComponentPath, longest: Collection[int], shapes: Iterable[Collection[int]]) -> list[int]:
        """`shapes` are the elements' own, and are read only to name one that is too large."""
        sizes = self.sizes(path, len(longest))
        shape = [most if size == -1 else size for size, most in zip(sizes, longest, strict=True)]
        if _exceeds(longest, shape):
            own = next(tuple(map(int, own)) for own in shapes if _exceeds(own, shape))
            raise UsageError(
                f"{component_name(path)} has the shape {own}, too large for {self.shapes[path]!r}. "
                "Cut it first, or pad to -1."
            )
        return shape

    def fill(self, path: ComponentPath, dtype: np.dtype[Any], first: Any = b"") -> Any:
        """Text is padded with text, which `first`, a value of the component, tells."""
        given = self.values.get(path)
        if given is None:
            fill = padding_of(path[-1] if path else None, dtype) if self.as_parse else zero_of(dtype)
        else:
            fill = _plain_fill(given, str(given), dtype, path) if np.isscalar(given) else _fill(given, dtype, path)
        return to_array(fill).item().decode() if isinstance(first, str) else fill


def _fill(given: Any, dtype: np.dtype[Any], path: ComponentPath) -> Array:
    what = f"{component_name(path)}'s padding value"
    fill = exact_array(given, dtype, what)
    require(np.ndim(fill) == 0, f"{what} must be one value, not {given!r}.")
    return fill


@lru_cache(maxsize=4096, typed=True)
def _plain_fill(given: Any, _spelled: str, dtype: np.dtype[Any], path: ComponentPath) -> Array:
    """Most batches repeat the values of the one before. The spelling tells -0.0 from 0.0."""
    return _fill(given, dtype, path)


def is_flag(value: Any) -> bool:
    """As `KEY_present` is. Only some data sets have it, so shapes and padding values need not allow for it."""
    return isinstance(value, np.ndarray) and value.dtype == bool and not value.ndim


def _exceeds(shape: Collection[int], room: Collection[int]) -> bool:
    return any(size > most for size, most in zip(shape, room, strict=True))


def _by_path(given: Any, element: Any, argument: str, path: ComponentPath = ()) -> dict[ComponentPath, Any]:
    if given is None:
        return {}
    held = parts_of(element)
    if held is None:
        return {path: given}
    needed = [key for key, part in held.items() if not is_flag(part)]
    parts = parts_of(tuple(given) if isinstance(given, list) else given)
    if not needed:
        return {}
    if parts is None and argument == "padding_values":
        parts = dict.fromkeys(held, given)  # One value serves all the components below.
    if parts is None or not set(needed) <= parts.keys() <= held.keys():
        raise UsageError(f"{component_name(path)} has another structure than {argument}: {given!r}.")
    found: dict[ComponentPath, Any] = {}
    for key in needed:
        if held[key] is not None:
            found |= _by_path(parts[key], held[key], argument, (*path, key))
        elif parts[key] is not None:  # The same, without a call for each feature of a parser's outline.
            found[*path, key] = parts[key]
    return found
