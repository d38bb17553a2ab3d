"""Fitted specs, each with rows to serve: every transformer, and every form of an expression."""

import math
import os
import random
import warnings
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache, reduce
from typing import NamedTuple

import beam_features as bf
from beam_features.kinds import Notation
from tests.expressions import generating
from tests.transformers import catalog, catalog_everyday

SEED = int(os.environ.get("SERVING_SEED", 0))
# `test_reference.py` fails for a transformer that these lack.
CASES = [*catalog.CASES, *catalog_everyday.CASES]
FORMS = [(kind, form) for kind, forms in generating.FORMS.items() for form in forms]
DTYPES = dict.fromkeys(generating.FORMS, "bytes") | dict.fromkeys(["bool", "int", "ints", "date", "time"], "int64")
DTYPES |= dict.fromkeys(["float", "floats"], "float")

NUMBERS = [0.0, -0.0, 1.0, -1.0, 49.0, 1e-30, 2.0**24 + 1, -1e18, 3e38, 1e300, math.inf, -math.inf, math.nan]
WHOLES = [0, -1, 10**15, 2**53 + 1, 2**63 - 1, -(2**63)]
TEXTS = ["never seen", "ΟΔΟΣ", "İzmir straße", "👍🏽", "a\nb", " a ", "7", "7.0", "NA", "x" * 300]
TIMES = ["1969-12-31T23:59:59.5", "2024-03-31T02:30:00", "2024-10-27 02:30", "2024-02-29", "9999-12-30T23:00:00Z"]
TIMES += ["0002-01-01", "2100-07-01T12:00:00-03:30", "31/01/2024 1:05 PM", "2023-02-29"]
TIMES += ["1949-01", "Sept. 1949", "13/2024", "1974Q4", "24-01-31", "01-01-24", "01/01/24", "20240131T1230"]


class Subject(NamedTuple):
    name: str
    fitted: bf.FittedSpec
    rows: list[dict]


def odd(value, rng):
    """Another value of the same sort, which the fit has not seen."""
    if isinstance(value, list | tuple):
        return type(value)(odd(item, rng) if rng.random() < 0.5 else item for item in value)
    if isinstance(value, str):
        return rng.choice(TIMES if value.startswith("202") else TEXTS)
    return rng.choice({float: NUMBERS, int: WHOLES}.get(type(value), [None]))


def fit(spec, rows, **options):
    with warnings.catch_warnings(action="ignore"):
        return bf.FittedSpec.from_json(spec.fit(rows, **options).to_json())


def of_case(case, layout):
    rng = random.Random(SEED)
    rows = case.records(40, SEED + 1)
    rows += [{name: odd(value, rng) for name, value in row.items()} for row in rows]
    return Subject(case.id, fit(case.spec, case.records(seed=SEED), layout=layout), rows)


@cache
def _table():
    return generating.table(random.Random(SEED), 24)


def of_form(kind, form):
    rng = random.Random(f"{SEED} {form}")
    kept = bf.Passthrough("y", dtype=DTYPES[kind])
    for _ in range(9):
        text, _ = generating.filled(rng, kind, form, rng.choice([0, 0, 1]))
        text = f"date_diff('microsecond', TIMESTAMP '1970-01-01', {text})" if kind in ("date", "time") else text
        # The second feature gives an expression of constants a column, by which an export counts its rows.
        spec = bf.FeatureSpec().optional(bf.Sql(text), kept).optional("bool1", bf.Indicator())
        with suppress(bf.InputError):  # All rows are bad.
            return Subject(text, fit(spec, _table(), max_bad_rows=1000), _table().to_pylist())
    raise AssertionError(form)


