"""Open, glob, rename and delete, for local paths and for those in an object store."""

import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

import crc32c

from beam_features.errors import StorageError, UsageError
from beam_features.files import remote
from beam_features.files.failures import explained
from beam_features.files.local import LocalStore, with_slashes
from beam_features.files.store import Current, FileInfo, Store

__all__ = ["Current", "FileInfo", "PathLike", "explained", "with_slashes"]

PathLike = str | os.PathLike[str]


def is_remote(path: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", path) is not None


def _store(path: str) -> Store:
    if not is_remote(path):
        return LocalStore()
    return remote.store_of(path)


def absolute(path: PathLike) -> str:
    """The path as any process would have to name it, with `/` between its names and none at its end."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"Expected a path, not a {type(path).__name__}.")
    text = os.fspath(path)
    return text.rstrip("/") if is_remote(text) else with_slashes(os.path.abspath(os.path.expanduser(text)))


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *filter(None, names)])


def open_read(path: str) -> BinaryIO:
    """Open for seekable reading. Nothing is decompressed."""
    with explained("read", path):
        return _store(path).open_read(path)


def read_bytes(path: str) -> bytes:
    with open_read(path) as file, explained("read", path):
        return file.read()


def checksum(path: str) -> int:
    """The file's CRC-32C."""
    crc = 0
    with open_read(path) as file, explained("read", path):
        while piece := file.read(1 << 20):
            crc = crc32c.crc32c(piece, crc)
    return crc


@contextmanager
def create(path: str, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open for writing, with any missing folders. A failure may leave a partial file.

    A `durable` file survives a power cut once it is closed.
    """
    with explained("write", path), _store(path).create(path, durable) as file:
        yield file


def write_bytes(path: str, content: bytes) -> None:
    with create(path) as file:
        file.write(content)


@contextmanager
def replacing(paths: Sequence[str]) -> Iterator[list[str]]:
    """Gives the path of a draft to write for each file, and moves the drafts into place unless the block fails.

    So a reader sees all of a file's old content or all of the new. Readers pass over a draft, which starts with `_`.
    """
    drafts = [f"{path.removesuffix(os.path.basename(path))}_{uuid.uuid4().hex}.draft" for path in paths]
    try:
        yield drafts
        rename(list(zip(drafts, paths, strict=True)))
    except BaseException:
        with suppress(StorageError):
            delete(drafts)
        raise


def replace_bytes(path: str, content: bytes) -> None:
    with replacing([path]) as (draft,):
        write_bytes(draft, content)


def stat(path: str) -> FileInfo | None:
    """The file at exactly this path, or None if there is none (a folder is not a file)."""
    with explained("read", path):
        return _store(path).stat(path)


def match(pattern: str) -> list[FileInfo]:
    """The file of this very name, else the files that the glob matches, sorted. `**` crosses folders."""
    if found := stat(pattern):
        return [found]
    with explained("list", pattern):
        return sorted(_store(pattern).match(pattern))


def walk(folder: str) -> dict[str, FileInfo]:
    """Every file below the folder, by its sorted, relative name. A missing folder is empty."""
    with explained("list", folder):
        return dict(sorted(_store(folder).walk(folder.rstrip("/") or folder)))


def files_in(folder: str) -> dict[str, FileInfo]:
    """As `walk`, but without what lies in deeper folders, which an object store then does not list."""
    with explained("list", folder):
        return dict(sorted(_store(folder).files_in(folder.rstrip("/") or folder)))


def first_children(folder: str) -> list[str]:
    """The names of the files and folders in a folder. An object store gives those that one request finds."""
    with explained("list", folder):
        return sorted(_store(folder).first_children(folder))


def rename(moves: Sequence[tuple[str, str]]) -> None:
    """Move each file onto its target, replacing what is there. Each changes in one step, in any order."""
    if moves:
        with explained("rename", moves[0][0]):
            _store(moves[0][0]).rename(moves)


def delete(paths: Sequence[str]) -> None:
    """Delete the files. One that is already gone is no error."""
    if paths:
        with explained("delete", paths[0]):
            _store(paths[0]).delete(paths)


def read_current(path: str) -> Current | None:
    """The file with its version, or None if there is none."""
    with explained("read", path):
        return _store(path).read_current(path)


def swap(path: str, old: Current | None, content: bytes) -> bool:
    """Write the file if it is still `old`, or absent for None. A store that has no conditions writes in any case."""
    with explained("write", path):
        if _store(path).swap(path, old, content):
            return True
    found = read_current(path)  # A request whose answer was lost is sent again, and then meets its own write.
    return found is not None and found.content == content


def withdraw(path: str, old: Current, remains: bytes) -> bool:
    """Delete the file if it is still `old`. An object store cannot, and replaces it by `remains`."""
    with explained("write", path):
        return _store(path).withdraw(path, old, remains)


def prune(folder: str, *, below: bool = True) -> None:
    """Remove the folder, and those `below` it, where they are empty."""
    _store(folder).prune(folder, below)


@contextmanager
def lock(folder: str) -> Iterator[None]:
    """Keep out others who ask for the same lock, where the store can do that. A thread may ask again."""
    with explained("write", folder):
        held: AbstractContextManager[None] = _store(folder).lock(folder)
    with held:
        yield
