"""The contract of a step in a Dataset's chain."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from beam_features.errors import UsageError


class Share(NamedTuple):
    """One of `parts` equal parts."""

    parts: int
    part: int


class Rank(Share):
    """A rank's share, which moves on through the data from one pass to the next."""


@dataclass(frozen=True)
class Run:
    """What one iteration tells the steps below it."""

    shares: tuple[Share, ...] = ()
    """The part of the data to give: the first share of the whole, the second share of that, and so on."""
    epoch: int | None = None
    """Given where each pass runs in a fresh copy of the chain, whose steps cannot count passes themselves."""
    lap: int = 0
    """The passes since that epoch."""
    moves: int | None = None
    """How many passes since that epoch have moved the ranks' shares on. With None they stay where they are."""
    picked: tuple[Share, ...] = ()
    """The shares that later steps pick by position from what this one gives."""
    rank: Share | None = None
    start: int | None = None
    """The step at which `global_batches` is resumed."""
    endless: bool = False
    """Whether a later step repeats this one without end."""
    may_read: bool = False
    """Whether `length` must be exact, even if that takes reading the files."""

    @property
    def is_divided_among_ranks(self) -> bool:
        return any(isinstance(share, Rank) for share in self.shares)

    @property
    def all_moves(self) -> int:
        return 0 if self.moves is None else (self.epoch or 0) + self.moves

    @property
    def strides(self) -> tuple[Share, ...]:
        """The shares, for a step that gives every n-th element."""
        return tuple(
            Share(share.parts, (share.part + self.all_moves) % share.parts) if isinstance(share, Rank) else share
            for share in self.shares
        )

    def on_rank(self, rank: int) -> "Run":
        shares = tuple(Rank(share.parts, rank) if isinstance(share, Rank) else share for share in self.shares)
        return replace(self, shares=shares, rank=self.rank and Share(self.rank.parts, rank))

    def whole(self, *picked: Share) -> "Run":
        """For the source of a step that picks its shares by position."""
        return replace(self, shares=(), picked=(*picked, *self.shares, *self.picked))


class DatasetStep:
    """Gives elements. Where those are the records of files, they also come as Arrow arrays, with no per-row Python."""

    @property
    def has_arrays(self) -> bool:
        return False

    @property
    def has_records(self) -> bool:
        """Whether each element is known to be one record."""
        return self.has_arrays

    def arrays(self, run: Run) -> Iterator[pa.Array]:
        raise NotImplementedError

    def items(self, run: Run) -> Iterator[Any]:
        """The elements of a step that has no arrays."""
        raise NotImplementedError

    def length(self, run: Run) -> int | None:
        """The number of elements, if that is known without reading them."""
        return None

    def elements(self, run: Run) -> Iterator[Any]:
        if self.has_arrays:
            return (record for array in self.arrays(run) for record in array.to_pylist())
        return self.items(run)


@dataclass(frozen=True, eq=False)
class Derived(DatasetStep):
    source: DatasetStep

    def length(self, run: Run) -> int | None:
        return self.source.length(run)


class Selection(Derived):
    """A step whose elements are some of its source's, unchanged."""

    @property
    def has_arrays(self) -> bool:
        return self.source.has_arrays

    @property
    def has_records(self) -> bool:
        return self.source.has_records


def chain_of(step: DatasetStep) -> Iterator[DatasetStep]:
    """From the last step back to the source."""
    while isinstance(step, Derived):
        yield step
        step = step.source
    yield step


def whole_number(name: str, value: Any, least: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{name} must be a whole number, not {value!r}.") from None
    if least is not None and number < least:
        raise UsageError(f"{name} must be at least {least}, not {number}.")
    return number
