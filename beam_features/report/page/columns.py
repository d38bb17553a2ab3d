"""The card of a raw column."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from beam_features.describing.description import ColumnDescription, NumberDescription, time_text
from beam_features.report.page.charts import Tallied, histogram, top_values
from beam_features.report.page.content import Card, Chart, FigureTables, Showing
from beam_features.report.page.wording import counted, in_full, percent, rounded
from beam_features.report.subject import Subject
from beam_features.summaries.frequent_labels import shown_label
from beam_features.summaries.quantiles import Quantiles

HIDDEN = "Its values are left out of this page."
_DAY = 86_400
_FEW_NUMBERS = 2
_CODES = range(5, 60)
"""Labels that are whole numbers in such a span, as hours and days are, read best in their order."""


class ColumnSide(NamedTuple):
    """One column of figures. Those that have a colour are drawn."""

    colour: int | None
    name: str
    subject: Subject


def column_card(name: str, sides: Sequence[ColumnSide], showing: Showing) -> Card:
    """Some side has the column. The first that does says what kind it is of."""
    having = [(side, column) for side in sides if (column := column_of(side.subject, name))]
    first = having[0][1]
    kind = next((column.kind for _, column in having if column.values), first.kind)
    drawn = {s.colour: s.subject for s, column in having if s.colour is not None and column.kind == kind}
    columns = {colour: column for colour, subject in drawn.items() if (column := column_of(subject, name))}
    charts = []
    if any(column.numbers for column in columns.values()):
        charts.append(_numbers(columns, first, showing))
    elif kind == "label" and showing.values and any(column.values for column in columns.values()):
        tallies = {colour: Tallied(label_counts(drawn[colour], name), one.values) for colour, one in columns.items()}
        charts.append(_labels(tallies, showing, estimated=not all(column.exact for column in columns.values())))
    if lengths := {colour: column.lengths for colour, column in columns.items() if column.lengths}:
        charts.append(_histogram("Lengths of the lists", lengths, first.lengths))
    remarks = [HIDDEN] if kind == "label" and first.values and not showing.values else []
    if not first.exact:
        remarks.append(f"Figures with ≈ are estimates{_error_of(first)}.")
    if first.numbers and first.numbers.whole and max(-first.numbers.least, first.numbers.greatest) > 2**53:
        remarks.append("Numbers this large are described to 15 digits, so close ones count as one.")
    what = f"lists of {kind}s" if first.lengths else f"{kind}s"
    figures = FigureTables.of({(side.colour, side.name): _figures(column) for side, column in having})
    return Card(name, f"{what}, in UTC" if first.zoned else what, figures, charts, remarks, missing=first.missing_share)


def column_of(subject: Subject, name: str) -> ColumnDescription | None:
    return subject.description.columns.get(name) if subject.description else None


def label_counts(subject: Subject, name: str) -> dict[str, int]:
    """All labels of a column that were counted, the most frequent first."""
    column = subject.summary.columns.get(name) if subject.summary else None
    if column is None or column.labels is None:
        return {}
    labels, counts = column.labels.ranked()
    found: dict[str, int] = {}
    for label, count in zip(map(shown_label, labels.to_pylist()), counts.tolist(), strict=True):
        found[label] = found.get(label, 0) + count  # Long labels that start alike show alike.
    return found


def _error_of(column: ColumnDescription) -> str:
    return f", and a value's count may be too low by {column.shortfall:,}" if column.shortfall else ""


def _numbers(columns: Mapping[int, ColumnDescription], first: ColumnDescription, showing: Showing) -> Chart:
    if showing.values and all(column.exact and column.distinct <= _FEW_NUMBERS for column in columns.values()):
        tallies = {colour: Tallied(dict(column.top), column.values) for colour, column in columns.items()}
        return top_values("Values", tallies, showing.most_values)
    numbers = {colour: column.numbers for colour, column in columns.items() if column.numbers}
    of_times = any(column.kind == "time" for column in columns.values())
    return _histogram("Share of the values", numbers, first.numbers, of_times=of_times)


def _histogram(
    title: str, sides: Mapping[int, NumberDescription], first: NumberDescription | None, *, of_times: bool = False
) -> Chart:
    points = {colour: numbers.points for colour, numbers in sides.items()}
    estimated = not all(numbers.exact for numbers in sides.values())
    return histogram(title, points, first.median if first else None, of_times=of_times, estimated=estimated)


def _labels(tallies: Mapping[int, Tallied], showing: Showing, *, estimated: bool) -> Chart:
    labels = {label for tallied in tallies.values() for label in tallied.counts}
    are_codes = len(labels) in _CODES and all(re.fullmatch("0|[1-9][0-9]{0,3}", label) for label in labels)
    if estimated or not are_codes or max(map(int, labels)) - min(map(int, labels)) >= _CODES.stop:
        return top_values("Most frequent values", tallies, showing.most_values, estimated=estimated)
    points = {}
    for colour, (counts, _) in tallies.items():
        ordered = sorted(counts, key=int)
        points[colour] = Quantiles(list(map(int, ordered)), [counts[label] for label in ordered])
    return histogram("Share of the values", points)


def _figures(column: ColumnDescription) -> tuple[dict[str, str], dict[str, str]]:
    about = "" if column.exact else "≈ "
    counts = {"present": f"{column.present:,}", "missing": f"{column.missing:,}"}
    counts |= {title: f"{n:,}" for title, n in (("unreadable", column.unreadable), ("infinite", column.infinite)) if n}
    if column.lengths:
        counts["items"] = f"{column.values:,}"
    counts["distinct"] = f"{about}{column.distinct:,}"
    spread = {}
    if numbers := column.numbers:
        text = time_text if column.kind == "time" else in_full
        least, greatest = ("earliest", "latest") if column.kind == "time" else ("min", "max")
        quartiles = {title: numbers.percentiles[at] for title, at in (("25%", 25), ("median", 50), ("75%", 75))}
        spread = {least: text(numbers.least)}
        for title, value in quartiles.items():
            near = time_text(value) if column.kind == "time" else rounded(value, numbers.deviation)
            spread[title] = text(value) if numbers.exact else f"≈ {near}"
        spread[greatest] = text(numbers.greatest)
        if column.kind == "time":
            days = (numbers.greatest - numbers.least) / _DAY
            counts["span"] = counted(round(days), "day") if days >= 2 else f"{rounded(24 * days)} hours"
        else:
            counts["mean"] = rounded(numbers.mean, numbers.deviation)
            counts["deviation"] = rounded(numbers.sample_deviation)
    elif column.top:
        counts["top share"] = about + percent(column.top[0].rows / column.values)
    if lengths := column.lengths:
        spread |= {"shortest": in_full(lengths.least), "mean length": rounded(lengths.mean)}
        spread["longest"] = in_full(lengths.greatest)
    return counts, spread
