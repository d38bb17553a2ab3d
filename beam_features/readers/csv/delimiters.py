"""Working out what stands between the cells of a file."""

import re
from itertools import chain

from beam_features.errors import InputError
from beam_features.limits import MOST_COLUMNS
from beam_features.readers.csv.cells import WHITESPACE, Syntax
from beam_features.readers.csv.first_row import has_row_names
from beam_features.readers.csv.options import CsvOptions
from beam_features.readers.csv.quoting import ways_of_quoting
from beam_features.readers.csv.sample import NUMBER, Record, agreement, is_value, records_of

_DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
_RARE_DELIMITERS = {"::": [b"::"], WHITESPACE: [b" ", b"\t\t"]}
"""Each is tried only if the file holds one of its signs, and taken only if it is plainly better than the usual ones."""
_SPACED_NUMBERS = re.compile(r"(?:[-+.\d]+ +){2}[-+.\d]+")


def find_syntax(sample: bytes, final: bool, options: CsvOptions, path: str) -> Syntax:
    stated = re.match(rb'"?sep=([ -~\t])"?[,;]*[\r\n]', sample)  # Excel's way to name the delimiter.
    named = options.delimiter or (stated[1].decode() if stated else "")
    free = [mark for mark in _DELIMITERS if mark not in (options.quote, options.escape, options.comment)]
    marks = [named] if named else free
    # A mark that the sample lacks can lead only if no other cuts any row.
    for tried in [mark for mark in marks if mark.encode() in sample], marks:
        stated_ways = (ways_of_quoting(sample, final, _stated_syntax(mark, options), options) for mark in tried)
        choices = list(chain.from_iterable(stated_ways))
        scores = [agreement(sample, final, syntax, options) for syntax in choices]
        if any(score.share > 0 for score in scores):
            break
    leaders = [syntax for syntax, score in zip(choices, scores, strict=True) if score == max(scores)]
    best = leaders[0] if max(scores).width == 1 else _break_tie(sample, final, leaders, path)
    if not named and (longer := _with_its_marks(sample, final, best, path)):
        return best._replace(delimiter=longer)
    if not named and (rare := _rare_syntax(sample, final, best, options, path)):
        return rare
    one_column = re.fullmatch(rb"[^,;\r\n]+(?:\s+[+-]?\d+(?:,\d+)?)+\s*", sample[:2000].rstrip(b"+-,"))
    if one_column and not named and not options.column_names and b"," in sample and b"\t" not in sample:
        return best._replace(delimiter=";")  # Its commas are decimal ones.
    return best


def _with_its_marks(sample: bytes, final: bool, syntax: Syntax, path: str) -> str | None:
    """A delimiter such as `~|~`: in the header and the rows alike, the same marks stand on both sides of this one."""
    mark = syntax.delimiter.encode()
    if not re.search(b"[~^#@*]" + re.escape(mark), sample):
        return None
    pattern = b"[~^#@*]*%b[~^#@*]*" % re.escape(mark)
    found = {one for record in records_of(sample, final, syntax, path) for one in re.findall(pattern, record.text)}
    shortest = min(found, key=len, default=mark)
    is_flanked = not shortest.startswith(mark) and not shortest.endswith(mark)
    return shortest.decode() if is_flanked and all(shortest in one for one in found) else None


def _break_tie(sample: bytes, final: bool, leaders: list[Syntax], path: str) -> Syntax:
    """Among delimiters that cut the rows equally well, chooses the one that leaves the most numbers whole."""
    rivals = list({syntax.delimiter: syntax for syntax in reversed(leaders)}.values())
    if len(rivals) == 1:
        return rivals[0]
    numbers = [
        sum(bool(NUMBER.fullmatch(cell)) for record in records_of(sample, final, syntax, path) for cell in record.cells)
        for syntax in rivals
    ]
    if numbers.count(max(numbers)) > 1:
        marks = " or by ".join(_DELIMITERS[syntax.delimiter] for syntax in reversed(rivals))
        raise InputError(
            f"{path}: its cells may be separated by {marks}. Set delimiter.", option="delimiter", file=path
        )
    return rivals[numbers.index(max(numbers))]


def _rare_syntax(sample: bytes, final: bool, best: Syntax, options: CsvOptions, path: str) -> Syntax | None:
    if options.column_names and len(options.column_names) == 1:
        return None
    share = agreement(sample, final, best, options).share
    if share >= 1 and best.delimiter != "\t" and not options.column_names:
        return None
    for mark, signs in _RARE_DELIMITERS.items():
        if not any(sign in sample for sign in signs):
            continue
        ways = ways_of_quoting(sample, final, _stated_syntax(mark, options), options)
        syntax = max(ways, key=lambda way: agreement(sample, final, way, options))
        rare_share, width = agreement(sample, final, syntax, options)
        is_better = rare_share > share or (rare_share == share and _has_tab_among_spaces(sample, final, best, path))
        if not (is_better and 1 < width <= MOST_COLUMNS):
            continue
        if _is_table(records_of(sample, final, syntax, path), width, options):
            return syntax
    return None


def _stated_syntax(delimiter: str, options: CsvOptions) -> Syntax:
    quote = '"' if options.quote is None else options.quote
    return Syntax(delimiter, quote, options.escape or "", options.comment or "", options.trim)


def _has_tab_among_spaces(sample: bytes, final: bool, syntax: Syntax, path: str) -> bool:
    """Whether tabs leave several numbers in one cell of the first line, which is then no header."""
    first = records_of(sample, final, syntax, path)[:1] if syntax.delimiter == "\t" else []
    return any(_SPACED_NUMBERS.match(cell) for record in first for cell in record.cells)


def _is_table(records: list[Record], width: int, options: CsvOptions) -> bool:
    """Names and sentences have spaces and colons too. A table has rows of one width, and a column of numbers."""
    records = [record for record in records if not record.text.startswith(b"#")]
    top = next((at for at, record in enumerate(records) if len(record.cells) == width), len(records))
    rows = records[top:]
    if top and has_row_names(records[top - 1], rows, WHITESPACE):
        return True
    if len(rows) < 2 or (top and rows[0].has_numbers):
        return False
    whole = [row.cells for row in rows if len(row.cells) == width]
    if len(whole) < 0.95 * len(rows) or any(cell.endswith((",", ";", "|")) for cells in whole for cell in cells):
        return False
    if rows[0].is_quoted or (not top and width == len(options.column_names or ())):
        return True
    for column in zip(*whole[1:], strict=True):
        values = [cell for cell in column if is_value(cell, options)]
        if values and all(map(NUMBER.fullmatch, values)):
            return True
    return False


def syntax_guesses(syntax: Syntax, options: CsvOptions) -> list[str]:
    guesses = []
    if options.delimiter is None and syntax.delimiter != ",":
        marks = (_DELIMITERS | {WHITESPACE: WHITESPACE}).get(syntax.delimiter, repr(syntax.delimiter))
        guesses.append(f"Cells are separated by {marks} (delimiter).")
    if options.quote is None and syntax.quote != '"':
        guesses.append("Cells are in single quotes (quote)." if syntax.quote else "Quotes are plain text (quote).")
    if options.escape is None and syntax.escape:
        guesses.append(f"A backslash escapes {'a quote' if syntax.quote else 'delimiters and line ends'} (escape).")
    return guesses
