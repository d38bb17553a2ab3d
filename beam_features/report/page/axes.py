"""The round values that an axis is marked with."""

import math
from collections.abc import Iterator

import numpy as np

from beam_features.report.page.wording import in_full

_MOST_TICKS = 7
_ROOM = 34
"""The characters that the ticks of one axis may have together, on a phone."""
_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
_CALENDAR = {"s": (1, 5, 15), "m": (1, 5, 15), "h": (1, 3, 6, 12), "D": (1, 2, 7, 14), "M": (1, 2, 3, 6)}
_YEARS = (1, 2, 5, 10, 20, 50, 100, 500, 2000)
_ORIGINS = {"D": 3, "Y": 1970}
"""Weeks start on Mondays, and decades in years that end in 0."""


def ticks_of(
    low: float, high: float, *, of_times: bool = False, least_step: float = 0.0, most: int = _MOST_TICKS
) -> list[tuple[float, str]]:
    """As many values from low to high as fit, each with its text. Times are seconds since 1970."""
    choices = _time_ticks(low, high, least_step) if of_times else _number_ticks(low, high, least_step)
    return next((ticks for ticks in choices if len(ticks) <= most and sum(len(t) for _, t in ticks) <= _ROOM), [])


def _number_ticks(low: float, high: float, least_step: float) -> Iterator[list[tuple[float, str]]]:
    # Finer steps would be lost in the digits that are shown.
    least = max(high / _MOST_TICKS - low / _MOST_TICKS, least_step, max(abs(low), abs(high), 1e-280) * 1e-11)
    for power in range(math.floor(math.log10(least)), 308):
        for step in (float(f"{digit}e{power}") for digit in (1, 2, 5)):
            if step >= least * (1 - 1e-9):
                numbers = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
                values = [float(f"{number * step:.14g}") for number in numbers]
                yield [(value, _short(value, step)) for value in values]


def _short(value: float, step: float) -> str:
    for size, suffix in _UNITS:
        if size <= abs(value) < 1000 * size and max(abs(value), 2 * step) >= 10_000 and step >= size / 100:
            return f"{value / size:.5g}{suffix}"
    return in_full(value, 13)


def _time_ticks(low: float, high: float, least_step: float) -> Iterator[list[tuple[float, str]]]:
    ends = np.array([math.ceil(low) - 1, math.floor(high)], "M8[s]")
    for unit, steps in (_CALENDAR | {"Y": _YEARS}).items():
        before, last = ends.astype(f"M8[{unit}]").astype(np.int64) + _ORIGINS.get(unit, 0)
        for step in steps:
            numbers = range(before // step + 1, last // step + 1)
            if len(numbers) <= _MOST_TICKS and (unit not in "smh" or least_step < 86_400):
                times = (np.array(numbers, np.int64) * step - _ORIGINS.get(unit, 0)).astype(f"M8[{unit}]")
                yield [(float(time.astype("M8[s]").astype(np.int64)), _short_time(time, unit)) for time in times]


def _short_time(time: np.datetime64, unit: str) -> str:
    day, _, clock = str(time.astype("M8[m]") if unit == "h" else time).partition("T")
    return clock if clock.strip("0:") else day
