"""Between a table's way of naming and reaching files, and ours."""

import os
import re
from typing import TYPE_CHECKING, cast

from beam_features.files.remote import pipeline_settings, store_of

if TYPE_CHECKING:
    from beam_features.files.remote.azure import AzureStore

_S3_OPTIONS = {
    "endpoint_url": "aws_endpoint_url",
    "region_name": "aws_region",
    "aws_access_key_id": "aws_access_key_id",
    "aws_secret_access_key": "aws_secret_access_key",
    "aws_session_token": "aws_session_token",
}


def our_path(location: str) -> str:
    """Hadoop writes `file:/a` for `/a`, and `s3a://` for `s3://`. On Windows `file:///C:/a` is `C:/a`."""
    path = re.sub(r"^file:(?://)?(?:/(?=[A-Za-z]:/))?", "", location)
    return re.sub(r"^s3[an]://", "s3://", path)


def delta_address(table: str) -> tuple[str, dict[str, str]]:
    """The table's name and options for deltalake. It reads the log with its own client, which must ask our store."""
    if table.startswith(("azfs://", "az://", "abfs://", "abfss://")):
        store = cast("AzureStore", store_of(table))
        return "az://{}/{}".format(*store.bucket_and_key(table)), store.object_store_options()
    return table, _s3_options() if table.startswith("s3://") else {}


def _s3_options() -> dict[str, str]:
    given = pipeline_settings("aws")
    options = {theirs: str(given[ours]) for ours, theirs in _S3_OPTIONS.items() if given.get(ours)}
    endpoint = options.get("aws_endpoint_url") or os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    if endpoint:
        options |= {"aws_endpoint_url": endpoint, "allow_http": str(endpoint.startswith("http://")).lower()}
    return options
