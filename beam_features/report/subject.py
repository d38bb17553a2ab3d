"""What a report or a diff is about: a data set, its splits, several periods, or raw files."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from beam_features import files
from beam_features.batch.bad_row import BadRow
from beam_features.describing.description import InputDescription, describe
from beam_features.describing.summary import InputSummary
from beam_features.files import trees
from beam_features.statistics import input_proto
from beam_features.storage import names
from beam_features.storage.opening import Opened, open_all
from beam_features.storage.verification import StoredDataSet


@dataclass(frozen=True)
class SubjectPart:
    """One split of one period. The windows of a stream are one part."""

    path: str
    period: str | None
    """What tells its path from those of the others that a glob matches."""
    split: str | None
    summary: InputSummary | None
    """None where no statistics of the input are stored."""
    opened: Opened | None = None
    """Its records. Raw files have none."""
    unreadable_lines: int = 0
    """In raw files, the lines that are no rows."""
    first_unreadable: Sequence[BadRow] = ()
    guesses: Sequence[str] = ()
    """What the reader worked out about raw files."""
    durations: Sequence[str] = ()
    """The columns of raw files whose numbers are the seconds of durations."""


@dataclass(frozen=True)
class Subject:
    path: str
    """As the user gave it."""
    parts: Sequence[SubjectPart]
    """By period."""

    @property
    def periods(self) -> list[str]:
        """Empty unless there are several."""
        return list(dict.fromkeys(part.period for part in self.parts if part.period is not None))

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(part.split for part in self.parts if part.split is not None))

    @property
    def is_raw(self) -> bool:
        return all(part.opened is None for part in self.parts)

    def only(self, *, period: str | None = None, split: str | None = None) -> "Subject":
        parts = [part for part in self.parts if period in (None, part.period) and split in (None, part.split)]
        return Subject(self.path, parts)

    @cached_property
    def summary(self) -> InputSummary | None:
        """The summary of all parts. None unless each of them has one."""
        return _merged([part.summary for part in self.parts])

    @cached_property
    def description(self) -> InputDescription | None:
        return None if self.summary is None else describe(self.summary)


def stored_subject(path: str) -> Subject:
    """Takes a data set, a folder of splits or of windows, record files, or a glob of those. No record is read."""
    absolute = files.absolute(path)
    is_plain = files.stat(absolute) or trees.walk(absolute)
    folders = [] if is_plain else [one for one in trees.folders_matching(absolute) if _holds_manifest(one)]
    if any(map(names.pane_mark, folders)):
        folders = []
    found = [opened for one in folders or [absolute] for opened in open_all(one)]
    found = list({opened.path: opened for opened in found}.values())
    splits = [next((stored.manifest.split for stored in opened.sources), None) for opened in found]
    roots = [_without_split(opened.path, split) for opened, split in zip(found, splits, strict=True)]
    periods = period_names(roots)
    parts = [
        SubjectPart(opened.path, periods[root], split, _merged(list(map(_stored_summary, opened.data_sets))), opened)
        for opened, root, split in zip(found, roots, splits, strict=True)
    ]
    return Subject(path, in_order(parts))


def period_names(paths: Iterable[str]) -> dict[str, str | None]:
    """What is left of each path without the folders that all share. A single path has no period."""
    distinct = list(dict.fromkeys(paths))
    if len(distinct) == 1:
        return {distinct[0]: None}
    steps = [path.split("/") for path in distinct]
    while all(len(one) > 1 and one[0] == steps[0][0] for one in steps):
        steps = [one[1:] for one in steps]
    while all(len(one) > 1 and one[-1] == steps[0][-1] for one in steps):
        steps = [one[:-1] for one in steps]
    return dict(zip(distinct, map("/".join, steps), strict=True))


def in_order(parts: Iterable[SubjectPart]) -> list[SubjectPart]:
    """Numbers in the names of periods go by their values, so that day 9 comes before day 10."""
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.period or ""))


def _holds_manifest(folder: str) -> bool:
    if trees.is_hidden(posixpath.basename(folder)):
        return False
    return any(posixpath.basename(name) in names.MARKS for name in trees.walk(folder))


def _without_split(path: str, split: str | None) -> str:
    return posixpath.dirname(path) if posixpath.basename(path) == split else path


def _stored_summary(stored: StoredDataSet) -> InputSummary | None:
    if not stored.has(names.INPUT_STATISTICS):
        return None
    path = files.join(stored.folder, names.INPUT_STATISTICS)
    return input_proto.from_bytes(stored.read_sidecar(names.INPUT_STATISTICS), path)


def _merged(summaries: Sequence[InputSummary | None]) -> InputSummary | None:
    known = [summary for summary in summaries if summary is not None]
    if not known or len(known) < len(summaries):
        return None
    return known[0] if len(known) == 1 else InputSummary.merged(known)
