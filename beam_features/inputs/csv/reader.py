"""The reader of CSV files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa

from beam_features import _kernel
from beam_features.errors import InputError
from beam_features.inputs.csv.batches import NO_HEADER, TOTALS, CsvSplit, read_split
from beam_features.inputs.csv.cells import Syntax, read_cells
from beam_features.inputs.csv.dialect import Dialect, find_dialect
from beam_features.inputs.csv.options import CsvOptions
from beam_features.inputs.reader import InputFile, Split
from beam_features.inputs.rows import ColumnRows, Origin, Rows
from beam_features.inputs.rows.cutting import BATCH_ROWS
from beam_features.inputs.spelling import Spelling
from beam_features.inputs.text_files import Lines, TextFile, split_text

_SAMPLE_BYTES = 256 << 10
_LEAST_SAMPLE_LINES = 20


@dataclass(frozen=True, kw_only=True)
class CsvReader(CsvOptions):
    """CSV and TSV files. Cells are text, unless `column_types` says otherwise; empty ones are missing."""

    def check_columns(self, files: Sequence[InputFile], names: Iterable[str]) -> None:
        super().check_columns(files, names)
        if self.column_types:
            replace(self, columns=None, column_types=None).check_columns(files, self.column_types)

    def samples(self, file: InputFile) -> Iterator[Rows]:
        names = self._layout(file)[1].names
        yield ColumnRows(names, [pa.nulls(0)] * len(names), 0, Origin(file.path))

    def advice_on_columns(self, file: InputFile) -> str:
        dialect = self._layout(file)[1]
        advice = [NO_HEADER] if dialect.header_in_doubt else []
        advice += ["If there are several, set delimiter."] if len(dialect.names) == 1 else []
        return " ".join([*dialect.guesses, *advice])

    def splits(self, file: InputFile) -> Iterator[CsvSplit]:
        file.check_unchanged()
        text, dialect, sample = self._layout(file)
        spelling, codes = self._spelling(text, dialect), dialect.syntax.codes
        totals = sum(map(bool, map(TOTALS.match, sample.splitlines())))
        expects_totals = self.totals_row or (self.totals_row is None and totals <= 1)
        for part in split_text(
            file, text, dialect.first_line, self.split_bytes, lambda data, final: _kernel.csv.scan(data, final, codes)
        ):
            yield CsvSplit(file, part.start, part.size, part.text, part.line, dialect, spelling, expects_totals)

    def read_split(self, split: Split) -> Iterator[Rows]:
        assert isinstance(split, CsvSplit)
        return read_split(split, self)

    def _layout(self, file: InputFile) -> tuple[TextFile, Dialect, bytes]:
        lines = Lines.of_file(TextFile.of(file.path, self.encoding), _SAMPLE_BYTES)
        lines.skip_to((self.skip_rows or 0) + 1)
        while lines.fill() and not lines.final and not self._is_enough(lines.data):
            pass
        if lines.data[:1024].count(0) > 16:
            raise InputError(f"{file.path} is not text, or not in an encoding that can be guessed. Set encoding.")
        sample = _valid(lines.data)
        return lines.text, find_dialect(sample, lines.final, self, file.path), sample

    def _is_enough(self, sample: bytes) -> bool:
        if len(sample) > 16 * _SAMPLE_BYTES:
            return True
        return (
            len(sample) >= _SAMPLE_BYTES / 2
            and _kernel.csv.scan(sample, False, Syntax().codes)[1] > _LEAST_SAMPLE_LINES
        )

    def _spelling(self, text: TextFile, dialect: Dialect) -> Spelling:
        blocks = self._blocks(text, dialect)
        first = next(blocks, [])
        spelling = Spelling(replace(self.given_notation(), json_lists=bool(self.json_lists)))
        spelling = spelling.with_marks(first, dialect.syntax.delimiter, self)
        if self.json_lists is None:
            spelling = spelling.with_lists(first)
        return spelling.with_date_order(chain([first], blocks))

    def _blocks(self, text: TextFile, dialect: Dialect) -> Iterator[list[pa.Array]]:
        """Every column, so that what is guessed does not depend on which are kept."""
        lines, keep = Lines.of_file(text, _SAMPLE_BYTES), b"\1" * len(dialect.names)
        lines.skip_to(dialect.first_line)
        while lines.fill():
            data = _valid(lines.data)
            cells = read_cells(data, lines.final, dialect.syntax, keep, BATCH_ROWS, dialect.shape, self.null_values)
            lines.advance(cells.size, cells.lines)
            if cells.size:
                yield cells.columns


def _valid(data: bytes) -> bytes:
    """With a question mark for each byte that is not UTF-8."""
    return data if data.isascii() else data.decode(errors="surrogateescape").encode(errors="replace")
