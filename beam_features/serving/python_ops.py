"""The ops for a single row: a function in plain Python, written once for a plan.

Its source holds only the templates below and numbered names. All that comes from the settings stays data behind those.
"""

import math
import struct
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features._kernel import farm
from beam_features._kernel.twin.hashes import string_hash
from beam_features.kinds import LABEL, Notation
from beam_features.ops import Value
from beam_features.ops.graph import ON_ARRAYS, NoExactWayError, in_order, is_constant
from beam_features.ops.lists import BLANKS
from beam_features.ops.texts import LabelTable
from beam_features.serving.lowering import Lowering
from beam_features.transformers.hash_ids import CROSS_FACTOR, CROSS_SEED

_WORD = 2**64 - 1

_FOR_ONE = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "floor_divide": "{0} // {1}",
    "floor_mod": "{0} % {1}",
    "negate": "-{0}",
    "abs": "abs({0})",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "and": "{0} and {1}",
    "or": "{0} or {1}",
    "not": "not {0}",
    "where": "{1} if {0} else {2}",
    "is_nan": "{0} != {0}",
    "to_float": "float({0})",
    "to_int": "int({0})",
    "rint": "round({0}, 0)",
    "floor": "{0} // 1 if {0} - {0} == 0 else {0}",
    "is_none": "{0} is None",
    "raised": "False",
    "or_blank": "{fact} if {0} is None else {0}",
    "among": "{0} in {fact}",
    "take": "{fact}[{0}]",
    "length": "len({0})",
    "substring": "{0}[{1}:{2}]",
    "digits": "str({0})",
    "spread": "{1}",
}
"""Templates for the ops that give one value of a row or an item. `_function` has the other such ops."""
_OF_LISTS = {
    "span": "range({0})",
    "position": "range(len({0}))",
    "count": "len({0})",
    "positions_of": "[at for at, kept in enumerate({0}) if kept]",
    "distinct": "sorted(set({0}))",
}
"""Templates for the ops that take whole lists. `_list_function` has the other such ops."""


def compiled(inputs: Sequence[Value], bad: Sequence[Value], results: Sequence[Value]) -> Callable[..., Any]:
    """A function of the inputs that gives the results, or None for a row that is bad. It may raise for one too."""
    lowered = Lowering(_without_export_checks)
    roots = [lowered(value) for value in (*bad, *results)]
    inputs = list(map(lowered, inputs))
    names: dict[Value, str] = {}
    namespace: dict[str, Any] = {}

    def named(thing: object) -> str:
        namespace[name := f"k{len(namespace)}"] = thing
        return name

    lines = []
    for value in in_order([*inputs, *roots]):
        if value.op == "constant":
            names[value] = named(value.facts[0])
        elif value.op == "raised" and value.axis is None:  # A row that is refused has raised before it gets here.
            names[value] = named(False)
        else:
            names[value] = f"v{len(names)}"
            if value.op != "input":
                lines.append(f"{names[value]} = {_expression(value, names, named)}")
    conditions = (value for value in roots[: len(bad)] if value.op != "raised" and not is_constant(value, False))
    lines += [f"if {names[value]}: return None" for value in dict.fromkeys(conditions)]
    lines.append(f"return [{', '.join(names[value] for value in roots[len(bad) :])}]")
    exec(f"def row({', '.join(names[value] for value in inputs)}):\n    " + "\n    ".join(lines), namespace)
    function: Callable[..., Any] = namespace["row"]
    return function


def _without_export_checks(value: Value) -> Value | None:
    """The engine can follow what an export cannot, so such a row is left to it."""
    if value.op != "checked":
        return None
    return Value("composite", value.type, value.inputs, (_unless_refused, None))


def _unless_refused(value: object, refused: bool) -> object:
    if refused:
        raise ValueError(value)
    return value


def _expression(value: Value, names: dict[Value, str], named: Callable[[object], str]) -> str:
    arguments = [names[source] for source in value.inputs]
    if value.op == "stack":
        return f"[{', '.join(arguments)}]"
    if value.op in _OF_LISTS:
        return _OF_LISTS[value.op].format(*arguments)
    if value.op == "totals_by":
        arguments.append(names[value.inputs[1].inputs[0]])
    if function := _list_function(value):
        return f"{named(function)}({', '.join(arguments)})"
    whole = [source.axis is None or (value.op, at) == ("item_at", 0) for at, source in enumerate(value.inputs)]
    looped = dict.fromkeys(name for name, is_whole in zip(arguments, whole, strict=True) if not is_whole)
    arguments = [name if is_whole else f"{name}_" for name, is_whole in zip(arguments, whole, strict=True)]
    one = _template(value, named).format(*arguments)
    if not looped:
        return one
    items = ", ".join(f"{name}_" for name in looped)
    lists = ", ".join(looped)
    return f"[{one} for {items} in {lists}]" if len(looped) == 1 else f"[{one} for {items} in zip({lists})]"


