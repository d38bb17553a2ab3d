"""Writing stored records anew as data sets, with all that was known about them. Source and target may be one folder."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from beam_features import files
from beam_features.errors import StorageError, require
from beam_features.files import shared_sidecars, trees
from beam_features.records.damage import DamagePolicy
from beam_features.records.framing import frame_records
from beam_features.storage import finding, names, sidecars
from beam_features.storage.claim import StoredClaim
from beam_features.storage.commit import Commit, Draft, begin
from beam_features.storage.drafting import DataSetContents, draft
from beam_features.storage.gaps import gaps_of
from beam_features.storage.manifest import Manifest, StoredFile
from beam_features.storage.opening import Opened, open_path
from beam_features.storage.options import SaveOptions
from beam_features.storage.publishing import OvertakenError, publish
from beam_features.storage.spool import Framed
from beam_features.storage.staging import StagedFile, Staging
from beam_features.storage.survey import survey
from beam_features.storage.verification import StoredDataSet
from beam_features.storage.writer import stage_shards

_SIDECARS = (
    names.SCHEMA,
    names.SCIO_SPEC,
    names.SETTINGS,
    names.FEATRAN_SETTINGS,
    names.STATISTICS,
    names.INPUT_STATISTICS,
)
_COPY_BYTES = 1 << 20


class ConvertedDataSet(NamedTuple):
    folder: str
    records: int
    left_out: list[str]
    """The sidecars in which the sources differ."""


def convert(source: str, target: str, options: SaveOptions, policy: DamagePolicy) -> Iterator[ConvertedDataSet]:
    """Gives each data set once it is committed. Both paths are absolute."""
    if options.if_exists == "overwrite" and source == target:
        _finish_conversions(target)
    for root, sources in _commits(source, target):
        yield from _Conversion(Staging(root), options, policy).run(sources)


def _finish_conversions(folder: str) -> None:
    """Finish the conversions in or below the folder that were killed once they had begun to delete their input."""
    for root, name in (posixpath.split(file.path) for file in files.walk(folder).values()):
        stored = StoredClaim.find(root) if name == names.CLAIM else None
        if stored and stored.claim.is_resumable:
            with files.lock(root), suppress(OvertakenError):
                if survey(root, ()).is_interrupted and stored.still_holds():
                    publish(stored)


def _commits(source: str, target: str) -> Iterator[tuple[str, dict[str, Opened]]]:
    """The folder of each commit, with the source of each of its data sets. Its own data set has the empty name."""
    listing = {} if files.stat(source) else trees.walk(source)
    if names.MANIFEST not in listing:
        below = finding.subfolders(source, listing)
        children = [child for child, inside in below.items() if finding.holds_data_sets(inside)]
        manifests = {child: Manifest.read(child) for child in children if names.MANIFEST in below[child]}
        if manifests and all(manifest.split and not manifest.window for manifest in manifests.values()):
            for child in children:
                finding.refuse_unfinished(child, below[child])
                if child not in manifests:
                    raise StorageError(f"{child} lies among splits, but has no manifest. Restore it or move it.")
            yield target, {posixpath.basename(child): open_path(child) for child in children}
            return
        if source == target and (windows := _windows_in(source, listing, 1) or _windows_in(source, listing, 2)):
            yield from ((window, {"": open_path(window)}) for window in windows)
            return
    yield target, {"": open_path(source)}


def _windows_in(folder: str, listing: finding.Listing, depth: int) -> list[str]:
    """The windows at this depth below the folder. In a stream with splits they lie at depth 2."""
    visible = (name for name in listing if not name.startswith(("_", ".")))
    manifests = (name for name in visible if name.count("/") == depth and posixpath.basename(name) == names.MANIFEST)
    children = sorted(files.join(folder, posixpath.dirname(name)) for name in manifests)
    return [child for child in children if Manifest.read(child).window]


def refuse_target_among_sources(opened: Opened, target: str) -> None:
    """Otherwise the target's rows would be written twice, or those that a glob leaves out would be lost."""
    paths = [file.path for file in opened.record_files]
    whole = [stored.folder for stored in opened.data_sets] or paths
    read = [*paths, *(stored.folder for stored in opened.sources)]
    place = trees.real(target)
    require(
        place not in map(trees.real, read) or list(map(trees.real, whole)) == [place],
        f"{opened.path} covers the target {target}, but is not the same as it. Choose a target outside the source.",
    )


def _refuse_a_copy_among_windows(opened: Opened, folder: str) -> None:
    """The copy would be read with the windows, so its rows would count twice."""
    parent = posixpath.dirname(folder)
    for stored in opened.sources:
        is_beside = stored.folder != folder and posixpath.dirname(stored.folder) == parent
        require(
            not (stored.manifest.window and is_beside),
            f"{folder} would lie among the windows of the stream {parent}. Choose a target outside it.",
        )


