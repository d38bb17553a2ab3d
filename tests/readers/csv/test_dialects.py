"""The same table, as different people and programs save it."""

import bz2
import csv
import gzip
import io
import lzma
import re

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_features.errors import InputError
from beam_features.kinds import INTEGER, LABEL, NUMBER, TIME, OneOrMany
from beam_features.kinds.nested import ShapedOf
from beam_features.readers import text_files
from beam_features.readers.csv import CsvReader
from tests.readers.reading import Failed, batches, column, guesses, records, unreadable

CLEAN = "species,island,bill,mass\nAdélie,Torgersen,39.1,3750\nGentoo,Biscoe,,5700\nAdélie,Dream,40.25,950\n"
KINDS = {"species": LABEL, "island": LABEL, "bill": NUMBER, "mass": INTEGER}
FEATURES = {
    "species": ["Adélie".encode(), b"Gentoo", "Adélie".encode()],
    "island": [b"Torgersen", b"Biscoe", b"Dream"],
    "bill": [39.1, None, 40.25],
    "mass": [3750, 5700, 950],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def grouped(text, mark):
    return re.sub(r"(\d)(\d{3})", mark, text)


VARIANTS = {
    "clean": (CLEAN, ""),
    "semicolons": (CLEAN.replace(",", ";"), "delimiter"),
    "tabs": (CLEAN.replace(",", "\t"), "delimiter"),
    "bars": (CLEAN.replace(",", "|"), "delimiter"),
    "sep line": ("sep=:\n" + CLEAN.replace(",", ":"), "delimiter skip_rows"),
    "decimal commas": (EUROPEAN, "delimiter decimal"),
    "quoted decimal commas": (re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN), "decimal"),
    "thousands points": (grouped(EUROPEAN, r"\1.\2"), "delimiter decimal thousands"),
    "thousands spaces": (grouped(EUROPEAN, "\\1\N{NARROW NO-BREAK SPACE}\\2"), "delimiter decimal thousands"),
    "thousands commas": (grouped(CLEAN, r'"\1,\2"'), "thousands"),
    "byte order mark": (CLEAN.encode("utf-8-sig"), ""),
    "utf-16": (CLEAN.encode("utf-16"), ""),
    "utf-16 unmarked": (CLEAN.encode("utf-16-be"), "encoding"),
    "windows-1252": (CLEAN.encode("cp1252"), "encoding"),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "no last line end": (CLEAN.strip(), ""),
    "title": ('Penguins, by "us\n\n' + CLEAN, "skip_rows"),
    "padded title": ("Penguins,,,\n,,,\nSource:,LTER,,\n" + CLEAN, "skip_rows"),
    "comments": ("# one, two, three, four\n" + "#a;b\n" * 9 + CLEAN, "skip_rows"),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n \n"), ""),
    "empty rows": (CLEAN + ",,,\n", "skip_empty_rows"),
    "trailing delimiter": (CLEAN.replace("\n", ",\n"), "trailing_delimiter"),
    "trailing delimiter in rows": (CLEAN.replace("0\n", "0,\n"), "trailing_delimiter"),
    "trailing delimiter in header": (CLEAN.replace("\n", ",\n", 1), ""),
    "spaces": (CLEAN.replace(",", " , "), ""),
    "all quoted": ("".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.split()), ""),
    "single quotes": ("".join("'" + line.replace(",", "','") + "'\n" for line in CLEAN.split()), "quote"),
    "names in capitals": (CLEAN.replace("species", "SPECIES").replace("mass", "Mass"), ""),
    "index column": ("".join(f"{at or ''},{line}\n" for at, line in enumerate(CLEAN.split())), ""),
    "gzip members": (gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()), ""),
    "bzip2": (bz2.compress(CLEAN.encode()), ""),
    "xz": (lzma.compress(CLEAN.encode()), ""),
    "zstd": (pa.compress(CLEAN.encode("utf-16"), "zstd", asbytes=True), ""),
}


