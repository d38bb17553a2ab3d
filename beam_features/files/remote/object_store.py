"""Files and folders, made of the six things that every object store can do."""

import errno
import io
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from typing import BinaryIO, NamedTuple, TypeVar, cast

from beam_features.files import patterns
from beam_features.files.failures import explained
from beam_features.files.remote.ranges import RangeReader
from beam_features.files.store import Current, FileInfo

_IN_MEMORY = 32 << 20
"""A larger file waits for its upload in the temporary folder."""
_REQUESTS_AT_ONCE = 8
_ONE_PAGE = 1000
_T = TypeVar("_T")


class StoredObject(NamedTuple):
    info: FileInfo
    version: str


class ObjectStore(ABC):
    credentials = "the credentials"
    """Where to look when the store refuses a request."""

    @abstractmethod
    def head(self, path: str) -> StoredObject: ...

    @abstractmethod
    def list(self, prefix: str, *, deep: bool) -> Iterable[FileInfo]:
        """Unless `deep`, it may leave out objects with a slash after the prefix."""

    @abstractmethod
    def download(self, stored: StoredObject, start: int, end: int) -> bytes:
        """Fails if the object has another version by now."""

    @abstractmethod
    def upload(self, path: str, file: BinaryIO, size: int) -> None: ...

    @abstractmethod
    def copy(self, source: str, target: str) -> None: ...

    @abstractmethod
    def remove(self, path: str) -> None: ...

    @abstractmethod
    def status_of(self, error: Exception) -> int | None:
        """The HTTP status that the client's error stands for."""

    def get(self, path: str) -> Current:
        with self.open_read(path) as file:
            return Current(file.read(), "")

    def put_if(self, path: str, old: Current | None, content: bytes) -> None:
        self.upload(path, io.BytesIO(content), len(content))

    def open_read(self, path: str) -> BinaryIO:
        with self._asking():
            stored = self.head(path)

        def fetch(start: int, end: int) -> bytes:
            # The error is converted here, or a parser would take a lost connection for a damaged file.
            with explained("read", path), self._asking():
                return self.download(stored, start, end)

        return io.BufferedReader(RangeReader(fetch, stored.info.size))

    @contextmanager
    def create(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        """Nothing is sent before the file is whole, so a failure publishes nothing."""
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spooled:
            file = cast(BinaryIO, spooled)
            yield file
            size = file.tell()
            file.seek(0)
            with self._asking("there is no such bucket"):
                self.upload(path, file, size)

    def stat(self, path: str) -> FileInfo | None:
        with suppress(FileNotFoundError), self._asking():
            return self.head(path).info if bucket_and_key(path)[1] else None
        return None

    def match(self, pattern: str) -> Iterable[FileInfo]:
        prefix = patterns.fixed_start(pattern)
        if prefix == pattern:
            return []
        listed = self._files(prefix, deep=bool(re.search(r"/|\*\*", pattern[len(prefix) :])))
        return [found for found in listed if patterns.matches(found.path, pattern)]

    def walk(self, folder: str) -> Iterable[tuple[str, FileInfo]]:
        return [(found.path[len(folder) + 1 :], found) for found in self._files(f"{folder}/", deep=True)]

    def files_in(self, folder: str) -> Iterable[tuple[str, FileInfo]]:
        named = ((found.path[len(folder) + 1 :], found) for found in self._files(f"{folder}/", deep=False))
        return [(name, found) for name, found in named if "/" not in name]

    def starting_with(self, prefix: str) -> Iterable[FileInfo]:
        return self._files(prefix, deep=True)

    def first_children(self, folder: str) -> Iterable[str]:
        with self._asking("there is no such bucket"):
            listed = islice(self.list(f"{folder}/", deep=True), _ONE_PAGE)
            return {found.path[len(folder) + 1 :].partition("/")[0] for found in listed}

    def rename(self, moves: Sequence[tuple[str, str]]) -> None:
        def move(pair: tuple[str, str]) -> None:
            with self._asking():
                self.copy(*pair)

        _for_each(move, moves)
        self.delete([source for source, _ in moves])

    def delete(self, paths: Sequence[str]) -> None:
        def remove(path: str) -> None:
            with suppress(FileNotFoundError), self._asking():
                self.remove(path)

        _for_each(remove, paths)

    def read_current(self, path: str) -> Current | None:
        with suppress(FileNotFoundError), self._asking():
            return self.get(path)
        return None

    def swap(self, path: str, old: Current | None, content: bytes) -> bool:
        with self._asking("there is no such bucket"):
            try:
                self.put_if(path, old, content)
            except Exception as error:
                status = self.status_of(error)
                if status in (409, 412) or (status == 404 and old):
                    return False
                if status != 501:
                    raise
                self.upload(path, io.BytesIO(content), len(content))
        return True

    def withdraw(self, path: str, old: Current, remains: bytes) -> bool:
        return self.swap(path, old, remains)

    def prune(self, folder: str, below: bool) -> None:  # noqa: B027
        """An object store has no empty folders."""

    def lock(self, folder: str) -> AbstractContextManager[None]:
        """A lock here would outlive a job that dies. The commit is safe without one."""
        return nullcontext()

    def _files(self, prefix: str, *, deep: bool) -> Sequence[FileInfo]:
        with self._asking("there is no such bucket"):
            # Consoles make an empty object that ends in a slash for each folder.
            return [found for found in self.list(prefix, deep=deep) if not found.path.endswith("/")]

    @contextmanager
    def _asking(self, missing: str = "there is no such object or bucket") -> Iterator[None]:
        """Turns the client's errors into the system's."""
        try:
            yield
        except Exception as error:
            status = self.status_of(error)
            if status == 404:
                raise FileNotFoundError(errno.ENOENT, missing) from error
            if status == 412:
                raise OSError("it was replaced while it was being read") from error
            said = " ".join(str(error).split())[:300].rstrip(".")
            if status in (401, 403):
                raise PermissionError(errno.EACCES, f"access was refused ({said}). Check {self.credentials}") from error
            raise OSError(said) from error


def bucket_and_key(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


def _for_each(request: Callable[[_T], None], items: Sequence[_T]) -> None:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(request, items))
