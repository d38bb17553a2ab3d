"""Cutting whole columns of text into words and n-grams."""

import functools
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_features.formats.columns import Indices, offsets_of, owners
from beam_features.inputs.kinds import Lists
from beam_features.inputs.kinds.raw import nulls_of
from beam_features.transformers.block import Mask


@functools.cache
def _in_word(point: int, marks: bool) -> bool:
    """As `\\w` in Python's regular expressions. `marks` adds accents, vowel signs and joiners."""
    character = chr(point)
    is_mark = unicodedata.category(character)[0] == "M" or character in "\N{ZWNJ}\N{ZWJ}"
    return character.isalnum() or character == "_" or (marks and is_mark)


_ASCII_IN_WORD = bytes(point < 128 and _in_word(point, False) for point in range(256))


def split_words(texts: pa.Array, *, lowercase: bool, min_length: int, marks: bool) -> Lists:
    """The runs of word characters in each text."""
    missing = nulls_of(texts)
    texts = texts.fill_null("") if texts.null_count else texts
    offsets, data = _contents(texts)
    is_ascii = data.max(initial=0) < 128
    if lowercase:
        offsets, data = _contents(pc.ascii_lower(texts) if is_ascii else _lowered(texts))
    inside = np.frombuffer(bytearray(data.data).translate(_ASCII_IN_WORD), np.bool_)
    if not is_ascii:
        _classify_beyond_ascii(data, inside, marks)
    bounds = _bounds(inside, offsets)
    starts, ends = bounds[::2], bounds[1::2]
    lengths = ends - starts
    if min_length > 1 and not is_ascii:
        lengths -= np.diff(np.searchsorted(np.flatnonzero(data >> 6 == 2), bounds))[::2]  # Bytes to characters.
    kept = np.flatnonzero(lengths >= min_length)
    buffers = [None, pa.py_buffer(np.append(bounds, len(data)).astype(np.int32)), pa.py_buffer(data)]
    words_and_gaps = pa.Array.from_buffers(pa.string(), len(bounds), buffers)
    return Lists(np.searchsorted(starts[kept], offsets), words_and_gaps.take(kept * 2), missing)


def join_ngrams(words: Lists, shortest: int, longest: int) -> Lists:
    """Each row's runs of words, joined by spaces: the shorter ones first, as scikit-learn lists them."""
    if longest == 1:
        return words
    rows, counts = owners(words.offsets), np.diff(words.offsets)
    following = words.offsets[1:][rows] - np.arange(len(rows))
    grams, places = [words.items[:0]], [rows[:0]]
    for size in range(shortest, min(longest, counts.max(initial=0)) + 1):
        firsts = np.flatnonzero(following >= size)
        grams.append(pc.binary_join_element_wise(*(words.items.take(firsts + step) for step in range(size)), " "))
        places.append(rows[firsts])
    rows = np.concatenate(places)
    items = pa.concat_arrays(grams).take(np.argsort(rows, kind="stable"))
    return Lists(offsets_of(np.bincount(rows, minlength=len(counts))), items, words.missing)


def _contents(texts: pa.Array) -> tuple[Indices, NDArray[np.uint8]]:
    if not len(texts):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offsets, data = texts.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset).astype(np.int64)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def _lowered(texts: pa.Array) -> pa.Array:
    """As `str.lower`. Arrow differs from it in two letters: the dotted I, and sigma at the end of a word."""
    lowered = pc.utf8_lower(texts)
    data = _contents(texts)[1].tobytes()
    if "İ".encode() not in data and "Σ".encode() not in data:
        return lowered
    special = pc.match_substring_regex(texts, "[İΣ]")
    mended = pa.array(map(str.lower, texts.filter(special).to_pylist()), pa.string())
    return pc.replace_with_mask(lowered, special, mended)


def _classify_beyond_ascii(data: NDArray[np.uint8], inside: Mask, marks: bool) -> None:
    firsts = np.flatnonzero(data >= 0xC0)
    sizes = 2 + (data[firsts] >= 0xE0) + (data[firsts] >= 0xF0)
    beyond = data >= 0x80
    points = np.frombuffer(data[beyond].tobytes().decode().encode("utf-32-le"), np.uint32)
    distinct = np.unique(points)
    verdicts = np.zeros(distinct.max(initial=0) + 1, np.bool_)
    verdicts[distinct] = [_in_word(point, marks) for point in distinct.tolist()]
    inside[beyond] = np.repeat(verdicts[points], sizes)


def _bounds(inside: Mask, offsets: Indices) -> Indices:
    """Where each word starts and ends, in turn. A word ends with its text."""
    padded = np.concatenate([[False], inside, [False]])
    bounds = np.flatnonzero(padded[1:] != padded[:-1])
    cuts = offsets[np.append(True, offsets[1:] > offsets[:-1]) & padded[offsets] & padded[offsets + 1]].repeat(2)
    return np.insert(bounds, np.searchsorted(bounds, cuts), cuts) if len(cuts) else bounds
