"""Numbers, shares and lists as the page writes them."""

import math
from collections.abc import Sequence

from beam_features.describing.description import number_text

_MOST_NAMED = 3
_GROUPED_FROM = 10_000
"""Smaller values have no comma, so that a year looks like one."""


def in_full(value: float, least_digits: int = 7) -> str:
    """A value of the data, which unlike a mean is not rounded."""
    if not (value and math.isfinite(value)):
        return f"{value + 0.0:g}"
    comma = "," if abs(value) >= _GROUPED_FROM else ""
    if float(value).is_integer() and abs(value) <= 2**53:
        return f"{value:{comma}.0f}"
    digits = min(math.floor(math.log10(abs(value))) + 3, 15)
    return f"{value:{comma}.{max(least_digits, digits)}g}"


def rounded(value: float, spread: float = 0.0) -> str:
    """A computed figure. It gets more digits where the values differ only in later ones, as latitudes do."""
    if abs(value) < 1e-6 * spread < math.inf:
        return "0"
    if 0 < spread < min(1, abs(value) / 100) and math.isfinite(value):
        return in_full(value, min(math.ceil(math.log10(abs(value)) - math.log10(spread)) + 2, 12))
    return number_text(round(value, 0) if abs(value) >= 1e5 else value, grouped=abs(value) >= _GROUPED_FROM)


def percent(share: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.9999 < share < 1:
        return "99.99%"
    return f"{round(100 * share, 1 if 0.01 <= share <= 0.99 else 2):g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(texts: Sequence[str], most: int = _MOST_NAMED) -> str:
    """As in `a, b, c and 4 more`."""
    named = [*texts[:most], f"{len(texts) - most:,} more"] if len(texts) > most else list(texts)
    return " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."
