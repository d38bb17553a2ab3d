"""Servers on loopback, which a test starts and stops."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress

S3_KEY = "test"
S3_SECRET = "testtest"
AZURE_KEY = "dGVzdHRlc3Q="  # "testtest"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


@contextmanager
def serving(command, port, log_path=None, **options):
    """Gives the server's process once the port answers. Afterwards it ends the server and its children."""

    def answers():
        assert server.poll() is None, log.seek(0) or log.read().decode()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with open(log_path, "w+b") if log_path else tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **options)
        try:
            eventually(answers)
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


@contextmanager
def s3_server(weed, folder):
    """SeaweedFS with the bucket `bkt`. Gives its address."""
    import boto3
    from botocore.exceptions import ClientError

    identity = {"name": "test", "credentials": [{"accessKey": S3_KEY, "secretKey": S3_SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = free_ports(len(flags))
    command = [weed, "server", "-dir=.", "-ip=127.0.0.1", "-s3", "-s3.config=s3.json"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
    command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
    with serving([*command, *map("-{}={}".format, flags, ports)], ports[0], cwd=folder):
        endpoint = f"http://127.0.0.1:{ports[0]}"
        client = boto3.client(
            "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id=S3_KEY, aws_secret_access_key=S3_SECRET
        )
        client.create_bucket(Bucket="bkt")

        def takes_files():
            with suppress(ClientError):
                return client.put_object(Bucket="bkt", Key="ready", Body=b"yes")

        eventually(takes_files)
        yield endpoint


@contextmanager
def gcs_server(emulator, folder):
    """gcp-storage-emulator with the bucket `bkt`. Gives its address."""
    (port,) = free_ports(1)
    command = [emulator, "start", "--host=127.0.0.1", f"--port={port}", "--in-memory", "--default-bucket=bkt"]
    with serving(command, port, cwd=folder):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def azure_server(azurite, folder):
    """Azurite with the account `acct` and its container `bkt`. Gives its address."""
    from azure.storage.blob import BlobServiceClient

    (port,) = free_ports(1)
    command = [azurite, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--inMemoryPersistence", "--silent"]
    command += ["--disableTelemetry", "--skipApiVersionCheck"]
    with serving(command, port, cwd=folder, env=os.environ | {"AZURITE_ACCOUNTS": f"acct:{AZURE_KEY}"}):
        endpoint = f"http://127.0.0.1:{port}"
        BlobServiceClient.from_connection_string(azure_connection(endpoint)).create_container("bkt")
        yield endpoint


def azure_connection(endpoint, key=AZURE_KEY):
    return f"DefaultEndpointsProtocol=http;AccountName=acct;AccountKey={key};BlobEndpoint={endpoint}/acct"


def variables_for(scheme, endpoint):
    """The environment that leads a client to one of these servers, and to no account of the user's."""
    if scheme == "gs":
        return {"STORAGE_EMULATOR_HOST": endpoint}
    if scheme == "azfs":
        return {"AZURE_STORAGE_CONNECTION_STRING": azure_connection(endpoint)}
    keys = {"AWS_ACCESS_KEY_ID": S3_KEY, "AWS_SECRET_ACCESS_KEY": S3_SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    return keys | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
