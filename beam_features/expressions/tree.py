"""An expression as data: columns, literals and calls. Every node checks itself, so a loaded tree can be trusted."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from beam_features.errors import UsageError, suggest
from beam_features.expressions import patterns, time_formats
from beam_features.expressions.signatures import SIGNATURES
from beam_features.expressions.sql_types import ARROW_TYPES
from beam_features.plain import MismatchError, from_plain
from beam_features.quoting import printable, shown

MOST_CHARACTERS = 100_000
MOST_DEPTH = 64
MOST_TERMS = 60_000
"""`BETWEEN` and its like repeat an operand, so a short text could make a huge tree."""
TOO_DEEP = f"the expression is more than {MOST_DEPTH} operations deep"

Place: TypeAlias = tuple[int, int]
"""Where a term starts and ends in the text."""

_CHOICES = {"type": tuple(ARROW_TYPES), "unit": time_formats.UNITS, "part": time_formats.PARTS}
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_SHOWN_AROUND = 50


@dataclass(frozen=True)
class ColumnName:
    name: str
    place: Place = field(default=(0, 0), compare=False)


@dataclass(frozen=True, eq=False)
class LiteralValue:
    value: bool | int | float | str | None
    place: Place = (0, 0)

    def __post_init__(self) -> None:
        value = self.value
        if not isinstance(value, int | float | str | None):
            raise ValueError(f"{shown(value)} is not a literal")
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise ValueError("the number does not fit in a BIGINT. Write it with a decimal point for a DOUBLE")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError("the number does not fit in a DOUBLE")
        if isinstance(value, str) and _SURROGATE.search(value):
            raise ValueError(f"{shown(value)} is not valid Unicode text")

    def __eq__(self, other: object) -> bool:
        """To Python, 1, 1.0 and True are equal."""
        return isinstance(other, LiteralValue) and repr(other.value) == repr(self.value)

    def __hash__(self) -> int:
        return hash(self.value)


@dataclass(frozen=True)
class FunctionCall:
    function: str
    """One of `SIGNATURES`."""
    arguments: tuple["Term", ...]
    place: Place = field(default=(0, 0), compare=False)
    depth: int = field(init=False, compare=False, repr=False)
    size: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        calls = [term for term in self.arguments if isinstance(term, FunctionCall)]
        object.__setattr__(self, "depth", 1 + max((call.depth for call in calls), default=0))
        object.__setattr__(self, "size", len(self.arguments) + sum(call.size for call in calls))
        if self.depth > MOST_DEPTH:
            raise ValueError(TOO_DEEP)
        if self.size > MOST_TERMS:
            raise ValueError(f"the expression has more than {MOST_TERMS:,} terms")
        _check_arguments(self.function, self.arguments)


Term: TypeAlias = ColumnName | LiteralValue | FunctionCall


@dataclass(frozen=True)
class Expression:
    """Two expressions are equal if their trees are, however they were written."""

    root: Term
    text: str = field(default="", compare=False)

    def __to_plain__(self) -> dict[str, Any]:
        return {"text": self.text, "tree": _to_plain(self.root)}

    @classmethod
    def __from_plain__(cls, plain: object) -> "Expression":
        match plain:
            case {"text": str(text), "tree": tree, **others} if not others:
                return cls(_from_plain(tree, 0), text)
        raise MismatchError('expected an expression, with "text" and "tree".')


def columns_of(expression: Expression) -> tuple[str, ...]:
    """The names of its columns, in the order of their first use."""
    columns = [term for term in terms_of(expression.root) if isinstance(term, ColumnName)]
    return tuple(dict.fromkeys(column.name for column in sorted(columns, key=lambda column: column.place)))


def terms_of(term: Term) -> Iterator[Term]:
    """The term and all below it."""
    yield term
    if isinstance(term, FunctionCall):
        for argument in term.arguments:
            yield from terms_of(argument)


def mistake(text: str, place: Place, problem: str, column: str | None = None) -> UsageError:
    """The error for a problem, which shows its place in the text."""
    end = "" if problem.endswith((".", "?")) else "."
    return UsageError(f"In SQL, at character {place[0] + 1}: {problem}{end}\n{underlined(text, place)}", column=column)


def underlined(text: str, place: Place) -> str:
    start = place[0]
    end = min(place[1], start + 2 * _SHOWN_AROUND)
    before = ("..." if start > _SHOWN_AROUND else "") + text[max(start - _SHOWN_AROUND, 0) : start]
    after = text[end : end + _SHOWN_AROUND] + ("..." if len(text) > end + _SHOWN_AROUND else "")
    before, marked, after = (printable(re.sub(r"\s", " ", part)) for part in (before, text[start:end], after))
    return f"    {before}{marked}{after}\n    {' ' * len(before)}{'^' * max(len(marked), 1)}"


def _check_arguments(function: str, arguments: tuple[Term, ...]) -> None:
    if function not in SIGNATURES:
        raise ValueError(f"{shown(function)} is not a function.{suggest(function, SIGNATURES)}")
    signature = SIGNATURES[function]
    parameters = signature.parameters(signature.overloads[0], len(arguments))
    if parameters is None:
        raise ValueError(f"{function} cannot take {len(arguments)} arguments")
    if function == "in" and not all(isinstance(term, LiteralValue) for term in arguments[1:]):
        raise ValueError("the members of in must be literals")
    literals: dict[str, Any] = {}
    for role, term in zip(parameters, arguments, strict=True):
        if role.islower():
            literals[role] = _literal(function, role, term)
    if "pattern" in literals:
        patterns.check_pattern(literals["pattern"])
    if "group" in literals:
        patterns.check_group(literals["pattern"], literals["group"])
    if "replacement" in literals:
        patterns.check_replacement(literals["pattern"], literals["replacement"])
    if "format" in literals:
        time_formats.format_pattern(literals["format"])


def _literal(function: str, role: str, term: Term) -> object:
    wanted = int if role in ("digits", "group") else str
    if not isinstance(term, LiteralValue) or type(term.value) is not wanted:
        form = "a whole number" if wanted is int else "text in single quotes"
        raise ValueError(f"the {role} of {function} must be a literal: {form}")
    if role in _CHOICES and term.value not in _CHOICES[role]:
        hint = suggest(str(term.value), _CHOICES[role]) or f" There are {', '.join(_CHOICES[role])}."
        raise ValueError(f"{shown(term.value)} is not a {role} of {function}.{hint}")
    return term.value


def _to_plain(term: Term) -> dict[str, Any]:
    place = list(term.place)
    if isinstance(term, ColumnName):
        return {"column": term.name, "at": place}
    if isinstance(term, LiteralValue):
        return {"value": term.value, "at": place}
    return {"call": term.function, "at": place, "arguments": [_to_plain(argument) for argument in term.arguments]}


def _from_plain(plain: object, depth: int) -> Term:
    if depth > MOST_DEPTH:
        raise ValueError(TOO_DEEP)
    match plain:
        case {"column": str(name), "at": place, **others} if not others:
            return ColumnName(name, from_plain(Place, place))
        case {"value": value, "at": place, **others} if not others:
            return LiteralValue(value, from_plain(Place, place))
        case {"call": str(function), "at": place, "arguments": list(arguments), **others} if not others:
            terms = tuple(_from_plain(argument, depth + 1) for argument in arguments)
            return FunctionCall(function, terms, from_plain(Place, place))
    raise MismatchError(f"expected a column, a value or a call, not {shown(plain)}.")
