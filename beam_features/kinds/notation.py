"""How one column is read. The plan stores this for each column, and serving follows it."""

import enum
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

LabelStyle = Literal["text", "1", "1.0", "true", "True", "TRUE"]
"""The label of 1 in a column of numbers, or of truth in a column of truth values. Their other spellings become it."""


class Aspect(enum.Flag):
    """The parts of a notation that matter to what reads a column."""

    NONE = 0
    MARKS = enum.auto()
    DATE_ORDER = enum.auto()
    LABELS = enum.auto()
    LISTS = enum.auto()
    WITNESS = enum.auto()
    """The column surely holds numbers or dates, so its cells can settle the notation of the file's other columns."""
    TRUTH_WORDS = enum.auto()
    NUMBERS = MARKS | WITNESS | TRUTH_WORDS
    DATES = DATE_ORDER | WITNESS


@dataclass(frozen=True)
class Notation:
    decimal: str | None = "."
    """None: either mark is read, but `1.234` and `1,234` are refused."""
    thousands: str = ""
    """Each mark that may stand between groups of three digits. A space stands for any kind of space."""
    day_first: bool | None = None
    """None: either order is read, but `01/02/2024` is refused."""
    disputed: tuple[Literal["decimal", "day_first"], ...] = ()
    """The rules that are None because the job's files differ in them."""
    json_lists: bool = False
    """Whether JSON array text counts as a list even where a single value would do."""
    lone_items: bool = False
    """Whether a list of one item stands for that item and an empty one for a missing value, as in Examples."""
    labels: LabelStyle = "text"
    truth_words: bool = True
    """Whether words such as `true` and `T` are read as 1 and 0. They are not among other numbers than those two."""
    trim: bool = False
    null_values: tuple[str, ...] = ()
    disputed_nulls: tuple[str, ...] = ()
    """Missing in some of the job's files, but values in others. They are refused."""
    type: str | None = None
    """What `column_types` makes of the column before anything else reads it."""

    def __post_init__(self) -> None:
        if self.decimal not in (".", ",", None) or not set(self.thousands) <= set(".,' ") - {self.decimal}:
            raise ValueError(f"{self.decimal!r} and {self.thousands!r} are not a decimal mark and thousands marks.")

    def side(self, position: int) -> "Notation":
        """The notation of one of several columns that are read together."""
        return self

    @cached_property
    def cleans(self) -> bool:
        """Whether cells change before a kind reads them."""
        return bool(self.trim or self.null_values or self.disputed_nulls or self.type)

    @cached_property
    def of_results(self) -> "Notation":
        """The notation of text that a function makes of such cells."""
        return Notation(self.decimal, self.thousands, self.day_first, json_lists=self.json_lists)


@dataclass(frozen=True)
class SideBySide(Notation):
    """The notations of several columns that are read together."""

    sides: tuple[Notation, ...] = ()

    def side(self, position: int) -> Notation:
        return self.sides[position]


PLAIN = Notation()
