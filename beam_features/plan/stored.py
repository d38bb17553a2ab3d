"""A plan as the settings hold it: plain data, for which no transformer or function need be known."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from beam_features.expressions.tree import Expression, columns_of
from beam_features.kinds.notation import Notation
from beam_features.plain import to_plain
from beam_features.plan.naming import Layout
from beam_features.plan.nodes import (
    ColumnNode,
    CrossNode,
    ExpressionNode,
    FunctionForm,
    FunctionNode,
    Node,
    upstream_of,
)
from beam_features.plan.plan import Plan
from beam_features.plan.stored_types import type_to_plain
from beam_features.records.merging import Collision
from beam_features.transformers.block import Shape, Typed
from beam_features.transformers.contract import class_name, parameters_of

VERSION = 2


@dataclass(frozen=True, kw_only=True)
class StoredColumn:
    kind: Literal["column"] = "column"
    name: str
    column: str
    inputs: tuple[str, ...] = ()
    type: Any = None
    """The Arrow type in which functions get it, if any does."""


@dataclass(frozen=True, kw_only=True)
class StoredFunction:
    kind: Literal["function"] = "function"
    name: str
    takes: FunctionForm
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class StoredExpression:
    kind: Literal["sql"] = "sql"
    name: str
    expression: Expression
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class StoredStep:
    kind: Literal["step"] = "step"
    name: str
    feature: str
    inputs: tuple[str, ...]
    gives: str | None = None
    """The type of its output, for other programs to read."""
    required: bool = False
    default: Any = None
    written: bool = True
    per_item: bool = False
    transformer: str
    parameters: dict[str, Any]
    missing_share: float | None = None
    unseen_share: float = 0.0
    dead: bool = False
    """Featran fitted it on no values, so it gives one column that is always skipped."""
    state: Any = None
    labels_of: str | None = None
    """The step whose state holds the labels of a shared vocabulary, which this state leaves out."""


@dataclass(frozen=True, kw_only=True)
class StoredCross:
    kind: Literal["cross"] = "cross"
    name: str
    feature: str
    inputs: tuple[str, str]
    gives: str | None = None
    operation: Literal["product", "sum", "difference", "min", "max"] | None
    """None for a function."""
    earlier_widths: tuple[tuple[int, int], ...] = ()


StoredNode: TypeAlias = StoredColumn | StoredFunction | StoredExpression | StoredStep | StoredCross


@dataclass(frozen=True)
class StoredSpec:
    name: str | None
    outputs: tuple[str, ...]


class StoredField(NamedTuple):
    """One transformer or chain."""

    name: str
    sources: tuple[StoredNode, ...]
    """The nodes that feed its first step, each after its own inputs."""
    steps: tuple[StoredStep, ...]

    @property
    def source(self) -> str | None:
        """In words. None for a function of which nothing is known."""
        return self._in_words(lambda node: f"Sql({node.expression.text!r})")

    def has_source_of(self, other: "StoredField") -> bool:
        """An expression may be spelled in another way."""
        return self._comparable_source() == other._comparable_source()

    def _comparable_source(self) -> tuple[str | None, list[Expression]]:
        expressions = [node.expression for node in self.sources if isinstance(node, StoredExpression)]
        return self._in_words(lambda _: "Sql"), expressions

    def _in_words(self, of_expression: Callable[[StoredExpression], str]) -> str | None:
        words: dict[str, str] = {}
        for node in self.sources:
            inputs = ", ".join(map(words.__getitem__, node.inputs))
            if isinstance(node, StoredColumn):
                words[node.name] = f"{node.column!r} of {inputs}" if inputs else repr(node.column)
            elif isinstance(node, StoredFunction) and node.takes != "unknown":
                words[node.name] = f"a function of {inputs or 'the record'}"
            elif isinstance(node, StoredExpression):
                words[node.name] = of_expression(node)
            elif isinstance(node, StoredStep):
                words[node.name] = f"Output({node.feature!r})"
            else:
                return None
        return ", ".join(map(words.__getitem__, self.steps[0].inputs))

    @property
    def has_function(self) -> bool:
        return any(isinstance(node, StoredFunction) for node in self.sources)


@dataclass(frozen=True, kw_only=True)
class StoredPlan:
    layout: Layout
    normalize_names: bool
    on_collision: Collision
    multi_spec: bool
    columns: dict[str, Notation]
    """How each column is read. The empty name stands for any column that a function of the record reads."""
    sql_types: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The Arrow type of each column in expressions."""
    empty_texts: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    specs: tuple[StoredSpec, ...]
    nodes: tuple[StoredNode, ...]
    suffixed_names: tuple[str, ...]
    """Names whose keys carry a hash. They are stored so that a narrowed or a later plan keeps its keys."""
    may_share_keys: bool = False
    """As in Featran: of the columns of one spec that have one key, the later is written."""
    feature_names: tuple[str, ...]

    def __post_init__(self) -> None:
        kinds: dict[str, str] = {}
        for node in self.nodes:
            if node.name in kinds or not all(kinds.get(name) in _FED_BY[node.kind] for name in node.inputs):
                raise ValueError(f"the node {node.name!r} is there twice, or its inputs do not suit it.")
            if isinstance(node, StoredStep) and not node.inputs:
                raise ValueError(f"the node {node.name!r} has no input.")
            if isinstance(node, StoredExpression):
                named = [
                    source.column for source in map(self.by_name.get, node.inputs) if isinstance(source, StoredColumn)
                ]
                if tuple(named) != columns_of(node.expression):
                    raise ValueError(f"the inputs of {node.name!r} are not the columns of its expression.")
            kinds[node.name] = node.kind
        for spec in self.specs:
            if not all(kinds.get(name) in ("step", "cross") for name in spec.outputs):
                raise ValueError("an output of a spec is no step and no cross.")
            if not all(set(cross.inputs) <= set(spec.outputs) for cross in self.crosses_of(spec)):
                raise ValueError("a side of a cross is no output of its spec.")

    @cached_property
    def by_name(self) -> dict[str, StoredNode]:
        return {node.name: node for node in self.nodes}

    @property
    def fields(self) -> list[StoredField]:
        return [entry for spec in self.specs for entry in self.fields_of(spec).values()]

    def fields_of(self, spec: StoredSpec) -> dict[str, StoredField]:
        lasts = (node for node in map(self.by_name.get, spec.outputs) if isinstance(node, StoredStep))
        return {last.feature: self._field(last) for last in lasts}

    def crosses_of(self, spec: StoredSpec) -> list[StoredCross]:
        return [node for node in map(self.by_name.get, spec.outputs) if isinstance(node, StoredCross)]

    def _field(self, last: StoredStep) -> StoredField:
        steps = [last]
        while isinstance(before := self.by_name[steps[0].inputs[0]], StoredStep) and before.feature == last.feature:
            steps.insert(0, before)
        return StoredField(last.feature, tuple(upstream_of(self.by_name, steps[0].inputs)), tuple(steps))


