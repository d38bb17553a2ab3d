"""Dates and times to numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from beam_features import ops
from beam_features.errors import require
from beam_features.kinds import TIME, PairOf, Times
from beam_features.ops import Moment, Value
from beam_features.ops.calendar import DAY, date_of, first_day
from beam_features.transformers.block import Block, Floats
from beam_features.transformers.contract import Transformer
from beam_features.transformers.time_zones import check_zone, in_utc, in_utc_ops, on_wall_clock, on_wall_clock_ops

CyclicPart = Literal["month", "day", "day_of_year", "weekday", "hour", "minute"]
_MICROS = {"seconds": 1_000_000, "minutes": 60_000_000, "hours": 3_600_000_000, "days": DAY, "weeks": 7 * DAY}


@dataclass(frozen=True)
class DateParts(Transformer[None]):
    """Give the parts of a date or a time, as columns `NAME_PART`.

    Months and days count from 1, and weekdays from 0 for Monday. A missing value gives no features.

    >>> spec = FeatureSpec().optional("at", DateParts(parts=["day", "weekday", "hour"], time_zone="Asia/Tokyo"))
    >>> rows = [{"at": "2024-02-28T20:00:00Z"}]
    >>> spec.fit(rows).transform(rows).to_pydict()
    {'at_day': [29.0], 'at_weekday': [3.0], 'at_hour': [5.0]}
    """

    parts: Sequence[Literal["year", CyclicPart]] = ("year", "month", "day", "weekday", "hour")
    """The parts to give as they are."""
    cyclic: Sequence[CyclicPart] = ()
    """The parts to give as a point on a circle, `NAME_PART_sin` and `NAME_PART_cos`. The first value has angle 0."""
    time_zone: str = "UTC"
    """A time that has an offset is moved to this zone. One without is taken as it stands."""

    takes = TIME

    def validate(self) -> None:
        require(self.parts or self.cyclic, "give a part, in parts or in cyclic.", option="parts")
        require(len(set(self.parts)) == len(self.parts), "a part must not repeat.", option="parts")
        require(len(set(self.cyclic)) == len(self.cyclic), "a part must not repeat.", option="cyclic")
        check_zone(self.time_zone)

    def describe(self, state: None) -> Floats:
        return Floats([*self.parts, *(f"{part}_{side}" for part in self.cyclic for side in ("sin", "cos"))])

    def apply(self, column: Times, state: None) -> Block:
        written = ~column.missing
        columns = self._columns(on_wall_clock(column, self.time_zone)[written])
        return Block.dense(np.stack(columns, axis=1), written)

    def ops(self, column: Moment, state: None) -> list[Value]:
        columns = self._columns(on_wall_clock_ops(column, self.time_zone))
        return [ops.where(column.missing, math.nan, values) for values in columns]

    def _columns(self, micros: Any) -> list[Any]:
        """The columns as arrays or as ops, whichever the times are."""
        places = _places_in_cycles(micros, {*self.parts, *self.cyclic})
        columns = [places[part].elapsed + places[part].first for part in self.parts]
        for part in self.cyclic:
            angles = places[part].elapsed * (math.tau / places[part].period)
            columns += [ops.sin(angles), ops.cos(angles)]
        return columns


class _PlaceInCycle(NamedTuple):
    elapsed: Value
    """How many of the unit have passed in its cycle."""
    period: Value | int
    """How many the cycle has. Years have no cycle, so for them it is 0."""
    first: int
    """The number that people give to the first."""


def _places_in_cycles(micros: Value, parts: set[str]) -> dict[str, _PlaceInCycle]:
    places = {}
    days = micros // DAY
    if "minute" in parts:
        places["minute"] = _PlaceInCycle(micros // _MICROS["minutes"] % 60, period=60, first=0)
    if "hour" in parts:
        places["hour"] = _PlaceInCycle(micros // _MICROS["hours"] % 24, period=24, first=0)
    if "weekday" in parts:
        places["weekday"] = _PlaceInCycle((days + 3) % 7, period=7, first=0)  # 1970 began on a Thursday.
    if parts <= places.keys():
        return places
    year, month, day = date_of(days)
    places["year"] = _PlaceInCycle(year, period=0, first=0)
    places["month"] = _PlaceInCycle(month - 1, period=12, first=1)
    if "day" in parts:
        places["day"] = _PlaceInCycle(day - 1, period=first_day(year, month + 1) - (days - day + 1), first=1)
    if "day_of_year" in parts:
        start = first_day(year, 1)
        places["day_of_year"] = _PlaceInCycle(days - start, period=first_day(year, 13) - start, first=1)
    return places


@dataclass(frozen=True)
class TimeDifference(Transformer[None]):
    """Give the time that passes from the first of two columns to the second.

    A row that misses either gives no feature.

    >>> spec = FeatureSpec().optional(["ordered", "shipped"], TimeDifference("wait", unit="days"))
    >>> rows = [{"ordered": "2024-02-28", "shipped": "2024-03-01 12:00"}]
    >>> spec.fit(rows).transform(rows).to_pydict()
    {'wait': [2.5]}
    """

    unit: Literal["seconds", "minutes", "hours", "days", "weeks"] = "seconds"
    """A day has 24 hours."""
    time_zone: str = "UTC"
    """The zone of the times that have no offset."""

    takes = PairOf(TIME, TIME)

    def validate(self) -> None:
        check_zone(self.time_zone)

    def apply(self, column: tuple[Times, Times], state: None) -> Block:
        start = in_utc(column[0], self.time_zone)
        end = in_utc(column[1], self.time_zone)
        return Block.scalar(np.where(column[0].missing, np.nan, (end - start) / _MICROS[self.unit]))

    def ops(self, column: tuple[Moment, Moment], state: None) -> Value:
        start, end = (in_utc_ops(time, self.time_zone) for time in column)
        return ops.where(column[0].missing, math.nan, (end - start) / _MICROS[self.unit])
