"""The one driver of a fit. Its steps are the same for any number of transformers.

After the survey, each worker summarizes its rows. Summaries are merged and pruned by hash partition, gathered and
finished by step, and only the finished states meet in one place.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from beam_features.batch.part import FileNotations, Part
from beam_features.engine.concerns import check_widths
from beam_features.engine.continuing import continued
from beam_features.engine.earlier import Earlier, EarlierFits
from beam_features.engine.history import EarlierPeriod, History, Past
from beam_features.engine.ledger import FittedPeriod
from beam_features.engine.needs import Needs, needs_of
from beam_features.engine.passes import PARTITIONS, Pass, Seen
from beam_features.engine.policy import RowPolicy
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.engine.source_types import settle_sources
from beam_features.engine.surveying import Findings, Surveying, settle_files
from beam_features.engine.tally import Tally
from beam_features.errors import InputError
from beam_features.plan.ids import extended_states, keeping_keys
from beam_features.plan.plan import Learned, Plan
from beam_features.runner import ONLY, InMemory, Item, Items, Key, Runner
from beam_features.summaries.partitioning import joined
from beam_features.summaries.summary import Summary

FLUSH_BYTES = 32 << 20
"""A worker hands on its summaries when they reach this size, so its memory does not grow with the data."""

_NOTES: Key = ("", -1)
"""Under this key the tally and the names of saved summaries travel beside the steps' summaries."""


class FitProgress(NamedTuple):
    """What the fit knows between two passes."""

    learned: Learned
    files: FileNotations
    past: Past | None

    @property
    def periods(self) -> Sequence[EarlierPeriod]:
        return self.past.earlier if self.past else ()


class Completed(NamedTuple):
    plan: Plan
    files: FileNotations
    tally: Tally
    saved_parts: Mapping[int, str]
    """The files of this period's summaries, by partition."""
    past: Past | None
    ids_seen: str | None

    @property
    def newcomers(self) -> list[str]:
        """The transformers that learn, and that none of the earlier periods had."""
        periods = self.past.earlier if self.past else ()
        known = {name for period in periods for name in period.missing}
        learners = (entry for entry in self.plan.fields if any(step.transformer.learns for step in entry.steps))
        return [entry.name for entry in learners if periods and entry.steps[0].name not in known]

    def saved_in(self, history: History, settings: str) -> FittedPeriod:
        assert self.past
        period = history.write_period(self.saved_parts, self.tally, settings)
        return FittedPeriod(period, tuple(earlier.name for earlier in self.past.earlier), self.ids_seen)


@dataclass(frozen=True)
class Fit:
    plan: Plan
    policy: RowPolicy
    selection: RowSelection = ALL_ROWS
    history: History | None = None

    def __post_init__(self) -> None:
        check_widths(self.plan)

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.plan, self.selection, fitting=True)

    def pass_after(self, progress: FitProgress) -> Pass:
        return Pass(replace(self.plan, learned=progress.learned), self.needs)


def run_fit(
    runner: Runner[Items], fit: Fit, earlier: Earlier, complete: Callable[[Completed], Iterable[Item]]
) -> Items:
    """The result is the items that `complete` gives."""
    findings = runner.fold("Survey", lambda _: Surveying(fit.needs, fit.plan, fit.selection), None)
    known = runner.gather("Settle", findings, partial(_settle, fit, earlier))
    for number in range(1, fit.plan.passes + 1):
        name = f"Pass{number}"
        parts = runner.fold(f"{name}/Summarize", partial(_Summarizing, fit, runner.is_distributed), known)
        finished = _merge_and_finish(runner, name, fit, parts, known)
        conclude = partial(_conclude, fit, earlier, complete if number == fit.plan.passes else None)
        known = runner.gather(f"{name}/Conclude", finished, conclude, known)
    return known


def _merge_and_finish(runner: Runner[Items], name: str, fit: Fit, parts: Items, known: Items) -> Items:
    merged = runner.by_key(f"{name}/Merge", parts, _Merge(fit), known, large=True)
    return runner.by_key(f"{name}/Finish", merged, _Finish(fit), known, large=True)


def _by_partition(fit: Fit, parts: Mapping[int, Seen]) -> list[Item]:
    """Saved summaries must be merged in even where this run has nothing."""
    every = range(PARTITIONS) if fit.history else parts
    return [(("", partition), parts.get(partition) or Seen()) for partition in every]


def _settle(fit: Fit, earlier: Earlier, items: Iterable[Item], _: None) -> Iterator[Item]:
    past = earlier.history.past() if earlier.history else None
    findings = Findings.merged(items)
    before = EarlierFits(earlier, fit.plan, past).learned()
    has_history = earlier.history is not None
    files, columns = settle_files(findings.survey, fit.needs, before.columns if has_history else {})
    columns = continued(fit.plan, columns, before, includes_its_rows=has_history)
    if has_history:
        columns = {**before.columns, **columns}
    learned = settle_sources(fit.plan, fit.selection, findings.votes, columns, before if has_history else Learned())
    yield ONLY, FitProgress(learned, files, past)


