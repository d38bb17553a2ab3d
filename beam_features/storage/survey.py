"""What an output folder holds before a commit, and which of its files are ours."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from crc32c import crc32c

from beam_features import files
from beam_features.errors import StorageError
from beam_features.records.recordio_framing import idx_path_of
from beam_features.storage import names
from beam_features.storage.claim import Claim, ClaimedFolder, StoredClaim
from beam_features.storage.journal import Journal
from beam_features.storage.manifest import Index, Manifest
from beam_features.storage.staging import STAGED_NAME

_BAD_ROWS = re.compile(rf"{names.BAD_ROWS}/rows-\d+\.jsonl")


class Folder:
    """One folder as it was found: the output folder itself, or that of a split."""

    def __init__(
        self, root: str, name: str, listing: Mapping[str, files.FileInfo], claimed: ClaimedFolder | None
    ) -> None:
        self.name = name
        self.path = files.join(root, name)
        prefix = f"{name}/" if name else ""
        self.listing = {key.removeprefix(prefix): found for key, found in listing.items() if key.startswith(prefix)}
        self.claimed = claimed
        found = files.read_current(files.join(self.path, names.MANIFEST)) if names.MANIFEST in self.listing else None
        self.manifest_text = found.content if found else b""
        self.manifest = Manifest.parse(self.path, found.content) if found else None
        self.journal = Journal.find(self.path) if names.JOURNAL in self.listing else None

    @property
    def is_split(self) -> bool:
        """A split's copy under another name, or a stream's window, names a split too."""
        return bool((self.manifest and self.manifest.split == self.name) or (self.journal and self.journal.is_split))

    @property
    def is_interrupted(self) -> bool:
        if self.manifest:
            return False
        has_work_left = self.claimed and (self.claimed.coming or self.listing.keys() & self.claimed.going)
        return bool(has_work_left or self.journal or self.manifest_text)

    @property
    def is_as_claimed(self) -> bool:
        if self.claimed is None:
            return True
        coming = self.claimed.coming.get(names.MANIFEST)
        is_published = coming is None or coming.crc32c == crc32c(self.manifest_text)
        return is_published and self.listing.keys().isdisjoint(self.claimed.going)

    @cached_property
    def ours(self) -> set[str]:
        """The names of the files that we wrote, besides the manifest."""
        owned: set[str] = set()
        if self.manifest:
            owned |= {file.name for file in (*self.manifest.shards, *self.manifest.files)}
        if self.claimed:
            owned |= {*self.claimed.coming, *self.claimed.going}
        if self.journal:
            owned |= {*self.journal.files, names.JOURNAL}
        if not (self.manifest or self.claimed) and names.INDEX in self.listing:
            with suppress(StorageError):  # The manifest was deleted by hand.
                shards = list(filter(names.is_shard_name, Index.read(self.path).shards))
                keys = [idx_path_of(shard) for shard in shards if shard.endswith(".rec")]
                owned |= {*shards, *keys, *names.SIDECARS, *filter(_BAD_ROWS.fullmatch, self.listing)}
        return owned - {names.MANIFEST}

    def refuse_foreign_files(self, needed: set[str]) -> None:
        for name in sorted(self.listing.keys() - self.ours):
            if name in needed or names.is_shard_name(name):
                raise StorageError(
                    f"{files.join(self.path, name)} is not part of a data set that beam_features wrote, so it is "
                    "neither replaced nor mixed with a new one. Move it away, or choose another path."
                )


@dataclass(frozen=True)
class OutputSurvey:
    root: str
    folders: Mapping[str, Folder]
    """The folders that a commit replaces, by name. The output folder's own name is empty."""
    stored: StoredClaim | None

    @property
    def open_claim(self) -> Claim | None:
        return self.stored.claim if self.stored and not self.stored.claim.is_finished else None

    @property
    def version(self) -> str:
        """It changes when a commit begins or ends, and not in between."""
        texts = [] if self.open_claim else [folder.manifest_text for folder in self.folders.values()]
        return hashlib.sha256(b"".join([self.stored.current.content if self.stored else b"", *texts])).hexdigest()

    @property
    def is_interrupted(self) -> bool:
        return any(folder.is_interrupted for folder in self.folders.values())

    @property
    def has_data_set(self) -> bool:
        return any(folder.manifest for folder in self.folders.values()) and not self.is_interrupted

    @property
    def run(self) -> str | None:
        """The run that wrote the whole data set."""
        runs = {folder.manifest.run for folder in self.folders.values() if folder.manifest}
        return runs.pop() if self.has_data_set and len(runs) == 1 else None

    @property
    def staged(self) -> set[str]:
        """The files of all batch jobs, named as in `_staging/`."""
        places = (name.partition("/") for name in self.folders[""].listing)
        return {name for folder, _, name in places if folder == names.STAGING and STAGED_NAME.fullmatch(name)}


def survey(root: str, targets: Sequence[str]) -> OutputSurvey:
    """For a commit to the folders named in `targets`. It looks again if another commit begins or ends meanwhile."""
    if files.stat(root):
        raise StorageError(f"{root} is a file, but a data set is a folder. Choose another path.")
    stored = StoredClaim.find(root)
    while True:
        found = OutputSurvey(root, _folders(root, targets, stored.claim.folders if stored else {}), stored)
        stored = StoredClaim.find(root)
        if stored == found.stored:
            return found


def _folders(root: str, targets: Sequence[str], claimed: Mapping[str, ClaimedFolder]) -> dict[str, Folder]:
    listing = files.walk(root)
    folders = {name: Folder(root, name, listing, claimed.get(name)) for name in sorted({"", *targets, *claimed})}
    marked = {name.split("/")[0] for name in listing if name.split("/")[1:] in ([names.MANIFEST], [names.JOURNAL])}
    for name in sorted(marked - folders.keys()):
        try:
            found = Folder(root, name, listing, None)
        except StorageError as error:
            if isinstance(error.__cause__, OSError):
                raise
            continue  # Another tool's manifest.
        if found.is_split:
            folders[name] = found
    return dict(sorted(folders.items()))
