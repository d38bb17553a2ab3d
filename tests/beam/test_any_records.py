"""Saving bytes of any content and size."""

from pathlib import Path

import apache_beam as beam
import pytest

import beam_features as bf
from beam_features.records import scanning
from beam_features.records.damage import DamagePolicy
from beam_features.storage.opening import open_path
from tests.beam.test_write_stream import stream
from tests.cli.test_record_commands import run
from tests.running import collect, manifest, payloads_in, pipeline, records_of, shards_in

RECORDS = [b"", b"\xff not a message", b"\x12\x00", bytes(5000)]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("records")
    with pipeline() as p:
        records_of(p, RECORDS) | bf.SaveAsTFRecord(root / "tfrecord", num_shards=2)
    with pipeline(streaming=True) as p:
        stream(p, (1, RECORDS[1]), (12, RECORDS[3])) | bf.SaveAsTFRecord(root / "stream", compression="none")
    run("convert", root / "tfrecord", root / "recordio", "--format", "recordio")
    return root


def test_any_bytes_are_written_as_they_are_and_nothing_describes_them(root):
    assert [payload for shard in shards_in(root / "tfrecord") for payload in payloads_in(shard)] == RECORDS
    assert list(bf.Dataset.open(root / "stream")) == RECORDS[1::2]
    assert [file["name"] for file in manifest(root / "tfrecord")["files"]] == ["_index.json"]


@pytest.mark.parametrize("name", ["tfrecord", "recordio", "stream", "tfrecord/part-00001-*"])
def test_the_manifest_raises_the_default_limit_but_not_one_that_was_set(root, name, monkeypatch):
    monkeypatch.setattr(scanning, "MAX_RECORD_BYTES", 100)
    opened = open_path(root / name)
    assert list(opened.read(DamagePolicy(max_record_bytes=100)))[-1][-1].as_py() == RECORDS[3]
    with pytest.raises(bf.FormatError, match="more than 101 bytes"):
        list(opened.read(DamagePolicy(max_record_bytes=101)))


def test_a_manifest_vouches_only_for_its_own_shards(root, tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "MAX_RECORD_BYTES", 100)
    assert manifest(root / "tfrecord")["largest_record"] == 5000
    (tmp_path / "_manifest.json").write_bytes((root / "tfrecord/_manifest.json").read_bytes())
    (tmp_path / "other.gz").write_bytes(shards_in(root / "tfrecord")[1].read_bytes())
    with pytest.raises(bf.FormatError, match="more than 100 bytes"):
        list(bf.tfrecord.TFRecordReader(tmp_path / "other.gz", max_record_bytes=100))


@pytest.mark.peers
def test_every_reader_takes_a_record_of_over_128_mib(tmp_path):
    size = (128 << 20) + 1
    example = bf.Example(features={"feature": {"id": {"int64_list": {"value": [7]}}}})
    example.features.feature["video"].bytes_list.value.append(bytes(size))
    path = tmp_path / "in.bin"
    path.write_bytes(example.SerializeToString())
    folder = tmp_path / "large"
    with pipeline() as p:
        p | beam.Create([path]) | beam.Map(Path.read_bytes) | bf.SaveAsTfExampleFile(folder)
    assert run("verify", folder).startswith("OK. Records: 1")
    assert [len(row["video"].item()) for row in bf.Dataset.open(folder).shuffle_blocks(1).parse()] == [size]
    assert [len(record) for record in bf.tfrecord.TFRecordReader(shards_in(folder)[0])] == [example.ByteSize()]
    with pipeline() as p:
        rows = collect((p | bf.ReadTfExamples(folder, columns=["id"])).rows)
    assert rows() == [{"id": 7}]
