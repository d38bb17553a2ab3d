"""CSV text to Arrow string columns.

`data` starts at a record and ends at a line end, or at the end of the file, which `final` says. Lines end in LF, CRLF
or CR. `syntax` is `(delimiter, quote, escape, comment, trim, row_cells, strays_are_text)`. An empty delimiter stands
for any run of spaces and tabs between two cells. The next three are the codes of characters, or -1 for none.

A quote is special only at the start of a cell. Within quotes, a doubled quote is one quote, and the escape character
takes the meaning from a quote or from itself. A quote is a stray one if it is not closed within LONGEST_QUOTED bytes,
is followed by more text, or joins lines that each have `row_cells` cells (0 for no such test). Unless
`strays_are_text`, its record is MISQUOTED, and ends with the line on which the quote opened, so that it cannot swallow
the next ones.

Without a quote character, the escape works anywhere, as in the dumps of MySQL and PostgreSQL. It takes the meaning
from itself, the delimiter, a space, a tab, `"` and LF. With t, n, r and 0 it gives a tab, LF, CR and NUL. Else it is
text.
"""

import functools
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_features._kernel.constants import BLANK, EMPTY, HEADER, LONGEST_QUOTED, MISQUOTED, RAGGED, ROW, Shape

Syntax = tuple[bytes, int, int, int, bool, int, bool]

_LINE_END = re.compile(rb"\r\n|\r|\n|\Z")
_CONTROLS = {b"t": b"\t", b"n": b"\n", b"r": b"\r", b"0": b"\0"}
_NOTHING = b"(?!)"


class _CsvRecord(NamedTuple):
    start: int
    stop: int
    after: int
    cells: list[bytes]
    quoted: bool
    misquoted: bool


class _Cell(NamedTuple):
    text: bytes
    end: int


class _UnfinishedError(Exception):
    """The record goes on beyond the data."""


def _one_of(*codes: int) -> bytes:
    listed = b"".join(b"\\x%02x" % code for code in codes if code >= 0)
    return b"[%b]" % listed if listed else _NOTHING


class _Grammar:
    def __init__(self, syntax: Syntax) -> None:
        self.mark, self.quote, escape, self.comment, self.trim, self.row_cells, self.strays_are_text = syntax
        delimiter = re.escape(self.mark) or b"[ \t]+"
        quote = _one_of(self.quote)
        self.spaces = b" \t".replace(self.mark, b"") if len(self.mark) == 1 else b" \t"
        self.delimiter = re.compile(delimiter)
        self.padding = re.compile(b"(?:(?!%b)[ \t])*" % delimiter)
        self.cell_end = re.compile(b"[\r\n]|\\Z|%b" % delimiter)
        self.pair = re.compile(b"%b%b|%b%b" % (quote, quote, _one_of(escape), _one_of(self.quote, escape)))
        self.quoted = re.compile(b"(?:%b|(?!%b).)*+" % (self.pair.pattern, quote), re.DOTALL)
        escapable = _one_of(escape, *b'"\n \t', *self.mark[:1], *b"".join(_CONTROLS))
        self.escaped = re.compile(_one_of(escape) + escapable if self.quote < 0 else _NOTHING)
        self.unquoted = re.compile(b"(?:(%b)|(?!%b)[^\r\n])*" % (self.escaped.pattern, delimiter))
        self.literal = {self.mark[:1], bytes([max(escape, 0)])}

    def quoted_cell(self, data: bytes, record: int, at: int, final: bool) -> _Cell | None:
        """None for a stray quote."""
        start = at + 1
        stop = _end_of(self.quoted, data, start)
        if stop == len(data) and not final and stop - at <= LONGEST_QUOTED:
            raise _UnfinishedError
        if stop == len(data) or stop - start >= LONGEST_QUOTED:
            return None
        end = _end_of(self.padding, data, stop + 1)
        if not self.cell_end.match(data, end):
            return None
        if self.row_cells and _lines(data[start:stop]):
            lines = data[record : _line_end(data, stop)[0]].splitlines()
            if all(len(self.delimiter.split(line)) == self.row_cells for line in lines if line):
                return None
        return _Cell(self.pair.sub(lambda two: two[0][1:], data[start:stop]), end)

    def unquoted_cell(self, data: bytes, at: int, final: bool) -> _Cell:
        found = self.unquoted.match(data, at)
        assert found
        kept = max(found.end(1), at)
        if kept > at and kept == len(data) and data.endswith(b"\n") and not final:
            raise _UnfinishedError
        rest = data[kept : found.end()].rstrip(self.spaces if self.trim else b"")
        return _Cell(self.escaped.sub(self._meaning, data[at:kept]) + rest, found.end())

    def _meaning(self, pair: re.Match[bytes]) -> bytes:
        second = pair[0][1:]
        return second if second in self.literal else _CONTROLS.get(second, second)


