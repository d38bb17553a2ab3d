"""Taking a batch through a plan's nodes, as far as they are fitted.

Fitting, pipelines, tables and single records all come through here.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features.batch.bad_row import BadRow
from beam_features.batch.batch import Batch
from beam_features.batch.fingerprints import fingerprints, place_fingerprints
from beam_features.batch.names import fold
from beam_features.engine.crosses import cross_blocks
from beam_features.engine.expressions import ReadyExpression
from beam_features.engine.functions import DerivedRows, Functions, is_derived
from beam_features.engine.overflow import overflows
from beam_features.engine.reading import Failure, Read, Reading, value_at
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.engine.tally import Tally
from beam_features.errors import SettingsError, UsageError
from beam_features.expressions.tree import columns_of
from beam_features.kinds.cause import Cause
from beam_features.kinds.contract import Kind, Raw
from beam_features.kinds.notation import PLAIN, Notation, SideBySide
from beam_features.limits import GREATEST_FLOAT32
from beam_features.offsets import Hashes, Mask
from beam_features.plan.loading import PASS_THE_SPEC
from beam_features.plan.nodes import ColumnNode, CrossNode, ExpressionNode, StepNode
from beam_features.plan.plan import Plan
from beam_features.transformers.acting import Acting, Truncating
from beam_features.transformers.block import Block, Floats, Shape, gives_lists, row_offsets_of
from beam_features.transformers.contract import RowHash

_MOST_NUMBERS = 1 << 21
"""How many numbers the steps may make of one slice of a batch."""


class ReadyStep(NamedTuple):
    """A step, with all that stays the same from batch to batch."""

    node: StepNode
    acting: Acting
    label: str
    state: Any
    kind: Kind
    other_columns: Sequence[tuple[str | RowHash, Kind]]
    learns_now: bool
    """It waits for the fit, and its input does not."""
    applies: bool
    learned_nothing: bool


class Outcome(NamedTuple):
    """What one step got from one batch."""

    missing: Mask
    """The rows without a value, before any default."""
    column: Any
    others: Sequence[Any]


class Program:
    """A plan, made ready for one run."""

    def __init__(self, plan: Plan, *, fitting: bool, summarizing: bool = False, in_64_bits: bool = False) -> None:
        """`fitting`: the rows are those of the fit. `summarizing`: no output is needed, only what steps are given.

        `in_64_bits`: the output is a table or a matrix, which holds numbers that an Example cannot.
        """
        if lacking := plan.lacking_function(plan.declared):
            raise SettingsError(f"In the settings, {lacking} {PASS_THE_SPEC}. Or select the other specs.")
        self.plan = plan
        self.fitting = fitting
        shapes = plan.shapes
        inputs = dict.fromkeys(name for step in plan.steps for name in step.inputs)
        # The steps of a shared vocabulary are fitted in one pass.
        waiting = [steps for steps in plan.shared.values() if not all(step.name in plan.acting for step in steps)]
        waiting_names = {step.name for steps in waiting for step in steps}
        self.steps = [
            ReadyStep(
                step,
                acting,
                plan.labels[step.name],
                plan.state_of(step),
                acting.kind(plan.state_of(step)),
                acting.other_columns(fitting),
                plan.awaits_fit(step) and step.name not in waiting_names,
                step.name in shapes and (step.name in inputs or not summarizing),
                plan.learned_nothing(step),
            )
            for step in plan.steps
            if (acting := plan.acting.get(step.name)) is not None
        ]
        served = {name for step in plan.steps for name, _ in step.transformer.other_columns(False)}
        others = (name for step in plan.steps for name, _ in step.transformer.other_columns(True))
        self.targets = {fold(name) for name in others if isinstance(name, str) and name not in served}
        """The columns that only the fit reads."""
        self.expressions = {
            node.name: ReadyExpression(node.expression, plan.learned.sql_types) for node in plan.expressions
        }
        inputs |= dict.fromkeys(name for node in plan.expressions for name in node.inputs)
        self.greatest = dict.fromkeys(plan.outputs, GREATEST_FLOAT32) if not (in_64_bits or summarizing) else {}
        """By node: the greatest number that it may give, where that is less than any float64."""
        self.crosses = [] if summarizing else [node for node in plan.nodes.values() if isinstance(node, CrossNode)]
        self._functions = Functions(plan, [name for name in inputs if is_derived(plan.nodes[name])])
        made = [step.node.name for step in self.steps if step.applies] + [cross.name for cross in self.crosses]
        self._most_rows = max(1, _MOST_NUMBERS // max(1, sum(map(self._numbers_per_row, made))))

    def evaluate(self, batch: Batch, selection: RowSelection = ALL_ROWS) -> Iterator["Evaluation"]:
        """Slice by slice, so that neither wide outputs nor large results of functions fill the memory."""
        for start in range(0, len(batch) or 1, self._most_rows):
            for derived in self._functions.derive(batch.slice(start, start + self._most_rows)):
                with np.errstate(all="ignore"):
                    evaluation = Evaluation(self, derived, selection)
                yield evaluation

    def _numbers_per_row(self, name: str) -> int:
        node = self.plan.nodes[name]
        if isinstance(node, CrossNode):
            return math.prod(map(self._numbers_per_row, node.inputs))
        shape = self.plan.shapes[name]
        return shape.width if isinstance(shape, Floats) and (shape.as_list or not shape.sparse) else 1


class Evaluation:
    """What each node made of some rows. The blocks still hold the bad rows."""

    def __init__(self, program: Program, derived: DerivedRows, selection: RowSelection) -> None:
        self._program = program
        self._nodes = program.plan.nodes
        self._results = derived.results
        self.reading: Reading = derived.reading
        self.batch = derived.reading.batch
        self.failures = derived.reading.failures
        self.assigned, self.kept, self.in_fit = selection.select(self.reading, program.plan.learned)
        self.outcomes: dict[str, Outcome] = {}
        self.blocks: dict[str, Block] = {}
        for step in program.steps:
            self._run(step)
        for cross in program.crosses:
            left, right = map(self.blocks.__getitem__, cross.inputs)
            block = cross_blocks(cross, left, right, program.plan.widths_of(cross), self.failures)
            self.blocks[cross.name] = block
            for row, cause in overflows(block, program.greatest.get(cross.name), [left, right]).items():
                self.failures.setdefault(row, Failure(cross.feature, None, cause))
        if self.kept is not None:  # A row that is filtered is not judged.
            for row in [row for row in self.failures if not self.kept[row]]:
                del self.failures[row]

    def good_rows(self, among: Mask | None) -> Mask | None:
        """Those of these rows that are not bad. None stands for all rows, which is usual and costs nothing."""
        if not self.failures:
            return among
        good = np.ones(len(self.batch), bool) if among is None else among.copy()
        good[list(self.failures)] = False
        return good

    def bad_row(self, row: int) -> BadRow:
        return self.batch.bad_row(row, *self.failures[row])

    def tally_of_bad_rows(self, failed: Collection[int], unreadable: Sequence[BadRow]) -> Tally:
        """It also holds what the reader guessed and passed over."""
        tally = Tally(bad=len(failed) + len(unreadable), guesses=frozenset(self.batch.guesses))
        tally.passed_over = self.batch.origin.passed_over
        if firsts := [*unreadable[:1], *map(self.bad_row, sorted(failed)[:1])]:
            first = min(firsts, key=lambda bad: bad.line or bad.record or 0)
            tally.earliest = self.batch.order, replace(first, row=None)
        return tally

    def _run(self, step: ReadyStep) -> None:
        node = step.node
        read = self._input(node.inputs[0], step.label) if len(node.inputs) == 1 else self._side_by_side(node.inputs)
        converted = self.reading.convert(read, step.kind, step.label)
        missing = converted.missing
        if node.default is not None:
            converted = step.kind.fill(converted, node.default, Notation(labels=read.notation.labels))
        elif node.required and np.count_nonzero(missing):
            cause = "the value is missing, but the column is required"
            self.reading.fail(dict.fromkeys(np.flatnonzero(missing).tolist(), cause), read.raw, step.label)
        column = converted.values
        others = [self._other(name, kind) for name, kind in step.other_columns] if step.other_columns else ()
        if refusal := step.acting.refuse(column, self._program.fitting):
            self._refuse(*refusal, read.raw, step.label)
        self.outcomes[node.name] = Outcome(missing, column, others)
        if step.applies:
            rows = len(missing)
            block = Block.nothing(rows) if step.learned_nothing else step.acting.apply(column, step.state, *others)
            if not isinstance(block, Block) or len(block) != rows:
                raise UsageError(f'"{node.feature}": apply must give a Block with one row for each row of its column.')
            self.blocks[node.name] = block
            if causes := overflows(block, self._program.greatest.get(node.name), [column]):
                self.reading.fail(causes, read.raw, step.label)

    def _input(self, name: str, label: str = "") -> Read:
        node = self._nodes[name]
        if isinstance(node, ColumnNode) and not node.inputs:
            return self.reading.column(node.column)
        if name in self._results:
            return self._results[name]
        if isinstance(node, ExpressionNode):
            sources = dict(zip(columns_of(node.expression), node.inputs, strict=True))
            return self._program.expressions[name].evaluate(self.reading, lambda one: self._input(sources[one]), label)
        column = _as_column(self.blocks[name], self._program.plan.shapes[name])
        if isinstance(self._program.plan.acting[name], Truncating) and pa.types.is_binary(column.type.value_type):
            with suppress(pa.ArrowInvalid):  # It cut the items as labels, but the next step may find numbers in them.
                column = column.cast(pa.large_list(pa.string()))
        return Read(column, PLAIN)

    def _side_by_side(self, names: Sequence[str]) -> Read:
        columns, notations = zip(*map(self._input, names), strict=True)
        return Read(columns, SideBySide(labels=notations[0].labels, sides=notations))

    def _other(self, name: str | RowHash, kind: Kind) -> Any:
        if isinstance(name, RowHash):
            return self._row_hashes
        return self.reading.convert(self.reading.column(name), kind, name).values

    @cached_property
    def _row_hashes(self) -> Hashes:
        # Were a target in the hash, rows that differ in nothing else would give it away through their folds.
        targets = self._program.targets
        rest = [(name, cells) for name, cells in self.batch.whole_columns() if not _is_among(name, targets)]
        both = np.stack([fingerprints(rest, len(self.batch)), place_fingerprints(self.batch)], axis=1)
        hashes = np.maximum(both, np.uint64(1))
        return hashes if self.in_fit is None else np.where(self.in_fit[:, None], hashes, np.uint64(0))

    def _refuse(self, refused: Mask, why: str, raw: Raw, label: str) -> None:
        cause = Cause.of(why)
        for row in np.flatnonzero(refused).tolist():
            value = value_at(raw, row)
            self.failures.setdefault(row, Failure(label, value, Cause(f"{value!r} {cause.problem}", cause.advice)))


def _is_among(column: str, names: Collection[str]) -> bool:
    """A nested field stands for its whole column."""
    folded = fold(column)
    return any(name == folded or name.startswith(f"{folded}.") for name in names)


def count_in(marked: Mask, rows: Mask | None) -> int:
    """How many of these rows are marked. None stands for all rows."""
    return int(np.count_nonzero(marked if rows is None else marked & rows))


def _as_column(block: Block, shape: Shape) -> pa.Array:
    """One step's output as the next one's input."""
    values = block.values if isinstance(block.values, pa.Array) else pa.array(block.values)
    offsets = row_offsets_of(block)
    empty = np.diff(offsets) == 0
    if gives_lists(shape):
        absent = empty if block.present is None else ~block.present
        return pa.LargeListArray.from_arrays(offsets, values, mask=pa.array(absent))
    return values if block.offsets is None else values.take(pa.array(offsets[:-1], mask=empty))
