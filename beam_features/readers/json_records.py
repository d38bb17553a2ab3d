"""Lines of JSON as records that give their columns without becoming dicts."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_features import _kernel
from beam_features.batch.names import fold, paths
from beam_features.batch.records import Records
from beam_features.kinds.contract import Cells
from beam_features.kinds.json_text import parse_json
from beam_features.kinds.raw import FEW, array_of_packed, cells_of


class KeyValues(NamedTuple):
    """The JSON of one key's values, end to end, with each one's row and place."""

    texts: bytes
    places: bytes


class LineIndex(NamedTuple):
    """Some lines of a text, and the values of those that the kernel could tell are records."""

    text: bytes
    stop: int
    """Where the next line starts."""
    is_record: NDArray[np.bool_]
    spans: NDArray[np.int32]
    """The start and the end of each line."""
    values: Mapping[str, KeyValues] | None
    """By key, in the order of first appearance. None if escapes spell one key in two ways."""

    @classmethod
    def of(cls, text: bytes, start: int, most_lines: int) -> "LineIndex":
        """The text must be UTF-8."""
        stop, lines, keys = _kernel.jsonl.index(text, start, most_lines)
        table = np.frombuffer(lines, np.int32).reshape(-1, 3)
        values = {parse_json(key): KeyValues(texts, places) for key, texts, places in keys}
        return cls(text, stop, table[:, 0] >= 0, table[:, 1:], values if len(values) == len(keys) else None)


class JsonRecords(Records):
    """The same as `Records` of the parsed lines. These are parsed only if a plain key's values do not say all."""

    def __init__(self, index: LineIndex, shared: Mapping[str, Any]) -> None:
        """`shared`: fields that each record has unless it has its own."""
        assert index.values is not None
        self._index = index
        self._text = index.text
        self._values = index.values
        self._spans = index.spans[index.is_record]
        self._shared = dict(shared)
        self._objects: dict[str, Records | None] = {}
        self._types = {dict}
        self._all_dicts = True

    def __reduce__(self) -> tuple[Any, ...]:
        return JsonRecords, (self._index, self._shared)

    @cached_property
    def given(self) -> Sequence[Any]:  # type: ignore[override]
        return self._dicts(self._spans)

    def with_fields(self, shared: Mapping[str, Any]) -> Records:
        return JsonRecords(self._index, {**shared, **self._shared})

    def slice(self, start: int, stop: int) -> Records:
        if "given" in vars(self):
            return super().slice(start, stop)
        spans = self._spans[start:stop]
        if len(spans) <= FEW:
            return Records(self._dicts(spans))
        text = self._text[spans[0, 0] : spans[-1, 1]]
        return JsonRecords(LineIndex.of(text, 0, len(text)), self._shared)

    def has(self, name: str) -> bool:
        if nested := self._nested(name):
            records, inner = nested
            return records.has(inner)
        return super().has(name)

    def column(self, name: str) -> Cells:
        if nested := self._nested(name):
            records, inner = nested
            return records.column(inner)
        key, *others = self._spellings.get(fold(name), [name])
        if others or self._paths(name):
            return super().column(name)
        if key in self._values and key not in self._shared and len(self._spans) > FEW:
            packed = _kernel.jsonl.pack(*self._values[key], len(self._spans))
            if packed is not None:
                return array_of_packed(packed, len(self._spans))
        return cells_of(self._values_of_key(key))

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        if count < len(self._spans):
            return self.slice(start, start + count).named_columns(0, count)
        return [(key, self._values_of_key(key)) for key in self._keys()]

    def _keys(self) -> Sequence[str]:
        return list({**self._shared, **self._values})

    def _values_of_key(self, key: str) -> list[Any]:
        if key not in self._values:
            return [self._shared.get(key)] * len(self._spans)
        if key in self._shared:
            return [record[key] for record in self.given]
        values: list[Any] = parse_json(b"[%s]" % self._lines_of_key(key)[:-1].replace(b"\n", b","))
        return values

    def _lines_of_key(self, key: str) -> bytes:
        return _kernel.jsonl.join(*self._values[key], len(self._spans))

    def _paths(self, name: str) -> list[tuple[str, str]]:
        """Each key that a dotted name may lie within, with the rest of the name."""
        return [(key, inner) for outer, inner in paths(name) for key in self._spellings.get(fold(outer), ())]

    def _nested(self, name: str) -> tuple[Records, str] | None:
        """The objects that hold a dotted name, and the name within them, if it can mean nothing else."""
        found = self._paths(name)
        if len(found) != 1 or fold(name) in self._spellings:
            return None
        ((key, inner),) = found
        if key not in self._objects:
            self._objects[key] = None if key in self._shared else self._objects_of_key(key)
        objects = self._objects[key]
        return None if objects is None else (objects, inner)

    def _objects_of_key(self, key: str) -> Records | None:
        """None if a value is neither an object nor null."""
        lines = self._lines_of_key(key).replace(b"null\n", b"{}\n")
        index = LineIndex.of(lines, 0, len(lines))
        return JsonRecords(index, {}) if index.is_record.all() and index.values is not None else None

    def _dicts(self, spans: NDArray[np.int32]) -> list[dict[str, Any]]:
        records = [parse_json(self._text[start:end]) for start, end in spans.tolist()]
        return [self._shared | record for record in records] if self._shared else records
