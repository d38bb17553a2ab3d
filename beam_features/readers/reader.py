"""The contract of a reader: which files, how they are split, and the rows of each split."""

import copy
import os
import posixpath
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, ClassVar, NamedTuple

from beam_features import files
from beam_features.batch.batch import Batch
from beam_features.batch.names import MOST_SUGGESTED, input_name, unknown_column
from beam_features.batch.origin import Notations, Spelling
from beam_features.batch.passed_over import PassedOver
from beam_features.errors import InputError, StorageError, require, suggest
from beam_features.files import partitions, trees
from beam_features.files.notes import NOTE_EXTENSIONS
from beam_features.kinds.contract import Cells
from beam_features.readers.listing import REPEATED, Listing, summed_up

_FORMATS = {
    "csv": ("csv", "tsv", "tab", "psv", "txt", "data", "dat"),
    "parquet": ("parquet", "pq", "parq"),
    "avro": ("avro",),
    "jsonl": ("jsonl", "ndjson", "json"),
    "tfrecord": ("tfrecord", "tfrecords"),
}
_COMPRESSIONS = ("gz", "gzip", "bz2", "zst", "zstd", "xz", "deflate")


def format_of(path: str) -> str | None:
    """`csv`, `parquet`, `avro`, `jsonl` or `tfrecord`, by the extension of a path or glob; else None."""
    suffixes = posixpath.basename(path).lower().rstrip("*").split(".")[1:]
    last = next((suffix for suffix in reversed(suffixes) if suffix not in _COMPRESSIONS), "")
    last = last.split("-")[0]  # Beam's sinks write name.csv-00000-of-00004.
    return next((name for name, extensions in _FORMATS.items() if last in extensions), None)


class InputFile(NamedTuple):
    """A file as it was when it was matched."""

    number: int
    path: str
    size: int
    modified: float
    folder_values: partitions.FolderValues = ()
    passed_over: PassedOver = PassedOver()
    """What else the reader's paths cover. Each file carries it, since any one may have no rows."""

    def check_unchanged(self) -> None:
        now = files.stat(self.path)
        if now is None or (now.size, now.modified) != (self.size, self.modified):
            raise InputError(
                f"{self.path} changed while the job was reading it. Run again when it is complete.", file=self.path
            )


@dataclass(frozen=True)
class Split:
    """A part of a file that can be read on its own. A reader's subclass adds what it needs for that."""

    file: InputFile
    start: int
    """Sorts the splits of a file. Usually a byte offset."""
    size: int
    """In bytes of the file as it is stored."""


