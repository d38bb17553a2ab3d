"""The shapes of a column's values."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from beam_features.kinds.nested import MOST_AXES, VARIES, Shaped
from beam_features.summaries.summary import Summary


@dataclass(frozen=True)
class Shapes(Summary):
    sizes: tuple[int, ...] | None = ()
    """The size of each axis of the deepest value, or `VARIES`. None if there was no value."""
    least_rank: int = MOST_AXES
    """The fewest axes among the values that have items: an empty list suits any depth."""
    stated: bool = False
    """Whether the type of some value has a shape."""
    items: int = 0

    @classmethod
    def of(cls, shaped: Shaped) -> "Shapes":
        present = ~shaped.lists.missing
        if not present.any():
            return cls(None)
        sizes = shaped.sizes[present, : shaped.ranks[present].max()]
        shared = np.where((sizes == sizes[0]).all(axis=0), sizes[0], VARIES)
        least_rank = shaped.ranks[np.diff(shaped.lists.offsets) > 0].min(initial=MOST_AXES)
        stated = bool(shaped.stated[present].any())
        return cls(tuple(shared.tolist()), int(least_rank), stated, int(shaped.lists.offsets[-1]))

    def merge(self, other: "Shapes") -> "Shapes":
        if self.sizes is None or other.sizes is None:
            return other if self.sizes is None else self
        sizes = tuple(ours if ours == theirs else VARIES for ours, theirs in zip_longest(self.sizes, other.sizes))
        least_rank = min(self.least_rank, other.least_rank)
        return Shapes(sizes, least_rank, self.stated or other.stated, self.items + other.items)
