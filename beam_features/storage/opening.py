"""Opens a path as one run of records: a data set, several of them, or files from another tool."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from beam_features import files
from beam_features.errors import StorageError
from beam_features.files import shared_sidecars, trees
from beam_features.records.damage import DamagePolicy
from beam_features.records.record_file import read_file
from beam_features.storage import finding, names
from beam_features.storage.blocks import StoredBlock, read_blocks
from beam_features.storage.manifest import Manifest, unfinished_error
from beam_features.storage.same_ids import check_same_ids
from beam_features.storage.verification import CHEAP_BYTES, StoredDataSet


@dataclass(frozen=True)
class Opened:
    path: str
    record_files: tuple[files.FileInfo, ...]
    sources: tuple[StoredDataSet, ...] = ()
    """The data sets that those files are all or some of the shards of. Empty where there is no manifest."""

    @property
    def data_sets(self) -> tuple[StoredDataSet, ...]:
        """The sources, if they are read whole. Only then do their indexes and counts describe the records."""
        is_whole = len(self.record_files) == sum(len(stored.manifest.shards) for stored in self.sources)
        return self.sources if is_whole else ()

    def blocks(self) -> list[StoredBlock]:
        return [block for stored in self.data_sets for blocks in stored.blocks.values() for block in blocks]

    def read(self, policy: DamagePolicy) -> Iterator[pa.Array]:
        """All records, in order, in batches."""
        if self.data_sets:
            return read_blocks(self.blocks(), policy)
        return (batch for file in self.record_files for batch in read_file(file.path, policy))

    def check_shards_if_cheap(self, policy: DamagePolicy) -> None:
        """Blocks are checked as they are read in any case; this finds damage before the first one."""
        is_cheap = not files.is_remote(self.path) and sum(file.size for file in self.record_files) <= CHEAP_BYTES
        if is_cheap and not policy.skip:
            for stored in self.data_sets:
                stored.check_shards(policy)

    def sidecars(self, name: str) -> dict[str, bytes]:
        """The distinct files of that name beside the records, by path."""
        if self.data_sets:
            found = {files.join(s.folder, name): s.read_sidecar(name) for s in self.data_sets if s.has(name)}
            paths = self._shared_paths(name)
        else:
            found = {}
            folders = {posixpath.dirname(file.path) for file in self.record_files}
            paths = set(filter(None, (shared_sidecars.locate(folder, name) for folder in folders)))
        found |= {path: shared_sidecars.read(path) for path in sorted(paths)}
        path_by_content = {content: path for path, content in found.items()}
        return {path: content for content, path in path_by_content.items()}

    def check_every_file(self) -> None:
        for stored in self.data_sets:
            stored.check_files([*stored.manifest.shards, *stored.manifest.files])
        for name in names.SIDECARS:
            for path in self._shared_paths(name):
                shared_sidecars.read(path)

    def _shared_paths(self, name: str) -> set[str]:
        return set(filter(None, (stored.shared_path(name) for stored in self.data_sets)))


def open_path(path: files.PathLike) -> Opened:
    """Open a folder, a file, or a glob of either. Whatever has a manifest is checked against it."""
    path = files.absolute(path)
    opened = as_one(path, finding.find(path))
    check_same_ids(path, opened.sources)
    return opened


def as_one(path: str, covered: finding.Covered) -> Opened:
    if not (covered.data_sets or covered.loose):
        raise StorageError(f"{path}: no record file or data set is there.")
    return Opened(path, (*covered.shards, *covered.loose), tuple(covered.data_sets))


def open_all(path: files.PathLike) -> list[Opened]:
    """As `open_path`, but a folder of splits gives each of them, and no unfinished window is passed over."""
    path = files.absolute(path)
    listing = trees.walk(path)
    below = finding.subfolders(path, listing)
    below = {child: inside for child, inside in below.items() if finding.holds_data_sets(inside)}
    if names.MANIFEST in listing or not below:
        return [_open_finished(path)]
    finding.refuse_unfinished(path, listing)
    for child, inside in below.items():
        finding.refuse_unfinished(child, inside)
        if names.MANIFEST not in inside and any(map(names.is_shard_name, inside)):
            raise StorageError(f"{child} holds shards but no manifest, so it may not be whole. Restore it or move it.")
    if all(names.MANIFEST in inside and Manifest.read(child).window for child, inside in below.items()):
        return [_open_finished(path)]
    if any(map(names.is_shard_name, listing)):
        raise StorageError(f"{path} holds shards but no manifest, beside data sets. Restore it or move them.")
    each = (opened for child in below for opened in open_all(child))
    return list({trees.real(opened.path): opened for opened in each}.values())


def _open_finished(path: str) -> Opened:
    covered = finding.find(path)
    if covered.unfinished:
        raise unfinished_error(covered.unfinished[0])
    return as_one(path, covered)
