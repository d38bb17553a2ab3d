"""What the page says, as the plain data that its scripts read. A `side` is a position in `Page.sides`, and a colour."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeAlias

NOTHING = "\N{EN DASH}"

Tick: TypeAlias = tuple[float, str]
"""How far along an axis it is, from 0 to 1, and its text."""


@dataclass(frozen=True)
class Bars:
    side: int
    counts: Sequence[int | None]
    """One for each label. None where it is not known."""
    total: int


@dataclass(frozen=True)
class Chart:
    """A histogram, or without `ticks` the most frequent values."""

    title: str
    labels: Sequence[str]
    series: Sequence[Bars]
    estimated: bool
    ticks: Sequence[Tick] | None = None
    tails: Sequence[int] = ()
    """The outer bars that stand for all that lies beyond the axis."""
    median: Tick | None = None


@dataclass(frozen=True)
class TrendLine:
    name: str | None
    shares: Sequence[float | None]
    """Its height in each period, from 0 to 1."""


@dataclass(frozen=True)
class Trend:
    title: str
    lines: Sequence[TrendLine]
    band: Sequence[tuple[float, float] | None]
    ticks: Sequence[Tick]
    texts: Sequence[str]
    """What is read out for each period."""


@dataclass(frozen=True)
class FigureTables:
    heads: Sequence[tuple[int | None, str]]
    """The side and the name of each column of figures."""
    groups: Sequence[Sequence[Sequence[str]]]
    """Small tables, whose rows start with a title."""

    @classmethod
    def of(cls, sides: Mapping[tuple[int | None, str], Sequence[Mapping[str, str]]]) -> "FigureTables":
        """Each side has the same number of groups, which hold its figures by title."""
        groups = []
        for group in zip(*sides.values(), strict=True):
            titles = dict.fromkeys(title for figures in group for title in figures)
            groups.append([[title, *(figures.get(title, NOTHING) for figures in group)] for title in titles])
        return cls(list(sides), list(filter(None, groups)))


@dataclass(frozen=True)
class Card:
    """A raw column, or the features of one transformer."""

    name: str
    kind: str
    figures: FigureTables
    charts: Sequence[Chart] = ()
    remarks: Sequence[str] = ()
    trends: Sequence[Trend] = ()
    features: Sequence[int] = ()
    """Those that are made from it, as positions in `Page.features`."""
    missing: float = 0.0
    drift: float | None = None
    keys: Sequence[str] = ()
    """The keys in the records, by which it can be found too."""


class Severity(IntEnum):
    PROBLEM = 0
    CHECK = 1
    NOTE = 2


@dataclass(frozen=True)
class Finding:
    level: Severity
    weight: float
    """It orders the findings of one level: the share of the data concerned, and more where data is absent."""
    subject: str
    text: str
    advice: str = ""
    card: int | None = None


@dataclass(frozen=True)
class BadCell:
    place: str
    value: str | None


@dataclass(frozen=True)
class BadRowGroup:
    column: str
    cause: str
    advice: str
    count: int
    examples: Sequence[BadCell]
    card: int | None = None


@dataclass(frozen=True)
class Accounts:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    trends: Sequence[Trend]


@dataclass(frozen=True, kw_only=True)
class Page:
    title: str
    against: str | None
    totals: Sequence[tuple[str, str]]
    notes: Sequence[str]
    findings: Sequence[Finding]
    warnings: Sequence[str]
    """Those that the run printed."""
    heading: str
    counted: str
    sides: Sequence[str]
    periods: Sequence[str]
    cards: Sequence[Card]
    features: Sequence[Card]
    accounts: Accounts
    bad_rows: Sequence[BadRowGroup]


@dataclass(frozen=True)
class Showing:
    """What the user asked to see, and what there is room for."""

    values: bool
    """Whether labels and examples from the data may show."""
    threshold: float
    most_values: int
    """How many of its values a column lists."""
