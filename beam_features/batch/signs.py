"""What a column's cells show about their notation. Signs of any cells merge by `|`."""

import enum
import operator
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.kinds.contract import Cells
from beam_features.kinds.json_text import parse_collection
from beam_features.kinds.label_styles import WHOLE, ZERO_FRACTION
from beam_features.kinds.labels import TEXT, VERBATIM
from beam_features.kinds.lists import Lists, OneOrMany
from beam_features.kinds.notation import Notation
from beam_features.kinds.numbers import MISSING_WORDS
from beam_features.kinds.raw import holds_any, is_list, is_text, plain_array
from beam_features.offsets import Indices


class Sign(enum.Flag):
    NONE = 0
    PRESENT = enum.auto()
    """The column exists."""
    VALUE = enum.auto()
    STRING = enum.auto()
    """Some value is held as text, so that marks could matter."""

    POINT = enum.auto()
    COMMA = enum.auto()
    """A cell that can be read with this decimal mark only."""
    GROUPING_POINT = enum.auto()
    GROUPING_COMMA = enum.auto()
    """The mark stands between thousands, as the point does in 1.234,5 or 1.234.567."""
    EITHER_POINT = enum.auto()
    EITHER_COMMA = enum.auto()
    """The mark may be of either kind, as in 1.234 and 1,234."""
    SPACE = enum.auto()
    APOSTROPHE = enum.auto()
    NO_NUMBER = enum.auto()

    DAY_FIRST = enum.auto()
    MONTH_FIRST = enum.auto()
    EITHER_ORDER = enum.auto()
    YEAR_MAY_LEAD = enum.auto()
    """As in 24-01-31."""
    YEAR_LAST = enum.auto()
    """A date that cannot have its year first."""

    # What the file's other columns show, where that may confirm this column's notation.
    POINT_BESIDE = enum.auto()
    COMMA_BESIDE = enum.auto()
    DAY_FIRST_BESIDE = enum.auto()
    MONTH_FIRST_BESIDE = enum.auto()

    LIST = enum.auto()
    NO_LIST = enum.auto()

    NUMBER_LABEL = enum.auto()
    TRUTH_LABEL = enum.auto()
    WORD_LABEL = enum.auto()
    RESPELLED_LABEL = enum.auto()
    """As 3.0 or True, whose label depends on whether the column also holds words."""

    # Of a column that is read as numbers.
    ZERO = enum.auto()
    ONE = enum.auto()
    MEASUREMENT = enum.auto()
    """Any other number."""
    FALSE_WORD = enum.auto()
    TRUE_WORD = enum.auto()


_SPACES = "\xa0\u202f\u2009"
_GROUPS = r"[1-9]\d{0,2}"
_MARKED = rf"^[+-]?\d*[.,'’ {_SPACES}][\d.,'’ {_SPACES}]*\d$"
_EITHER = rf"^[+-]?{_GROUPS}[.,]\d{{3}}$"
_NUMBERLIKE = rf"(?i)^[\d.,'’ {_SPACES}+−e-]*$|^[+-]?inf(?:inity)?$"
_DECIMAL = {
    sign: rf"^[+-]?(?:(?:\d*|\d{{1,3}}(?:[{other}'’ {_SPACES}]\d{{3}})+)[{mark}]\d+"
    rf"|{_GROUPS}(?:[{other}]\d{{3}}){{2,}})$"
    for sign, mark, other in ((Sign.POINT, ".", ","), (Sign.COMMA, ",", "."))
}
_GROUPED = {
    Sign.GROUPING_POINT: rf"{_GROUPS}(?:\.\d{{3}})+",
    Sign.GROUPING_COMMA: rf"{_GROUPS}(?:,\d{{3}})+",
    # 555 123 456 alone may be a telephone number, so a plain space needs a shorter first group or a fraction.
    Sign.SPACE: rf"{_GROUPS}(?:[{_SPACES}]\d{{3}})+|[1-9]\d?(?: \d{{3}})+|[1-9]\d\d(?: \d{{3}})+[.,]\d+",
    Sign.APOSTROPHE: rf"{_GROUPS}(?:['’]\d{{3}})+",
}
_DATE = r"^(?:[A-Za-z]+,? )?(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)[-/.] ?(?P<last>\d{4}|\d\d)(?:$|[ T,])"
_MISSING = "(?i)^(?:" + "|".join(map(re.escape, sorted(filter(str.isascii, MISSING_WORDS)))) + ")$"
_NUMBER_LABEL = rb"^%b(?:\.[0-9]*[1-9]|%b)?$" % (WHOLE, ZERO_FRACTION)
_TRUTH_LABEL = rb"(?i)^(?:true|false)$"
_RESPELLED_LABEL = rb"^%b%b$|^[A-Z]" % (WHOLE, ZERO_FRACTION)
_LABEL_OR_MISSING = re.compile(b"|".join([_NUMBER_LABEL, _TRUTH_LABEL[4:], _MISSING[4:].encode()]), re.IGNORECASE)
_FEW = 20
_MOST_IN_PYTHON = 250
"""Arrow compiles a pattern anew for each search, which takes longer than Python needs for this many texts."""


