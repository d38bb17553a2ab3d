"""The rows that `init` looks at, the options with which it read them, and whether that went well enough."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow.compute as pc

from beam_features.batch.bad_row import BadRow
from beam_features.batch.batch import Batch
from beam_features.batch.fields import column_names, field_names
from beam_features.batch.names import near_matches
from beam_features.batch.origin import WHOLE_ROW
from beam_features.batch.part import Part
from beam_features.cli.headers import is_header, is_number, states_size
from beam_features.cli.sampled_column import SampledColumn
from beam_features.cli.sampling import read_sample, sample
from beam_features.cli.terminal import count_of, warn
from beam_features.engine.needs import ANY_USE, Needs
from beam_features.errors import InputError
from beam_features.kinds.cause import Cause
from beam_features.kinds.contract import Cells
from beam_features.kinds.raw import python_values
from beam_features.readers.csv import CsvReader
from beam_features.readers.reader import InputFile, Reader

_SAMPLE_ROWS = 50_000
_MOST_UNREADABLE = 0.1
"""Beyond this share, the file is being misread rather than flawed."""
_MOST_FIELDS = 1000
"""An object with more is a map, whose keys are data."""
_OTHER_FORMATS = {
    r"(?i)<(?:!doctype|html|\?xml)": "a web page or XML, as a failed download does",
    r"version https://git-lfs": "a pointer of Git LFS. Run `git lfs pull`",
    r'\[?\{ *"': "JSON. Give --format jsonl",
}
_SPACED_NUMBERS = r"(?:(?:^|\s+)[-+]?\.?\d[-+.\deE]*){2}(?:\s|$)"


@dataclass(frozen=True)
class FirstLook:
    options: dict[str, Any]
    """The reader's: those that were given, and those that settle the header."""
    columns: dict[str, SampledColumn]
    rows: int
    is_whole_input: bool
    unreadable: Sequence[BadRow]
    guesses: Sequence[str]


def look_at(data: str, reader: Reader, given: Mapping[str, Any], label: str | None) -> FirstLook:
    """Raises an InputError if the rows are too few or too badly read to judge."""
    matched = reader.match()
    header = _header_options(reader, matched[0], label)
    header |= _distinct_names(replace(reader, **header), matched[0])
    parts = sample(replace(reader, **header), matched, _SAMPLE_ROWS)
    batches = _read(parts)
    rows = sum(map(len, batches))
    unreadable = [row for batch in batches for row in batch.unreadable]
    if isinstance(reader, CsvReader) and batches:
        _refuse_other_formats(data, batches[0].names)
    _refuse_unreadable(data, rows, unreadable)
    options = {**given, **header}
    is_named = options.get("header") is not False or "column_names" in given
    columns = {name: SampledColumn(name, batches, is_named=is_named) for name in _leaf_names(batches)}
    if isinstance(reader, CsvReader) and len(columns) == 1 and "delimiter" not in given:
        _refuse_spaced(data, *columns.values())
    _share_missing_words(list(columns.values()))
    sizes: Counter[str | None] = Counter()
    for batch in batches:
        sizes[batch.origin.file] += len(batch) + len(batch.unreadable)
    is_whole_input = len(parts) == len(matched) and max(sizes.values()) < _SAMPLE_ROWS // len(parts)
    guesses = list(dict.fromkeys(guess for batch in batches for guess in batch.guesses))
    return FirstLook(options, columns, rows, is_whole_input, unreadable, guesses)


def first_problem(unreadable: Sequence[BadRow]) -> str:
    return unreadable[0].message.splitlines()[0]


def _read(parts: Sequence[Part]) -> list[Batch]:
    """As the job will, which may read any column as numbers, dates or lists."""
    names = _leaf_names([batch for part in parts for batch in islice(part.samples(None), 1)])
    return read_sample(parts, Needs(dict.fromkeys(names, ANY_USE.wanted[WHOLE_ROW]), whole_rows=True), {})


def _refuse_other_formats(data: str, header: Sequence[str]) -> None:
    """Nearly any text can be read as a CSV file."""
    for start, what in _OTHER_FORMATS.items():
        if header and re.match(start, header[0]):
            raise InputError(f"{data} is no CSV file. It starts like {what}.")


