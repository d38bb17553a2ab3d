"""Whether a column holds truth values, as words or as 0 and 1, or other numbers, or both."""

from numbers import Number

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.batch.signs import Sign, items_of, joined
from beam_features.kinds.contract import Cells
from beam_features.kinds.labels import LABEL
from beam_features.kinds.notation import Notation
from beam_features.kinds.numbers import NUMBER, TRUTH_WORDS, read_numerals
from beam_features.kinds.raw import is_text
from beam_features.offsets import Numbers

WORDS = Sign.FALSE_WORD | Sign.TRUE_WORD

_PATTERNS = {
    sign: r"(?i)^\s*(?:" + "|".join(word for word, means in TRUTH_WORDS.items() if means == number) + r")\s*$"
    for sign, number in ((Sign.FALSE_WORD, "0"), (Sign.TRUE_WORD, "1"))
}
_LONGEST_WORD = 8
"""The bytes of the longest truth word, with some spaces around it."""


def truth_signs(cells: Cells) -> Sign:
    items = items_of(cells)
    if isinstance(items, list):
        texts = LABEL.read([item for item in items if isinstance(item, str | bytes)]).values
        numbers = NUMBER.read([item for item in items if isinstance(item, Number)]).values
        return _of_texts(texts) | _of_numbers(numbers)
    if is_text(items.type):
        return _of_texts(items)
    is_numeric = pa.types.is_integer(items.type) or pa.types.is_floating(items.type) or pa.types.is_decimal(items.type)
    return _of_numbers(NUMBER.read(items).values) if is_numeric else Sign.NONE


def _of_texts(texts: pa.Array) -> Sign:
    signs = Sign.NONE
    for notation in Notation(".", ","), Notation(",", "."):
        numbers = np.empty(len(texts))
        _, unread = read_numerals(texts, notation, numbers)
        signs |= _of_numbers(numbers)
        if not unread:
            return signs
        texts = texts.filter(np.isnan(numbers))
    short = texts.filter(pc.less_equal(pc.binary_length(texts), _LONGEST_WORD)).unique()
    for sign, pattern in _PATTERNS.items():
        signs |= sign if pc.match_substring_regex(short, pattern).true_count else Sign.NONE
    return signs


def _of_numbers(numbers: Numbers) -> Sign:
    zeros = np.count_nonzero(numbers == 0)
    ones = np.count_nonzero(numbers == 1)
    others = np.count_nonzero(~np.isnan(numbers)) - zeros - ones
    counts = {Sign.ZERO: zeros, Sign.ONE: ones, Sign.MEASUREMENT: others}
    return joined(sign for sign, count in counts.items() if count)