@dataclass(frozen=True)
class Reader(ABC):
    """Files to read, and how. A subclass gives `headers`, `splits` and `read_split`."""

    path: str | Sequence[str]
    """A file, a folder or a glob, or several of them."""
    columns: Sequence[str] | None = field(default=None, kw_only=True)
    """The columns to keep. All of them by default."""

    split_bytes: ClassVar[int] = 16 << 20
    """About how large a split is. `with_split_bytes` changes it."""
    note_extensions: ClassVar[frozenset[str]] = NOTE_EXTENSIONS
    """The extensions of files that are passed over where they lie beside others."""

    def __post_init__(self) -> None:
        single = isinstance(self.path, str | os.PathLike)
        patterns: list[Any] = [self.path] if single or not isinstance(self.path, Iterable) else list(self.path)
        suits = patterns and all(isinstance(pattern, str | os.PathLike) and pattern for pattern in patterns)
        require(suits, f"path must be a file name or a glob, or a list of them, not {self.path!r}.", option="path")
        texts = tuple(map(os.fspath, patterns))
        object.__setattr__(self, "path", texts[0] if single else texts)
        if self.columns is not None:
            object.__setattr__(self, "columns", tuple(dict.fromkeys(self.texts("columns"))))

    @property
    def patterns(self) -> Sequence[str]:
        """Each file, folder or glob of `path`."""
        return [self.path] if isinstance(self.path, str) else self.path

    def texts(self, option: str) -> tuple[str, ...]:
        """An option that must be a list of strings."""
        value = getattr(self, option)
        items: tuple[Any, ...] = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (None,)
        require(
            all(isinstance(item, str) for item in items),
            f"{option} must be a list of strings, not {value!r}.",
            option=option,
        )
        return items

    def with_split_bytes(self, size: int) -> "Reader":
        """The same reader with splits of another size, for tests."""
        reader = copy.copy(self)
        object.__setattr__(reader, "split_bytes", size)
        return reader

    def for_file(self, file: InputFile) -> "Reader":
        """The same reader for one file. Its options are not checked anew, since a job may have thousands of files."""
        reader = copy.copy(self)
        object.__setattr__(reader, "path", file.path)
        return reader

    def match(self) -> list[InputFile]:
        """The files, each once: in the order of the patterns, and sorted within each."""
        found: dict[str, tuple[files.FileInfo, partitions.FolderValues]] = {}
        passed_over = []
        for pattern in self.patterns:
            listed = self.match_pattern(files.absolute(pattern))
            if not listed:
                raise no_match(pattern, listed)
            if isinstance(listed, Listing):
                passed_over.append(listed.passed_over)
            for info in listed:
                values = partitions.values_of(info.path, listed.root) if isinstance(listed, Listing) else ()
                found.setdefault(info.path, (info, values))
        best = trees.best_ways(found)
        repeated = Counter({path: info.size for path, (info, _) in found.items() if path not in best})
        summary = summed_up([*passed_over, {REPEATED: repeated}])
        counted = (file for path, file in found.items() if path in best)
        return [InputFile(number, *info, values, summary) for number, (info, values) in enumerate(counted)]

    def match_pattern(self, pattern: str) -> list[files.FileInfo]:
        """The files of a folder or a glob that count. Only a `Listing` has folder columns and files passed over."""
        return Listing.of(pattern, self.note_extensions)

    def check_columns(self, files: Sequence[InputFile], names: Iterable[str]) -> None:
        """Raise an InputError for a name, or one of `columns`, that no file has."""
        wanted = list(names)
        if self.columns is not None and (unlisted := _absent(wanted, self.columns)):
            raise unknown_column(unlisted[0], self.columns, "The list in columns")
        known = dict.fromkeys(key for file in files for key, _ in file.folder_values)
        wanted = _absent([*wanted, *(self.columns or ())], list(known))
        if not wanted:
            return
        for sample in chain.from_iterable(map(self.headers, files)):
            wanted = [name for name in wanted if not sample.has(name)]
            if not wanted:
                return
            if len(known) < MOST_SUGGESTED:
                known |= dict.fromkeys(sample.known_names())
        if known:
            where = input_name([file.path for file in files])
            raise unknown_column(wanted[0], known, where, self.advice_on_columns(files[0]))

    def stored_names(self, split: Split) -> Sequence[str] | None:
        """All of a file's columns with their nested fields, where a split knows them without reading any rows."""
        return None

    def first_names(self, file: InputFile) -> Sequence[str]:
        """The columns that the start of a file shows."""
        headers = (list(header.known_names()) for header in self.headers(file))
        return next(filter(None, headers), [])

    def partition_cells(self, file: InputFile) -> dict[str, Cells]:
        """One cell for each column that a table says is the same in all of the file's rows."""
        return {}

    def advice_on_columns(self, file: InputFile) -> str:
        """What else to try when a column is not found."""
        return ""

    def narrowed(self, columns: Sequence[str]) -> "Reader":
        """A reader that may leave out all columns but these."""
        return replace(self, columns=columns)

    def spelling(self, split: Split) -> Spelling:
        return Spelling()

    def sample_split(self, split: Split, columns: Sequence[str] | None) -> Iterator[Batch]:
        """As `Part.samples`. A column that the file lacks is absent."""
        return self.read_split(split, Notations())

    def read(self, split: Split, notations: Notations) -> Iterator[Batch]:
        """The rows of a split. A file that has changed since `match` is an InputError."""
        split.file.check_unchanged()
        try:
            for batch in self.read_split(split, notations):
                batch.notations = notations
                yield batch
        except Exception:
            split.file.check_unchanged()  # That would be the real cause.
            raise
        split.file.check_unchanged()

    @abstractmethod
    def headers(self, file: InputFile) -> Iterable[Batch]:
        """Batches, perhaps without rows, that between them have every column of the file, whatever `columns` says."""

    @abstractmethod
    def splits(self, file: InputFile) -> Iterable[Split]: ...

    @abstractmethod
    def read_split(self, split: Split, notations: Notations) -> Iterator[Batch]:
        """Each batch's `order` is `(split.file.number, split.start, batch number)`."""


def _absent(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    """The names that mean none of these columns, each once."""
    header = Batch(columns, [[] for _ in columns], 0)
    return [name for name in dict.fromkeys(names) if not header.has(name)]


def no_match(pattern: str, listed: Sequence[files.FileInfo]) -> InputError:
    sentences = summed_up([listed.passed_over]).sentences if isinstance(listed, Listing) else ()
    hint = f" All that it covers is passed over. {'. '.join(sentences)}." if sentences else _nearest_file(pattern)
    return InputError(f'No file matches "{pattern}".{hint}')


def _nearest_file(pattern: str) -> str:
    folder, name = posixpath.split(pattern)
    try:
        beside = [posixpath.basename(info.path) for info in files.match(files.join(files.absolute(folder or "."), "*"))]
    except StorageError:
        return ""
    return suggest(name, filter(str.isprintable, beside))
