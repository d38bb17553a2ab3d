"""Carrying out a claim, so that no crash leaves a mix of old and new, and no stale attempt undoes a later one.

1. Delete what rivals staged. A rival that still runs then has nothing left to move.
2. Withdraw each old manifest, on the condition that it is unchanged.
3. Move the new indexes in, which mark the folders as unfinished, and delete the old files.
4. Move the other new files in, and the manifests last.
5. Clear the staging folder, and give up the claim, on the condition that it is unchanged.

All that is written is a copy of a file that the claim names. So any number of attempts can do this, also at once.
"""

from collections.abc import Callable

from crc32c import crc32c

from beam_features import files
from beam_features.errors import StorageError
from beam_features.storage import names
from beam_features.storage.claim import StoredClaim
from beam_features.storage.manifest import WITHDRAWN, StoredFile
from beam_features.storage.staging import Staging, gone, staged_path


class OvertakenError(Exception):
    """Another job or attempt changed the folder first. A new look at it tells what that means."""


def publish(stored: StoredClaim) -> None:
    root = stored.root
    claim = stored.claim
    files.delete([staged_path(root, name) for name in claim.rivals_files])
    moves = _pending_moves(stored)
    for name in claim.folders:
        _withdraw_manifest(stored, name)
    _move(moves, lambda target: target.endswith(f"/{names.INDEX}"))
    _delete_old_files(stored)
    _move(moves, lambda target: not target.endswith(f"/{names.MANIFEST}"))
    _move(moves, lambda _: True)
    Staging(root, claim.run).discard()
    release(stored)


def release(stored: StoredClaim) -> None:
    """Give up a claim whose files are all in place."""
    root = stored.root
    claim = stored.claim
    files.prune(files.join(root, names.STAGING))
    for name in claim.folders:
        files.prune(files.join(root, name, names.BAD_ROWS), below=False)
        if name:
            files.prune(files.join(root, name), below=False)
    if not files.withdraw(stored.path, stored.current, claim.finished().encode()):
        raise OvertakenError


def require_moved(file: StoredFile, source: str, target: str) -> None:
    """A staged file may be gone only because an earlier attempt moved it."""
    if not files.stat(target) or files.checksum(target) != file.crc32c:
        raise gone(source)


def _pending_moves(stored: StoredClaim) -> dict[str, str]:
    """Each staged file's path, by its target's."""
    waiting = Staging(stored.root, stored.claim.run).paths()
    moves = {}
    for folder, claimed in stored.claim.folders.items():
        for name, file in claimed.coming.items():
            source = staged_path(stored.root, file.name)
            target = files.join(stored.root, folder, name)
            if source in waiting:
                moves[target] = source
                continue
            try:
                require_moved(file, source, target)
            except StorageError:
                _confirm(stored)
                raise
    return moves


def _withdraw_manifest(stored: StoredClaim, folder: str) -> None:
    path = files.join(stored.root, folder, names.MANIFEST)
    found = files.read_current(path)
    coming = stored.claim.folders[folder].coming.get(names.MANIFEST)
    if found is None or found.content == WITHDRAWN or (coming and coming.crc32c == crc32c(found.content)):
        return
    _confirm(stored)  # After the read, so that the manifest cannot be a later commit's.
    if not files.withdraw(path, found, WITHDRAWN):
        raise OvertakenError


def _delete_old_files(stored: StoredClaim) -> None:
    """The one step that a store does on no condition.

    A folder that is only emptied loses its marks last, and one at a time: a delete that stalls then leaves a later
    data set the other, by which opening sees the harm.
    """
    batches: dict[str | None, list[str]] = {mark: [] for mark in (None, *names.MARKS)}
    for folder, claimed in stored.claim.folders.items():
        for name in claimed.going:
            batches[name if name in names.MARKS else None].append(files.join(stored.root, folder, name))
    for paths in batches.values():
        if paths:
            _confirm(stored)
            files.delete(paths)


def _move(moves: dict[str, str], is_due: Callable[[str], bool]) -> None:
    try:
        files.rename([(moves.pop(target), target) for target in list(moves) if is_due(target)])
    except StorageError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            raise OvertakenError from error
        raise


def _confirm(stored: StoredClaim) -> None:
    if not stored.still_holds():
        raise OvertakenError
