"""One pass of a fit, as plain functions: summarize each batch, merge the summaries, finish them into states."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.batch.bad_row import bad_row_error
from beam_features.batch.batch import Batch
from beam_features.batch.origin import WHOLE_ROW
from beam_features.batch.signs import Sign
from beam_features.batch.truths import WORDS, truth_signs
from beam_features.engine.census import Census
from beam_features.engine.evaluation import Evaluation, Outcome, Program, ReadyStep, count_in
from beam_features.engine.holdings import Holdings
from beam_features.engine.needs import Needs, needs_of
from beam_features.engine.parallel_lists import kept_parallel
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.engine.tally import Tally
from beam_features.errors import InputError, SettingsError, UsageError
from beam_features.kinds import PairOf
from beam_features.kinds.cleaning import is_padded
from beam_features.kinds.notation import PLAIN, Aspect, Notation
from beam_features.kinds.raw import rows_of
from beam_features.offsets import Indices
from beam_features.plain import MismatchError, from_plain, to_plain
from beam_features.plan.plan import Learned, Plan
from beam_features.summaries.counts import Counts
from beam_features.summaries.partitioning import partitioned
from beam_features.summaries.summary import Summary
from beam_features.transformers.contract import RowHash, Transformer, class_name, is_built_in, state_type
from beam_features.transformers.one_hot import LabelEncoder
from beam_features.transformers.vocabulary import Vocabulary

PARTITIONS = 64
"""How many parts summaries are merged in. Saved summaries are stored by these parts."""
_COUNTING_LABELS = (Vocabulary.summarize, LabelEncoder.summarize)
"""These pass over nulls, so the rows that the fit must not see are masked. Copying the others takes far longer."""


@dataclass
class Seen:
    """What some rows tell a pass: a summary for each step that it fits, and the count of the rows."""

    summaries: dict[str, Summary] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    """`written` counts the rows that the fit saw, and `dropped` the good rows of other splits."""
    padded: set[str] = field(default_factory=set)
    """The columns in which quotes kept spaces around a cell. Serving must not trim those."""
    census: Census = Census()  # noqa: RUF009
    truths: dict[str, Sign] = field(default_factory=dict)
    """The signs in the columns whose start left it open whether they hold truth values or measurements."""
    holdings: Holdings = field(default_factory=Holdings)

    def add(self, other: "Seen") -> "Seen":
        for name, summary in other.summaries.items():
            self.summaries[name] = self.summaries[name].merge(summary) if name in self.summaries else summary
        self.tally.add(other.tally)
        self.padded |= other.padded
        self.holdings.add(other.holdings)
        self.census = self.census.merge(other.census)
        for name, signs in other.truths.items():
            self.truths[name] = self.truths.get(name, Sign.NONE) | signs
        return self

    @property
    def nbytes(self) -> int:
        return sum(summary.nbytes for summary in self.summaries.values())


class Pass:
    """It fits every step that learns and whose input is ready."""

    def __init__(self, plan: Plan, needs: Needs) -> None:
        self.plan = plan
        self._needs = needs
        rules = plan.learned.columns
        numeric = (name for name in needs.names if Aspect.TRUTH_WORDS in needs.wanted[name])
        self._may_hold_truths = [name for name in numeric if rules.get(name, PLAIN).truth_words]
        of_pairs = (step.inputs for step in plan.steps if isinstance(step.transformer.takes, PairOf))
        pairs = {getattr(plan.nodes[inputs[0]], "column", None) for inputs in of_pairs if len(inputs) == 1}
        self._served = [name for name in needs_of(plan, fitting=False).names if name not in pairs]
        self._program = Program(plan, fitting=True, summarizing=True)
        self.learners = {step.node.name: step for step in self._program.steps if step.learns_now}
        shared = {f"shared:{name}": [step.name for step in steps] for name, steps in plan.shared.items()}
        self._shared = {name: steps for name, steps in shared.items() if steps[0] in self.learners}
        self._finishers = self.learners | {name: self.learners[steps[0]] for name, steps in self._shared.items()}
        self.finishing_tasks = {name: number % PARTITIONS for number, name in enumerate(self._finishers)}
        """Steps share a task, so that thousands of them do not each send an element from every partition."""

    def summarize(self, batch: Batch, selection: RowSelection = ALL_ROWS) -> Iterator[Seen]:
        for evaluation in self._program.evaluate(batch, selection):
            yield replace(self._seen_in(evaluation), census=Census.of(evaluation, self._needs.names, selection.splits))

    def partition(self, seen: Seen) -> dict[int, Seen]:
        """Parts that can be merged and pruned apart from each other. The notes on the rows go with part 0."""
        parts = {0: replace(seen, summaries={})}
        for number, entry in enumerate(self.plan.fields):
            for name in (step.name for step in entry.steps if step.name in seen.summaries):
                summary = seen.summaries[name]
                for part, piece in (partitioned(summary, PARTITIONS) or {number % PARTITIONS: summary}).items():
                    if part not in parts:
                        parts[part] = Seen()
                    parts[part].summaries[name] = piece
        return parts

    def pooled(self, summaries: Mapping[str, Summary]) -> dict[str, Summary]:
        """The counts of a shared vocabulary's steps go under its own name. Each step keeps whether it saw lists."""
        pooled = dict(summaries)
        for name, steps in self._shared.items():
            for step in filter(summaries.__contains__, steps):
                counts = summaries[step]
                assert isinstance(counts, Counts)
                pooled[step] = counts.emptied()
                pooled[name] = pooled[name].merge(counts) if name in pooled else counts
        return pooled

    def prune(self, name: str, summary: Summary) -> Summary:
        pruned: Summary = self._finishers[name].node.transformer.prune(summary)
        return pruned

    def finish(self, name: str, summary: Summary) -> tuple[Any, float]:
        """The step's state and its share of unseen labels."""
        step = self._finishers[name]
        transformer = step.node.transformer
        summary = transformer.prune(summary)
        try:
            state = transformer.finish(summary)
        except (InputError, UsageError) as error:
            raise type(error)(f'Column "{step.label}": {error}', column=step.label, option=error.option) from None
        if not is_built_in(class_name(type(transformer))):
            _check_storable(transformer, state)
        return state, transformer.unseen_share(summary)

    def conclude(self, finished: Mapping[str, tuple[Any, float]], tally: Tally, notes: Seen) -> Learned:
        """All that is learned after this pass."""
        notes.census.check()
        if not tally.written:
            raise _nothing_to_fit(tally)
        before = self.plan.learned
        firsts = [entry.steps[0].name for entry in self.plan.fields]
        results = {name: result for name, result in finished.items() if name not in self._shared}
        for name, steps in self._shared.items():
            whole, unseen = finished[name]
            results |= {step: (replace(whole, is_list=finished[step][0].is_list), unseen) for step in steps}
        states = {name: state for name, (state, _) in results.items()}
        return replace(
            before,
            columns={name: self._revised(name, rule, notes) for name, rule in before.columns.items()},
            states={**before.states, **kept_parallel(self.plan, states, notes.holdings.items)},
            missing={name: tally.values[name, "missing"] / tally.written for name in firsts},
            unseen={**before.unseen, **{name: unseen for name, (_, unseen) in results.items()}},
            empty_texts=frozenset(notes.holdings.empty_texts),
            lists=frozenset(notes.holdings.lists),
        )

    def _revised(self, name: str, rule: Notation, notes: Seen) -> Notation:
        """By what the pass saw of the column beyond its start."""
        truths = notes.truths.get(name, Sign.NONE)
        if Sign.MEASUREMENT in truths and truths & WORDS and Aspect.NUMBERS in self._needs.wanted[name]:
            problem = f'Column "{name}" holds words for true or false, but also other numbers than 0 and 1.'
            advice = "Mend those cells, or add the words to null_values."
            raise InputError(f"{problem} {advice}", column=name, option="null_values")
        truth_words = rule.truth_words and Sign.MEASUREMENT not in truths
        return replace(rule, trim=rule.trim and name not in notes.padded, truth_words=truth_words)

    def _seen_in(self, evaluation: Evaluation) -> Seen:
        batch = evaluation.batch
        used = evaluation.good_rows(evaluation.in_fit)
        chosen = None if used is None or used.all() else np.flatnonzero(used)
        marked = None if chosen is None else pa.array(used)
        tally = evaluation.tally_of_bad_rows(evaluation.failures, batch.unreadable)
        tally.written = len(batch if chosen is None else chosen)
        tally.filtered = None if evaluation.kept is None else count_in(~evaluation.kept, None)
        tally.dropped = len(batch) - len(evaluation.failures) - tally.written - (tally.filtered or 0)
        for name, outcome in evaluation.outcomes.items():
            tally.values[name, "missing"] = count_in(outcome.missing, used)
        seen = Seen(tally=tally, padded=self._padded_in(batch))
        seen.truths = {name: truth_signs(rows_of(batch.column(name), used)) for name in self._may_hold_truths}
        for name in self._served:
            seen.holdings.look(evaluation.reading, name, used)
        for name, step in self.learners.items() if tally.written else ():
            seen.summaries[name] = step.acting.summarize(*_columns_of(step, evaluation.outcomes[name], chosen, marked))
        return seen

    def _padded_in(self, batch: Batch) -> set[str]:
        if not batch.origin.may_hold_padding:
            return set()
        rules = self.plan.learned.columns
        trimmed = [name for name, rule in rules.items() if rule.trim and name != WHOLE_ROW and batch.has(name)]
        padded = {name for name in trimmed if is_padded(batch.column(name))}
        if WHOLE_ROW in rules and any(is_padded(cells) for _, cells in batch.named_columns()):
            padded.add(WHOLE_ROW)
        return padded


