"""A text file, however it is compressed and encoded, as blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import BinaryIO

from beam_features import files
from beam_features.batch.sizes import BATCH_BYTES
from beam_features.errors import InputError, UsageError
from beam_features.files import compressed
from beam_features.files.spans import Span, expect
from beam_features.limits import MOST_ROW_BYTES
from beam_features.readers.reader import Split

BLOCK_BYTES = 17 << 18
"""A split has between 16 and 17 MB, and so makes four blocks."""
HEAD_BYTES = 256 << 10
_COLUMNS_IN_BLOCK = 200
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as CSV",
    b"PAR1\x15": "a Parquet file. Read it as one",
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE_BEYOND_ASCII = re.compile(rb"(?<![^\r\n])[^\r\n\x80-\xff]*+[\x80-\xff][^\r\n]*[\r\n]?")
_OTHER_SCRIPT = re.compile(rb"[\xa1-\xff]{4}")
_LATIN = ["cp1252", "cp1250", "cp1254", "cp1257", "iso8859-2"]
_SAMPLE_START = 32 << 10
_LINE_END = re.compile(rb"\r\n|\r|\n")


def is_utf8(text: bytes) -> bool:
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeDecodeError:
        return False


def _likelihoods(sample: bytes, candidates: list[str]) -> dict[str, float]:
    """An encoding that the sample gives no support is left out."""
    import chardet

    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=candidates)
    return {codecs.lookup(one["encoding"]).name: one["confidence"] for one in found if one["encoding"]}


def _is_western(sample: bytes) -> bool:
    scores = _likelihoods(sample, _LATIN)
    # Western names and signs, as in "Muñoz" or "m³", often score a little higher in another code page.
    scores["cp1252"] = max(1.5 * scores.get("cp1252", 0), 0.02)
    return sample.decode(max(scores, key=scores.__getitem__), "ignore") == sample.decode("cp1252", "replace")


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError, ValueError):
        raise UsageError(
            f"encoding must be a name such as utf-8, utf-16 or cp1252, not {encoding!r}.", option="encoding"
        ) from None


@dataclass(frozen=True)
class TextFile:
    """How a file holds its text."""

    path: str
    compression: str | None
    encoding: str | None
    """None while nothing but ASCII has been seen."""
    guessed: bool

    @classmethod
    def of(cls, path: str, compression: str | None, encoding: str | None, head: bytes) -> "TextFile":
        """`head` is the first kilobyte after decompression."""
        for magic, what in _NOT_TEXT.items():
            if head.startswith(magic):
                raise InputError(f"{path} is not text but {what}.")
        marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
        if marked or encoding:
            name = marked or codecs.lookup(encoding or "").name.removesuffix("-sig")
            return cls(path, compression, name + "-le" if name in ("utf-16", "utf-32") else name, False)
        scores = _likelihoods(head, ["utf-8", "utf-16-le", "utf-16-be"]) if 0 in head else {}
        return cls(path, compression, max(scores, key=scores.__getitem__, default=None), True)

    @property
    def guesses(self) -> tuple[str, ...]:
        name = {"cp1252": "Windows-1252", "utf-16-le": "UTF-16", "utf-16-be": "UTF-16"}.get(self.encoding or "")
        return (f"The text was read as {name} (encoding).",) if name and self.guessed else ()

    @property
    def splittable(self) -> bool:
        """Whether reading can start at any line, and ASCII bytes always stand for themselves."""
        return not self.compression and bool(re.match(r"utf-8|ascii|cp125|iso8859|latin", self.encoding or "ascii"))

    def settled_by(self, block: bytes) -> "TextFile":
        """The first lines with text beyond ASCII decide."""
        if self.encoding or block.isascii():
            return self
        lines = _LINE_BEYOND_ASCII.findall(block)
        # Next to no other text passes for UTF-8, so one such line is proof. A stray byte then costs only its own row.
        if any(map(is_utf8, lines)):
            return replace(self, encoding="utf-8")
        if not _is_western(b"".join(lines)):
            raise self._unknown_encoding()
        return replace(self, encoding="cp1252")

    def check_guess(self, lines: bytes) -> None:
        """Almost any bytes pass for Windows-1252: UTF-8 with one stray byte does, and so does Cyrillic."""
        if not self.guessed or self.encoding != "cp1252" or lines.isascii():
            return
        if _OTHER_SCRIPT.search(lines) or any(map(is_utf8, _LINE_BEYOND_ASCII.findall(lines))):
            raise self._unknown_encoding()

    def _unknown_encoding(self) -> InputError:
        message = f"{self.path}: its text is neither all UTF-8 nor all Windows-1252. Set encoding."
        return InputError(message, option="encoding", file=self.path)

    def stored(self, start: int, size: int | None, block_bytes: int) -> Generator[bytes, None, None]:
        """The bytes after decompression."""
        with files.open_read(self.path) as file:
            if size is not None:
                expect(file, [Span(start, start + size)])
            file.seek(start)
            yield from _blocks(file, self.path, self.compression, size, block_bytes)


@dataclass(frozen=True)
class Head:
    """A file with its first block, so that all that is guessed from that takes one read."""

    text: TextFile
    block: bytes

    @classmethod
    def of(cls, path: str, encoding: str | None) -> "Head":
        with files.open_read(path) as file:
            compression = compressed.codec_of(file.read(16))
            if compression in compressed.UNSUPPORTED:
                raise InputError(compressed.unsupported(path, compression), file=path)
            file.seek(0)
            block = b"".join(_blocks(file, path, compression, HEAD_BYTES, HEAD_BYTES))
        return cls(TextFile.of(path, compression, encoding, block[:1024]), block)

    def lines(self) -> "Lines":
        """The lines of the whole file, which is opened again only if they are read past the first block."""
        return Lines(self.text, self._all_blocks(), 0, 1)

    def _all_blocks(self) -> Iterator[bytes]:
        yield self.block
        if len(self.block) < HEAD_BYTES:
            return
        if self.text.compression:
            yield from islice(self.text.stored(0, None, HEAD_BYTES), 1, None)
        else:
            yield from self.text.stored(HEAD_BYTES, None, HEAD_BYTES)


def _blocks(file: BinaryIO, path: str, compression: str | None, size: int | None, block_bytes: int) -> Iterator[bytes]:
    stream, damage = compressed.decompressed(file, compression)
    try:
        while block := stream.read(block_bytes if size is None else min(size, block_bytes)):
            size = size and size - len(block)
            yield block
    except damage as error:
        what = f"the {compression} data is damaged or cut short" if compression else "cannot read"
        raise InputError(f"{path}: {what}: {error}.") from None


@dataclass(frozen=True)
class TextSplit(Split):
    text: TextFile
    line: int
    """The line on which the split starts, from 1."""

    @property
    def is_last(self) -> bool:
        return self.start + self.size == self.file.size


class Lines:
    """A cursor over a text file. `data` holds whole lines that start at line `line`; `advance` consumes some."""

    def __init__(self, text: TextFile, blocks: Iterator[bytes], offset: int, line: int, transcode: bool = True) -> None:
        self.text = text
        self.line = line
        self.data = b""
        self.final = False
        self.offset = offset
        """Where `data` starts in the file, unless it is transcoded."""
        self._blocks = blocks
        self._transcode = transcode
        self._at_start = offset == 0
        self._partial = b""
        self._decoder: codecs.IncrementalDecoder | None = None
        self._fresh = False

    @classmethod
    def of_split(cls, split: TextSplit, columns: int = 1, *, scale: float = 1) -> "Lines":
        """Each column has a fixed cost in each block, so a wide file is read in larger ones.

        So is a format that takes more bytes for each value, by its `scale`.
        """
        block_bytes = min(int(scale * BLOCK_BYTES) * (1 + columns // _COLUMNS_IN_BLOCK), BATCH_BYTES)
        blocks = split.text.stored(split.start, None if split.text.compression else split.size, block_bytes)
        return cls(split.text, blocks, split.start, split.line)

    @classmethod
    def of_sample(cls, split: TextSplit) -> "Lines":
        """The first block is small, and the rest is not fetched unless it is asked for."""
        text = split.text
        if text.compression:
            return cls(text, text.stored(0, None, HEAD_BYTES), 0, split.line)
        first = min(split.size, _SAMPLE_START if split.start else HEAD_BYTES)
        rest = text.stored(split.start + first, split.size - first, BLOCK_BYTES) if first < split.size else ()
        return cls(text, chain(text.stored(split.start, first, first or 1), rest), split.start, split.line)

    @property
    def read_to(self) -> int:
        """Where the last block that was read ends, as `offset` counts."""
        return self.offset + len(self.data) + len(self._partial)

    def fill(self) -> bool:
        """Have data that has not been offered yet. Returns False at the end."""
        while not self._fresh and not self.final:
            # A parser must have seen more than the limit in whole lines, to give up on a quote that is not closed.
            if max(len(self.data), len(self._partial)) > MOST_ROW_BYTES:
                line = self.line + (len(self.data.splitlines()) if len(self._partial) > len(self.data) else 0)
                raise InputError(
                    f"{self.text.path}, line {line}: the row is longer than {MOST_ROW_BYTES >> 20} MB. "
                    "Check that the file is of this format."
                )
            self._read()
        self._fresh = False
        return bool(self.data)

    def advance(self, size: int, lines: int) -> None:
        self.data = self.data[size:]
        self.offset += size
        self.line += lines
        self._fresh = bool(size and self.data)

    def want_more(self) -> None:
        """The next `fill` adds to the data, if the file has more."""
        self._fresh = False

    def skip_to(self, line: int) -> None:
        while self.line < line and self.fill():
            ends = [found.end() for found in islice(_LINE_END.finditer(self.data), line - self.line)]
            self.advance(ends[-1] if ends else len(self.data), len(ends))

    def only_blanks_remain(self) -> bool:
        """Whether nothing but spaces, delimiters and line ends is left. Consumes nothing."""
        while not (rest := (self.data + self._partial).strip(b" \t\r\n,;|")) and not self.final:
            if len(self.data) + len(self._partial) > MOST_ROW_BYTES:
                return False
            self._read()
        return not rest

    def _read(self) -> None:
        block = next(self._blocks, b"")
        self.final = not block
        if self.text.encoding is None and not (self._partial.isascii() and block.isascii()):
            # A character may lie across two blocks, so an unfinished line has no say.
            joined = self._partial + block
            self.text = self.text.settled_by(joined if self.final else joined[: _whole_lines(joined)])
            if self.text.encoding:
                block = joined
                self._partial = b""
        if self._transcode and self.text.encoding not in (None, "utf-8"):
            first_whole_line = block.find(b"\n") + 1 if self._partial else 0
            self.text.check_guess(block[first_whole_line : len(block) if self.final else _whole_lines(block)])
            block = self._to_utf8(block)
        cut = len(block) if self.final else _whole_lines(block)
        if cut or self.final:
            self.data = b"".join((self.data, self._partial, memoryview(block)[:cut]))
            self._partial = block[cut:]
            if self._at_start and self.data.startswith(codecs.BOM_UTF8):
                self.advance(len(codecs.BOM_UTF8), 0)
            self._at_start = False
            self._fresh = bool(self.data)
        else:
            self._partial += block

    def _to_utf8(self, block: bytes) -> bytes:
        """What cannot be decoded comes out as bytes that are not UTF-8, and so makes a bad row."""
        if self._decoder is None:
            encoding = self.text.encoding or ""
            errors = "surrogatepass" if encoding.startswith("utf") else "surrogateescape"
            self._decoder = codecs.getincrementaldecoder(encoding)(errors)
        try:
            return self._decoder.decode(block, self.final).encode(errors="surrogatepass")
        except UnicodeError as error:
            cause = getattr(error, "reason", error)
            raise InputError(
                f"{self.text.path} is not {self.text.encoding} text: {cause}. Set encoding.", option="encoding"
            ) from None


def _whole_lines(block: bytes) -> int:
    """Their length. A CR at the very end may be half of a CRLF."""
    end = block.rfind(b"\n") + 1
    return max(end, block.rfind(b"\r", end, len(block) - 1) + 1)
