"""What `words.py` does to whole columns, in ops."""

import functools
import sys
import unicodedata
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_features import ops
from beam_features._kernel.constants import GAP, MARK
from beam_features.ops import Items, Nullable, Value
from beam_features.ops.composites import listing
from beam_features.ops.lists import joined, spread, total_before
from beam_features.ops.texts import character, code_points, join_items, rewrite, split, translated
from beam_features.transformers.words import split_words, table_entry

_SIGMA = ord("Σ")


def words_of(text: Nullable, *, lowercase: bool, min_length: int, marks: bool) -> Items:
    def in_python(one: str) -> list[str]:
        words = split_words(pa.array([one], pa.string()), lowercase=lowercase, min_length=min_length, marks=marks)
        return list(words.items.to_pylist())

    def in_ops(one: Value) -> Value:
        letters, attached = _word_characters(marks)
        spaced = rewrite(_lowered(one) if lowercase else one, f"([{letters}][{letters}{attached}]*)|(?s:.)", r"\1 ")
        pieces = split(spaced, " ")
        words = ops.kept(Items(pieces, pieces), ops.length(pieces) >= min_length)
        return spread(words.along, words.values)

    words = listing(in_python, in_ops, "text", ops.where(text.missing, "", text.value))
    return Items(words, Nullable(words), text.missing)


def runs_of(words: Items, shortest: int, longest: int, separator: str) -> Items:
    """Each row's runs of adjacent words, the shorter ones first. No word may be missing."""
    at = ops.position(words.along)
    run = words.values.value
    runs = []
    for size in range(1, longest + 1):
        if size > 1:
            run = ops.join(run, separator, ops.item_at(words.along, words.values.value, at + (size - 1)))
        if size >= shortest:
            starts = Items(words.along, Nullable(run), words.missing)
            runs.append(starts if size == 1 else ops.kept(starts, at + size <= ops.count(words.along)))
    return joined(runs)


def _lowered(text: Value) -> Value:
    """As `str.lower`. A sigma is final if a cased letter precedes it and none follows, whatever accents lie between."""
    casing = _casing()
    points = code_points(rewrite(text, "İ", "İ".lower()))
    is_weighed = ~_among(points, casing.ignored)
    weighed = ops.kept(Items(points, points), is_weighed)
    is_cased = _among(weighed.values, casing.cased)
    at = total_before(points, ops.to_int(is_weighed))
    is_last = ops.item_at(weighed.along, is_cased, at - 1) & ~ops.item_at(weighed.along, is_cased, at + 1)
    lowered = ops.where((points == _SIGMA) & is_last, ord("ς"), translated(points, casing.lower))
    return join_items(Items(points, character(lowered)))


def _among(points: Value, bounds: list[int]) -> Value:
    return ops.bucketize(points, bounds) % 2 == 1


class _Casing(NamedTuple):
    lower: dict[int, int]
    cased: list[int]
    """Where each run of such code points starts and stops."""
    ignored: list[int]


@functools.cache
def _assigned() -> list[str]:
    return [one for one in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(one) not in ("Cn", "Co", "Cs")]


@functools.cache
def _casing() -> _Casing:
    """Python does not tell these properties, but shows them in what it makes of a sigma."""
    lower = {ord(one): ord(one.lower()[0]) for one in _assigned() if one.lower() != one}
    cased = [one for one in _assigned() if f"{one}Σ".lower()[-1] == "ς"]
    ignored = {one for one in _assigned() if f"A{one}Σ".lower()[-1] == "ς"} - set(cased)
    return _Casing(lower, _bounds(cased), _bounds(sorted(ignored)))


@functools.cache
def _word_characters(marks: bool) -> tuple[str, ...]:
    """For a pattern's brackets: those that start a word, and those that only continue one."""
    entries = [(one, table_entry(one, False, marks)) for one in _assigned()]
    letters = [one for one, entry in entries if entry not in (GAP, MARK)]
    attached = [one for one, entry in entries if entry == MARK]
    ranges = (np.reshape(_bounds(group), (-1, 2)).tolist() for group in (letters, attached))
    return tuple("".join(rf"\x{{{start:x}}}-\x{{{stop - 1:x}}}" for start, stop in runs) for runs in ranges)


def _bounds(characters: Iterable[str]) -> list[int]:
    bounds = []
    for _, run in groupby(enumerate(map(ord, characters)), lambda pair: pair[1] - pair[0]):
        points = [point for _, point in run]
        bounds += [points[0], points[-1] + 1]
    return bounds
