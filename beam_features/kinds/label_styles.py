"""One label for each number or truth value, however a file spells it."""

import re
from typing import Literal

import pyarrow as pa

from beam_features.kinds.notation import LabelStyle
from beam_features.kinds.raw import holds_any

WHOLE = rb"-?(?:0|[1-9][0-9]*)"
ZERO_FRACTION = rb"[.,](?:00?|0000+)"
"""Three zeros may be a group of thousands."""
MEANS_TRUE = b"(?i:true)|1(?:%b)?" % ZERO_FRACTION
MEANS_FALSE = b"(?i:false)|0(?:%b)?" % ZERO_FRACTION
"""Truth values may be numbers: an Example has no such type, and pandas makes floats of a column with gaps."""
Respelling = LabelStyle | Literal["truth words"]
"""`"truth words"` only puts true and false in lower case. It suits any column, since it leaves 1 a number."""

_NUMBER_STYLES: tuple[LabelStyle, ...] = ("1", "1.0")
_TRUTH_STYLES: tuple[LabelStyle, ...] = ("true", "True", "TRUE")
_TRUTHS = {"true": b"false", "True": b"False", "TRUE": b"FALSE"}
_REWRITES: dict[str, list[tuple[bytes, bytes]]] = {
    "1": [(b"^(%b)%b$" % (WHOLE, ZERO_FRACTION), rb"\1")],
    "1.0": [(b"^(%b)(?:%b)?$" % (WHOLE, ZERO_FRACTION), rb"\1.0")],
    **{
        true: [(b"^(?:%b)$" % MEANS_TRUE, true.encode()), (b"^(?:%b)$" % MEANS_FALSE, false)]
        for true, false in _TRUTHS.items()
    },
    "truth words": [(b"(?i)^true$", b"true"), (b"(?i)^false$", b"false")],
}
_COMPILED = {style: [(re.compile(old), new) for old, new in rewrites] for style, rewrites in _REWRITES.items()}


def respell_one(label: bytes, style: Respelling) -> bytes:
    for pattern, replacement in _COMPILED.get(style, ()):
        if found := pattern.fullmatch(label):
            return found.expand(replacement)
    return label


def respell(labels: pa.Array, style: Respelling) -> pa.Array:
    """Labels that are neither numbers nor truth values stay as they are."""
    if style == "text":
        return labels
    import pyarrow.compute as pc

    if style == "1" and not holds_any(labels, b".,"):
        return labels
    encoded = labels.dictionary_encode()
    distinct = encoded.dictionary
    for pattern, replacement in _REWRITES[style]:
        distinct = pc.replace_substring_regex(distinct, pattern, replacement)
    return distinct.take(encoded.indices)


def style_of(labels: pa.Array) -> LabelStyle | None:
    """The style that some known labels are in: it changes none of them. None if every style suits them."""
    labels = labels.cast(pa.binary())
    styles = _NUMBER_STYLES + _TRUTH_STYLES
    suiting = [style for style in styles if respell(labels, style).equals(labels)]
    if len(suiting) == len(styles):
        return None
    has_no_whole_number = set(_NUMBER_STYLES) <= set(suiting)
    family = _TRUTH_STYLES if has_no_whole_number else _NUMBER_STYLES
    return next((style for style in family if style in suiting), "text")
