"""A marker in a column that the job does not read is in no file that a batch job writes."""

import gzip
import json
import math
import random
from dataclasses import dataclass

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.transforms.window import FixedWindows, TimestampedValue

import beam_features as bf
from beam_features.batch.converting import batches_of
from beam_features.beam.pieces import account_of
from beam_features.cli.sampling import read_sample, sample
from beam_features.engine.applying import Application
from beam_features.engine.evaluation import Program
from beam_features.engine.needs import needs_of
from beam_features.engine.policy import RowPolicy
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.readers.csv import CsvReader
from beam_features.readers.examples import ExampleReader
from beam_features.readers.jsonl import JsonLinesReader
from beam_features.readers.parquet import ParquetReader
from beam_features.records.framing import frame_records
from tests.running import collect, contents, example_of, manifest, pipeline, records_of, set_aside

pytestmark = pytest.mark.filterwarnings("ignore::beam_features.BeamFeaturesWarning")

MARKER = "s3cr3t"
NAMED = bf.FeatureSpec().required("user.age", bf.StandardScaler()).optional("city", bf.Vocabulary(values=["a", "b"]))
BROKEN_CSV = [b"1,a,0,%b,more", b"1,%b", b'1,a,0,"%b"x', b"1,a,0,\xff%b", b"# %b,a,0,x", b"Total,,,%b"]
BROKEN_JSON = [b'{"note": "%b"', b'["%b"]', b'"%b"', b'{"note": "\xff%b"}']


@dataclass
class Visit:
    user: dict
    city: str
    sold: int
    note: str


def quoting(record):
    if "oops" in repr(record):
        raise ValueError(f"cannot use {record!r}")
    return 1


def visits(seed):
    draw = random.Random(seed)
    ages = ["oops", "1", *draw.choices(["oops", "2", "3", "4"], k=20)]
    cities = ["a", "new", *draw.choices(["a", "b", "new"], k=20)]
    return [
        {"user": {"age": age, "name": MARKER}, "city": city, "sold": draw.randrange(2), "note": f"é{MARKER}{at}"}
        for at, (age, city) in enumerate(zip(ages, cities, strict=True))
    ]


def with_marker(lines):
    return [line % MARKER.encode() for line in lines]


def csv_file(rows, path):
    lines = [f"{row['user']['age']},{row['city']},{row['sold']},{row['note']}".encode() for row in rows]
    path.write_bytes(b"\n".join([b"user.age,city,sold,note", *lines, *with_marker(BROKEN_CSV), b""]))
    return CsvReader(path)


def typed_csv_file(rows, path):
    csv_file(rows, path)
    path.write_bytes(path.read_bytes().replace(f"é{MARKER}0".encode(), b"0"))
    return CsvReader(path, columns=["user.age", "city", "sold", "note"], column_types={"note": "int64"})


def json_file(rows, path):
    lines = [json.dumps(row, ensure_ascii=False).encode() for row in rows]
    path.write_bytes(b"\n".join([*lines, *with_marker(BROKEN_JSON), b""]))
    return JsonLinesReader(path)


def parquet_file(rows, path):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return ParquetReader(path)


def example_file(rows, path):
    flat = [{"user.age": row["user"]["age"], "city": row["city"], "note": row["note"]} for row in rows]
    examples = [example_of(sold=[1], **{name: [text.encode()] for name, text in row.items()}) for row in flat]
    path.write_bytes(frame_records(pa.array([example.SerializeToString() for example in examples]))[0])
    return ExampleReader(path)


