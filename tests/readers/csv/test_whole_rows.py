"""A row's hash takes in all its cells, whichever of them the job reads."""

import pytest

from beam_features.readers import text_files
from beam_features.readers.csv import CsvReader
from tests.readers.reading import batches, records

ROWS = [[str(number), f"x\n{number}", f"0{number}", None, "z"] for number in range(40)]


@pytest.mark.parametrize("between", ["", "\n", "too,short\n"])
@pytest.mark.parametrize("columns", [("c",), ("a", "b"), ("a", "b", "c")])
def test_the_whole_row_is_its_text(tmp_path, columns, between):
    lines = [f'{a},"{b}", {c},NA,z\n' for a, b, c, _, _ in ROWS]
    path = tmp_path / "rows.csv"
    path.write_text("".join(["a,b,c,d,d\n", *lines[:30], between, *lines[30:]]))
    types = {"c": "int64"} if "c" in columns else None
    (rows,) = batches(CsvReader(path, columns=columns, column_types=types, null_values=["NA"]))
    names, cells = zip(*rows.whole_columns(), strict=True)
    assert names == tuple("abcdd")
    assert [list(row) for row in zip(*(column.to_pylist() for column in cells), strict=True)] == ROWS


def test_the_rest_of_a_block_joins_the_next_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("beam_features.readers.csv.batches._MOST_ROWS", 100)
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 1100)
    path = tmp_path / "rows.csv"
    path.write_text("a,b\n" + "".join(f"{number:07},x\n" for number in range(1050)))
    assert [len(rows) for rows in batches(CsvReader(path))] == [100] * 10 + [50]
    assert [record["a"] for record in records(CsvReader(path))] == [f"{number:07}" for number in range(1050)]
