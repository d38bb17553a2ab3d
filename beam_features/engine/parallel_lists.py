"""The fields of a list of structs give lists that run side by side, and must stay of one length."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from beam_features.batch.names import fold
from beam_features.plan.nodes import ColumnNode, StepNode
from beam_features.plan.plan import Plan
from beam_features.transformers.passthrough import Passthrough
from beam_features.transformers.vocabulary import Vocabulary

_Structs = tuple[str, int]
"""A list of structs, as its fields show it: they lie in one top-level column, and have as many items."""


def kept_parallel(plan: Plan, states: Mapping[str, Any], items: Mapping[str, int]) -> dict[str, Any]:
    """The states of some steps, changed where a field would not line up with another of the same structs.

    `items` counts those of each nested column that held lists.
    """
    if not items:
        return dict(states)
    readers = Counter(one for entry in plan.fields for one in _structs_of(plan, entry.steps[0], items))
    without_missing_id = {
        one
        for entry in plan.fields
        if not any(map(_encodes_missing, entry.steps))
        for one in _structs_of(plan, entry.steps[0], items)
    }
    kept = dict(states)
    for step in (step for step in plan.steps if states.get(step.name) is not None):
        state = states[step.name]
        structs = _structs_of(plan, step, items)
        is_shape_guessed = isinstance(step.transformer, Passthrough) and step.transformer.shape is None
        if _encodes_missing(step) and structs & without_missing_id:
            kept[step.name] = replace(state, is_parallel=True)
        elif is_shape_guessed and len(state.shape) == 1 and any(readers[one] > 1 for one in structs):
            kept[step.name] = replace(state, shape=())
    return kept


def _encodes_missing(step: StepNode) -> bool:
    return isinstance(step.transformer, Vocabulary) and step.transformer.encode_missing


def _structs_of(plan: Plan, step: StepNode, items: Mapping[str, int]) -> set[_Structs]:
    columns = (node.column for node in plan.upstream(step.inputs) if isinstance(node, ColumnNode))
    return {(fold(column.partition(".")[0]), items[column]) for column in columns if column in items}
