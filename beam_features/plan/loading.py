"""Stored settings back to a plan: rebuilt from them alone, or matched with the plan of the user's spec."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

from beam_features.errors import SettingsError, suggest
from beam_features.plain import MismatchError, from_plain
from beam_features.plan.cross_columns import Widths
from beam_features.plan.defaults import from_stored
from beam_features.plan.naming import Naming
from beam_features.plan.nodes import ColumnNode, CrossNode, ExpressionNode, FunctionNode, Node, StepNode
from beam_features.plan.plan import Learned, Plan, SpecOutputs
from beam_features.plan.settings import is_featrans, parse_for_loading
from beam_features.plan.stored import (
    StoredColumn,
    StoredCross,
    StoredExpression,
    StoredField,
    StoredFunction,
    StoredNode,
    StoredPlan,
    StoredSpec,
    StoredStep,
    stored_form,
)
from beam_features.plan.stored_types import type_from_plain
from beam_features.transformers.contract import DEFINED, Transformer, class_name, is_built_in, parameters_of, state_type
from beam_features.transformers.offered import offered_as

MAY_GROW = frozenset({"top_k", "min_count", "n"})
"""Parameters that can change between fits without moving an id."""
PASS_THE_SPEC = "is a function, and code is never stored. Pass the spec: load(path, spec=spec)"

_Pairs: TypeAlias = list[tuple[StoredField, StoredField]]
"""Fields of the user's spec, each with its counterpart in the settings."""


def load_plan(stored: StoredPlan, given: Plan | None, *, subset: bool, where: str) -> Plan:
    with _blaming(where):
        if given is None:
            plan = _rebuilt(stored)
            pairs = [(entry, entry) for entry in stored.fields]
        else:
            plan, pairs = _matched(given, stored, subset)
        return _fitted(plan, pairs, stored)


def plan_from_text(text: str, given: Plan | None, naming: Mapping[str, Any], where: str) -> Plan:
    """From our settings or Featran's. `naming` holds the options that were asked for, which ours must share."""
    if is_featrans(text):
        from beam_features.plan import featran

        return featran.load(text, given, Naming(**naming))
    plan = load_plan(parse_for_loading(text.removeprefix("\ufeff"), where), given, subset=False, where=where)
    plan.naming.check_asked(naming)
    return plan


def earlier_fit(stored: StoredPlan, given: Plan, where: str) -> Plan:
    """The settings, as far as they have the transformers and crosses of this plan, and under its nodes' names."""
    ours = stored_form(given)
    # A transformer may have moved to another spec.
    anywhere = {entry.name: entry for entry in stored.fields}
    pairs: _Pairs = []
    for spec, counterpart in zip(ours.specs, _counterparts(ours, stored), strict=True):
        known = anywhere | stored.fields_of(counterpart)
        pairs += [(entry, known[name]) for name, entry in ours.fields_of(spec).items() if name in known]
    with _blaming(where):
        if not pairs:
            raise SettingsError("no transformer has a name that the spec has, so no id would be kept.")
        for entry, counterpart_entry in pairs:
            _check_alike(given, entry, counterpart_entry, MAY_GROW)
        shared = {entry.steps[-1].name for entry, _ in pairs}
        crossed = {node.feature for node in stored.nodes if isinstance(node, StoredCross)}
        crosses = [node for node in given.nodes.values() if isinstance(node, CrossNode) and node.feature in crossed]
        shared |= {cross.name for cross in crosses if shared.issuperset(cross.inputs)}
        specs = [SpecOutputs(spec.name, tuple(filter(shared.__contains__, spec.outputs))) for spec in given.specs]
        fit = _fitted(given.narrowed(specs), pairs, stored)
        states = {**fit.learned.states, **dict(_shared_states(given, stored, fit.learned.states))}
        return replace(fit, learned=replace(fit.learned, states=states))


def outline(stored: StoredPlan, where: str, *, with_imported: bool = False) -> Plan:
    """To look at, not to run. It lacks the user's functions, and their transformers but for those `with_imported`."""
    known: dict[str, Node] = {}
    with _blaming(where):
        for node in stored.nodes:
            name = node.transformer if isinstance(node, StoredStep) else ""
            is_known = is_built_in(name) or (with_imported and len(_classes(name)) == 1)
            if is_known and known.keys() >= set(node.inputs):
                known[node.name] = _node(node)
        specs = [SpecOutputs(spec.name, tuple(filter(known.__contains__, spec.outputs))) for spec in stored.specs]
        plan = Plan(known, tuple(specs), stored.multi_spec).narrowed(specs)
        return _fitted(plan, [(entry, entry) for entry in stored.fields if entry.steps[-1].name in known], stored)


def same_source(stored: StoredField, given: StoredField) -> bool:
    return given.has_function if stored.source is None else stored.has_source_of(given)


@contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, RecursionError) as error:
        raise SettingsError(f"{where}: {error}") from None


def _shared_states(given: Plan, stored: StoredPlan, own: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """For each step of a shared vocabulary, the longest table that any step of it has, even one that has left."""
    fitted = [node for node in stored.nodes if isinstance(node, StoredStep) and node.state is not None]
    for steps in given.shared.values():
        transformer = steps[0].transformer
        tables = [_state(transformer, step) for step in fitted if _numbers_like(transformer, step)]
        if not tables:
            continue
        longest = max(tables, key=lambda state: len(state.labels))
        for step in steps:
            state = own.get(step.name)
            yield step.name, replace(longest, is_list=state is not None and state.is_list)


def _numbers_like(transformer: Transformer[Any], step: StoredStep) -> bool:
    if step.labels_of or not _same_class(step.transformer, class_name(type(transformer))):
        return False
    theirs = parameters_of(type(transformer)(**step.parameters))
    return all(theirs[key] == value for key, value in parameters_of(transformer).items() if key not in MAY_GROW)


def _rebuilt(stored: StoredPlan) -> Plan:
    nodes = {node.name: _node(node) for node in stored.nodes}
    plan = Plan(nodes, tuple(SpecOutputs(spec.name, spec.outputs) for spec in stored.specs), stored.multi_spec)
    lacking = [plan.lacking_function(spec.outputs) for spec in plan.specs]
    if lacking and all(lacking):
        raise SettingsError(f"{lacking[0]} {PASS_THE_SPEC}.")
    return plan


def _node(node: StoredNode) -> Node:
    if isinstance(node, StoredColumn):
        return ColumnNode(node.name, node.column, node.inputs)
    if isinstance(node, StoredFunction):
        return FunctionNode(node.name, node.takes, node.inputs, None)
    if isinstance(node, StoredExpression):
        return ExpressionNode(node.name, node.expression, node.inputs)
    if isinstance(node, StoredCross):
        return CrossNode(node.name, node.feature, node.inputs, node.operation)
    transformer = _class(node.transformer)(**node.parameters)
    default = from_stored(node.default)
    return StepNode(node.name, node.feature, node.inputs, transformer, node.required, default, node.written)


def _same_class(stored: str, defined: str) -> bool:
    """A user's class may have moved, most often out of `__main__`."""
    has_same_name = stored.rpartition(".")[2] == defined.rpartition(".")[2]
    return has_same_name and is_built_in(stored) == is_built_in(defined)


def _classes(name: str) -> list[type[Transformer[Any]]]:
    if name in DEFINED:
        return [DEFINED[name]]
    imported = [cls for key, cls in DEFINED.items() if _same_class(name, key)]
    return imported or [cls for cls in offered_as(name.rpartition(".")[2]) if _same_class(name, class_name(cls))]


def _class(name: str) -> type[Transformer[Any]]:
    found = _classes(name)
    if len(found) != 1:
        advice = (
            "A newer release may have it."
            if is_built_in(name)
            else "Import it first, pass the spec, or install a package that offers it."
        )
        raise SettingsError(f'the transformer "{name}" is not known, and settings never import code. {advice}')
    return found[0]


def _counterparts(ours: StoredPlan, stored: StoredPlan) -> Sequence[StoredSpec]:
    """The stored spec for each given one. Whole specs may be left out, as when serving without the label."""
    if len(ours.specs) == len(stored.specs) and all(
        spec.name in (None, other.name) for spec, other in zip(ours.specs, stored.specs, strict=True)
    ):
        return stored.specs
    unused = list(stored.specs)
    found = []
    for spec in ours.specs:
        names = ours.fields_of(spec).keys()
        ranks = [
            (spec.name is not None and spec.name == other.name, -len(names ^ stored.fields_of(other).keys()))
            for other in unused
        ]
        found.append(unused.pop(ranks.index(max(ranks))) if unused else StoredSpec(spec.name, ()))
    return found


def _matched(given: Plan, stored: StoredPlan, subset: bool) -> tuple[Plan, _Pairs]:
    ours = stored_form(given)
    counterparts = _counterparts(ours, stored)
    if subset:
        given = given.keeping([stored.fields_of(spec) for spec in counterparts])
        ours = stored_form(given)
    pairs: _Pairs = []
    for spec, counterpart in zip(ours.specs, counterparts, strict=True):
        entries = ours.fields_of(spec)
        known = stored.fields_of(counterpart)
        if only_in_spec := [name for name in entries if name not in known]:
            name = only_in_spec[0]
            raise SettingsError(f'the spec has a transformer "{name}", but the settings do not.{suggest(name, known)}')
        if not subset:
            if only_stored := [name for name in known if name not in entries]:
                raise SettingsError(
                    f'the settings have a transformer "{only_stored[0]}", but the spec does not. See subset=True.'
                )
            _agree("the list of those not written", _unwritten(known), _unwritten(entries))
            _agree("the order of the transformers", list(known), list(entries))
            _agree("the list of crosses", _crosses(stored, counterpart), _crosses(ours, spec))
        pairs += [(entry, known[name]) for name, entry in entries.items()]
    for entry, counterpart_entry in pairs:
        _check_alike(given, entry, counterpart_entry, frozenset())
    return given, pairs


def _unwritten(entries: Mapping[str, StoredField]) -> list[str]:
    return sorted(name for name, entry in entries.items() if not entry.steps[-1].written)


def _crosses(plan: StoredPlan, spec: StoredSpec) -> list[tuple[str, str | None]]:
    return [(cross.feature, cross.operation) for cross in plan.crosses_of(spec)]


def _check_alike(plan: Plan, given: StoredField, stored: StoredField, may_differ: frozenset[str]) -> None:
    name = given.name
    # As in Featran, a function may fetch from a record of another type what the fit took from a column.
    fetches = not stored.has_function and all(isinstance(node, StoredFunction) for node in given.sources)
    if not (stored.source is None or fetches or same_source(stored, given)):
        raise SettingsError(
            f'the source of "{name}" is {stored.source} in the settings, but {given.source} in the spec.'
        )
    _agree(f'the default of "{name}"', stored.steps[0].default, given.steps[0].default)
    theirs = [step.transformer for step in stored.steps]
    ours = [step.transformer for step in given.steps]
    if len(theirs) != len(ours) or not all(map(_same_class, theirs, ours)):
        _agree(f'the transformer of "{name}"', " then ".join(theirs), " then ".join(ours))
    for step, counterpart in zip(given.steps, stored.steps, strict=True):
        # Rebuilding fills in parameters that are newer than the file.
        parameters = parameters_of(type(_transformer(plan, step))(**counterpart.parameters))
        for key in (key for key in step.parameters if key not in may_differ):
            _agree(f'{key} of "{name}"', parameters[key], step.parameters[key])


def _transformer(plan: Plan, step: StoredStep) -> Transformer[Any]:
    node = plan.nodes[step.name]
    assert isinstance(node, StepNode)
    return node.transformer


def _fitted(plan: Plan, pairs: _Pairs, stored: StoredPlan) -> Plan:
    types = {}
    states = {}
    missing = {}
    unseen = {}
    dead = set()
    per_item = set()
    for given, counterpart in pairs:
        if counterpart.has_source_of(given):
            for ours, theirs in zip(given.sources, counterpart.sources, strict=False):
                if isinstance(theirs, StoredColumn) and theirs.type is not None:
                    types[ours.name] = type_from_plain(theirs.type)
        for step, fitted in zip(given.steps, counterpart.steps, strict=True):
            states[step.name] = _state(_transformer(plan, step), fitted)
            unseen[step.name] = fitted.unseen_share
            if fitted.per_item:
                per_item.add(step.name)
            if fitted.dead:
                dead.add(step.name)
            if fitted.missing_share is not None:
                missing[step.name] = fitted.missing_share
    learned = Learned(
        columns=stored.columns,
        types=types,
        states=states,
        missing=missing,
        unseen=unseen,
        earlier_widths=_earlier_widths(plan, pairs, stored),
        sql_types={column: type_from_plain(plain) for column, plain in stored.sql_types.items()},
        per_item=frozenset(per_item),
        dead=frozenset(dead),
        empty_texts=frozenset(stored.empty_texts),
        lists=frozenset(stored.lists),
    )
    naming = Naming(stored.layout, stored.normalize_names, stored.on_collision)
    return replace(
        plan, naming=naming, learned=learned, suffixed=stored.suffixed_names, may_share_keys=stored.may_share_keys
    )


def _earlier_widths(plan: Plan, pairs: _Pairs, stored: StoredPlan) -> dict[str, tuple[Widths, ...]]:
    stored_names = {given.steps[-1].name: counterpart.steps[-1].name for given, counterpart in pairs}
    by_sides = {node.inputs: node.earlier_widths for node in stored.nodes if isinstance(node, StoredCross)}
    crosses = (node for node in plan.nodes.values() if isinstance(node, CrossNode))
    sides = {cross.name: (stored_names[cross.inputs[0]], stored_names[cross.inputs[1]]) for cross in crosses}
    return {name: by_sides[inputs] for name, inputs in sides.items() if by_sides.get(inputs)}


def _state(transformer: Transformer[Any], step: StoredStep) -> Any:
    try:
        return None if step.state is None else from_plain(state_type(transformer), step.state)
    except MismatchError as error:
        raise SettingsError(f'the state of "{step.feature}" is damaged: {error}') from None


def _agree(what: str, stored: object, given: object) -> None:
    if stored != given:
        raise SettingsError(f"{what} is {stored!r} in the settings, but {given!r} in the spec.")
