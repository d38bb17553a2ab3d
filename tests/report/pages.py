"""Making a report, and reading what it says without a browser."""

import csv
import json
import re

from tests.report.data_sets import command


def report(path, *options, into):
    page = into / "report.html"
    result = command("report", path, "--output", page, *options)
    assert result.exit_code == 0, result.output
    return page


def content(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])


def cards(found, key="cards"):
    return {card["name"]: card for card in found[key]}


def figures(card, side=0):
    return {row[0]: row[side + 1] for group in card["figures"]["groups"] for row in group}


def bars(card, side=0, chart=0):
    return dict(zip(card["charts"][chart]["labels"], card["charts"][chart]["series"][side]["counts"], strict=True))


def said(found):
    return [(finding["subject"], finding["text"]) for finding in found["findings"]]


def write_csv(path, columns):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def run(folder, job, *options):
    (folder / "job.yaml").write_text(json.dumps(job))
    result = command("run", folder / "job.yaml", *options)
    assert result.exit_code == 0, result.output
