"""What the kernels share: results with failed rows, and ways between Arrow and numpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_features.kinds.raw import nulls_of, python_values
from beam_features.offsets import Indices, Mask, offsets_of
from beam_features.quoting import shown


class FailedRows(NamedTuple):
    """Rows that fail for one reason. Their causes are written last, since a branch that is not taken needs none."""

    rows: Mask
    cause: Callable[[int], str]


Outcome: TypeAlias = tuple[pa.Array, Sequence[FailedRows]]
"""The rows that failed are null."""
Kernel: TypeAlias = Callable[..., Outcome]
"""Takes an array for each argument that need not be a literal."""


@dataclass(frozen=True)
class CallFacts:
    """What is known of a call before any row is."""

    types: tuple[str, ...]
    """The types of the arrays that its kernel takes."""
    constants: tuple[Any, ...]
    """For each of those, its value if that is one number in all rows. Otherwise None."""
    literals: tuple[Any, ...]
    """The arguments that must be literals, such as a pattern."""


KernelMaker: TypeAlias = Callable[[CallFacts], Kernel]


def arrow(name: str, options: Any = None) -> Callable[..., pa.Array]:
    """One of Arrow's functions. pyarrow's own wrapper would take longer than the work does for one row."""
    call = pc.get_function(name).call
    return lambda *arrays: call(arrays, options)


def never_failing(function: Callable[..., pa.Array]) -> Kernel:
    return lambda *arrays: (function(*arrays), ())


def from_arrow(name: str, options: Any = None) -> KernelMaker:
    return lambda _: never_failing(arrow(name, options))


def numbers(array: pa.Array, dtype: type[np.generic] = np.int64) -> NDArray[Any]:
    """A view of an array of fixed width. What it holds in the null rows is arbitrary."""
    return np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset : array.offset + len(array)]


def truths(array: pa.Array) -> Mask:
    """False for null."""
    bits = np.unpackbits(np.frombuffer(array.buffers()[1] or b"", np.uint8), bitorder="little")
    mask: Mask = bits[array.offset : array.offset + len(array)].view(np.bool_)
    return mask & ~nulls_of(array) if array.null_count else mask


def any_null(*arrays: pa.Array) -> Mask | None:
    """The rows in which one of the arrays is null, or None if there are none."""
    masks = [nulls_of(array) for array in arrays if array.null_count]
    return np.logical_or.reduce(masks) if len(masks) > 1 else next(iter(masks), None)


def validity(missing: Mask | None) -> "pa.Buffer | None":
    """Arrow's bitmap of the rows that are not null."""
    return None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))


def array_of(values: NDArray[Any], kind: pa.DataType, missing: Mask | None) -> pa.Array:
    """The values must have the width of the type."""
    return pa.Array.from_buffers(kind, len(values), [validity(missing), pa.py_buffer(np.ascontiguousarray(values))])


def without(array: pa.Array, rows: Mask) -> pa.Array:
    """Null in these rows."""
    return pc.if_else(pa.array(rows), pa.scalar(None, array.type), array)


def without_nan(array: pa.Array) -> pa.Array:
    values = numbers(array, np.float64)
    undefined = np.isnan(values)
    return array_of(values, array.type, undefined | nulls_of(array)) if undefined.any() else array


def failing(result: pa.Array, rows: Mask, problem: str, *given: pa.Array) -> Outcome:
    """Let these rows fail, unless they are null in a given array. The problem has a `{}` for each of those."""
    if not rows.any():
        return result, ()
    if (missing := any_null(*given)) is not None:
        rows = rows & ~missing

    def cause(row: int) -> str:
        return problem.format(*(shown(python_values(array[row : row + 1])[0]) for array in given))

    return (without(result, rows), [FailedRows(rows, cause)]) if rows.any() else (result, ())


def lists_of(offsets: Indices, items: pa.Array, missing: Mask | None) -> pa.Array:
    buffers = [validity(missing), pa.py_buffer(np.ascontiguousarray(offsets, np.int64))]
    return pa.Array.from_buffers(pa.large_list(items.type), len(offsets) - 1, buffers, children=[items])


def items_of(lists: pa.Array) -> tuple[Indices, pa.Array]:
    """Offsets that start from 0, and the items. A null list has none."""
    offsets = lists.offsets.to_numpy().astype(np.int64, copy=False)
    if lists.null_count:
        return offsets_of(np.diff(offsets) * ~nulls_of(lists)), lists.flatten()
    return offsets - offsets[0], lists.values[offsets[0] : offsets[-1]]
