"""Saved summaries, from which a later fit learns of earlier rows without reading them.

Each period has the summaries of its own rows alone, by hash partition, and its settings. A transformer learns from the
periods whose spec had it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from beam_features import files
from beam_features.engine.ledger import Ledger
from beam_features.engine.passes import PARTITIONS
from beam_features.engine.saved_period import PERIOD_NAME, VERSION, Period
from beam_features.engine.tally import Tally
from beam_features.errors import SettingsError, require
from beam_features.plain import dump_versioned, from_plain, load_versioned
from beam_features.plan.loading import same_source
from beam_features.plan.plan import Plan
from beam_features.plan.stored import StoredField, StoredStep, stored_form
from beam_features.summaries.summary import Summary
from beam_features.transformers.contract import DEFINED, is_built_in, parameters_of


@dataclass(frozen=True)
class _Part:
    summaries: dict[str, Any]
    """By step."""


class EarlierPeriod(NamedTuple):
    """In the names of the plan that is being fitted, and as far as it has that plan's transformers."""

    name: str
    rows: int
    missing: Mapping[str, int]
    """By the first step of each transformer."""
    parts: Mapping[str, str]
    steps: Mapping[str, str]
    """Our name for each step, by its name in the parts."""
    learners: Mapping[str, str]
    """For version 1: the name in the parts of the step that learns, by its transformer's position."""


class Past(NamedTuple):
    """The saved periods, as one of them sees them."""

    earlier: Sequence[EarlierPeriod]
    nearest_settings: str | None
    """The path of this period's, if it has run before, or else of those of the latest earlier one."""
    is_alone: bool


class History:
    def __init__(self, folder: files.PathLike, period: str, plan: Plan, window: int | None = None) -> None:
        require(
            re.fullmatch(PERIOD_NAME, period),
            f'period names this run\'s rows and becomes a file name, such as "2026-01-31". {period!r} cannot.',
            option="period",
        )
        require(
            plan.passes == 1,
            "A chain with two steps that learn cannot be fitted incrementally: the second depends on the first.",
            option="summaries",
        )
        self.ledger = Ledger(files.absolute(folder), period, window)
        self._plan = plan

    def past(self) -> Past:
        ledger = self.ledger
        counted = ledger.counted()
        saved = {name: ledger.read(name) for name in ledger.earlier(counted)}
        ours = stored_form(self._plan).fields
        earlier = [self._as_ours(name, period, ours) for name, period in saved.items()]
        if earlier and not earlier[-1].missing:
            path = ledger.path(f"{earlier[-1].name}.json")
            message = (
                f"{path} was saved for another spec: it has none of these transformers. Use a new summaries folder."
            )
            raise SettingsError(message, file=path, option="summaries")
        nearest = ledger.read(ledger.period) if ledger.period in counted else next(reversed(saved.values()), None)
        settings = ledger.path(nearest.settings) if nearest and nearest.settings else None
        return Past(earlier, settings, set(counted) <= {ledger.period})

    def read_parts(self, periods: Sequence[EarlierPeriod], partition: int) -> Iterator[dict[str, Summary]]:
        learners = {step.name: step.transformer for step in self._plan.steps}
        for period in periods:
            if name := period.parts.get(str(partition)):
                path = self.ledger.path(name)
                content = self.ledger.read_saved(path)
                try:
                    upgrade = partial(_upgrade_part, period)
                    part = load_versioned(_Part, content, VERSION, path, SettingsError, upgrade)
                    kept = {period.steps[step]: plain for step, plain in part.summaries.items() if step in period.steps}
                    yield {step: from_plain(learners[step].summary_type(), plain) for step, plain in kept.items()}
                except SettingsError:
                    raise
                except Exception as error:
                    raise SettingsError(f"{path} is damaged: {error}", file=path) from error

    def write_part(self, partition: int, summaries: Mapping[str, Summary]) -> str:
        return self.ledger.write(f"{partition}-{{}}.json.gz", dump_versioned(_Part(dict(summaries)), VERSION))

    def write_period(self, parts: Mapping[int, str], tally: Tally, settings: str) -> Period:
        """It does not count yet."""
        missing = tuple(tally.values[entry.steps[0].name, "missing"] for entry in self._plan.fields)
        listed = {str(partition): name for partition, name in sorted(parts.items())}
        saved = self.ledger.write("settings-{}.json", settings)
        return Period(stored_form(self._plan), tally.written, missing, PARTITIONS, listed, saved)

    def _as_ours(self, name: str, period: Period, ours: Sequence[StoredField]) -> EarlierPeriod:
        path = self.ledger.path(f"{name}.json")
        if period.partitions != PARTITIONS or len(period.missing) != len(period.plan.fields):
            raise SettingsError(f"{path} is damaged: its counts do not suit its transformers.", file=path)
        unmatched = list(ours)
        others = []
        missing = {}
        steps = {}
        learners = {}
        learning = {step.name for step in self._plan.steps if step.transformer.learns}
        for position, theirs in enumerate(period.plan.fields):
            entry = next((entry for entry in unmatched if _are_alike(theirs, entry)), None)
            if entry is None:
                others.append(theirs.name)
                continue
            unmatched.remove(entry)
            missing[entry.steps[0].name] = period.missing[position]
            for saved, step in zip(theirs.steps, entry.steps, strict=True):
                if step.name in learning:
                    steps[saved.name] = step.name
                    learners[str(position)] = saved.name
        if changed := [entry.name for entry in unmatched if entry.name in others]:
            raise SettingsError(
                f'{path} was saved for another spec: "{changed[0]}" differs. '
                "Give the changed transformer a new name, or use a new summaries folder.",
                file=path,
                option="summaries",
            )
        return EarlierPeriod(name, period.rows, missing, period.parts, steps, learners)


def _upgrade_part(period: EarlierPeriod, plain: Any) -> _Part:
    summaries = from_plain(_Part, plain).summaries
    return _Part({step: summaries[number] for number, step in period.learners.items() if number in summaries})


def _all_parameters(step: StoredStep) -> dict[str, Any]:
    """With those that are newer than the file."""
    if is_built_in(step.transformer) and step.transformer in DEFINED:
        return parameters_of(DEFINED[step.transformer](**step.parameters))
    return step.parameters


def _are_alike(saved: StoredField, ours: StoredField) -> bool:
    """In what decides the meaning of the summaries."""
    if saved.name != ours.name:
        return False
    steps = [[(step.transformer, _all_parameters(step), step.default) for step in one.steps] for one in (saved, ours)]
    return steps[0] == steps[1] and same_source(saved, ours)
