"""What an export computes, in the ops of its target; or why that target cannot."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from beam_features import ops
from beam_features.errors import UsageError, require
from beam_features.ops import Hot, Value
from beam_features.ops.composites import COMPOSITES
from beam_features.ops.graph import NoExactWayError, in_order, is_constant, make
from beam_features.ops.lists import any_item, spread, values_in, with_zeros
from beam_features.parsing.described import free_key
from beam_features.parsing.features import (
    FixedLengthFeature,
    PresenceFeature,
    SparseFeature,
    VariableLengthFeature,
    WantedFeature,
    default_values,
)
from beam_features.parsing.list_forms import check_form, padding_of
from beam_features.plan.nodes import CrossNode, StepNode
from beam_features.plan.plan import Plan
from beam_features.serving.batches import parsed_features
from beam_features.serving.entries import FeatureInOps, entries_of, merged
from beam_features.serving.expansions import EXPANSIONS, text_precedes
from beam_features.serving.lowering import Lowering
from beam_features.serving.sources import ExportInput, ExportSource
from beam_features.serving.tracing import Check, Trace

MOST_COLUMNS = 2**20
"""The most columns of a sparse block, which an export gives with its zeros."""

ExportedLists = Literal["padded", "ragged", "padded_batch"]
"""How training read the lists: in a form of `parse`, or by `padded_batch`, which pads with 0."""


class Target(NamedTuple):
    name: str
    has: Callable[[Value], bool]
    lacks: Callable[[Value], str]
    """The reason, for an op that it does not have."""
    rewritten: Callable[[Value], Value | None] = lambda _: None


@dataclass(frozen=True)
class Export:
    plan: Plan
    list_form: ExportedLists
    inputs: list[ExportInput]
    outputs: dict[str, Value]
    """A padded list is an op `padded`."""
    checks: list[Check]
    lists: dict[str, list[str]]
    """For each list of varying length, the keys of its two outputs: the values, and their lengths or offsets."""

    @property
    def tensors(self) -> dict[str, tuple[str, int]]:
        """The dtype and the rank of each input."""
        return {
            name: (dtype, 2 if one.is_list and name == one.name else 1)
            for one in self.inputs
            for name, dtype in one.tensors.items()
        }


def exported(plan: Plan, target: Target, lists: ExportedLists = "padded") -> Export:
    """Raises a UsageError that names every feature which the target cannot give exactly."""
    check_form(lists, get_args(ExportedLists))
    attempt = _Attempt(plan, target)
    if refusals := attempt.refusals():
        lines = "".join(f'\n  "{feature}": {reason}.' for feature, reason in refusals.items())
        advice = "Export the other specs with --spec, or with `select` in Python. These may need a spec of their own."
        raise UsageError(f"{target.name} cannot give these features exactly:{lines}\n{advice}", option="spec")
    export = attempt.export(lists)
    require(export.inputs, "The spec reads no column, so an export could not tell how many rows there are.")
    return export


def refusals_of(plan: Plan, target: Target) -> dict[str, str]:
    """For each feature that the target cannot give exactly, the reason."""
    return _Attempt(plan, target).refusals()


class _Attempt:
    """A plan, traced and lowered to the ops of one target."""

    def __init__(self, plan: Plan, target: Target) -> None:
        self._plan = plan
        self._target = target
        # The type of a column's input depends on all its readers, so a first trace only notes what each one wants.
        survey = ExportSource(plan.learned)
        Trace(plan, survey)
        self._source = ExportSource(plan.learned, survey.wants)
        self._trace = Trace(plan, self._source)
        self._lowered = Lowering(self._expanded)

    def refusals(self) -> dict[str, str]:
        found = {}
        for name in self._plan.declared:
            node = self._plan.nodes[name]
            assert isinstance(node, StepNode | CrossNode)
            if reason := self._trace.refusals.get(name) or self._reason_against(name):
                found[node.feature] = reason
        return found

    def export(self, lists: ExportedLists) -> Export:
        plan = self._plan
        slots = zip(plan.layout.slots, plan.outputs, strict=True)
        by_slot = [(slot, entries_of(slot, self._trace.results[name])) for slot, name in slots]
        entries, checks = merged(plan.layout, by_slot)
        checks += [check for some in self._trace.checks.values() for check in some]
        features = parsed_features(plan)
        outputs: dict[str, Value] = {}
        keys_of_lists = {}
        for name, feature in features.items():
            parts = _outputs(name, feature, entries, lists)
            own = {free_key(name + end, features) if end else name: self._lowered(value) for end, value in parts}
            outputs |= own
            if isinstance(feature, VariableLengthFeature):
                keys_of_lists[name] = list(own)
        causes = {self._lowered(check.bad): check.cause for check in reversed(checks)}
        needed = list(in_order([*outputs.values(), *causes]))
        for bad, cause in (_check_of(value) for value in needed if value.op == "checked"):
            causes[self._lowered(bad)] = cause
        checks = [Check(bad, cause) for bad, cause in reversed(causes.items()) if not is_constant(bad, False)]
        return Export(plan, lists, self._inputs_among(needed), outputs, checks, keys_of_lists)

    def _inputs_among(self, needed: Sequence[Value]) -> list[ExportInput]:
        """If the features need none, one stays to tell how many rows there are."""
        names = {value.facts[0] for value in needed if value.op == "input"}
        traced = list(self._source.inputs.values())
        inputs = [one for one in traced if not names.isdisjoint(one.tensors)] or traced[:1]
        counts = Counter(name for one in inputs for name in one.tensors)
        twice = next((name for name, count in counts.items() if count > 1), None)
        problem = f'The column "{twice}" has the name that an export gives to a part of another. Rename it.'
        require(twice is None, problem)
        return inputs

    def _reason_against(self, name: str) -> str | None:
        shape = self._plan.shapes[name]
        if getattr(shape, "width", 0) > MOST_COLUMNS and name in self._plan.outputs:
            return f"it has over {MOST_COLUMNS:,} columns, and an export gives them all. For ids, see HashBucket"
        roots = [check.bad for node in self._plan.upstream([name]) for check in self._trace.checks[node.name]]
        try:
            values = in_order(map(self._lowered, [*roots, *values_in(self._trace.results[name])]))
            return next((self._target.lacks(value) for value in values if not self._target.has(value)), None)
        except NoExactWayError as error:
            return str(error)

    def _expanded(self, value: Value) -> Value | None:
        if value.op in COMPOSITES:
            in_ops = value.facts[1]
            return None if in_ops is None else in_ops(*value.inputs)
        if value.op in ("less", "less_equal") and value.inputs[0].type == "text":
            return text_precedes(*value.inputs, or_equal=value.op == "less_equal")
        if (rewritten := self._target.rewritten(value)) is not None:
            return rewritten
        if value.op in EXPANSIONS and not self._target.has(value):
            return EXPANSIONS[value.op](*value.inputs, *value.facts)
        return None


def _check_of(checked: Value) -> Check:
    _, refused = checked.inputs
    [cause] = checked.facts
    column = next((one.facts[0] for one in in_order([refused]) if one.op == "input"), "")
    in_row = refused if refused.axis is None else any_item(refused, refused)
    return Check(in_row, f'Column "{column}": {cause}')


def _outputs(
    name: str, feature: WantedFeature, entries: Mapping[str, FeatureInOps], lists: ExportedLists
) -> Iterator[tuple[str, Value]]:
    """The outputs of one feature, each with the suffix that its key adds to the feature's name."""
    if isinstance(feature, SparseFeature):
        columns = entries[feature.index_keys[0]].value
        values = entries[feature.value_key].value
        block = Hot(columns, ops.item_at(values, values, ops.position(columns)))
        width = int(np.prod(feature.size))
        yield "", _padded(with_zeros(block, width), 0.0, [width])
        return
    entry = entries[feature.key]
    if isinstance(feature, PresenceFeature):
        yield "", ~entry.absent
    elif isinstance(feature, FixedLengthFeature):
        defaults = default_values(feature)
        default = "" if entry.value.type == "text" else 0 if defaults is None else defaults[0].item()
        if feature.shape:
            yield "", _padded(entry.value, float(default) if entry.value.type == "float" else default, feature.shape)
        else:
            is_filled = entry.is_zero_if_absent and default == 0
            yield "", entry.value if is_filled else ops.where(entry.absent, default, entry.value)
    else:
        along = entry.items.along
        items = spread(along, entry.items.values)
        if lists == "ragged":
            yield "_values", make("all_items", items.type, items)
            yield "_offsets", make("starts", "int", items)
            return
        pad = {"float": 0.0, "int": 0}.get(items.type, "")
        if items.type == "int" and lists == "padded":
            pad = int(padding_of(name, np.dtype(np.int64)))
        yield "", _padded(items, pad, [])
        yield "_length", ops.count(along)


def _padded(items: Value, pad: object, shape: Sequence[int]) -> Value:
    """Without a shape, each row is as long as the longest."""
    return make("padded", items.type, items, facts=(pad, math.prod(shape) if shape else None, tuple(shape)))
