"""`example`, `to_batch` and `bad_rows`."""

import builtins
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import beam_features as bf
from beam_features import ops
from beam_features.serving.single_row import SingleRow
from tests.running import as_dict, pipeline
from tests.serving import subjects
from tests.serving.requests import assert_same_batch, raw_example

FORMS = {
    "dicts": list,
    "objects": lambda rows: [SimpleNamespace(**row) for row in rows],
    "examples": lambda rows: list(map(raw_example, rows)),
    "bytes": lambda rows: [raw_example(row).SerializeToString() for row in rows],
}


@pytest.fixture(scope="module")
def shop():
    return subjects.of_a_shop()


@pytest.mark.parametrize("form", [*FORMS, "table"])
def test_a_context_gives_what_its_columns_would_in_every_row(form):
    rng = random.Random(form)
    for _, fitted, rows in subjects.shops():
        for _ in range(4):
            shared = rng.sample(sorted(rows[0]), rng.randrange(6))
            context = {name: rows[-1][name] for name in shared}
            own = [{name: value for name, value in row.items() if name not in shared} for row in rows[:30]]
            candidates = pa.Table.from_pylist(own) if form == "table" else FORMS[form](own)
            [given] = FORMS[rng.choice(["dicts", "objects"] if form == "table" else list(FORMS))]([context])
            if shared:
                assert_same_batch(fitted.to_batch(candidates, given), fitted.to_batch([row | context for row in own]))


@pytest.mark.parametrize("form", FORMS)
def test_a_request_may_take_any_form(shop, form):
    _, fitted, rows = shop
    assert list(map(fitted.example, FORMS[form](rows))) == list(map(fitted.example, rows))
    assert_same_batch(fitted.to_batch(FORMS[form](rows)), fitted.to_batch(rows))


def test_a_function_of_the_record_sees_the_context():
    spec = bf.FeatureSpec().required(lambda row: row["a"] - row["b"], bf.Identity("x"))
    fitted = spec.fit([{"a": 1, "b": 1}])
    assert fitted.to_batch([{"a": 5}, {"a": 7}], context={"b": 2})["x"].tolist() == [3, 5]


@pytest.mark.parametrize("count", [0, 5000])
def test_there_may_be_any_number_of_candidates(shop, count):
    batch = shop.fitted.to_batch([{"item": "a"}] * count, context={"history": ["a", "b"], "age": 20})
    assert batch["seen"].tolist() == [1] * count
    assert batch["history"].to_dense().shape == (count, 2 if count else 0)


def test_bad_rows_are_listed_so_that_the_others_can_be_served(shop):
    candidates = [{"item": "a"}, {"item": "a", "price": "free"}, {"price": 1}, b"{broken", {"item": "b"}]
    context = {"budget": 5}
    bad = shop.fitted.bad_rows(candidates, context)
    assert [(row.record, row.column) for row in bad[:2]] == [(2, "price"), (3, "item")]
    assert [(row.record, "JSON" in row.cause) for row in bad[2:]] == [(4, True)]
    with pytest.raises(bf.InputError, match="bad_rows") as raised:
        shop.fitted.to_batch(candidates, context)
    assert (raised.value.record, raised.value.column) == (2, "price")
    assert shop.fitted.bad_rows(candidates[::4], context) == []


def test_a_bad_context_is_refused(shop):
    with pytest.raises(bf.InputError, match='The context, column "age": "old" is not a number'):
        shop.fitted.to_batch([{"item": "a"}], {"age": "old"})
    with pytest.raises(bf.UsageError, match='Both the context and the candidates have the column "item"'):
        shop.fitted.to_batch([{"item": "a"}], {"item": "b"})
    with pytest.raises(bf.UsageError, match="must be one record"):
        shop.fitted.to_batch([{"item": "a"}], [{"age": 3}])


def test_a_row_is_read_as_the_file_was(tmp_path):
    (tmp_path / "in.csv").write_text("x;town;day\n1.234,5;Oslo;31/01/2024\n-999; Bern ;01/02/2024\n7,5;?;02/02/2024\n")
    spec = bf.FeatureSpec().optional("x", bf.Passthrough()).optional("town", bf.Vocabulary())
    with pipeline() as p:
        rows = p | bf.ReadCsv(tmp_path / "in.csv", null_values=["?", "-999"])
        _ = (
            rows
            | bf.ExtractFeatures(spec.optional("day", bf.DateParts(parts=["month"])))
            | bf.SaveAsTfExampleFile(tmp_path / "out")
        )
    single = SingleRow(bf.FittedSpec.load(tmp_path / "out").plan)
    assert as_dict(single.example({"x": "2.000", "town": "\tBern", "day": "03/04/2024"})) == {
        "x": [2000],
        "town": [0],
        "day_month": [4],
    }
    assert as_dict(bf.FittedSpec.load(tmp_path / "out").example({"x": -999.0, "town": "?"})) == {"town": [-1]}


