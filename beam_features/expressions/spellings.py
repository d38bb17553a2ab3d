"""The names that a text may call, and the terms that each stands for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from beam_features.errors import suggest
from beam_features.expressions import patterns, time_formats
from beam_features.expressions.signatures import OF_A_DOUBLE, OF_AN_ANGLE
from beam_features.expressions.tree import FunctionCall, LiteralValue, Place, Term
from beam_features.quoting import shown

SPACES = " \xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
"""What `trim` removes: Unicode's spaces, but no tabs or line ends."""
LONGEST_TEXT = 2**32 - 1

_PART_ALIASES = {
    "year": "y yr yrs",
    "month": "mon mons",
    "week": "w weekofyear",
    "day": "d dayofmonth",
    "hour": "h hr hrs",
    "minute": "m min mins",
    "second": "s sec secs",
    "millisecond": "ms msec msecs",
    "microsecond": "us usec usecs",
    "dow": "dayofweek weekday",
    "doy": "dayofyear",
}
_PARTS = {alias: part for part, aliases in _PART_ALIASES.items() for alias in aliases.split()}
_PARTS |= {f"{unit}s": unit for unit in time_formats.UNITS}
_AGGREGATES = ("sum", "avg", "mean", "min", "max", "count", "median", "stddev", "first", "last", "row_number", "rank")


@dataclass(frozen=True)
class Site:
    """Makes the terms that stand for one place in the text."""

    place: Place

    def call(self, function: str, *arguments: "Term | int | float | str | None") -> FunctionCall:
        terms = (
            LiteralValue(value, self.place) if isinstance(value, int | float | str | None) else value
            for value in arguments
        )
        return FunctionCall(function, tuple(terms), self.place)


@dataclass(frozen=True)
class _Spelling:
    fewest: int
    most: int | None
    lowered: Callable[..., Term]
    """Takes a `Site` and the arguments."""


def called(name: str, arguments: list[Term], site: Site) -> Term:
    """The term for a call as it was written. Raises ValueError for a mistake."""
    spelling = SPELLINGS.get(name.lower())
    if spelling is None:
        if name.lower() in _AGGREGATES:
            raise ValueError(
                f"{name} looks at many rows, but an expression sees only one. Within a row, use least or greatest"
            )
        raise ValueError(f"{shown(name)} is not a known function.{suggest(name, SPELLINGS)}")
    if spelling.most is None and len(arguments) < spelling.fewest:
        raise ValueError(f"{name} needs an argument")
    if spelling.most is not None and not spelling.fewest <= len(arguments) <= spelling.most:
        count = spelling.most if spelling.fewest == spelling.most else f"{spelling.fewest} to {spelling.most}"
        raise ValueError(f"{name} takes {count} {'argument' if count == 1 else 'arguments'}, not {len(arguments)}")
    return spelling.lowered(site, *arguments)


def like(site: Site, text: Term, pattern: Term, escape: Term | None, ignore_case: bool) -> Term:
    written = _text(pattern, "the pattern of LIKE")
    mark = "" if escape is None else _text(escape, "the escape of LIKE")
    if len(mark) > 1:
        raise ValueError("the escape of LIKE must be one character")
    if ignore_case:
        text = site.call("lower", text)
        written = patterns.lowered(written)
    return site.call("regexp_matches", text, patterns.of_like(written, mark))


def among(site: Site, value: Term, members: list[Term]) -> Term:
    if all(isinstance(member, LiteralValue) for member in members):
        return site.call("in", value, *members)
    return site.call("or", *(site.call("equal", value, member) for member in members))


def _text(term: Term, what: str) -> str:
    if not (isinstance(term, LiteralValue) and isinstance(term.value, str)):
        raise ValueError(f"{what} must be a literal: text in single quotes")
    return term.value


def _plain(function: str, fewest: int, most: int | None, *defaults: int | str) -> _Spelling:
    """`defaults` are those of the last arguments."""

    def lowered(site: Site, *arguments: Term) -> Term:
        return site.call(function, *arguments, *defaults[len(arguments) - fewest :])

    return _Spelling(fewest, most, lowered)


def _log(site: Site, first: Term, second: Term | None = None) -> Term:
    if second is None:
        return site.call("log10", first)
    return site.call("divide", site.call("log10", second), site.call("log10", first))


def _with_options(pattern: Term, options: Term | None, allowed: str = "cils") -> str:
    written = _text(pattern, "a pattern")
    letters = "" if options is None else _text(options, "the options of a pattern")
    if not set(letters) <= set(allowed):
        raise ValueError(f"the options of this pattern are {', '.join(allowed)}, not {shown(letters)}")
    if "l" in letters:
        written = patterns.escaped(written)
    flags = "i" if letters.rfind("i") > letters.rfind("c") else ""  # The later of the two wins.
    if "s" in letters:
        flags += "s"
    return f"(?{flags}){written}" if flags else written


