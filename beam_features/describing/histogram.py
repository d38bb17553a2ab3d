"""Bars of one width, with round edges, for people to look at."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from beam_features.offsets import Numbers, offsets_of
from beam_features.summaries.quantiles import Quantiles

_MOST_BARS = 40
_MOST_SINGLE_BARS = 60
"""So many values in even steps get a bar each, as the minutes of an hour do."""
_TAIL = 0.01
_LONG_TAIL = 2
"""A tail is cut off if it is this many times as long as all that lies between the tails."""
_MOST_DECIMALS = 6
_USUAL = 0.9
"""Where this share of the values is in even steps, as durations often are in whole minutes, the bars follow them."""
_FEWEST_USUAL = 8
_DAY = 86_400
_DURATIONS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, _DAY, 2 * _DAY, 7 * _DAY, 14 * _DAY, 28 * _DAY)
_LONG_DURATIONS = (91 * _DAY, 182 * _DAY)
_YEAR = 365 * _DAY


@dataclass(frozen=True)
class Histogram:
    edges: tuple[float, ...]
    """Bar `i` holds the values from `edges[i]` up to, but without, `edges[i + 1]`."""
    counts: tuple[int, ...]
    below: int
    above: int
    """With `below`, the values of long tails, which lie in no bar."""
    single_values: bool
    """Whether each bar holds only the value at its left edge."""


def histograms(columns: Sequence[Quantiles], *, of_times: bool = False) -> list[Histogram]:
    """One for each column, all with the same edges. At least one column must have values."""
    filled = [column for column in columns if column.count]
    spans = np.array([_span(column) for column in filled])
    low = float(spans[:, 0].min())
    high = float(spans[:, 1].max())
    values = np.unique(np.concatenate([column.values for column in filled]))
    step = _step_of(values[(low <= values) & (values <= high)])
    single_values = low == high or (step is not None and _exact(high) - _exact(low) < _MOST_SINGLE_BARS * step)
    if single_values:
        edges = _edges(_exact(low), high, step or abs(_exact(low)) or Decimal(1))
    else:
        usual = np.unique(np.concatenate([_usual_values(column) for column in filled]))
        edges = _round_edges(low, high, _step_of(usual) if len(usual) >= _FEWEST_USUAL else step, of_times)
    found = []
    for column in columns:
        before = offsets_of(column.weights)[column.values.searchsorted(edges)]
        counts = tuple(np.diff(before).tolist())
        above = column.count - int(before[-1])
        found.append(Histogram(tuple(edges.tolist()), counts, int(before[0]), above, single_values))
    return found


def _span(column: Quantiles) -> tuple[float, float]:
    tail = int(column.count * _TAIL)
    least, low, high, greatest = column.at_ranks([0, tail, column.count - 1 - tail, column.count]).tolist()
    reach = _LONG_TAIL * (high - low)
    if not reach:
        return least, greatest
    return low if low - least > reach else least, high if greatest - high > reach else greatest


def _usual_values(column: Quantiles) -> Numbers:
    order = np.argsort(-column.weights, kind="stable")
    return column.values[order[: np.cumsum(column.weights[order]).searchsorted(_USUAL * column.count) + 1]]


def _step_of(values: Numbers) -> Decimal | None:
    """The step between the possible values, such as 1, 0.25 or 60. Bars must span whole steps to be even."""
    for decimals in range(_MOST_DECIMALS + 1):
        if float(np.abs(values).max()) * 10**decimals >= 2**53:
            break
        ticks = np.round(values * 10**decimals)
        if (ticks / 10**decimals == values).all():
            step = int(np.gcd.reduce(np.diff(ticks).astype(np.int64))) if len(values) > 1 else 1
            # Two or three values have a common step by chance.
            is_chance = len(values) <= 3 and ticks[-1] - ticks[0] < _MOST_SINGLE_BARS
            return Decimal(1 if is_chance else step).scaleb(-decimals)
    return None


def _exact(number: float) -> Decimal:
    """Decimals keep an edge such as 0.3 equal to the value that is written so."""
    return Decimal(repr(number))


def _round_edges(low: float, high: float, step: Decimal | None, of_times: bool) -> Numbers:
    first = _exact(low)
    span = _exact(high) - first
    wide_enough = (width for width in _widths(span, step, of_times) if span / width < _MOST_BARS)
    width = next(width for width in wide_enough if step is None or _divides(step, width))
    # Values from 1 to 100 would leave the two outer bars part empty if those began at 0 and at 100.
    if step is None or not _divides(width, span + step):
        first = (first / width).to_integral_value("ROUND_FLOOR") * width
    return _edges(first, high, width)


def _divides(part: Decimal, whole: Decimal) -> bool:
    return whole / part == (whole / part).to_integral_value()


def _edges(first: Decimal, high: float, width: Decimal) -> Numbers:
    bars = int((_exact(high) - first) / width) + 1
    edges = np.array([float(first + number * width) for number in range(bars + 1)])
    edges[-1] = max(edges[-1], math.nextafter(high, math.inf))
    return edges


def _widths(span: Decimal, step: Decimal | None, of_times: bool) -> Iterator[Decimal]:
    """Round ones, rising without end."""
    unit = Decimal(1).scaleb(span.adjusted() - 2)
    if of_times and span >= _MOST_BARS and _divides(step or Decimal(1), Decimal(_DAY)):
        yield from map(Decimal, (*_DURATIONS, *_LONG_DURATIONS))
        unit = Decimal(_YEAR)
    elif step and (step * 10**_MOST_DECIMALS).normalize().as_tuple().digits not in ((1,), (2,), (5,), (2, 5)):
        unit = step
    elif step:
        unit = max(unit, Decimal(1).scaleb(step.adjusted()))
    for power in itertools.count():
        yield from (unit.scaleb(power) * factor for factor in (1, 2, 5))
