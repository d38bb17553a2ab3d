"""A hash table of byte strings that counts them and numbers them in order of arrival."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclass
class Table:
    """Opaque. Several threads may find in it at once, but only one may add."""

    ids: dict[bytes, int] = field(default_factory=dict)
    counts: list[int] = field(default_factory=list)
    size: int = 0


def create(lent: pa.Buffer | None = None, /) -> Table:
    """The kernel makes no copy of tokens that arrive as they lie in `lent`: end to end, from its start."""
    return Table()


def add(table: Table, values: pa.Array, weights: NDArray[np.int64] | None) -> None:
    """Count each value that is not null, once or by its weight."""
    amounts = [1] * len(values) if weights is None else weights.tolist()
    for token, amount in zip(values.cast(pa.large_binary()).to_pylist(), amounts, strict=True):
        if token is not None:
            number = table.ids.setdefault(token, len(table.ids))
            if number == len(table.counts):
                table.counts.append(0)
                table.size += 16 + len(token)
            table.counts[number] += amount


def find(table: Table, values: pa.Array, out: NDArray[np.int64], base: int, null_id: int) -> int:
    """Write `base` plus each value's number, `null_id` for a null, or -1 if it is unseen. Return how many are."""
    unseen = 0
    for row, token in enumerate(values.cast(pa.large_binary()).to_pylist()):
        if token is None:
            out[row] = null_id
        elif token in table.ids:
            out[row] = base + table.ids[token]
        else:
            out[row] = -1
            unseen += 1
    return unseen


def find_one(table: Table, text: str, /) -> int:
    """The number of the text's UTF-8 bytes, or -1 if it is unseen."""
    return table.ids.get(text.encode(), -1)


def contents(table: Table) -> tuple[bytes, bytes, bytes]:
    """The tokens' int64 offsets, their bytes, and their int64 counts."""
    offsets = np.cumsum([0, *map(len, table.ids)], dtype=np.int64)
    return offsets.tobytes(), b"".join(table.ids), np.array(table.counts, np.int64).tobytes()


def size(table: Table) -> int:
    """About the bytes that `contents` would return."""
    return table.size
