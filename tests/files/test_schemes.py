import io
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import beam_features as bf
from beam_features import files
from beam_features.files.remote.ranges import RangeReader
from beam_features.files.spans import Span, expect
from tests.cli.jobs import JOB, call, write_job
from tests.files.in_memory import InMemory
from tests.storage.jobs import Job, read


def test_any_file_system_of_beams_can_hold_a_data_set_but_not_overwrite_it():
    Job("old", 3).run("memory://bucket/day[1]")
    with pytest.raises(bf.StorageError, match="without conditional writes"):
        Job("new", 1).run("memory://bucket/day[1]")
    assert read("memory://bucket/day[1]") == Job("old").records()


def test_hdfs_is_refused_by_name_before_a_job_starts(tmp_path):
    for text in JOB.replace("rows.csv", "hdfs://node/rows.csv"), JOB.replace("path: out", "path: hdfs://node/out"):
        assert "HDFS is not supported" in call("run", write_job(tmp_path, text), code=1).stderr
    with pytest.raises(bf.StorageError, match="HDFS is not supported"):
        bf.Dataset.open("hdfs://node/out")


def test_a_file_system_that_cannot_tell_a_folder_from_a_file_is_refused():
    class WithFolders(InMemory):
        scheme = classmethod(lambda _: "folders")

        def has_dirs(self):
            return True

    with pytest.raises(bf.StorageError, match=r"cannot use folders:// paths: .* is no object store"):
        bf.Dataset.open(f"{WithFolders.scheme()}://node/out")


def test_an_unknown_scheme_is_refused():
    with pytest.raises(bf.StorageError, match=r"s4://bucket/out: .* no such file system"):
        bf.Dataset.open("s4://bucket/out")


@pytest.mark.parametrize(
    ("scheme", "module", "client", "extra"),
    [("s3", "s3", "s3fs", "aws"), ("gs", "gcs", "gcsfs.core", "gcp"), ("abfss", "azure", "azure.core", "azure")],
)
def test_a_missing_extra_is_named(scheme, module, client, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, client, None)
    monkeypatch.delitem(sys.modules, f"beam_features.files.remote.{module}", raising=False)
    monkeypatch.setenv("AWS_NO_EARLIER_CLIENT", "1")
    with pytest.raises(bf.StorageError, match=rf'pip install "beam-features\[{extra}\]"'):
        files._store(f"{scheme}://bucket/file")


CONTENT = bytes(range(251)) * 4000
PLACES = st.integers(0, len(CONTENT) + 10)


@given(st.lists(st.tuples(PLACES, PLACES), max_size=6), st.lists(st.builds(Span, PLACES, PLACES), max_size=4), PLACES)
def test_reading_by_ranges_gives_what_a_file_gives_whatever_was_expected(reads, spans, held_bytes):
    file = io.BufferedReader(RangeReader(lambda start, end: CONTENT[start:end], len(CONTENT)))
    expect(file, spans, held_bytes)
    for start, size in reads:
        file.seek(start)
        assert file.read(size) == CONTENT[start : start + size]


def test_reading_straight_on_takes_few_requests_and_a_seek_a_small_one():
    asked = []
    file = io.BufferedReader(RangeReader(lambda start, end: asked.append(end - start) or bytes(end - start), 64 << 20))
    while file.read(1 << 16):
        pass
    file.seek(100)
    file.read(10)
    assert len(asked) < 10
    assert asked[-1] == 256 << 10


def test_spans_that_are_read_in_turns_are_fetched_once_within_the_memory_allowed():
    asked = []
    file = io.BufferedReader(RangeReader(lambda start, end: asked.append(end - start) or bytes(end - start), 64 << 20))
    spans = [Span(start, start + 8_000_000) for start in range(0, 32_000_000, 8_000_000)]
    expect(file, spans, 4_000_000)
    for offset in range(0, 8_000_000, 320_000):
        for span in spans:
            file.seek(span.start + offset)
            file.read(320_000)
    assert asked == [1_000_000] * 32
