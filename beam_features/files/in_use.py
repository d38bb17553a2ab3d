"""Telling a folder in which a live process works from one that a dead process left. Only a disk can."""

import os
import sys
import weakref
from contextlib import ExitStack, suppress

if sys.platform != "win32":
    import fcntl


class InUse:
    """Marks the folder until this object is freed, or its process dies."""

    def __init__(self, folder: str) -> None:
        if sys.platform != "win32":
            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                weakref.finalize(self, os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH)


def is_abandoned(folder: str) -> bool:
    if sys.platform != "win32":
        with suppress(OSError), ExitStack() as stack:
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False
