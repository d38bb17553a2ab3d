"""Cutting a text file between records, without one worker reading all of it.

Whether a line starts a record depends on all the text before it, since it may lie within quotes. So workers scan
stretches of the file at once, each on trial: it begins a block early, and takes the first line there for a record.
A scan that began within quotes soon falls into step. The scans are then chained from the start of the file. One is
believed only if it entered its stretch at the very byte at which the one before left off. From a true start of a
record, it saw what a read of the whole file would see. Any other stretch is scanned again, from that byte.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from beam_features.errors import InputError
from beam_features.readers.reader import InputFile, Split
from beam_features.readers.spelling import SpellingReader
from beam_features.readers.text_files import Head, Lines, TextFile, TextSplit

_BLOCK_BYTES = 1 << 20
"""A file may be cut after the last record of each such block."""
_SPLITS_IN_STRETCH = 8
"""Each scan first works out the file's layout, which takes as long as scanning two splits."""
_LARGEST_LAST_SPLIT = 1.25
"""As a multiple of the size of a split."""


@dataclass(frozen=True)
class TextLayout(ABC):
    """What the start of a file says about its records. Data starts with a record, and ends with a line."""

    head: Head
    first_line: int
    """The line of the first record, from 1."""
    splittable: bool

    @abstractmethod
    def measure(self, data: bytes, final: bool) -> tuple[int, int]:
        """The bytes and lines of all the whole records."""


class Stretch(NamedTuple):
    """The bytes of a file that one worker scans."""

    file: InputFile
    start: int
    end: int


class Mark(NamedTuple):
    """The start of the first record that does not end within some block."""

    offset: int
    line: int
    encoding: str | None
    """The encoding, as far as the text before it settles that."""


class Scan(NamedTuple):
    stretch: Stretch
    marks: list[Mark]
    """The first is where the stretch was entered, and lines count only from there. Empty if nothing is known."""


@dataclass(frozen=True, kw_only=True)
class TextReader(SpellingReader):
    """A reader whose splits are found sooner if many workers first `scan` the file's `stretches`."""

    @abstractmethod
    def layout(self, file: InputFile) -> TextLayout: ...

    @abstractmethod
    def splits(self, file: InputFile, scans: Iterable[Scan] = ()) -> Iterable[Split]:
        """The same splits, whichever scans are given. What they leave out is read here, as it is needed."""

    def stretches(self, file: InputFile) -> list[Stretch]:
        """At least one. They follow from the size alone, so nothing is read."""
        if not _is_large(file.size, self.split_bytes):
            return [Stretch(file, 0, file.size)]
        block = min(self.split_bytes, _BLOCK_BYTES)
        most = min(_SPLITS_IN_STRETCH * self.split_bytes, file.size // 2)
        size = -(-most // block) * block
        return [Stretch(file, start, min(start + size, file.size)) for start in range(0, file.size, size)]

    def scan(self, stretch: Stretch) -> Scan:
        if not _is_large(stretch.file.size, self.split_bytes):
            return Scan(stretch, [])
        stretch.file.check_unchanged()
        layout = self.layout(stretch.file)
        return Scan(stretch, Cutting(self, stretch.file, layout).trial(stretch) if layout.splittable else [])


class Cutting:
    """The search through one file for its splits."""

    def __init__(self, reader: TextReader, file: InputFile, layout: TextLayout) -> None:
        self._reader = reader
        self._file = file
        self._layout = layout
        self._block_bytes = min(reader.split_bytes, _BLOCK_BYTES)

    def cut(self, scans: Iterable[Scan]) -> Iterator[TextSplit]:
        """The file's splits. It is read no further than the splits that are taken."""
        is_cut = self._layout.splittable and _is_large(self._file.size, self._reader.split_bytes)
        return self._parts(self._true_marks(scans) if is_cut else ())

    def _parts(self, marks: Iterable[Mark]) -> Iterator[TextSplit]:
        file = self._file
        split_bytes = self._reader.split_bytes
        text = self._layout.head.text
        start = 0
        line = 1
        for mark in marks:
            text = replace(text, encoding=mark.encoding)
            if start + split_bytes <= mark.offset < file.size:
                yield TextSplit(file, start, mark.offset - start, text, line)
                start = mark.offset
                line = mark.line
                if not _is_large(file.size - start, split_bytes):
                    break
        yield TextSplit(file, start, file.size - start, text, line)

    def trial(self, stretch: Stretch) -> list[Mark]:
        """The marks of a stretch, found without the text before it."""
        entry = self._beginning()
        lines = self._lines(entry._replace(offset=max(0, stretch.start - self._block_bytes)), stretch)
        try:
            if stretch.start:
                lines.skip_to(2)
                lines.advance(*self._layout.measure(lines.data, lines.final))
                entry = Mark(lines.offset, lines.line, lines.text.encoding)
            return [entry, *self._marks(lines, stretch)]
        except InputError:
            # A row may seem too long from a wrong start. If it is, the next scan says so with the true line.
            return []

    def _true_marks(self, scans: Iterable[Scan]) -> Iterator[Mark]:
        trials = dict(scans)
        last = self._beginning()
        for stretch in self._reader.stretches(self._file):
            marks: Iterable[Mark]
            trial = trials.get(stretch)
            if last.offset >= stretch.end:
                continue
            if trial and trial[0].offset == last.offset:
                marks = trial[1:]
                shift = last.line - trial[0].line
            else:
                marks = self._marks(self._lines(last, stretch), stretch)
                shift = 0
            for mark in marks:
                last = mark._replace(line=mark.line + shift, encoding=last.encoding or mark.encoding)
                yield last

    def _beginning(self) -> Mark:
        return Mark(0, 1, self._layout.head.text.encoding)

    def _lines(self, origin: Mark, stretch: Stretch) -> Lines:
        text = replace(self._layout.head.text, encoding=origin.encoding)
        blocks = _aligned_blocks(text, origin.offset, stretch.end, self._block_bytes)
        return Lines(text, blocks, origin.offset, origin.line, transcode=False)

    def _marks(self, lines: Lines, stretch: Stretch) -> Iterator[Mark]:
        """One for each block, to the end of the stretch or of the line that crosses it."""
        if stretch.start == 0:
            lines.skip_to(self._layout.first_line)
        while True:
            lines.advance(*self._layout.measure(lines.data, lines.final))
            yield Mark(lines.offset, lines.line, lines.text.encoding)
            if stretch.end <= lines.read_to and stretch.end < self._file.size:
                return
            if not lines.fill():
                return


def _is_large(size: int, split_bytes: int) -> bool:
    return size > split_bytes * _LARGEST_LAST_SPLIT


def _aligned_blocks(text: TextFile, start: int, end: int, block_bytes: int) -> Iterator[bytes]:
    """Blocks that end at multiples of their size, so that all scans agree. Reading past `end` is not expected."""
    aligned = start - start % block_bytes
    blocks = chain(text.stored(aligned, end - aligned, block_bytes), text.stored(end, None, block_bytes))
    yield next(blocks, b"")[start - aligned :]
    yield from blocks
