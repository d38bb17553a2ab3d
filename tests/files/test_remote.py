"""`s3://` against SeaweedFS and `gs://` against an emulator."""

import json
import os
import random
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.value_provider import RuntimeValueProvider
from click.testing import CliRunner

import beam_features as bf
from beam_features import files
from beam_features.batch.origin import Notations
from beam_features.cli import main
from beam_features.readers.csv import CsvReader
from beam_features.readers.parquet import ParquetReader
from beam_features.storage.commit import commit
from beam_features.storage.panes import publish
from tests import main_job
from tests.beam.test_write_stream import stream
from tests.dataset.folders import numbered, write_folder
from tests.readers.reading import batches, splits_of
from tests.readers.test_which_files import lay_out, listed
from tests.running import pipeline
from tests.servers import S3_KEY, S3_SECRET, free_ports, serving
from tests.storage.jobs import Job, read
from tests.storage.test_panes import RECORDS, sealed

pytestmark = pytest.mark.peers


@pytest.fixture(scope="module")
def gcs_endpoint(tool, tmp_path_factory):
    (port,) = free_ports(1)
    command = [tool("production", "gcp-storage-emulator"), "start", "--host=127.0.0.1", f"--port={port}"]
    with serving([*command, "--in-memory", "--default-bucket=bkt"], port, cwd=tmp_path_factory.mktemp("gcs")):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(autouse=True)
def only_our_servers(monkeypatch, s3_endpoint, gcs_endpoint):
    """No test depends on an earlier pipeline's options, or can find the user's own accounts."""
    monkeypatch.setattr(FileSystems, "_pipeline_options", None)
    monkeypatch.setattr(RuntimeValueProvider, "runtime_options", None)
    for name in [name for name in os.environ if name.startswith("AWS_") and name != "AWS_EC2_METADATA_DISABLED"]:
        monkeypatch.delenv(name)
    environment = {"AWS_ENDPOINT_URL": s3_endpoint, "AWS_ACCESS_KEY_ID": S3_KEY, "AWS_SECRET_ACCESS_KEY": S3_SECRET}
    environment |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    for name, value in (environment | {"STORAGE_EMULATOR_HOST": gcs_endpoint}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=["s3", "gs"])
def root(request):
    return f"{request.param}://bkt/{uuid.uuid4().hex}"


def command(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_the_main_job_runs_in_two_processes(root, s3_endpoint, monkeypatch):
    files.write_bytes(f"{root}/in/rows.csv", main_job.CSV.encode())
    # The keys reach the workers only as Beam's options.
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    keys = {"s3_endpoint_url": s3_endpoint, "s3_access_key_id": S3_KEY, "s3_secret_access_key": S3_SECRET}
    with pipeline(2, direct_running_mode="multi_processing", **keys) as p:
        main_job.attach(p, f"{root}/in/*.csv", f"{root}/out", summaries=f"{root}/summaries", period="day-1")
    assert main_job.records_in(f"{root}/out") == main_job.EXPECTED
    assert not files.walk(f"{root}/out/_staging")
    assert "day-1.json" in files.walk(f"{root}/summaries")
    assert bf.FittedSpec.load(f"{root}/out").feature_names == ["id", "size", "colour"]


def test_the_commands_take_remote_paths(root, tmp_path):
    files.write_bytes(f"{root}/in/rows.csv", main_job.CSV.encode())
    files.write_bytes(f"{root}/jobs/job.yaml", main_job.JOB_FILE.encode())
    assert "colour" in command("init", f"{root}/in/rows.csv")
    command("check", f"{root}/jobs/job.yaml")
    command("run", f"{root}/jobs/job.yaml")
    assert "already holds a data set" in command("run", f"{root}/jobs/job.yaml", status=4)
    command("run", f"{root}/jobs/job.yaml", f"--settings={root}/out", f"--output={root}/again")
    assert json.loads(command("cat", f"{root}/again", "--limit=1")) == main_job.EXPECTED[0]
    assert "600" in command("inspect", f"{root}/out")
    assert "600" in command("verify", f"{root}/out")
    command("convert", f"{root}/out", f"{root}/one.rec")
    assert list(bf.Dataset.open(f"{root}/one.rec")) == list(bf.Dataset.open(f"{root}/out"))
    command("diff", f"{root}/out", f"{root}/again")


def test_parquet_is_read_by_seeking(root):
    with files.create(f"{root}/rows.parquet") as file:
        pq.write_table(pa.table({"id": range(100_000)}), file, row_group_size=30_000)
    found = batches(ParquetReader(f"{root}/*.parquet"))
    assert [number for batch in found for number in batch.column("id").to_pylist()] == list(range(100_000))


def test_a_pass_over_a_file_on_s3_fetches_each_byte_once(tmp_path):
    table = pa.table({name: np.random.default_rng(0).integers(0, 1 << 60, 200_000) for name in "abcd"})
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=50_000)
    pyarrow.csv.write_csv(table, tmp_path / "rows.csv")
    asked = []

    def count(params, **_):
        first, last = params["Range"].removeprefix("bytes=").split("-")
        asked.append(int(last) + 1 - int(first))

    for kind, name in (ParquetReader, "rows.parquet"), (CsvReader, "rows.csv"):
        files.write_bytes(f"s3://bkt/{name}", (tmp_path / name).read_bytes())
        reader = kind(f"s3://bkt/{name}").with_split_bytes(3 << 20)
        (file,) = reader.match()
        splits = splits_of(reader, file)
        files._store(file.path)._client.meta.events.register("provide-client-params.s3.GetObject", count)
        asked.clear()
        assert sum(len(rows) for split in splits for rows in reader.read(split, Notations())) == len(table)
        assert 1 < len(splits) <= len(asked) <= len(splits) + 1
        assert sum(asked) == pytest.approx(file.size, abs=64 << 10)
        files._store(file.path)._client.meta.events.unregister("provide-client-params.s3.GetObject", count)


