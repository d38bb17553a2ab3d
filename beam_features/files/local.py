"""Files on this machine."""

import glob
import os
import stat
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import BinaryIO

from beam_features.files.store import Current, FileInfo

_TRIES_AGAIN = 20
_INVALID_NAME = 123
_HELD: set[tuple[int, str]] = set()
"""The folders that this process has locked, each after the thread that did."""


def with_slashes(path: str) -> str:
    """Our paths have `/` on every system, as those of an object store do. Windows takes both separators."""
    return path.replace(os.sep, "/")


def as_folder(path: str) -> str:
    """A root loses its slash when it is split from a path, and `C:` alone is the working folder of that drive."""
    drive, rest = os.path.splitdrive(path)
    return f"{drive}/" if drive and not rest else path


class LocalStore:
    def open_read(self, path: str) -> BinaryIO:
        return open(path, "rb")

    @contextmanager
    def create(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        with _opened_for_writing(path) as file:
            yield file
            file.flush()
            if durable and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fsync(file.fileno())

    def stat(self, path: str) -> FileInfo | None:
        try:
            found = os.stat(path)
        except OSError as error:
            if _is_missing(error):
                return None
            raise
        return FileInfo(with_slashes(path), found.st_size, found.st_mtime) if stat.S_ISREG(found.st_mode) else None

    def match(self, pattern: str) -> Iterator[FileInfo]:
        return filter(None, map(self.stat, glob.iglob(pattern, recursive=True)))

    def walk(self, folder: str) -> Iterator[tuple[str, FileInfo]]:
        folder = as_folder(folder)
        for parent, _, names in os.walk(folder, onerror=raise_unless_missing):
            for name in names:
                if found := self.stat(os.path.join(parent, name)):
                    yield with_slashes(os.path.relpath(found.path, folder)), found

    def files_in(self, folder: str) -> Iterator[tuple[str, FileInfo]]:
        folder = as_folder(folder)
        _, _, names = next(os.walk(folder, onerror=raise_unless_missing), (folder, [], []))
        return ((name, found) for name in names if (found := self.stat(os.path.join(folder, name))))

    def first_children(self, folder: str) -> list[str]:
        return os.listdir(as_folder(folder))

    def rename(self, moves: Sequence[tuple[str, str]]) -> None:
        for source, target in moves:
            _make_parent(target)
            os.replace(source, target)
        _sync_folders(target for _, target in moves)

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                os.remove(path)
        _sync_folders(paths)

    def read_current(self, path: str) -> Current | None:
        with suppress(FileNotFoundError, NotADirectoryError), self.open_read(path) as file:
            return Current(file.read(), "")
        return None

    def swap(self, path: str, old: Current | None, content: bytes) -> bool:
        with self.lock(os.path.dirname(path)):
            if self.read_current(path) != old:
                return False
            draft = _draft_of(path)
            with self.create(draft, durable=True) as file:
                file.write(content)
            self.rename([(draft, path)])
            return True

    def withdraw(self, path: str, old: Current, remains: bytes) -> bool:
        with self.lock(os.path.dirname(path)):
            if self.read_current(path) != old:
                return False
            self.delete([_draft_of(path), path])
            return True

    def prune(self, folder: str, below: bool) -> None:
        for parent in [parent for parent, _, _ in os.walk(folder, topdown=False)] if below else [folder]:
            with suppress(OSError):
                os.rmdir(parent)

    def lock(self, folder: str) -> AbstractContextManager[None]:
        os.makedirs(folder, exist_ok=True)
        return _locked(folder)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    holding = threading.get_ident(), os.path.realpath(folder)
    with ExitStack() as stack:
        if sys.platform != "win32" and holding not in _HELD:
            import fcntl

            _HELD.add(holding)
            stack.callback(_HELD.remove, holding)
            # The system drops this lock when its holder dies, so a crash leaves none behind.
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _draft_of(path: str) -> str:
    """Always the same, so that the next swap clears one that a crash left."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f"_{name}.draft")


def _opened_for_writing(path: str) -> BinaryIO:
    """Another worker may prune the folder between its making and the file's, since it is empty then."""
    for _ in range(_TRIES_AGAIN):
        with suppress(FileNotFoundError, FileExistsError):
            _make_parent(path)
            return open(path, "wb")
    _make_parent(path)
    return open(path, "wb")


def _make_parent(path: str) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)


def _is_missing(error: OSError) -> bool:
    """Windows has an error of its own for a name that no file can have, such as a glob."""
    return isinstance(error, FileNotFoundError | NotADirectoryError) or getattr(error, "winerror", 0) == _INVALID_NAME


def raise_unless_missing(error: OSError) -> None:
    """A folder that cannot be listed is not an empty one. But a disk's own `lost+found` is nobody's data."""
    if not _is_missing(error) and not error.filename.endswith("lost+found"):
        raise error


def _sync_folders(paths: Iterable[str]) -> None:
    """Flush the folders, so that a power cut cannot keep a later change of names and lose this one."""
    for folder in {os.path.dirname(path) or "." for path in paths}:
        with suppress(OSError), ExitStack() as stack:  # Not every system can.
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            os.fsync(descriptor)
