"""Giving freed memory back to the system.

Each of a worker's threads has a heap of its own, which keeps what one step has freed while the next step fills another.
"""

import ctypes
import sys

import pyarrow as pa

_BYTES_BETWEEN_RELEASES = 32 << 20
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
_moved = 0


def release_freed_memory() -> None:
    pa.default_memory_pool().release_unused()
    if _malloc_trim:
        _malloc_trim(ctypes.c_size_t(0))


def note_moved(size: int) -> None:
    """Count bytes that enter or leave this process. Only jobs that move many pay for a release."""
    global _moved
    _moved += size
    if _moved >= _BYTES_BETWEEN_RELEASES:
        _moved = 0
        release_freed_memory()
