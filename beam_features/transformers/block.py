"""What a transformer gives: a description of its features, and a block of their values for some rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_features.offsets import Indices, Mask, Numbers, even_offsets, offsets_of, take_ranges

RejectionKind = Literal["OutOfBound", "Unseen", "WrongDimension", "Outlier", "Collision"]


@dataclass(frozen=True)
class Floats:
    """Named float columns, as Featran's transformers give them. The layout decides which features they become."""

    columns: Sequence[str] | int | None = None
    """None: one column, `NAME`. A number: `NAME_0`, `NAME_1` and so on. Else the suffixes after `NAME_`."""
    sparse: bool = False
    """Whether the blocks come from `Block.sparse` or `Block.one_hot`."""
    skippable: bool = True
    as_list: bool = False
    """Write a sparse block as one list, `NAME`, with its zeros, in either layout."""

    @property
    def width(self) -> int:
        return 1 if self.columns is None else self.columns if isinstance(self.columns, int) else len(self.columns)

    def names(self, name: str) -> list[str]:
        if self.columns is None:
            return [name]
        return [
            f"{name}_{suffix}" for suffix in (range(self.columns) if isinstance(self.columns, int) else self.columns)
        ]


@dataclass(frozen=True)
class Typed:
    """One feature called `NAME`, in either layout."""

    dtype: Literal["int64", "float", "bytes"]
    is_list: bool = False
    skippable: bool = True
    ids: range | None = None
    """For ids: every value that can occur."""
    suffixes: tuple[str, ...] = ()
    """For lists with several values for each item: the features are `NAME_SUFFIX`, and take the values in turn."""
    axes: tuple[int, ...] = ()
    """For a list that is a dense tensor: its shape."""
    is_nested: bool = False
    """For a list of lists, whose lengths are the further feature `NAME_row_lengths`."""


Shape = Floats | Typed


def gives_lists(shape: Shape) -> bool:
    """As the input of another step."""
    return shape.columns is not None if isinstance(shape, Floats) else shape.is_list


@dataclass(frozen=True)
class Rejected:
    """The rows of a block that carry one kind of rejection."""

    kind: RejectionKind
    rows: Indices
    details: Mapping[str, Any]
    """Each is one value for all, or a numpy or Arrow array with an item for each of `rows`."""


@dataclass(slots=True)
class Block:
    """The values of all rows, end to end. Build it with one of the class methods."""

    values: Any
    """Contiguous float64 or int64, or an Arrow array of bytes or strings."""
    offsets: Indices | None = None
    """Where each row's values start. None: one value for each row."""
    indices: Indices | None = None
    """For a sparse block, the column of each value, rising within a row."""
    present: Mask | None = None
    """For lists, the rows that have one. Elsewhere a row without values has no feature."""
    rejected: tuple[Rejected, ...] = ()
    row_lengths: "Block | None" = None
    """For lists of lists: the lengths of each row's lists."""

    @classmethod
    def scalar(cls, values: NDArray[Any] | pa.Array) -> "Block":
        """One float, int64 or bytes value for each row. NaN or null gives no feature."""
        if isinstance(values, pa.Array):
            if not pa.types.is_floating(values.type):
                offsets = offsets_of(values.is_valid().to_numpy(zero_copy_only=False)) if values.null_count else None
                return cls(_flat(values.drop_null() if values.null_count else values), offsets)
            values = values.to_numpy(zero_copy_only=False)
        values = _flat(values)
        skipped = values != values
        return cls(values[~skipped], offsets_of(~skipped)) if np.count_nonzero(skipped) else cls(values)

    @classmethod
    def lists(cls, offsets: Indices, values: NDArray[Any] | pa.Array, present: Mask | None = None) -> "Block":
        """A list for each row, without nulls. A row that is not `present` must be empty, and has no feature."""
        return cls(_flat(values), _flat(offsets), None, np.ones(len(offsets) - 1, bool) if present is None else present)

    @classmethod
    def dense(cls, matrix: Numbers, written: Mask | None = None) -> "Block":
        """A matrix with a row for each `written` row. The others skip every column."""
        rows, width = matrix.shape
        offsets = even_offsets(rows, width) if written is None or len(written) == rows else offsets_of(written * width)
        return cls(np.ascontiguousarray(matrix, np.float64).ravel(), offsets)

    @classmethod
    def sparse(cls, offsets: Indices, indices: Indices, values: Numbers | None = None) -> "Block":
        """Compressed sparse rows, whose indices rise within a row. The values default to 1."""
        values = np.ones(len(indices)) if values is None else np.ascontiguousarray(values, np.float64)
        return cls(values, _flat(offsets), _flat(indices))

    @classmethod
    def one_hot(cls, indices: Indices) -> "Block":
        """A 1 in one column of each row. A negative index skips the row."""
        written = indices >= 0
        if np.count_nonzero(written) == len(indices):
            return cls(np.ones(len(indices)), None, _flat(indices))
        return cls.sparse(offsets_of(written), indices[written])

    @classmethod
    def nothing(cls, rows: int) -> "Block":
        """Every column of every row is skipped."""
        return cls(np.empty(0), np.zeros(rows + 1, np.int64))

    def reject(self, kind: RejectionKind, where: Mask, **details: Any) -> "Block":
        """Note a rejection on the rows `where`. A detail is one value, or an array with an item for every row."""
        if not np.count_nonzero(where):
            return self
        rows = np.flatnonzero(where)
        return replace(self, rejected=(*self.rejected, Rejected(kind, rows, _take_details(details, rows))))

    def __len__(self) -> int:
        return len(self.values) if self.offsets is None else len(self.offsets) - 1


def row_offsets_of(block: Block) -> Indices:
    return np.arange(len(block) + 1) if block.offsets is None else block.offsets


def column_indices_of(block: Block) -> Indices:
    """The column of each value."""
    if block.indices is not None:
        return block.indices
    if block.offsets is None:
        return np.zeros(len(block.values), np.int64)
    return np.arange(len(block.values)) - np.repeat(block.offsets[:-1], np.diff(block.offsets))


def take_rows(block: Block, rows: Indices) -> Block:
    """The values of the chosen rows, without the rejections."""
    items, offsets = (rows, None) if block.offsets is None else take_ranges(block.offsets, rows)
    indices = None if block.indices is None else block.indices[items]
    present = None if block.present is None else block.present[rows]
    row_lengths = None if block.row_lengths is None else take_rows(block.row_lengths, rows)
    return Block(block.values.take(items), offsets, indices, present, row_lengths=row_lengths)


def _flat(values: Any) -> Any:
    """Numbers as the kernel needs them. Bytes and strings stay in Arrow."""
    if isinstance(values, pa.Array):
        if not pa.types.is_primitive(values.type):
            return values
        values = values.to_numpy(zero_copy_only=False)
    return np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else np.int64)


def _take_details(details: Mapping[str, Any], rows: Indices) -> dict[str, Any]:
    return {
        key: value.take(rows) if isinstance(value, np.ndarray | pa.Array) else value for key, value in details.items()
    }
