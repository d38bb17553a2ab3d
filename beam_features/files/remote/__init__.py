"""Files in an object store. The environment says where it is and who is asking, and so do Beam's pipeline options."""

import functools
import os
import sys
from typing import Any

from beam_features.errors import StorageError
from beam_features.files.remote.object_store import ObjectStore

_EXTRAS = {"s3": "aws", "gs": "gcp", "azfs": "azure", "az": "azure", "abfs": "azure", "abfss": "azure"}
_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_APPLICATION_", "STORAGE_EMULATOR_")


def store_of(path: str) -> ObjectStore:
    scheme, _, rest = path.partition("://")
    cloud = _EXTRAS.get(scheme)
    try:
        if cloud is None:
            from beam_features.files.remote.other import other_store

            return other_store(scheme)
        root = f"{scheme}://{rest.partition('/')[0]}" if cloud == "azure" else ""
        environment = tuple(pair for pair in os.environ.items() if pair[0].startswith(_VARIABLES))
        return _connect(cloud, root, tuple(pipeline_settings(cloud).items()), environment, os.getpid())
    except Exception as error:
        if isinstance(error, ImportError) and cloud:
            advice = f'pip install "beam-features[{cloud}]"'
            raise StorageError(f"{path}: {scheme}:// paths need an extra. Install it: {advice}") from error
        raise StorageError(f"{path}: cannot use {scheme}:// paths: {str(error).rstrip('.')}.") from error


def pipeline_settings(cloud: str) -> dict[str, Any]:
    """What Beam's options say to this cloud's client. A process that has not loaded Beam has none, and need not."""
    if "apache_beam" not in sys.modules:
        return {}
    from beam_features.files.remote.options import CurrentOptions, client_settings

    return client_settings(cloud, CurrentOptions())


@functools.cache
def _connect(cloud: str, root: str, settings: tuple[tuple[str, Any], ...], *_: object) -> ObjectStore:
    """A client takes long to make, so there is one for each process and for all that it is made from.

    None is ever dropped: a forked process that closed its parent's client would break the parent's connections.
    """
    if cloud == "aws":
        from beam_features.files.remote.s3 import S3Store

        return S3Store(dict(settings))
    if cloud == "gcp":
        from beam_features.files.remote.gcs import GcsStore

        return GcsStore(**dict(settings))
    from beam_features.files.remote.azure import AzureStore

    return AzureStore(root, **dict(settings))
