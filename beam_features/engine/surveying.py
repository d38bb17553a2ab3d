"""The look at the input that comes before any pass, to settle how each of its columns is read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from beam_features.batch.batch import Batch
from beam_features.batch.names import near_matches
from beam_features.batch.origin import WHOLE_ROW
from beam_features.batch.part import Part
from beam_features.batch.settling import Settled, settle
from beam_features.batch.survey import Survey
from beam_features.engine.needs import Needs
from beam_features.engine.reading import Reading
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.engine.source_types import Votes, Voting
from beam_features.errors import UsageError
from beam_features.kinds.notation import Aspect, Notation
from beam_features.offsets import Mask
from beam_features.plan.plan import Learned, Plan
from beam_features.runner import ONLY, Item, Items, Runner


@dataclass
class Findings:
    survey: Survey = field(default_factory=Survey)
    votes: Votes = field(default_factory=Votes)

    @classmethod
    def merged(cls, items: Iterable[Item]) -> "Findings":
        whole = cls()
        for _, part in items:
            whole.survey.merge(part.survey)
            whole.votes.merge(part.votes)
        return whole


class Surveying:
    """Reads each part for as long as that could change how it is read, which is seldom past its first rows."""

    def __init__(self, needs: Needs, unfitted: Plan | None = None, selection: RowSelection = ALL_ROWS) -> None:
        """With an `unfitted` plan, the types of its sources are found as well."""
        self._needs = needs
        self._selection = selection
        self._findings = Findings()
        self._voting = None if unfitted is None else Voting(unfitted, self._findings.votes)

    def add(self, part: Part) -> Iterable[Item]:
        survey = self._findings.survey
        wanted = self._needs.wanted
        is_open = False
        splits = self._selection.splits
        hashes_rows = splits is not None and splits.hashes_whole_rows
        for batch in part.samples(None if WHOLE_ROW in wanted or hashes_rows else self._needs.names):
            is_open = survey.look(batch, wanted, self._in_fit(batch))
            needs_more = self._voting is not None and self._voting.look(batch)
            if not (is_open or needs_more):
                break
        if is_open and any(Aspect.DATE_ORDER in aspects for aspects in wanted.values()) and part.starts_file:
            for batch in islice(part.samples(None), 1):  # A column that is not read may confirm the order of dates.
                survey.look(batch, wanted, self._in_fit(batch))
        if survey.known_names and not survey.advice:
            survey.advice = part.advice_on_columns()
        return ()

    def close(self) -> Iterable[Item]:
        return [(ONLY, self._findings)] if self._findings.survey.files else []

    def _in_fit(self, batch: Batch) -> Mask | None:
        """Which rows the fit will see, as far as that is known before the columns' rules are settled."""
        types = batch.origin.spelling.column_types
        rules = {name: Notation(type=types[given]) for name in self._needs.names for given in near_matches(name, types)}
        reading = Reading(replace(batch, strict=False), rules)
        try:
            return self._selection.select(reading, Learned()).in_fit
        except UsageError:  # A condition may need a type that only the pass gives its column.
            return replace(self._selection, conditions={}).select(reading, Learned()).in_fit


def notations_of_files(
    runner: Runner[Items], request: Callable[[Any], tuple[Needs, Mapping[str, Notation]]], known: Items | None = None
) -> Items:
    """For a run that fits nothing. `request(known)` gives its needs, and the stored rules. The result is one item."""
    findings = runner.fold("Survey", lambda value: Surveying(request(value)[0]), known)

    def settled(items: Iterable[Item], value: Any) -> Iterator[Item]:
        yield ONLY, settle_files(Findings.merged(items).survey, *request(value)).files

    return runner.gather("Settle", findings, settled, known)


def settle_files(survey: Survey, needs: Needs, stored: Mapping[str, Notation]) -> Settled:
    survey.check_columns(needs.names)
    return settle(survey, needs.wanted, stored)
