"""Azure's Blob Storage, through Microsoft's client.

fsspec's adlfs would not do: it cuts a name at `#`, takes a missing container for an empty one, and does not wait
for a copy.
"""

import os
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError
from azure.identity import DefaultAzureCredential
from azure.storage.blob import BlobProperties, BlobServiceClient, ExponentialRetry

from beam_features.errors import require
from beam_features.files.remote.object_store import SILENT_SECONDS, TRIES, ObjectStore, StoredObject
from beam_features.files.spans import Span
from beam_features.files.store import Current, FileInfo

_BAD_CREDENTIALS = ("AuthenticationFailed", "AuthorizationFailure")


class _Retry(ExponentialRetry):
    def get_backoff_time(self, settings: dict[str, Any]) -> float:
        """The client's own series starts at 2 seconds."""
        return float(super().get_backoff_time(settings) / 2)


class AzureStore(ObjectStore):
    """For the paths below one `root`: `azfs://ACCOUNT`, `az://CONTAINER` or `abfss://CONTAINER@ACCOUNT.dfs.…`."""

    credentials = "AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_ACCOUNT_KEY, or run `az login`"
    permissions = "of a Storage Blob Data Contributor"

    def __init__(self, root: str, connection_string: str = "", endpoint: str = "", identity: str = "") -> None:
        account, host = _account_and_host(root)
        settings: dict[str, Any] = {
            "retry_policy": _Retry(
                initial_backoff=0,
                increment_base=2,
                retry_total=TRIES - 1,
                random_jitter_range=1,
                retry_connect=TRIES,
                retry_read=TRIES,
                retry_status=TRIES,
            ),
            "raw_response_hook": _take_throttling_for_busy,
            "connection_timeout": SILENT_SECONDS,
            "read_timeout": SILENT_SECONDS,
        }
        if not (connection_string or endpoint):
            connection_string = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "")
        if connection_string:
            self._service = BlobServiceClient.from_connection_string(connection_string, **settings)
        else:
            require(account or endpoint, "set AZURE_STORAGE_ACCOUNT_NAME, or write azfs://ACCOUNT/CONTAINER/PATH")
            self._service = BlobServiceClient(endpoint or f"https://{host}", _credential(account, identity), **settings)
        reached = self._service.account_name
        is_named = root.startswith("azfs://") or "@" in root
        require(
            not (is_named and reached) or reached == account,
            f"the path is in the account {account}, but the connection string or endpoint is for {reached}",
        )

    def bucket_and_key(self, path: str) -> tuple[str, str]:
        first, key = super().bucket_and_key(path)
        if path.startswith("azfs://"):
            first, _, key = key.partition("/")
        return first.partition("@")[0], key

    def object_store_options(self) -> dict[str, str]:
        """The same account for Rust's object_store. Without a key or a SAS token, that looks for its own identity."""
        endpoint, _, token = self._service.url.partition("?")
        options = {
            "azure_storage_account_name": self._service.account_name,
            "azure_storage_account_key": getattr(self._service.credential, "account_key", None),
            "azure_storage_sas_key": token,
            "azure_storage_endpoint": endpoint.rstrip("/"),
            "allow_http": str(endpoint.startswith("http://")).lower(),
        }
        return {name: value for name, value in options.items() if value}

    def head(self, path: str) -> StoredObject:
        found = self._blob(path).get_blob_properties()
        if _is_folder(found):
            raise FileNotFoundError(path)
        return StoredObject(_info(path, found), found.etag)

    def list(self, prefix: str, *, deep: bool, limit: int | None = None) -> Iterator[FileInfo]:
        name, key = self.bucket_and_key(prefix)
        require(name, "the path names no container. Write azfs://ACCOUNT/CONTAINER/PATH")
        container = self._service.get_container_client(name)
        listing = container.list_blobs if deep else container.walk_blobs
        for found in islice(listing(key, include=["metadata"], results_per_page=limit), limit):
            if isinstance(found, BlobProperties) and not _is_folder(found):
                yield _info(prefix.removesuffix(key) + found.name, found)

    def get(self, path: str, span: Span | None) -> Current:
        part = (span.start, span.size) if span else ()
        found = self._blob(path).download_blob(*part, decompress=False)
        return Current(found.readall(), found.properties.etag)

    def put_if(self, path: str, old: Current | None, content: bytes) -> None:
        condition = {"etag": old.version, "match_condition": MatchConditions.IfNotModified} if old else {}
        self._blob(path).upload_blob(content, overwrite=bool(old), **condition)

    def upload(self, local_path: str, path: str) -> None:
        with open(local_path, "rb") as file:
            self._blob(path).upload_blob(file, overwrite=True)

    def copy(self, source: str, target: str) -> None:
        blob = self._blob(target)
        status = blob.start_copy_from_url(self._blob(source).url)["copy_status"]
        while status == "pending":
            time.sleep(0.5)
            status = blob.get_blob_properties().copy.status
        if status != "success":
            raise OSError(f"the copy to {target} ended as {status}")

    def remove(self, path: str) -> None:
        self._blob(path).delete_blob()

    def status_of(self, error: Exception) -> int | None:
        if isinstance(error, HttpResponseError):
            has_no_token = isinstance(error, ClientAuthenticationError) and not error.status_code
            is_unknown = has_no_token or getattr(error, "error_code", None) in _BAD_CREDENTIALS
            return 401 if is_unknown else error.status_code
        return 404 if isinstance(error, FileNotFoundError) else None

    def _blob(self, path: str) -> Any:
        return self._service.get_blob_client(*self.bucket_and_key(path))


def _account_and_host(root: str) -> tuple[str, str]:
    scheme, _, first = root.partition("://")
    if "@" in first:
        host = first.partition("@")[2].replace(".dfs.", ".blob.")
        return host.partition(".")[0], host
    account = first if scheme == "azfs" else os.environ.get("AZURE_STORAGE_ACCOUNT_NAME", "")
    return account, f"{account}.blob.core.windows.net"


def _credential(account: str, identity: str) -> Any:
    if key := os.environ.get("AZURE_STORAGE_ACCOUNT_KEY"):
        return {"account_name": account, "account_key": key} if account else key
    chosen = {"managed_identity_client_id": identity} if identity else {}
    return os.environ.get("AZURE_STORAGE_SAS_TOKEN") or DefaultAzureCredential(**chosen)


def _take_throttling_for_busy(response: Any) -> None:
    """The client tries a 503 again, but not the 429 of a gateway."""
    if response.http_response.status_code == 429:
        response.http_response.status_code = 503


def _is_folder(found: BlobProperties) -> bool:
    """An account with a hierarchical namespace shows each folder as an empty blob."""
    return str((found.metadata or {}).get("hdi_isfolder")).lower() == "true"


def _info(path: str, found: BlobProperties) -> FileInfo:
    return FileInfo(path, found.size, found.last_modified.timestamp())
