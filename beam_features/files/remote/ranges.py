"""A seekable file over requests for ranges of bytes."""

import io
from collections.abc import Callable
from typing import Any

_FIRST_BYTES = 256 << 10
_MOST_BYTES = 16 << 20


class RangeReader(io.RawIOBase):
    """Asks for little after a seek, and for ever more while reading goes straight on."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        super().__init__()
        self._fetch, self._size = fetch, size
        self._position = self._held_from = 0
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        piece = self._next(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._next(self._size), b""))

    def _next(self, most: int) -> memoryview:
        if self._position >= self._size:
            return memoryview(b"")
        offset = self._position - self._held_from
        if not 0 <= offset < len(self._held):
            ahead = 4 * offset if offset == len(self._held) else 0
            end = min(self._position + min(max(most, ahead, _FIRST_BYTES), _MOST_BYTES), self._size)
            self._held, self._held_from, offset = memoryview(self._fetch(self._position, end)), self._position, 0
            if not self._held:
                raise OSError("it has become shorter since it was opened")
        piece = self._held[offset : offset + most]
        self._position += len(piece)
        return piece
