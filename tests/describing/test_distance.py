import numpy as np
import pandas as pd
import pytest

from beam_features.describing.drift import drift
from beam_features.describing.summary import InputSummary
from tests.describing.tables import summary_of
from tests.describing.test_description import stored

LIMIT = 0.2


def day(number, rows):
    """Sound rows of a shop, with all the kinds of column that are new every day."""
    random = np.random.default_rng([number, rows])
    start = 1_700_000_000 + number * 86_400
    seconds = start + random.integers(86_400, size=rows)
    return {
        "price": random.lognormal(2.3, 0.6, rows).round(2),
        "tip": np.where(random.random(rows) < 0.7, 0, random.lognormal(1, 0.4, rows).round(2)),
        "rating": np.where(random.random(rows) < 0.85, np.nan, random.integers(1, 6, rows)),
        "item": np.char.add("i", (random.zipf(1.3, rows) % 2883).astype(str)),
        "method": random.choice(["cash", "card", "other"], rows, p=[0.6, 0.35, 0.05]),
        "tags": [["a"] * length for length in random.poisson(2, rows)],
        "when": seconds.astype("datetime64[s]"),
        "epoch": seconds,
        "partition": [str(np.datetime64(start, "s"))[:10]] * rows,
        "weekday": [number % 7] * rows,
        "row": number * rows + np.arange(rows),
        "request": [f"{number}-{row}" for row in range(rows)],
        "session_id": [f"{number}-{row // 8}" for row in range(rows)],
    }


@pytest.fixture(scope="module", params=[(1, 2000), (3, 300)], ids=str)
def history(request):
    days, rows = request.param
    earlier = InputSummary.merged(stored(summary_of(**day(number, rows)).as_period()) for number in range(days))
    return earlier, day(days, rows)


def stopped(now, earlier):
    return {one.column: one.sentence for one in drift(now, earlier) if one.distance is None or one.distance > LIMIT}


def test_a_like_day_passes(history):
    earlier, today = history
    assert not stopped(summary_of(**today), earlier)


@pytest.mark.parametrize(
    ("column", "spoil", "words"),
    [
        ("price", lambda values: values * 100, "→ 1,"),
        ("price", lambda values: values / 100, "→ 0.1"),
        ("price", lambda values: values * 0, "0 in 0% → 100%"),
        ("price", lambda values: values * np.nan, "missing in 0% → 100%"),
        ("tip", lambda values: values * 100, "mean 0."),
        ("rating", lambda values: values * np.nan, "→ 100% of the rows"),
        ("method", np.char.upper, "100% of the values are new"),
        ("item", lambda values: np.char.add("new", values), "100% of the values are new"),
        ("item", lambda values: np.where(np.arange(len(values)) % 5 < 2, "i2882", values), '"i2882"'),
        ("tags", lambda values: [one[:0] for one in values[1:]] + [["a"]], "mean length of the lists"),
        ("when", lambda values: (values.astype(int) // 1000).astype("datetime64[s]"), "→ 1970-01-20"),
        ("epoch", lambda values: values * 1000, "→ 1,700,"),
        ("request", lambda values: [None] * len(values), "missing in 0% → 100%"),
    ],
)
def test_a_spoiled_column_is_stopped_and_named_in_its_units(history, column, spoil, words):
    earlier, today = history
    earlier = InputSummary(earlier.rows, {column: earlier.columns[column]})
    assert words in stopped(summary_of(**{column: spoil(today[column])}), earlier)[column]


def test_large_steady_days_show_a_modest_change_of_unit():
    random = np.random.default_rng(0)
    earlier = InputSummary.merged(summary_of(x=random.lognormal(1, 0.5, 3000)).as_period() for _ in range(3))
    assert stopped(summary_of(x=random.lognormal(1, 0.5, 3000) * 1.609), earlier)


@pytest.mark.parametrize("days", [1, 3])
@pytest.mark.parametrize("first", [0, 5000])
def test_new_labels_show_among_too_many_to_list(days, first):
    random = np.random.default_rng(0)
    periods = (summary_of(x=random.integers(2500, size=50_000).astype(str)).as_period() for _ in range(days))
    now = summary_of(x=(first + random.integers(2500, size=50_000)).astype(str))
    assert bool(stopped(now, InputSummary.merged(periods))) == bool(first)


def test_what_cannot_be_compared_has_no_distance():
    earlier = summary_of(a=[1], b=[1])
    assert stopped(summary_of(a=["x"], c=[1]), earlier) == {"a": "was numbers, is labels", "b": "removed", "c": "added"}
    assert stopped(InputSummary(), earlier) == dict.fromkeys("ab", "there are no rows")


def test_the_weather_of_real_days_passes_and_a_change_of_unit_does_not(shared):
    table = pd.read_csv(shared / "data/tables/SeoulBikeData.csv", encoding="latin-1")[24 * 82 : 24 * 96]
    earlier = InputSummary()
    for _, rows in table.groupby("Date", sort=False):  # Winter turns to spring, on a holiday.
        now = summary_of(**rows)
        assert not (earlier.rows and stopped(now, earlier))
        earlier.merge(now.as_period())
    rows = rows.assign(**{"Visibility (10m)": rows["Visibility (10m)"] / 100})
    assert list(stopped(summary_of(**rows), earlier)) == ["Visibility (10m)"]


def test_a_column_whose_values_are_all_unreadable_is_not_compared():
    earlier, now = (summary_of(x=[{"a": value}] * 20, gap=[None] * 20) for value in (1, 100))
    assert {one.column: one.distance for one in drift(now, earlier)} == {"x": None, "gap": 0}
