"""The first records of a file, as some syntax cuts them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beam_features._kernel.constants import BLANK, EMPTY, MISQUOTED, ROW
from beam_features.errors import InputError
from beam_features.kinds.numbers import MISSING_WORDS
from beam_features.limits import MOST_COLUMNS
from beam_features.readers.csv.cells import CELLS, LINE, START, STATE, STOP, Syntax, read_cells
from beam_features.readers.csv.options import CsvOptions

NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?")
_SAMPLE_RECORDS = 400
_MOST_TITLES = 30


class Record(NamedTuple):
    line: int
    """From 0, within the sample."""
    text: bytes
    cells: list[str]

    @property
    def next_line(self) -> int:
        return self.line + len(self.text.splitlines())

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        """The number of cells, without the empty ones at the end."""
        extent = len(self.cells)
        while extent and not self.cells[extent - 1]:
            extent -= 1
        return extent

    @property
    def is_quoted(self) -> bool:
        """Whether its first cell is."""
        return self.text.startswith(b'"')

    @property
    def has_numbers(self) -> bool:
        return any(map(NUMBER.fullmatch, self.cells))


class Agreement(NamedTuple):
    """How well a syntax cuts the sample. The greater is the better."""

    share: float
    """The share of records with `width` cells. It is at most 0 for one column, and above 1 if `column_names` fit."""
    width: int
    """The usual number of cells."""


def records_of(sample: bytes, final: bool, syntax: Syntax, path: str) -> list[Record]:
    """The sample's records that are not empty. A misquoted one has a single cell."""
    width = int(read_cells(sample, final, syntax, b"", _SAMPLE_RECORDS).records[:, CELLS].max(initial=0))
    if width > MOST_COLUMNS:
        raise InputError(f"{path} has a row of {width:,} cells, but at most {MOST_COLUMNS:,} columns are read.")
    _, _, records, columns = read_cells(sample, final, syntax, b"\1" * width, _SAMPLE_RECORDS)
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    found = []
    for record in records[(records[:, STATE] == ROW) | (records[:, STATE] == MISQUOTED)].tolist():
        text = sample[record[START] : record[STOP]]
        cells = next(rows)[: record[CELLS]] if record[STATE] == ROW else [text.decode()]
        found.append(Record(record[LINE], text, [cell or "" for cell in cells]))
    return found


def is_value(cell: str, options: CsvOptions) -> bool:
    return cell.lower() not in MISSING_WORDS and cell not in options.null_values


def commonest(counts: Sequence[int]) -> int:
    """The commonest count; of several, the largest."""
    return max(Counter(counts).items(), key=lambda pair: (pair[1], pair[0]), default=(1, 0))[0]


def agreement(sample: bytes, final: bool, syntax: Syntax, options: CsvOptions) -> Agreement:
    records = read_cells(sample, final, syntax, b"", _SAMPLE_RECORDS).records
    records = records[(records[:, STATE] != BLANK) & (records[:, STATE] != EMPTY)]
    hashed = np.frombuffer(sample, np.uint8)[records[:, START]] == ord("#")
    records = records if hashed.all() else records[~hashed]  # Comments have no say.
    counts = np.where(records[:, STATE] == MISQUOTED, 0, records[:, CELLS]).tolist()
    several = [count for count in counts if count > 1]
    if not several:
        return Agreement(-counts.count(0) / (len(counts) or 1), 1)
    width = commonest(several)
    if options.column_names and len(options.column_names) in counts:
        width = len(options.column_names)
        return Agreement(1 + counts.count(width) / len(counts), width)
    below = counts[counts.index(several[0]) :]
    above = len(counts) - len(below)
    if counts[0] == 1 and (below.count(width) <= max(1, len(below) / 2) or above > max(_MOST_TITLES, len(below))):
        return Agreement(0, 1)  # One column, in which the mark is only text.
    return Agreement(counts.count(width) / len(counts), width)