@dataclass(frozen=True)
class _Conversion:
    """One commit: a data set, or all splits of one."""

    staging: Staging
    options: SaveOptions
    policy: DamagePolicy

    def run(self, sources: Mapping[str, Opened]) -> Iterator[ConvertedDataSet]:
        root = self.staging.root
        for name, opened in sources.items():
            refuse_target_among_sources(opened, files.join(root, name))
            _refuse_a_copy_among_windows(opened, files.join(root, name))
        copied = sources[""].data_sets if "" in sources else ()
        like = copied[0].manifest if len(copied) == 1 else None
        version = begin(root, list(sources), self.options.if_exists, like=like)
        if version is None:
            return
        drafts = {}
        left_out = {}
        try:
            for name, opened in sources.items():
                contents, left_out[name] = self._contents_of(opened)
                staged = self._stage(opened, contents, files.join(root, name))
                drafts[name] = staged._replace(manifest=replace(staged.manifest, run=self.staging.run))
        except BaseException:
            with suppress(StorageError):
                self.staging.discard()
            raise
        Commit(self.staging, drafts, self.options.if_exists, version, is_resumable=True).run()
        for name, committed in drafts.items():
            yield ConvertedDataSet(files.join(root, name), committed.manifest.rows.written, left_out[name])

    def _contents_of(self, opened: Opened) -> tuple[DataSetContents, list[str]]:
        """What is known about the records, and the names of the sidecars that are left out."""
        contents = DataSetContents(gaps=gaps_of(opened.sources))
        left_out = []
        for name in _SIDECARS:
            found = opened.sidecars(name)
            describes_other_rows = name == names.INPUT_STATISTICS and len(opened.data_sets) != 1
            if len(found) > 1 or (found and describes_other_rows):
                left_out.append(name)
            elif found:
                ((path, content),) = found.items()
                contents.sidecars[name] = self._scio_spec(path, content) if name == names.SCIO_SPEC else content
        return contents, left_out

    def _stage(self, opened: Opened, contents: DataSetContents, folder: str) -> Draft:
        batches = (Framed(*frame_records(batch)) for batch in opened.read(self.policy))
        if len(opened.data_sets) != 1:
            return draft(stage_shards(self.staging, batches, self.options), contents, self.options)

        (stored,) = opened.data_sets
        options = replace(self.options, num_shards=self.options.num_shards or len(stored.manifest.shards))
        if stored.folder == folder:
            for name in [name for name in contents.sidecars if stored.shared_path(name)]:
                pointer = shared_sidecars.share(folder, name, contents.sidecars.pop(name))
                contents.sidecars[name + shared_sidecars.SUFFIX] = pointer
        bad_rows = [file for file in stored.manifest.files if file.name.startswith(f"{names.BAD_ROWS}/")]
        contents.set_aside = [self._copy(stored, file) for file in bad_rows]
        staged = draft(stage_shards(self.staging, batches, options), contents, options)
        return staged._replace(manifest=_with_history(staged.manifest, stored.manifest))

    def _copy(self, stored: StoredDataSet, file: StoredFile) -> StagedFile:
        path = files.join(stored.folder, file.name)
        with files.open_read(path) as source, self.staging.create() as writer, files.explained("read", path):
            while piece := source.read(_COPY_BYTES):
                writer.write(piece)
        if writer.staged.crc32c != file.crc32c and not self.policy.skip:
            raise StorageError(
                f"{path} does not match its checksum in the manifest. Restore it, or pass --skip-damaged to copy it so."
            )
        return writer.staged

    def _scio_spec(self, path: str, content: bytes) -> bytes:
        try:
            return sidecars.scio_spec_with(content, self.options.codec.name)
        except (ValueError, TypeError, RecursionError) as error:
            raise StorageError(f"{path} is damaged: {error}. Restore it, or move it away.") from None


def _with_history(new: Manifest, old: Manifest) -> Manifest:
    """The new files, and what the job said about their rows."""
    new = replace(new, guesses=old.guesses, passed_over=old.passed_over, split=old.split, window=old.window)
    if new.rows.written == old.rows.written:
        return replace(new, rows=old.rows, rejections=old.rejections, shares=old.shares, warnings=old.warnings)
    # The job's other counts include the records that are now lost.
    lost = f"Damaged records were left out by convert: {old.rows.written - new.rows.written:,}."
    return replace(
        new,
        rows=replace(new.rows, set_aside=old.rows.set_aside, filtered=old.rows.filtered),
        warnings=(*old.warnings, lost),
    )
