"""Working out, from the start of a file, how it is laid out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from beam_features._kernel.constants import Shape
from beam_features.batch.names import fold
from beam_features.errors import InputError
from beam_features.kinds.numbers import MISSING_WORDS
from beam_features.readers.csv.cells import ANY_NUMBER, Syntax
from beam_features.readers.csv.delimiters import find_syntax, syntax_guesses
from beam_features.readers.csv.first_row import has_row_names, lacks_one_cell, resembles_rows
from beam_features.readers.csv.options import CsvOptions
from beam_features.readers.csv.quoting import with_stray_quotes
from beam_features.readers.csv.sample import NUMBER, Record, agreement, commonest, is_value, records_of

_MEASURE = re.compile(r"(?i)[+-]?(?:[.,]?\d|inf(?:inity)?$)")
"""The start of a number, a date or a time."""
_UNIT = re.compile(
    r"\(.+\)|\[.+\]|.*[%°µ²³$€£].*|\w{1,5}/\w{1,5}|[kmcdnuhM]?(?:[gmslLWVAJN]|Wh|Hz|Pa|bar|mol)|[CFKh]|deg\w*|pp[mb]|lbs?"
    r"|USD|EUR|GBP|(?i:percent|(?:sec|second|min|minute|hour|day|year|meter|metre|mile)s?)"
)


@dataclass(frozen=True)
class Dialect:
    syntax: Syntax
    names: tuple[str, ...]
    shape: Shape
    first_line: int
    """The first line below the header, from 1."""
    header: bytes
    """Its text, to know it if it comes again."""
    header_in_doubt: bool
    """The header was not vouched for, and is like the rows."""
    guesses: tuple[str, ...]
    units_line: int | None = None
    """The line of a row that looks like one of units."""
    comment_start: bytes = b""
    """A row that starts so may be a comment."""
    may_have_row_names: bool = False
    """The rows have a cell more than the header, and nothing says which."""


def find_dialect(sample: bytes, final: bool, options: CsvOptions, path: str) -> Dialect:
    """`sample` holds whole lines, from below those that `skip_rows` names."""
    syntax = find_syntax(sample, final, options, path)
    records = records_of(sample, final, syntax, path)
    skipped = options.skip_rows or 0
    if not records:
        return Dialect(syntax, tuple(options.column_names or ()), (1, ANY_NUMBER, False), skipped + 1, b"", False, ())
    top = 0
    if options.skip_rows is None:
        top = _find_top(records, agreement(sample, final, syntax, options).width, options)
        if top and not options.column_names and _has_row_names(records[top - 1], records[top:], syntax, options):
            top -= 1
    first = records[top]
    given = options.column_names
    has_header = options.header
    if has_header is None:
        has_header = given is None or _names_columns(first, given, f"{path}, line {skipped + first.line + 1}")
    rows = records[top + 1 :] if has_header else records[top:]
    row_names = has_header and not given and _has_row_names(first, rows, syntax, options)
    names = tuple(given or _names(first._replace(cells=["", *first.cells]) if row_names else first, rows))
    syntax = with_stray_quotes(syntax, len(names), sample, options)
    shape = _find_shape(len(names), rows, options)
    guesses = syntax_guesses(syntax, options) if len(names) > 1 else []
    if top:
        above = "The first line is" if first.line == 1 else f"The first {first.line} lines are"
        guesses.append(f"{above} not part of the table (skip_rows).")
    if has_header and given and options.header is None:
        guesses.append("The first row is a header (header).")
    if row_names and options.row_names is None:
        guesses.append("The first column has no cell in the header, and is called column_1 (row_names).")
    if shape[1] > len(names) and options.trailing_delimiter is None:
        guesses.append("Rows end in a delimiter (trailing_delimiter).")
    first_line = skipped + 1
    if options.units_row and rows:
        first_line += rows[0].next_line
    elif has_header:
        first_line += first.next_line
    elif top:
        first_line += first.line
    # A row may equal a header of nothing but numbers, or that of a single column.
    has_words = any(cell and not NUMBER.fullmatch(cell) for cell in first.cells)
    has_units = has_header and options.units_row is None and _starts_with_units(rows, options)
    return Dialect(
        syntax,
        names,
        shape,
        first_line,
        header=first.text if has_header and len(names) > 1 and has_words else b"",
        header_in_doubt=given is None and options.header is None and not row_names and resembles_rows(first, rows),
        guesses=tuple(guesses),
        units_line=skipped + 1 + rows[0].line if has_units else None,
        comment_start=_comment_start(records[:top], rows) if options.comment is None else b"",
        may_have_row_names=has_header and not given and not row_names and lacks_one_cell(first, rows),
    )


def _has_row_names(header: Record, rows: list[Record], syntax: Syntax, options: CsvOptions) -> bool:
    if options.row_names is None:
        return has_row_names(header, rows, syntax.delimiter)
    return options.row_names and (not rows or lacks_one_cell(header, rows))


def _starts_with_units(rows: list[Record], options: CsvOptions) -> bool:
    """Whether the first row has no number, and names a unit where all other rows have numbers."""
    if len(rows) < 2 or any(map(_MEASURE.match, rows[0].cells)):
        return False
    first = rows[0]
    below = [row.cells for row in rows[1:] if len(row.cells) == len(first.cells)]
    units = []
    for cell, column in zip(first.cells, zip(*below, strict=True), strict=False):
        values = [one for one in column if is_value(one, options)]
        if is_value(cell, options) and values and all(map(_MEASURE.match, values)):
            units.append(cell)
    return any(map(_UNIT.fullmatch, units))


def _comment_start(above: list[Record], rows: list[Record]) -> bytes:
    """`#FF0000` is a value, unless the file has comments above its table. Nor are most rows of a table comments."""
    start = b"#" if any(record.text.startswith(b"#") for record in above) else b"# "
    return b"" if sum(row.text.startswith(start) for row in rows) > len(rows) / 2 else start


def _find_top(records: list[Record], width: int, options: CsvOptions) -> int:
    """The first record of the table, below any titles and comments."""
    uncommented = next((at for at, record in enumerate(records) if not _is_comment(record, records[at + 1 :])), 0)
    candidates = list(enumerate(records))[uncommented:]
    if options.column_names and options.header is not True:
        # Without a header, to skip a row is to lose it. So only what cannot be one is skipped.
        named = (
            at for at, record in candidates if _folded(record.cells[: record.extent]) == _folded(options.column_names)
        )
        several = (at for at, record in candidates if len(record.cells) > 1 and len(options.column_names) > 1)
        top = next(named, next(several, uncommented))
        skipped = records[uncommented:top]
        may_be_rows = any(record.has_numbers or record.filled == len(options.column_names) for record in skipped)
        return uncommented if may_be_rows else top
    extent = max((record.extent for record in records if len(record.cells) == width), default=width)
    for at, record in candidates:
        if record.extent <= width and record.filled > extent / 2 and len(record.cells) >= extent:
            if _is_title(record, records[at + 1 :], options):
                continue
            # A row of numbers is no header if a row of names, with too few or too many cells, is just above it.
            above = records[at - 1] if at > uncommented else None
            if above and record.has_numbers and not above.has_numbers and above.filled >= max(1, extent / 2):
                return at - 1 if len(above.cells) > 1 else at
            return at
    return uncommented


def _is_title(record: Record, below: list[Record], options: CsvOptions) -> bool:
    """A title may have as many commas as the table. Then an empty line follows, and names above a column of numbers."""
    if len(below) < 3 or below[0].line == record.next_line or below[1].line > below[0].next_line:
        return False
    names, *rows = below
    if _starts_with_units(below, options):
        return False
    columns = zip(names.cells, *(row.cells for row in rows if len(row.cells) == len(names.cells)), strict=True)
    has_numbers = any(
        name[:1].isalpha() and name.lower() not in MISSING_WORDS and cells and all(map(NUMBER.fullmatch, cells))
        for name, *cells in columns
    )
    return has_numbers and not resembles_rows(names, rows)


def _is_comment(record: Record, below: list[Record]) -> bool:
    """A header may start with # too, as in `#id,name`. So may a row."""
    if not record.text.startswith(b"#") or not below:
        return False
    rest = [other for other in below if not other.text.startswith(b"#")] or below
    if len(record.cells) != commonest([len(other.cells) for other in rest]):
        return True
    return record.text.startswith((b"# ", b"##")) and (len(record.cells) == 1 or not below[0].has_numbers)


