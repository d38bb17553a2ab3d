"""Between a table's way of naming and reaching files, and ours."""

import os
import re

from beam_features.files.remote import pipeline_settings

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


def delta_options(table: str) -> dict[str, str]:
    """deltalake reads the log with a client of its own, which must ask the same store as Beam's."""
    if not table.startswith("s3://"):
        return {}
    given = pipeline_settings("aws")
    options = {theirs: str(given[ours]) for ours, theirs in _S3_OPTIONS.items() if given.get(ours)}
    endpoint = options.get("aws_endpoint_url") or os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    if endpoint:
        options |= {"aws_endpoint_url": endpoint, "allow_http": str(endpoint.startswith("http://")).lower()}
    return options
