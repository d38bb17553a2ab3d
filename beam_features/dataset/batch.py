"""Consecutive elements, stacked along a new first axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features.dataset.equal_steps import batch_count, batch_sizes
from beam_features.dataset.step import Derived, Run
from beam_features.dataset.structure import ComponentPath, component_name, join_components
from beam_features.errors import UsageError
from beam_features.parsing.arrays import Array, dtype_name, to_array, to_objects
from beam_features.parsing.ragged import RaggedArray, stack_ragged
from beam_features.parsing.sparse import SparseArray, stack_sparse


@dataclass(frozen=True, eq=False)
class BatchStep(Derived):
    batch_size: int
    drop_remainder: bool

    def length(self, run: Run) -> int | None:
        return batch_count(self.source, run, self.batch_size, self.drop_remainder)

    def sizes(self, run: Run) -> Iterator[int]:
        """The size of each batch in turn, by which all ranks get equally many."""
        return batch_sizes(self.source, run, self.batch_size, self.drop_remainder)

    def groups(self, run: Run) -> Iterator[list[Any]]:
        elements = self.source.elements(run)
        sizes = self.sizes(run)
        while group := list(islice(elements, next(sizes, 0))):
            if len(group) == self.batch_size or not self.drop_remainder:
                yield group

    def items(self, run: Run) -> Iterator[Any]:
        if self.source.has_arrays:
            return map(to_objects, self.record_batches(run))
        return (join_components(group, stack) for group in self.groups(run))

    def record_batches(self, run: Run) -> Iterator[pa.Array]:
        """The batches as Arrow arrays, where the source has arrays."""
        parts: list[pa.Array] = []
        sizes = self.sizes(run)
        room = next(sizes, 0)
        for array in self.source.arrays(run):
            while len(array) >= room > 0:
                yield pa.concat_arrays([*parts, array[:room]]) if parts else array[:room]
                array = array[room:]
                parts = []
                room = next(sizes, 0)
            if room and len(array):
                parts.append(array)
                room -= len(array)
        if parts and not self.drop_remainder:
            yield pa.concat_arrays(parts)


def has_type(array: Array, value: Any) -> bool:
    """An empty list has no type of its own, though numpy gives it one."""
    return bool(array.size) or hasattr(value, "dtype")


def components(values: Sequence[Any], path: ComponentPath) -> tuple[list[Array], np.dtype[Any]]:
    """One component's values as arrays, and the type that holds them all."""
    if all(type(value) is np.ndarray for value in values):
        dtype, *others = {value.dtype for value in values}
        if not others and dtype.kind not in "SU" and dtype.isnative:
            return list(values), dtype
    try:
        arrays = list(map(to_array, values))
    except ValueError:
        raise UsageError(
            f"{component_name(path)} is a list of lists of different lengths, which is not an array."
        ) from None
    typed = [array for array, value in zip(arrays, values, strict=True) if has_type(array, value)]
    dtypes = {array.dtype for array in typed or arrays}
    if len({dtype.kind == "O" for dtype in dtypes}) > 1:
        raise UsageError(
            f"{component_name(path)} mixes {' and '.join(sorted(map(dtype_name, dtypes)))} within one batch."
        )
    dtype = np.result_type(*dtypes)
    if dtype.kind == "f" and len(dtypes) > 1:
        integers = (array for array in typed if array.dtype.kind in "iu")
        if any(array.astype(dtype).tolist() != array.tolist() for array in integers):
            raise UsageError(
                f"{component_name(path)} mixes types within one batch, so that a large integer would change."
            )
    return arrays, dtype


def stack(values: Sequence[Any], path: ComponentPath) -> Any:
    if all(type(value) is bytes for value in values):
        return np.array(values, object)
    if all(isinstance(value, SparseArray) for value in values):
        return stack_sparse(values)
    if all(isinstance(value, RaggedArray) for value in values):
        return stack_ragged(values)
    arrays, dtype = components(values, path)
    if len(shapes := {array.shape for array in arrays}) > 1:
        raise UsageError(f"{component_name(path)} has the shapes {min(shapes)} and {max(shapes)}. Use padded_batch.")
    return stacked(arrays, dtype)


def stacked(arrays: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    """`np.array` is ten times as fast, but would keep an array without axes as one object."""
    return np.stack(arrays, dtype=dtype, casting="unsafe") if dtype.kind == "O" else np.array(arrays, dtype)