_FED_BY = {
    "column": ("function",),
    "function": ("column", "function"),
    "sql": ("column",),
    "step": ("column", "function", "sql", "step"),
    "cross": ("step",),
}


def stored_form(plan: Plan, *, is_fitted: bool = False) -> StoredPlan:
    """One that is not fitted has no keys yet, and serves to be compared."""
    return StoredPlan(
        **dataclasses.asdict(plan.naming),
        multi_spec=plan.multi_spec,
        columns=dict(plan.learned.columns),
        sql_types={column: type_to_plain(kind) for column, kind in plan.learned.sql_types.items()},
        empty_texts=tuple(sorted(plan.learned.empty_texts)),
        lists=tuple(sorted(plan.learned.lists)),
        specs=tuple(StoredSpec(*spec) for spec in plan.specs),
        nodes=tuple(_stored_node(plan, node) for node in plan.nodes.values()),
        suffixed_names=plan.layout.suffixed if is_fitted else (),
        may_share_keys=plan.may_share_keys,
        feature_names=tuple(plan.layout.names) if is_fitted else (),
    )


def with_shared_labels(stored: StoredPlan) -> StoredPlan:
    """As it was read, but each step of a shared vocabulary has the one list of labels."""

    def completed(node: StoredNode) -> StoredNode:
        if not (isinstance(node, StoredStep) and node.labels_of and isinstance(node.state, dict)):
            return node
        holder = stored.by_name.get(node.labels_of)
        labels = (
            holder.state.get("labels") if isinstance(holder, StoredStep) and isinstance(holder.state, dict) else None
        )
        return dataclasses.replace(node, state=node.state | {"labels": labels})

    return dataclasses.replace(stored, nodes=tuple(map(completed, stored.nodes)))


def _stored_node(plan: Plan, node: Node) -> StoredNode:
    learned = plan.learned
    if isinstance(node, ColumnNode):
        plain_type = type_to_plain(learned.types[node.name]) if node.name in learned.types else None
        return StoredColumn(name=node.name, column=node.column, inputs=node.inputs, type=plain_type)
    if isinstance(node, FunctionNode):
        return StoredFunction(name=node.name, takes=node.takes, inputs=node.inputs)
    if isinstance(node, ExpressionNode):
        return StoredExpression(name=node.name, expression=node.expression, inputs=node.inputs)
    common: dict[str, Any] = {"name": node.name, "feature": node.feature, "inputs": node.inputs}
    common["gives"] = _type_of(plan.shapes[node.name]) if node.name in plan.shapes else None
    if isinstance(node, CrossNode):
        common["operation"] = node.operation if isinstance(node.operation, str) else None
        return StoredCross(**common, earlier_widths=learned.earlier_widths.get(node.name, ()))
    state = plan.state_of(node)
    holder = _holder_of_labels(plan, node.name)
    if holder and state is not None:
        state = dataclasses.replace(state, labels=state.labels[:0])
    return StoredStep(
        **common,
        written=node.written,
        per_item=node.name in learned.per_item,
        labels_of=holder,
        required=node.required,
        default=to_plain(node.default),
        transformer=class_name(type(node.transformer)),
        parameters=parameters_of(node.transformer),
        missing_share=learned.missing.get(node.name),
        unseen_share=learned.unseen.get(node.name, 0.0),
        dead=node.name in learned.dead,
        state=state,
    )


def _type_of(shape: Shape) -> str:
    if isinstance(shape, Typed) and shape.axes:
        return f"{shape.dtype}{list(shape.axes)}"
    if isinstance(shape, Typed) and shape.is_nested:
        return f"list of lists of {shape.dtype}"
    if isinstance(shape, Typed):
        return f"list of {shape.dtype}" if shape.is_list else shape.dtype
    if shape.columns is None and not shape.sparse:
        return "float"
    return f"{'sparse ' if shape.sparse and not shape.as_list else ''}float[{shape.width}]"


def _holder_of_labels(plan: Plan, step: str) -> str | None:
    """The first step of a shared vocabulary stores the labels for the others. None for any step that has its own."""
    for first, *others in plan.shared.values():
        if any(other.name == step for other in others):
            return first.name
    return None
