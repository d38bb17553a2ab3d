"""Batches of byte strings, as the Arrow arrays that the kernel reads and fills."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from beam_features._kernel import records
from beam_features.errors import UsageError
from beam_features.offsets import Indices

ByteStrings: TypeAlias = Iterable[bytes] | pa.Array


def to_binary(strings: ByteStrings) -> pa.Array:
    """The strings as a `large_binary` array without nulls. Text is encoded as UTF-8."""
    try:
        if isinstance(strings, pa.ChunkedArray):
            strings = strings.combine_chunks()
        if isinstance(strings, pa.Array):
            array = strings if strings.type == pa.large_binary() else strings.cast(pa.large_binary())
        elif isinstance(strings, bytes | str):
            raise TypeError("found a single one")
        else:
            # Arrow would cut numpy's fixed-width strings at their first zero byte.
            array = pa.array(strings.tolist() if isinstance(strings, np.ndarray) else strings, pa.large_binary())
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise UsageError(f"Expected a sequence of byte strings: {error}.") from None
    if array.null_count:
        raise UsageError(f"Expected a sequence of byte strings, but item {array.to_pylist().index(None)} is None.")
    return array


def binary_of(data: bytes | bytearray | pa.Buffer, offsets: bytes | bytearray | Indices) -> pa.Array:
    """The array whose strings lie end to end in `data`, cut by a buffer of int64 offsets. Nothing is copied."""
    cuts = pa.py_buffer(offsets)
    return pa.Array.from_buffers(pa.large_binary(), cuts.size // 8 - 1, [None, cuts, pa.py_buffer(data)])


def take_strings(arrays: Sequence[pa.Array], numbers: Indices) -> pa.Array:
    """Those strings of the arrays laid end to end. Arrow's own `take` would first copy all of them into one."""
    return binary_of(*records.take(tuple(arrays), np.ascontiguousarray(numbers, np.int64)))
