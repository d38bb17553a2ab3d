"""Text and regular expressions."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.expressions import patterns
from beam_features.expressions.arrays import (
    CallFacts,
    Kernel,
    KernelMaker,
    any_null,
    arrow,
    from_arrow,
    items_of,
    lists_of,
    never_failing,
    numbers,
    validity,
)
from beam_features.offsets import Indices, Mask, offsets_of, owners, take_ranges

_Function = Callable[[pa.Array], pa.Array]

CUT = b"\xff"
"""No UTF-8 text holds this byte, so it can mark where a match starts and ends."""
_SPLIT_AT_CUTS = arrow("split_pattern", pc.SplitPatternOptions(CUT))
_TO_LARGE_LIST = arrow("cast", pc.CastOptions(pa.large_list(pa.string())))
_CHARACTERS = arrow("utf8_length")
_COALESCE = arrow("coalesce")
_IF_ELSE = arrow("if_else")
_IS_NULL = arrow("is_null")
_TO_NFC = arrow("utf8_normalize", pc.Utf8NormalizeOptions("NFC"))
_ARROW_COMPOSES = _TO_NFC(pa.array(["e\N{COMBINING ACUTE ACCENT}"])).to_pylist() == ["é"]
"""Before pyarrow 26, NFC leaves letters and their accents apart."""
_EMPTY = pa.scalar("")
FAR = 2**40
"""Beyond any text, and yet safe to add up."""


def _characters(texts: pa.Array) -> tuple[pa.Array, Indices]:
    """Each character as a text of its own, and the offsets of the rows among them."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[texts.offset :][: len(texts) + 1] if len(texts) else np.zeros(1, np.int32)
    stored = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    starts = np.append(np.flatnonzero(stored & 0xC0 != 0x80), len(stored)).astype(np.int32)
    characters = pa.Array.from_buffers(pa.string(), len(starts) - 1, [None, pa.py_buffer(starts), pa.py_buffer(stored)])
    return characters, np.searchsorted(starts, ends - ends[0])


def _cut(texts: pa.Array, starts: Indices, stops: Indices, missing: Mask | None) -> pa.Array:
    """Each text's characters between two positions that count from 0. They may lie outside it."""
    characters, rows = _characters(texts)
    lengths = np.diff(rows)
    starts = starts.clip(0, lengths)
    bounds = np.stack([starts, stops.clip(starts, lengths)], axis=1) + rows[:-1, None]
    _, offsets, data = characters.buffers()
    ends = np.frombuffer(offsets, np.int32)[np.append(bounds.ravel(), 0)].astype(np.int64)
    kept, kept_ends = take_ranges(ends, np.arange(0, bounds.size, 2))
    kept_bytes = np.frombuffer(data, np.uint8)[kept]
    buffers = [validity(missing), pa.py_buffer(kept_ends.astype(np.int32)), pa.py_buffer(kept_bytes)]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _lengths(texts: pa.Array) -> Indices:
    return numbers(_CHARACTERS(texts), np.int32).astype(np.int64)


def positions(array: pa.Array) -> Indices:
    near: Indices = numbers(array).clip(-FAR, FAR)
    return near


def slice_bounds(lengths: Indices, first: pa.Array, last: pa.Array) -> tuple[Indices, Indices]:
    """SQL's positions, which count from 1 or from the end and include the last, as Python's."""
    starts = positions(first)
    stops = positions(last)
    return np.where(starts < 0, lengths + starts, starts - 1), np.where(stops < 0, lengths + stops + 1, stops)


def sliced(texts: pa.Array, first: pa.Array, last: pa.Array) -> pa.Array:
    return _cut(texts, *slice_bounds(_lengths(texts), first, last), any_null(texts, first, last))


def _substring(call: CallFacts) -> Kernel:
    _, first, count = call.constants
    if first is None or count is None or not (0 < first < FAR and 0 <= count < FAR):
        return never_failing(_any_substring)
    cut = arrow("utf8_slice_codeunits", pc.SliceOptions(first - 1, first - 1 + count))
    return lambda texts, *_: (cut(texts), ())


def _any_substring(texts: pa.Array, first: pa.Array, count: pa.Array) -> pa.Array:
    starts, _ = slice_bounds(_lengths(texts), first, first)
    stops = starts + positions(count)
    return _cut(texts, np.minimum(starts, stops), np.maximum(starts, stops), any_null(texts, first, count))


