"""What the page says. `test_browser.py` tests what a browser makes of it."""

import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import beam_features as bf
from beam_features.report.page.bad_rows import kind_of_cause
from beam_features.report.page.charts import histogram
from beam_features.summaries.quantiles import Quantiles
from tests.conftest import ROOT
from tests.report.data_sets import command, write
from tests.report.pages import bars, cards, content, figures, report, run, said, write_csv

STORED = ROOT / "tests/stored/version-1"


@pytest.fixture
def of_table(tmp_path):
    return lambda columns: content(report(write_csv(tmp_path / "rows.csv", columns), into=tmp_path))


@pytest.fixture
def of_features(tmp_path):
    """Of records without raw statistics."""

    def found(transformer, values, *options, **naming):
        table = pa.table({"x": values})
        folder = write(tmp_path / "data", bf.FeatureSpec().optional("x", transformer).fit(table, **naming), table)
        return content(report(folder, *options, into=tmp_path))

    return found


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    """Every cell of text holds "secret", and those of the column that no feature reads "unread" too."""
    folder = tmp_path_factory.mktemp("splits")
    columns = {
        "价格": [*range(96), "secret 1", "secret. 2", "secret 1", "secret is not 3"],
        "Wind speed (m/s)": [-5, *["", 1.5, 2.5] * 33],
        "colour": [f"secret {name}" for name in ["red", "red", "RED", "blue"] * 25],
        "user": [f"secret {number}" if number % 2 else "" for number in range(100)],
        "site": ["secret site"] * 100,
        "rare": ["", 7, *[""] * 98],
        "unread_note": ["unread secret"] * 100,
    }
    with write_csv(folder / "rows.csv", columns).open("a") as file:
        file.write("unread secret,1\n")
    features = [
        {"column": "价格", "transformer": "StandardScaler"},
        {"column": "Wind speed (m/s)", "steps": ["Log1p", "StandardScaler"]},
        {"column": "colour", "transformer": "OneHotEncoder"},
        {"sql": "colour = 'secret red'", "name": "is_red", "transformer": "Identity"},
        {"column": "user", "transformer": "Vocabulary", "encode_missing": True, "oov_buckets": 1},
        {"column": "site", "transformer": "Passthrough"},
        {"column": "rare", "transformer": "Identity"},
    ]
    output = {"path": "out", "statistics": True, "splits": {"train": 0.7, "test": 0.3}}
    run(folder, {"input": {"path": "rows.csv", "max_bad_rows": 10}, "specs": {"f": features}, "output": output})
    return folder / "out"


@pytest.fixture(scope="module")
def of_splits(splits):
    return content(report(splits, into=splits.parent))


def test_the_worst_comes_first_in_plain_words(of_splits):
    found = said(of_splits)
    assert found[0] == ("rare", "98.9% missing: only 1 of 95 rows has a value.")
    assert ("site", 'Constant: every value is "secret site".') in found
    assert ("colour", 'Some labels differ only in spelling: "secret red" (47) and "secret RED" (24).') in found
    assert ("价格", "4 bad rows (4%) were set aside.") in found
    assert any(re.match(r'100% of the values in test are unseen, such as "secret \d+"', text) for _, text in found)
    levels = [finding["level"] for finding in of_splits["findings"]]
    assert levels == sorted(levels)


def test_columns_have_their_own_names_and_units_and_their_features(of_splits):
    columns = cards(of_splits)
    assert list(columns) == ["价格", "Wind speed (m/s)", "colour", "user", "site", "rare"]
    assert figures(columns["价格"]).items() >= {"min": "1", "median": "48", "mean": "48", "max": "95"}.items()
    made = {name: [of_splits["features"][at]["name"] for at in card["features"]] for name, card in columns.items()}
    assert made == {name: [name] for name in columns} | {"colour": ["colour", "is_red"]}
    features = cards(of_splits, "features")
    assert set(bars(features["colour"])) == {"secret red", "secret RED", "secret blue"}
    assert {"(missing)", "(unseen)"} <= set(bars(features["user"]))


def test_gaps_are_in_no_bar(of_splits):
    wind = "Wind speed (m/s)"
    for card in cards(of_splits)[wind], cards(of_splits, "features")[wind]:
        assert sum(sum(bars(card, side).values()) for side in (0, 1)) == 63
    assert figures(cards(of_splits)[wind])["missing"] == "32"


def test_each_split_has_its_accounts(of_splits, splits):
    accounts = of_splits["accounts"]
    lines = {row[0]: dict(zip(accounts["head"], row, strict=True)) for row in accounts["rows"]}
    assert [lines["all"][title] for title in ("read", "written", "set aside")] == ["101", "95", "6"]
    for split in "train", "test":
        assert lines[split]["written"] == str(len(bf.Dataset.open(splits / split)))


