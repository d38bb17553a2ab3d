"""The rows of one split of a CSV file."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
import pyarrow as pa

from beam_features._kernel.constants import EMPTY, HEADER, MISQUOTED, RAGGED, ROW
from beam_features.batch.bad_row import BadRow, jsonable
from beam_features.batch.batch import Batch
from beam_features.batch.names import near_matches, unknown_column
from beam_features.batch.origin import Notations, Origin, Spelling
from beam_features.batch.sizes import BATCH_ROWS
from beam_features.kinds.cause import Cause
from beam_features.kinds.column_types import column_type
from beam_features.kinds.contract import Cells
from beam_features.offsets import Indices
from beam_features.readers.csv.cells import CELLS, LINE, START, STATE, STOP, CsvBlock, read_cells
from beam_features.readers.csv.dialect import Dialect
from beam_features.readers.csv.options import CsvOptions
from beam_features.readers.text_files import Lines, TextSplit, is_utf8

_MOST_ROWS = 2 * BATCH_ROWS
"""A block already bounds the bytes of a batch."""
NO_HEADER = "If the file has no header, give column_names."
TOTALS = re.compile(rb'(?i)[ ,;\t|"]*(?:(?:grand )?totals?|sum)[ :"]*[,;\t|]')
_ESCAPED_END = re.compile(rb"\\(?:[\t,;|]|$)")
_CAUSES = {
    MISQUOTED: Cause(
        "a quote is not closed, or text follows it",
        'Mend the row, set escape, or set quote to "" if quotes are plain text',
        "quote",
    ),
    HEADER: Cause("the header comes again", "Take it out, or read the parts as files of their own"),
}
_UNITS = Cause(
    "the first row looks like a row of units", "Set units_row to true to skip it or to false to keep it", "units_row"
)
_COMMENT = Cause(
    "the line looks like a comment", 'Set comment to "#" to skip such lines or to "" to keep them', "comment"
)


@dataclass(frozen=True)
class CsvSplit(TextSplit):
    dialect: Dialect
    expects_totals: bool
    """Whether a last row that starts with "Total" would be unlike the others."""


@dataclass(frozen=True, eq=False)
class _CsvText:
    """The text of a batch's rows."""

    data: bytes
    records: Indices
    dialect: Dialect
    null_values: Sequence[str]
    known: Mapping[int, Cells]
    """The batch's columns that need not be read again, by their place in the file."""
    has_only_rows: bool

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        return [(name, self._columns[at][start : start + count]) for at, name in enumerate(self.dialect.names)]

    @cached_property
    def _columns(self) -> Mapping[int, Cells]:
        dialect = self.dialect
        places = range(len(dialect.names))
        others = [at for at in places if at not in self.known]
        if not others:
            return self.known
        text = self.data
        if not self.has_only_rows:
            text = b"".join(text[start:stop] + b"\n" for start, stop in self.records[:, :LINE].tolist())
        keep = bytes(at not in self.known for at in places)
        parts: list[CsvBlock] = []
        while text or not parts:
            parts.append(read_cells(text, True, dialect.syntax, keep, BATCH_ROWS, dialect.shape, self.null_values))
            text = text[parts[-1].size :]
        columns = [pa.concat_arrays(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)]
        return {**self.known, **dict(zip(others, columns, strict=True))}


def read_split(
    split: CsvSplit, lines: Lines, options: CsvOptions, spelling: Spelling, notations: Notations
) -> Iterator[Batch]:
    dialect = split.dialect
    kept = _kept(dialect, options, split.file.path)
    keep = bytes(name in kept for name in dialect.names)
    names = [name for name in dialect.names if name in kept]
    lines.skip_to(dialect.first_line)
    for number in count():
        if not lines.fill():
            return
        data = lines.data
        line = lines.line
        cells = read_cells(
            data, lines.final, dialect.syntax, keep, _MOST_ROWS, dialect.shape, options.null_values, dialect.header
        )
        lines.advance(cells.size, cells.lines)
        if not cells.size:
            continue
        if len(lines.data) < cells.size:  # Each batch has a fixed cost, so the rest waits for the next block.
            lines.want_more()
        rows = _Rows(split, options, data[: cells.size], line, cells, names)
        if lines.text.encoding:  # Until then, all has been ASCII.
            rows.check_text()
        rows.check_lookalikes()
        if split.is_last and split.expects_totals and rows.ends_in_totals() and lines.only_blanks_remain():
            rows.drop_totals()
        rows.convert_types(notations)
        yield rows.batch((split.file.number, split.start, number), spelling, lines.text.guesses)


