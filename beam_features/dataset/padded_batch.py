"""Batches of elements that differ in shape, each padded at the end of every axis."""

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from beam_features.dataset.batch import components, has_type, stack, stacked
from beam_features.dataset.late_parsing import Group, JoinStep
from beam_features.dataset.padding import Padding, is_flag
from beam_features.dataset.parse import last_list_form
from beam_features.dataset.rows import ParsedRecords
from beam_features.dataset.step import Run
from beam_features.dataset.structure import ComponentPath, component_name, join_components, parts_of, rebuilt_like
from beam_features.errors import require
from beam_features.offsets import offsets_of
from beam_features.parsing.arrays import Array, to_array
from beam_features.parsing.features import PresenceFeature
from beam_features.parsing.list_forms import Column, lengths_by_list, shapes_of
from beam_features.parsing.ragged import RaggedArray, flat_values, longest, padded, stack_ragged
from beam_features.parsing.sparse import SparseArray, SparseList


@dataclass(frozen=True, eq=False)
class PadStep(JoinStep):
    shapes: Any = None
    values: Any = None
    dynamic: bool = False
    only_arrays: bool = False
    """Whether a `SparseArray` or a `RaggedArray` stays one, as in `batch`."""

    def items(self, run: Run) -> Iterator[Any]:
        functions = _Functions()
        for group in self.groups(run):
            if self.dynamic:
                yield self._dynamic(group, functions)
            elif isinstance(group, ParsedRecords):
                yield group.batch() if self.only_arrays else self._of_columns(group, self.of_parsed)
            else:
                yield self._of_elements(group, self.shapes, self.values)

    @cached_property
    def of_parsed(self) -> Padding:
        """Where the shapes and values are the same for all batches."""
        return Padding.of(self._outline, self.shapes, self.values, self._as_parse)

    @cached_property
    def _outline(self) -> Any:
        """An element of the structure that the parser gives, in which only the flags have values."""
        assert self.parser
        flags = {key for key, feature in self.parser.by_key.items() if isinstance(feature, PresenceFeature)}
        return self.parser.arranged({key: np.array(True) if key in flags else None for key in self.parser.keys})

    @cached_property
    def _as_parse(self) -> bool:
        return (self.parser.lists if self.parser else last_list_form(self.source.source)) == "padded"

    def _dynamic(self, group: Group, functions: "_Functions") -> Any:
        shapes = functions.evaluated(self.shapes, group)
        values = functions.evaluated(self.values, group)
        if isinstance(group, ParsedRecords) and not group.is_changed:
            return self._of_columns(group, Padding.of(self._outline, shapes, values, self._as_parse))
        return self._of_elements(_elements(group), shapes, values)

    def _of_columns(self, parsed: ParsedRecords, padding: Padding) -> Any:
        lengths = {} if self._as_parse else lengths_by_list(parsed.columns)
        batch = {}
        for key, column in parsed.columns.items():
            batch[key] = _pad_column(padding, column, (key,))
            if key in lengths:
                batch |= _pad_lengths(lengths[key], batch[key])
        return parsed.parser.arranged(batch)

    def _of_elements(self, elements: Sequence[Any], shapes: Any, values: Any) -> Any:
        padding = Padding.of(elements[0], shapes, values, self._as_parse)
        if self.only_arrays:
            return join_components(elements, partial(_pad_arrays, padding))
        return _with_lengths(join_components(elements, partial(_pad, padding)), elements)


class _Functions:
    """Calls those in shapes and values: with the batch's elements if they need an argument, else with none."""

    def __init__(self) -> None:
        self._known = lru_cache(maxsize=256)(_needs_argument)  # Looking costs as much as padding a small batch.

    def evaluated(self, given: Any, group: Group) -> Any:
        if callable(given):
            needs_argument = self._known(given) if isinstance(given, Hashable) else _needs_argument(given)
            return self.evaluated(given(_elements(group)) if needs_argument else given(), group)
        if isinstance(given, list):
            return given and [self.evaluated(part, group) for part in given]
        if isinstance(given, tuple):
            return tuple(self.evaluated(part, group) for part in given)
        if isinstance(given, Mapping):
            return {key: self.evaluated(part, group) for key, part in given.items()}
        return given


