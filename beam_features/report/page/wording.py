"""Numbers, shares and lists as the page writes them."""

import math
from collections.abc import Sequence

_MOST_NAMED = 3


def in_full(value: float, least_digits: int = 7) -> str:
    """A value of the data, which unlike a mean is not rounded. Up to 9999 it has no comma, as suits a year."""
    if not (value and math.isfinite(value)):
        return f"{value + 0.0:g}"
    comma = "," if abs(value) >= 10_000 else ""
    if float(value).is_integer() and abs(value) <= 2**53:
        return f"{value:{comma}.0f}"
    digits = min(math.floor(math.log10(abs(value))) + 3, 15)
    return f"{value:{comma}.{max(least_digits, digits)}g}"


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