def _kept(dialect: Dialect, options: CsvOptions, path: str) -> set[str]:
    if options.columns is None:
        return set(dialect.names)
    kept = set(dialect.names) & set(options.columns)
    for name in options.columns:
        if name in kept:
            continue
        matches = near_matches(name, dialect.names)
        if not matches and dialect.header_in_doubt:
            raise unknown_column(name, dialect.names, path, f"{NO_HEADER} If it has one, set header to true.")
        kept.update(matches)
    if not kept and len(options.columns) > 1 and dialect.names:
        # A file may lack some columns. If it lacks all, its header was probably not understood.
        advice = " ".join([*dialect.guesses, NO_HEADER])
        raise unknown_column(options.columns[0], dialect.names, path, f"Nor has it any other that is read. {advice}")
    return kept


class _Rows:
    """The cells of a block, on their way to being rows."""

    def __init__(
        self, split: CsvSplit, options: CsvOptions, data: bytes, line: int, cells: CsvBlock, names: list[str]
    ) -> None:
        self.split = split
        self.options = options
        self.data = data
        self.line = line
        self.names = names
        self.columns = cells.columns
        self.converted: set[str] = set()
        self.record_count = len(cells.records)
        states = cells.records[:, STATE]
        self.records = cells.records[states == ROW] if states.any() else cells.records
        self.empty_lines = [] if options.skip_empty_rows else (cells.records[states == EMPTY, LINE] + line).tolist()
        self.guesses = ["Empty rows were set aside (skip_empty_rows)."] if self.empty_lines else []
        self.bad_rows = [self._bad_row(record, self._cause(record)) for record in cells.records[states >= RAGGED]]

    def check_text(self) -> None:
        if not is_utf8(self.data):
            spans = enumerate(self.records[:, :LINE].tolist())
            cause = Cause("the row has bytes that are not text in the file's encoding", "Set encoding", "encoding")
            self._refuse([row for row, (start, stop) in spans if not is_utf8(self.data[start:stop])], cause)

    def check_lookalikes(self) -> None:
        """Refuse the lines that have the cells of a row, but are probably none."""
        dialect = self.split.dialect
        if dialect.units_line is not None:
            self._refuse(np.flatnonzero(self.records[:, LINE] + self.line == dialect.units_line).tolist(), _UNITS)
        if dialect.comment_start:
            self._refuse(self._starting_with(dialect.comment_start), _COMMENT)
        if dialect.header:  # Files that were joined end to end keep their byte order marks.
            self._refuse(self._starting_with(codecs.BOM_UTF8 + dialect.header), _CAUSES[HEADER])

    def ends_in_totals(self) -> bool:
        return len(self.records) > 0 and bool(TOTALS.match(self.data, *self.records[-1, :LINE].tolist()))

    def drop_totals(self) -> None:
        if not self.options.totals_row:
            cause = Cause(
                "the last row looks like a row of totals",
                "Set totals_row to true to skip it or to false to keep it",
                "totals_row",
            )
            self.bad_rows.append(self._bad_row(self.records[-1], cause))
        self._drop([len(self.records) - 1])

    def convert_types(self, notations: Notations) -> None:
        failed: dict[int, BadRow] = {}
        texts = dict(zip(self.names, self.columns, strict=True))
        for name, kind in (self.options.column_types or {}).items():
            for at in map(self.names.index, near_matches(name, self.names)[:1]):
                text = self.columns[at]
                self.converted.add(self.names[at])
                self.columns[at], failures = column_type(kind).read(text, notations.of(name))
                for row in failures.keys() - failed.keys():
                    bad_row = self._bad_row(self.records[row], failures[row])
                    cells = {column: cells[row].as_py() for column, cells in texts.items()}
                    failed[row] = replace(bad_row, column=name, value=text[row].as_py(), row=cells)
        self.bad_rows += failed.values()
        self._drop(list(failed))

    def batch(self, order: tuple[int, ...], spelling: Spelling, guesses: tuple[str, ...]) -> Batch:
        dialect = self.split.dialect
        read = set(self.names)
        places = [at for at, name in enumerate(dialect.names) if name in read]
        known = dict(zip(places, self.columns, strict=True))
        if self.options.columns is not None:
            known = {at: column for at, column in known.items() if dialect.names[at] not in self.converted}
        has_only_rows = len(self.records) == self.record_count
        origin = Origin(
            self.split.file.path,
            self.records[:, LINE] + self.line,
            order=order,
            spelling=spelling,
            guesses=(*guesses, *dialect.guesses, *self.guesses),
            whole=_CsvText(self.data, self.records, dialect, self.options.null_values, known, has_only_rows),
            has_schema=True,
            may_hold_padding=bool(dialect.syntax.quote) and dialect.syntax.quote.encode() in self.data,
        )
        unreadable = sorted(self.bad_rows, key=lambda row: row.line or 0)
        batch = Batch(
            self.names,
            self.columns,
            len(self.records),
            origin,
            unreadable=unreadable,
            strict=dialect.header_in_doubt,
            empty_lines=self.empty_lines,
        )
        return batch.select(self.options.columns)

    def _starting_with(self, start: bytes) -> list[int]:
        starts = self.records[:, START]
        likely = np.flatnonzero(np.frombuffer(self.data, np.uint8)[starts] == start[0])
        return [row for row in likely.tolist() if self.data.startswith(start, starts[row])]

    def _refuse(self, rows: list[int], cause: str) -> None:
        self.bad_rows += [self._bad_row(self.records[row], cause) for row in rows]
        self._drop(rows)

    def _drop(self, rows: list[int]) -> None:
        if rows:
            kept = np.delete(np.arange(len(self.records)), rows)
            self.records = self.records[kept]
            self.columns = [column.take(kept) for column in self.columns]

    def _bad_row(self, record: Indices, cause: str) -> BadRow:
        text = jsonable(self.data[record[START] : record[STOP]])
        return BadRow(self.split.file.path, self.line + int(record[LINE]), cause=cause, row=text)

    def _cause(self, record: Indices) -> str:
        if record[STATE] in _CAUSES:
            return _CAUSES[record[STATE]]
        cells = int(record[CELLS])
        width = len(self.split.dialect.names)
        advice = "Quote the cells that hold the delimiter, check delimiter and trailing_delimiter"
        if self.data.startswith(b"#", record[START]):
            advice = 'Set comment to "#" to skip such lines'
        elif not self.split.dialect.syntax.escape and _ESCAPED_END.search(self.data, record[START], record[STOP]):
            advice = 'If backslashes escape, as in the files of MySQL, set escape to a backslash and quote to ""'
        elif cells == width + 1 and self.split.dialect.may_have_row_names:
            advice = "Set row_names if the header lacks the first column, quote cells that hold the delimiter"
        elif cells < width:
            advice = "Mend the row, set short_rows if its last cells are missing"
        elif cells < self.split.dialect.shape[0]:
            return Cause(
                "the row lacks the delimiter that ends the others",
                "Set trailing_delimiter to true",
                "trailing_delimiter",
            )
        columns = "is 1 column" if width == 1 else f"are {width} columns"
        return Cause(f"the row has {cells} {'cell' if cells == 1 else 'cells'}, but there {columns}", advice)
