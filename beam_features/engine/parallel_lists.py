"""The fields of a list of structs give lists that run side by side, and must stay of one length."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from beam_features.batch.names import fold
from beam_features.plan.nodes import ColumnNode, StepNode
from beam_features.plan.plan import Plan
from beam_features.transformers.vocabulary import Vocabulary


def kept_parallel(plan: Plan, states: Mapping[str, Any], lists: Collection[str]) -> dict[str, Any]:
    """The states, in which a missing list gives no id where another field of the same column gives no item.

    `lists` names the columns that held lists.
    """
    without_item = {
        outer
        for entry in plan.fields
        if not any(map(_encodes_missing, entry.steps))
        for outer in _outer_columns(plan, entry.steps[0], lists)
    }
    kept = dict(states)
    for step in filter(_encodes_missing, plan.steps):
        if step.name in states and not without_item.isdisjoint(_outer_columns(plan, step, lists)):
            kept[step.name] = replace(states[step.name], is_parallel=True)
    return kept


def _encodes_missing(step: StepNode) -> bool:
    return isinstance(step.transformer, Vocabulary) and step.transformer.encode_missing


def _outer_columns(plan: Plan, step: StepNode, lists: Collection[str]) -> set[str]:
    """The top-level columns whose nested lists feed the step."""
    columns = (node.column for node in plan.upstream(step.inputs) if isinstance(node, ColumnNode))
    return {fold(column.partition(".")[0]) for column in columns if "." in column and column in lists}
