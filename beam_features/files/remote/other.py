"""Any other object store for which a plugin gives Beam a file system. It has no conditional writes."""

import functools
import re
import shutil
from collections.abc import Iterator

from apache_beam.io.filesystem import CompressionTypes, FileMetadata, FileSystem
from apache_beam.io.filesystems import FileSystems

from beam_features.files.remote.object_store import ObjectStore, StoredObject
from beam_features.files.remote.options import CurrentOptions
from beam_features.files.spans import Span
from beam_features.files.store import Current, FileInfo

_RAW = {"mime_type": "application/octet-stream", "compression_type": CompressionTypes.UNCOMPRESSED}
_ADVICE = "Use s3://, gs://, azfs:// or a path on this machine"


def other_store(scheme: str) -> "OtherStore":
    return _connect(scheme, CurrentOptions())


@functools.lru_cache(maxsize=8)
def _connect(scheme: str, _: CurrentOptions) -> "OtherStore":
    return OtherStore(scheme)


class OtherStore(ObjectStore):
    def __init__(self, scheme: str) -> None:
        if scheme == "hdfs":  # Beam's would ask for a host before it says that it has folders.
            raise ValueError(f"HDFS is not supported. {_ADVICE}, where HDFS can be mounted")
        if scheme not in {system.scheme() for system in FileSystem.get_all_subclasses()}:
            raise ValueError(f"Beam has no such file system. {_ADVICE}")
        self._system = FileSystems.get_filesystem(f"{scheme}://")
        if self._system.has_dirs():  # Beam does not tell a folder from a file.
            raise ValueError(f"its file system has folders, and is no object store. {_ADVICE}")

    def head(self, path: str) -> StoredObject:
        if not self._system.exists(path):
            raise FileNotFoundError(path)
        return StoredObject(_info(self._system.metadata(path)), "")

    def list(self, prefix: str, *, deep: bool, limit: int | None = None) -> Iterator[FileInfo]:
        (matched,) = self._system.match([re.sub(r"[*[]", "?", prefix) + "**"])  # Beam's globs have no escape.
        return (_info(found) for found in matched.metadata_list if found.path.startswith(prefix))

    def get(self, path: str, span: Span | None) -> Current:
        span = span or Span(0, self.head(path).info.size)
        with self._system.open(path, **_RAW) as file:
            file.seek(span.start)
            return Current(bytes(file.read(span.size)), "")

    def put_if(self, path: str, old: Current | None, content: bytes) -> None:
        with self._system.create(path, **_RAW) as target:
            target.write(content)

    def upload(self, local_path: str, path: str) -> None:
        with open(local_path, "rb") as file, self._system.create(path, **_RAW) as target:
            shutil.copyfileobj(file, target)

    def copy(self, source: str, target: str) -> None:
        self.head(source)
        self._system.copy([source], [target])

    def remove(self, path: str) -> None:
        self.head(path)
        self._system.delete([path])

    def status_of(self, error: Exception) -> int | None:
        return 404 if isinstance(error, FileNotFoundError) else None


def _info(found: FileMetadata) -> FileInfo:
    return FileInfo(found.path, found.size_in_bytes, found.last_updated_in_seconds)
