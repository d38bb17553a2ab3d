"""The state of a transformer that learns only a size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Width:
    count: int

    def __post_init__(self) -> None:
        if self.count < 0:
            raise ValueError("a width must not be negative.")
