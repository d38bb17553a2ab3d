"""The reader of JSON Lines files, and of files that hold an array or a run of indented JSON objects."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from beam_features import _kernel
from beam_features.batch.bad_row import BadRow, jsonable
from beam_features.batch.batch import Batch
from beam_features.batch.converting import batch_of_records
from beam_features.batch.origin import Notations, Origin
from beam_features.batch.records import parse_record
from beam_features.batch.sizes import BATCH_ROWS
from beam_features.errors import InputError
from beam_features.kinds import Unreadable
from beam_features.limits import MOST_ROW_BYTES
from beam_features.offsets import Indices
from beam_features.readers.json_records import JsonRecords, LineIndex
from beam_features.readers.reader import InputFile, Split
from beam_features.readers.text_files import Head, Lines, TextSplit, check_encoding, is_utf8
from beam_features.readers.text_splits import Cutting, Scan, TextLayout, TextReader

_BATCH_RECORDS = 2048
_BLOCK_SCALE = 1.5
"""Every record repeats its keys, so a block of the usual size would hold few rows."""
_MOST_INDEXED_BYTES = MOST_ROW_BYTES // 2
"""Within this no line is too long for the parser, and no column either."""
_MOST_CELLS = 1 << 20
"""Each key that any record has may become a whole column, so a batch with many keys is kept short."""
_MOST_TITLE_LINES = 30
_TITLE = re.compile(rb'(?:(?!"\s*:)[^{}\[\]\r\n])*')
"""It has nothing of a record, not even of one whose start is cut off."""
_WITHOUT_QUOTES = (b",", -1, -1, -1, False, 0, False)
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")
_SPANS_LINES = re.compile(rb"\s*(?:\[\s*[{\]]|\{[ \t]*[\r\n]\s*\")")
Numbered = list[tuple[int, bytes]]
"""The texts of some records, each with the line on which it starts."""


class _Parsed(NamedTuple):
    batch: Batch
    lines: Indices
    """The line of each of the batch's rows."""
    bad_rows: list[BadRow]


@dataclass(frozen=True)
class JsonSplit(TextSplit):
    by_line: bool
    first_line: int
    """The line of the file's first record, below any title."""


@dataclass(frozen=True)
class _JsonLayout(TextLayout):
    by_line: bool
    """Whether the file has one record per line."""

    def measure(self, data: bytes, final: bool) -> tuple[int, int]:
        return _kernel.csv.scan(data, final, _WITHOUT_QUOTES)


@dataclass(frozen=True, kw_only=True)
class JsonLinesReader(TextReader):
    """Files of one JSON object per line. A field that a record lacks is missing."""

    encoding: str | None = None
    """Any of Python's names. Guessed from UTF-8, UTF-16 and Windows-1252. A byte order mark overrules it."""

    note_extensions = TextReader.note_extensions - {"json"}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)

    def headers(self, file: InputFile) -> Iterator[Batch]:
        """A field may first appear in the last record, so these are all of them, read as they are asked for."""
        layout = self.layout(file)
        lines = layout.head.lines()
        lines.skip_to(layout.first_line)
        for parsed in _each_line(lines, _BATCH_RECORDS) if layout.by_line else _each_object(lines):
            yield parsed.batch

    def splits(self, file: InputFile, scans: Iterable[Scan] = ()) -> Iterator[JsonSplit]:
        file.check_unchanged()
        layout = self.layout(file)
        for part in Cutting(self, file, layout).cut(scans):
            yield JsonSplit(file, part.start, part.size, part.text, part.line, layout.by_line, layout.first_line)

    def narrowed(self, columns: Sequence[str]) -> "JsonLinesReader":
        """Only the fields that are named become columns in any case."""
        return self

    def sample_split(self, split: Split, columns: Sequence[str] | None) -> Iterator[Batch]:
        assert isinstance(split, JsonSplit)
        return self._batches(split, Lines.of_sample(split), _BATCH_RECORDS)

    def read_split(self, split: Split, notations: Notations) -> Iterator[Batch]:
        assert isinstance(split, JsonSplit)
        batches = self._batches(split, Lines.of_split(split, scale=_BLOCK_SCALE), BATCH_ROWS)
        return (batch.select(self.columns) for batch in batches)

    def _batches(self, split: JsonSplit, lines: Lines, most_lines: int) -> Iterator[Batch]:
        lines.skip_to(split.first_line)
        skipped = ("The lines above the first record are taken for a title.",) if split.first_line > 1 else ()
        for number, parsed in enumerate(_each_line(lines, most_lines) if split.by_line else _each_object(lines)):
            origin = Origin(
                split.file.path,
                parsed.lines,
                order=(split.file.number, split.start, number),
                spelling=self.spelling(split),
                guesses=(*lines.text.guesses, *skipped),
            )
            yield replace(parsed.batch, origin=origin, unreadable=parsed.bad_rows)

    def layout(self, file: InputFile) -> _JsonLayout:
        head = Head.of(file.path, self.encoding)
        lines = head.lines()
        lines.fill()
        title = _title_lines(lines.data)
        by_line = not _SPANS_LINES.match(lines.data, sum(map(len, title)))
        return _JsonLayout(replace(head, text=lines.text), len(title) + 1, by_line and lines.text.splittable, by_line)


