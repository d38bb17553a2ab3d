"""The state of a transformer that learns only a size."""

from dataclasses import dataclass

WIDEST = 2**31 - 1
MOST_BUCKETS = 1_000_000
"""The most buckets that a fit by quantiles makes."""


@dataclass(frozen=True)
class Width:
    count: int

    def __post_init__(self) -> None:
        if not 0 <= self.count <= WIDEST:
            raise ValueError(f"a width must be from 0 to {WIDEST}, not {self.count}.")
