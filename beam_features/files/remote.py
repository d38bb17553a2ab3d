"""Files in an object store, through Beam's FileSystems."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import BinaryIO, cast

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from beam_features.files.store import FileInfo

_RAW = {"mime_type": "application/octet-stream", "compression_type": CompressionTypes.UNCOMPRESSED}


class RemoteStore:
    def open_read(self, path: str) -> BinaryIO:
        return cast(BinaryIO, FileSystems.open(path, **_RAW))

    @contextmanager
    def create(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        with FileSystems.create(path, **_RAW) as file:
            yield file

    def stat(self, path: str) -> FileInfo | None:
        return next((found for found in self.match(path) if found.path == path), None)

    def match(self, pattern: str) -> Iterator[FileInfo]:
        for found in FileSystems.match([pattern])[0].metadata_list:
            if not found.path.endswith("/"):
                yield FileInfo(found.path, found.size_in_bytes, found.last_updated_in_seconds)

    def walk(self, folder: str) -> Iterator[tuple[str, FileInfo]]:
        for found in self.match(f"{folder}/**"):
            yield found.path[len(folder) + 1 :], found

    def rename(self, moves: Sequence[tuple[str, str]]) -> None:
        FileSystems.rename([source for source, _ in moves], [target for _, target in moves])

    def delete(self, paths: Sequence[str]) -> None:
        FileSystems.delete(list(paths))

    def prune(self, folder: str, below: bool) -> None:
        """An object store has no empty folders."""

    def lock(self, folder: str) -> AbstractContextManager[None]:
        """Beam offers no conditional write. The manifest's checksums expose a lost race instead."""
        return nullcontext()
