"""Who is asking, where that is said, and what a refusal says."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

import beam_features as bf
from beam_features import files
from beam_features.files.remote import store_of
from beam_features.readers.tables.delta import DeltaReader
from tests import main_job
from tests.files.test_remote import command
from tests.readers.reading import records
from tests.servers import AZURE_KEY, S3_KEY, S3_SECRET, azure_connection
from tests.storage.jobs import Job, read

pytestmark = [pytest.mark.peers, pytest.mark.usefixtures("only_our_servers")]
ON_S3 = pytest.mark.parametrize("scheme", ["s3"])
ON_AZURE = pytest.mark.parametrize("scheme", ["azfs"])


def policy_on(*folders, absent=lambda key: False):
    """As IAM has it for `Resource: bkt/FOLDER/*` and `s3:prefix: FOLDER/*`."""
    allowed = tuple(f"{folder.removeprefix('s3://bkt/')}/" for folder in folders)

    def fault(request):
        key = request.path.removeprefix("/bkt").removeprefix("/")
        is_allowed = (key or request.query.get("prefix", "")).startswith(allowed)
        return None if is_allowed and not (request.method in ("GET", "HEAD") and key and absent(key)) else 403

    return fault


@ON_S3
def test_a_policy_on_the_folders_alone_is_enough(root, proxy, tmp_path):
    files.write_bytes(f"{root}/in/rows.csv", main_job.CSV.encode())
    proxy.fault = policy_on(f"{root}/in", f"{root}/out", f"{root}/summaries")
    job = main_job.JOB_FILE.replace("input: {", "input: {format: csv, ")
    (tmp_path / "job.yaml").write_text(f"{job}fit: {{summaries: {root}/summaries, period: '1'}}")
    for source in "in", "in/*.csv":
        command("run", str(tmp_path / "job.yaml"), f"--input={root}/{source}", f"--output={root}/out", "--overwrite")
    assert main_job.records_in(f"{root}/out") == main_job.EXPECTED
    assert bf.FittedSpec.load(f"{root}/out").feature_names == ["id", "size", "colour"]
    assert "600" in command("verify", f"{root}/out")


@ON_S3
def test_a_missing_key_that_is_refused_is_missing_and_one_that_is_there_is_refused(root, proxy):
    files.write_bytes(f"{root}/secret", b"x")
    proxy.fault = policy_on(root, absent=lambda key: True)
    assert files.stat(f"{root}/sec") is None
    assert files.read_current(f"{root}/other") is None
    for ask in files.stat, files.read_current, files.read_bytes:
        with pytest.raises(bf.StorageError, match=r"access was refused .*s3:GetObject"):
            ask(f"{root}/secret")


@ON_S3
def test_a_path_outside_the_policy_blames_the_policy_and_not_the_key(root, proxy):
    proxy.fault = policy_on(f"{root}/mine")
    said = command("inspect", f"{root}/theirs", status=1)
    assert "s3:ListBucket" in said
    assert "AWS_ACCESS_KEY_ID" not in said


@pytest.mark.parametrize(("key", "secret"), [(S3_KEY, "wrong"), ("wrong", S3_SECRET), ("", "")])
def test_wrong_or_missing_keys_are_blamed_and_not_taken_for_an_empty_folder(key, secret, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    for ask in files.walk, files.stat:
        with pytest.raises(bf.StorageError, match=r"access was refused .* AWS_ACCESS_KEY_ID"):
            ask("s3://bkt/out")


@pytest.mark.parametrize("scheme", ["gs"])
@pytest.mark.parametrize(("status", "advice"), [(401, "gcloud"), (403, "storage.objects.list")])
def test_a_refusal_by_gcs_is_not_taken_for_an_empty_folder(root, proxy, status, advice, caplog):
    proxy.fault = lambda _: status
    with pytest.raises(bf.StorageError, match=f"cannot list: access was refused .*{advice}"):
        files.walk(root)
    assert "Traceback" not in caplog.text


class TokenService(BaseHTTPRequestHandler):
    """Answers AWS's AssumeRole with the test server's keys."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            f"<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{S3_KEY}</AccessKeyId>"
            f"<SecretAccessKey>{S3_SECRET}</SecretAccessKey><SessionToken/><Expiration>2999-01-01T00:00:00Z"
            "</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>".encode()
        )


