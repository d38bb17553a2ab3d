"""Lines that the kernel reads, against the same lines parsed one by one."""

import json
import pickle
import random

import pyarrow as pa

from beam_features import _kernel
from beam_features._kernel.twin import jsonl as twin
from beam_features.batch.origin import Notations
from beam_features.kinds.raw import python_values
from beam_features.readers import jsonl
from beam_features.readers.folder_columns import with_folder_columns
from beam_features.readers.json_records import JsonRecords
from tests.readers.odd_json import NAMES, odd_lines


def batches_of(path):
    reader = jsonl.JsonLinesReader(str(path))
    (file,) = reader.match()
    return [batch for split in reader.splits(file) for batch in reader.read(split, Notations())]


def columns_in(batch):
    """As text, which tells 1 from 1.0 and from True, and has NaN equal to itself."""
    columns = {name: batch.column(name) for name in NAMES}
    typed = {name: (getattr(cells, "type", list), python_values(cells)) for name, cells in columns.items()}
    return repr([typed, batch.named_columns()])


def all_about(batch):
    """The columns come first, since asking for more makes dicts."""
    shared = {"folder": pa.array(["f"]), "c": pa.array([5])}
    start = len(batch) // 9
    forms = [batch.slice(start, 33), batch.slice(start, 9), with_folder_columns(batch, shared).slice(start, 50), batch]
    forms.append(pickle.loads(pickle.dumps(batch)))
    return [
        [columns_in(form) for form in forms],
        [batch.has(name) for name in NAMES],
        [repr(form.to_records()) for form in forms],
        batch.origin.lines.tolist(),
        batch.unreadable,
        list(batch.known_names()),
    ]


def test_values_bad_rows_and_lines_are_the_parsers(tmp_path, monkeypatch):
    path = tmp_path / "odd.jsonl"
    indexed = 0
    for seed in range(100):
        path.write_bytes(odd_lines(random.Random(seed)))
        found = batches_of(path)
        with monkeypatch.context() as patch:
            patch.setattr(jsonl, "_MOST_INDEXED_BYTES", 0)
            expected = batches_of(path)
        assert not any(isinstance(batch.records, JsonRecords) for batch in expected)
        assert list(map(all_about, found)) == list(map(all_about, expected)), seed
        indexed += isinstance(found[0].records, JsonRecords)
    assert indexed > 70


def test_the_kernel_agrees_with_its_twin():
    for seed in range(200):
        rng = random.Random(seed)
        text = bytearray(odd_lines(rng))
        for _ in range(rng.choice([0, 10])):
            text[rng.randrange(len(text))] = rng.choice(b'\0\n"\\{}[],:0e-.u \xff')
        arguments = bytes(text), rng.choice([0, 0, 3, len(text)]), rng.choice([0, 7, 100, 100])
        _, _, keys = found = _kernel.jsonl.index(*arguments)
        assert found == twin.index(*arguments), seed
        for _, *values in keys:
            assert _kernel.jsonl.pack(*values, 101) == twin.pack(*values, 101), seed
            assert _kernel.jsonl.join(*values, 101) == twin.join(*values, 101), seed


def test_columns_are_read_without_dicts_even_beside_bad_lines(tmp_path):
    rows = [{"n": n, "Größe": n / 4, "user": {"name": f"é{n}", "tags": [n]}} for n in range(50)]
    lines = list(map(json.dumps, rows))
    (tmp_path / "a.jsonl").write_text("\n".join([*lines[:9], '{"n": oops', "", *lines[9:], ""]))
    (batch,) = batches_of(tmp_path / "a.jsonl")
    assert batch.column("N").to_pylist() == list(range(50))
    assert batch.column("Größe").to_pylist() == [n / 4 for n in range(50)]
    assert batch.column("user.name").to_pylist() == [f"é{n}" for n in range(50)]
    assert batch.column("user.tags") == [[n] for n in range(50)]
    assert batch.slice(9, 10).to_records() == [rows[9]]
    assert [bad.line for bad in batch.unreadable] == [10]
    assert batch.origin.lines[9] == 12
    assert "given" not in vars(batch.records)


def test_records_with_ever_new_keys_come_in_short_batches(tmp_path):
    for keys in 1000, 9000:
        (tmp_path / "a.jsonl").write_text("".join(f'{{"k{n % keys}": {n}}}\n' for n in range(10_000)))
        batches = batches_of(tmp_path / "a.jsonl")
        assert max(map(len, batches)) <= 2048
        assert [line for batch in batches for line in batch.origin.lines.tolist()] == list(range(1, 10_001))
        found = [value for batch in batches for value in python_values(batch.column("k999")) if value is not None]
        assert found == list(range(999, 10_000, keys))
