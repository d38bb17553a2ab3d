"""Finding labels that look like spellings of one, and the SQL expression that joins them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features._kernel import hashes, table
from beam_features.offsets import Hashes, Indices
from beam_features.summaries.binning import run_starts

_RESERVED = """
    all alter analyse analyze and anti any array as asc asof asymmetric at authorization between binary both by case
    cast check collate collation column concurrently connect_by_root constraint create cross current_catalog
    current_date current_role current_schema current_time current_timestamp current_user default deferrable desc
    describe distinct do drop else end except false fetch for force foreign freeze from full glob grant group having
    if ilike in initially inner insert install intersect interval into is isnull join lambda lateral leading left like
    limit localtime localtimestamp map natural not notnull null offset on only or order outer overlaps partitioned_by
    pivot pivot_longer pivot_wider placing positional primary qualify references regexp returning revoke right rlike
    rollback select semi session_user show similar some summarize symmetric table tablesample then to trailing true
    uncache union unique unpack unpivot user using values variadic verbose when where window with xor
"""
"""The words that cannot name a column without quotes."""
_LABELS_AT_ONCE = 50_000


class _Cleaning(NamedTuple):
    sql: str
    """With `%s` for its argument."""
    clean: Callable[[pa.Array], pa.Array]


def _replacing(pattern: str, replacement: str, suspect: str) -> _Cleaning:
    """Replacing is slow, so only the texts that match `suspect` go through it."""

    def clean(texts: pa.Array) -> pa.Array:
        chosen = pc.match_substring_regex(texts, suspect)
        return _changed(texts, chosen, lambda some: pc.replace_substring_regex(some, pattern, replacement))

    return _Cleaning(f"regexp_replace(%s, '{pattern}', '{replacement}', 'g')", clean)


def _decomposed(texts: pa.Array) -> pa.Array:
    """NFD makes the same texts equal as NFC does, and some releases of Arrow cannot compose."""
    return _changed(texts, pc.invert(pc.string_is_ascii(texts)), lambda some: pc.utf8_normalize(some, "NFD"))


def _changed(texts: pa.Array, chosen: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    return pc.replace_with_mask(texts, chosen, change(texts.filter(chosen))) if chosen.true_count else texts


_CLEANINGS = (
    _Cleaning("nfc_normalize(%s)", _decomposed),
    _replacing(r"[\s\pZ]+", " ", r"  |[\t\n\f\r]|[^ \PZ]"),
    _Cleaning("trim(%s)", lambda texts: pc.ascii_trim(texts, " ")),
    # Only what ends a word: other signs tell C from C++ and 1.5 from 15.
    _replacing(r"([\pL\pM])[.,;:]+( |$)", r"\1\2", r"[.,;:]( |$)"),
    _Cleaning("lower(%s)", pc.utf8_lower),
)


class Spellings(NamedTuple):
    example: list[str]
    """Some labels that look like one."""
    groups: int
    """How many labels have several spellings."""
    template: str

    def expression(self, column: str) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", column) and column.lower() not in _RESERVED.split()
        return self.template % (column if is_plain else '"' + column.replace('"', '""') + '"')


def groups_of_spellings(labels: pa.Array) -> list[Indices]:
    """The positions of each set of distinct labels that look alike."""
    groups = _groups(labels)
    if groups is None:
        return []
    shared = np.flatnonzero(np.bincount(groups)[groups] > 1)
    shared = shared[np.argsort(groups[shared], kind="stable")]
    return np.split(shared, run_starts(groups[shared])[1:])


def _groups(labels: pa.Array) -> Indices | None:
    """For each label, the position of the first that looks like it. They are cleaned in pieces, to copy few at once."""
    try:
        texts = labels.cast(pa.large_string())
    except pa.ArrowInvalid:
        return None
    pieces = [texts[start : start + _LABELS_AT_ONCE] for start in range(0, len(texts), _LABELS_AT_ONCE)]
    if all(map(_are_plain, pieces)):
        return None
    hashed = np.concatenate([_cleaned_hashes(piece) for piece in pieces])
    ordered = np.sort(hashed)
    suspects = np.flatnonzero(np.isin(hashed, ordered[1:][ordered[1:] == ordered[:-1]]))
    keys = _cleaned(texts.take(suspects), _CLEANINGS).dictionary_encode()
    if len(keys.dictionary) == len(suspects):
        return None
    _, firsts, numbers = np.unique(keys.indices, return_index=True, return_inverse=True)
    groups = np.arange(len(texts))
    groups[suspects] = suspects[firsts][numbers]
    return groups


def _cleaned_hashes(texts: pa.Array) -> Hashes:
    hashed = np.empty(len(texts), np.uint64)
    hashes.hash64(_cleaned(texts, _CLEANINGS), hashed)
    return hashed


def spellings_among(labels: pa.Array) -> Spellings | None:
    """The spellings among distinct labels. None if no two look alike, or if they are not text."""
    groups = _groups(labels)
    if groups is None:
        return None
    texts = labels.cast(pa.large_string())
    sizes = np.bincount(groups)
    alike = texts.filter(sizes[groups] > 1)
    count = int(np.count_nonzero(sizes > 1))
    needed = list(_CLEANINGS)
    for cleaning in _CLEANINGS:
        others = [other for other in needed if other is not cleaning]
        if _count_distinct(_cleaned(alike, others)) == count:
            needed = others
    template = "%s"
    for cleaning in needed:
        template = cleaning.sql % template
    return Spellings(texts.filter(groups == sizes.argmax())[:3].to_pylist(), count, template)


def _are_plain(texts: pa.Array) -> bool:
    """Whether no cleaning could change these texts. That holds for most ids, of which there may be millions."""
    data = pa.concat_arrays([texts]).buffers()[2]
    return data is None or not data.to_pybytes().translate(None, b"abcdefghijklmnopqrstuvwxyz0123456789_-")


def _cleaned(texts: pa.Array, cleanings: Sequence[_Cleaning]) -> pa.Array:
    for cleaning in cleanings:
        texts = cleaning.clean(texts)
    return texts


def _count_distinct(texts: pa.Array) -> int:
    counted = table.create()
    table.add(counted, texts.cast(pa.large_binary()), None)
    _, _, counts = table.contents(counted)
    return len(np.frombuffer(counts, np.int64))