@pytest.fixture
def reader(tmp_path):
    def make(content, **options):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return CsvReader(tmp_path / "a.csv", **options)

    return make


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_features_of_the_clean_file_and_names_its_guesses(reader, name):
    content, options = VARIANTS[name]
    read = reader(content, columns=list(KINDS))
    assert {name: column(read, name, kind, KINDS) for name, kind in KINDS.items()} == FEATURES
    assert records(read, split_bytes=10) == records(read)
    assert re.findall(r"\((\w+)\)", guesses(read, KINDS)) == options.split()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x\n1\n2\n", {}, [{"x": "1"}, {"x": "2"}]),
        ("x\na|b\nc\nd\ne|f|g\n", {}, [{"x": x} for x in ("a|b", "c", "d", "e|f|g")]),
        ("x\n1,5\n2,25\n", {}, [{"x": "1,5"}, {"x": "2,25"}]),
        ("x\n1\n\n2\n", {"skip_empty_rows": False}, [{"x": "1"}, {"x": None}, {"x": "2"}]),
        ("#id,x\n#1,a\n2,b\n", {}, [{"#id": "#1", "x": "a"}, {"#id": "2", "x": "b"}]),
        ("a,b\n#1,a\n2,b\n", {"comment": "#"}, [{"a": "2", "b": "b"}]),
        ("x,y\nu,v\n1,2\n", {"skip_rows": 1}, [{"u": "1", "v": "2"}]),
        ("land,1990\nNA,5\n", {}, [{"land": "NA", "1990": "5"}]),
        ('a\tb\n"Hi" she said\t5"\n', {}, [{"a": '"Hi" she said', "b": '5"'}]),
        ('a,b\n"x \\"y\\"",1\n', {}, [{"a": 'x "y"', "b": "1"}]),
        ('a,b\n"C:\\",1\n', {}, [{"a": "C:\\", "b": "1"}]),
        ("a,b\n'x',it's\n", {}, [{"a": "'x'", "b": "it's"}]),
        ('a,b\n x ," y "\n', {"trim": False}, [{"a": " x ", "b": " y "}]),
        ('a,b\n?,"?"\n', {"null_values": ["?"]}, [{"a": None, "b": None}]),
        ("a,b,c\n1\n", {"short_rows": True}, [{"a": "1", "b": None, "c": None}]),
        ("1,2\n", {"column_names": ["a", "b"]}, [{"a": "1", "b": "2"}]),
        ("A,B\n1,2\n", {"column_names": ["a", "b"]}, [{"a": "1", "b": "2"}]),
        ("u,v\n1,2\n", {"column_names": ["a", "b"], "header": True}, [{"a": "1", "b": "2"}]),
        ("a,b\nkg,cm\n1,2\n", {"units_row": True}, [{"a": "1", "b": "2"}]),
        ("a,b\nkg,cm\n1,2\n", {"units_row": False}, [{"a": "kg", "b": "cm"}, {"a": "1", "b": "2"}]),
        ("a,b\nNA,?\n1,2\n", {}, [{"a": "NA", "b": "?"}, {"a": "1", "b": "2"}]),
        ("a,b\nAda,A5\nBo,17\n", {}, [{"a": "Ada", "b": "A5"}, {"a": "Bo", "b": "17"}]),
        ("a,b\nx,1\n# of y,2\n", {"comment": ""}, [{"a": "x", "b": "1"}, {"a": "# of y", "b": "2"}]),
        ("a,b\nred,1\n#FF0000,2\n", {}, [{"a": "red", "b": "1"}, {"a": "#FF0000", "b": "2"}]),
        ("0,1\n0,1\n", {"header": True}, [{"0": "0", "1": "1"}]),
        ("a,b\nx,1\nTotal,1\n\n", {"totals_row": True}, [{"a": "x", "b": "1"}]),
        ("a,b\nTotal,1\nTotal,2\n", {}, [{"a": "Total", "b": "1"}, {"a": "Total", "b": "2"}]),
        ("a,b\nЖ,1\n".encode("cp1251"), {"encoding": "cp1251"}, [{"a": "Ж", "b": "1"}]),
        ("1;2,5\n", {"column_names": ["a", "b"]}, [{"a": "1", "b": "2,5"}]),
        ("u,v\na,b\n", {"column_names": ["a", "b"]}, [{"a": "u", "b": "v"}, {"a": "a", "b": "b"}]),
        ("a,b\n", {}, []),
        ("", {}, []),
    ],
)
def test_awkward_files_and_the_options_that_settle_them(reader, content, options, expected):
    assert records(reader(content, **options)) == expected


