"""`_commit.json`, which says what an interrupted commit of format version 1 left behind."""

import re
from dataclasses import dataclass

from beam_features import files
from beam_features.errors import StorageError
from beam_features.plain import load_versioned
from beam_features.storage import names
from beam_features.storage.manifest import check_name
from beam_features.storage.staging import RUN

VERSION = 1


@dataclass(frozen=True)
class Journal:
    run: str
    files: tuple[str, ...]
    """The names of the old files and of the new."""
    manifest_crc32c: int | None
    """The checksum of the manifest to come. None where the folder is only emptied."""
    is_split: bool

    def __post_init__(self) -> None:
        if not re.fullmatch(RUN, self.run):
            raise ValueError(f"{self.run!r} is not the name of a run.")
        for name in self.files:
            check_name(name)

    @classmethod
    def find(cls, folder: str) -> "Journal | None":
        path = files.join(folder, names.JOURNAL)
        return load_versioned(cls, files.read_bytes(path), VERSION, path, StorageError) if files.stat(path) else None