def test_bad_rows_are_counted_by_column_and_cause(of_splits):
    groups = {(one["column"], one["cause"]): one for one in of_splits["bad_rows"]}
    assert {key: one["count"] for key, one in groups.items()} == {
        ("价格", "The value is not a number."): 4,
        ("Wind speed (m/s)", "The value is not above -1, as Log1p needs."): 1,
        ("(whole row)", "The row has 2 cells, but there are 7 columns."): 1,
    }
    examples = {cell["value"]: cell["place"] for cell in groups["价格", "The value is not a number."]["examples"]}
    assert len(examples) == 3
    assert examples['"secret. 2"'] == "rows.csv, line 99"


@pytest.mark.parametrize(
    ("cause", "kind"),
    [
        ('"the x is not y. Z" is not a number. Add it to null_values', "The value is not a number."),
        ("['a is not b', 2] is a list, but a number is needed", "The value is a list, but a number is needed."),
        ("5 * 4611686018427387904 does not fit in a BIGINT", "The value does not fit in a BIGINT."),
        ('"1.2.55" may lie in 1955 or in 2055. Write it out', "The value may lie in either century."),
        ("rejected as Unseen {'labels': ['a']}", "The value was rejected as Unseen."),
        ("the function raised KeyError: 'a'", "The function raised KeyError."),
        ("'a is not b' displeases a user's transformer", "The value cannot be used."),
    ],
)
def test_a_cause_is_told_without_its_value(cause, kind):
    assert kind_of_cause(cause)[0] == kind


def test_nothing_shows_of_a_column_that_was_not_read(splits, tmp_path):
    assert "unread_" not in (text := report(splits, into=tmp_path).read_text())
    assert "unread secret" not in text


def test_one_flag_leaves_every_label_out(splits, tmp_path):
    raw = splits.parent / "rows.csv"
    for day, label in enumerate("aab"):
        write_csv(tmp_path / f"days/{day}.csv", {"x": [f"secret {label}", "secret"] * 100})
    few = write_csv(tmp_path / "few.csv", {"x": ["secret c"] * 5})
    for path, *options in (
        [few, "--against", tmp_path / "days/0.csv"],
        [splits],
        [splits / "test", "--against", splits / "train"],
        [splits / "test/part-*", "--against", splits / "train/part-*"],
        [raw],
        [tmp_path / "days/*.csv"],
    ):
        assert "secret" in report(path, *options, into=tmp_path).read_text()
        page = report(path, *options, "--no-values", into=tmp_path)
        assert "secret" not in page.read_text().lower()
        assert content(page)["findings"]


def test_days_show_each_level_and_missing_share(tmp_path):
    for day in range(1, 12):
        fares = [fare * (100 if day == 10 else 1) for fare in range(1, 100)]
        write_csv(tmp_path / f"days/day-{day}.csv", {"fare": fares, "tip": [""] * day + [1] * (99 - day)})
    found = content(report(tmp_path / "days/*.csv", into=tmp_path))
    assert found["periods"] == [f"day-{day}.csv" for day in range(1, 12)]
    level, _ = cards(found)["fare"]["trends"]
    assert level["texts"] == ["median 50, mean 50"] * 9 + ["median 5000, mean 5000", "median 50, mean 50"]
    _, missing = cards(found)["tip"]["trends"]
    assert missing["lines"][0]["shares"] == pytest.approx(np.arange(1, 12) / 11, abs=1e-3)
    assert said(found)[0][0] == "fare"
    assert said(found)[0][1].startswith("Drifted in day-10.csv: mean 50 → 5,000")


def test_a_rare_value_that_is_now_frequent_is_on_top_and_named(tmp_path):
    labels = [f"v{number}" for number in range(2883)] * 2
    old = write_csv(tmp_path / "old.csv", {"x": labels})
    new = write_csv(tmp_path / "new.csv", {"x": labels + ["v2882"] * 3842})
    found = content(report(new, "--against", old, into=tmp_path))
    listed = bars(cards(found)["x"])
    assert (next(iter(listed.items())), len(listed)) == (("v2882", 3844), 2883)
    assert '"v2882"' in said(found)[0][1]


def test_days_of_the_month_and_years_look_like_themselves(of_table):
    found = cards(of_table({"day": [*range(1, 32)] * 4, "year": [2018, 2019, 2020, 2020] * 31}))
    assert bars(found["day"]) == {str(day): 4 for day in range(1, 32)}
    assert bars(found["year"]) == {"2018": 31, "2019": 31, "2020": 62}
    assert figures(found["year"]).items() >= {"min": "2018", "mean": "2019.25", "max": "2020"}.items()


