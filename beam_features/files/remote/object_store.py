"""Files and folders, made of the few requests that every object store knows."""

import errno
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from io import BufferedReader
from typing import BinaryIO, NamedTuple, TypeVar

from beam_features.files import patterns
from beam_features.files.failures import explained
from beam_features.files.remote.ranges import RangeReader
from beam_features.files.spans import Span
from beam_features.files.store import Current, FileInfo

TRIES = 6
"""How often a request is tried, with waits of up to 1, 2, 4, 8 and 16 seconds. gcsfs has this number built in."""
SILENT_SECONDS = 60
"""A try fails when the store says nothing for so long."""

_REQUESTS_AT_ONCE = 8
_ONE_PAGE = 1000
_NO_BUCKET = "there is no such bucket"
_REPLACED = "it was replaced while it was being read"
_T = TypeVar("_T")


class StoredObject(NamedTuple):
    info: FileInfo
    version: str


class ObjectStore(ABC):
    credentials = "the credentials"
    """Where to look when the store does not know who is asking."""
    permissions = "to list, read, write and delete"
    """What to grant when it knows, and refuses."""

    @abstractmethod
    def head(self, path: str) -> StoredObject: ...

    @abstractmethod
    def list(self, prefix: str, *, deep: bool, limit: int | None = None) -> Iterable[FileInfo]:
        """Unless `deep`, it may leave out objects with a slash after the prefix. It may stop after `limit`."""

    @abstractmethod
    def get(self, path: str, span: Span | None) -> Current:
        """These bytes or all, and the version that they are of."""

    @abstractmethod
    def put_if(self, path: str, old: Current | None, content: bytes) -> None: ...

    @abstractmethod
    def upload(self, local_path: str, path: str) -> None: ...

    @abstractmethod
    def copy(self, source: str, target: str) -> None: ...

    @abstractmethod
    def remove(self, path: str) -> None: ...

    @abstractmethod
    def status_of(self, error: Exception) -> int | None:
        """The HTTP status that the client's error stands for. Bad credentials are 401, whatever the store sends."""

    def bucket_and_key(self, path: str) -> tuple[str, str]:
        bucket, _, key = path.partition("://")[2].partition("/")
        return bucket, key

    def open_read(self, path: str) -> BinaryIO:
        with self._looking_for(path):
            stored = self.head(path)

        def fetch(start: int, end: int) -> bytes:
            # The error is converted here, or a parser would take a lost connection for a damaged file.
            with explained("read", path):
                with self._asking():
                    found = self.get(path, Span(start, end))
                if found.version and found.version != stored.version:
                    raise OSError(_REPLACED)
                return found.content

        return BufferedReader(RangeReader(fetch, stored.info.size))

    @contextmanager
    def create(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        """Nothing is sent before the file is whole, so a failure publishes nothing."""
        with tempfile.TemporaryDirectory(prefix="beam-features-") as folder:
            waiting = os.path.join(folder, "upload")
            with open(waiting, "wb") as file:
                yield file
            with self._asking(_NO_BUCKET):
                self.upload(waiting, path)

    def stat(self, path: str) -> FileInfo | None:
        with suppress(FileNotFoundError), self._looking_for(path):
            return self.head(path).info
        return None

    def match(self, pattern: str) -> Iterable[FileInfo]:
        prefix = patterns.fixed_start(pattern)
        if prefix == pattern:
            return []
        listed = self._files(prefix, deep=bool(re.search(r"/|\*\*", pattern[len(prefix) :])))
        return [found for found in listed if patterns.matches(found.path, pattern)]

    def walk(self, folder: str) -> Iterable[tuple[str, FileInfo]]:
        return self._below(folder, deep=True)

    def files_in(self, folder: str) -> Iterable[tuple[str, FileInfo]]:
        return [(name, found) for name, found in self._below(folder, deep=False) if "/" not in name]

    def starting_with(self, prefix: str) -> Iterable[FileInfo]:
        return self._files(prefix, deep=True)

    def first_children(self, folder: str) -> Iterable[str]:
        return {name.partition("/")[0] for name, _ in self._below(folder, deep=True, limit=_ONE_PAGE)}

    def rename(self, moves: Sequence[tuple[str, str]]) -> None:
        def move(pair: tuple[str, str]) -> None:
            with self._looking_for(pair[0]):
                self.copy(*pair)

        _for_each(move, moves)
        self.delete([source for source, _ in moves])

    def delete(self, paths: Sequence[str]) -> None:
        def remove(path: str) -> None:
            with suppress(FileNotFoundError), self._asking():
                self.remove(path)

        _for_each(remove, paths)

    def read_current(self, path: str) -> Current | None:
        with suppress(FileNotFoundError), self._looking_for(path):
            return self.get(path, None)
        return None

    def swap(self, path: str, old: Current | None, content: bytes) -> bool:
        with self._asking(_NO_BUCKET):
            try:
                self.put_if(path, old, content)
                return True
            except Exception as error:
                status = self.status_of(error)
                # S3 answers 409 to the later of two writes at once, and 404 if the old object has gone.
                if status in (409, 412) or (status == 404 and old):
                    return False
                if status != 501:
                    raise
        with self.create(path, durable=True) as file:  # This store has no conditions.
            file.write(content)
        return True

    def withdraw(self, path: str, old: Current, remains: bytes) -> bool:
        if self.swap(path, old, remains):
            return True
        found = self.read_current(path)  # A request whose answer was lost is sent again, and meets its own write.
        return found is not None and found.content == remains

    def prune(self, folder: str, below: bool) -> None:  # noqa: B027
        """An object store has no empty folders."""

    def lock(self, folder: str) -> AbstractContextManager[None]:
        """A lock here would outlive a job that dies. The commit is safe without one."""
        return nullcontext()

    def _below(self, folder: str, *, deep: bool, limit: int | None = None) -> Sequence[tuple[str, FileInfo]]:
        return [(found.path[len(folder) + 1 :], found) for found in self._files(f"{folder}/", deep=deep, limit=limit)]

    def _files(self, prefix: str, *, deep: bool, limit: int | None = None) -> Sequence[FileInfo]:
        with self._asking(_NO_BUCKET):
            # Consoles make an empty object that ends in a slash for each folder.
            return [found for found in self.list(prefix, deep=deep, limit=limit) if not found.path.endswith("/")]

    @contextmanager
    def _looking_for(self, path: str) -> Iterator[None]:
        """As `_asking`, for an object that may not be there.

        Under a policy for one folder, a store refuses the folder's own name, and may refuse a missing key in it.
        """
        if not self.bucket_and_key(path)[1]:
            raise FileNotFoundError(errno.ENOENT, "it is a bucket, not an object")
        try:
            with self._asking():
                yield
        except PermissionError as error:
            if self._is_listed(path):
                raise
            raise FileNotFoundError(errno.ENOENT, "there is no such object") from error

    def _is_listed(self, path: str) -> bool:
        """A refusal of a listing is raised. It says why, which the answer to a HEAD request cannot."""
        with suppress(PermissionError):
            return any(found.path == path for found in self._files(path, deep=True, limit=1))
        self._files(f"{path}/", deep=True, limit=1)
        return False

    @contextmanager
    def _asking(self, missing: str = "there is no such object or bucket") -> Iterator[None]:
        """Turns the client's errors into the system's."""
        try:
            yield
        except Exception as error:
            status = self.status_of(error)
            if status == 404:
                raise FileNotFoundError(errno.ENOENT, missing) from error
            if status in (412, 416):
                raise OSError(_REPLACED) from error
            said = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
            if status == 401:
                raise PermissionError(errno.EACCES, f"access was refused ({said}). Check {self.credentials}") from error
            if status == 403:
                advice = f"Give this identity the permission {self.permissions} in this folder"
                raise PermissionError(errno.EACCES, f"access was refused ({said}). {advice}") from error
            if status in (429, 500, 502, 503, 504):
                raise OSError(f"the store kept answering {status} ({said}). Try again later") from error
            raise OSError(said) from error


def _for_each(request: Callable[[_T], None], items: Sequence[_T]) -> None:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(request, items))
