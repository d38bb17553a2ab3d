"""A shard is one stream to zlib, and a run of independent blocks to us."""

import json
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st

import beam_features as bf
from beam_features.records.compression import CompressionCodec
from beam_features.records.framing import frame_records
from beam_features.storage import spool, spool_files
from beam_features.storage.commit import Commit
from beam_features.storage.drafting import DataSetContents, draft
from beam_features.storage.options import SaveOptions
from beam_features.storage.spool import Framed, spool_all
from beam_features.storage.staging import Staging
from beam_features.storage.survey import survey
from beam_features.storage.writer import stage_shards
from tests.dataset.folders import example, flip, tfrecord
from tests.running import contents

WINDOW_BITS = {"gzip": 31, "deflate": 15}


def write(folder, batches, **options):
    framed = [Framed(*frame_records(batch), (number,)) for number, batch in enumerate(batches)]
    staging = Staging(str(folder))
    shards = stage_shards(staging, framed, SaveOptions(**options))
    Commit(
        staging,
        {"": draft(shards, DataSetContents(), SaveOptions(**options))},
        "error",
        survey(staging.root, ()).version,
    ).run()
    return sorted(Path(folder).glob("part-*"))


def first_stream(shard, compression):
    """What a reader sees that stops after one stream. zlib checks the trailer's size and checksum."""
    inflater = zlib.decompressobj(WINDOW_BITS[compression])
    content = inflater.decompress(shard.read_bytes())
    assert inflater.eof and not inflater.unused_data
    return content


@given(
    st.lists(st.lists(st.binary(max_size=300) | st.just(b"\xff" * 70_000), max_size=5), max_size=5),
    st.sampled_from(["gzip", "deflate"]),
    st.integers(1, 9),
    st.integers(1, 4),
)
def test_each_shard_is_a_single_stream_of_all_its_records(batches, compression, level, shards):
    records = [record for batch in batches for record in batch]
    with tempfile.TemporaryDirectory() as folder:
        written = write(folder, batches, compression=compression, compression_level=level, num_shards=shards)
        assert b"".join(first_stream(shard, compression) for shard in written) == b"".join(map(tfrecord, records))
        assert list(bf.Dataset.open(folder)) == list(bf.Dataset.open(Path(folder, "part-*"))) == records


@pytest.mark.parametrize("compression", ["gzip", "deflate"])
@pytest.mark.parametrize("level", [1, 6])
def test_each_block_inflates_alone_and_has_its_checksum(tmp_path, monkeypatch, compression, level):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 150_000)  # Large enough for the kernel's encoder.
    rows = np.random.default_rng(0).zipf(1.5, (3001, 12)) % 1000
    records = [example(**{f"c{n}": [id] for n, id in enumerate(row)}) for row in rows.tolist()]
    shards = write(tmp_path, [records], compression=compression, compression_level=level, num_shards=2)
    index = json.loads((tmp_path / "_index.json").read_text())["shards"]
    position = 0
    for shard in shards:
        blocks = index[shard.name]
        assert len(blocks["offsets"]) > 1
        ends = [*blocks["offsets"][1:], blocks["end"]]
        for start, end, count, crc in zip(blocks["offsets"], ends, blocks["records"], blocks["crc32c"], strict=True):
            block = shard.read_bytes()[start:end]
            assert crc32c(block) == crc
            expected = b"".join(map(tfrecord, records[position : position + count]))
            assert zlib.decompressobj(-15).decompress(block) == expected
            position += count
    assert b"".join(first_stream(shard, compression) for shard in shards) == b"".join(map(tfrecord, records))
    dataset = bf.Dataset.open(tmp_path)
    assert (len(dataset), dataset[1777], dataset[-1]) == (3001, records[1777], records[-1])


def test_the_size_in_a_gzip_trailer_wraps_at_four_gigabytes():
    codec = CompressionCodec("gzip")
    zeros = bytes(1 << 24)
    crc = 0
    for _ in range(257):
        crc = zlib.crc32(zeros, crc)
    assert codec.trailer([codec.digest(zeros)] * 257) == b"\3\0" + crc.to_bytes(4, "little") + b"\0\0\0\1"


@pytest.mark.filterwarnings("ignore::beam_features.errors.BeamFeaturesWarning")
@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_any_flipped_byte_is_noticed_and_costs_at_most_its_block(tmp_path, compression):
    batches = [[b"a", b"b"], [b"c", b"d"], [b"e", b"f"]]
    (shard,) = write(tmp_path, batches, compression=compression)
    losses = set()
    for offset in range(shard.stat().st_size):
        flip(shard, offset)
        with pytest.raises(bf.BeamFeaturesError, match=shard.name):
            bf.Dataset.open(tmp_path)
        losses.add(bytes(sorted(set(b"abcdef") - set(b"".join(bf.Dataset.open(tmp_path, skip_damaged=True))))))
        flip(shard, offset)
    assert losses == {b"", b"ab", b"cd", b"ef"}


def test_spool_files_roll_over(tmp_path, monkeypatch):
    monkeypatch.setattr(spool_files, "FILE_BYTES", 1000)
    batches = [Framed(*frame_records([bytes([number]) * 384]), (number,)) for number in range(10)]
    blocks = spool_all(Staging(str(tmp_path)), batches, CompressionCodec("none"))
    assert sorted(map(len, contents(tmp_path).values())) == [400, 1200, 1200, 1200]
    assert list(spool_files.read_spooled(block.address for block in blocks)) == [batch.data for batch in batches]
