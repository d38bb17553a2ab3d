"""`s3://`, through the client that Beam makes from its options.

Beam's own file system would not do: it takes a missing bucket for an empty one, cannot write an
empty file, publishes what was written before an exception, and makes a new client for each call.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, BinaryIO

from apache_beam.io.aws.s3io import S3IO
from apache_beam.options.pipeline_options import PipelineOptions
from botocore import exceptions

from beam_features.files.remote.object_store import ObjectStore, StoredObject, bucket_and_key
from beam_features.files.store import Current, FileInfo

_BROKEN_OFF = (exceptions.IncompleteReadError, exceptions.ReadTimeoutError, exceptions.ResponseStreamingError)


class S3Store(ObjectStore):
    credentials = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or Beam's --s3_access_key_id and its like"

    def __init__(self, options: PipelineOptions | dict[str, Any] | None) -> None:
        self._client = S3IO(options=options or {}).client.client

    def head(self, path: str) -> StoredObject:
        found = self._client.head_object(**_address(path))
        return StoredObject(_object_info(path, found["ContentLength"], found["LastModified"]), found["ETag"])

    def list(self, prefix: str, *, deep: bool) -> Iterator[FileInfo]:
        bucket, key = bucket_and_key(prefix)
        depth = {} if deep else {"Delimiter": "/"}
        for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key, **depth):
            for found in page.get("Contents", ()):
                yield _object_info(f"s3://{bucket}/{found['Key']}", found["Size"], found["LastModified"])

    def download(self, stored: StoredObject, start: int, end: int) -> bytes:
        request = {**_address(stored.info.path), "Range": f"bytes={start}-{end - 1}", "IfMatch": stored.version}
        for _ in range(3):  # The client tries a request again, but not the reading of its answer.
            with suppress(*_BROKEN_OFF):
                return bytes(self._client.get_object(**request)["Body"].read())
        raise OSError("the connection broke off three times")

    def upload(self, path: str, file: BinaryIO, size: int) -> None:
        self._client.upload_fileobj(file, **_address(path))

    def get(self, path: str) -> Current:
        found = self._client.get_object(**_address(path))
        return Current(found["Body"].read(), found["ETag"])

    def put_if(self, path: str, old: Current | None, content: bytes) -> None:
        condition = {"IfMatch": old.version} if old else {"IfNoneMatch": "*"}
        self._client.put_object(**_address(path), Body=content, **condition)

    def copy(self, source: str, target: str) -> None:
        self._client.copy(_address(source), **_address(target))

    def remove(self, path: str) -> None:
        self._client.delete_object(**_address(path))

    def status_of(self, error: Exception) -> int | None:
        if isinstance(error, exceptions.ClientError):
            status: int | None = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            return status
        return 401 if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError) else None


def _address(path: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), bucket_and_key(path), strict=True))


def _object_info(path: str, size: int, modified: datetime) -> FileInfo:
    # Whole seconds, since a listing may be more precise than a request for one object.
    return FileInfo(path, size, int(modified.timestamp()))
