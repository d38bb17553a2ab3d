"""The three object stores, each on loopback."""

import os
import uuid

import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.value_provider import RuntimeValueProvider

from tests.proxy import proxy_to
from tests.servers import azure_server, gcs_server, s3_server, variables_for

BUCKETS = {"s3": "s3://bkt", "gs": "gs://bkt", "azfs": "azfs://acct/bkt"}


@pytest.fixture(scope="session")
def endpoints(tool, tmp_path_factory):
    with (
        s3_server(tool("seaweedfs", "weed"), tmp_path_factory.mktemp("s3")) as s3,
        gcs_server(tool("production", "gcp-storage-emulator"), tmp_path_factory.mktemp("gcs")) as gs,
        azure_server(tool("azurite", "azurite-blob"), tmp_path_factory.mktemp("azure")) as azfs,
    ):
        yield {"s3": s3, "gs": gs, "azfs": azfs}


@pytest.fixture
def only_our_servers(monkeypatch, endpoints):
    """No test depends on an earlier pipeline's options, or can find the user's own accounts."""
    monkeypatch.setattr(FileSystems, "_pipeline_options", None)
    monkeypatch.setattr(RuntimeValueProvider, "runtime_options", None)
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_"))]:
        monkeypatch.delenv(name)
    for scheme, endpoint in endpoints.items():
        for name, value in variables_for(scheme, endpoint).items():
            monkeypatch.setenv(name, value)


@pytest.fixture(params=list(BUCKETS))
def scheme(request):
    return request.param


@pytest.fixture
def root(scheme, only_our_servers):
    """An empty folder in each store."""
    return f"{BUCKETS[scheme]}/{uuid.uuid4().hex}"


@pytest.fixture
def proxy(scheme, endpoints, only_our_servers, monkeypatch):
    """Stands between the client and the store of `root`."""
    with proxy_to(endpoints[scheme]) as proxy:
        for name, value in variables_for(scheme, proxy.endpoint).items():
            monkeypatch.setenv(name, value)
        yield proxy
