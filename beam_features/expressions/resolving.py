"""The types that each term may have, and the overloads that go with them, from the leaves of a tree to its root."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from beam_features.errors import UsageError
from beam_features.expressions import casts
from beam_features.expressions.signatures import SIGNATURES
from beam_features.expressions.sql_types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    LISTS,
    LITERAL_TYPES,
    SCALARS,
    TIMESTAMP,
    VARCHAR,
)
from beam_features.expressions.tree import ColumnName, Expression, FunctionCall, LiteralValue, Term, mistake
from beam_features.quoting import shown

NULL = "NULL"
EMPTY_LIST = "[]"
"""These two literals take the type that their place needs."""

_WIDENED_FROM = {DOUBLE: BIGINT, TIMESTAMP: DATE, f"{DOUBLE}[]": f"{BIGINT}[]", f"{TIMESTAMP}[]": f"{DATE}[]"}
_CONVERTED_FROM = {
    "~BOOLEAN": (BIGINT, DOUBLE, VARCHAR),
    "~VARCHAR": SCALARS,
    "~BIGINT": (BOOLEAN,),
    "~DOUBLE": (BOOLEAN,),
}
_AS_WRITTEN = {"add": "+", "subtract": "-", "negate": "-", "multiply": "*", "divide": "/", "int_divide": "//"}
_AS_WRITTEN |= {"modulo": "%", "equal": "=", "not_equal": "<>", "less": "<", "less_equal": "<=", "greater": ">"}
_AS_WRITTEN |= {"greater_equal": ">=", "join": "||", "index": "x[i]", "slice": "x[a:b]", "list_length": "array_length"}


class FittingOverload(NamedTuple):
    """An overload that suits the arguments of a call."""

    parameters: tuple[str, ...]
    accepted: tuple[frozenset[str], ...]
    """For each argument, the types that suit."""
    result: str


@dataclass(eq=False)
class TypedTerm:
    term: Term
    types: frozenset[str]
    """Just one, unless it depends on a column whose type is open."""
    arguments: list["TypedTerm"] = field(default_factory=list)
    fits: list[FittingOverload] = field(default_factory=list)

    @property
    def type(self) -> str:
        [name] = self.types
        return {NULL: VARCHAR, EMPTY_LIST: f"{VARCHAR}[]"}.get(name, name)


def resolve(expression: Expression, columns: Callable[[ColumnName], TypedTerm], *, lenient: bool = False) -> TypedTerm:
    """Raises a UsageError for a call that no overload suits.

    A `~` parameter converts only an argument that cannot have its type, unless `lenient`.
    """

    def typed(term: Term) -> TypedTerm:
        if isinstance(term, ColumnName):
            return columns(term)
        if isinstance(term, LiteralValue):
            return TypedTerm(term, frozenset([LITERAL_TYPES.get(type(term.value), NULL)]))
        if term.function == "list" and not term.arguments:
            return TypedTerm(term, frozenset([EMPTY_LIST]))
        arguments = [typed(argument) for argument in term.arguments]
        fits = _fits(term, arguments, lenient)
        if not fits:
            raise _mismatch(expression, term, arguments)
        if all(len(argument.types) == 1 for argument in arguments):
            fits = fits[:1]
        return TypedTerm(term, frozenset(fit.result for fit in fits), arguments, fits)

    return typed(expression.root)


def resolve_with(expression: Expression, types: Mapping[str, str | None]) -> TypedTerm:
    """As `resolve`, for columns of settled types. Each term then has one type, and each call one overload."""

    def column(term: ColumnName) -> TypedTerm:
        name = types.get(term.name)
        if name is None:
            raise mistake(expression.text, term.place, f"column {shown(term.name)} has no type", term.name)
        return TypedTerm(term, frozenset([name]))

    return resolve(expression, column)


def cast_target(call: FunctionCall) -> str | None:
    """The type that a cast gives, or None for any other call."""
    target = call.arguments[-1] if call.function in ("cast", "try_cast") else None
    return str(target.value) if isinstance(target, LiteralValue) else None


def operands_of(call: FunctionCall, typed: TypedTerm) -> tuple[list[object], list[tuple[TypedTerm, str]]]:
    """The values of the arguments that must be literals, and the others, each with the type that its place needs."""
    [fit] = typed.fits
    literals: list[object] = []
    operands = []
    for position, (parameter, argument) in enumerate(zip(fit.parameters, typed.arguments, strict=True)):
        if isinstance(argument.term, LiteralValue) and (parameter.islower() or (call.function == "in" and position)):
            literals.append(argument.term.value)
        else:
            wanted = argument.type if parameter in ("ANY", "SCALAR") else parameter.removeprefix("~")
            operands.append((argument, wanted))
    return literals, operands


def _fits(call: FunctionCall, arguments: list[TypedTerm], lenient: bool) -> list[FittingOverload]:
    if target := cast_target(call):
        return _cast_fits(call, arguments, target)
    signature = SIGNATURES[call.function]
    fits = []
    for overload in signature.overloads:
        parameters = signature.parameters(overload, len(arguments)) or ()
        accepted = []
        for parameter, argument in zip(parameters, arguments, strict=True):
            if not (types := _accepted(parameter, argument, lenient)):
                break
            accepted.append(types)
        else:
            fits.append(FittingOverload(parameters, tuple(accepted), overload.result))
    return fits


def _cast_fits(call: FunctionCall, arguments: list[TypedTerm], target: str) -> list[FittingOverload]:
    source, name = arguments
    if source.types == {NULL}:
        return [FittingOverload((target, "type"), (source.types, name.types), target)]
    castable = set(casts.sources_of(target))
    if target in LISTS:
        castable.add(EMPTY_LIST)
    sources = source.types & castable
    if call.function == "cast" and isinstance(source.term, LiteralValue) and sources:
        sources = sources if casts.is_castable(source.term.value, source.type, target) else frozenset()
    return [FittingOverload(("ANY", "type"), (sources, name.types), target)] if sources else []


def _accepted(parameter: str, argument: TypedTerm, lenient: bool) -> frozenset[str]:
    if parameter.islower() or parameter == "ANY":
        return argument.types
    value = argument.term.value if isinstance(argument.term, LiteralValue) else None
    if isinstance(value, str) and casts.looks_like(value, parameter.removeprefix("~")):
        return argument.types
    return _accepted_types(parameter, argument.types, lenient)


@functools.cache
def _accepted_types(parameter: str, types: frozenset[str], lenient: bool) -> frozenset[str]:
    if parameter == "SCALAR":
        return types & {*SCALARS, NULL}
    name = parameter.removeprefix("~")
    exact = types & {name, _WIDENED_FROM.get(name), NULL, EMPTY_LIST if name in LISTS else None}
    converted = types.intersection(_CONVERTED_FROM.get(parameter, ()))
    return exact | converted if lenient else exact or converted


def described(types: frozenset[str]) -> str:
    if len(types) == 1:
        return next(iter(types))
    if types <= {*LISTS}:
        return "a list"
    if types <= {DATE, TIMESTAMP}:
        return "a time"
    if types <= {BIGINT, DOUBLE, DATE}:
        return "a number"
    return "any type" if types >= {*SCALARS} else " or ".join(sorted(types))


def _mismatch(expression: Expression, call: FunctionCall, arguments: list[TypedTerm]) -> UsageError:
    if target := cast_target(call):
        source = arguments[0]
        what = shown(source.term.value) if isinstance(source.term, LiteralValue) else described(source.types)
        return mistake(expression.text, call.place, f"{what} cannot be cast to {target}")
    signature = SIGNATURES[call.function]
    parameters = signature.parameters(signature.overloads[0], len(arguments)) or ()
    values = [argument for argument, role in zip(arguments, parameters, strict=True) if not role.islower()]
    given = [described(argument.types) for argument in values]
    problem = f"{_AS_WRITTEN.get(call.function, call.function)} cannot take "
    problem += " and ".join(given if len(given) <= 3 else dict.fromkeys(given))
    column = next((value.term.name for value in values if isinstance(value.term, ColumnName)), None)
    if call.function in ("add", "subtract") and TIMESTAMP in given:
        problem += ". Use date_diff or epoch"
    else:
        problem += ". Use CAST" if column is None else ". Use CAST, or set column_types"
    return mistake(expression.text, call.place, problem, column)
