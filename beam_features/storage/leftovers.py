"""Deleting what failed attempts staged. Only its age tells that nothing will commit it any more."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from crc32c import crc32c

from beam_features import files
from beam_features.errors import StorageError
from beam_features.plain import load_versioned
from beam_features.storage import names
from beam_features.storage.claim import StoredClaim
from beam_features.storage.journal import Journal
from beam_features.storage.manifest import VERSION, Manifest
from beam_features.storage.panes import SealedPane, publish
from beam_features.storage.staging import STAGED_PATH, StagedFile, prune_around


class Cleaned(NamedTuple):
    finished: list[str]
    """The windows whose commit was completed."""
    deleted: list[files.FileInfo]
    kept: list[files.FileInfo]


def delete_leftovers(folder: str, written_before: float) -> Cleaned:
    """Delete the staged files below the folder that are older than that time.

    The files of an interrupted commit may be the only copy. So a window's are moved into place, and others are kept.
    """
    listing = files.walk(folder)
    if not listing:
        raise StorageError(f"{folder} is not a folder that holds any files.")
    cleaned = Cleaned([], [], [])
    places = [posixpath.split(file.path) for file in listing.values()]
    journals = filter(None, (Journal.find(parent) for parent, name in places if name == names.JOURNAL))
    claims = filter(None, (StoredClaim.find(parent) for parent, name in places if name == names.CLAIM))
    committing = {journal.run for journal in journals}
    committing |= {stored.claim.run for stored in claims if not stored.claim.is_finished}
    staged = _staged(listing)
    for window, manifest in _unfinished_windows(places, staged):
        if manifest.modified < written_before:
            _finish(window, manifest, written_before)
            cleaned.finished.append(window)
        else:
            committing.add(staged[manifest])
    if cleaned.finished:
        staged = _staged(files.walk(folder))
    for file, run in staged.items():
        is_dead = file.modified < written_before and run not in committing
        (cleaned.deleted if is_dead else cleaned.kept).append(file)
    files.delete([file.path for file in cleaned.deleted])
    for file in cleaned.deleted:
        prune_around(file.path)
    return cleaned


def _staged(listing: Mapping[str, files.FileInfo]) -> dict[files.FileInfo, str]:
    """Each staged file, with the name of its run."""
    return {file: found["run"] for file in listing.values() if (found := STAGED_PATH.fullmatch(file.path))}


def _unfinished_windows(
    places: list[tuple[str, str]], staged: Collection[files.FileInfo]
) -> Iterator[tuple[str, files.FileInfo]]:
    """The windows that have an index but no manifest, each with its staged manifest."""
    begun = {parent for parent, name in places if name == names.INDEX}
    for window in sorted(begun - {parent for parent, name in places if name == names.MANIFEST}):
        mark = names.pane_mark(window)
        yield from ((window, file) for file in staged if mark and posixpath.basename(file.path).startswith(mark))


def _finish(window: str, staged_manifest: files.FileInfo, written_before: float) -> None:
    """Commit the window from old staged files only: a running pane may need a newer file of the same content."""
    content = files.read_bytes(staged_manifest.path)
    manifest = load_versioned(Manifest, content, VERSION, staged_manifest.path, StorageError)
    staged = {names.MANIFEST: StagedFile(staged_manifest.path, len(content), crc32c(content))}
    by_checksum = defaultdict(list)  # Staged files have random names, so only their content tells which is which.
    for found in files.walk(posixpath.dirname(staged_manifest.path)).values():
        if found.modified < written_before:
            by_checksum[files.checksum(found.path)].append(found.path)
    for file in (*manifest.shards, *manifest.files):
        target = files.join(window, file.name)
        if files.stat(target) and files.checksum(target) == file.crc32c:
            continue
        if not by_checksum[file.crc32c]:
            raise StorageError(f"{target} was being committed, and its staged copy is gone. Restore the data set.")
        staged[file.name] = StagedFile(by_checksum[file.crc32c].pop(), file.bytes, file.crc32c)
    publish(SealedPane(window, manifest, staged))