def joined(signs: Iterable[Sign]) -> Sign:
    return reduce(operator.or_, signs, Sign.NONE)


def items_of(cells: Cells) -> Cells:
    """The single values of a column, and the items of its lists in their place."""
    if isinstance(cells, list):
        return list(chain.from_iterable(value if isinstance(value, list | tuple) else (value,) for value in cells))
    array = plain_array(cells)
    while is_list(array.type):
        array = plain_array(array.flatten())
    return array


def texts_of(cells: Cells) -> pa.Array:
    """The values that are held as text, also within lists, as an Arrow array of strings."""
    items = items_of(cells)
    if isinstance(items, list):
        items = [item for item in items if isinstance(item, str | bytes)]
    elif not is_text(items.type):
        return pa.nulls(0, pa.string())
    return TEXT.read(items).values.drop_null()


def mark_signs(columns: Sequence[pa.Array]) -> list[Sign]:
    """What each column shows of its marks. All are searched together, so a wide file costs no more than a long one."""
    columns = [texts if holds_any(texts, b".,' \xc2\xe2") else texts[:0] for texts in columns]
    is_small = sum(map(len, columns)) <= _MOST_IN_PYTHON
    found = _FewTexts.of(columns) if is_small else _ManyTexts.of(columns)
    marked = found.keep(_MARKED)
    signs = [Sign.NONE] * len(columns)
    if not marked.columns():
        return signs
    either = marked.keep(_EITHER)
    telling = marked.keep(_EITHER, False)
    showing = {
        Sign.NO_NUMBER: found.keep(_NUMBERLIKE, False).keep(_MISSING, False),
        Sign.EITHER_POINT: either.keep(r"\."),
        Sign.EITHER_COMMA: either.keep(","),
        **{sign: telling.keep(pattern) for sign, pattern in _DECIMAL.items()},
        **{sign: telling.keep(rf"^[+-]?(?:{pattern})(?:[.,]\d+)?$") for sign, pattern in _GROUPED.items()},
    }
    for sign, texts in showing.items():
        for column in texts.columns():
            signs[column] |= sign
    return signs


class _ManyTexts(NamedTuple):
    """The texts of several columns end to end, each with the number of its column."""

    texts: pa.Array
    owners: Indices

    @classmethod
    def of(cls, columns: Sequence[pa.Array]) -> "_ManyTexts":
        return cls(pa.concat_arrays(columns), np.repeat(np.arange(len(columns)), list(map(len, columns))))

    def keep(self, pattern: str, matching: bool = True) -> "_ManyTexts":
        if not len(self.texts):
            return self
        kept = pc.match_substring_regex(self.texts, pattern).to_numpy(False) == matching
        return _ManyTexts(self.texts.filter(kept), self.owners[kept])

    def columns(self) -> Collection[int]:
        return list(np.unique(self.owners))