def _columns_of(step: ReadyStep, outcome: Outcome, chosen: Indices | None, marked: "pa.Array | None") -> list[Any]:
    """The step's columns in the `chosen` rows. `marked` is their mask, by which Arrow copies runs at once."""
    if chosen is None:
        return [outcome.column, *outcome.others]
    column = outcome.column
    if type(step.acting).summarize in _COUNTING_LABELS and isinstance(column, pa.Array) and not column.offset:
        validity = pc.and_(column.is_valid(), marked).buffers()[1]
        return [pa.Array.from_buffers(column.type, len(column), [validity, *column.buffers()[1:]])]
    columns = [column.filter(marked) if isinstance(column, pa.Array) else step.kind.take(column, chosen)]
    for (name, kind), values in zip(step.other_columns, outcome.others, strict=True):
        columns.append(values[chosen] if isinstance(name, RowHash) else kind.take(values, chosen))
    return columns


def _nothing_to_fit(tally: Tally) -> InputError:
    if tally.filtered or (tally.passed_over.skipped_files and not tally.read):
        return InputError("There is nothing to fit: where keeps no row that the fit may see.", option="where")
    if tally.dropped:
        return InputError("There is nothing to fit: the training split has no rows.", option="splits")
    if tally.first_bad_row:
        return bad_row_error(tally.first_bad_row, f"There is nothing to fit: all {tally.bad:,} rows are bad. One:\n")
    return InputError("There is nothing to fit: there are no rows.")


def _check_storable(transformer: Transformer[Any], state: Any) -> None:
    """Fail at the fit, not when serving, if a user's state would not come back from the settings."""
    try:
        back = None if state is None else from_plain(state_type(transformer), json.loads(json.dumps(to_plain(state))))
        if type(back) is type(state) or (isinstance(state, np.generic | tuple) and not hasattr(state, "_fields")):
            return
        problem = f"it would come back as a {type(back).__name__}."
    except MismatchError as error:
        problem = str(error)
    raise SettingsError(
        f"The state of {type(transformer).__name__} cannot be stored: {problem} "
        "Use plain data or a dataclass of it, and annotate what summarize or finish returns."
    )
