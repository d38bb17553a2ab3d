"""Accounting for rows: how many were read, written and set aside, and what was odd about them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from beam_features.spec.evaluation import FieldFit
from beam_features.spec.spec import Field
from beam_features.transformers.passthrough import Passthrough

_FAR = 0.1
"""How much a share must differ from that at fit time to earn a warning."""
_MAX_GUESSES = 20
_WORDS = {"missing": "missing", "unseen": "unseen", "out_of_range": "out of range"}


@dataclass
class Tally:
    written: int = 0
    bad: int = 0
    dropped: int = 0
    """Rows set aside for a rejection."""
    example: tuple[tuple[int, ...], str] | None = None
    """The place in the input and the message of the earliest bad row."""
    rejections: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Rows, by transformer and kind."""
    values: Counter[tuple[int, str]] = field(default_factory=Counter)
    """By field number: how many were `missing`, `out_of_range` and `unseen`, and how many `labels` there were."""
    guesses: frozenset[str] = frozenset()

    @property
    def read(self) -> int:
        return self.written + self.set_aside

    @property
    def set_aside(self) -> int:
        return self.bad + self.dropped

    @property
    def first_bad_row(self) -> str:
        return self.example[1] if self.example else ""

    def add(self, other: "Tally") -> "Tally":
        self.written += other.written
        self.bad += other.bad
        self.dropped += other.dropped
        self.example = min(filter(None, [self.example, other.example]), default=None)
        self.rejections.update(other.rejections)
        self.values.update(other.values)
        self.guesses = frozenset(sorted(self.guesses | other.guesses)[:_MAX_GUESSES])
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

    def shares(self, number: int) -> dict[str, float]:
        """Of one field's values, among the rows that are not bad."""
        rows = max(self.written + self.dropped, 1)
        return {
            "missing": self.values[number, "missing"] / rows,
            "unseen": self.values[number, "unseen"]
            / max(self.values[number, "labels"], self.values[number, "unseen"], 1),
            "out_of_range": self.values[number, "out_of_range"] / rows,
        }

    def warnings(self, fields: Sequence[Field], fits: Sequence[FieldFit]) -> list[str]:
        """Where the shares are far from those at fit time."""
        found = []
        for number, (declared, fit) in enumerate(zip(fields, fits, strict=True)):
            fitted_range = 0.0 if any(step.learns for step in declared.steps) else None
            # Until a Passthrough knows that it reads numbers, it cannot count words such as NA as missing.
            first = declared.steps[0]
            missing = None if isinstance(first, Passthrough) and first.dtype is None else fit.missing
            usual = {"missing": missing, "unseen": fit.unseen, "out_of_range": fitted_range}
            for what, share in self.shares(number).items():
                then = usual[what]
                if then is not None and self.read > self.bad and abs(share - then) > _FAR:
                    now = "every value is" if share == 1 else f"{share:.0%} of the values are"
                    extent = " (100%)" if share == 1 else ""
                    found.append(f'"{declared.name}": {now} {_WORDS[what]}{extent}, against {then:.0%} at fit time.')
        return found
