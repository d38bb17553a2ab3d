"""A store can be reached only with Beam's options, so `run` checks its files later than local ones."""

import io
import json

import pytest
from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.filesystems import FileSystems
from apache_beam.io.localfilesystem import LocalFileSystem

from tests.cli.jobs import JOB, ROWS, call, records, write_job

OBJECTS = {}


class _Upload(io.BytesIO):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def close(self):
        if not self.closed:
            OBJECTS[self.path] = self.getvalue()
        super().close()


class Shelf(LocalFileSystem):
    """A store in memory that wants a key, as S3 does."""

    def __init__(self, pipeline_options):
        assert pipeline_options.get_all_options()["s3_access_key_id"] == "test"

    @classmethod
    def scheme(cls):
        return "shelf"

    def has_dirs(self):
        return False

    def _list(self, prefix):
        return [self.metadata(path) for path in OBJECTS if path.startswith(prefix)]

    def exists(self, path):
        return path in OBJECTS

    def metadata(self, path):
        return FileMetadata(path, len(OBJECTS[path]), 0.0)

    def open(self, path, **_):
        return io.BytesIO(OBJECTS[path])

    def create(self, path, **_):
        return _Upload(path)

    def copy(self, sources, targets):
        OBJECTS.update({target: OBJECTS[source] for source, target in zip(sources, targets, strict=True)})

    def delete(self, paths):
        for path in paths:
            del OBJECTS[path]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(FileSystems, "_pipeline_options", None)
    OBJECTS["shelf://b/rows.csv"] = ROWS.encode()

    def run(text, code=0):
        file = write_job(tmp_path, text.replace("path: ", "path: shelf://b/"))
        return json.loads(call("run", file, "--json", "--s3_access_key_id", "test", code=code).stdout)

    yield run
    OBJECTS.clear()


def test_a_job_on_a_store_is_checked_written_and_then_skipped(run):
    assert "job.yaml, line 5: " in run(JOB.replace("column: x", "column: y"), code=3)["error"]
    assert run(JOB)["rows"] == {"read": 3, "written": 3, "set_aside": 0}
    assert [record["label"] for record in records("shelf://b/out")] == [[1], [0], [0]]
    assert run(JOB + "  if_exists: skip\n")["status"] == "skipped"
    assert "already holds a data set" in run(JOB, code=4)["error"]
