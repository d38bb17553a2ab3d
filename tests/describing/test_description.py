import json
import pickle
from collections import Counter
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_features.cli.subjects import open_subject
from beam_features.describing.description import PERCENTS, describe
from beam_features.describing.summary import InputSummary
from beam_features.plain import from_plain, to_plain
from tests.describing.tables import described, summary_of


def stored(summary):
    return from_plain(InputSummary, json.loads(json.dumps(to_plain(summary), allow_nan=False)))


@pytest.mark.parametrize(
    ("name", "encoding", "times"),
    [
        ("chicago_taxi.csv", "utf-8", {"trip_start_timestamp": {"unit": "s"}}),
        ("SeoulBikeData.csv", "latin-1", {"Date": {"dayfirst": True}}),
    ],
)
def test_the_figures_of_real_tables_are_those_of_pandas(shared, name, encoding, times):
    path = shared / "data/tables" / name
    table = pd.read_csv(path, encoding=encoding)
    for column, options in times.items():
        table[column] = (pd.to_datetime(table[column], **options) - pd.Timestamp(0)).dt.total_seconds()
    columns = open_subject(str(path)).description.columns
    assert list(columns) == list(table)
    for column in columns.values():
        values = table[column.name]
        assert (column.kind == "time") == (column.name in times)
        assert (column.missing, column.distinct, column.exact) == (values.isna().sum(), values.nunique(), True)
        assert [entry.rows for entry in column.top] == values.value_counts()[:100].tolist()
        if numbers := column.numbers:
            ours = [numbers.mean, numbers.deviation, numbers.least, numbers.greatest, *numbers.percentiles.values()]
            theirs = [values.mean(), values.std(ddof=0), values.min(), values.max()]
            assert ours == pytest.approx([*theirs, *values.quantile(np.array(PERCENTS) / 100)], rel=1e-9)
        else:
            assert dict(column.top) == values.value_counts().to_dict()


@settings(max_examples=25)
@given(
    st.lists(st.none() | st.floats(width=32) | st.floats(-1e308, 1e308), min_size=1, max_size=40), st.integers(0, 40)
)
def test_any_numbers_are_described_alike_however_they_are_split(values, cut):
    values = np.array(values, float)
    finite = values[np.isfinite(values)]
    parts = [stored(summary_of(x=values[cut:])), pickle.loads(pickle.dumps(summary_of(x=values[:cut])))]
    column = describe(InputSummary.merged(parts)).columns["x"]
    assert (column.missing, column.infinite) == (np.isnan(values).sum(), np.isinf(values).sum())
    assert column.distinct == len(set(finite))
    if len(finite):
        bars = column.numbers.histogram
        assert bars == described(values).numbers.histogram
        assert bars.counts == tuple(
            ((a <= finite) & (finite < b)).sum() for a, b in zip(bars.edges, bars.edges[1:], strict=False)
        )
        assert sum(bars.counts) + bars.below + bars.above == len(finite)


@pytest.mark.parametrize(
    "values",
    [np.arange(1, 32), np.arange(1, 101), np.arange(0, 7200, 60), np.arange(2000, 2024), np.arange(300) / 10],
    ids=["days", "percents", "minutes in seconds", "years", "tenths"],
)
def test_evenly_spread_values_give_even_bars(values):
    assert len(set(described(np.tile(values, 5)).numbers.histogram.counts)) == 1


def test_a_few_values_between_the_usual_steps_leave_the_bars_even():
    counts = described(np.append(np.tile(np.arange(0, 4800, 60), 20), 7)).numbers.histogram.counts
    assert max(counts) - min(counts) == 1


def test_gaps_are_in_no_bar_and_a_long_tail_is_apart():
    column = described([None] * 500 + list(range(10, 20)) * 50 + [10**6])
    assert (column.missing, column.numbers.histogram.above) == (500, 1)
    assert column.numbers.histogram.counts == (50,) * 10


def test_figures_read_as_people_write_them():
    assert described([2019, 2021]).text_of(2020) == "2020"
    assert described([5, 2021]).text_of(2020) == "2,020"
    times = described([datetime(2024, 2, 29), datetime(2024, 3, 1, 12)])
    ends = times.numbers.least, times.numbers.greatest
    assert list(map(times.text_of, ends)) == ["2024-02-29", "2024-03-01 12:00:00"]


def test_labels_that_differ_only_in_spelling_are_grouped_and_the_rest_are_counted():
    column = described(["Cash"] * 3 + ["cash ", "C", "C++", *map(str, range(200))])
    assert column.spellings == ((("Cash", 3), ("cash ", 1)),)
    assert (column.top[0], column.other) == (("Cash", 3), 104)


def test_lists_are_described_by_their_items_and_lengths():
    column = described([["a", "b", "a"], [], None, ["a"]])
    assert (column.missing, column.values, dict(column.top)) == (1, 4, {"a": 3, "b": 1})
    assert (column.lengths.least, column.lengths.median, column.lengths.greatest) == (0, 1, 3)


def test_long_labels_are_cut_but_counted_apart():
    column = described(["x" * 9999 + "a", "x" * 9999 + "b", "x" * 9999 + "b"])
    assert column.top == (("x" * 256 + "…", 2), ("x" * 256 + "…", 1))


def test_whole_numbers_that_floats_cannot_tell_apart_are_not_called_exact():
    assert not described([2**60, 2**60 + 1]).exact


def test_many_distinct_values_take_bounded_space_and_are_marked_as_estimates():
    random = np.random.default_rng(0)
    numbers = random.lognormal(size=300_000)
    labels = np.where(random.random(300_000) < 0.1, 0, np.arange(300_000)).astype(str)
    whole = InputSummary()
    for rows in np.split(np.arange(300_000), 30):
        assert whole.merge(summary_of(x=numbers[rows], y=labels[rows])).nbytes < 3_000_000
    x, y = describe(whole).columns.values()
    assert not (x.exact or x.numbers.exact or y.exact)
    assert (x.distinct, y.distinct) == pytest.approx((300_000, 270_000), rel=0.05)
    assert (x.numbers.mean, x.numbers.greatest) == pytest.approx((numbers.mean(), numbers.max()), rel=1e-12)
    assert [(numbers < one).mean() * 100 for one in x.numbers.percentiles.values()] == pytest.approx(PERCENTS, abs=0.1)
    assert 0 <= Counter(labels)["0"] - dict(y.top)["0"] <= y.shortfall <= 300_000 / 8192
    assert len(json.dumps(to_plain(whole.as_period()))) < 60_000
