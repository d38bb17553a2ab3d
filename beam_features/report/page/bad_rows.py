"""The rows that a job set aside, counted by column and cause."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import Any

from beam_features import files
from beam_features.errors import StorageError
from beam_features.quoting import shown
from beam_features.report.page.content import BadCell, BadRowGroup
from beam_features.report.subject import SubjectPart
from beam_features.storage import names
from beam_features.storage.verification import StoredDataSet

WHOLE_ROW = "(whole row)"
_EXAMPLES = 3
_MOST_CAUSES = 200
# `_bad_rows` has a cause only as a sentence. One about a value starts with that value, in any notation.
_NO_VALUE = re.compile(r"(?:the|it|some) ")
_QUOTED = re.compile(r"""b?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""")
_VERBS = "is (?:not|too|infinite|a list)|may (?:have|hold|lie)|does not|has (?:fields|a missing)|cannot be"
_UP_TO_VERB = re.compile(rf".*(?= (?:{_VERBS})\b)", re.DOTALL)
_REJECTED = re.compile(r"rejected as \w+")


def bad_row_groups(
    parts: Iterable[SubjectPart], known: Container[str] | None, *, show_values: bool
) -> list[BadRowGroup]:
    """The largest first. Cells are shown only of the `known` columns, since earlier releases stored those of others."""
    counts: Counter[tuple[str, str, str]] = Counter()
    examples: dict[tuple[str, str, str], dict[str, BadCell]] = defaultdict(dict)
    for row, count in (found for part in parts for found in _rows_of_part(part)):
        column = row.get("column")
        key = (WHOLE_ROW if column is None else str(column), *kind_of_cause(str(row.get("cause"))))
        if key not in counts and len(counts) >= _MOST_CAUSES:
            key = (key[0], "Another cause.", "")
        counts[key] += count
        if show_values and len(examples[key]) < _EXAMPLES:
            is_read = known is None or key[0] in known
            cell = BadCell(_place(row), shown(row["value"]) if is_read and row.get("value") is not None else None)
            if text := cell.value or cell.place:
                examples[key].setdefault(text, cell)
    return [BadRowGroup(*key, count, list(examples[key].values())) for key, count in counts.most_common()]


def _rows_of_part(part: SubjectPart) -> Iterator[tuple[dict[str, Any], int]]:
    """Each with the number of rows that it stands for. Of raw files, only the first are kept."""
    for stored in part.opened.data_sets if part.opened else ():
        yield from ((row, 1) for row in _rows_of(stored))
    yield from ((vars(row), 1) for row in part.first_unreadable)
    if later := part.unreadable_lines - len(part.first_unreadable):
        yield {"cause": "the line cannot be read, and only the causes of the first such lines are known"}, later


def _rows_of(stored: StoredDataSet) -> Iterator[dict[str, Any]]:
    listed = [file for file in stored.manifest.files if file.name.startswith(f"{names.BAD_ROWS}/")]
    stored.check_files(listed)
    for file in listed:
        path = files.join(stored.folder, file.name)
        with files.open_read(path) as stream:
            for number, line in enumerate(stream, 1):
                try:
                    yield dict(json.loads(line))
                except (ValueError, TypeError, RecursionError):
                    raise StorageError(f"{path}, line {number}: this is no bad row. Restore the file.") from None


def kind_of_cause(cause: str) -> tuple[str, str]:
    """What is wrong and what to do, without any part of the value."""
    if rejected := _REJECTED.match(cause):
        return f"The value was {rejected[0]}.", ""
    if not _NO_VALUE.match(cause):
        if quoted := _QUOTED.match(cause):
            cause = cause[quoted.end() :]
        value = _UP_TO_VERB.match(cause)
        if value is None:
            return "The value cannot be used.", ""
        cause = "the value" + re.sub(r"lie in \d+ or in \d+", "lie in either century", cause[value.end() :])
    problem, _, advice = cause.partition(". ")
    problem = problem.partition(": ")[0]  # What follows quotes an exception.
    return f"{problem[0].upper()}{problem[1:]}.", advice and f"{advice}."


def _place(row: dict[str, Any]) -> str:
    file = posixpath.basename(str(row.get("file") or ""))
    position = next((f"{unit} {row[unit]}" for unit in ("line", "record") if row.get(unit)), "")
    return ", ".join(filter(None, [file, position]))
