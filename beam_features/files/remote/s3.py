"""`s3://`, through s3fs. Its botocore finds credentials, profiles, regions and endpoints as boto3 does."""

import os
import time
from collections.abc import Iterator
from typing import Any

from aiohttp import ClientPayloadError
from botocore import exceptions
from fsspec.asyn import sync
from s3fs import S3FileSystem

from beam_features.files.remote.fsspec_store import UNCACHED, FsspecStore
from beam_features.files.remote.object_store import SILENT_SECONDS, TRIES, StoredObject
from beam_features.files.spans import Span
from beam_features.files.store import Current, FileInfo

_BROKEN_OFF = (ClientPayloadError, exceptions.IncompleteReadError, exceptions.HTTPClientError)
_NO_CREDENTIALS = (exceptions.NoCredentialsError, exceptions.PartialCredentialsError)
_BAD_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")


class _System(S3FileSystem):
    retries = 1  # botocore tries again, and the two numbers would multiply.
    connect_timeout = SILENT_SECONDS
    read_timeout = SILENT_SECONDS

    def split_path(self, path: str) -> tuple[str, str, None]:
        """s3fs would cut a key at `?versionId=`."""
        bucket, _, key = path.removeprefix("s3://").partition("/")
        return bucket, key, None


class S3Store(FsspecStore):
    credentials = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or Beam's --s3_access_key_id and its like"
    permissions = "s3:ListBucket, s3:GetObject, s3:PutObject or s3:DeleteObject"

    def __init__(self, settings: dict[str, Any]) -> None:
        # Only the legacy mode tries a bare 429 again, and it has no quota of tries that a long throttling uses up.
        retries = {
            "mode": os.environ.get("AWS_RETRY_MODE", "legacy"),
            "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS", TRIES)),
        }
        # Two parts of 50 MB are in memory during an upload.
        self.system = _System(client_kwargs=settings, config_kwargs={"retries": retries}, max_concurrency=2, **UNCACHED)

    def head(self, path: str) -> StoredObject:
        found = self._call("head_object", path)  # `info` would also list, where there is no object.
        return StoredObject(_info(path, found["ContentLength"], found), found["ETag"])

    def list(self, prefix: str, *, deep: bool, limit: int | None = None) -> Iterator[FileInfo]:
        bucket, key = self.bucket_and_key(prefix)
        if key or deep:
            depth = None if deep else 1
            listed = self.system.find(bucket, prefix=key, maxdepth=depth, max_items=limit, detail=True).values()
        else:  # Without a prefix, `find` would hide an error.
            listed = self.system.ls(bucket, detail=True)
        return (_info(f"s3://{found['name']}", found["size"], found) for found in listed if found["type"] == "file")

    def get(self, path: str, span: Span | None) -> Current:
        part = {"Range": f"bytes={span.start}-{span.end - 1}"} if span else {}
        for tried in range(TRIES):  # botocore tries a request again, but not the reading of its answer.
            time.sleep(2**tried // 2)
            found = self._call("get_object", path, **part)
            try:
                return Current(sync(self.system.loop, found["Body"].read), found["ETag"])
            except _BROKEN_OFF:
                self.system.loop.call_soon_threadsafe(found["Body"].close)
        raise OSError(f"the connection broke off {TRIES} times")

    def put_if(self, path: str, old: Current | None, content: bytes) -> None:
        condition = {"IfMatch": old.version} if old else {"IfNoneMatch": "*"}
        self._call("put_object", path, Body=content, **condition)  # `pipe_file` cannot keep it for a large file.

    def status_of(self, error: Exception) -> int | None:
        cause = error if isinstance(error, exceptions.ClientError) else error.__cause__
        if isinstance(cause, exceptions.ClientError):
            is_unknown = cause.response.get("Error", {}).get("Code") in _BAD_CREDENTIALS
            return 401 if is_unknown else cause.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if isinstance(error, FileNotFoundError):
            return 404
        return 401 if isinstance(error, _NO_CREDENTIALS) else None

    def _call(self, request: str, path: str, **arguments: Any) -> Any:
        bucket, key = self.bucket_and_key(path)
        return self.system.call_s3(request, Bucket=bucket, Key=key, **arguments)


def _info(path: str, size: int, found: dict[str, Any]) -> FileInfo:
    # Whole seconds, since a listing may be more precise than a request for one object.
    return FileInfo(path, size, int(found["LastModified"].timestamp()))
