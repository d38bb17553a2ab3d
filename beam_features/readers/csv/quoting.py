"""Working out whether quotes and backslashes mean anything in a file."""

import re

import numpy as np

from beam_features._kernel.constants import MISQUOTED
from beam_features.readers.csv.cells import STATE, WHITESPACE, Syntax, read_cells
from beam_features.readers.csv.options import CsvOptions
from beam_features.readers.csv.sample import agreement

_USUALLY_QUOTED = (",", ";", " ", WHITESPACE)
"""Text holds these so often that writers quote. Between tabs, bars and the like, many do not."""
_DUMP_ESCAPE = re.compile(rb'\\[\\"\t\n,;|tnr0N]')


def ways_of_quoting(sample: bytes, final: bool, syntax: Syntax, options: CsvOptions) -> list[Syntax]:
    """The syntaxes that the sample suggests, the likeliest first."""
    ways = [syntax]
    if options.escape is None and syntax.quote and b'\\"' in sample:
        ways.append(syntax._replace(escape="\\"))
    is_quoted = bool(syntax.quote) and _wraps_cells(sample, syntax, syntax.quote)
    if options.quote is None:
        if _quotes_are_text(sample, final, syntax, options):
            is_quoted = False
            ways.insert(0, syntax._replace(quote=""))
        if not is_quoted and _wraps_cells(sample, syntax, "'"):
            # Apostrophes are text too, so they win a tie only if the very first cell has them.
            ways.insert(0 if sample.startswith(b"'") else len(ways), syntax._replace(quote="'"))
    if not is_quoted and not options.quote and options.escape is None and _may_be_dump(sample):
        # `C:\temp` could be an escape, so it wins a tie only beside the \N with which a database writes NULL.
        has_nulls = re.search(rb"(?m)(?:^|\t)\\N(?:\t|$)", sample)
        ways.insert(0 if has_nulls else len(ways), syntax._replace(quote="", escape="\\"))
    return ways


def with_stray_quotes(syntax: Syntax, width: int, sample: bytes, options: CsvOptions) -> Syntax:
    """A syntax that watches for stray quotes, since the lines below the sample may yet show that a file is unquoted."""
    if options.quote is not None or syntax.quote != '"' or syntax.delimiter in _USUALLY_QUOTED or width < 2:
        return syntax
    return syntax._replace(row_cells=width, strays_are_text=not _quoted_cells(syntax).search(sample))


def _delimiter_pattern(syntax: Syntax) -> bytes:
    return b"[ \t]" if syntax.delimiter == WHITESPACE else re.escape(syntax.delimiter.encode())


def _wraps_cells(sample: bytes, syntax: Syntax, quote: str) -> bool:
    mark = re.escape(quote.encode())
    edge = b"(?:[\r\n]|%b)" % _delimiter_pattern(syntax)
    pattern = b"%b *+%b[^%b]*+%b *%b" % (edge, mark, mark, mark, edge)
    return quote.encode() in sample and bool(re.search(pattern, b"\n" + sample + b"\n"))


def _quoted_cells(syntax: Syntax) -> re.Pattern[bytes]:
    delimiter = _delimiter_pattern(syntax)
    end = rb" *(?:[\r\n]|%b|\Z)" % delimiter
    return re.compile(rb'(?:\A|(?<=[\r\n])|(?<=%b)) *+"(?:\\"(?!%b)|""|[^"])*+"(?=%b)' % (delimiter, end, end))


def _quotes_are_text(sample: bytes, final: bool, syntax: Syntax, options: CsvOptions) -> bool:
    """Whether the quotes that no writer of quoted cells would leave are at least as many as the others."""
    if syntax.delimiter in _USUALLY_QUOTED or b'"' not in sample or syntax.delimiter.encode() not in sample:
        return False
    quoted_cells = _quoted_cells(syntax)
    width = agreement(sample, final, syntax._replace(quote=""), options).width
    if width < 2 or (quoted_cells.match(sample) and not options.column_names):
        return False
    wary = syntax._replace(row_cells=width, escape="\\" if b'\\"' in sample else syntax.escape)
    block = read_cells(sample, final, wary, b"", len(sample))
    rest, sound = quoted_cells.subn(b"", sample[: block.size])
    bare = sum(b'"' in line and syntax.delimiter.encode() in line for line in rest.splitlines())
    joining = np.count_nonzero(block.records[:, STATE] == MISQUOTED) if sound else 0
    return bool(max(bare, joining) >= max(sound, 1))


def _may_be_dump(sample: bytes) -> bool:
    """Whether there are escapes, and every backslash is part of one or of a NULL."""
    return bool(set(_DUMP_ESCAPE.findall(sample)) - {b"\\N"}) and b"\\" not in _DUMP_ESCAPE.sub(b"", sample)