class _Summarizing:
    def __init__(self, fit: Fit, is_distributed: bool, progress: FitProgress) -> None:
        self._fit = fit
        self._is_distributed = is_distributed
        self._files = progress.files
        self._pass = fit.pass_after(progress)
        self._seen = Seen()

    def add(self, part: Part) -> Iterator[Item]:
        for batch in part.batches(self._fit.needs.columns, self._files):
            for seen in self._pass.summarize(batch, self._fit.selection):
                self._fit.policy.check_so_far(self._seen.add(seen).tally)
            if self._is_distributed and self._seen.nbytes >= FLUSH_BYTES:
                yield from self.close()

    def close(self) -> Iterator[Item]:
        seen = self._seen
        self._seen = Seen()
        if seen.tally.read or seen.tally.passed_over.skipped_files:
            parts = self._pass.partition(seen) if self._is_distributed or self._fit.history else {0: seen}
            yield from _by_partition(self._fit, parts)


class _OfPass:
    """A function of keys that makes its pass ready once."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._pass: Pass | None = None

    def _current(self, progress: FitProgress) -> Pass:
        self._pass = self._pass or self._fit.pass_after(progress)
        return self._pass


class _Merge(_OfPass):
    def __call__(self, key: Key, parts: Iterable[Seen], progress: FitProgress) -> Iterator[Item]:
        _, partition = key
        current = self._current(progress)
        history = self._fit.history
        seen = Seen()
        for part in parts:
            seen.add(part)
        saved = {}
        if history:
            if seen.summaries:
                saved[partition] = history.write_part(partition, seen.summaries)
            for summaries in history.read_parts(progress.periods, partition):
                seen.add(Seen(summaries))
        yield _NOTES, (replace(seen, summaries={}), saved)
        by_task: dict[int, dict[str, Summary]] = defaultdict(dict)
        for name, summary in current.pooled(seen.summaries).items():
            by_task[current.finishing_tasks[name]][name] = current.prune(name, summary)
        for task, summaries in by_task.items():
            yield ("", task), summaries


class _Finish(_OfPass):
    def __call__(self, key: Key, parts: Iterable[Any], progress: FitProgress) -> Iterator[Item]:
        if key == _NOTES:
            notes = Seen()
            saved: dict[int, str] = {}
            for seen, names in parts:
                notes.add(seen)
                saved |= names
            yield key, (notes, saved)
            return
        current = self._current(progress)
        steps = {}
        for summaries in parts:
            for name, summary in summaries.items():
                if name not in steps:
                    steps[name] = _Joining(partial(current.prune, name))
                steps[name].add(summary)
        for name in list(steps):
            yield (name, 0), current.finish(name, steps.pop(name).whole())


class _Joining:
    """Puts one step's partitions together. It prunes them whenever they have doubled, so as to hold few."""

    def __init__(self, prune: Callable[[Summary], Summary]) -> None:
        self._prune = prune
        self._parts: list[Summary] = []
        self._room = FLUSH_BYTES

    def add(self, part: Summary) -> None:
        self._parts.append(part)
        self._room -= part.nbytes
        if self._room <= 0:
            self._parts = [self.whole()]
            self._parts = [self._prune(self._parts[0])]
            self._room = max(FLUSH_BYTES, self._parts[0].nbytes)

    def whole(self) -> Summary:
        return joined(*self._parts)


def _conclude(
    fit: Fit,
    earlier: Earlier,
    complete: Callable[[Completed], Iterable[Item]] | None,
    items: Iterable[Item],
    progress: FitProgress,
) -> Iterator[Item]:
    results = dict(items)
    if not results:  # There were no rows, so no worker has merged the saved summaries.
        known: list[Item] = [(ONLY, progress)]
        results = dict(_merge_and_finish(InMemory(), "", fit, _by_partition(fit, {}), known))
    notes, saved = results.pop(_NOTES, (Seen(), {}))
    fit.policy.check_all(notes.tally)
    periods = progress.periods if fit.history else ()
    everything = Tally.sum([notes.tally, *(Tally(period.rows) for period in periods)])
    finished = {name: result for (name, _), result in results.items()}
    learned = fit.pass_after(progress).conclude(finished, everything, notes)
    if periods:
        learned = replace(learned, missing=_missing_shares(fit.plan, notes.tally, periods))
    fits = EarlierFits(earlier, fit.plan, progress.past)
    states = {name: state for name, state in learned.states.items() if name in finished}
    if kept := fits.to_keep(states):
        learned = replace(learned, states={**learned.states, **extended_states(fit.plan, states, kept)})
    if complete is None:
        yield ONLY, progress._replace(learned=learned)
        return
    plan = replace(fit.plan, learned=learned)
    plan = keeping_keys(plan, kept) if kept else plan
    yield from complete(Completed(plan, progress.files, notes.tally, saved, progress.past, fits.ids_seen(plan)))


def _missing_shares(plan: Plan, tally: Tally, periods: Sequence[EarlierPeriod]) -> dict[str, float]:
    """Each among the rows of the periods that had its transformer."""
    shares = {}
    for entry in plan.fields:
        name = entry.steps[0].name
        known = [period for period in periods if name in period.missing]
        rows = tally.written + sum(period.rows for period in known)
        if not rows and any(step.transformer.learns for step in entry.steps):
            raise InputError(f'There is nothing to fit "{entry.name}" on: it is new, and this period has no rows.')
        shares[name] = (tally.values[name, "missing"] + sum(period.missing[name] for period in known)) / max(rows, 1)
    return shares