def test_an_overwrite_takes_glob_characters_literally_and_keeps_foreign_files(root):
    folder, lookalike = f"{root}/day[1] *é%20", f"{root}/day1 xé%20"
    files.write_bytes(f"{folder}/_notes.txt", b"mine")
    Job("old", 3).run(folder)
    Job("far", 3).run(lookalike)
    staged = Job("new", 8).stage(folder)  # Two of its shards are files of no bytes.
    commit(*staged)
    commit(*staged)
    assert (read(folder), read(lookalike)) == (Job("new").records(), Job("far").records())
    assert [name for name in files.walk(folder) if name[0] == "_"] == ["_index.json", "_manifest.json", "_notes.txt"]


def test_globs_match_what_they_match_on_a_disk(root, tmp_path):
    for name in ["a.csv", "ab.csv", "a[1].csv", ".hidden.csv", "d/a.csv", "d/e/a.csv", "d/.f/a.csv", "dd/a.txt"]:
        for folder in root, str(tmp_path):
            files.write_bytes(f"{folder}/{name}", b"x")
    for pattern in ["a", "d", "a.csv", "a[1].csv", "a[[]1].csv", "a?.csv", "*.csv", "*/a.*", "**/*.csv", "d/**", ".h*"]:
        remote, local = ([f.path[len(at) :] for f in files.match(f"{at}/{pattern}")] for at in (root, str(tmp_path)))
        assert remote == local, pattern
    assert list(files.walk(f"{root}/d")) == [".f/a.csv", "a.csv", "e/a.csv"]
    assert files.stat(f"{root}/d/a.csv") == files.walk(root)["d/a.csv"]


def test_a_large_file_is_read_from_any_place(root):
    content = random.Random(0).randbytes(9 << 20)
    files.write_bytes(f"{root}/draft", content)
    files.rename([(f"{root}/draft", f"{root}/large")])
    with files.open_read(f"{root}/large") as file:
        for start, size in [(5_000_000, 10), (3, 700_000), (len(content) - 5, 10), (len(content) + 5, 10), (0, -1)]:
            file.seek(start)
            assert file.read(size) == content[start:][: size if size > 0 else None]


def test_a_file_that_is_replaced_while_it_is_read_is_an_error():
    """On S3 only: the GCS emulator ignores the condition."""
    files.write_bytes("s3://bkt/replaced", b"old")
    with files.open_read("s3://bkt/replaced") as file, pytest.raises(bf.StorageError, match="replaced while"):
        files.write_bytes("s3://bkt/replaced", b"new")
        file.read()


