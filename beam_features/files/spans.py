"""Telling an open file which of its bytes will be read, so that a remote one can fetch just those, in few requests."""

from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

HELD_BYTES = 128 << 20
"""How much a remote file may hold by default. It is the usual size of a Parquet row group."""


class Span(NamedTuple):
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


def expect(file: BinaryIO, spans: Iterable[Span], held_bytes: int = HELD_BYTES) -> None:
    """Say that each span will be read from its start to its end, perhaps in turns with the others.

    This is only advice, and replaces earlier advice: any byte can still be read. A local file needs none.
    """
    if advise := getattr(getattr(file, "raw", None), "expect", None):
        advise(spans, held_bytes)
