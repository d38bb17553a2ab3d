import json
import random
import struct
import subprocess

import numpy as np
import pytest

import beam_features as bf
from beam_features.records.recordio import MXIndexedRecordIO, MXRecordIO
from beam_features.records.recordio_header import IRHeader, pack, unpack

MAGIC = bytes.fromhex("0a23d7ce")


def part(flag, data):
    return MAGIC + struct.pack("<I", flag << 29 | len(data)) + data + bytes(-len(data) % 4)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "a.rec").write_bytes(content)
        with MXRecordIO(tmp_path / "a.rec", "r", **options) as reader:
            return list(reader)

    return read


@pytest.fixture
def golden(shared):
    return json.loads((shared / "formats/files/golden.json").read_text())["files"]


def test_mxnets_files_are_read_and_written_byte_for_byte(shared, golden, tmp_path):
    for name, file in golden.items():
        paths = [shared / "formats/files" / file["index"], shared / "formats/files" / name]
        key_type = {"int": int, "str": str}[file["key_type"]]
        records = {record["key"]: bytes.fromhex(record["payload"]) for record in file["records"]}
        with MXIndexedRecordIO(*paths, "r", key_type) as reader:
            assert (reader.keys, list(reader), reader.read()) == (list(records), list(records.values()), None)
            assert {key: reader.read_idx(key) for key in reversed(records)} == records
        with MXIndexedRecordIO(tmp_path / "idx", tmp_path / "rec", "w", key_type) as writer:
            for key, record in records.items():
                writer.write_idx(key, record)
        assert [(tmp_path / name).read_bytes() for name in ("idx", "rec")] == [path.read_bytes() for path in paths]


def test_headers_are_packed_and_unpacked_as_by_mxnet(golden):
    for record in golden["golden_header.rec"]["records"]:
        *given, body = record["pack_input"].values()
        assert pack(IRHeader(*given), bytes.fromhex(body)).hex() == record["payload"]
        header, body = unpack(bytes.fromhex(record["payload"]))
        assert {**header._asdict(), "label": np.array(header.label).tolist(), "body": body.hex()} == record["unpacked"]


@pytest.mark.parametrize("label", [25130987, np.int64(25130987), [0.5, 25130987], np.array([25130987]), 1e40, 10**400])
@pytest.mark.parametrize("dialect", ["python", "scala"])
def test_a_label_that_float32_would_change_is_refused(label, dialect):
    with pytest.raises(bf.UsageError, match="float32"):
        pack(IRHeader(0, label, 0, 0), b"", dialect=dialect)


def test_the_scala_dialect_is_big_endian_with_a_java_string():
    assert pack((0, [1.5], 7, 0), "hi", dialect="scala") == bytes.fromhex(
        "00000001 3fc00000 00000007 00000000 0002 6869"
    )
    packed = pack((0, 2, -1, 3), "\0é\U0001f600", dialect="scala")
    assert packed.endswith(bytes.fromhex("000a c080 c3a9 eda0bd edb880"))
    header, body = unpack(packed, dialect="scala")
    assert (header.label.tolist(), header.id, header.id2, body) == ([2], -1, 3, "\0é\U0001f600")


@pytest.mark.parametrize("dialect", ["python", "scala"])
@pytest.mark.parametrize("payload", [b"short", b"\x7f" * 30])
def test_a_header_that_claims_more_than_there_is_is_an_error(payload, dialect):
    with pytest.raises(bf.FormatError, match="IRHeader"):
        unpack(payload, dialect=dialect)


@pytest.mark.parametrize(
    "tail",
    [
        part(0, b"abcde")[:5],
        part(0, b"abcde")[:-1],
        bytes(8),
        part(1, b"abcd"),
        part(3, b""),
        part(2, b""),
        part(1, b"") + part(0, b""),
        part(5, b""),
        MAGIC + b"\xff\xff\xff\x1f",
    ],
)
def test_a_cut_or_disordered_record_is_an_error(read, tail):
    with pytest.raises(bf.FormatError, match=r"a\.rec, record 1, offset 12: "):
        read(part(0, b"good") + tail)


