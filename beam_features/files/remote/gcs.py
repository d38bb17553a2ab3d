"""`gs://`, through gcsfs. It speaks Google's JSON API, as the emulators do."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import google.auth
from aiohttp import ClientTimeout
from gcsfs.core import GCSFileSystem
from gcsfs.retry import HttpError
from google.auth import impersonated_credentials
from google.auth.exceptions import DefaultCredentialsError
from yarl import URL

from beam_features.files.remote.fsspec_store import UNCACHED, FsspecStore
from beam_features.files.remote.object_store import SILENT_SECONDS, StoredObject
from beam_features.files.spans import Span
from beam_features.files.store import Current, FileInfo

_SCOPES = ("https://www.googleapis.com/auth/cloud-platform",)

# gcsfs logs the traceback of an error that it then raises.
logging.getLogger("gcsfs").addFilter(lambda record: not record.exc_info)


class _System(GCSFileSystem):
    def _format_path(self, path: str, args: Sequence[str]) -> URL:
        """aiohttp would turn the `%3B` in a key back into a `;`, at which a server may cut the key."""
        return URL(super()._format_path(path, args), encoded=True)


class GcsStore(FsspecStore):
    credentials = "GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"
    permissions = "storage.objects.list, .get, .create or .delete"

    def __init__(
        self, impersonated: str = "", scopes: Sequence[str] = _SCOPES, headers: Iterable[tuple[str, str]] = ()
    ) -> None:
        # An object that is stored with `Content-Encoding: gzip` is read as it is stored, or it could not be seeked.
        session = {"headers": dict(headers), "auto_decompress": False, "skip_auto_headers": ["Accept-Encoding"]}
        self.system = _System(
            token=_identity(impersonated, scopes) or "anon",
            session_kwargs={"trust_env": True, **session},
            requests_timeout=ClientTimeout(sock_connect=SILENT_SECONDS, sock_read=SILENT_SECONDS),
            **UNCACHED,
        )

    def head(self, path: str) -> StoredObject:
        found = self.system.call("GET", "b/{}/o/{}", *self.bucket_and_key(path), json_out=True)  # `info` also lists.
        return StoredObject(_info(path, found), str(found["generation"]))

    def list(self, prefix: str, *, deep: bool, limit: int | None = None) -> Iterator[FileInfo]:
        bucket, key = self.bucket_and_key(prefix)
        listed = self.system.ls(bucket, prefix=key, delimiter=None if deep else "/", max_results=limit, detail=True)
        return (_info(f"gs://{found['name']}", found) for found in listed if found["type"] == "file")

    def get(self, path: str, span: Span | None) -> Current:
        part = {"Range": f"bytes={span.start}-{span.end - 1}"} if span else {}
        headers, content = self.system.call("GET", self.system.url(path), headers={"Accept-Encoding": "gzip", **part})
        return Current(content, headers.get("x-goog-generation", ""))

    def put_if(self, path: str, old: Current | None, content: bytes) -> None:
        # Only an emulator without conditions names no generation.
        self.system.pipe_file(path, content, if_generation_match=(old.version or None) if old else 0)

    def status_of(self, error: Exception) -> int | None:
        if isinstance(error, HttpError):
            return int(error.code) if error.code else None
        if isinstance(error, FileNotFoundError):
            return 404
        if isinstance(error, FileExistsError) or isinstance(error.__cause__, FileExistsError):
            return 412
        return 403 if str(error).startswith("Forbidden") else None  # gcsfs gives this one no type or field.


def _identity(impersonated: str, scopes: Sequence[str]) -> Any:
    """The credentials that Beam would find. None asks anonymously, which is enough for a public bucket."""
    if os.environ.get("STORAGE_EMULATOR_HOST"):  # As with Google's own client, an emulator is sent no credentials.
        return None
    try:
        found, _ = google.auth.default(scopes)
    except DefaultCredentialsError:
        if impersonated or os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            raise
        return None
    if not impersonated:
        return found
    *delegates, target = impersonated.split(",")
    return impersonated_credentials.Credentials(found, target, list(scopes), delegates)


def _info(path: str, found: dict[str, Any]) -> FileInfo:
    return FileInfo(path, int(found["size"]), datetime.fromisoformat(found["updated"]).timestamp())
