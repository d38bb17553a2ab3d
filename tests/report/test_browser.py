"""The page in Chromium."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.report.data_sets import command
from tests.report.pages import report, run, write_csv

pytestmark = pytest.mark.peers

MARKUP = "</script><img src=x onerror=\"document.title='broken'\"><!--<script> ${data} &amp;"
QUIET_BROWSER = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
CARDS = """() => [...document.querySelectorAll("article")].map((card) => {
    card.querySelector(".counts")?.unfold();
    const rows = (where) => [...card.querySelectorAll(where)].map((row) => [...row.cells].map((c) => c.innerText));
    const counts = card.querySelector(".long") ? rows(".long tbody tr") : rows(".values tr").map(([a, , b]) => [a, b]);
    const [name, kind] = [...card.querySelector(".title").children].map((part) => part.innerText);
    return [name, kind, Object.fromEntries(rows(".figures tr")), Object.fromEntries(counts)];
})"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="run `make peers`")
    program = shutil.which("chromium") or pytest.skip("chromium is not installed; run `make peers`")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[*QUIET_BROWSER.split(), "--disable-sync"])


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it logs an error or asks for another file."""
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert problems == []


def number(text):
    return float(text.replace(",", ""))


def assert_shown(text, value):
    """To its last digit, and to four at least."""
    assert number(text) == pytest.approx(value, abs=0.5001 * 10 ** -len(text.partition(".")[2]))
    assert number(text) == pytest.approx(value, rel=5e-4)


def count_in(values, bar):
    if found := re.fullmatch(r"(\S+) to (under )?(\S+)", bar):
        return values.between(number(found[1]), number(found[3]), inclusive="left" if found[2] else "both").sum()
    if bar.startswith("under "):
        return (values < number(bar.removeprefix("under "))).sum()
    return (values >= number(bar.split()[0]) if bar.endswith(" and over") else values == number(bar)).sum()


@pytest.mark.filterwarnings("ignore::beam_features.BeamFeaturesWarning")
@pytest.mark.parametrize("through_job", [True, False], ids=["job", "raw"])
@pytest.mark.parametrize(("name", "label"), [("chicago_taxi.csv", "tips"), ("SeoulBikeData.csv", "Rented Bike Count")])
def test_the_figures_on_the_page_equal_those_of_pandas(shared, tmp_path, visit, name, label, through_job):
    path = source = shared / "data/tables" / name
    if through_job:
        path = tmp_path / "out"
        (tmp_path / "job.yaml").write_text(command("init", source, "--label", label).stdout)
        assert command("run", tmp_path / "job.yaml", "--output", path).exit_code == 0
    table = pd.read_csv(source, encoding="cp1252", dtype=str)
    shown = visit(report(path, into=tmp_path)).evaluate(CARDS)
    assert {card[0] for card in shown} == set(table) - ({"pickup_census_tract"} if through_job else set())
    for column, kind, figures, counts in shown:
        values = table[column].dropna()
        counts = {bar: number(count) for bar, count in counts.items() if number(count)}
        if kind == "labels":
            assert counts == values.value_counts().to_dict()
        elif kind == "numbers":
            values = values.astype(float)
            titles = {"mean": "mean", "deviation": "std", "median": "50%"} | {
                t: t for t in ("min", "25%", "75%", "max")
            }
            for title, statistic in titles.items():
                assert_shown(figures[title], values.describe().fillna(0)[statistic])
            assert counts == {bar: count_in(values, bar) for bar in counts}
        else:
            values = pd.to_datetime(values, dayfirst=True) if column == "Date" else values.astype(int).astype("M8[s]")
            assert [pd.Timestamp(figures[end]) for end in ("earliest", "latest")] == [values.min(), values.max()]
            assert counts == values.dt.strftime("%Y-%m").value_counts().to_dict()
        assert sum(counts.values()) == number(figures["present"]) == len(values)
        assert (number(figures["missing"]), number(figures["distinct"])) == (len(table) - len(values), values.nunique())


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """With markup in a path, a column's name, a label and a bad cell."""
    folder = tmp_path_factory.mktemp("days")
    features = [{"column": MARKUP, "transformer": "OneHotEncoder"}, {"column": "size", "transformer": "StandardScaler"}]
    for day, label in enumerate(["plain", MARKUP]):
        columns = {MARKUP: [label, "a_label_without_a_space_" * 9] * 50, "size": [*range(99), MARKUP[:30]]}
        job = {"input": {"path": write_csv(folder / "rows.csv", columns).name, "max_bad_rows": 1}}
        run(folder, job | {"specs": {"f": features}, "output": {"path": f"out/<b>{day}", "statistics": True}})
    return folder / "out"