def test_no_text_of_the_settings_becomes_code(monkeypatch):
    text = "MARK'\")\n{0}"
    spec = bf.FeatureSpec().optional(text, bf.OneHotEncoder(text), default=text)
    spec = spec.optional(bf.Sql("MARK || 'MARK' IN ('MARK{0}')"), bf.Passthrough("MARK2"))
    fitted = spec.fit([{text: text, "MARK": "a"}], normalize_names=False)
    sources = []
    run = exec
    monkeypatch.setattr(builtins, "exec", lambda code, *scopes: run(sources.append(code) or code, *scopes))
    assert as_dict(fitted.example({"MARK": "b"})) == {f"{text}_{text}": [1], "MARK2": [0]}
    written = [source for source in sources if isinstance(source, str) and source.startswith("def row")]
    assert written
    assert not any("MARK" in source or "'" in source.replace("''", "") for source in written)


@dataclass(frozen=True)
class Softsign(bf.Transformer):
    def ops(self, column, state):
        return ops.where(ops.is_nan(column), 0.0, column / (1 + abs(column)))


@dataclass(frozen=True)
class Doubled(bf.Transformer):
    def apply(self, column, state):
        return bf.transformers.Block.scalar(column * 2)


def test_a_transformer_of_your_own_is_served_with_or_without_ops():
    rows = [{"x": 3}, {"x": None}]
    assert bf.FeatureSpec().optional("x", Softsign()).fit(rows).to_batch(rows)["x"].tolist() == [0.75, 0]
    fitted = bf.FeatureSpec().optional("x", Softsign("s")).optional("x", Doubled("d")).fit(rows)
    assert as_dict(fitted.example(rows[0])) == {"s": [0.75], "d": [6]}


def test_threads_share_a_fitted_spec_from_its_first_use():
    _, fitted, rows = subjects.of_all_cases(24)
    expected = list(map(fitted.example, rows)), fitted.to_batch(rows)
    fresh = bf.FittedSpec.from_json(fitted.to_json())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda _: (list(map(fresh.example, rows)), fresh.to_batch(rows)), range(4)))
    finally:
        sys.setswitchinterval(interval)
    for examples, batch in answers:
        assert examples == expected[0]
        assert_same_batch(batch, expected[1])


def test_serving_imports_neither_beam_nor_the_readers(shop, tmp_path):
    shop.fitted.save(tmp_path / "settings.json")
    script = f"""
import sys, beam_features as bf
fitted = bf.FittedSpec.load({str(tmp_path / "settings.json")!r})
fitted.example({{"item": "a"}}), fitted.to_batch([{{"item": "a"}}], {{"age": 3}}), fitted.bad_rows([{{}}])
print(*{{"apache_beam", "beam_features.readers", "sqlglot", "tensorflow", "onnx"}} & set(sys.modules), end="")
"""
    assert subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout == ""


def test_a_truth_value_may_come_as_a_number():
    fitted = bf.FeatureSpec().optional("vip", bf.Vocabulary()).fit([{"vip": "True"}, {"vip": "True"}, {"vip": "False"}])
    values = [True, 1, 1.0, "1", "TRUE", False, 0, 0.0, "0.0", 2]
    rows = [{"vip": value} for value in values]
    expected = [0] * 5 + [1] * 4 + [-1]
    assert [as_dict(fitted.example(row))["vip"][0] for row in rows] == expected
    assert fitted.to_batch(rows)["vip"].tolist() == expected
    assert fitted.to_batch(pa.table({"vip": [1.0, 0.0, None]}))["vip"].tolist() == [0, 1, -1]


def test_a_record_is_read_or_refused_but_never_taken_for_an_empty_one():
    fitted = bf.FeatureSpec().optional("size", bf.Identity()).optional("y", bf.Identity()).fit([{"size": 1, "y": 1}])
    rows = np.array([(5.0,), (6.0,)], [("Size", "f8")])
    for candidates in rows, rows.view(np.recarray):
        assert fitted.to_batch(candidates, {"y": 1})["size"].tolist() == [5, 6]
    assert fitted.to_batch([b"", raw_example({"size": 5}).SerializeToString()])["size"].tolist() == [0, 5]
    tensor = type("Tensor", (), {"__array__": lambda _: np.zeros(1)})()
    with pytest.raises(bf.InputError, match="Tensor, which has no named fields"):
        fitted.example(tensor)


@pytest.mark.parametrize("source", [bf.Sql("user.age * price"), lambda row: row["user"]["age"] * row["price"]])
def test_the_context_and_a_candidate_may_have_fields_of_one_struct(source):
    spec = bf.FeatureSpec().optional(source, bf.Identity("both")).optional("user.town", bf.Vocabulary("town"))
    fitted = spec.fit([{"user": {"age": 1, "town": "Oslo"}, "price": 2}])
    batch = fitted.to_batch([{"price": 2, "user": {"town": "Oslo"}}, {"price": 5, "user": None}], {"user": {"age": 3}})
    assert (batch["both"].tolist(), batch["town"].tolist()) == ([6, 15], [0, -1])
