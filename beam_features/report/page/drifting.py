"""The drift that a page tells of: from another data set, from one period to the next, or between splits."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from beam_features.describing.drift import Difference, drift
from beam_features.report.comparison import compare_periods, compare_subjects
from beam_features.report.page.columns import column_of
from beam_features.report.page.content import Finding, Severity, Showing
from beam_features.report.page.wording import listed, sentence
from beam_features.report.subject import Subject

_LARGE = 0.3
_FROM_FIRST_VALUE = re.compile(r': [^:"]*(: )?".*', re.DOTALL)
"""The end of a sentence, from the clause that quotes a value."""
_PLAINER = {"added": "it is new", "removed": "it is gone"}


class Drifts(NamedTuple):
    columns: dict[str, dict[str, Difference]]
    """By column, and by the period or split that was compared. That is "" for the whole."""
    features: dict[str, Difference]
    """By key."""
    notes: list[str]


def drifts_of(subject: Subject, against: Subject | None, max_record_bytes: int) -> Drifts:
    found = Drifts({}, {}, [])
    if against:
        compared = compare_subjects(against, subject, max_record_bytes=max_record_bytes)
        found.columns.update({one.column: {"": one} for one in compared.columns})
        found.features.update({one.column: one for one in compared.features.differences})
        found.notes.extend(compared.notes)
        return found
    by_part = compare_periods(subject) if subject.periods else dict(_between_splits(subject))
    for part, differences in by_part.items():
        for difference in differences:
            found.columns.setdefault(difference.column, {})[part] = difference
    return found


def _between_splits(subject: Subject) -> Iterator[tuple[str, list[Difference]]]:
    """Each against the largest."""
    summaries = {part.split: part.summary for part in subject.parts if part.split and part.summary}
    by_size = sorted(summaries, key=lambda split: -summaries[split].rows)
    for split in by_size[1:]:
        found = drift(summaries[split], summaries[by_size[0]])
        compared = [one for one in found if one.distance is not None]
        yield f"{split}, against {by_size[0]}", compared


def greatest_drift(differences: list[Difference]) -> float | None:
    return max((one.distance for one in differences if one.distance is not None), default=None)


def of_column(name: str, by_part: dict[str, Difference], sides: list[Subject], showing: Showing) -> Iterator[Finding]:
    failed = {part: one for part, one in by_part.items() if one.fails(showing.threshold)}
    if not failed:
        return
    # The first of the worst, since a change that stays goes on differing from the periods before it.
    worst = max(failed, key=lambda part: round(failed[part].distance or 0, 1))
    has_labels = any(column.kind == "label" for side in sides if (column := column_of(side, name)))
    others = [part for part in failed if part != worst]
    also = f"Also in {listed(others)}." if others else ""
    yield finding(name, failed[worst], f" in {worst}" if worst else "", also, quotes=showing.values or not has_labels)


def finding(name: str, difference: Difference, where: str = "", advice: str = "", *, quotes: bool) -> Finding:
    """`quotes`: whether the detail may be given, which can name values."""
    if difference.distance is None:
        reason = difference.sentence if quotes else _FROM_FIRST_VALUE.sub("", difference.sentence)
        text = f"Not compared{where}: {_PLAINER.get(reason, reason)}"
        return Finding(Severity.PROBLEM, 0.5, name, sentence(text), advice)
    detail = difference.sentence if quotes else "its values have other shares"
    level = Severity.PROBLEM if difference.distance > _LARGE else Severity.CHECK
    return Finding(level, difference.distance, name, sentence(f"Drifted{where}: {detail}"), advice)