def test_reading_on_after_an_error_does_not_look_like_the_end(tmp_path):
    (tmp_path / "a.rec").write_bytes(part(1, b""))
    reader = MXRecordIO(tmp_path / "a.rec", "r")
    for _ in range(2):
        with pytest.raises(bf.FormatError):
            reader.read()


def test_reading_on_after_the_store_failed_does_not_look_like_the_end(tmp_path):
    (tmp_path / "a.rec").write_bytes(part(0, b"a"))
    reader = MXRecordIO(tmp_path / "a.rec", "r")
    (tmp_path / "a.rec").unlink()
    for _ in range(2):
        with pytest.raises(bf.StorageError):
            reader.read()


def test_skipping_goes_on_at_the_next_record(read):
    with pytest.warns(bf.BeamFeaturesWarning, match="record 1, offset 12"):
        assert read(part(0, b"a") + b"junk" + part(3, b"b") + part(0, b"c"), skip_damaged=True) == [b"a", b"c"]


def test_amazons_split_records_are_read_rightly_or_refused(read):
    aligned, odd = part(1, b"abcd") + part(3, b"e"), part(1, b"abc") + part(3, b"de")
    assert read(aligned + odd) == read(aligned * 2, dialect="amazon") == [b"abcde"] * 2
    with pytest.raises(bf.FormatError, match='dialect="amazon"'):
        read(aligned + part(0, bytes(3 << 20)) + odd)


def test_an_index_may_have_crlf_and_extra_columns_but_nothing_unclear(tmp_path):
    paths = tmp_path / "a.idx", tmp_path / "a.rec"
    paths[1].write_bytes(part(0, b"a") + part(0, b"b"))
    paths[0].write_bytes(b"5\t12\textra\r\n6\t24\r\n")
    with MXIndexedRecordIO(*paths, "r") as reader:
        assert reader.read_idx(5) == b"b"
        with pytest.raises(bf.FormatError, match="past the end"):
            reader.read_idx(6)
        with pytest.raises(KeyError, match="no key 7"):
            reader.read_idx(7)
    paths[0].write_bytes(b"5\t12\n6 0\n")
    with pytest.raises(bf.FormatError, match="line 2"):
        MXIndexedRecordIO(*paths, "r")


@pytest.mark.parametrize("key", ["taken", "a\tb", "a\nb", ""])
def test_a_key_that_could_not_be_found_again_is_refused(tmp_path, key):
    with MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w", str) as writer:
        writer.write_idx("taken", b"")
        with pytest.raises(bf.UsageError):
            writer.write_idx(key, b"")


MXNET_COPIES = """
from mxnet import recordio as mx
source, target = mx.MXIndexedRecordIO("ours.idx", "ours.rec", "r"), mx.MXIndexedRecordIO("mx.idx", "mx.rec", "w")
for key in reversed(source.keys):
    header, body = mx.unpack(source.read_idx(key))
    target.write_idx(key, mx.pack(header._replace(label=header.label * 2, id2=len(body)), body))
target.close()
"""


@pytest.mark.peers
def test_files_are_exchanged_with_mxnet(tool, tmp_path):
    rng = random.Random(0)
    bodies = [b"".join(rng.choices([MAGIC, b"abcd", b"x"], k=rng.randrange(8))) for _ in range(200)]
    labels = [n if n % 2 else np.arange(1 + n % 3) + 0.5 for n in range(200)]
    with MXIndexedRecordIO(tmp_path / "ours.idx", tmp_path / "ours.rec", "w") as writer:
        for key, body in enumerate(bodies):
            writer.write_idx(key, pack(IRHeader(0, labels[key], key, 0), body))
    subprocess.run([tool("mxnet", "python"), "-c", MXNET_COPIES], cwd=tmp_path, check=True)
    with MXIndexedRecordIO(tmp_path / "mx.idx", tmp_path / "mx.rec", "r") as reader:
        for key, expected in enumerate(bodies):
            header, body = unpack(reader.read_idx(key))
            assert (header.id, header.id2, body) == (key, len(expected), expected)
            assert np.array_equal(header.label, labels[key] * 2)