def _refuse_unreadable(data: str, rows: int, unreadable: Sequence[BadRow]) -> None:
    if not rows and not unreadable:
        raise InputError(f"{data} has no rows to look at.")
    total = rows + len(unreadable)
    if len(unreadable) > _MOST_UNREADABLE * total:
        first = unreadable[0]
        advice = Cause.of(first.cause).advice
        raise InputError(
            f"{data} could hardly be read: {len(unreadable):,} of {count_of(total, 'row')} failed. "
            f"The first:\n{first_problem(unreadable)}{f' {advice}.' if advice else ''}\n"
            "If the file is sound, say how to read it with --format or --option KEY=VALUE.",
            file=first.file,
            line=first.line,
            record=first.record,
        )


def _refuse_spaced(data: str, column: SampledColumn) -> None:
    """The reader does not guess that spaces part the cells, so it gives each line as one."""
    if column.is_list or column.is_numeric or column.is_empty:
        return
    if pc.mean(pc.match_substring_regex(column.labels, _SPACED_NUMBERS)).as_py() > 0.5:
        problem = f"{data} could hardly be read: each line is one cell, with spaces between numbers."
        raise InputError(f"{problem}\nGive --option delimiter=whitespace.")


def _share_missing_words(columns: Sequence[SampledColumn]) -> None:
    words: set[str] = set()
    for column in columns:
        try:
            if column.is_numeric and not column.is_list:
                words.update(column.odd_words)
        except InputError:
            continue  # The column's own advice tells of it.
    for column in columns:
        column.gaps_among_numbers = frozenset(words)


def _header_options(reader: Reader, file: InputFile, label: str | None) -> dict[str, Any]:
    """A first row that is like the others is a header only if it has the label, or names what is below it."""
    if not isinstance(reader, CsvReader):
        return {}
    layout = reader.layout(file)
    if not layout.dialect.header_in_doubt:
        return {}
    names = layout.dialect.names
    batches = [
        batch
        for part in sample(replace(reader, column_types=None), [file], 1)
        for batch in islice(part.samples(None), 1)
    ]
    first_line = layout.first_lines.splitlines()[0].decode()
    rows = [[cell or "" for cell in row] for batch in batches for row in python_values(tuple(batch.columns))]
    without_header = {"header": False, "column_names": [f"column_{number}" for number in range(1, len(names) + 1)]}
    if reader.skip_rows is None and states_size(first_line, len(rows), len(names)):
        warn("The first line counts the rows and columns, so it is skipped. Put your own names in column_names.")
        return {"skip_rows": 1, **without_header}
    likeness = "holds numbers" if any(map(is_number, names)) else "is like the others"
    if near_matches(label or "\0", names) or is_header(names, rows):
        warn(f"The first row {likeness}, but is taken for a header. If it is none, give column_names.")
        return {"header": True}
    warn(f"The first row {likeness}, so it is not taken for a header. Put your own names in column_names.")
    return without_header


def _distinct_names(reader: Reader, file: InputFile) -> dict[str, Any]:
    """No job could name a column that shares its name with another."""
    names = reader.layout(file).dialect.names if isinstance(reader, CsvReader) else ()
    counts = Counter(names)
    if len(counts) == len(names):
        return {}
    distinct = [f"{name}_{at}" if counts[name] > 1 else name for at, name in enumerate(names, 1)]
    if len(set(distinct)) < len(names):
        return {}
    warn("Some columns share a name, so column_names adds their positions. Every file must have them in this order.")
    return {"header": True, "column_names": distinct}


def _leaf_names(batches: Sequence[Batch]) -> list[str]:
    """A nested field is read by its dotted name, so what holds it is left out."""
    within: dict[str, dict[str, None]] = {}
    for batch in batches:
        for name, cells in batch.named_columns():
            within.setdefault(name, {}).update(dict.fromkeys(_names_within(name, cells)))
    leaves: list[str] = []
    for column, names in within.items():
        holders = {name[: dot.start()] for name in names for dot in re.finditer(r"\.", name)}
        leaves += [column] if len(names) > _MOST_FIELDS else [name for name in names if name not in holders]
    return [name for name in dict.fromkeys(leaves) if name]


def _names_within(name: str, cells: Cells) -> Iterator[str]:
    """Any record may have a field that the others lack."""
    if not isinstance(cells, list):
        yield from column_names(name, cells.type)
        return
    yield name
    for cell in cells:
        if isinstance(cell, dict | list):
            yield from field_names({name: cell})
