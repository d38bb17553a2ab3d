"""`gs://`, through the client that Beam makes from its options.

Beam's own file system would not do: it takes a path that is to be deleted for a glob, and deletes one file at a time.
"""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO

from apache_beam.io.gcp.gcsio import create_storage_client
from apache_beam.options.pipeline_options import PipelineOptions
from google.api_core.exceptions import GoogleAPICallError
from google.auth.exceptions import RefreshError
from google.cloud.storage import Blob
from google.cloud.storage.retry import DEFAULT_RETRY

from beam_features.files.remote.object_store import ObjectStore, StoredObject, bucket_and_key
from beam_features.files.store import Current, FileInfo


class GcsStore(ObjectStore):
    credentials = "GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"

    def __init__(self, options: PipelineOptions | dict[str, Any] | None) -> None:
        if not isinstance(options, PipelineOptions):
            options = PipelineOptions([], **options or {})
        # As with Google's own client, an emulator is never sent credentials.
        self._client = create_storage_client(options, use_credentials=not os.environ.get("STORAGE_EMULATOR_HOST"))

    def head(self, path: str) -> StoredObject:
        blob = self._blob(path)
        blob.reload()
        return StoredObject(FileInfo(path, blob.size, blob.updated.timestamp()), str(blob.generation))

    def list(self, prefix: str, *, deep: bool) -> Iterator[FileInfo]:
        bucket, key = bucket_and_key(prefix)
        for blob in self._client.list_blobs(bucket, prefix=key, delimiter=None if deep else "/"):
            yield FileInfo(f"gs://{bucket}/{blob.name}", blob.size, blob.updated.timestamp())

    def download(self, stored: StoredObject, start: int, end: int) -> bytes:
        content: bytes = self._blob(stored.info.path).download_as_bytes(
            start=start, end=end - 1, raw_download=True, checksum=None, if_generation_match=int(stored.version)
        )
        return content

    def upload(self, path: str, file: BinaryIO, size: int) -> None:
        self._blob(path).upload_from_file(file, size=size, retry=DEFAULT_RETRY)

    def get(self, path: str) -> Current:
        blob = self._blob(path)
        return Current(blob.download_as_bytes(raw_download=True, checksum=None), str(blob.generation or 1))

    def put_if(self, path: str, old: Current | None, content: bytes) -> None:
        self._blob(path).upload_from_string(content, if_generation_match=int(old.version) if old else 0)

    def copy(self, source: str, target: str) -> None:
        old = self._blob(source)
        new = self._blob(target)
        old.bucket.copy_blob(old, new.bucket, new.name, retry=DEFAULT_RETRY)

    def remove(self, path: str) -> None:
        self._blob(path).delete(retry=DEFAULT_RETRY)

    def status_of(self, error: Exception) -> int | None:
        if isinstance(error, GoogleAPICallError):
            status: int | None = error.code
            return status
        return 401 if isinstance(error, RefreshError) else None

    def _blob(self, path: str) -> Blob:
        bucket, key = bucket_and_key(path)
        return self._client.bucket(bucket).blob(key)
