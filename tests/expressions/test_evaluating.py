"""What DuckDB cannot tell: the causes, the deliberate differences, and `hash_fraction`."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from beam_features._kernel.twin.farm import fingerprint_one
from beam_features.batch.fingerprints import key_fingerprints
from beam_features.expressions.evaluating import compiled
from beam_features.expressions.parser import parse


def run(text, x):
    column = pa.array(x)
    result, failures = compiled(parse(text), {"x": column.type})({"x": column}, len(column))
    return result.to_pylist(), failures


def test_a_row_fails_alone_and_with_its_first_cause():
    cause = "9223372036854775807 + 1 does not fit in a BIGINT"
    assert run("coalesce(x + 1, 0) * x", [2, 2**63 - 1, None]) == ([6, None, None], {1: cause})


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("CASE WHEN x = 'a' THEN 0 ELSE x::BIGINT END", [2]),
        ("if(x = 'a', x::BIGINT, 0)", [1]),
        ("coalesce(nullif(x = 'a', false), x::BIGINT > 0)", [2]),
        ("x::BIGINT > 0 AND x <> 'a'", [2]),
        ("x = 'b' OR x::BIGINT > 0", [1]),
        ("x::BIGINT IS NULL OR false", [1, 2]),
        ("if(x = 'b', 9223372036854775807 + 1, 0)", [2]),
    ],
)
def test_a_row_fails_only_in_a_branch_that_it_needs(text, failed):
    assert sorted(run(text, ["1", "a", "b"])[1]) == failed


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("coalesce(1 / x, 1 // x, 1 % x, ln(x - 1), sqrt(x - 1))", 0, None),
        ("x * 0.1", 3, 3 * 0.1),
        ("x::INTEGER + 2147483647", 1, 2**31),
        ("x = '1.5'", 2, False),
        ("x::TIMESTAMP", "2024-01-31 12:00:00+02:00", datetime(2024, 1, 31, 10)),
        ("TRY_CAST(x AS BIGINT)", "0x10", None),
        ("strptime(x, '%Y%m%d')", "202011", datetime(2020, 1, 1)),
        ("substring(x, -9223372036854775808) || x[2:9223372036854775807]", "ab", "b"),
        ("regexp_extract_all(x, '(a)|b', 1)", "ab", ["a", ""]),
        ("regexp_extract_all(x, 'a*')", "baac", ["", "aa", ""]),
        ("string_split_regex(x, 'a*')", "baac", ["", "b", "c", ""]),
    ],
)
def test_the_deliberate_differences_from_duckdb(text, x, expected):
    assert run(text, [x]) == ([expected], {})


@pytest.mark.parametrize(("text", "x"), [("to_timestamp(x)", 1.7e12), ("DATE '2024-01-31' + x", 2**63 - 1)])
def test_a_time_beyond_the_year_9999_fails(text, x):
    assert "9999" in run(text, [x])[1][0]


def fraction(key):
    return fingerprint_one(b"hash_fraction\x1f" + key) % 2**53 / 2**53


def test_hash_fraction_never_changes():
    assert run("hash_fraction(x)", ["3", "straße", None])[0] == [
        0.33587022393164223,
        0.2943708676414518,
        0.12124409439928485,
    ]
    assert run("hash_fraction(x, NULL, 2.5)", ["a"])[0] == [fraction(b"a\x1f\x1f2.5")]


@pytest.mark.parametrize(("label", "values"), [(b"3", ["3", "3.0", 3, 3.0]), (b"true", ["True", "true", True])])
def test_hash_fraction_is_the_same_for_each_spelling(label, values):
    assert {run("hash_fraction(x)", [value])[0][0] for value in values} == {fraction(label)}


def test_hash_fraction_samples_every_split_evenly():
    ids = pa.array(range(20_000))
    sampled = np.array(run("hash_fraction(x) < 0.25", ids)[0])
    hashes = key_fingerprints([("x", ids)], len(ids))
    for split in (hashes < 2**62, hashes >= 2**62, hashes % 2 == 0):
        assert sampled[split].mean() == pytest.approx(0.25, abs=0.02)
