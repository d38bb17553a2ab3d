"""What the English words of a column's name say about its values."""

import re

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_NO_NAME = re.compile(r"column_1|Unnamed: \d+(?:\.\d+)?|__index_level_\d+__|_c0|\.\.\.1")
"""What this package, pandas, Arrow, Spark and readr call the unnamed column of a data frame's index."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ROW_NUMBERS = _words("index idx row rowid rownum rownumber rowno rownames rowindex obs sno slno srno")
_IDS = _words("id identifier uuid guid key code zip zipcode postcode postal fips tract sku isbn ean upc phone no nr")
_GROUPS = _words(
    "account beat borough brand campaign category channel city class cluster country county cust customer department"
    " dept district ethnicity gender group individual item merchant mode movie number occupation order patient person"
    " plan precinct product province race region row season segment session sex shop site state station status store"
    " subject type user vendor ward zone"
)
_TRAITS = _words("occupation ethnicity nationality religion marital")
"""Groups wherever they stand, as in `occupation_husb`."""
_AREAS = _words("community census postal")
_MEASURES = _words("n num count total sum per avg mean min max of to since")
_MOMENTS = _words("time timestamp ts datetime date dt at epoch unix unixtime utc created updated modified dob")
_PERIODS = _words("year yr quarter month week day hour minute second age time period")
_CALENDAR = {"quarter": 4, "month": 12, "mnth": 12, "hour": 24, "hr": 24, "weekday": 7, "dow": 7, "day": 7}
"""The highest number of each. A day is a weekday only if it stays within that."""


class NameHints:
    def __init__(self, name: str | None) -> None:
        """None is for a file without a header."""
        self.is_unnamed = bool(name and _NO_NAME.fullmatch(name))
        self._words = [word.lower() for word in _WORD.findall(name or "")]
        self._last = self._words[-1] if self._words else ""

    def _has(self, words: frozenset[str]) -> bool:
        return not words.isdisjoint(self._words)

    @property
    def says_row_number(self) -> bool:
        return self.is_unnamed or "".join(self._words) in _ROW_NUMBERS

    @property
    def says_id(self) -> bool:
        """As `shop_id`, `shopid`, `id_shop` and `itemIds` do, but not `paid`."""
        if self._words[:1] == ["id"] or self._last == "ids":
            return True
        is_glued = self._last.endswith("id") and self._last[:-2] in _GROUPS
        # Alone or after a verb, "no" is an answer.
        return is_glued or (self._last in _IDS and (self._last != "no" or self._has(_GROUPS)))

    @property
    def says_group(self) -> bool:
        """As `payment_type` and `community_area` do, but not `sales_per_store` or `living_area`."""
        is_group = self._last in _GROUPS or self._has(_TRAITS) or (self._last == "area" and self._has(_AREAS))
        return is_group and not self._has(_MEASURES)

    @property
    def says_thing(self) -> bool:
        """As `shop` and `shop_id` do. A `sample_number` may only count."""
        return self.says_id or (self.says_group and self._last != "number")

    @property
    def says_items(self) -> bool:
        """Whether the name suits the items of a list."""
        return self.says_id or self.says_group or self._last.removesuffix("s") in _GROUPS | _IDS | {"tag", "token"}

    @property
    def says_moment(self) -> bool:
        return self._has(_MOMENTS)

    @property
    def says_period(self) -> bool:
        return any(word.removesuffix("s") in _PERIODS for word in self._words)

    @property
    def says_version(self) -> bool:
        return self._last in ("version", "ver", "build", "firmware")

    @property
    def calendar_limit(self) -> int | None:
        """The highest number of the part of a date that the name stands for."""
        joined = "".join(self._words)
        part = "weekday" if joined.endswith("dayofweek") else "hour" if joined.endswith("hourofday") else self._last
        return None if "per" in self._words else _CALENDAR.get(part)
