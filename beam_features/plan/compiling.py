"""What a spec declares, and the plan that it compiles to."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from beam_features.errors import UsageError, require, suggest
from beam_features.expressions.tree import Expression
from beam_features.limits import MOST_NESTING
from beam_features.plan.nodes import (
    ColumnNode,
    CrossNode,
    ExpressionNode,
    FunctionForm,
    FunctionNode,
    Node,
    StepNode,
    cross_name,
)
from beam_features.plan.plan import Plan, SpecOutputs
from beam_features.plan.sharing import check_agree, fitting_passes
from beam_features.transformers.contract import Transformer
from beam_features.transformers.passthrough import Passthrough
from beam_features.transformers.truncate import Truncate


class Source(NamedTuple):
    """Where a transformer's column comes from."""

    columns: tuple[str, ...] = ()
    function: Callable[..., Any] | None = None
    """A function of the columns, or of the record if there are none."""
    through: tuple[Callable[[Any], Any], ...] = ()
    """Functions that, one after another, make of each row the record that is read."""
    sql: Expression | None = None
    """An expression of the columns."""
    outputs: tuple[str, ...] = ()
    """In place of columns: other transformers of the same spec."""


class Entry(NamedTuple):
    """One transformer of a spec, or one chain, with its source."""

    name: str
    source: Source
    steps: tuple[Transformer[Any], ...]
    required: bool = False
    default: Any = None
    written: bool = True


class Cross(NamedTuple):
    left: str
    right: str
    operation: str | Callable[[float, float], float]


class Declared(NamedTuple):
    """One spec."""

    name: str | None
    entries: Sequence[Entry]
    crosses: Sequence[Cross] = ()


class NodeNames:
    """A node is named after its column or its feature, so that a spec's nodes have the same names in every run."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, kind: str, name: str) -> str:
        candidates = chain([f"{kind}:{name}"], (f"{kind}:{name}#{number}" for number in itertools.count(2)))
        free = next(candidate for candidate in candidates if candidate not in self._taken)
        self._taken.add(free)
        return free


def compile_plan(specs: Sequence[Declared], *, multi_spec: bool) -> Plan:
    compiler = _Compiler()
    outputs = tuple(SpecOutputs(spec.name, compiler.spec(spec)) for spec in specs)
    plan = Plan(compiler.nodes, outputs, multi_spec)
    check_agree(plan.shared)
    fitting_passes(plan.nodes, plan.shared)  # Refuses a vocabulary that feeds itself.
    return plan


def in_order_of_use(entries: Sequence[Entry]) -> list[Entry]:
    """As they were declared, but each after those whose outputs it reads."""
    by_name = {entry.name: entry for entry in entries}
    done: dict[str, Entry] = {}

    def visit(entry: Entry, readers: tuple[str, ...]) -> None:
        if entry.name in readers:
            circle = " reads ".join(f'"{name}"' for name in (*readers[readers.index(entry.name) :], entry.name))
            raise UsageError(f"These outputs form a cycle: {circle}.", option="output")
        require(len(readers) <= MOST_NESTING, f"Outputs are nested over {MOST_NESTING} deep.", option="output")
        for name in () if entry.name in done else entry.source.outputs:
            if name not in by_name:
                problem = f'"{entry.name}" reads the output "{name}", but its spec has no such transformer.'
                raise UsageError(problem + suggest(name, by_name), option="output")
            visit(by_name[name], (*readers, entry.name))
        done[entry.name] = entry

    for entry in entries:
        visit(entry, ())
    return list(done.values())


class _Compiler:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._names = NodeNames()
        self._columns: dict[tuple[str, tuple[str, ...]], str] = {}

    def spec(self, spec: Declared) -> tuple[str, ...]:
        outputs = dict.fromkeys((entry.name for entry in spec.entries), "")
        for entry in in_order_of_use(spec.entries):
            outputs[entry.name] = self._entry(entry, outputs)
        crosses = []
        for left, right, operation in spec.crosses:
            feature = cross_name(left, right)
            name = self._names.new("cross", feature)
            crosses.append(self._add(CrossNode(name, feature, (outputs[left], outputs[right]), operation)))
        return (*outputs.values(), *crosses)

    def _entry(self, entry: Entry, outputs: Mapping[str, str]) -> str:
        inputs = tuple(map(outputs.__getitem__, entry.source.outputs)) or self._source(entry.source, entry.name)
        steps = entry.steps
        if not entry.source.outputs and all(isinstance(step, Truncate) for step in steps):
            steps = (*steps, Passthrough())  # It finds the type of the items.
        for number, transformer in enumerate(steps):
            step = StepNode(self._names.new("step", entry.name), entry.name, inputs, transformer)
            if number == 0:
                step = replace(step, required=entry.required, default=entry.default)
            if number == len(steps) - 1:
                step = replace(step, written=entry.written)
            inputs = (self._add(step),)
        return inputs[0]

    def _source(self, source: Source, feature: str) -> tuple[str, ...]:
        records: tuple[str, ...] = ()
        for function in source.through:
            records = (self._function(feature, "record", records, function),)
        columns = tuple(self._column(column, records) for column in source.columns)
        if source.sql:
            return (self._add(ExpressionNode(self._names.new("sql", feature), source.sql, columns)),)
        if source.function is None:
            return columns
        return (self._function(feature, "columns" if columns else "record", columns or records, source.function),)

    def _function(
        self, feature: str, takes: FunctionForm, inputs: tuple[str, ...], function: Callable[..., Any]
    ) -> str:
        return self._add(FunctionNode(self._names.new("function", feature), takes, inputs, function))

    def _column(self, column: str, records: tuple[str, ...]) -> str:
        if (column, records) not in self._columns:
            self._columns[column, records] = self._add(ColumnNode(self._names.new("column", column), column, records))
        return self._columns[column, records]

    def _add(self, node: Node) -> str:
        self.nodes[node.name] = node
        return node.name