def test_two_delimiters_that_fit_equally_are_asked_about(reader):
    with pytest.raises(InputError, match="by commas or by semicolons"):
        records(reader("u,v;w\n", column_names=["a", "b"]))


def test_a_mark_that_could_be_either_is_asked_about(reader):
    assert column(reader("a;x\nu;1.234\n"), "x", NUMBER) == [Failed("Set decimal or thousands")]
    assert column(reader('a,x\nu,"1,234"\n'), "x", NUMBER) == [Failed("Set decimal or thousands")]
    assert column(reader('a,x\n"1,2",1.234\n'), "x", NUMBER, {"a": NUMBER}) == [Failed("Set decimal or thousands")]
    assert column(reader("a;x\nu;1.234\n", thousands="."), "x", NUMBER) == [1234]
    assert column(reader("a,x\nu,1.234\n"), "x", NUMBER) == [1.234]


def test_a_date_far_into_the_file_settles_day_against_month(reader):
    early, first_of_february = "a,day\n" + f"{'x' * 1000},01/02/1970\n" * 600, (31 * 86400_000_000, False)
    assert column(reader(early), "day", TIME)[0] == Failed("Set day_first")
    assert column(reader(early, day_first=True), "day", TIME)[0] == first_of_february
    assert column(reader(early + "x,13/02/1970\n"), "day", TIME)[0] == first_of_february


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_first_accent_settles_the_encoding_however_late(reader, monkeypatch, pack, encoding):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 100_001)
    read = reader(pack(("a,b\n" + f"{'x' * 1000},y\n" * 600 + "é€,y\n").encode(encoding)))
    assert records(read)[-1] == records(read, split_bytes=50_000)[-1] == {"a": "é€", "b": "y"}


def test_a_column_of_json_arrays_holds_lists(reader):
    assert column(reader('a,b\n"[1,2]",x\n[],y\n'), "a", OneOrMany(LABEL)) == [[b"1", b"2"], []]
    assert column(reader("a,b\n[1],x\nsee,y\n"), "a", OneOrMany(LABEL)) == [b"[1]", b"see"]


def test_a_column_that_is_read_in_any_shape_settles_its_own_notation(reader):
    kind = ShapedOf(NUMBER)
    (rows,) = batches(reader("a;b\n1,5;1.5\n1,250;2.5\n"), kinds={"a": kind})
    assert kind.read(rows.column("a"), rows.notations.of("a")).values.lists.items.tolist() == [1.5, 1.25]


CELLS = st.text(st.sampled_from("ab1 ,;|\t\"'\n\r#é€"), max_size=6)


@settings(max_examples=150)
@given(
    table=st.integers(2, 5).flatmap(lambda width: st.lists(st.tuples(*[CELLS] * width), min_size=1, max_size=12)),
    delimiter=st.sampled_from(",;|\t"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    sizes=st.tuples(st.integers(1, 40), st.integers(1, 40)),
)
def test_random_tables_come_back_with_their_lines(
    tmp_path_factory, table, delimiter, line_end, quoting, encoding, sizes
):
    names, text, lines = [f"c{at}" for at in range(len(table[0]))], "", []
    for row in [names, *table]:
        lines.append(len(text.encode().splitlines()) + 1)
        csv.writer(out := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
        text += out.getvalue().removesuffix("\r\n") + line_end
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_bytes(text.encode(encoding))
    options = {"trim": False, "skip_empty_rows": False, "units_row": False, "comment": ""}
    # Between tabs and bars, a quoted cell whose every line is a whole row could as well be stray quotes.
    reader = CsvReader(path, encoding=encoding, quote=None if delimiter in ",;" else '"', **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_files, "BLOCK_BYTES", sizes[0])
        found = batches(reader, sizes[1])
    assert unreadable(reader) == []
    assert [row for rows in found for row in rows.to_records()] == [
        {name: cell or None for name, cell in zip(names, row, strict=True)} for row in table
    ]
    assert [line for rows in found for line in rows.origin.lines] == lines[1:]
