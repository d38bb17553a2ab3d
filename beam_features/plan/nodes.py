"""The kinds of node in a plan. A node has a name, and refers to others by theirs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

from beam_features.expressions.tree import Expression
from beam_features.transformers.contract import Transformer

FunctionForm = Literal["columns", "record", "unknown"]
"""What a function is given. Settings of version 1 do not say."""

OPERATIONS = {"product": np.multiply, "sum": np.add, "difference": np.subtract, "min": np.minimum, "max": np.maximum}


@dataclass(frozen=True)
class ColumnNode:
    name: str
    column: str
    inputs: tuple[str, ...] = ()
    """The function that makes the records in which the column lies. Without one it is a column of the rows."""


@dataclass(frozen=True)
class FunctionNode:
    """A user's Python function. One of a record gets the rows, or else the records that its one input makes."""

    name: str
    takes: FunctionForm
    inputs: tuple[str, ...]
    function: Callable[..., Any] | None
    """None where the settings were loaded without their spec."""


@dataclass(frozen=True)
class ExpressionNode:
    name: str
    expression: Expression
    inputs: tuple[str, ...]
    """The nodes of its columns."""


@dataclass(frozen=True)
class StepNode:
    """A transformer. Several inputs reach it side by side."""

    name: str
    feature: str
    inputs: tuple[str, ...]
    transformer: Transformer[Any]
    required: bool = False
    default: Any = None
    written: bool = True
    """For the last step of a chain: whether its output is in the records."""


@dataclass(frozen=True)
class CrossNode:
    """Every column of one step against every column of another."""

    name: str
    feature: str
    inputs: tuple[str, ...]
    operation: str | Callable[[float, float], float] | None
    """None for a function, where the settings were loaded without their spec."""


Node: TypeAlias = ColumnNode | FunctionNode | ExpressionNode | StepNode | CrossNode


def cross_name(left: str, right: str) -> str:
    return f"cross_{left}_x_{right}"


class _Fed(Protocol):
    @property
    def inputs(self) -> tuple[str, ...]: ...


_FedNode = TypeVar("_FedNode", bound=_Fed)


def upstream_of(nodes: Mapping[str, _FedNode], names: Iterable[str]) -> list[_FedNode]:
    """These nodes and all that feed them, each after its inputs."""
    found: dict[str, _FedNode] = {}

    def visit(name: str) -> None:
        if name not in found:
            for source in nodes[name].inputs:
                visit(source)
            found[name] = nodes[name]

    for name in names:
        visit(name)
    return list(found.values())
