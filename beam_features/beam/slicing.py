"""Large values travel in slices, which a step fetches one by one from a side input.

Beam and gRPC copy an element four or five times on its way, and a group or a list of them counts as one.
"""

import io
import itertools
import pickle
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from beam_features.beam.coding import pack_value
from beam_features.beam.memory import note_moved
from beam_features.beam.spilling import spilled_value, unspilled_value

SLICE_BYTES = 2 << 20

Slice: TypeAlias = tuple[str, bytes]
Slices: TypeAlias = Mapping[str, Iterable[bytes]]
"""A PCollection of slices, as `AsMultiMap` gives it."""


def sliced(address: str, chunks: Iterable[memoryview], spill_file: str | None) -> Iterator[Slice]:
    """The slices of what `packed_chunks` gave. They come one at a time, so that no array is copied whole."""
    numbers = itertools.count()
    held = bytearray()
    for chunk in chunks:
        for start in range(0, len(chunk), SLICE_BYTES):
            held += chunk[start : start + SLICE_BYTES]
            if len(held) >= SLICE_BYTES:
                yield f"{address}/{next(numbers)}", spilled_value(pack_value(held), spill_file)
                note_moved(len(held))
                held.clear()
    if held:
        yield f"{address}/{next(numbers)}", spilled_value(pack_value(held), spill_file)


def fetched(address: str, slices: Slices) -> Any:
    return pickle.load(io.BufferedReader(_SliceReader(address, slices)))


class _SliceReader(io.RawIOBase):
    def __init__(self, address: str, slices: Slices) -> None:
        self._coming = (b"".join(slices[f"{address}/{number}"]) for number in itertools.count())
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(unspilled_value(next(self._coming)))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        note_moved(size)
        return size