def test_times_are_drawn_by_the_calendar(of_table):
    days = np.arange("2023-01", "2024-01", dtype="M8[D]")
    card = cards(of_table({"day": days.astype(str)}))["day"]
    assert list(bars(card).items())[:3] == [("2023-01", 31), ("2023-02", 28), ("2023-03", 31)]
    assert (figures(card)["earliest"], figures(card)["latest"]) == ("2023-01-01", "2023-12-31")


def test_large_numbers_are_whole_in_figures_and_short_on_the_axis(of_table):
    card = cards(of_table({"people": [*range(10**6, 7 * 10**9, 10**8 + 1), 7346633037]}))["people"]
    assert figures(card)["max"] == "7,346,633,037"
    assert [text for _, text in card["charts"][0]["ticks"]] == ["0", "2B", "4B", "6B"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-99, 99), min_size=1), st.booleans())
def test_any_histogram_holds_every_value_and_has_an_axis(values, of_times):
    values = np.array(values, np.float64)
    values = values.clip(-6e10, 2e11) if of_times else values
    chart = histogram("", {0: Quantiles.of(values)}, float(values[0]), of_times=of_times)
    assert sum(chart.series[0].counts) == len(values)
    assert len(chart.series[0].counts) == len(chart.labels) < 65
    assert chart.ticks
    assert all(0 <= place <= 1 for place, _ in [*chart.ticks, chart.median])


@pytest.mark.parametrize("folder", ["gzip", "deflate", "stream", "recordio"])
def test_a_released_data_set_says_that_it_has_no_raw_statistics(folder, tmp_path):
    found = content(report(STORED / folder, into=tmp_path))
    assert "no raw statistics" in found["notes"][0]
    assert found["heading"] == "Features"


def test_a_released_data_set_has_its_missing_share_and_bad_rows(tmp_path):
    page = report(STORED / "deflate", into=tmp_path)
    assert cards(content(page))["size"]["missing"] == 0.25
    assert content(page)["bad_rows"][0]["examples"] == [{"place": "rows.csv, line 4", "value": '"oops"'}]
    assert "2026-01-03" not in page.read_text()  # That release stored the whole line.


@pytest.mark.parametrize("layout", ["flat", "vector"])
def test_a_one_hot_block_is_one_card_under_its_own_name(of_features, layout):
    found = of_features(bf.OneHotEncoder("颜色"), ["红", "红", "蓝"], layout=layout)
    assert {name: bars(card) for name, card in cards(found).items()} == {"颜色": {"红": 2, "蓝": 1}}
    assert not found["findings"]


@pytest.mark.filterwarnings("ignore::beam_features.BeamFeaturesWarning")
@pytest.mark.parametrize(
    ("transformer", "values", "text"),
    [
        (bf.Passthrough(), [5, 5], "Constant"),
        (bf.Passthrough(), [None, None], "Empty"),
        (bf.Passthrough(), [1, -np.inf], "infinite"),
        (bf.Vocabulary(), ["Cash", "cash"], "spelling"),
    ],
)
def test_without_raw_statistics_the_features_speak_for_their_columns(of_features, transformer, values, text):
    assert text in said(of_features(transformer, values))[0][1]


def test_a_file_from_another_tool_needs_no_sidecars(tmp_path):
    with bf.tfrecord.TFRecordWriter(tmp_path / "data.tfrecord") as writer:
        for feature in {"int64_list": {"value": [1]}}, {"bytes_list": {}}, {}:
            writer.write(bf.Example(features={"feature": {"x": feature}}).SerializeToString())
    found = content(report(tmp_path / "data.tfrecord", into=tmp_path))
    assert set(cards(found)) == {"x", "x (also as int64)"}
    assert found["totals"][0] == ["rows", "3"]


def test_the_feature_lists_of_sequence_examples_are_shown(tmp_path):
    clicks = {"feature": [{"int64_list": {"value": [step]}} for step in (7, 7, 9)]}
    sequence = bf.SequenceExample(feature_lists={"feature_list": {"clicks": clicks}})
    with bf.tfrecord.TFRecordWriter(tmp_path / "data.tfrecord") as writer:
        writer.write(sequence.SerializeToString())
    found = content(report(tmp_path / "data.tfrecord", into=tmp_path))
    assert bars(cards(found)["clicks (feature list)"]) == {"7": 2, "9": 1}


def test_records_that_are_not_examples_are_an_error(tmp_path):
    with bf.tfrecord.TFRecordWriter(tmp_path / "data.tfrecord") as writer:
        writer.write_batch([b"", b"\xff"])
    result = command("report", tmp_path / "data.tfrecord", "--output", tmp_path / "report.html")
    assert result.exit_code == 1
    assert "record 1: these bytes are not a valid Example" in result.stderr
