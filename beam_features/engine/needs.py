"""What a run of a plan needs of its input."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from beam_features.batch.origin import WHOLE_ROW
from beam_features.batch.survey import Wanted
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.errors import UsageError
from beam_features.expressions.reading import aspects_of
from beam_features.expressions.tree import columns_of
from beam_features.expressions.typing import column_types
from beam_features.kinds.arrow_types import aspects_of_type
from beam_features.kinds.notation import Aspect
from beam_features.plan.nodes import ColumnNode, ExpressionNode, FunctionNode, StepNode
from beam_features.plan.plan import Plan
from beam_features.transformers.contract import RowHash

_OF_TEXT = Aspect.MARKS | Aspect.DATE_ORDER | Aspect.LISTS
"""What may matter of a column whose text passes through a function."""


@dataclass(frozen=True)
class Needs:
    wanted: Wanted
    whole_rows: bool
    """Whether columns that are not named matter too."""

    @property
    def names(self) -> list[str]:
        return [name for name in self.wanted if name != WHOLE_ROW]

    @property
    def columns(self) -> list[str] | None:
        """Those to read. None stands for all."""
        return None if self.whole_rows else self.names


ANY_USE = Needs({WHOLE_ROW: _OF_TEXT}, whole_rows=True)
"""The needs of rows that go to a user's own steps."""


def needs_of(plan: Plan, selection: RowSelection = ALL_ROWS, *, fitting: bool) -> Needs:
    splits = selection.splits
    by_use = _aspects_in_expressions(plan, selection)
    wanted: dict[str, Aspect] = defaultdict(lambda: Aspect.NONE)
    whole_rows = splits is not None and splits.hashes_whole_rows

    def ask(name: str, aspects: Aspect) -> None:
        node = plan.nodes[name]
        if isinstance(node, ColumnNode) and not node.inputs:
            wanted[node.column] |= aspects
        elif isinstance(node, FunctionNode) and not node.inputs:
            wanted[WHOLE_ROW] |= aspects & _OF_TEXT
        elif isinstance(node, ExpressionNode):
            for column, source in zip(columns_of(node.expression), node.inputs, strict=True):
                ask(source, by_use[column] or aspects & (_OF_TEXT | Aspect.LABELS) | Aspect.MARKS)
        elif not isinstance(node, StepNode):
            for source in node.inputs:
                known_type = plan.learned.types.get(source, pa.null())
                ask(source, aspects & _OF_TEXT | aspects_of_type(known_type))

    for step in plan.steps:
        kind = plan.acting.get(step.name, step.transformer).kind(plan.state_of(step))
        for side, name in enumerate(step.inputs):
            ask(name, kind.aspects(side if len(step.inputs) > 1 else None))
        for column, other_kind in step.transformer.other_columns(fitting):
            if isinstance(column, RowHash):
                whole_rows = True
            else:
                wanted[column] |= other_kind.aspects()
    for column in selection.columns:
        wanted[column] |= by_use[column]
    for column in splits.columns if splits else ():
        wanted[column] |= Aspect.DATES if splits and splits.by_time else Aspect.NONE
    return Needs(dict(wanted), whole_rows or WHOLE_ROW in wanted)


def hashes_rows(step: StepNode) -> bool:
    return any(isinstance(column, RowHash) for column, _ in step.transformer.other_columns(True))


def _aspects_in_expressions(plan: Plan, selection: RowSelection) -> dict[str, Aspect]:
    """What matters of each column, should it hold text."""
    expressions = [*(node.expression for node in plan.expressions), *selection.conditions.values()]
    try:
        return {column: aspects_of(kind) for column, kind in column_types(expressions, plan.learned.sql_types).items()}
    except UsageError:  # They may yet suit the types that the data has.
        return {column: _OF_TEXT for expression in expressions for column in columns_of(expression)}
