"""Files that are written but not yet part of a data set.

Each has a fresh name, so a bundle that runs twice overwrites nothing, and only the files that
the runner reports are ever used.
"""

import posixpath
import re
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import crc32c

from beam_features import files
from beam_features.errors import StorageError
from beam_features.files.in_use import InUse
from beam_features.plain import LongDocument, pieces_of
from beam_features.storage import names

RUN = "[0-9a-f]{32}"
_FILE = "[0-9a-f]{32}"
_STREAM = "stream-"
STAGED_NAME = re.compile(f"{RUN}/{_FILE}")
"""The name of a batch job's file within `_staging/`."""
STAGED_PATH = re.compile(f".*/{names.STAGING}/(?:{_STREAM})?(?P<run>{RUN})/{_FILE}", re.DOTALL)


class StagedFile(NamedTuple):
    path: str
    size: int
    crc32c: int


@dataclass(frozen=True)
class Staging:
    """One run's place for staged files, inside the output folder so that they can be renamed into it."""

    root: str
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def folder(self) -> str:
        return files.join(self.root, names.STAGING, self.run)

    def for_stream(self) -> "Staging":
        """A stream may commit its staged files at any later time, from a savepoint. So no other job deletes them."""
        return Staging(self.root, _STREAM + self.run)

    def create(self, *, durable: bool = True, name: str | None = None) -> "StagingWriter":
        """A `name` must be as the default ones are: the hex digits of a new UUID."""
        writer = StagingWriter(files.join(self.folder, name or uuid.uuid4().hex), durable=durable)
        vars(self)["_in_use"] = InUse(self.folder)
        return writer

    def __reduce__(self) -> tuple[type["Staging"], tuple[str, str]]:
        return Staging, (self.root, self.run)

    def write(self, content: bytes | LongDocument, name: str | None = None) -> StagedFile:
        with self.create(name=name) as writer:
            for piece in pieces_of(content):
                writer.write(piece)
        return writer.staged

    def paths(self) -> set[str]:
        """What this run has staged."""
        return {found.path for found in files.walk(self.folder).values()}

    def discard(self) -> None:
        """Delete what this run staged."""
        files.delete(sorted(self.paths()))
        _prune(self.folder)


def staged_name(path: str) -> str:
    return "/".join(path.split("/")[-2:])


def staged_path(root: str, name: str) -> str:
    return files.join(root, names.STAGING, name)


def prune_around(staged_path: str) -> None:
    """Remove the folders in which a staged file lay, if they are now empty."""
    _prune(posixpath.dirname(staged_path))


def _prune(run_folder: str) -> None:
    files.prune(run_folder, below=False)
    files.prune(posixpath.dirname(run_folder), below=False)


def gone(path: str) -> StorageError:
    return StorageError(
        f"{path} was staged but is gone. Another job has probably written to the same folder. Run one at a time."
    )


class StagingWriter(ExitStack):
    """Writes a staged file, and keeps its size and checksum."""

    def __init__(self, path: str, *, durable: bool) -> None:
        super().__init__()
        self.staged = StagedFile(path, 0, 0)
        self._file = self.enter_context(files.create(path, durable=durable))

    def write(self, content: bytes) -> None:
        path, size, crc = self.staged
        with files.explained("write", path):
            self._file.write(content)
        self.staged = StagedFile(path, size + len(content), crc32c.crc32c(content, crc))

    def abandon(self) -> None:
        """Close the file as an error would, so that an object store is sent nothing, and delete what a disk has."""
        error = StorageError(f"{self.staged.path} was abandoned.")
        with suppress(StorageError):
            self.__exit__(StorageError, error, None)
        with suppress(StorageError):
            files.delete([self.staged.path])
