"""Several passes, one after the other."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from beam_features.dataset.step import Run, Selection

_PASSES_WITHOUT_END = 1 << 16
"""Keeps the passes of one endless iteration apart from those of the next."""


@dataclass(frozen=True, eq=False)
class RepeatStep(Selection):
    count: int | None

    def items(self, run: Run) -> Iterator[Any]:
        return self._passes(self.source.elements, run)

    def arrays(self, run: Run) -> Iterator[pa.Array]:
        return self._passes(self.source.arrays, run)

    def length(self, run: Run) -> int | None:
        if self.count is None:
            return None
        # A rank's share may be one longer in some passes than in others, in a pattern that repeats.
        period = run.rank.parts if run.rank else 1
        total = 0
        for number in range(min(self.count, period)):
            once = self.source.length(self._pass(run, number))
            if once is None:
                return None
            total += once * len(range(number, self.count, period))
        return total

    def _pass(self, run: Run, number: int) -> Run:
        passes = _PASSES_WITHOUT_END if self.count is None else self.count
        moves = None if run.moves is None else run.moves * passes + number
        endless = run.endless or self.count is None
        return replace(run, lap=run.lap * passes + number, moves=moves, endless=endless)

    def _passes(self, read: Callable[[Run], Iterator[Any]], run: Run) -> Iterator[Any]:
        for number in itertools.count() if self.count is None else range(self.count):
            empty = True
            for item in read(self._pass(run, number)):
                empty = False
                yield item
            if empty and self.count is None:  # Else this would spin for ever.
                return
