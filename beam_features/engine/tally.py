"""Accounting for rows: how many were read, written and set aside, and what was odd about them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from beam_features.batch.bad_row import BadRow
from beam_features.batch.passed_over import PassedOver
from beam_features.plan.plan import Field

Counted = Literal["missing", "labels", "unseen", "out_of_range"]

_MAX_GUESSES = 20


@dataclass
class Tally:
    written: int = 0
    bad: int = 0
    dropped: int = 0
    """Rows set aside for a rejection."""
    empty: int = 0
    """Rows set aside because they hold no value."""
    filtered: int | None = None
    """None in a run without `where`."""
    earliest: tuple[tuple[int, ...], BadRow] | None = None
    """The position of a batch in the input, and the input's first bad row, which lies in it."""
    rejections: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Rows, by transformer and kind."""
    values: Counter[tuple[str, Counted]] = field(default_factory=Counter)
    """By step: how many `labels` it got, and how many values were missing, unseen and out of range."""
    guesses: frozenset[str] = frozenset()
    passed_over: PassedOver = field(default_factory=PassedOver)

    @property
    def read(self) -> int:
        return self.written + self.set_aside + (self.filtered or 0)

    @property
    def set_aside(self) -> int:
        return self.bad + self.dropped + self.empty

    @property
    def share_of_bad_rows(self) -> float:
        return self.bad / max(self.judged, 1)

    @property
    def judged(self) -> int:
        """The rows that are neither empty nor filtered."""
        return self.written + self.bad + self.dropped

    @property
    def first_bad_row(self) -> BadRow | None:
        return self.earliest[1] if self.earliest else None

    def add(self, other: "Tally") -> "Tally":
        self.written += other.written
        self.bad += other.bad
        self.dropped += other.dropped
        self.empty += other.empty
        if other.filtered is not None:
            self.filtered = (self.filtered or 0) + other.filtered
        found = filter(None, [self.earliest, other.earliest])
        self.earliest = min(found, key=lambda first: (first[0], first[1].message), default=None)
        self.rejections.update(other.rejections)
        self.values.update(other.values)
        self.guesses = frozenset(sorted(self.guesses | other.guesses)[:_MAX_GUESSES])
        self.passed_over = self.passed_over.merge(other.passed_over)
        return self

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def rejections_by_transformer(self) -> dict[str, dict[str, int]]:
        nested: dict[str, dict[str, int]] = {}
        for (name, kind), count in sorted(self.rejections.items()):
            nested.setdefault(name, {})[kind] = count
        return nested

    def shares(self, entry: Field) -> dict[str, float]:
        """The shares of one field's values, among the rows that are not bad."""
        rows = max(self.written + self.dropped, 1)
        unseen = sum(self.values[step.name, "unseen"] for step in entry.steps)
        return {
            "missing": self.values[entry.steps[0].name, "missing"] / rows,
            "unseen": unseen / max(self.values[entry.steps[-1].name, "labels"], unseen, 1),
            "out_of_range": sum(self.values[step.name, "out_of_range"] for step in entry.steps) / rows,
        }
