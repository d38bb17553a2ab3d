"""Deciding which job replaces what an output folder holds.

A job reads the folder's version when it starts. With everything staged, it claims that version by a conditional write,
which only one of any number of jobs can do. `publishing.py` then carries out the claim.

A claim is no lock: a job that starts later takes it over, since nothing tells a dead holder from a slow one.
"""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NamedTuple

from beam_features import files
from beam_features.errors import BeamFeaturesError, DataSetExistsError, StorageError
from beam_features.files.in_use import is_abandoned
from beam_features.plain import LongDocument
from beam_features.storage import names, placement
from beam_features.storage.claim import Claim, ClaimedFolder, StoredClaim
from beam_features.storage.conditions import require_conditions
from beam_features.storage.manifest import Manifest, StoredFile
from beam_features.storage.options import IfExists
from beam_features.storage.publishing import OvertakenError, publish, release, require_moved
from beam_features.storage.reruns import has_same_rows
from beam_features.storage.staging import StagedFile, Staging, staged_name, staged_path
from beam_features.storage.survey import Folder, OutputSurvey, survey

_LOOKS = 30
"""A commit looks at the folder anew each time that a duplicate gets ahead of it."""


class Draft(NamedTuple):
    """A data set that is ready to be committed."""

    manifest: Manifest
    staged: Mapping[str, StagedFile]
    sidecars: Mapping[str, bytes | LongDocument]


def begin(
    root: str,
    splits: Sequence[str] | None,
    if_exists: IfExists,
    run: str | None = None,
    like: Manifest | None = None,
    on_found: Callable[[str], None] | None = None,
) -> str | None:
    """Before any work is done: the version to replace, or None if the job is to be skipped. Raises if it cannot commit.

    Args:
        run: A runner may start a job again after its commit. What this very run committed is no reason to fail.
        like: The manifest of the data set that is to be copied, which may be a window or a split.
        on_found: Is given the run that wrote the whole data set which the folder holds.
    """
    root = files.absolute(root)
    targets = splits or [""]
    with _locked_if_there(root):
        found = survey(root, targets)
        if _finish_if_published(found, run):
            found = survey(root, targets)
        _clear_dead_runs(found, run)
    if found.run and on_found:
        on_found(found.run)
    _check_place(found, targets, like)
    is_own_output = if_exists == "error" and run is not None and found.run == run
    if not (is_own_output or _may_replace(found, targets, if_exists)):
        return None
    for target in targets:
        found.folders[target].refuse_foreign_files({names.INDEX})
    if found.has_data_set and not is_own_output:
        require_conditions(root)
    return found.version


class Commit(NamedTuple):
    """Commits each draft to the folder of its name."""

    staging: Staging
    drafts: Mapping[str, Draft]
    if_exists: IfExists
    version: str
    """What `begin` gave."""
    is_resumable: bool = False
    before_claim: Callable[[], None] | None = None
    """Is called once nothing but a rival stands in the way. It may be called again."""

    def run(self) -> str | None:
        """Gives the run whose data set the folder holds: another only if this one is skipped."""
        with files.lock(self.staging.root):
            for _ in range(_LOOKS):
                with suppress(OvertakenError):
                    return self._attempt(survey(self.staging.root, list(self.drafts)))
        raise self._lost()

    @property
    def _staged(self) -> set[str]:
        return {staged_name(file.path) for draft in self.drafts.values() for file in draft.staged.values()}

    @property
    def _name(self) -> str:
        return hashlib.sha256(" ".join(sorted(self._staged)).encode()).hexdigest()

    def _attempt(self, found: OutputSurvey) -> str | None:
        if found.stored and found.open_claim and found.open_claim.commit == self._name:
            publish(found.stored)
            return self.staging.run
        if _finish_if_published(found, self.staging.run):
            raise OvertakenError  # Duplicates of this step must agree on whether that commit was made.
        try:
            claim = self._claim(found) if self._is_to_replace(found) else None
        except BeamFeaturesError as error:
            if not isinstance(error.__cause__, OSError):
                self._give_up(found)  # Trying again would not help.
            raise
        if claim is None:
            self._give_up(found)
            return found.run
        files.swap(files.join(found.root, names.CLAIM), found.stored.current if found.stored else None, claim.encode())
        stored = StoredClaim.find(found.root)
        if stored is None or stored.claim != claim:
            raise OvertakenError
        publish(stored)
        return self.staging.run

    def _is_to_replace(self, found: OutputSurvey) -> bool:
        """Whether to replace what the folder holds, or to leave it. Raises if this job may do neither."""
        claim = found.open_claim
        run = self.staging.run
        were_moved = self._staged.isdisjoint(found.staged)
        if were_moved and not claim and all(_holds(found.folders[name], draft) for name, draft in self.drafts.items()):
            return False  # This step has run before.
        targets = list(self.drafts)
        # A runner that has lost some shards makes them anew, and does not begin again.
        is_unchanged = found.version == self.version or (claim is not None and claim.run == run)
        if found.run == run and (self.if_exists == "error" or not is_unchanged):
            if claim and claim.run != run:
                raise self._lost()
            if all(_has_same_rows(found.folders[name], draft) for name, draft in self.drafts.items()):
                return False
            raise _exists_error(found.root) if self.if_exists == "error" else self._lost()
        if not _may_replace(found, targets, self.if_exists):
            return False
        if not is_unchanged or (claim and not self._staged.isdisjoint(claim.rivals_files)):
            raise self._lost()
        _check_place(found, targets, self.drafts[""].manifest if "" in self.drafts else None)
        return True

    def _claim(self, found: OutputSurvey) -> Claim:
        waiting = found.staged
        for name, draft in self.drafts.items():
            found.folders[name].refuse_foreign_files({*draft.staged, *draft.sidecars})
            for target, file in draft.staged.items():
                if staged_name(file.path) not in waiting:
                    require_moved(_as_stored(file), file.path, files.join(found.root, name, target))
        if self.before_claim:
            self.before_claim()
        folders = {
            name: self._claimed(folder, self.drafts.get(name))
            for name, folder in found.folders.items()
            if name in self.drafts or folder.ours or folder.manifest_text
        }
        # They were listed before the claim, so their jobs can no longer make one.
        rivals = {name for name in waiting if not name.startswith(self.staging.run)}
        if earlier := found.open_claim:
            rivals |= {*earlier.staged, *earlier.rivals_files} - self._staged
        return Claim(self.staging.run, self._name, folders, tuple(sorted(rivals)), self.is_resumable)

    def _claimed(self, folder: Folder, draft: Draft | None) -> ClaimedFolder:
        if draft is None:
            return ClaimedFolder({}, tuple(sorted({*folder.ours, names.MANIFEST})))
        made_now = {**draft.sidecars, names.MANIFEST: draft.manifest.to_json().encode()}
        staged = {**draft.staged, **{name: self.staging.write(content) for name, content in made_now.items()}}
        coming = {name: _as_stored(file) for name, file in staged.items()}
        return ClaimedFolder(coming, tuple(sorted(folder.ours - coming.keys())))

    def _give_up(self, found: OutputSurvey) -> None:
        """A duplicate of this step may have made its claim since the folder was looked at."""
        if found.stored != StoredClaim.find(found.root):
            raise OvertakenError
        discard(self.staging)

    def _lost(self) -> StorageError:
        return StorageError(
            f"Another job has written to {self.staging.root} since this one started, so this one commits nothing. "
            "Run it again to replace what the other wrote."
        )


