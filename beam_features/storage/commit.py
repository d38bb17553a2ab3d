"""Putting staged files in place, so that no crash leaves a mix of old and new.

A folder is a data set exactly when it has a manifest. With everything safely staged, a commit

1. writes a journal, which names every file of ours that the folder may hold from now on;
2. deletes the old manifest, then the old files;
3. renames the new files into place, and the new manifest last;
4. clears the staging folder and deletes the journal.

The splits of one run take each step together. Every step can be repeated.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import crc32c

from beam_features import files
from beam_features.errors import DataSetExistsError, StorageError
from beam_features.formats.plain import dump_versioned, load_versioned
from beam_features.storage import names
from beam_features.storage.manifest import VERSION, Index, Manifest, check_name
from beam_features.storage.options import IfExists
from beam_features.storage.staging import StagedFile, Staging


class Draft(NamedTuple):
    """A data set that is ready to be committed."""

    manifest: Manifest
    staged: Mapping[str, StagedFile]
    sidecars: Mapping[str, bytes]


@dataclass(frozen=True)
class _Journal:
    files: tuple[str, ...]
    manifest_crc32c: int | None
    """Of the manifest to come. None where the folder is only emptied."""
    is_split: bool

    def __post_init__(self) -> None:
        for name in self.files:
            check_name(name)


class _Folder:
    """One folder as it was found: the output folder itself, or that of a split."""

    def __init__(self, root: str, name: str, listing: Mapping[str, files.FileInfo]) -> None:
        self.path, prefix = files.join(root, name), f"{name}/" if name else ""
        self.listing = {key.removeprefix(prefix): found for key, found in listing.items() if key.startswith(prefix)}
        self.manifest = Manifest.read(self.path) if names.MANIFEST in self.listing else None
        self.journal = None
        if found := self.listing.get(names.JOURNAL):
            self.journal = load_versioned(_Journal, files.read_bytes(found.path), VERSION, found.path, StorageError)

    @property
    def is_split(self) -> bool:
        return bool((self.manifest and self.manifest.split) or (self.journal and self.journal.is_split))

    @property
    def interrupted(self) -> bool:
        return self.journal is not None and self.manifest is None and self.journal.manifest_crc32c is not None

    def ours(self) -> set[str]:
        """The names of the files that we wrote, besides the manifest and the journal."""
        owned = set(self.journal.files if self.journal else ())
        if self.manifest:
            owned |= {file.name for file in (*self.manifest.shards, *self.manifest.files)}
        elif not self.journal and names.INDEX in self.listing:  # Someone deleted the manifest.
            owned |= {*filter(names.is_shard_name, Index.read(self.path).shards), *names.SIDECARS}
        return owned


def _survey(root: str, targets: Sequence[str]) -> dict[str, _Folder]:
    """The folders that a commit to `targets` replaces, by name. The output folder's own name is empty."""
    if files.stat(root):
        raise StorageError(f"{root} is a file, but a data set is a folder. Choose another path.")
    listing = files.walk(root)
    marked = {name.split("/")[0] for name in listing if name.split("/")[1:] in ([names.MANIFEST], [names.JOURNAL])}
    folders = {name: _Folder(root, name, listing) for name in sorted({"", *targets, *marked})}
    return {name: folder for name, folder in folders.items() if name in ("", *targets) or folder.is_split}


def _may_replace(root: str, folders: Mapping[str, _Folder], if_exists: IfExists) -> bool:
    exists = any(f.manifest for f in folders.values()) and not any(f.interrupted for f in folders.values())
    if exists and if_exists == "error":
        raise DataSetExistsError(
            f'{root} already holds a data set. Set if_exists to "overwrite" (--overwrite) or "skip", or choose another path.'
        )
    return not exists or if_exists == "overwrite"


def _refuse_foreign_files(folder: _Folder, needed: set[str]) -> None:
    for name in sorted(folder.listing.keys() - folder.ours()):
        if name in needed or names.is_shard_name(name):
            raise StorageError(
                f"{files.join(folder.path, name)} is not part of a data set that beam_features wrote, so it is "
                "neither replaced nor mixed with a new one. Move it away, or choose another path."
            )


