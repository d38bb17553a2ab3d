"""What the readers ask of an object store."""

import errno
import gzip
import io
import random
from itertools import pairwise

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to

import beam_features as bf
from beam_features.batch.origin import Notations
from beam_features.beam.read import ReadFiles
from beam_features.engine.needs import Needs
from beam_features.engine.surveying import notations_of_files
from beam_features.files import Current, FileInfo, remote
from beam_features.files.remote.object_store import ObjectStore, StoredObject
from beam_features.kinds.times import TIME
from beam_features.readers import text_splits
from beam_features.readers.csv import CsvReader
from beam_features.readers.file_part import FilePart
from beam_features.readers.jsonl import JsonLinesReader
from beam_features.readers.parquet import ParquetReader
from beam_features.runner import InMemory, only_value
from tests.readers.reading import records, splits_of

PATH = "counted://bucket/file"
HEAD = (0, 256 << 10)
MB = 1 << 20


class CountingStore(ObjectStore):
    """Holds one object."""

    list = put_if = upload = copy = remove = None

    def __init__(self):
        self.content = b""
        self.asked = []

    def head(self, path):
        if path != PATH:
            raise FileNotFoundError(errno.ENOENT)
        return StoredObject(FileInfo(path, len(self.content), 0), "")

    def get(self, path, span):
        self.asked.append(span)
        return Current(self.content[span.start : span.end], "")

    def status_of(self, error):
        return 404 if isinstance(error, FileNotFoundError) else None

    def taken(self):
        """The ranges that were fetched since the last call."""
        asked = self.asked
        self.asked = []
        return asked


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    """So that a small file has many of them."""
    monkeypatch.setattr(text_splits, "_SPLITS_IN_STRETCH", 2)


@pytest.fixture
def store(monkeypatch):
    store = CountingStore()
    monkeypatch.setattr(remote, "store_of", lambda path: store)
    return store


def size_of(ranges):
    return sum(end - start for start, end in ranges)


def count_rows(reader, splits):
    return sum(len(rows) for split in splits for rows in reader.read(split, Notations()))


def parquet(table, **options):
    pq.write_table(pa.table(table), file := io.BytesIO(), **options)
    return file.getvalue()


TEXTS = [
    (CsvReader, b"a,day\n", b"%b,2024-02-01\n"),
    (CsvReader, b"a,day\r\n", b'"%b\r\nsays ""so"",\r\n",01/02/2024\r\n'),
    (JsonLinesReader, b"", b'{"a": "%b", "day": "01/02/2024"}\n'),
]


@pytest.mark.parametrize(("kind", "header", "row"), TEXTS)
def test_no_worker_reads_much_of_a_text_file_and_a_pass_reads_it_once(store, kind, header, row):
    store.content = header + row % (b"x" * 1000) * 20_000
    reader = kind(PATH).with_split_bytes(2 * MB)
    (file,) = reader.match()
    reader.check_columns([file], ["day"])
    assert store.taken() == [HEAD]
    scans = []
    for stretch in reader.stretches(file):
        scans.append(reader.scan(stretch))
        assert store.taken() == [HEAD, (max(0, stretch.start - MB), stretch.end)]
        assert stretch.end - stretch.start <= 4 * MB
    splits = list(reader.splits(file, scans))
    assert store.taken() == [HEAD]
    assert count_rows(reader, splits) == 20_000
    assert len(splits) > 5
    assert store.taken() == [(split.start, split.start + split.size) for split in splits]


def test_a_pipeline_scans_before_it_splits(store):
    store.content = b"a,b\n" + b"%b,y\n" % (b"x" * 1000) * 8000
    reader = CsvReader(PATH).with_split_bytes(MB)
    with pytest.MonkeyPatch.context() as patch, beam.Pipeline(options=bf.local_options()) as p:
        splits = CsvReader.splits

        def watched(*arguments):
            store.taken()
            found = list(splits(*arguments))
            assert store.taken() == [HEAD]
            return found

        patch.setattr(CsvReader, "splits", watched)
        assert_that((p | ReadFiles(reader)).batches | beam.Map(len) | beam.CombineGlobally(sum), equal_to([8000]))
    assert len(store.content) < size_of(store.taken()) < 1.1 * len(store.content)  # The survey samples each split.


def test_the_first_split_is_found_without_reading_on(store):
    store.content = b"a,b\n" + b"%b,y\n" % (b"x" * 1000) * 20_000
    reader = CsvReader(PATH).with_split_bytes(2 * MB)
    next(reader.splits(reader.match()[0]))
    assert store.taken() == [HEAD, (0, 4 * MB)]


def test_a_compressed_file_is_not_scanned(store):
    store.content = gzip.compress(b"a\n" + random.Random(0).randbytes(4 * MB).hex("\n", 50).encode(), 1)
    reader = CsvReader(PATH).with_split_bytes(MB)
    assert len(splits_of(reader, reader.match()[0])) == 1
    assert max(end for _, end in store.taken()) < 2 * MB < len(store.content)


@pytest.mark.parametrize("group_rows", [2000, 100_000, 400_000])
@pytest.mark.parametrize(("columns", "leaves"), [(None, range(5)), (["a", "user.id"], [0, 3, 4])])
def test_a_pass_fetches_the_wanted_column_chunks_once_and_the_footer_once(store, group_rows, columns, leaves):
    numbers = pa.array(np.random.default_rng(0).integers(0, 1 << 60, 400_000))
    table = {"a": numbers, "b": numbers, "c": numbers, "user": pa.StructArray.from_arrays([numbers] * 2, ["id", "age"])}
    store.content = parquet(table, row_group_size=group_rows, use_dictionary=False)
    footer = pq.read_metadata(io.BytesIO(store.content))
    chunks = [footer.row_group(group).column(leaf) for group in range(footer.num_row_groups) for leaf in leaves]
    reader = ParquetReader(PATH, columns=columns).with_split_bytes(3 * MB)
    splits = splits_of(reader, reader.match()[0])
    count_rows(reader, splits[:1])
    store.taken()
    assert count_rows(reader, splits) == 400_000
    asked = sorted(store.taken())
    assert size_of(asked) == sum(chunk.total_compressed_size for chunk in chunks)
    assert all(before[1] <= after[0] for before, after in pairwise(asked))
    # A row group's last column lies next to the first of the next group.
    assert len(asked) == len(splits) + (footer.num_row_groups if columns else 0)


def test_a_parquet_file_that_is_replaced_by_one_of_its_size_and_time_gets_its_own_footer(store):
    for name in "ab":
        store.content = parquet({name: [1]})
        assert records(ParquetReader(PATH)) == [{name: 1}]


@pytest.mark.parametrize("first", ["01/02/2024", None, ""])
def test_the_search_for_a_date_order_leaves_other_columns_of_a_parquet_file_alone(store, first):
    notes = random.Random(0).randbytes(4 * MB).hex(" ", 64).split()
    count = len(notes)
    table = {"note": notes, "day": ["01/02/2024"] * count, "due": [first] * (count - 2000) + ["13/02/2024"] * 2000}
    store.content = parquet(table, row_group_size=4096)
    reader = ParquetReader(PATH)
    parts = [FilePart(reader, split) for split in reader.splits(reader.match()[0])]
    needs = Needs(dict.fromkeys(["day", "due"], TIME.aspects()), whole_rows=False)
    (notations,) = only_value(notations_of_files(InMemory(parts), lambda _: (needs, {}))).values()
    assert notations.of("day").day_first is True
    assert size_of(store.taken()) < len(store.content) / 8
