"""The contract of a transformer: summarize, merge, finish, apply."""

import dataclasses
import enum
import typing
from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from beam_features import ops
from beam_features.errors import UsageError, require
from beam_features.kinds import NUMBER, Kind
from beam_features.kinds.cause import Cause
from beam_features.ops import Hot, Result
from beam_features.ops.graph import NoExactWayError
from beam_features.plain import MismatchError, field_types, from_plain, to_plain
from beam_features.summaries.summary import Summary
from beam_features.transformers.block import Block, Floats, Shape

State = TypeVar("State")

MANDATORY: Any = type("Mandatory", (), {"__repr__": lambda _: "MANDATORY"})()
"""The default of a parameter that must be given. It lets such a parameter follow the optional name."""


class RowHash(enum.Enum):
    ROW_HASH = enum.auto()


ROW_HASH = RowHash.ROW_HASH
"""Stands in `other_columns` for two uint64 hashes of each row: of its values but the targets, and of its place.

They are 0 on rows that the fit does not see.
"""

IS_INFINITE = Cause("is infinite", "Put Clip first")

DEFINED: dict[str, type["Transformer[Any]"]] = {}
"""Every transformer class that has been imported, by the name that settings give it."""


@dataclass(frozen=True)
class Transformer(ABC, Generic[State]):
    """Turns one column into features. Subclass it as a frozen dataclass whose fields are plain parameters.

    A transformer that learns nothing needs only `apply` or `ops`. One that learns adds `summarize`, and `finish` if
    its state is not simply the summary. The state is stored by the return annotation of those methods.
    Every method sees whole columns, in the form that `takes` names, and must not change them.
    """

    name: str | None = None
    """The name of the features. It defaults to the column's."""

    takes: ClassVar[Kind] = NUMBER
    """The form of the column. Numbers come as float64, with NaN where a value is missing."""

    fits_finite_only: ClassVar[bool] = False
    """Whether infinity would spoil the fit, and so makes a bad row in every run."""
    skips_only_missing: ClassVar[bool] = False
    """Whether every value gives a feature. The schema can then promise the feature of a required column."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Unpickling a class from a script first makes an empty one, which must not hide the real one.
        if any(name == "__annotations__" or not name.startswith("_") for name in vars(cls)):
            DEFINED[class_name(cls)] = cls
        DEFINED.setdefault(class_name(cls), cls)

    def __post_init__(self) -> None:
        cls = type(self)
        require(cls.apply is not Transformer.apply or has_ops(cls), f"{cls.__name__} needs the method apply, or ops.")
        for parameter, annotation in field_types(cls).items():
            value = getattr(self, parameter)
            require(value is not MANDATORY, f"{cls.__name__} needs {parameter}.", option=parameter)
            try:
                object.__setattr__(self, parameter, from_plain(annotation, to_plain(value)))
            except MismatchError as error:
                raise UsageError(f"{cls.__name__}, {parameter}: {error}", option=parameter) from None
        require(self.name != "", f"{cls.__name__}: the name must not be empty.", option="name")
        try:
            self.validate()
        except UsageError as error:
            raise UsageError(f"{cls.__name__}: {error}", option=error.option) from None

    def validate(self) -> None:
        """Raise a UsageError if the parameters do not make sense. Their types are already checked."""

    # Fitting

    @property
    def learns(self) -> bool:
        return type(self).summarize is not Transformer.summarize

    def summarize(self, *columns: Any, **_: Any) -> Summary:
        """`summarize(column)`: what the fit needs to know of one batch."""
        raise NotImplementedError

    def summary_type(self) -> Any:
        """The class by which a saved summary is read. By default it is the return annotation of `summarize`."""
        return typing.get_type_hints(type(self).summarize, include_extras=True).get("return", Any)

    def prune(self, summary: Any) -> Any:
        """Drop what `finish` will not use. It is given whole partitions only, alone or merged."""
        return summary

    def finish(self, summary: Any) -> State | None:
        """The state, from the pruned summary of all rows.

        None says that nothing could be learned. The transformer then has one column that is always skipped.
        """
        return typing.cast(State, summary)

    def extend(self, state: State, earlier: State) -> State:
        """For `keep_ids`: the state, changed so that whatever `earlier` numbered keeps its number."""
        return state

    def unseen_share(self, summary: Any) -> float:
        """The share of the fitted labels that `apply` will call unseen, from the pruned summary."""
        return 0.0

    def concern(self, state: State) -> str | None:
        """A sentence to warn with after the fit, if the state shows a problem."""
        return None

    # Applying

    def kind(self, state: State | None) -> Kind:
        """The form of the column, where that depends on a parameter or on the state (None while fitting)."""
        return self.takes

    def other_columns(self, fitting: bool) -> Sequence[tuple[str | RowHash, Kind]]:
        """Further columns, which `summarize` and `apply` get as further arguments. `fitting`: this run fits."""
        return ()

    def refuse(self, column: Any, fitting: bool) -> tuple[Any, str] | None:
        """The rows that cannot be transformed and so are bad rows, and why, as in `"is not positive"`.

        A transformer that has `ops` is also given the column in that form.
        """
        if self.fits_finite_only:
            return ops.is_inf(column), IS_INFINITE
        return None

    def describe(self, state: State) -> Shape:
        """The features that `apply` gives."""
        return Floats()

    def apply(self, *arguments: Any, **_: Any) -> Block:
        """`apply(column, state)`: the features of one batch. The state is None if the transformer does not learn.

        Where one number becomes one number or a one-hot, `ops` does this too.
        """
        result = self.ops(*arguments)
        if isinstance(result, Hot):
            return Block.one_hot(np.asarray(result.columns))
        return Block.scalar(np.asarray(result))

    def ops(self, *arguments: Any, **_: Any) -> Result:
        """`ops(column, state)`: what `apply` gives, in the ops that single rows and exports run."""
        raise NoExactWayError(f"{type(self).__name__} is not written in ops")

    def inverse(self, values: Any, state: State) -> Any:
        """The inputs that give these feature values."""
        raise UsageError(f"{type(self).__name__} has no inverse.")

    # Chaining

    @property
    def steps(self) -> tuple["Transformer[Any]", ...]:
        return (self,)

    def then(self, following: "Transformer[Any] | Chain") -> "Chain":
        """Feed this transformer's output to another. The chain has the last name that any step has."""
        return Chain(self.steps).then(following)


