"""Ops on text. Patterns are RE2's, and positions count characters from 0."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

import numpy as np
import pyarrow as pa

from beam_features.ops.forms import Items
from beam_features.ops.graph import Operand, Value, constant, make
from beam_features.ops.lists import spread
from beam_features.ops.numbers import bucketize, take, where


class LabelTable(Protocol):
    """Distinct labels, numbered by their position."""

    @property
    def labels(self) -> pa.Array: ...

    def finder(self) -> Callable[[str], int]: ...


def lookup(text: Value, table: LabelTable, first: int = 0, unseen: int = -1) -> Value:
    """`first` plus the text's position in the table."""
    if text.op == "constant" or not len(table.labels):
        found = table.finder()(text.facts[0]) if len(table.labels) else -1
        return constant(unseen if found < 0 else first + found)
    return make("lookup", "int", text, facts=(table, first, unseen, ()))


def ids_by_label(lookup: Value) -> dict[bytes, int]:
    """All that a lookup knows, for a target that builds a table of its own."""
    table, first, _, special = lookup.facts
    ids = {label: at for at, label in enumerate(table.labels.to_pylist(), first)}
    return ids | {word.encode(): number for word, number in special}


def among(text: Value, words: Iterable[str]) -> Value:
    words = tuple(sorted(set(words)))
    return make("among", "bool", text, facts=(words,)) if words else constant(False)


def hash_bucket(text: Value, count: int) -> Value:
    """As `tf.strings.to_hash_bucket_fast`."""
    return constant(0) if count == 1 else make("hash_bucket", "int", text, facts=(count,))


def cross_bucket(along: Value, texts: Value, count: int) -> Value:
    """One bucket for all of a row's items, as `tf.sparse.cross_hashed` gives it."""
    return make("cross_bucket", "int", spread(along, texts), facts=(count,))


def scala_hash(text: Value) -> Value:
    """Scala's `stringHash`, which Featran uses."""
    return make("scala_hash", "int", text)


def join(*texts: Operand) -> Value:
    return make("join", "text", *map(constant, texts)) if len(texts) > 1 else constant(texts[0])


def matches(text: Value, pattern: str) -> Value:
    """Whether the whole text matches."""
    return make("matches", "bool", text, facts=(pattern,))


def rewrite(text: Value, pattern: str, replacement: str | bytes, *, once: bool = False) -> Value:
    return make("rewrite", "text", text, facts=(pattern, replacement, once))


def replaced(text: Value, mark: str, by: str) -> Value:
    """With `by` in place of every such punctuation mark. Unlike `rewrite`, ONNX can run it."""
    return make("replaced", "text", text, facts=(mark, by))


def before(text: Value, mark: str) -> Value:
    """All that precedes the first such mark."""
    return make("before", "text", text, facts=(mark,))


def unpadded(text: Value) -> Value:
    """Without spaces and tabs at its ends."""
    return make("unpadded", "text", text)


def ascii_lower(text: Value) -> Value:
    return make("ascii_lower", "text", text)


def length(text: Value) -> Value:
    return make("length", "int", text)


def substring(text: Value, start: Value, stop: Value) -> Value:
    """Both must lie within the text or at its end, and in order."""
    return make("substring", "text", text, start, stop)


def split(text: Value, separator: str | bytes) -> Value:
    """A new list of the pieces, with the empty ones."""
    return make("split", "text", text, facts=(separator,))


def code_points(text: Value) -> Value:
    """A new list of the characters' numbers."""
    return make("code_points", "int", text)


def character(point: Value) -> Value:
    return make("character", "text", point)


def join_items(items: Items) -> Value:
    return make("join_items", "text", spread(items.along, items.values))


def translated(points: Value, changes: Mapping[int, int]) -> Value:
    """Code points through a table. Those that it lacks stay."""
    old = np.array(sorted(changes))
    at = bucketize(points, old) - 1
    return where(take(old, at) == points, take([changes[point] for point in old.tolist()], at), points)


def digits(whole: Value) -> Value:
    return make("digits", "text", whole)


def spelled(number: Value, style: str) -> Value:
    """The label of a float, in a `LabelStyle`."""
    return make("spelled", "text", number, facts=(style,))


def printed(number: Value, decimals: int, *, scientific: bool) -> Value:
    """As C's `printf` writes it."""
    return make("printed", "text", number, facts=(decimals, scientific))


def parsed_float(numeral: Value) -> Value:
    """Every row must hold a plain numeral."""
    return make("parsed", "float", numeral)


def parsed_int(numeral: Value) -> Value:
    """Every row must hold the digits of an int64."""
    return make("parsed", "int", numeral)