def test_a_failed_write_publishes_nothing(root):
    with pytest.raises(KeyError), files.create(f"{root}/half.gz") as file:
        file.write(b"half")
        raise KeyError
    assert not files.walk(root)


def test_a_missing_object_or_bucket_is_named(root):
    with pytest.raises(bf.StorageError, match=f"{root}/gone: cannot read: there is no such object"):
        files.read_bytes(f"{root}/gone")
    assert "no record file or data set is there" in command("cat", f"{root}/gone", status=1)
    assert "there is no such bucket" in command("cat", root.replace("bkt", "missing"), status=1)


@pytest.mark.parametrize("secret", ["wrong", None])
def test_refused_or_missing_keys_are_not_taken_for_an_empty_folder(secret, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret or "")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", S3_KEY if secret else "")
    with pytest.raises(bf.StorageError, match=r"cannot list: access was refused .* AWS_ACCESS_KEY_ID"):
        files.walk("s3://bkt/out")
    assert "access was refused" in command("inspect", "s3://bkt/out", status=1)


def test_a_refusal_by_gcs_is_not_taken_for_an_empty_folder(monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(bf.StorageError, match=r"cannot list: access was refused .*gcloud"):
            files.walk("gs://bkt/out")
        server.shutdown()


def test_a_stream_is_written_to_a_store_and_serves_from_shared_settings(root):
    fitted = bf.FeatureSpec().required("word", bf.Vocabulary()).fit([{"word": f"w{n:05d}"} for n in range(5000)])
    with pipeline(streaming=True) as p:
        rows = stream(p, (1, {"word": "w00007"}), 30, (2, {"word": "w00008"}), (31, {"word": "w00009"}))
        _ = rows | bf.ExtractFeatures(settings=fitted) | bf.SaveAsTfExampleFile(root)
    assert main_job.records_in(root) == [{"word": [7]}, {"word": [8]}, {"word": [9]}]
    assert bf.FittedSpec.load(root).to_json() == fitted.to_json()
    assert len([name for name in files.walk(root) if name.startswith("_")]) == 1
    assert "OK. Records: 3" in command("verify", root)


def test_attempts_to_commit_one_pane_at_once_all_succeed(root):
    for number in range(5):
        pane = sealed(f"{root}/{number}")
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(publish, [pane] * 3))
        assert list(bf.Dataset.open(f"{root}/{number}")) == RECORDS
        assert len(files.walk(f"{root}/{number}")) == 5


def test_the_same_files_count_as_on_a_disk(root, tmp_path):
    names = ["a.csv", "b.csv/part-0", "b.csv/_SUCCESS", "at=12%3A30/c.csv", "_temporary/0/a.csv", "README.md"]
    lay_out(tmp_path, *names)
    for name in names:
        files.write_bytes(f"{root}/{name}", (tmp_path / name).read_bytes())
    for path in "", "*", "*.csv", "**/*.csv", "at=*":
        assert listed(root, path) == listed(tmp_path, path)
    assert batches(CsvReader(f"{root}/at=*"))[0].to_records() == [{"x": "1", "at": "12:30"}]


def test_global_batches_and_windows_are_read_from_a_store_by_forked_workers(root, tmp_path):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed; run `make peers`")
    name = "w_pane-0000_0123456789ab"
    local = write_folder(tmp_path, [numbered(150), numbered(300)[150:]], window="w_pane-0000")
    for file in local.iterdir():
        files.write_bytes(f"{root}/{name}/{file.name}", file.read_bytes())
    [(_, remote)] = bf.Dataset.follow(root, idle_seconds=0)
    expected = [batch["id"].tolist() for batch in bf.Dataset.open(local).global_batches(64).parse()]
    steps = remote.global_batches(64).parse().to_torch()
    for workers in 0, 2:
        loader = torch.utils.data.DataLoader(steps, batch_size=None, num_workers=workers, timeout=60 * bool(workers))
        assert [batch["id"].tolist() for batch in loader] == expected
