"""The periods of an incremental fit: which is the earlier, and the names by which readers know their files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from beam_features.errors import UsageError

SAVED_NAME = re.compile(r"(\d+|settings|columns|ready)-[0-9a-f]{32}\.json(\.gz)?")
"""The name of a file in a period's folder. Each has a fresh name, and never changes."""
ORDER_FILE = "_order.json"
"""Lies beside the periods, and lists them by their first commit."""


def periods_before(period: str, by_first_commit: Sequence[str]) -> list[str]:
    """The latest comes last. Two whole numbers, or two ISO dates or times, go by value, and any others by commit."""
    turns = {name: turn for turn, name in enumerate(by_first_commit)}

    def compare(one: str, other: str) -> int:
        for ours, theirs in zip(_values(one), _values(other), strict=True):
            if ours is None or theirs is None:
                continue
            if ours == theirs:
                problem = f'The periods "{one}" and "{other}" are the same, so its rows would count twice.'
                raise UsageError(f"{problem} Spell it in one way.", option="period")
            return -1 if ours < theirs else 1
        return turns.get(one, len(turns)) - turns.get(other, len(turns))

    earlier = [name for name in by_first_commit if name != period and compare(period, name) > 0]
    # Among mixed names `compare` is not transitive. So numbers, then times, are sorted within the places they hold.
    for kind in range(2):
        values = {name: value for name in earlier if (value := _values(name)[kind]) is not None}
        by_value = iter(sorted(values, key=values.__getitem__))
        earlier = [next(by_value) if name in values else name for name in earlier]
    return earlier


@lru_cache(maxsize=1 << 14)
def _values(text: str) -> tuple[Any, Any]:
    """As a number and as a time, or None. `20260131` is both."""
    number = int(text) if text.isdecimal() else None
    with suppress(ValueError):
        day = re.fullmatch(r"(\d{4})[-_.](\d\d?)(?:[-_.](\d\d?))?", text)
        time = datetime(int(day[1]), int(day[2]), int(day[3] or 1)) if day else datetime.fromisoformat(text)
        return number, time.replace(tzinfo=time.tzinfo or UTC)
    return number, None
