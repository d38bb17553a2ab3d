"""The one loop that applies a fitted plan to batches, and accounts for each of their rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.batch.bad_row import BadRow
from beam_features.batch.batch import Batch
from beam_features.engine.census import Census
from beam_features.engine.evaluation import Evaluation, Program, count_in
from beam_features.engine.features import Features, RowNote, row_notes
from beam_features.engine.needs import needs_of
from beam_features.engine.policy import RowPolicy
from beam_features.engine.raw_columns import RawColumns
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.engine.tally import Tally
from beam_features.kinds.lists import Lists
from beam_features.offsets import Mask
from beam_features.plan.nodes import StepNode
from beam_features.transformers.block import take_rows


class Application:
    """`tally` counts the rows so far. Whether a share of all rows is too large is for the caller to check."""

    def __init__(
        self, program: Program, policy: RowPolicy, selection: RowSelection = ALL_ROWS, *, takes_census: bool = False
    ) -> None:
        """`takes_census`: no fit has seen these rows, and they are a whole input that the caller will check."""
        self._census_columns = needs_of(program.plan, selection, fitting=False).names if takes_census else None
        self._program = program
        self._policy = policy
        self._selection = selection
        self._splits = selection.splits
        self._columns_read = needs_of(program.plan, replace(selection, splits=None), fitting=program.fitting).names
        self._raw_columns = RawColumns.of(program.plan, selection, fitting=program.fitting)
        self.tally = Tally()

    def features(self, batches: Iterable[Batch]) -> Iterator[Features]:
        for batch in batches:
            for evaluation in self._program.evaluate(batch, self._selection):
                census = Census()
                if self._census_columns is not None:
                    census = Census.of(evaluation, self._census_columns, self._splits)
                for number, split in enumerate(self._splits.names if self._splits else [None]):
                    features = self._of_split(evaluation, number, split)
                    if features.tally.read or batch.origin.passed_over.skipped_files:
                        self._policy.check_so_far(self.tally.add(features.tally))
                        yield features if census.absent is None else replace(features, census=census)
                        census = Census()

    def _of_split(self, evaluation: Evaluation, number: int, split: str | None) -> Features:
        plan = self._program.plan
        batch = evaluation.batch
        assigned = evaluation.assigned
        ours = None if assigned is None else assigned == number
        filtered = None
        if evaluation.kept is not None:
            filtered = count_in(~evaluation.kept, ours)
            ours = evaluation.kept if ours is None else ours & evaluation.kept
        counted = evaluation.good_rows(ours)
        failed = sorted(row for row in evaluation.failures if assigned is None or assigned[row] == number)
        takes_lines = self._splits is None or number == self._splits.fitted
        unreadable = batch.unreadable if takes_lines else ()
        tally = evaluation.tally_of_bad_rows(failed, unreadable)
        tally.filtered = filtered
        set_aside: list[tuple[int | None, BadRow]] = [(None, line) for line in unreadable]
        set_aside += [(row, evaluation.bad_row(row)) for row in failed]
        for step in plan.steps:
            _count_values(step, evaluation, counted, tally)
        rejected = [(step.feature, note) for step in plan.steps for note in evaluation.blocks[step.name].rejected]
        kept = counted
        if rejected and self._policy.on_rejection == "drop":
            kept = np.ones(len(batch), bool) if counted is None else counted.copy()
            set_aside += _dropped(batch, row_notes(rejected, counted), kept)
        written = None if kept is None or kept.all() else np.flatnonzero(kept)
        tally.written = len(batch if written is None else written)
        tally.dropped = len(set_aside) - tally.bad
        empty_lines = batch.empty_lines if takes_lines else ()
        tally.empty = len(empty_lines)
        set_aside += [(None, BadRow(batch.origin.file, line, cause="the row is empty")) for line in empty_lines]
        blocks = [evaluation.blocks[name] for name in plan.outputs]
        if written is not None:
            blocks = [take_rows(block, written) for block in blocks]
        return Features(
            plan.layout,
            blocks,
            tally,
            split,
            batch,
            written,
            set_aside,
            rejected,
            counted,
            self._columns_read,
            self._raw_columns,
            evaluation.reading,
        )


def _dropped(batch: Batch, notes: Iterable[RowNote], kept: Mask) -> Iterator[tuple[int, BadRow]]:
    """Gives each rejected row once, and takes it out of `kept`."""
    for row, name, kind, details in notes:
        if kept[row]:
            kept[row] = False
            value = details.get("actual", details.get("labels"))
            yield row, batch.bad_row(row, name, value, f"rejected as {kind} {details or ''}".strip())


def _count_values(step: StepNode, evaluation: Evaluation, counted: Mask | None, tally: Tally) -> None:
    missing, column, _ = evaluation.outcomes[step.name]
    tally.values[step.name, "missing"] = lacking = count_in(missing, counted)
    if isinstance(column, Lists):
        tally.values[step.name, "labels"] = int(
            column.offsets[-1] if counted is None else np.diff(column.offsets)[counted].sum()
        )
    else:
        tally.values[step.name, "labels"] = (len(missing) if counted is None else count_in(counted, None)) - lacking
    for note in evaluation.blocks[step.name].rejected:
        ours = np.ones(len(note.rows), bool) if counted is None else counted[note.rows]
        count = int(np.count_nonzero(ours))
        if not count:
            continue
        tally.rejections[step.feature, note.kind] += count
        if note.kind == "OutOfBound":
            tally.values[step.name, "out_of_range"] += count
        elif note.kind == "Unseen":
            labels = note.details.get("labels")
            if isinstance(labels, pa.LargeListArray):
                count = int(pc.list_value_length(labels).to_numpy()[ours].sum())
            tally.values[step.name, "unseen"] += count