@ON_S3
@pytest.mark.parametrize("profile", ["keys", "role"])
def test_a_profile_gives_keys_or_a_role(root, profile, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        f"[profile keys]\naws_access_key_id={S3_KEY}\naws_secret_access_key={S3_SECRET}\n"
        "[profile other]\naws_access_key_id=other\naws_secret_access_key=other\n"
        "[profile role]\nrole_arn=arn:aws:iam::123456789012:role/features\nsource_profile=other\nregion=us-east-1\n"
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", profile)
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenService) as service:
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", f"http://127.0.0.1:{service.server_port}")
        files.write_bytes(f"{root}/a", b"x")
        assert files.read_bytes(f"{root}/a") == b"x"
        service.shutdown()


@ON_S3
@pytest.mark.parametrize("prefix", ["s3", "aws"])
def test_beams_options_come_before_the_environment(root, prefix, proxy, endpoints, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoints["gs"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    given = {"endpoint_url": proxy.endpoint, "access_key_id": S3_KEY, "secret_access_key": S3_SECRET}
    given["region_name"] = "eu-west-3"
    FileSystems.set_options(PipelineOptions([f"--{prefix}_{name}={value}" for name, value in given.items()]))
    files.write_bytes(f"{root}/a", b"x")
    assert "/eu-west-3/s3/" in proxy.requests[-1].headers["authorization"]


def test_googles_default_credentials_are_found_and_may_impersonate(tmp_path, monkeypatch):
    """Making a client asks for no token."""
    user = {"type": "authorized_user", "client_id": "me", "client_secret": "s", "refresh_token": "r"}
    (tmp_path / "user.json").write_text(json.dumps(user))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "user.json"))
    assert store_of("gs://bkt").system.credentials.credentials is None  # An emulator is sent none.
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    assert store_of("gs://bkt").system.credentials.credentials.client_id == "me"
    FileSystems.set_options(PipelineOptions(["--impersonate_service_account=between@example.com,job@example.com"]))
    found = store_of("gs://bkt").system.credentials.credentials
    assert (found.service_account_email, found._delegates) == ("job@example.com", ["between@example.com"])
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    with pytest.raises(bf.StorageError, match=r"absent\.json was not found"):
        store_of("gs://bkt")


@ON_AZURE
@pytest.mark.parametrize("container", ["az://bkt", "abfs://bkt", "abfss://bkt@acct.dfs.core.windows.net"])
def test_each_spelling_of_azure_leads_to_the_same_blobs(root, container):
    spelled = root.replace("azfs://acct/bkt", container)
    Job("new").run(spelled)
    assert read(root) == read(spelled) == Job("new").records()


@ON_AZURE
def test_azure_takes_an_endpoint_with_a_key_and_blames_a_wrong_key(root, endpoints, monkeypatch):
    files.write_bytes(f"{root}/a", b"x")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azure_connection(endpoints["azfs"], key="d3Jvbmc="))
    with pytest.raises(bf.StorageError, match=r"access was refused .* AZURE_STORAGE_ACCOUNT_KEY"):
        files.stat(f"{root}/a")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", AZURE_KEY)
    FileSystems.set_options(PipelineOptions([f"--blob_service_endpoint={endpoints['azfs']}/acct"]))
    assert files.read_bytes(f"{root}/a") == b"x"


@ON_AZURE
def test_deltalake_reads_the_log_from_the_same_account(root, tmp_path):
    pytest.importorskip("deltalake").write_deltalake(tmp_path, pa.table({"n": [1, 2]}))
    for name, file in files.walk(str(tmp_path)).items():
        files.write_bytes(f"{root}/{name}", files.read_bytes(file.path))
    assert records(DeltaReader(root)) == [{"n": 1}, {"n": 2}]


def test_a_path_in_another_account_than_the_connection_strings_is_refused():
    with pytest.raises(bf.StorageError, match=r"the path is in the account other, but .* is for acct"):
        files.write_bytes("azfs://other/bkt/a", b"x")


@ON_AZURE
def test_a_folder_of_a_hierarchical_account_is_no_file(root):
    files.write_bytes(f"{root}/day/a", b"x")
    store_of(root)._blob(f"{root}/day").upload_blob(b"", metadata={"hdi_isfolder": "true"})
    assert files.stat(f"{root}/day") is None
    assert list(files.walk(root)) == ["day/a"]
