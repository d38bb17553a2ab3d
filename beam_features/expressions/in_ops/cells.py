"""A typed value of an expression, in ops, and what the functions on them share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import pyarrow as pa

from beam_features import ops
from beam_features.expressions.arrays import Kernel
from beam_features.expressions.sql_types import (
    ARROW_TYPES,
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    LISTS,
    TIMESTAMP,
    VARCHAR,
    item_of,
)
from beam_features.ops import Items, Nullable, Value
from beam_features.ops.forms import NEVER
from beam_features.ops.graph import ValueType
from beam_features.ops.lists import BLANKS, either_list
from beam_features.ops.numbers import any_of

VALUE_TYPES: dict[str, ValueType] = {
    BOOLEAN: "bool",
    BIGINT: "int",
    DOUBLE: "float",
    VARCHAR: "text",
    DATE: "int",
    TIMESTAMP: "int",
}
"""A date is its days since 1970, and a timestamp its microseconds."""


@dataclass(frozen=True, eq=False)
class Cell:
    type: str
    value: Value
    """For a list, its items. Where the cell is null, this may hold anything."""
    null: Value = NEVER
    failed: Value = NEVER
    """These rows are null too."""
    along: Value | None = None
    null_items: Value = NEVER

    @property
    def items(self) -> Items:
        assert self.along is not None
        return Items(self.along, Nullable(self.value, self.null_items), self.null)

    @classmethod
    def of_items(cls, type: str, items: Items, failed: Value = NEVER) -> "Cell":
        return cls(type, items.values.value, items.missing, failed, items.along, items.values.missing)


@dataclass(frozen=True)
class Call:
    """What is known of a call before any row is."""

    function: str
    gives: str
    literals: tuple[Any, ...]
    kernel: Callable[[], Kernel]
    """Makes the function that runs on Arrow."""


Function: TypeAlias = Callable[..., Cell]
"""Takes the `Call`, and a cell for each argument that need not be a literal."""


def blank(type: str, *, null: bool) -> Cell:
    """NULL, or else the empty list."""
    value = ops.constant(BLANKS[VALUE_TYPES[item_of(type)]])
    return Cell(type, value, ops.constant(null), along=ops.span(0) if type in LISTS else None)


def strict(type: str, value: Value, *given: Cell, undefined: Value = NEVER, fails: Value = NEVER) -> Cell:
    """A result that is null where a given cell is. Such a row cannot fail."""
    null = any_of(cell.null for cell in given)
    if type == DOUBLE:
        undefined |= ops.is_nan(value)
    return Cell(type, value, null | undefined | fails, fails & ~null & ~undefined)


def chosen(condition: Value, then: Cell, otherwise: Cell) -> Cell:
    failed = ops.where(condition, then.failed, otherwise.failed)
    if then.type in LISTS:
        return Cell.of_items(then.type, either_list(condition, then.items, otherwise.items), failed)
    value = ops.where(condition, then.value, otherwise.value)
    return Cell(then.type, value, ops.where(condition, then.null, otherwise.null), failed)


def failing_with(cell: Cell, others: Sequence[Cell]) -> Cell:
    failed = any_of(other.failed for other in others)
    return replace(cell, null=cell.null | failed, failed=cell.failed | failed)


def on_one_text(kernel: Kernel) -> Callable[[str], Any]:
    """An Arrow kernel, for a single row. A date or a time comes as its number, and null as None."""

    def function(text: str) -> Any:
        result, _ = kernel(pa.array([text], ARROW_TYPES[VARCHAR]))
        return result[0].value if pa.types.is_temporal(result.type) else result[0].as_py()

    return function