def _trim(name: str, call: CallFacts) -> Kernel:
    return never_failing(arrow(name, pc.TrimOptions(*call.literals)))


def _joined(null_handling: str, _: CallFacts) -> Kernel:
    join = arrow("binary_join_element_wise", pc.JoinOptions(null_handling))
    return lambda *texts: (join(*texts, _EMPTY), ())


def _replace(call: CallFacts) -> Kernel:
    old, new = call.literals
    return never_failing(
        arrow("replace_substring", pc.ReplaceSubstringOptions(old, new)) if old else lambda texts: texts
    )


def _matches(call: CallFacts) -> Kernel:
    [pattern] = call.literals
    if plain := re.fullmatch(r"(?:\(\?s\))?(\^?)([\w -]+)", pattern):  # As most of LIKE's are. RE2 is slower.
        return never_failing(
            arrow("starts_with" if plain[1] else "match_substring", pc.MatchSubstringOptions(plain[2]))
        )
    return never_failing(arrow("match_substring_regex", pc.MatchSubstringOptions(pattern)))


def _extract(call: CallFacts) -> Kernel:
    extract = arrow("extract_regex", pc.ExtractRegexOptions(patterns.capturing(*call.literals)))

    def extracted(texts: pa.Array) -> pa.Array:
        found = _COALESCE(extract(texts).flatten()[0], _EMPTY)
        return _IF_ELSE(_IS_NULL(texts), texts, found) if texts.null_count else found

    return never_failing(extracted)


def _replacing(pattern: str, replacement: str | bytes) -> _Function:
    return arrow("replace_substring_regex", pc.ReplaceSubstringOptions(pattern, replacement))


def _replace_first(call: CallFacts) -> Kernel:
    """Arrow's own limit of one replacement loses the context of `^` and `\\b`. So the match takes the rest along."""
    pattern, replacement = call.literals
    rest = patterns.count_groups(pattern) + 2
    return never_failing(_replacing(f"({pattern})((?s:.*))", f"{patterns.shifted(replacement)}\\{rest}"))


def _split_by(marked: _Function) -> _Function:
    return lambda texts: _TO_LARGE_LIST(_SPLIT_AT_CUTS(marked(texts)))


def _extract_all(call: CallFacts) -> Kernel:
    pattern, group = call.literals
    split = _split_by(_replacing(pattern, b"%b\\%d%b" % (CUT, group, CUT)))

    def extracted(texts: pa.Array) -> pa.Array:
        offsets, pieces = items_of(split(texts))
        is_match = (np.arange(len(pieces)) - offsets[owners(offsets)]) % 2 == 1
        return lists_of(offsets_of(np.diff(offsets) // 2), pieces.filter(is_match), any_null(texts))

    return never_failing(extracted)


def _split(call: CallFacts) -> Kernel:
    [separator] = call.literals
    if not separator:
        return never_failing(_split_into_characters)
    split = arrow("split_pattern", pc.SplitPatternOptions(separator))
    return never_failing(lambda texts: _TO_LARGE_LIST(split(texts)))


def _split_into_characters(texts: pa.Array) -> pa.Array:
    characters, offsets = _characters(_COALESCE(texts, _EMPTY))
    return lists_of(offsets, characters, any_null(texts))


def _composed(texts: pa.Array) -> pa.Array:
    if _ARROW_COMPOSES:
        return _TO_NFC(texts)
    distinct = texts.dictionary_encode()
    composed = [unicodedata.normalize("NFC", text) for text in distinct.dictionary.to_pylist()]
    return pa.array(composed, texts.type).take(distinct.indices)


KERNELS: dict[str, KernelMaker] = {
    "lower": from_arrow("utf8_lower"),
    "upper": from_arrow("utf8_upper"),
    "nfc_normalize": lambda _: never_failing(_composed),
    **{name: partial(_trim, f"utf8_{name}") for name in ("trim", "ltrim", "rtrim")},
    "substring": _substring,
    "concat": partial(_joined, "replace"),
    "join": partial(_joined, "emit_null"),
    "replace": _replace,
    "regexp_matches": _matches,
    "regexp_extract": _extract,
    "regexp_extract_all": _extract_all,
    "regexp_replace": _replace_first,
    "regexp_replace_all": lambda call: never_failing(_replacing(*call.literals)),
    "string_split": _split,
    "regexp_split": lambda call: never_failing(_split_by(_replacing(call.literals[0], CUT))),
}