def discard(staging: Staging) -> None:
    """Delete what a run staged. Once it has made its claim, the files may be the only whole copy, and stay."""
    with files.lock(staging.root):
        stored = StoredClaim.find(staging.root)
        if stored is None or stored.claim.is_finished or stored.claim.run != staging.run:
            staging.discard()


def _locked_if_there(root: str) -> AbstractContextManager[None]:
    """Taking the lock of a folder that does not exist would create it."""
    return files.lock(root) if os.path.isdir(root) else nullcontext()


def _finish_if_published(found: OutputSurvey, run: str | None) -> bool:
    """Tidy up for a commit whose manifests are all in place, and say whether there was one."""
    claim = found.open_claim
    if not (found.stored and claim and all(folder.is_as_claimed for folder in found.folders.values())):
        return False
    # What else this very run has staged belongs to its next start.
    stale = {name for name in found.staged if name.startswith(claim.run) and claim.run != run}
    files.delete([staged_path(found.root, name) for name in sorted({*stale, *claim.staged, *claim.rivals_files})])
    with suppress(OvertakenError):
        release(found.stored)
    return True


def _clear_dead_runs(found: OutputSurvey, run: str | None) -> None:
    """Free the room that the staged files of killed jobs take on a disk."""
    claim = found.open_claim
    spared = {run, claim.run if claim and claim.is_resumable else None}
    for other in {name.partition("/")[0] for name in found.staged} - spared:
        staging = Staging(found.root, other)
        if is_abandoned(staging.folder):
            staging.discard()
            if claim and claim.run == other:  # Nothing can complete these folders now.
                files.delete([path for folder in found.folders.values() for path in _unlisted_shards(folder)])


def _unlisted_shards(folder: Folder) -> list[str]:
    """The paths of our shards in a folder that has no manifest."""
    if folder.manifest:
        return []
    return [files.join(folder.path, name) for name in folder.ours if names.is_shard_name(name)]


def _check_place(found: OutputSurvey, targets: Sequence[str], like: Manifest | None) -> None:
    root = found.root
    folders = found.folders
    placement.refuse_replacing_a_part(root, folders[""].manifest, like)
    # A data set that takes the place of another hides nothing that could be seen before.
    if not all(folders[name].manifest or folders[name].is_interrupted for name in targets):
        placement.refuse_enclosed(root, is_window=bool(like and like.window and names.pane_mark(root)))
        placement.refuse_hiding(root, folders[""].listing, targets, folders.keys())


def _may_replace(found: OutputSurvey, targets: Sequence[str], if_exists: IfExists) -> bool:
    if if_exists == "overwrite" or not found.has_data_set:
        return True
    if if_exists == "error":
        raise _exists_error(found.root)
    for folder in (found.folders[name] for name in targets):
        if not folder.manifest:
            raise StorageError(
                f"{found.root} holds a data set that is split in another way, so skipping would leave no data set in "
                f'{folder.path}. Set if_exists to "overwrite" (--overwrite), or choose another path.',
                option="if_exists",
            )
    return False


def _holds(folder: Folder, draft: Draft) -> bool:
    """Whether this draft was committed. Its sidecars are made anew by each attempt, and may differ by rounding."""
    found = folder.manifest
    return found is not None and found.run == draft.manifest.run and found.shards == draft.manifest.shards


def _has_same_rows(folder: Folder, draft: Draft) -> bool:
    return folder.manifest is not None and has_same_rows(folder.path, folder.manifest, draft.manifest, draft.sidecars)


def _as_stored(file: StagedFile) -> StoredFile:
    return StoredFile(staged_name(file.path), file.size, file.crc32c)


def _exists_error(root: str) -> DataSetExistsError:
    return DataSetExistsError(
        f"{root} already holds a data set. "
        'Set if_exists to "overwrite" (--overwrite) or "skip", or choose another path.'
    )