@dataclass(frozen=True)
class Chain:
    """Transformers in a row, as `then` builds them."""

    steps: tuple[Transformer[Any], ...]

    def then(self, following: "Transformer[Any] | Chain") -> "Chain":
        require(isinstance(following, Transformer | Chain), f"Expected a transformer, not {following!r}.")
        return Chain((*self.steps, *following.steps))

    @property
    def name(self) -> str | None:
        return next((step.name for step in reversed(self.steps) if step.name), None)


def class_name(cls: type[Transformer[Any]]) -> str:
    """As the settings and the job file name it. A user's class carries its module."""
    return cls.__name__ if cls.__module__.startswith("beam_features.") else f"{cls.__module__}.{cls.__name__}"


def is_built_in(name: str) -> bool:
    """Whether a name that `class_name` gave is that of one of this package's transformers."""
    return "." not in name


def parameters_of(transformer: Transformer[Any]) -> dict[str, Any]:
    """As plain data, without the name."""
    fields = dataclasses.fields(transformer)[1:]
    return {field.name: to_plain(getattr(transformer, field.name)) for field in fields if field.init}


def state_type(transformer: Transformer[Any]) -> Any:
    """The annotation by which its stored state is read."""
    cls = type(transformer)
    maker = cls.summarize if cls.finish is Transformer.finish else cls.finish
    declared = typing.get_args(getattr(cls, "__orig_bases__", [None])[0])  # As in Transformer[Range].
    fallback = declared[0] if declared and not isinstance(declared[0], TypeVar) else Any
    return typing.get_type_hints(maker, include_extras=True).get("return", fallback)


def has_ops(cls: type[Transformer[Any]]) -> bool:
    """The ops of a base class do not count for one that applies in its own way."""
    nearest = next(base for base in cls.__mro__ if {"apply", "ops"} & vars(base).keys())
    return "ops" in vars(nearest) and nearest is not Transformer