def unfold(page):
    for _ in range(2):
        page.evaluate("document.querySelectorAll('details').forEach((one) => one.unfold())")


@pytest.mark.parametrize("paths", [["*"], ["<b>1", "<b>0"]], ids=["days", "against"])
def test_text_stays_text_and_fits_a_phone(days, tmp_path, visit, paths):
    page = visit(report(days / paths[0], *(f"--against={days / other}" for other in paths[1:]), into=tmp_path))
    unfold(page)
    assert page.locator("article h3").all_text_contents() == [MARKUP, "size"]
    assert MARKUP in page.locator(".label").all_text_contents()
    assert MARKUP in page.text_content("#attention")
    assert MARKUP[:20] in page.text_content("#bad-rows")
    assert "<b>1" in page.text_content("#rows")
    assert page.locator("img, b").count() == 0
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    narrowest = "(cells) => Math.min(...cells.filter((c) => c.innerText.length > 20).map((c) => c.offsetWidth))"
    assert page.locator("h3, tbody th").evaluate_all(narrowest) > 70


def test_the_keyboard_reaches_a_column_and_reads_its_chart(days, tmp_path, visit):
    page = visit(report(days / "<b>0", into=tmp_path))
    for key in ["Tab"] * 5 + ["Enter"]:  # Past the four links to sections, to the first finding.
        page.keyboard.press(key)
    assert page.text_content(":focus h3") == "size"
    for key in "Tab", "ArrowRight":
        page.keyboard.press(key)
    assert page.text_content(":focus .readout") == "5 to 9: 5 (5.1%)"
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    assert page.locator("article .long tbody tr").last.inner_text().split() == ["95", "to", "99", "4", "4%"]
    page.keyboard.type("/PLAIN")
    assert page.locator("article h3").all_text_contents() == [MARKUP]


def test_dark_mode_is_dark_but_not_on_paper(days, tmp_path, visit):
    page = visit(report(days / "<b>0", into=tmp_path))
    red = "+getComputedStyle(document.body).color.match(/\\d+/)[0]"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(red) > 200
    page.emulate_media(media="print")
    assert page.evaluate(red) < 50


def test_a_thousand_columns_are_filtered_and_all_printed(tmp_path, visit):
    columns = {f"x_{at}": values for at, values in enumerate(np.random.default_rng(0).integers(9, size=(1000, 30)))}
    columns["x_987"] = [""] * 29 + [1]
    page = visit(report(write_csv(tmp_path / "wide.csv", columns), into=tmp_path))
    titles = page.locator("article h3")
    assert titles.count() == 40
    page.fill("#search", "X_99")
    assert titles.all_text_contents() == ["x_99", *(f"x_99{digit}" for digit in range(10))]
    assert page.text_content("#count") == "11 of 1,000 columns"
    page.click("#attention a")
    assert titles.all_text_contents() == ["x_987"]
    page.fill("#search", "")
    page.select_option("#order", "missing")
    assert titles.first.text_content() == "x_987"
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert titles.count() == 1000
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.click("#more")
    assert titles.count() == 240
