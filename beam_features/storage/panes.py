"""Committing one pane of a stream, as a data set of its own.

A pane is first sealed: every file of it is staged, the manifest too, and its folder is given a name that no other pane
has. Publishing then only moves those files. So any number of attempts, one after another or at once, put the same
bytes in the same place, and none deletes anything from the folder.
"""

import uuid
from dataclasses import replace
from typing import NamedTuple

from crc32c import crc32c

from beam_features import files
from beam_features.errors import StorageError
from beam_features.files import shared_sidecars
from beam_features.storage import names
from beam_features.storage.commit import Draft
from beam_features.storage.manifest import Manifest, StoredFile
from beam_features.storage.staging import StagedFile, Staging, prune_around

_SHARED_ABOVE = {
    names.SETTINGS: 16_000,
    names.FEATRAN_SETTINGS: 16_000,
    # Other tools look for these two beside the shards, so they stay there for longer.
    names.SCHEMA: 1_000_000,
    names.SCIO_SPEC: 1_000_000,
}
"""Sizes in bytes. A smaller sidecar is copied into each window, which can then be moved on its own."""


class SealedPane(NamedTuple):
    folder: str
    manifest: Manifest
    staged: dict[str, StagedFile]
    """The staged files, by the names that they get in the folder."""


def seal(staging: Staging, draft: Draft) -> SealedPane:
    manifest = draft.manifest
    # The folder's mark starts the name of its staged manifest, so that `clean` can finish an interrupted commit.
    mark = uuid.uuid4().hex
    folder = files.join(staging.root, manifest.split or "", f"{manifest.window}_{mark[:12]}")
    listed = {file.name: file for file in manifest.files}
    staged = dict(draft.staged)
    for name, sidecar in draft.sidecars.items():
        content = bytes(sidecar)
        if name in _SHARED_ABOVE and len(content) > _SHARED_ABOVE[name]:
            pointer = shared_sidecars.share(folder, name, content)
            listed[name] = StoredFile(name + shared_sidecars.SUFFIX, len(pointer), crc32c(pointer))
            content = pointer
        staged[listed[name].name] = staging.write(content)
    manifest = replace(manifest, files=tuple(listed.values()))
    staged[names.MANIFEST] = staging.write(manifest.to_json().encode(), mark)
    return SealedPane(folder, manifest, staged)


def publish(pane: SealedPane) -> None:
    # An index without a manifest marks a folder as unfinished, and the manifest marks it as whole.
    for group in [names.INDEX], sorted(pane.staged.keys() - {names.INDEX, names.MANIFEST}), [names.MANIFEST]:
        _move(pane, [name for name in group if name in pane.staged])
    prune_around(pane.staged[names.MANIFEST].path)


def _move(pane: SealedPane, waiting: list[str]) -> None:
    while waiting:
        try:
            files.rename([(pane.staged[name].path, files.join(pane.folder, name)) for name in waiting])
            return
        except StorageError:
            # Another attempt may have moved some of these files. Stores differ in the error that they give for that.
            still_waiting = [name for name in waiting if not _is_moved(pane, name)]
            if still_waiting == waiting:
                raise
            waiting = still_waiting


def _is_moved(pane: SealedPane, name: str) -> bool:
    """The staged file is looked for first: it disappears only once its copy is in place."""
    staged = pane.staged[name]
    if files.stat(staged.path):
        return False
    found = files.stat(files.join(pane.folder, name))
    if found is None or found.size != staged.size:
        files.prune(pane.folder)
        raise StorageError(
            f"{pane.folder} cannot be committed: {name} is neither there nor staged at {staged.path}. "
            "If the folder was moved away, put it back until the next checkpoint. If the staged files were deleted, "
            "start a new job from before this window."
        )
    return True