def should_write(root: str, splits: Sequence[str] | None, if_exists: IfExists) -> bool:
    """Before any work is done: False if the job is to be skipped. Raises if it could not commit."""
    root, targets = files.absolute(root), splits or [""]
    folders = _survey(root, targets)
    journals = [(folder.journal, folder.manifest) for folder in folders.values() if folder.journal]
    if journals and all(journal.manifest_crc32c == _checksum(manifest) for journal, manifest in journals):
        _tidy(Staging(root), folders)  # A commit was cut off during its last step.
    if not _may_replace(root, folders, if_exists):
        return False
    for target in targets:
        _refuse_foreign_files(folders[target], {names.INDEX})
    return True


def commit(staging: Staging, drafts: Mapping[str, Draft], if_exists: IfExists) -> None:
    """Commit each draft to the folder of its name."""
    with files.lock(staging.root):
        folders = _survey(staging.root, list(drafts))
        waiting = {found.path for found in files.walk(staging.folder).values()}
        staged = [file.path for draft in drafts.values() for file in draft.staged.values()]
        if waiting.isdisjoint(staged) and all(folders[name].manifest == d.manifest for name, d in drafts.items()):
            _tidy(staging, folders)  # This step has run before.
            return
        try:
            replacing = _may_replace(staging.root, folders, if_exists)
        except DataSetExistsError:
            staging.discard()
            raise
        if not replacing:
            staging.discard()
            return
        _replace(staging, folders, drafts, waiting)
        _tidy(staging, folders)


def _replace(staging: Staging, folders: Mapping[str, _Folder], drafts: Mapping[str, Draft], waiting: set[str]) -> None:
    journals, old_manifests, old_files, moves, manifests = [], [], [], [], []
    for name, folder in folders.items():
        draft, ours, new = drafts.get(name), folder.ours(), set[str]()
        if draft:
            new = {*draft.staged, *draft.sidecars}
            _refuse_foreign_files(folder, new)
            moves += _moves(staging, folder, draft, waiting)
            manifests.append(
                (staging.write(draft.manifest.to_json().encode()).path, files.join(folder.path, names.MANIFEST))
            )
        if ours or new:
            journal = _Journal(tuple(sorted(ours | new)), _checksum(draft.manifest if draft else None), bool(name))
            journals.append(
                (staging.write(dump_versioned(journal, VERSION).encode()).path, files.join(folder.path, names.JOURNAL))
            )
            old_manifests.append(files.join(folder.path, names.MANIFEST))
            old_files += [files.join(folder.path, stale) for stale in sorted(ours - new)]
    files.rename(journals)
    files.delete(old_manifests)
    files.delete(old_files)
    files.rename(moves)
    files.rename(manifests)


def _moves(staging: Staging, folder: _Folder, draft: Draft, waiting: set[str]) -> list[tuple[str, str]]:
    moves = []
    for name, file in draft.staged.items():
        target = files.join(folder.path, name)
        if file.path in waiting:
            moves.append((file.path, target))
        elif name not in folder.listing or files.checksum(target) != file.crc32c:  # Else an earlier try moved it.
            raise StorageError(f"{file.path} was staged but is gone. Another job may be writing to {staging.root}.")
    return moves + [(staging.write(data).path, files.join(folder.path, name)) for name, data in draft.sidecars.items()]


def _tidy(staging: Staging, folders: Mapping[str, _Folder]) -> None:
    staging.discard_all()
    files.delete([files.join(folder.path, names.JOURNAL) for folder in folders.values()])
    for name, folder in folders.items():
        files.prune(files.join(folder.path, names.BAD_ROWS), below=False)
        if name:
            files.prune(folder.path, below=False)


def _checksum(manifest: Manifest | None) -> int | None:
    return crc32c.crc32c(manifest.to_json().encode()) if manifest else None