def _template(value: Value, named: Callable[[object], str]) -> str:
    arguments = ", ".join(f"{{{at}}}" for at in range(len(value.inputs)))
    if value.op == "item_at":
        return f"{{0}}[{{1}}] if 0 <= {{1}} < len({{0}}) else {named(value.facts[0])}"
    if value.op == "join":
        return f"''.join([{arguments}])"
    if value.op not in _FOR_ONE:
        return f"{named(_function(value))}({arguments})"
    template = _FOR_ONE[value.op]
    return template.replace("{fact}", named(_fact(value))) if "{fact}" in template else template


def _fact(value: Value) -> object:
    if value.op == "or_blank":
        return BLANKS[value.type]
    [fact] = value.facts
    return frozenset(fact) if value.op == "among" else _sequence(fact)


def _sequence(table: np.ndarray) -> Sequence[Any]:
    """A view of the table whose items are Python's own numbers. A large table is not copied."""
    return list(table) if table.dtype.kind == "O" else np.ascontiguousarray(table).data


def _function(value: Value) -> Callable[..., Any]:
    facts = value.facts
    match value.op:
        case "composite":
            return facts[0]  # type: ignore[no-any-return]
        case "lookup":
            return _lookup(*facts)
        case "bucketize":
            edges = _sequence(facts[0])
            return lambda number: bisect_right(edges, number)
        case "hash_bucket":
            return lambda text: farm.fingerprint_one(text.encode()) % facts[0]
        case "scala_hash":
            return lambda text: string_hash(text.encode())
        case "spelled":
            notation = Notation(labels=facts[0])
            return lambda number: (LABEL.one(number, notation) or b"").decode()
        case "matches":
            return _matcher(facts[0])
        case "is_inf":
            return math.isinf
        case "to_float32":
            return _to_float32
        case "remainder" if value.type == "int":
            return lambda dividend, divisor: abs(dividend) % abs(divisor) * (-1 if dividend < 0 else 1)
        case "cbrt":  # Arrow has none, so the engine takes numpy's.
            return lambda number: float(np.cbrt(number))
        case op if op in ON_ARRAYS:
            return _never_raising(getattr(math, "fmod" if op == "remainder" else op), ON_ARRAYS[op])
    raise NoExactWayError(f"a single row has no op {value.op}")


def _list_function(value: Value) -> Callable[..., Any] | None:
    facts = value.facts
    match value.op:
        case "listing":
            return facts[0]  # type: ignore[no-any-return]
        case "total":
            zero = 0.0 if value.type == "float" else 0
            if facts:
                return lambda items: max(items, default=0.0)
            return lambda items: reduce(add, items, zero)  # From Python 3.12 on, `sum` rounds in another way.
        case "total_before":
            return lambda items: list(accumulate(items, initial=0))[:-1]
        case "totals_by":
            return _totals_by
        case "with_zeros":
            return lambda columns, values: _totals_by(values, range(facts[0]), columns)
        case "cross_bucket":
            return lambda texts: _crossed(texts) % facts[0]
    return None


def _lookup(table: LabelTable, first: int, unseen: int, special: Sequence[tuple[str, int]]) -> Callable[[str], int]:
    find = table.finder()
    if (first, unseen, special) == (0, -1, ()):
        return find
    words = dict(special)

    def id_of(text: str) -> int:
        if text in words:
            return words[text]
        at = find(text)
        return unseen if at < 0 else first + at

    return id_of


def _matcher(pattern: str) -> Callable[[str], bool]:
    options = pc.MatchSubstringOptions(f"^(?:{pattern})$")
    return lambda text: bool(pc.call_function("match_substring_regex", [pa.scalar(text)], options).as_py())


def _never_raising(function: Callable[..., float], on_arrays: Callable[..., Any]) -> Callable[..., float]:
    def computed(*numbers: float) -> float:
        try:
            return function(*numbers)
        except (ValueError, OverflowError):
            with np.errstate(all="ignore"):
                return float(on_arrays(*numbers))

    return computed


_to_float32 = _never_raising(lambda number: struct.unpack("=f", struct.pack("=f", number))[0], np.float32)


def _totals_by(amounts: Sequence[float], distinct: Sequence[int], keys: Sequence[int]) -> list[float]:
    totals = dict.fromkeys(distinct, 0.0)
    for key, amount in zip(keys, amounts, strict=True):
        totals[key] += amount
    return list(totals.values())


def _crossed(texts: Sequence[str]) -> int:
    def fold(word: int) -> int:
        scaled = word * CROSS_FACTOR & _WORD
        return scaled ^ scaled >> 47

    crossed = CROSS_SEED
    for text in texts:
        crossed = fold(fold(crossed ^ CROSS_FACTOR ^ fold(farm.fingerprint_one(text.encode())) * CROSS_FACTOR & _WORD))
    return crossed