def _title_lines(head: bytes) -> list[bytes]:
    """The lines of plain text or comments above the first record."""
    lines = head.splitlines(keepends=True)[: _MOST_TITLE_LINES + 1]
    top = next((at for at, line in enumerate(lines) if not _is_title(line.strip())), 0)
    has_title = any(line.strip() for line in lines[:top]) and lines[top].lstrip().startswith((b"{", b"["))
    return lines[:top] if has_title else []


def _is_title(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    return line.startswith((b"#", b"//")) or bool(_TITLE.fullmatch(line))


def _parse(numbered: Numbered, path: str) -> _Parsed:
    records = []
    lines = []
    bad_rows = []
    for line, text in numbered:
        record = parse_record(text)
        if not isinstance(record, Unreadable):
            records.append(record)
            lines.append(line)
        elif text.strip():
            bad_rows.append(BadRow(path, line, cause=record.cause, row=jsonable(text)))
    return _Parsed(batch_of_records(records), np.array(lines, np.int64), bad_rows)


def _parse_in_batches(records: Iterator[tuple[int, bytes]], path: str) -> Iterator[_Parsed]:
    while some := list(islice(records, _BATCH_RECORDS)):
        yield _parse(some, path)


def _each_line(lines: Lines, most_lines: int) -> Iterator[_Parsed]:
    path = lines.text.path
    while lines.fill():
        data = lines.data
        is_ascii = lines.text.encoding is None
        may_index = len(data) <= _MOST_INDEXED_BYTES and (is_ascii or is_utf8(data))
        start = 0
        line = lines.line
        while may_index and start < len(data):
            index = LineIndex.of(data, start, most_lines)
            if len(index.values or ()) * len(index.spans) > _MOST_CELLS:
                index = LineIndex.of(data, start, _BATCH_RECORDS)
            parsed = _of_index(index, line, path)
            if parsed is None:
                break
            yield parsed
            start = index.stop
            line += len(index.spans)
        texts = data[start:].splitlines()
        yield from _parse_in_batches(enumerate(texts, line), path)
        lines.advance(len(data), line + len(texts) - lines.line)


def _of_index(index: LineIndex, first_line: int, path: str) -> _Parsed | None:
    """The parser has the last word on each line that the kernel left. None if it finds a record among them."""
    numbers = first_line + np.arange(len(index.spans), dtype=np.int64)
    left = zip(numbers[~index.is_record].tolist(), index.spans[~index.is_record].tolist(), strict=True)
    others = _parse([(line, index.text[start:end]) for line, (start, end) in left], path)
    if len(others.batch) or index.values is None:
        return None
    rows = numbers[index.is_record]
    if not len(rows):
        return others
    return _Parsed(Batch((), (), len(rows), records=JsonRecords(index, {})), rows, others.bad_rows)


def _each_object(lines: Lines) -> Iterator[_Parsed]:
    """Without lines to go by, nothing after a broken record can be trusted, so that is an error."""
    decoder = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)
    open_arrays = 0
    while lines.fill():
        text = lines.data.decode("latin-1")  # So that positions are those of the bytes.
        found = []
        at = counted = line = 0
        while True:
            between = next(_BETWEEN_RECORDS.finditer(text, at))[0]
            at += len(between)
            open_arrays += between.count("[") - between.count("]")
            line += _kernel.csv.scan(lines.data[counted:at], True, _WITHOUT_QUOTES)[1]
            counted = at
            try:
                end = decoder.raw_decode(text, at)[1]
            except (json.JSONDecodeError, RecursionError) as error:
                unfinished = getattr(error, "pos", 0) >= len(text.rstrip()) and not lines.final
                if at == len(text) or unfinished:
                    break
                cause = getattr(error, "msg", "it is nested too deeply").removesuffix(" at").lower()
                where = f"{lines.text.path}, line {lines.line + line}"
                raise InputError(f"{where}: the record that starts here is not valid JSON: {cause}.") from None
            found.append((lines.line + line, lines.data[at:end]))
            at = end
        yield from _parse_in_batches(iter(found), lines.text.path)
        lines.advance(at, line)
    if open_arrays:
        raise InputError(f"{lines.text.path}: the brackets of its array do not match. The file may be cut short.")
