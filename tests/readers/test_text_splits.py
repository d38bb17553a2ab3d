"""However a text file is cut, its rows are those of one read from start to end."""

import csv
import io
import json
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_features.errors import InputError
from beam_features.readers import text_files, text_splits
from beam_features.readers.csv import CsvReader
from beam_features.readers.jsonl import JsonLinesReader
from tests.readers.reading import batches, splits_of

WHOLE = 1 << 30
LINE_ENDS = ["\n", "\r\n", "\r"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("splits") / "rows"


def outcome(reader, split_bytes):
    found = batches(reader, split_bytes)
    good = [pair for rows in found for pair in zip(rows.origin.lines.tolist(), rows.to_records(), strict=True)]
    return good, [(row.line, row.cause, row.row) for rows in found for row in rows.unreadable]


def pieces(*texts):
    return st.lists(st.sampled_from(texts), min_size=10, max_size=80).map("".join)


@settings(max_examples=150)
@given(
    body=pieces("x,y\n", '"p\nq",r\n', '",\n",",\n"\n', '"', '""', '\\"', ",", "#", "a", " ", "é", *LINE_ENDS),
    above=st.sampled_from(["", "title\r\n\r\n"]),
    below=st.sampled_from(["", "\nTotal,3", "\nTotal,3\r\n"]),
    options=st.fixed_dictionaries({"escape": st.sampled_from(["", "\\"]), "comment": st.sampled_from([None, "#"])}),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
    split_bytes=st.integers(4, 60),
    lost=st.sets(st.integers(0, 8)),
)
def test_any_text_gives_the_rows_and_bad_rows_of_an_unsplit_read(
    path, body, above, below, options, encoding, split_bytes, lost
):
    given = {"delimiter": ",", "quote": '"', "header": True, "skip_rows": above.count("\n"), "totals_row": True}
    body = re.sub("é+", "é", body)  # A run of them would be taken for another script.
    path.write_bytes((above + "a,b\n" + body + below).encode(encoding))
    reader = CsvReader(path, **given, **options).with_split_bytes(split_bytes)
    assert outcome(reader, split_bytes) == outcome(reader, WHOLE)
    (file,) = reader.match()
    some_scans = [reader.scan(stretch) for at, stretch in enumerate(reader.stretches(file)) if at not in lost]
    assert list(reader.splits(file, some_scans)) == list(reader.splits(file)) == splits_of(reader, file)


@given(
    rows=st.lists(st.tuples(*[st.text(',"\r\nx', min_size=1, max_size=30)] * 2), min_size=5, max_size=20),
    line_end=st.sampled_from(LINE_ENDS),
    split_bytes=st.integers(8, 80),
)
def test_cells_that_look_like_rows_are_read_as_pythons_csv_reads_them(path, rows, line_end, split_bytes):
    csv.writer(out := io.StringIO(), lineterminator=line_end, quoting=csv.QUOTE_ALL).writerows([("a", "b"), *rows])
    path.write_bytes(out.getvalue().encode())
    with path.open(newline="") as file:
        parser = csv.reader(file)
        ends = [(parser.line_num, row) for row in parser]
    expected = [(above + 1, {"a": a, "b": b}) for (above, _), (_, (a, b)) in pairwise(ends)]
    assert outcome(CsvReader(path, delimiter=",", quote='"', escape=""), split_bytes) == (expected, [])


@given(body=pieces('{"a": 1}\n', '{"a": "é"}\r\n', '{"a": 2}', '"', "{", *LINE_ENDS), split_bytes=st.integers(4, 60))
def test_json_lines_keep_their_numbers(path, body, split_bytes):
    content = ('{"a": 0}\n' + body).encode()
    path.write_bytes(content)
    good = []
    bad = []
    for number, line in enumerate(content.splitlines(), 1):
        if line in (b'{"a": 0}', b'{"a": 1}', b'{"a": 2}', '{"a": "é"}'.encode()):
            good.append((number, json.loads(line)))
        elif line:
            bad.append(number)
    found, unreadable = outcome(JsonLinesReader(path), split_bytes)
    assert (found, [row[0] for row in unreadable]) == (good, bad)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(("date", "day_first"), [("13/02/2024", True), ("02/13/2024", False), ("03/02/2024", None)])
@pytest.mark.parametrize(
    ("kind", "header", "row"), [(CsvReader, "a,day\n", "%s,%s\n"), (JsonLinesReader, "", '{"a": "%s", "day": "%s"}\n')]
)
def test_a_late_row_settles_the_date_order_and_the_encoding(path, kind, header, row, date, day_first, encoding):
    plain = row % ("x" * 500, "01/02/2024") * 800
    path.write_bytes((header + plain + row % ("é€", date) + plain).encode(encoding))
    reader = kind(path).with_split_bytes(50_000)
    found = batches(reader)
    assert {rows.notations.of("day").day_first for rows in found} == {day_first}
    assert [record for rows in found for record in rows.to_records()][800] == {"a": "é€", "day": date}
    assert splits_of(reader, reader.match()[0]) == list(reader.splits(reader.match()[0]))


def test_a_date_within_a_quoted_cell_that_looks_like_a_row_proves_nothing(path):
    plain = f"{'x' * 500},01/02/2024\n" * 800
    path.write_text("a,day\n" + plain + '"' + "y,13/02/2024\n" * 30_000 + '",01/02/2024\n' + plain + "z,02/13/2024\n")
    assert {rows.notations.of("day").day_first for rows in batches(CsvReader(path), 50_000)} == {False}


def test_only_a_row_that_is_too_long_from_its_true_start_is_refused(path, monkeypatch):
    monkeypatch.setattr(text_files, "MOST_ROW_BYTES", 1500)
    monkeypatch.setattr(text_splits, "_SPLITS_IN_STRETCH", 2)
    plain = "x,y\n" * 1000
    # To a scan that starts within this cell, its closing quote opens one that never ends.
    start = "a,b\n" + plain * 100 + 'x,"' + "\n" * 1200 + '"\n' + plain
    reader = CsvReader(path).with_split_bytes(1000)

    def last_scans(content):
        path.write_text(content)
        (file,) = reader.match()
        return file, [reader.scan(stretch) for stretch in reader.stretches(file)[199:]]

    file, scans = last_scans(start)
    assert not all(scan.marks for scan in scans)
    assert list(reader.splits(file, scans)) == list(reader.splits(file))
    with pytest.raises(InputError, match="line 102203: the row is longer"):
        list(reader.splits(*last_scans(start + '"open\n' + plain)))