class _FewTexts(NamedTuple):
    """As `_ManyTexts`, for a small file."""

    owned: list[tuple[str, int]]

    @classmethod
    def of(cls, columns: Sequence[pa.Array]) -> "_FewTexts":
        return cls([(text, owner) for owner, texts in enumerate(columns) for text in texts.to_pylist()])

    def keep(self, pattern: str, matching: bool = True) -> "_FewTexts":
        search = _compiled(pattern).search
        return _FewTexts([pair for pair in self.owned if (search(pair[0]) is not None) == matching])

    def columns(self) -> Collection[int]:
        return {owner for _, owner in self.owned}


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """The pattern as Arrow reads it: only 0 to 9 are digits, and nothing may follow the end."""
    return re.compile(pattern.replace("$", r"\Z"), re.ASCII)


def leaves_year_open(signs: Sign) -> bool:
    """Whether some date may have its year first, and none shows that it is last."""
    return Sign.YEAR_MAY_LEAD in signs and Sign.YEAR_LAST not in signs


def date_signs(texts: pa.Array) -> Sign:
    """What dates such as 01/02/2024 show of their order, if the column mostly holds such dates."""
    if not holds_any(texts, b"-/.") or not any(re.match(_DATE, text) for text in texts[:_FEW].to_pylist()):
        return Sign.NONE
    dates = pc.extract_regex(texts.unique(), _DATE)
    if dates.null_count > len(dates) // 2:
        return Sign.NONE
    dates = dates.drop_null()
    first, second, last = (dates.field(part).cast(pa.int64()).to_numpy() for part in ("first", "next", "last"))
    signs = Sign.EITHER_ORDER
    are_padded = pc.min(pc.binary_length(dates.field("first"))).as_py() == 2
    if not are_padded or ((second > 12) | (last > 31) | (last == 0)).any():
        signs |= Sign.YEAR_LAST
    elif dates.field("mark")[0].as_py() == "-" or np.ptp(last) > np.ptp(first):
        # With slashes or dots it is last by custom, unless it varies more than the day.
        signs |= Sign.YEAR_MAY_LEAD
    if ((first > 12) & (first <= 31) & (second <= 12)).any():
        signs |= Sign.DAY_FIRST
    if ((second > 12) & (second <= 31) & (first <= 12)).any():
        signs |= Sign.MONTH_FIRST
    return signs


def date_shapes(texts: pa.Array) -> frozenset[str]:
    """The shapes of a column's first dates: `1/2/2024` and `13/02/2024` have one shape, and `13.02.2024` another."""
    dates = (text.lower() for text in texts[:_FEW].to_pylist() if re.match(_DATE, text))
    return frozenset(re.sub("[a-z]+", "a", re.sub(r"\d\d?", "0", text)) for text in dates)


def list_signs(texts: pa.Array) -> Sign:
    if not len(texts):
        return Sign.NONE
    if not holds_any(texts, b"["):
        return Sign.NO_LIST
    are_lists = {isinstance(parse_collection(text), list) for text in texts[:100].to_pylist()}
    return (Sign.LIST if True in are_lists else Sign.NONE) | (Sign.NO_LIST if False in are_lists else Sign.NONE)


def label_signs(cells: Cells) -> Sign:
    values = OneOrMany(VERBATIM).read(cells, Notation(json_lists=True)).values
    labels = (values.items if isinstance(values, Lists) else values).drop_null()
    if not all(map(_LABEL_OR_MISSING.fullmatch, labels[:_FEW].to_pylist())):
        return Sign.WORD_LABEL
    labels = labels.unique()
    labels = labels.filter(pc.invert(pc.match_substring_regex(labels, _MISSING)))
    numbers, truths, respelled = (
        pc.match_substring_regex(labels, pattern).true_count
        for pattern in (_NUMBER_LABEL, _TRUTH_LABEL, _RESPELLED_LABEL)
    )
    if numbers + truths < len(labels):
        return Sign.WORD_LABEL
    counts = {Sign.NUMBER_LABEL: numbers, Sign.TRUTH_LABEL: truths, Sign.RESPELLED_LABEL: respelled}
    return joined(sign for sign, count in counts.items() if count)