def _elements(group: Group) -> list[Any]:
    return group.elements() if isinstance(group, ParsedRecords) else group


def _needs_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:
        pass  # Some built-in functions have no signature.
    return False


def _pad_column(padding: Padding, column: Column, path: ComponentPath) -> Array:
    if isinstance(column, RaggedArray):
        shape = padding.shape(path, longest(column), shapes_of(column))
        return padded(column, padding.fill(path, flat_values(column).dtype), shape)
    array = column.to_dense() if isinstance(column, SparseArray) else column
    own = array.shape[1:]
    if path in padding.values:
        padding.fill(path, array.dtype)  # One that does not suit is refused, also where none is needed.
    if padding.leaves(path, own):
        return array
    return _in_corner(array, padding.shape(path, own, [own]), padding.fill(path, array.dtype))


def _in_corner(array: Array, shape: Sequence[int], fill: Any) -> Array:
    batch = np.empty((len(array), *shape), array.dtype)
    batch[...] = fill
    batch[tuple(map(slice, array.shape))] = array
    return batch


def _pad_lengths(lengths: Mapping[str, Column], dense: Array) -> dict[str, Any]:
    """The lengths of inner lists are padded as far as the lists in `dense` are."""
    return {
        key: padded(column, 0, dense.shape[1:2]) if isinstance(column, RaggedArray) else column
        for key, column in lengths.items()
    }


def _pad_arrays(padding: Padding, values: Sequence[Any], path: ComponentPath) -> Any:
    return stack(values, path) if isinstance(values[0], SparseArray | RaggedArray) else _pad(padding, values, path)


def _pad(padding: Padding, values: Sequence[Any], path: ComponentPath) -> Array:
    if all(map(is_flag, values)):
        return np.array(values)
    if (lists := _lists_in(values)) is not None:
        return _pad_column(padding, lists, path)
    values = [value.to_dense() if isinstance(value, SparseArray | RaggedArray) else value for value in values]
    arrays, dtype = components(values, path)
    shapes = [array.shape for array in arrays]
    require(len(set(map(len, shapes))) == 1, f"{component_name(path)} has different numbers of axes within one batch.")
    shape = padding.shape(path, list(map(max, zip(*shapes, strict=True))), shapes)
    given = padding.values.get(path)
    if given is not None and not any(map(has_type, arrays, values)):
        dtype = to_array(given).dtype
    fill = padding.fill(path, dtype, next((array.flat[0] for array in arrays if array.size), given))
    if set(shapes) == {tuple(shape)}:
        return stacked(arrays, dtype)
    batch = np.empty((len(arrays), *shape), dtype)
    batch[...] = fill
    for row, array in enumerate(arrays):
        corner: Any = (row, *map(slice, array.shape), ...)
        batch[corner] = array
    return batch


def _lists_in(values: Sequence[Any]) -> RaggedArray | None:
    """The values as one column, if each is the parsed list of one record."""
    if all(isinstance(value, RaggedArray) and len(value.offsets) == 1 for value in values):
        return stack_ragged(values)
    if not all(isinstance(value, SparseList) for value in values):
        return None
    outer = np.array([value.dense_shape[0] for value in values])
    flat = np.concatenate([value.values for value in values])
    if len(values[0].dense_shape) > 1:
        inner = np.concatenate([np.bincount(value.indices[:, 0], minlength=value.dense_shape[0]) for value in values])
        return RaggedArray(RaggedArray(flat, offsets_of(inner)[:-1]), offsets_of(outer)[:-1])
    has_gaps = len(flat) != outer.sum()  # A function has taken some out.
    return None if has_gaps else RaggedArray(flat, offsets_of(outer)[:-1])


def _with_lengths(batch: Any, elements: Sequence[Any]) -> Any:
    """Any padding may also be a value, so each parsed list in a dict gets `KEY_length` beside it."""
    parts = parts_of(batch)
    if parts is None:
        return batch
    values = {key: [element[key] for element in elements] for key in parts}
    lengths = lengths_by_list({key: _lists_in(values[key]) for key in parts})
    extended = {}
    for key, part in parts.items():
        extended[key] = _with_lengths(part, values[key])
        if key in lengths:
            extended |= _pad_lengths(lengths[key], part)
    return rebuilt_like(batch, extended)