FILES = [csv_file, typed_csv_file, json_file, parquet_file, example_file]
HELD = {
    "dicts": lambda rows: rows,
    "objects": lambda rows: [Visit(**row) for row in rows] + [[MARKER], (MARKER, 1, 2)],
    "messages": lambda rows: [(MARKER, text) for text in [*map(json.dumps, rows), *with_marker(BROKEN_JSON)]],
    "table": pa.Table.from_pylist,
}
JOBS = {
    "plain": (NAMED, ALL_ROWS),
    "splits": (NAMED, RowSelection.of({"train": 0.5, "test": 0.5}, None)),
    "split_by": (NAMED, RowSelection.of({"train": 0.5, "test": 0.5}, "note")),
    "target": (NAMED.optional("city", bf.TargetEncoder("mean", target="sold")), ALL_ROWS),
    "function": (NAMED.optional(quoting, bf.Identity("one")), ALL_ROWS),
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(("seed", "source"), list(enumerate([*FILES, *HELD])))
def test_a_row_that_is_set_aside_keeps_only_the_columns_that_features_read(tmp_path, seed, source, job):
    spec, selection = JOBS[job]
    rows = visits(seed)
    plan = spec.fit(rows, max_bad_rows=math.inf).plan
    if source in HELD:
        batches = batches_of(HELD[source](rows))
    else:
        reader = source(rows, tmp_path / "rows")
        batches = read_sample(sample(reader, reader.match(), 1000), needs_of(plan, selection, fitting=True), {})
    application = Application(Program(plan, fitting=True), RowPolicy("drop", math.inf), selection)
    text = b"".join(account_of(features, True, False).set_aside for features in application.features(batches))
    assert MARKER.encode() not in text and b"base64" not in text
    stored = list(map(json.loads, text.splitlines()))
    assert len(stored) == application.tally.set_aside and all(bad["line"] or bad["record"] for bad in stored)
    first = min(stored, key=lambda bad: bad["line"] or bad["record"])
    assert first["row"].keys() == {"user.age", "city"} | ({"sold"} if job == "target" else set())
    assert (first["row"]["user.age"], first["row"]["city"]) == ("oops", "a")


def test_no_file_of_a_whole_job_holds_the_marker(tmp_path):
    rows = visits(0)
    csv_file(rows, tmp_path / "rows.csv")
    json_file(rows, tmp_path / "rows.jsonl")
    spec = JOBS["target"][0].optional(quoting, bf.Identity("one"))
    options = {"splits": {"train": 0.8, "test": 0.2}, "summaries": tmp_path / "out/summaries", "period": "1"}
    with pipeline() as p:
        given = (p | bf.ReadCsv(tmp_path / "rows.csv")) + (p | bf.ReadJsonLines(tmp_path / "rows.jsonl"))
        extracted = given | bf.ExtractFeatures(spec, max_bad_rows=100, on_rejection="drop", **options)
        extracted | bf.SaveAsTfExampleFile(tmp_path / "out/data", statistics=True)
    assert manifest(tmp_path / "out/data/train")["rows"]["set_aside"] > len(BROKEN_CSV) + len(BROKEN_JSON)
    for name, content in contents(tmp_path / "out").items():
        assert MARKER.encode() not in (gzip.decompress(content) if name.endswith(".gz") else content), name


def test_the_pipeline_and_the_error_still_get_the_record_and_the_text_of_an_exception(tmp_path):
    rows = visits(0)[:2]
    spec = bf.FeatureSpec().optional(quoting, bf.Identity("one"))
    with pytest.raises(bf.InputError, match=f"ValueError: cannot use .*{MARKER}"):
        spec.fit(rows)
    with pipeline() as p:
        extracted = records_of(p, rows) | bf.ExtractFeatures(spec, max_bad_rows=1)
        extracted | bf.SaveAsTfExampleFile(tmp_path)
        bad_rows = collect(extracted.bad_rows)
    assert [(bad.row, MARKER in bad.cause) for bad in bad_rows()] == [(rows[0], True)]
    assert [(bad["row"], bad["cause"]) for bad in set_aside(tmp_path)] == [({}, "the function raised ValueError")]


def test_a_stream_keeps_a_message_whole_only_if_it_is_unreadable(tmp_path):
    rows = visits(0)
    fitted = NAMED.fit(rows, max_bad_rows=100)
    messages = [TimestampedValue(text, 1) for text in (json.dumps(rows[0]), "<xml/>")]
    with pipeline(streaming=True) as p:
        stream = p | Stream().add_elements(messages).advance_watermark_to_infinity()
        (
            stream
            | beam.WindowInto(FixedWindows(60))
            | bf.ExtractFeatures(settings=fitted)
            | bf.SaveAsTfExampleFile(tmp_path)
        )
    (folder,) = tmp_path.iterdir()
    assert sorted((bad["row"] for bad in set_aside(folder)), key=str) == ["<xml/>", {"user.age": "oops", "city": "a"}]


@pytest.mark.parametrize("text", ["x,y\n1,a\n,\noops,a\n,\n", "x\n1\n\noops\n\n"])
def test_empty_rows_are_counted_and_set_aside_but_are_not_bad(tmp_path, text):
    (tmp_path / "rows.csv").write_text(text)
    plan = bf.FeatureSpec().required("x", bf.Identity()).fit([{"x": 1}]).plan
    reader = CsvReader(tmp_path / "rows.csv")
    batches = read_sample(sample(reader, reader.match(), 10), needs_of(plan, fitting=False), {})
    application = Application(Program(plan, fitting=False), RowPolicy(max_bad_rows=1))
    text = b"".join(account_of(features, True, False).set_aside for features in application.features(batches))
    assert sorted(json.loads(line)["line"] for line in text.splitlines()) == [3, 4, 5]
    assert (application.tally.read, application.tally.written, application.tally.set_aside) == (4, 1, 3)
    with pytest.raises(bf.InputError, match="1 of 2 rows are bad"):
        RowPolicy(max_bad_rows=0.3).check_all(application.tally)
