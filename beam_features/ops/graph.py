"""A value that is not computed yet: an op, and the values that it is given."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from beam_features.ops import libm

ValueType = Literal["float", "int", "bool", "text", "object"]
"""Numbers have 64 bits. An object is a Python value, which only a single row can have."""
Operand: TypeAlias = "Value | float | int | bool | str"

MAKES_LISTS = frozenset(
    {"span", "stack", "positions_of", "distinct", "with_zeros", "split", "code_points", "listing", "input_items"}
)
"""The ops that give each row a list of items, where the others give one value for each row or item."""
_FOR_EACH_ROW = frozenset({"count", "total", "join_items", "cross_bucket", "padded", "all_items", "starts"})
_LIKE_LAST_INPUT = frozenset({"item_at", "totals_by"})
_TYPES: dict[type, ValueType] = {bool: "bool", int: "int", float: "float", str: "text"}

ON_ARRAYS: dict[str, Callable[..., Any]] = {
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "negate": np.negative,
    "floor_mod": np.mod,
    "remainder": np.fmod,
    "is_nan": np.isnan,
    "is_inf": np.isinf,
    "where": np.where,
    "to_float": lambda values: np.asarray(values, np.float64),
    "to_int": lambda values: np.asarray(values).astype(np.int64),
    "to_float32": lambda values: np.asarray(values, np.float32).astype(np.float64),
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "floor_divide", "abs")},
    **{name: getattr(np, name) for name in ("less", "less_equal", "equal", "floor", "rint", "sqrt", "cbrt")},
    "log": libm.log,
    "pow": libm.power,
    **{name: libm.function(name) for name in ("exp", "expm1", "log1p", "log2", "log10", "sin", "cos", "tan")},
    **{name: libm.function(name) for name in ("asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh")},
}
"""The ops on numbers and truth values, as the engine runs them."""


class NoExactWayError(Exception):
    """Something cannot be written in ops, or in those that a target has. The message gives the reason."""


class Value:
    """One value for each row, or for each item of a list. Python's operators make further values of it."""

    __slots__ = ("axis", "facts", "inputs", "op", "type")
    __array_ufunc__ = None
    __hash__ = object.__hash__

    def __init__(self, op: str, type: ValueType, inputs: Sequence["Value"] = (), facts: tuple[Any, ...] = ()) -> None:
        self.op = op
        self.type = type
        self.inputs = tuple(inputs)
        self.facts = facts
        """What the op knows before any row, such as a table or a pattern."""
        self.axis: Value | None = self if op in MAKES_LISTS else _axis_of(op, self.inputs)
        """The value that made the list whose items these are. None if there is one for each row."""

    def __repr__(self) -> str:
        return f"<Value {self.op}: {self.type}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("A Value has no truth yet. Use ops.where, &, | and ~.")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("A Value is no numpy array. Use the functions of beam_features.ops.")

    def __add__(self, other: Operand) -> "Value":
        return _arithmetic("add", self, other)

    def __sub__(self, other: Operand) -> "Value":
        return _arithmetic("subtract", self, other)

    def __rsub__(self, other: Operand) -> "Value":
        return _arithmetic("subtract", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return _arithmetic("multiply", self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> "Value":
        """What a divisor of 0 gives is up to the target."""
        return _arithmetic("divide", as_type(self, "float"), other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return _arithmetic("divide", other, as_type(self, "float"))

    def __floordiv__(self, other: Operand) -> "Value":
        """Divides whole numbers by a positive one."""
        return _arithmetic("floor_divide", self, other)

    def __mod__(self, other: Operand) -> "Value":
        """The remainder of whole numbers, divided by a positive one."""
        return _arithmetic("floor_mod", self, other)

    def __neg__(self) -> "Value":
        return make("negate", self.type, self)

    def __abs__(self) -> "Value":
        return make("abs", self.type, self)

    def __lt__(self, other: Operand) -> "Value":
        return make("less", "bool", *alike(self, other))

    def __le__(self, other: Operand) -> "Value":
        return make("less_equal", "bool", *alike(self, other))

    def __gt__(self, other: Operand) -> "Value":
        return make("less", "bool", *alike(other, self))

    def __ge__(self, other: Operand) -> "Value":
        return make("less_equal", "bool", *alike(other, self))

    def __eq__(self, other: Operand) -> "Value":  # type: ignore[override]
        return make("equal", "bool", *alike(self, other))

    def __ne__(self, other: Operand) -> "Value":  # type: ignore[override]
        return ~(self == other)

    def __and__(self, other: Operand) -> "Value":
        return make("and", "bool", self, constant(other))

    def __or__(self, other: Operand) -> "Value":
        return make("or", "bool", self, constant(other))

    __rand__ = __and__
    __ror__ = __or__

    def __invert__(self) -> "Value":
        return make("not", "bool", self)


def constant(value: Any) -> Value:
    """A number, a truth value or a text as a `Value`. One that is a `Value` already stays as it is."""
    if isinstance(value, Value):
        return value
    plain = value.item() if isinstance(value, np.generic | np.ndarray) else value
    return Value("constant", _TYPES[type(plain)], facts=(plain,))


def is_constant(value: Value, wanted: object) -> bool:
    return value.op == "constant" and value.facts[0] == wanted


def as_type(value: Operand, wanted: ValueType) -> Value:
    """Truth counts as 1, and a float is cut to its whole part, which must fit."""
    value = constant(value)
    if value.type == wanted:
        return value
    if value.type not in ("float", "int", "bool") or wanted not in ("float", "int"):
        raise TypeError(f"A value of the type {value.type} is no {wanted}.")
    return make(f"to_{wanted}", wanted, value)


def alike(*operands: Operand) -> list[Value]:
    """In the widest type among them."""
    values = list(map(constant, operands))
    types = {value.type for value in values}
    return values if len(types) == 1 else [as_type(value, "float" if "float" in types else "int") for value in values]


def make(op: str, type: ValueType, *inputs: Value, facts: tuple[Any, ...] = ()) -> Value:
    """The op's value, or a simpler one that equals it."""
    if op == "where":
        simpler = _chosen(*inputs)
    elif op in ("and", "or"):
        simpler = _connected(op == "or", *inputs)
    elif op in ON_ARRAYS and all(value.op == "constant" and value.type != "text" for value in inputs):
        with np.errstate(all="ignore"):
            simpler = constant(ON_ARRAYS[op](*(value.facts[0] for value in inputs)))
    else:
        simpler = inputs[0] if _changes_nothing(op, inputs) else None
    return Value(op, type, inputs, facts) if simpler is None else simpler


def in_order(roots: Iterable[Value], done: Callable[[Value], bool] = lambda _: False) -> Iterator[Value]:
    """These values and all that they need, each once and after its inputs. Those that are `done` are left out."""
    seen: set[Value] = set()
    # A long CASE is deeper than Python's stack.
    waiting = [(root, False) for root in reversed(list(roots))]
    while waiting:
        value, is_ready = waiting.pop()
        if is_ready:
            yield value
        elif value not in seen and not done(value):
            seen.add(value)
            waiting.append((value, True))
            waiting += [(source, False) for source in reversed(value.inputs)]


def _axis_of(op: str, inputs: Sequence[Value]) -> Value | None:
    if op in _FOR_EACH_ROW:
        return None
    if op in _LIKE_LAST_INPUT:
        return inputs[-1].axis
    axes = {value.axis for value in inputs if value.axis is not None}
    if len(axes) > 1:
        raise TypeError("These values are the items of different lists. Use ops.item_at to bring them together.")
    return axes.pop() if axes else None


def _arithmetic(op: str, first: Operand, second: Operand) -> Value:
    values = [as_type(value, "int") if value.type == "bool" else value for value in alike(first, second)]
    return make(op, values[0].type, *values)


def _changes_nothing(op: str, inputs: Sequence[Value]) -> bool:
    if op == "add":  # Adding 0.0 would change -0.0.
        return inputs[1].type == "int" and is_constant(inputs[1], 0)
    neutral = {"subtract": 0, "multiply": 1, "divide": 1, "floor_divide": 1}.get(op)
    return neutral is not None and is_constant(inputs[1], neutral)


def _connected(deciding: bool, first: Value, second: Value) -> Value | None:
    for one, other in (first, second), (second, first):
        if one.op == "constant":
            return one if one.facts[0] == deciding else other
    return first if first is second else None


def _chosen(condition: Value, then: Value, otherwise: Value) -> Value | None:
    if condition.op == "constant":
        return then if condition.facts[0] else otherwise
    if then.type == "bool":
        return (condition & then) | (~condition & otherwise)
    if then is otherwise:
        return then
    # One search of a table can also tell the words that stand for a missing value.
    is_lookup = (condition.op, then.op, otherwise.op) == ("among", "constant", "lookup")
    if is_lookup and condition.inputs[0] is otherwise.inputs[0]:
        *facts, special = otherwise.facts
        words = tuple((word, then.facts[0]) for word in condition.facts[0])
        return Value("lookup", "int", otherwise.inputs, (*facts, special + words))
    return None