def _of_pattern(function: str, site: Site, text: Term, pattern: Term, options: Term | None = None) -> Term:
    return site.call(function, text, _with_options(pattern, options))


def _full_match(site: Site, text: Term, pattern: Term, options: Term | None = None) -> Term:
    written = _with_options(pattern, options)
    patterns.check_pattern(written)
    return site.call("regexp_matches", text, f"^(?:{written})$")


def _extract(
    function: str, site: Site, text: Term, pattern: Term, group: Term | int = 0, options: Term | None = None
) -> Term:
    return site.call(function, text, _with_options(pattern, options), group)


def _replace(site: Site, text: Term, pattern: Term, replacement: Term, options: Term | None = None) -> Term:
    written = _with_options(pattern, options, "cgils")
    everywhere = options is not None and "g" in _text(options, "the options")
    return site.call("regexp_replace_all" if everywhere else "regexp_replace", text, written, replacement)


def _part_name(part: Term) -> str:
    name = _text(part, "the part of a date").lower()
    return _PARTS.get(name, name)


def _date_part(site: Site, part: Term, time: Term) -> Term:
    name = _part_name(part)
    return site.call("epoch", time) if name == "epoch" else site.call("date_part", name, time)


def _named_part(part: str, site: Site, time: Term) -> Term:
    return site.call("date_part", _PARTS.get(part, part), time)


_UNARY = (*OF_A_DOUBLE, *OF_AN_ANGLE, "abs", "sign", "trunc", "lower", "upper", "nfc_normalize", "length")
_PART_FUNCTIONS = (*time_formats.UNITS, "isoyear", "isodow", "dayofweek", "weekday", "dayofyear", "dayofmonth")

SPELLINGS: dict[str, _Spelling] = {
    **{name: _plain(name, 1, 1) for name in (*_UNARY, "to_timestamp", "epoch")},
    **{name: _plain(name, 2, 2) for name in ("pow", "atan2", "string_split", "list_contains")},
    **{name: _plain(name, 2, 2) for name in ("strptime", "try_strptime")},
    **{name: _plain(name, 1, None) for name in ("coalesce", "least", "greatest", "concat", "hash_fraction")},
    **{name: _plain(name, 1, 2, SPACES) for name in ("trim", "ltrim", "rtrim")},
    **{name: _Spelling(1, 1, partial(_named_part, name)) for name in (*_PART_FUNCTIONS, "weekofyear")},
    "mod": _plain("modulo", 2, 2),
    "round": _plain("round", 1, 2, 0),
    "log": _Spelling(1, 2, _log),
    "pi": _Spelling(0, 0, lambda site: LiteralValue(math.pi, site.place)),
    "degrees": _Spelling(1, 1, lambda site, angle: site.call("multiply", angle, 180 / math.pi)),
    "radians": _Spelling(1, 1, lambda site, angle: site.call("multiply", angle, math.pi / 180)),
    "if": _plain("case", 3, 3),
    "ifnull": _plain("coalesce", 2, 2),
    "nullif": _Spelling(2, 2, lambda site, a, b: site.call("case", site.call("equal", a, b), None, a)),
    "substring": _plain("substring", 2, 3, LONGEST_TEXT),
    "replace": _plain("replace", 3, 3),
    "regexp_matches": _Spelling(2, 3, partial(_of_pattern, "regexp_matches")),
    "regexp_full_match": _Spelling(2, 3, _full_match),
    "regexp_extract": _Spelling(2, 4, partial(_extract, "regexp_extract")),
    "regexp_extract_all": _Spelling(2, 4, partial(_extract, "regexp_extract_all")),
    "regexp_replace": _Spelling(3, 4, _replace),
    "string_split_regex": _Spelling(2, 3, partial(_of_pattern, "regexp_split")),
    "list_value": _plain("list", 0, None),
    "array_length": _plain("list_length", 1, 1),
    "list_extract": _plain("index", 2, 2),
    "list_slice": _plain("slice", 3, 3),
    "date_part": _Spelling(2, 2, _date_part),
    "date_diff": _Spelling(3, 3, lambda site, part, start, end: site.call("date_diff", _part_name(part), start, end)),
}
ALIASES = {
    "ceil": "ceiling",
    "pow": "power",
    "lower": "lcase",
    "upper": "ucase",
    "length": "len char_length character_length",
    "substring": "substr",
    "string_split": "str_split split string_to_array",
    "string_split_regex": "str_split_regex regexp_split_to_array",
    "list_extract": "list_element array_extract",
    "list_slice": "array_slice",
    "list_contains": "list_has array_contains array_has",
    "date_part": "datepart",
    "date_diff": "datediff",
}
SPELLINGS |= {alias: SPELLINGS[name] for name, aliases in ALIASES.items() for alias in aliases.split()}
