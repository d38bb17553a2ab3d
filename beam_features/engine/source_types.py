"""What a plan's sources hold: the types of the columns of functions and expressions, and which sources are lists."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from beam_features.batch.batch import Batch
from beam_features.batch.converting import as_array
from beam_features.batch.origin import Spelling
from beam_features.batch.signs import Sign, list_signs, texts_of
from beam_features.engine.functions import Functions, is_derived
from beam_features.engine.selection import RowSelection
from beam_features.errors import UsageError
from beam_features.expressions.tree import columns_of
from beam_features.expressions.typing import column_types, result_type
from beam_features.kinds.column_types import column_type
from beam_features.kinds.contract import Raw
from beam_features.kinds.notation import PLAIN, Aspect, Notation
from beam_features.kinds.raw import SEQUENCES, holds_any, is_list, is_text, plain_array, plain_value
from beam_features.kinds.spark_vectors import expanded
from beam_features.plan.nodes import ColumnNode, ExpressionNode, FunctionNode, StepNode
from beam_features.plan.plan import Learned, Plan
from beam_features.plan.stored_types import type_from_plain, type_to_plain
from beam_features.transformers.acting import takes_single_values

TypeCounts: TypeAlias = Counter[pa.DataType]
_FEW_ROWS = 8


@dataclass
class Votes:
    types: dict[str, TypeCounts] = field(default_factory=dict)
    """By the column nodes that feed functions or expressions: how many values there are of each type."""
    are_lists: dict[str, set[bool]] = field(default_factory=dict)
    """By the steps that take single values."""

    def merge(self, other: "Votes") -> None:
        for name, counts in other.types.items():
            self.types.setdefault(name, Counter()).update(counts)
        for name, found in other.are_lists.items():
            self.are_lists.setdefault(name, set()).update(found)


class Voting:
    def __init__(self, plan: Plan, votes: Votes) -> None:
        self._plan = plan
        self._votes = votes
        self._arguments = _arguments_of(plan, (FunctionNode, ExpressionNode))
        made = [node.name for node in self._arguments if node.inputs]
        self._functions = Functions(plan, made) if made else None
        self._single = _steps_of_single_values(plan)

    def look(self, batch: Batch) -> bool:
        """Returns whether the further rows of its part are needed too."""
        columns = [
            (node.name, batch.column(node.column))
            for node in self._arguments
            if batch.has(node.column) and not node.inputs
        ]
        made = self._functions.derive(batch) if self._functions else ()
        for name, cells in chain(columns, ((name, read.raw) for part in made for name, read in part.results.items())):
            self._votes.types.setdefault(name, Counter()).update(_types_in(cells))
        for step in self._single:
            if found := self._are_lists(step, batch):
                self._votes.are_lists.setdefault(step.name, set()).update(found)
        return bool(self._functions or (self._arguments and not batch.origin.has_schema))

    def _are_lists(self, step: StepNode, batch: Batch) -> set[bool]:
        source = self._plan.nodes[step.inputs[0]]
        spelling = batch.origin.spelling
        if isinstance(source, ColumnNode) and not source.inputs:
            return _are_lists(batch.column(source.column), step, spelling) if batch.has(source.column) else set()
        # A function may be costly, so it is called only until it gives a value.
        if step.name in self._votes.are_lists or not is_derived(source):
            return set()
        for cells in self._results_of(source.name, batch):
            if found := _are_lists(cells, step, spelling):
                return found
        return set()

    def _results_of(self, name: str, batch: Batch) -> Iterator[Raw]:
        functions = Functions(self._plan, [name])
        for rows in batch.slice(0, _FEW_ROWS), batch.slice(min(_FEW_ROWS, len(batch)), len(batch)):
            yield from (part.results[name].raw for part in functions.derive(rows) if len(rows))


def settle_sources(
    plan: Plan, selection: RowSelection, votes: Votes, columns: Mapping[str, Notation], earlier: Learned
) -> Learned:
    types = {}
    for node in _arguments_of(plan, (FunctionNode,)):
        if (kind := _type_of(node, votes, columns, earlier.types.get(node.name))) is not None:
            with suppress(ValueError):  # A type that cannot be stored is left as it comes.
                types[node.name] = type_from_plain(type_to_plain(kind))
    sql_types = _sql_types(plan, selection, votes, columns, earlier)
    results = {node.name: result_type(node.expression, sql_types) for node in plan.expressions}
    per_item = set()
    for step in _steps_of_single_values(plan):
        found = {is_list(results[step.inputs[0]])} if step.inputs[0] in results else votes.are_lists.get(step.name)
        # Among single values, a list is a bad row.
        if step.name in earlier.per_item or found == {True}:
            per_item.add(step.name)
    return Learned(columns, types, sql_types=sql_types, per_item=frozenset(per_item))


def _sql_types(
    plan: Plan, selection: RowSelection, votes: Votes, columns: Mapping[str, Notation], earlier: Learned
) -> dict[str, pa.DataType]:
    """Text has the type that `column_types` or an earlier period gave it, and else that of its use."""
    known = {}
    for node in _arguments_of(plan, (ExpressionNode,)):
        before = earlier.sql_types.get(node.column)
        kind = _type_of(node, votes, columns, before)
        if kind is not None and (before is not None or columns.get(node.column, PLAIN).type or not is_text(kind)):
            known[node.column] = kind
    expressions = [node.expression for node in plan.expressions]
    try:
        types = column_types([*expressions, *selection.conditions.values()], known)
    except UsageError:  # The condition's other columns may have types of their own. It is checked with those.
        types = column_types(expressions, known)
    return {column: types[column] for expression in expressions for column in columns_of(expression)}


def _type_of(
    node: ColumnNode, votes: Votes, columns: Mapping[str, Notation], before: pa.DataType | None
) -> pa.DataType | None:
    """The commonest type, widened by those that go with it: integers beside floats are floats."""
    given = columns.get(node.column, PLAIN).type
    if given and not node.inputs:
        return column_type(given).arrow
    counted = votes.types.get(node.name, Counter())
    found = [] if before is None else [before]
    found += sorted(counted, key=lambda kind: (-counted[kind], str(kind)))
    return functools.reduce(_widened, found) if found else None


def _arguments_of(plan: Plan, readers: tuple[type, ...]) -> Sequence[ColumnNode]:
    names = dict.fromkeys(name for node in plan.nodes.values() if isinstance(node, readers) for name in node.inputs)
    return [node for node in map(plan.nodes.get, names) if isinstance(node, ColumnNode)]


def _steps_of_single_values(plan: Plan) -> list[StepNode]:
    """Those that read one source. What a step gives another is known from its shape."""
    firsts = (
        step for step in plan.steps if len(step.inputs) == 1 and not isinstance(plan.nodes[step.inputs[0]], StepNode)
    )
    return [step for step in firsts if takes_single_values(step.transformer)]


def _are_lists(cells: Raw, step: StepNode, spelling: Spelling) -> set[bool]:
    cells = expanded(cells)
    if isinstance(cells, list) and spelling.lone_items:
        lengths = [len(value) if isinstance(value, SEQUENCES) else 1 for value in cells if value is not None]
        return {True} if sum(length > 1 for length in lengths) > len(lengths) / 2 else set()
    if isinstance(cells, list):
        values = (plain_value(value) for value in cells)
        return {isinstance(value, SEQUENCES) for value in values if not _is_missing(value)}
    array = plain_array(cells)
    if array.null_count == len(array):
        return set()
    if spelling.lone_items:  # In an Example every value is a list, so it takes several items in most rows.
        longer = pc.greater(array.value_lengths(), 1) if is_list(array.type) else pa.array([False])
        return {True} if longer.true_count > longer.false_count else set()
    # JSON text is a label like any other, unless the reader is told that it is a list.
    is_label = Aspect.LABELS in step.transformer.kind(None).aspects()
    if is_text(array.type) and (spelling.json_lists or not is_label) and holds_any(array, b"["):
        return {list_signs(texts_of(array)) == Sign.LIST}
    return {is_list(array.type)}


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _types_in(cells: Raw) -> TypeCounts:
    if isinstance(cells, list):
        by_type = defaultdict(list)
        for value in cells:
            by_type[type(value)].append(value)
        arrays = list(map(as_array, by_type.values()))
    else:
        arrays = [plain_array(cells)]
    votes: TypeCounts = Counter()
    for array in arrays:
        if not pa.types.is_null(array.type):
            votes[array.type] += len(array) - array.null_count
    return votes


def _widened(kind: pa.DataType, other: pa.DataType) -> pa.DataType:
    schemas = [pa.schema({"column": one}) for one in (kind, other)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return kind