def _folded(names: Sequence[str]) -> list[str]:
    return list(map(fold, names))


def _names_columns(first: Record, given: Sequence[str], where: str) -> bool:
    cells = _folded(first.cells[: first.extent])
    names = _folded(given)
    if cells != names and len(set(cells) & set(names)) > max(1, len(names) / 2):
        raise InputError(
            f"{where} looks like a header, but differs from column_names. "
            "Leave column_names out, or set header: true to replace these names and false if this is a row."
        )
    return cells == names


def _names(header: Record, rows: list[Record]) -> list[str]:
    """A column without a name is named by its position, unless it is the last and is mostly empty."""
    width = max(header.extent, min(len(header.cells), commonest([row.extent for row in rows])))
    return [name.strip() or f"column_{at}" for at, name in enumerate(header.cells[:width], 1)]


def _find_shape(width: int, rows: list[Record], options: CsvOptions) -> Shape:
    least = width
    most = ANY_NUMBER if options.trailing_delimiter else width
    counts = [len(row.cells) for row in rows]
    if options.trailing_delimiter is None and (usual := commonest(counts)) > width:
        # Unless most rows do so, an extra empty cell more likely means that the others have shifted.
        trailing = sum(len(row.cells) == usual and row.extent <= width for row in rows)
        if trailing > len(rows) / 2:
            least = width if width in counts else usual
            most = usual
    return 1 if options.short_rows else least, most, options.skip_empty_rows is False
