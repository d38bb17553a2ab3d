"""`_claim.json`: which commit may change an output folder, and all that it will do there."""

import re
from dataclasses import dataclass, field

from beam_features import files
from beam_features.errors import StorageError
from beam_features.plain import dump_versioned, load_versioned
from beam_features.storage import names
from beam_features.storage.manifest import StoredFile, check_name
from beam_features.storage.staging import RUN, STAGED_NAME

VERSION = 1


@dataclass(frozen=True)
class ClaimedFolder:
    coming: dict[str, StoredFile]
    """By the name that each gets in the folder: the staged files, named as in `_staging/`."""
    going: tuple[str, ...]
    """Every other file of ours that the folder may hold."""

    def __post_init__(self) -> None:
        for name in (*self.coming, *self.going):
            check_name(name)


@dataclass(frozen=True)
class Claim:
    run: str
    commit: str
    """A digest of the staged shards' names. Duplicates of one commit step share it, and nothing else does."""
    folders: dict[str, ClaimedFolder] = field(default_factory=dict)
    """By name. The output folder's own is empty. There are none once the commit is finished."""
    rivals_files: tuple[str, ...] = ()
    """What others had staged, named as in `_staging/`."""
    is_resumable: bool = False
    """A conversion may have deleted its own input, so it goes on from its staged files. A job starts anew."""

    def __post_init__(self) -> None:
        if not re.fullmatch(RUN, self.run):
            raise ValueError(f"{self.run!r} is not the name of a run.")
        for name in filter(None, self.folders):
            check_name(name)
        for name in (*self.staged, *self.rivals_files):
            if not STAGED_NAME.fullmatch(name):
                raise ValueError(f"{name!r} is not the name of a staged file.")

    @property
    def is_finished(self) -> bool:
        return not self.folders

    @property
    def staged(self) -> set[str]:
        return {file.name for folder in self.folders.values() for file in folder.coming.values()}

    def finished(self) -> "Claim":
        return Claim(self.run, self.commit)

    def encode(self) -> bytes:
        return dump_versioned(self, VERSION).encode()


@dataclass(frozen=True)
class StoredClaim:
    """A claim as it was read, which can be replaced only while it is unchanged."""

    root: str
    claim: Claim
    current: files.Current

    @classmethod
    def find(cls, root: str) -> "StoredClaim | None":
        path = files.join(root, names.CLAIM)
        current = files.read_current(path)
        if current is None:
            return None
        return cls(root, load_versioned(Claim, current.content, VERSION, path, StorageError), current)

    @property
    def path(self) -> str:
        return files.join(self.root, names.CLAIM)

    def still_holds(self) -> bool:
        return files.read_current(self.path) == self.current