def of_all_cases(rows=60):
    """One spec of every case, each with columns of its own, and rows of which none is bad."""
    spec = bf.FeatureSpec()
    records = [{} for _ in range(rows)]
    for number, case in enumerate(CASES):
        prefix = f"c{number}"
        steps = [_renamed(step, prefix) for step in case.transformer.steps]
        spec = spec.optional(_prefixed(case.source, prefix), reduce(lambda chain, step: chain.then(step), steps))
        for record, part in zip(records, case.records(rows, SEED), strict=True):
            record |= {prefix + name: value for name, value in part.items()}
    return Subject("all", fit(spec, records[: rows // 2], layout="vector"), records)


def _renamed(step, prefix):
    columns = {name: _prefixed(getattr(step, name), prefix) for name in ("key", "target") if hasattr(step, name)}
    return replace(step, name=f"{prefix}f", **columns)


def _prefixed(names, prefix):
    return prefix + names if isinstance(names, str) else [prefix + name for name in names]


def of_a_shop(**options):
    """Features of features, crosses and names that two specs have."""
    rng = random.Random(SEED)
    user = (
        bf.FeatureSpec()
        .optional("age", bf.Bucketizer(splits=[0, 30, 60, 200]))
        .optional("country", bf.OneHotEncoder(), default="unknown")
        .optional("history", bf.Vocabulary(shared="items"))
        .optional("budget", bf.Passthrough("size", dtype="float"))
        .optional("price", bf.Clip(max=50), write=False)
        .cross(["age", "country"])
        .cross(["country", "price"], "max")
    )
    item = (
        bf.FeatureSpec()
        .required("item", bf.Vocabulary(shared="items"))
        .optional(bf.Sql("price / budget"), bf.StandardScaler("share"))
        .optional(bf.Sql("list_contains(history, item)"), bf.Passthrough("seen"))
        .optional(bf.Output("share"), bf.QuantileBucket("rank", num_buckets=3))
        .optional("price", bf.Passthrough("size", dtype="float"))
    )
    values = {"age": [20, 45, 99], "country": ["se", "日本"], "history": [["a"], ["b", "c", "z"], []]}
    values |= {"budget": [10.0, 80.5], "price": [0.5, 20.0, 75.25]}
    rows = [
        {name: rng.choice([*some, None]) for name, some in values.items()} | {"item": rng.choice("abc")}
        for _ in range(40)
    ]
    return Subject(f"shop {options}", fit(bf.MultiFeatureSpec(user=user, item=item), rows[:20], **options), rows)


def shops():
    rules = "first", "last", "concat"
    return [of_a_shop(layout=layout, on_collision=rule) for layout in ("flat", "vector") for rule in rules]


EPOCHS = [0, -1, 4.35, -0.0000015, 1_700_000_000.123456, 1_700_000_000_123, 253_402_300_799, 1e18, math.inf, -999, None]
STATED = {
    **dict.fromkeys(["epoch_s", "epoch_ms", "epoch_us"], EPOCHS),
    "epoch_ns": [0, -1, 1_700_000_000_123_456_789, -999, None],
    "timestamp:%y%m%d %H%M": [
        "240131 945",
        "2411 12",
        "500101 0000",
        "230229 0000",
        "240131 2460",
        " 691231  2359",
        "NA",
    ],
    "timestamp:%a %d %b %Y %I:%M %p%z": ["Wed 3 JAN 2024 12:05 am+05:30", "mon 31 Dec 1999 1:00 PMZ", "3 Jan", None],
    "timestamp:%Y/%j %T.%f": ["2024/060 01:02:03.5", "2023/366 23:59:59.000001", "2024/0 00:00:00.0", "-999"],
    "timestamp": [*TIMES, None],
    "date": ["2024-02-29", "2024-02-29 10:00", "Jan 1949", None],
    "float32": [0.1, 1e39, -999, None],
    "int8": [127, 128, -999, None],
    "bool": [True, False, 2, None],
    "string": ["007", " a ", "-999", "-999.0", None],
}


def of_stated_type(name):
    """As a reader's `column_types` and `null_values` leave it in the settings."""
    is_time = name.startswith(("epoch", "timestamp", "date"))
    spec = bf.FeatureSpec()
    if is_time:
        spec = spec.optional(
            bf.Sql("date_diff('microsecond', TIMESTAMP '1970-01-01', x)"), bf.Passthrough("y", dtype="int64")
        )
    kept = {"string": bf.Passthrough(dtype="bytes"), "float32": bf.Identity()}.get(name, bf.Passthrough(dtype="int64"))
    spec = spec.optional("x", bf.DateParts(time_zone="Asia/Tokyo") if is_time else kept)
    plan = fit(spec, [{"x": datetime(2024, 1, 1) if is_time else 1}]).plan
    rule = Notation(type=name, trim=True, null_values=("", "-999"))
    fitted = bf.FittedSpec(replace(plan, learned=replace(plan.learned, columns={"x": rule})))
    return Subject(name, fitted, [{"x": value} for value in STATED[name]])


def of_marked_numbers(decimal, thousands):
    """Labels whose null value is a number. The marks are settled since an expression reads the column too."""
    point = decimal or ","
    group = thousands[:1]
    nulls = ["-1234567", f"-1234567{point}00", f"-1234567{point}", f"-1{point}234567e6"]
    nulls.append(f"-1{group}234{group}567{point}0")
    labels = ["a", f"1{point}5", f"-1234567{point}5", "-01234567", "a, b. c", ",", "..", f"{point}5"]
    spec = bf.FeatureSpec().optional("x", bf.Vocabulary()).optional(bf.Sql("x IS NULL"), bf.Identity("gap"))
    plan = fit(spec, [{"x": label} for label in labels]).plan
    rule = Notation(decimal, thousands, trim=True, null_values=("", "-1234567"))
    fitted = bf.FittedSpec(replace(plan, learned=replace(plan.learned, columns={"x": rule})))
    return Subject(f"x in {rule}", fitted, [{"x": value} for value in [*nulls, *labels, None]])


def marked_numbers():
    return [of_marked_numbers(*marks) for marks in [(",", ""), (",", "."), (".", ","), (",", " '"), (None, "")]]
