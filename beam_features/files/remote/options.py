"""Beam's options that say where a store is and who is asking, and how they reach every worker."""

import functools
from collections.abc import Callable
from typing import Any

from apache_beam.io.aws.clients.client_options import get_client_kwargs
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import (
    AwsOptions,
    AzureOptions,
    GoogleCloudOptions,
    HadoopFileSystemOptions,
    PipelineOptions,
    S3Options,
)
from apache_beam.options.value_provider import RuntimeValueProvider


class CurrentOptions:
    """The options of this process, as the key of a cache. Beam's own cannot be one."""

    def __init__(self) -> None:
        self.value: PipelineOptions | dict[str, Any] | None = (
            FileSystems._pipeline_options or RuntimeValueProvider.runtime_options
        )

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CurrentOptions) and other.value is self.value

    def view_as(self, kind: type[PipelineOptions]) -> Any:
        given = self.value
        return (given if isinstance(given, PipelineOptions) else PipelineOptions([], **given or {})).view_as(kind)


@functools.lru_cache(maxsize=8)
def client_settings(cloud: str, current: CurrentOptions) -> dict[str, Any]:
    """The arguments of that cloud's store. Each value can be hashed."""
    if cloud == "aws":
        s3 = current.view_as(S3Options)
        settings = get_client_kwargs(s3, S3Options) | {"api_version": s3.s3_api_version}
    elif cloud == "gcp":
        google = current.view_as(GoogleCloudOptions)
        audit = {"x-goog-custom-audit-job": google.job_name} if google.job_name else {}
        settings = {
            "impersonated": google.impersonate_service_account,
            "scopes": tuple(google.gcp_oauth_scopes),
            "headers": tuple((audit | (google.gcs_custom_audit_entries or {})).items()),
        }
    else:
        azure = current.view_as(AzureOptions)
        settings = {
            "connection_string": azure.azure_connection_string,
            "endpoint": azure.blob_service_endpoint,
            "identity": azure.azure_managed_identity_client_id,
        }
    return {name: value for name, value in settings.items() if value is not None}


class StoreOptions:
    """Pickled with a step, it takes the launcher's options for stores to a worker that has none.

    Beam's worker pool gives no options to workers outside a container. They would ask Amazon for the files of a job
    that names another endpoint.
    """

    def __reduce__(self) -> tuple[Callable[[dict[str, Any]], "StoreOptions"], tuple[dict[str, Any]]]:
        return _arrive, (_for_stores(CurrentOptions()),)


def _arrive(launchers: dict[str, Any]) -> StoreOptions:
    if launchers and not _for_stores(CurrentOptions()):
        FileSystems.set_options(PipelineOptions([], **launchers))
    return StoreOptions()


@functools.lru_cache(maxsize=1)
def _for_stores(current: CurrentOptions) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for kind in AwsOptions, S3Options, AzureOptions, HadoopFileSystemOptions:
        given |= current.view_as(kind).get_all_options(drop_default=True, current_only=True)
    return given
