"""Times from text."""

import re
from collections.abc import Mapping

from beam_features import ops
from beam_features.expressions.patterns import capturing
from beam_features.expressions.time_formats import DEFAULT_PARTS
from beam_features.kinds.calendar import MONTH_NAMES
from beam_features.ops import Nullable, Value
from beam_features.ops.calendar import SECOND, Date, is_date, micros_of, outside_years
from beam_features.ops.texts import ascii_lower, matches, parsed_int, rewrite, substring


def groups_of(text: Value, pattern: str) -> tuple[dict[str, Value], Value]:
    """What each group holds, and whether the whole text matches. Every group must have a name."""
    found = matches(text, pattern)
    subject = ops.where(found, text, "")
    names = re.findall(r"(?<!\\)\(\?P<(\w+)>", pattern)
    forms = {name: f"^(?:{capturing(pattern, number)})$" for number, name in enumerate(names, 1)}
    return {name: rewrite(subject, form, r"\1") for name, form in forms.items()}, found


def number_in(digits: Value) -> Value:
    """0 if there are none."""
    return parsed_int(ops.join("0", digits))


def micros_in(decimals: Value) -> Value:
    return parsed_int(substring(ops.join(decimals, "000000"), ops.constant(0), ops.constant(6)))


def month_named(name: Value, names: Mapping[str, int]) -> Value:
    """0 for any other text."""
    month = ops.constant(0)
    for number in range(1, 13):
        month = ops.where(ops.among(name, (one for one in names if names[one] == number)), number, month)
    return month


def read_time(text: Value, pattern: str, hours: range) -> Nullable:
    """Microseconds, in UTC where the text has an offset. A text that is no time is missing."""
    groups, valid = groups_of(text, pattern)

    def part(name: str) -> Value:
        return number_in(groups[name]) if name in groups else ops.constant(DEFAULT_PARTS.get(name, 0))

    year = (part("short_year") - 69) % 100 + 1969 if "short_year" in groups else part("year")
    month = part("month")
    if "month_name" in groups:
        names = {name[:size]: number for number, name in enumerate(MONTH_NAMES, 1) for size in (3, 9)}
        month = month_named(ascii_lower(groups["month_name"]), names)
    date = Date(year, month, part("day"))
    hour, minute, second = map(part, ("hour", "minute", "second"))
    valid &= is_date(date) & (hour >= hours.start) & (hour < hours.stop) & (minute < 60) & (second < 60)
    if "half" in groups:
        valid &= hour <= 12
        hour = hour % 12 + ops.where(ops.among(groups["half"], "pP"), 12, 0)
    micros = micros_of(date, hour, minute, second)
    if "fraction" in groups:
        micros += micros_in(groups["fraction"])
    if "sign" in groups:
        offset = (part("zone_hours") * 60 + part("zone_minutes")) * 60 * SECOND
        micros -= ops.where(groups["sign"] == "-", -offset, offset)
    return Nullable(micros, ~valid | outside_years(micros))
