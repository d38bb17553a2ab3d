"""`s3://` against SeaweedFS, `gs://` against an emulator, and `azfs://` against Azurite."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import crc32c
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import beam_features as bf
from beam_features import files
from beam_features.batch.origin import Notations
from beam_features.cli import main
from beam_features.readers.csv import CsvReader
from beam_features.readers.parquet import ParquetReader
from beam_features.storage.panes import publish
from tests import main_job
from tests.beam.test_write_stream import stream
from tests.dataset.folders import numbered, write_folder
from tests.readers.reading import batches, splits_of
from tests.readers.test_which_files import lay_out, listed
from tests.running import pipeline
from tests.servers import S3_KEY, S3_SECRET, azure_connection
from tests.storage.jobs import Job, read
from tests.storage.test_panes import RECORDS, sealed

pytestmark = [pytest.mark.peers, pytest.mark.usefixtures("only_our_servers")]


def command(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_the_main_job_runs_in_two_processes(root, endpoints, monkeypatch):
    files.write_bytes(f"{root}/in/rows.csv", main_job.CSV.encode())
    # The keys reach the workers only as Beam's options.
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azure_connection(endpoints["azfs"], key="d3Jvbmc="))
    keys = {"s3_endpoint_url": endpoints["s3"], "s3_access_key_id": S3_KEY, "s3_secret_access_key": S3_SECRET}
    keys["azure_connection_string"] = azure_connection(endpoints["azfs"])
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


@pytest.mark.parametrize("scheme", ["s3", "azfs"])
def test_a_pass_over_a_file_fetches_each_byte_once(root, proxy, tmp_path):
    table = pa.table({name: np.random.default_rng(0).integers(0, 1 << 60, 200_000) for name in "abcd"})
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=50_000)
    pyarrow.csv.write_csv(table, tmp_path / "rows.csv")
    for kind, name in (ParquetReader, "rows.parquet"), (CsvReader, "rows.csv"):
        files.write_bytes(f"{root}/{name}", (tmp_path / name).read_bytes())
        reader = kind(f"{root}/{name}").with_split_bytes(3 << 20)
        (file,) = reader.match()
        splits = splits_of(reader, file)
        proxy.requests.clear()
        assert sum(len(rows) for split in splits for rows in reader.read(split, Notations())) == len(table)
        fetches = [sent.headers for sent in proxy.requests if sent.method == "GET"]
        ranges = [headers.get("range") or headers["x-ms-range"] for headers in fetches]
        asked = [int(last) + 1 - int(first) for first, last in (text[6:].split("-") for text in ranges)]
        assert 1 < len(splits) <= len(asked) <= len(splits) + 1
        assert sum(asked) == pytest.approx(file.size, abs=64 << 10)


@pytest.mark.parametrize("name", ["a b+c%2F%é😀", "a#1", "a?versionId=1&b=c", "a::b;c,'d'<e>{f}~$@", "*[x]"])
def test_a_key_is_taken_as_it_is(root, name):
    files.write_bytes(f"{root}/a", b"bystander")
    files.write_bytes(f"{root}/from/{name}", b"first")
    files.rename([(f"{root}/from/{name}", f"{root}/{name}")])
    assert files.swap(f"{root}/{name}", files.read_current(f"{root}/{name}"), b"second")
    assert files.read_bytes(f"{root}/{name}") == b"second"
    assert {file.path for file in files.walk(root).values()} == {f"{root}/a", f"{root}/{name}"}
    files.delete([f"{root}/{name}"])
    assert [files.read_bytes(file.path) for file in files.walk(root).values()] == [b"bystander"]


@pytest.mark.parametrize("scheme", ["s3"])
def test_a_large_object_is_copied_in_parts_by_the_store(root, proxy, monkeypatch):
    """S3 refuses one request for more than 5 GB. Here the threshold is lowered."""
    import s3fs.core

    assert s3fs.core.MANAGED_COPY_THRESHOLD < 5e9
    monkeypatch.setattr(s3fs.core, "MANAGED_COPY_THRESHOLD", 1 << 20)
    content = random.Random(0).randbytes(1 << 20) * 51
    files.write_bytes(f"{root}/a b", content)
    proxy.requests.clear()
    files.rename([(f"{root}/a b", f"{root}/b")])
    assert len([sent for sent in proxy.requests if "x-amz-copy-source-range" in sent.headers]) == 2
    assert "GET" not in {sent.method for sent in proxy.requests}
    assert files.checksum(f"{root}/b") == crc32c.crc32c(content)


def test_an_overwrite_takes_glob_characters_literally_and_keeps_foreign_files(root):
    folder, lookalike = f"{root}/day[1] *é%20", f"{root}/day1 xé%20"
    files.write_bytes(f"{folder}/_notes.txt", b"mine")
    Job("old", 3).run(folder)
    Job("far", 3).run(lookalike)
    staged = Job("new", 8).stage(folder)  # Two of its shards are files of no bytes.
    staged.run()
    staged.run()
    assert (read(folder), read(lookalike)) == (Job("new").records(), Job("far").records())
    assert [name for name in files.walk(folder) if name[0] == "_"] == [
        "_claim.json",
        "_index.json",
        "_manifest.json",
        "_notes.txt",
    ]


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


@pytest.mark.parametrize("scheme", ["s3", "azfs"])
@pytest.mark.parametrize("new", [b"new", b""])
def test_a_file_that_is_replaced_while_it_is_read_is_an_error(root, new):
    """The GCS emulator does not say which generation it sends."""
    files.write_bytes(f"{root}/replaced", b"old")
    with files.open_read(f"{root}/replaced") as file, pytest.raises(bf.StorageError, match="replaced while"):
        files.write_bytes(f"{root}/replaced", new)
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
