"""The ops on whole tensors, as far as TensorFlow and ONNX do them alike.

A value is a flat tensor with an element for each row, or for each item of all rows' lists.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from beam_features.ops import Value
from beam_features.ops.graph import ON_ARRAYS, ValueType, in_order
from beam_features.serving.export import Export

Tensor: TypeAlias = Any
"""A `tf.Tensor`, or the name of a tensor in ONNX."""

DTYPES: dict[ValueType, Any] = {"float": np.float64, "int": np.int64, "bool": np.bool_, "text": object}
STRUCTURAL_OPS = frozenset(
    {"constant", "input", "input_items", "checked", "span", "stack", "position", "count", "spread", "total"}
    | {"total_before", "item_at", "positions_of", "distinct", "totals_by", "with_zeros", "padded"}
    | {"all_items", "starts"}
)
_DEEPEST_SHARED = 24


class Axis(NamedTuple):
    """How the items of a list divide among the rows."""

    counts: Tensor
    starts: Tensor
    owners: Tensor
    """The row of each item."""
    size: Tensor
    width: int | None = None
    """The number of items, if every row has the same."""


class TensorProgram(ABC):
    """Computes an export on the tensors of one target. Whole numbers are int64, and a size is a scalar tensor."""

    lane_ops: frozenset[str] = frozenset()
    """Ops without facts, beyond those of `ON_ARRAYS`, that the target can run on a matrix of several values."""

    def __init__(self, export: Export, inputs: Mapping[str, Tensor]) -> None:
        self._export = export
        self._inputs = inputs
        self._tensors: dict[Value, Tensor] = {}
        self._axes: dict[Value, Axis] = {}
        self._lanes: dict[tuple[int, ...], Tensor] = {}
        self._inverses: dict[Value, Tensor] = {}
        self._forms: dict[Value, tuple[int, int]] = {}
        self._numbered_forms: dict[Hashable, int] = {}
        self.rows = self.size(inputs[next(name for name, (_, rank) in export.tensors.items() if rank == 1)])

    # What a target does in its own way

    @abstractmethod
    def constant(self, values: Any, type: ValueType) -> Tensor: ...

    @abstractmethod
    def elementwise(self, op: str, type: ValueType, *tensors: Tensor) -> Tensor:
        """One of `ON_ARRAYS`, on inputs of this type."""

    @abstractmethod
    def other(self, value: Value, *tensors: Tensor) -> Tensor:
        """An op that is not elementwise or structural. Its first tensor has an element for each of the result's."""

    @abstractmethod
    def primitive(self, name: str, *arguments: Any) -> Any:
        """`gather`, `range`, `size`, `cumsum`, `segment`, `nonzero`, `unique`, `concat`, `reshape` and their like."""

    # The whole export

    def outputs(self) -> dict[str, Tensor]:
        """Floats have 32 bits here."""
        results: dict[Value, Tensor] = {}
        for group in self._grouped(list(dict.fromkeys(self._export.outputs.values()))):
            tensor = self._in_lanes(group)
            tensor = self.primitive("narrow", tensor) if group[0].type == "float" else tensor
            tensors = self.primitive("unstack", tensor, len(group)) if len(group) > 1 else [tensor]
            results |= zip(group, tensors, strict=True)
        return {name: results[value] for name, value in self._export.outputs.items()}

    def failures(self) -> tuple[Tensor, list[str]]:
        """Whether each row fails, check after check, and the cause of each check."""
        causes = dict(self._export.checks)
        groups = self._grouped(list(causes))
        flat = [self._in_lanes(group) if len(group) == 1 else self.flat(self._in_lanes(group)) for group in groups]
        return self.primitive("concat", flat), [causes[value] for group in groups for value in group]

    # Like values side by side. An op costs far more to start than to run on a few rows.

    def _grouped(self, values: Sequence[Value]) -> list[list[Value]]:
        groups = defaultdict(list)
        for value in values:
            form, depth = self._form(value)
            groups[form if depth else -id(value)].append(value)
        return list(groups.values())

    def _form(self, root: Value) -> tuple[int, int]:
        """A number for values that differ only in their constants and sources, and how many ops they share."""
        for value in in_order([root], self._forms.__contains__):
            inputs = [self._forms[source] for source in value.inputs]
            depth = 1 + max((depth for _, depth in inputs), default=0)
            is_shared = (value.op in ON_ARRAYS or value.op in self.lane_ops) and value.axis is None
            if is_shared and depth <= _DEEPEST_SHARED and any(source.op != "constant" for source in value.inputs):
                form: Hashable = value.op, value.type, tuple(number for number, _ in inputs)
            else:
                form = value.op == "constant", value.type
                depth = 0
            self._forms[value] = self._numbered_forms.setdefault(form, len(self._numbered_forms)), depth
        return self._forms[root]

    def _in_lanes(self, values: Sequence[Value]) -> Tensor:
        """Several values of one form, as a matrix with a row for each."""
        first = values[0]
        if len(values) == 1:
            return self.full(first, None)
        key = tuple(map(id, values))
        if key not in self._lanes:
            if first.op == "constant":
                self._lanes[key] = self.constant([[value.facts[0]] for value in values], first.type)
            elif self._form(first)[1]:
                columns = zip(*(value.inputs for value in values), strict=True)
                self._lanes[key] = self._applied(first, list(map(self._in_lanes, columns)))
            else:
                self._lanes[key] = self.primitive("stack", [self.full(value, None) for value in values], 0)
        return self._lanes[key]

    # Single values

    def tensor(self, root: Value) -> Tensor:
        """A constant is a scalar."""
        for value in in_order([root], self._tensors.__contains__):
            self._tensors[value] = self._computed(value)
        return self._tensors[root]

    def full(self, value: Value, axis: Value | None) -> Tensor:
        """With an element for each row, or for each item of a list."""
        tensor = self.tensor(value)
        if value.op == "constant":
            return self.primitive("expand", tensor, self.rows if axis is None else self._axes[axis].size)
        return tensor if value.axis is axis else self.gather(tensor, self.axis(axis).owners)

    def axis(self, value: Value | None) -> Axis:
        assert value is not None and value.axis is not None
        return self._axes[value.axis]

    def new_list(self, value: Value, counts: Tensor, owners: Tensor = None, width: int | None = None) -> Axis:
        ends = self.primitive("cumsum", counts)
        size = self.primitive("sum", counts)
        if owners is None:
            marks = self.primitive("segment", self._ones(self.rows), ends, self.whole("add", size, 1), "int", "add")
            owners = self.gather(self.primitive("cumsum", marks), self.range(size))
        self._axes[value] = Axis(counts, self.whole("subtract", ends, counts), owners, size, width)
        return self._axes[value]

    def _computed(self, value: Value) -> Tensor:
        if value.op in STRUCTURAL_OPS:
            return getattr(self, f"_op_{value.op}")(value, *value.inputs)
        axis = value.inputs[0].axis if value.axis is None or value.axis is value else value.axis
        if value.axis is value and axis is not None:
            raise TypeError("An item cannot have a list of its own.")
        broadcasts = value.op in ON_ARRAYS and any(source.op != "constant" for source in value.inputs)
        tensors = [
            self.tensor(source) if broadcasts and source.op == "constant" else self.full(source, axis)
            for source in value.inputs
        ]
        return self._applied(value, tensors)

    def _applied(self, value: Value, tensors: Sequence[Tensor]) -> Tensor:
        if value.op in ON_ARRAYS:
            return self.elementwise(value.op, value.inputs[-1].type, *tensors)
        return self.other(value, *tensors)

    # Short names

    def whole(self, op: str, *operands: Any) -> Tensor:
        tensors = [self.constant(one, "int") if isinstance(one, int) else one for one in operands]
        return self.elementwise(op, "int", *tensors)

    def gather(self, tensor: Tensor, positions: Tensor) -> Tensor:
        return self.primitive("gather", tensor, positions)

    def range(self, size: Tensor) -> Tensor:
        return self.primitive("range", size)

    def size(self, tensor: Tensor) -> Tensor:
        return self.primitive("size", tensor, 0)

    def flat(self, tensor: Tensor) -> Tensor:
        return self.primitive("reshape", tensor, [-1])

    def positions(self, axis: Axis) -> Tensor:
        return self.whole("subtract", self.range(axis.size), self.gather(axis.starts, axis.owners))

    def _ones(self, size: Tensor) -> Tensor:
        return self.primitive("expand", self.constant(1, "int"), size)

    def _with_owners(self, value: Value, owners: Tensor) -> None:
        counts = self.primitive("segment", self._ones(self.size(owners)), owners, self.rows, "int", "add")
        self.new_list(value, counts, owners)

    def _regular(self, value: Value, width: int) -> None:
        owners = self.whole("floor_divide", self.range(self.whole("multiply", self.rows, width)), max(width, 1))
        self.new_list(value, self.primitive("expand", self.constant(width, "int"), self.rows), owners, width)

    def _picked(self, items: Value, starts: Tensor, counts: Tensor, at: Tensor, default: object) -> Tensor:
        inside = self.elementwise("and", "bool", self.whole("less_equal", 0, at), self.whole("less", at, counts))
        places = self.whole("where", inside, self.whole("add", starts, at), self.axis(items).size)
        return self.gather(self.primitive("concat", [self.tensor(items), self.constant([default], items.type)]), places)

    # The structural ops

    def _op_constant(self, value: Value) -> Tensor:
        return self.constant(value.facts[0], value.type)

    def _op_input(self, value: Value) -> Tensor:
        return self._inputs[value.facts[0]]

    def _op_checked(self, value: Value, kept: Value, _: Value) -> Tensor:
        return self.full(kept, value.axis)

    def _op_input_items(self, value: Value, matrix: Value, lengths: Value) -> Tensor:
        axis = self.new_list(value, self.tensor(lengths))
        # A length beyond the matrix's width fails here, where a flat position would reach into the next row.
        return self.primitive("gather_cells", self.tensor(matrix), axis.owners, self.positions(axis))

    def _op_span(self, value: Value, counts: Value) -> Tensor:
        if counts.op == "constant":
            self._regular(value, counts.facts[0])
            return self.positions(self.axis(value))
        return self.positions(self.new_list(value, self.tensor(counts)))

    def _op_stack(self, value: Value, *items: Value) -> Tensor:
        self._regular(value, len(items))
        return self.flat(self.primitive("stack", [self.full(item, None) for item in items], 1))

    def _op_position(self, _: Value, along: Value) -> Tensor:
        return self.positions(self.axis(along))

    def _op_count(self, _: Value, along: Value) -> Tensor:
        return self.axis(along).counts

    def _op_starts(self, _: Value, along: Value) -> Tensor:
        return self.axis(along).starts

    def _op_all_items(self, _: Value, items: Value) -> Tensor:
        return self.tensor(items)

    def _op_spread(self, _: Value, along: Value, spread: Value) -> Tensor:
        return self.full(spread, along.axis)

    def _op_total(self, value: Value, items: Value) -> Tensor:
        how = "max" if value.facts else "add"
        return self.primitive("segment", self.tensor(items), self.axis(items).owners, self.rows, value.type, how)

    def _op_total_before(self, _: Value, items: Value) -> Tensor:
        axis = self.axis(items)
        before = self.whole("subtract", self.primitive("cumsum", self.tensor(items)), self.tensor(items))
        return self.whole("subtract", before, self.gather(before, self.gather(axis.starts, axis.owners)))

    def _op_item_at(self, value: Value, items: Value, at: Value) -> Tensor:
        axis = self.axis(items)
        if at.op == "constant" and 0 <= at.facts[0] < (axis.width or 0):
            return self.primitive("column", self.tensor(items), axis.width, at.facts[0])
        starts = axis.starts
        counts = axis.counts
        if at.axis is not None:
            starts, counts = (self.gather(part, self.axis(at).owners) for part in (starts, counts))
        return self._picked(items, starts, counts, self.tensor(at), value.facts[0])

    def _op_positions_of(self, value: Value, marked: Value) -> Tensor:
        axis = self.axis(marked)
        places = self.primitive("nonzero", self.tensor(marked))
        self._with_owners(value, self.gather(axis.owners, places))
        return self.gather(self.positions(axis), places)

    def _cells(self, columns: Value, width: int) -> Tensor:
        return self.whole("add", self.whole("multiply", self.axis(columns).owners, width), self.tensor(columns))

    def _op_distinct(self, value: Value, columns: Value) -> Tensor:
        [width] = value.facts
        cells, self._inverses[value] = self.primitive("unique", self._cells(columns, width))
        self._with_owners(value, self.whole("floor_divide", cells, width))
        return self.whole("floor_mod", cells, width)

    def _op_totals_by(self, _: Value, amounts: Value, distinct: Value) -> Tensor:
        size = self.axis(distinct).size
        return self.primitive("segment", self.tensor(amounts), self._inverses[distinct], size, "float", "add")

    def _op_with_zeros(self, value: Value, columns: Value, values: Value) -> Tensor:
        [width] = value.facts
        self._regular(value, width)
        cells = self._cells(columns, width)
        return self.primitive("segment", self.tensor(values), cells, self.axis(value).size, "float", "add")

    def _op_padded(self, value: Value, items: Value) -> Tensor:
        pad, width, shape = value.facts
        axis = self.axis(items)
        if width and width == axis.width:
            return self.primitive("reshape", self.tensor(items), [-1, *shape])
        longest = self.primitive("longest", axis.counts) if width is None else self.constant(width, "int")
        starts, counts = (self.primitive("reshape", part, [-1, 1]) for part in (axis.starts, axis.counts))
        matrix = self._picked(items, starts, counts, self.range(longest), pad)
        return self.primitive("reshape", matrix, [-1, *shape]) if len(shape) > 1 else matrix
