"""Ops on lists. `along` is any value that each item of the list has."""

import math
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from beam_features.ops.forms import NEVER, Hot, Items
from beam_features.ops.graph import Operand, Value, ValueType, alike, as_type, constant, make
from beam_features.ops.numbers import any_of, where

BLANKS: dict[ValueType, Any] = {"float": math.nan, "int": 0, "bool": False, "text": "", "object": None}


def span(counts: Operand) -> Value:
    """A new list of 0, 1, 2 and so on, with so many items. No count may be negative."""
    return make("span", "int", constant(counts))


def stack(values: Sequence[Operand]) -> Value:
    """A new list with these values of the row as its items."""
    items = alike(*values)
    return make("stack", items[0].type, *items)


def position(along: Value) -> Value:
    """The position of each item in its list, from 0."""
    return along if along.op == "span" else make("position", "int", along)


def count(along: Value) -> Value:
    assert along.axis is not None
    if along.axis.op == "span":
        return along.axis.inputs[0]
    return constant(len(along.axis.inputs)) if along.axis.op == "stack" else make("count", "int", along)


def spread(along: Value, value: Operand) -> Value:
    """The value for each item, also if it is the row's."""
    value = constant(value)
    return make("spread", value.type, along, value) if value.axis is None else value


def total(along: Value, values: Operand) -> Value:
    """The sum over each row's items. Truth counts as 1."""
    values = spread(along, values)
    values = as_type(values, "int") if values.type == "bool" else values
    return make("total", values.type, values)


def total_before(along: Value, values: Value) -> Value:
    """For each item, the sum of the whole numbers of those before it."""
    return make("total_before", "int", spread(along, values))


def any_item(along: Value, condition: Value) -> Value:
    return condition & (count(along) > 0) if condition.axis is None else total(along, condition) > 0


def largest(along: Value, values: Value) -> Value:
    """The largest of each row's floats, which must not be negative. A row without items gives 0."""
    return make("total", "float", spread(along, values), facts=("largest",))


def item_at(along: Value, values: Operand, at: Operand, default: Any = None) -> Value:
    """The value of the item at a position of the row's list. `at` may belong to the items of another list."""
    values = spread(along, values)
    outside = BLANKS[values.type] if default is None else default
    return make("item_at", values.type, values, constant(at), facts=(outside,))


def each_value(function: Callable[..., Value], *forms: Any) -> Any:
    """A function of values, for each value within forms that are alike."""
    first = forms[0]
    if isinstance(first, Value):
        return function(*forms)
    if is_dataclass(first) and not isinstance(first, type):
        names = [one.name for one in fields(first)]
        return replace(first, **{name: each_value(function, *(getattr(f, name) for f in forms)) for name in names})
    return type(first)(each_value(function, *parts) for parts in zip(*forms, strict=True))


def values_in(form: Any) -> list[Value]:
    found: list[Value] = []

    def note(value: Value) -> Value:
        found.append(value)
        return value

    each_value(note, form)
    return found


def picked(items: Items, at: Value, missing: Value = NEVER) -> Items:
    """The list of the items at these positions, which are a list themselves."""

    def pick(values: Value) -> Value:
        return values if values.axis is None else item_at(items.along, values, at)

    return Items(at, each_value(pick, items.values), items.missing | missing)


def kept(items: Items, condition: Value) -> Items:
    """Only the items for which the condition holds."""
    if condition.op == "constant" and condition.facts[0]:
        return items
    return picked(items, make("positions_of", "int", spread(items.along, condition)))


def without_rows(items: Items, missing: Value) -> Items:
    """These rows become missing."""
    return replace(kept(items, ~missing), missing=items.missing | missing)


def joined(lists: Sequence[Items]) -> Items:
    """One list after the other. A row is missing if it is in all of them."""
    if len(lists) == 1:
        return lists[0]
    starts = [constant(0)]
    for items in lists:
        starts.append(count(items.along) + starts[-1])
    at = span(starts[-1])

    def pick(*parts: Value) -> Value:
        result = item_at(lists[0].along, parts[0], at)
        for items, values, start in zip(lists[1:], parts[1:], starts[1:], strict=False):
            result = where(at >= start, item_at(items.along, values, at - start), result)
        return result

    return Items(at, each_value(pick, *(items.values for items in lists)), ~any_of(~items.missing for items in lists))


def either_list(condition: Value, then: Items, otherwise: Items) -> Items:
    both = joined([kept(then, condition), kept(otherwise, ~condition)])
    return replace(both, missing=where(condition, then.missing, otherwise.missing))


def hot(along: Value, columns: Value, width: int, weights: Value | None = None) -> Hot:
    """A 1 in each column that an item names, or else the sum of their weights. A negative column is left out."""
    named = kept(Items(along, (columns, constant(1.0) if weights is None else weights)), columns >= 0)
    columns, amounts = (spread(named.along, values) for values in named.values)
    distinct = make("distinct", "int", columns, facts=(max(width, 1),))
    return Hot(distinct) if weights is None else Hot(distinct, make("totals_by", "float", amounts, distinct))


def with_zeros(block: Hot, width: int) -> Value:
    """A new list with every column of a sparse block, whose own columns are a list."""
    return make("with_zeros", "float", block.columns, spread(block.columns, block.values), facts=(width,))
