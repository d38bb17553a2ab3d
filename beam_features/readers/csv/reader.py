"""The reader of CSV files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from beam_features import _kernel
from beam_features.batch.batch import Batch
from beam_features.batch.origin import Notations, Origin, Spelling
from beam_features.errors import InputError
from beam_features.readers.csv.batches import NO_HEADER, TOTALS, CsvSplit, read_split
from beam_features.readers.csv.cells import Syntax
from beam_features.readers.csv.dialect import Dialect, find_dialect
from beam_features.readers.csv.options import CsvOptions
from beam_features.readers.reader import InputFile, Split
from beam_features.readers.text_files import HEAD_BYTES, Head, Lines
from beam_features.readers.text_splits import Cutting, Scan, TextLayout

_LEAST_SAMPLE_LINES = 20
_MOST_SAMPLE_BYTES = 16 * HEAD_BYTES


@dataclass(frozen=True)
class _CsvLayout(TextLayout):
    dialect: Dialect
    first_lines: bytes
    """The lines that the dialect was worked out from."""

    def measure(self, data: bytes, final: bool) -> tuple[int, int]:
        return _kernel.csv.scan(data, final, self.dialect.syntax.codes)


@dataclass(frozen=True, kw_only=True)
class CsvReader(CsvOptions):
    """CSV and TSV files. Cells are text, unless `column_types` says otherwise; empty ones are missing."""

    def headers(self, file: InputFile) -> Iterator[Batch]:
        names = self.layout(file).dialect.names
        yield Batch(names, [pa.nulls(0)] * len(names), 0, Origin(file.path))

    def stored_names(self, split: Split) -> Sequence[str]:
        assert isinstance(split, CsvSplit)
        return split.dialect.names

    def spelling(self, split: Split) -> Spelling:
        dialect = split.dialect if isinstance(split, CsvSplit) else None  # A file that is not opened has none.
        return replace(
            super().spelling(split),
            json_lists=self.json_lists,
            is_csv=True,
            delimiter=dialect.syntax.delimiter if dialect and len(dialect.names) > 1 else None,
            trim=self.trim,
            null_values=("", *self.null_values),
        )

    def advice_on_columns(self, file: InputFile) -> str:
        dialect = self.layout(file).dialect
        advice = [NO_HEADER] if dialect.header_in_doubt else []
        if len(dialect.names) == 1:
            advice.append("If there are several, set delimiter.")
        return " ".join([*dialect.guesses, *advice])

    def splits(self, file: InputFile, scans: Iterable[Scan] = ()) -> Iterator[CsvSplit]:
        file.check_unchanged()
        layout = self.layout(file)
        dialect = layout.dialect
        totals = sum(map(bool, map(TOTALS.match, layout.first_lines.splitlines())))
        expects_totals = self.totals_row or (self.totals_row is None and totals <= 1)
        for part in Cutting(self, file, layout).cut(scans):
            yield CsvSplit(file, part.start, part.size, part.text, part.line, dialect, expects_totals)

    def sample_split(self, split: Split, columns: Sequence[str] | None) -> Iterator[Batch]:
        """Every column, as text: one that is not read may confirm the notation of another."""
        assert isinstance(split, CsvSplit)
        options = replace(self, columns=None, column_types=None)
        return read_split(split, Lines.of_sample(split), options, self.spelling(split), Notations())

    def read_split(self, split: Split, notations: Notations) -> Iterator[Batch]:
        assert isinstance(split, CsvSplit)
        lines = Lines.of_split(split, len(self.columns or split.dialect.names))
        return read_split(split, lines, self, self.spelling(split), notations)

    def layout(self, file: InputFile) -> _CsvLayout:
        head = Head.of(file.path, self.encoding)
        lines = head.lines()
        lines.skip_to((self.skip_rows or 0) + 1)
        while lines.fill() and not lines.final and not self._is_enough(lines.data):
            pass
        if lines.data[:1024].count(0) > 16:
            raise InputError(
                f"{file.path} is not text, or not in an encoding that can be guessed. Set encoding.", option="encoding"
            )
        sample = _valid(lines.data)
        # In so long a sample, a quote that is still open must not hide the lines below it.
        dialect = find_dialect(sample, lines.final or len(sample) > _MOST_SAMPLE_BYTES, self, file.path)
        head = replace(head, text=lines.text)
        return _CsvLayout(head, dialect.first_line, head.text.splittable, dialect, sample)

    def _is_enough(self, sample: bytes) -> bool:
        if len(sample) > _MOST_SAMPLE_BYTES:
            return True
        return (
            len(sample) >= HEAD_BYTES / 2 and _kernel.csv.scan(sample, False, Syntax().codes)[1] > _LEAST_SAMPLE_LINES
        )


def _valid(data: bytes) -> bytes:
    """The data, with a question mark for each byte that is not UTF-8."""
    return data if data.isascii() else data.decode(errors="surrogateescape").encode(errors="replace")
