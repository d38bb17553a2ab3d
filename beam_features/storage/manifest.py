"""`_manifest.json`, which makes a folder a data set, and `_index.json`, which lists each shard's blocks."""

from dataclasses import dataclass, field
from typing import Literal

from beam_features import files
from beam_features.errors import StorageError
from beam_features.plain import dump_versioned, load_versioned
from beam_features.storage import names

VERSION = 2
"""Version 1 lacks `Manifest.run`, `gaps`, `records_sum`, `passed_over`, `largest_record` and `ShardBlocks.end`.

Its windows share no sidecars.
"""


WITHDRAWN = b'{"version": 2, "withdrawn": true}\n'
"""Takes a manifest's place during an overwrite on an object store, which cannot delete a file on a condition."""


def check_name(name: str) -> None:
    """An overwrite deletes what a manifest names, so no name may lead out of the folder."""
    if {"", ".", ".."} & set(name.replace("\\", "/").split("/")):
        raise ValueError(f"{name!r} is not a name inside the folder.")


@dataclass(frozen=True)
class StoredFile:
    name: str
    bytes: int
    crc32c: int

    def __post_init__(self) -> None:
        check_name(self.name)


@dataclass(frozen=True)
class Shard(StoredFile):
    records: int


@dataclass(frozen=True)
class RowCounts:
    read: int | None
    """None where the user's own steps stood between the extraction and the save."""
    written: int
    set_aside: int
    filtered: int | None = None
    """Stored only for a run with `where`."""

    def __to_plain__(self) -> dict[str, int | None]:
        return {name: count for name, count in vars(self).items() if count is not None or name != "filtered"}


@dataclass(frozen=True)
class Manifest:
    format: Literal["tfrecord", "recordio"]
    compression: Literal["none", "gzip", "deflate"]
    shards: tuple[Shard, ...]
    files: tuple[StoredFile, ...]
    """Everything else that belongs to the data set."""
    rows: RowCounts
    rejections: dict[str, dict[str, int]] = field(default_factory=dict)
    """Rows, by transformer and kind of rejection."""
    shares: dict[str, dict[str, float]] = field(default_factory=dict)
    """By transformer, the shares of values that were `missing`, `unseen` and `out_of_range`."""
    warnings: tuple[str, ...] = ()
    guesses: tuple[str, ...] = ()
    """What the reader worked out about its files."""
    split: str | None = None
    window: str | None = None
    run: str | None = None
    """The batch job or conversion that wrote it. A job must know its own output when the runner starts it again."""
    gaps: tuple[str, ...] | None = None
    """The features whose absence is a missing value, and not 0: each that NaN can stand in for, and any other that
    some record lacks."""
    records_sum: int | None = None
    """The sum of the records' checksums, modulo 2**32, by which that job knows that it has made the same rows."""
    passed_over: tuple[str, ...] = ()
    """The files that the input's paths cover, but that were not read."""
    largest_record: int | None = None
    """In bytes. Readers take records of this size without being told to."""

    def to_json(self) -> str:
        return dump_versioned(self, VERSION, indent=2)

    @classmethod
    def read(cls, folder: str) -> "Manifest":
        found = cls.parse(folder, files.read_bytes(files.join(folder, names.MANIFEST)))
        if found is None:
            raise unfinished_error(folder)
        return found

    @classmethod
    def find(cls, folder: str) -> "Manifest | None":
        current = files.read_current(files.join(folder, names.MANIFEST))
        return cls.parse(folder, current.content) if current else None

    @classmethod
    def parse(cls, folder: str, content: bytes) -> "Manifest | None":
        """None if a commit has withdrawn it."""
        if content == WITHDRAWN:
            return None
        return load_versioned(cls, content, VERSION, files.join(folder, names.MANIFEST), StorageError)


def unfinished_error(folder: str) -> StorageError:
    advice = "Running the same job, or the same `beam-features convert`, again repairs it."
    if names.pane_mark(folder) and not files.stat(files.join(folder, names.CLAIM)):
        advice = "If its stream has ended, `beam-features clean` finishes it. Where that cannot, move it away."
    return StorageError(f"{folder} has no manifest: a commit is under way, or was interrupted. {advice}")


@dataclass(frozen=True)
class ShardBlocks:
    """A shard as a run of blocks of whole records. Each block can be read, checked and decompressed alone."""

    offsets: tuple[int, ...]
    """Where each block starts."""
    records: tuple[int, ...]
    crc32c: tuple[int, ...]
    """The checksum of each block's stored bytes."""
    end: int | None = None
    """Where the last block ends. Compressed blocks are raw deflate, between one stream's header and its trailer.

    None in version 1, where the last block ends with the file, and each is a whole gzip member or zlib stream.
    """


@dataclass(frozen=True)
class Index:
    shards: dict[str, ShardBlocks]

    def to_json(self) -> str:
        return dump_versioned(self, VERSION)

    @classmethod
    def read(cls, folder: str) -> "Index":
        path = files.join(folder, names.INDEX)
        return load_versioned(cls, files.read_bytes(path), VERSION, path, StorageError)