_grammar = functools.cache(_Grammar)


def _end_of(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    found = pattern.match(data, at)
    return found.end() if found else at


def _line_end(data: bytes, at: int) -> tuple[int, int]:
    found = _LINE_END.search(data, at)
    assert found
    return found.span()


def _csv_record(data: bytes, start: int, final: bool, grammar: _Grammar) -> _CsvRecord:
    at = start if grammar.mark else _end_of(grammar.delimiter, data, start)
    cells = []
    quoted = False
    misquoted = False
    while data[start] != grammar.comment:
        at = _end_of(grammar.padding, data, at) if grammar.trim else at
        cell = None
        if at < len(data) and data[at] == grammar.quote:
            cell = grammar.quoted_cell(data, start, at, final)
            quoted |= cell is not None
            misquoted = cell is None and not grammar.strays_are_text
            if misquoted:
                break
        text, at = cell or grammar.unquoted_cell(data, at, final)
        cells.append(text)
        if _LINE_END.match(data, at):
            break
        at = _end_of(grammar.delimiter, data, at)
        if not grammar.mark and _LINE_END.match(data, at):
            break
    return _CsvRecord(start, *_line_end(data, at), cells, quoted, misquoted)


def _csv_records(data: bytes, final: bool, syntax: Syntax) -> Iterator[_CsvRecord]:
    at = 0
    while at < len(data):
        try:
            record = _csv_record(data, at, final, _grammar(syntax))
        except _UnfinishedError:
            return
        yield record
        at = record.after


def _lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def scan(data: bytes, final: bool, syntax: Syntax) -> tuple[int, int]:
    """The bytes and the line ends in the whole records with which the data starts."""
    used = len(data)
    _, quote, escape, *_ = syntax
    joins_lines = quote if quote >= 0 else escape
    if joins_lines >= 0 and joins_lines in data:
        used = max((record.after for record in _csv_records(data, final, syntax)), default=0)
    return used, _lines(data[:used])


def _record_state(record: _CsvRecord, text: bytes, width: int, shape: Shape, header: bytes) -> int:
    least, most, keep_empty = shape
    if record.misquoted:
        return MISQUOTED
    if not record.quoted and not any(record.cells):
        if not record.cells or (len(record.cells) == 1 and width != 1):
            return BLANK
        if not keep_empty:
            return EMPTY
    if header and text == header:
        return HEADER
    return ROW if least <= len(record.cells) <= most and not any(record.cells[width:]) else RAGGED


def columns(
    data: bytes,
    final: bool,
    syntax: Syntax,
    shape: Shape,
    keep: bytes,
    null_values: tuple[bytes, ...],
    header: bytes,
    records: NDArray[np.int64],
    widest: int = 2,
) -> tuple[int, int, int, list[tuple[bytes, bytes, bytes]]]:
    """Read as many records as there is room for in `records`.

    Each gets five numbers there: where it starts and stops, the line ends before it, its cells and its state.
    `keep` has a byte per column, which is not 0 for those wanted. Empty cells and `null_values` are null.
    Gives the bytes used, the line ends in them, the number of records, and for each wanted column
    the validity, int32 offsets and data of its cells in the records that are rows.
    `widest` lets tests keep the C kernel's search of plain rows to 0: portable C, 1: SSE2 or NEON, 2: AVX2.
    """
    used = lines = count = 0
    rows = []
    for record in islice(_csv_records(data, final, syntax), len(records)):
        state = _record_state(record, data[record.start : record.stop], len(keep), shape, header)
        records[count] = record.start, record.stop, lines, len(record.cells), state
        used = record.after
        lines = lines + _lines(data[record.start : record.after])
        count = count + 1
        if state == ROW:
            rows.append(record.cells + [b""] * (len(keep) - len(record.cells)))
    buffers = []
    for column in (column for column, wanted in enumerate(keep) if wanted):
        cells = [b"" if row[column] in null_values else row[column] for row in rows]
        sizes = np.array([0, *map(len, cells)])
        validity = np.packbits(sizes[1:] > 0, bitorder="little")
        buffers.append((validity.tobytes(), sizes.cumsum().astype(np.int32).tobytes(), b"".join(cells)))
    return used, lines, count, buffers
