"""Keeping the ids, columns and keys of an earlier fit."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import pyarrow as pa

from beam_features.plain import to_plain
from beam_features.plan.cross_columns import Widths
from beam_features.plan.keys import told_apart
from beam_features.plan.nodes import CrossNode
from beam_features.plan.plan import Plan
from beam_features.transformers.contract import Transformer
from beam_features.transformers.label_ids import LabelIds


def extended_states(plan: Plan, states: Mapping[str, Any], earlier: Plan) -> dict[str, Any]:
    """The states of some steps, changed so that whatever `earlier` numbered keeps its number."""
    transformers = {step.name: step.transformer for step in plan.steps}
    before = earlier.learned.states
    return {name: _extended(transformers[name], state, before.get(name)) for name, state in states.items()}


def keeps_ids(plan: Plan, states: Mapping[str, Any], earlier: Plan) -> bool:
    """Whether these states of the plan's steps have all the ids of `earlier`, and with the same meaning."""
    before = earlier.learned.states
    return all(keeps_numbers(step.transformer, states.get(step.name), before.get(step.name)) for step in plan.steps)


def keeping_keys(plan: Plan, earlier: Plan) -> Plan:
    """The fitted plan, with the keys of `earlier`, and with its columns in each cross."""
    if plan.naming.layout == "vector":
        crosses = (node for node in earlier.nodes.values() if isinstance(node, CrossNode))
        widths = {cross.name: _kept_widths(plan, earlier, cross) for cross in crosses}
        plan = replace(plan, learned=replace(plan.learned, earlier_widths=widths))
    else:
        plan = replace(plan, may_share_keys=earlier.may_share_keys)
    if not (plan.naming.normalize_names and earlier.naming.normalize_names):
        return plan
    names = (name for block in plan.blocks for name in block.raw_names(plan.naming.layout))
    return replace(plan, suffixed=told_apart(names, earlier.keys))


def _extended(transformer: Transformer[Any], state: Any, earlier: Any) -> Any:
    if earlier is None or not takes_part(transformer):
        return state
    return earlier if state is None else transformer.extend(state, earlier)


def takes_part(transformer: Transformer[Any]) -> bool:
    """Whether its fit numbers anything that a later one must keep."""
    return type(transformer).extend is not Transformer.extend


def keeps_numbers(transformer: Transformer[Any], state: Any, earlier: Any) -> bool:
    extended = _extended(transformer, state, earlier)
    return extended is state or _comparable(extended) == _comparable(state)


def _comparable(state: Any) -> object:
    """Labels stay in Arrow, since there may be millions."""
    if isinstance(state, LabelIds):
        rest = [getattr(state, field.name) for field in fields(state) if field.name != "labels"]
        return state.labels.cast(pa.large_binary()), to_plain(rest)
    return to_plain(state)


def _kept_widths(plan: Plan, earlier: Plan, cross: CrossNode) -> tuple[Widths, ...]:
    """New rows come last anyway, so only a right side that grows needs to be remembered."""
    (now,) = plan.widths_of(cross)
    *before, last = earlier.widths_of(cross)
    has_grown = last[0] <= now[0] and last[1] < now[1]
    return (*before, last) if has_grown else tuple(before)
