"""Record files as the input of a job. The shards of a data set are split by block; any other file is one split."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa

from beam_features import files
from beam_features.batch.batch import Batch
from beam_features.batch.origin import Notations, Origin
from beam_features.batch.sizes import BATCH_ROWS
from beam_features.files import covering, trees
from beam_features.readers.listing import HIDDEN, NOT_DATA, OUTPUT, REPEATED, UNFOLLOWED, Listing
from beam_features.readers.reader import InputFile, Reader, Split
from beam_features.records.damage import MAX_RECORD_BYTES, DamagePolicy
from beam_features.records.record_file import read_file
from beam_features.storage import finding, names
from beam_features.storage.blocks import StoredBlock, read_blocks
from beam_features.storage.opening import Opened, as_one, open_path
from beam_features.storage.same_ids import check_same_ids
from beam_features.storage.verification import StoredDataSet

_BATCH_BYTES = 8 << 20


@dataclass(frozen=True)
class BlockSplit(Split):
    blocks: tuple[StoredBlock, ...]


@dataclass(frozen=True)
class RecordReader(Reader):
    """TFRecord or RecordIO files, as rows with the one column `record`."""

    max_record_bytes: int = field(default=MAX_RECORD_BYTES, kw_only=True)
    """A longer record is refused."""

    def match_pattern(self, pattern: str) -> list[files.FileInfo]:
        """Manifests say which files count, so all else that the path covers is passed over."""
        covered = finding.find(pattern)
        check_same_ids(pattern, covered.data_sets)
        coverage = covering.cover(pattern)
        counted = as_one(pattern, covered).record_files if covered.data_sets or covered.loose else ()
        listing = Listing(coverage.root, counted)
        known = {file.path for file in counted}
        for stored in covered.data_sets:
            known |= {files.join(stored.folder, file.name) for file in stored.manifest.files}
            known |= {files.join(stored.folder, name) for name in (names.MANIFEST, names.CLAIM, f"{names.BAD_ROWS}/")}
        places = set(map(trees.real, known))
        for name, size in coverage.hidden.items():
            if files.join(coverage.root, name) not in known:
                listing.passed_over[HIDDEN][name] = size
        listing.passed_over[UNFOLLOWED].update(dict.fromkeys(coverage.unfollowed, 0))
        for name, file in coverage.visible.items():
            if file.path not in known:
                listing.passed_over[_reason(file.path, places, covered)][name] = file.size
        return listing

    def headers(self, file: InputFile) -> Iterable[Batch]:
        return [Batch(["record"], [pa.array([], pa.large_binary())], 0)]

    def splits(self, file: InputFile) -> Iterator[Split]:
        data_sets = open_beside(file.path).data_sets
        blocks = data_sets[0].blocks.get(posixpath.basename(file.path)) if data_sets else None
        if blocks is None:
            yield Split(file, 0, file.size)
            return
        group: list[StoredBlock] = []
        for block in blocks:
            group.append(block)
            if block.end - group[0].start >= self.split_bytes or block is blocks[-1]:
                yield BlockSplit(file, group[0].start, block.end - group[0].start, tuple(group))
                group = []

    def read_split(self, split: Split, notations: Notations) -> Iterator[Batch]:
        for records, origin in self.read_records(split):
            yield Batch(["record"], [records], len(records), origin)

    def read_records(self, split: Split) -> Iterator[tuple[pa.Array, Origin]]:
        policy = DamagePolicy(False, self.max_record_bytes)
        passed = 0
        if isinstance(split, BlockSplit):
            arrays = read_blocks(split.blocks, policy)
            passed = split.blocks[0].first_record
        else:
            arrays = read_file(split.file.path, policy)
        for number, records in enumerate(_batches(arrays)):
            order = split.file.number, split.start, number
            yield records, Origin(split.file.path, first_record=passed + 1, order=order, spelling=self.spelling(split))
            passed += len(records)


def _reason(path: str, places_read: Collection[str], covered: finding.Covered) -> str:
    folder, name = posixpath.split(path)
    if trees.real(path) in places_read:
        return REPEATED
    if folder in covered.unfinished:
        return HIDDEN
    return OUTPUT if names.is_shard_name(name) else NOT_DATA


def open_beside(path: str) -> Opened:
    """The data set that a file is a shard of, or else the file alone."""
    folder, name = posixpath.split(path)
    manifest = names.is_shard_name(name) and files.stat(files.join(folder, names.MANIFEST))
    return _open_data_set(folder, files.read_bytes(manifest.path)) if manifest else open_path(path)


@lru_cache(maxsize=4)
def _open_data_set(folder: str, manifest: bytes) -> Opened:
    """Cached for its other shards. The manifest is part of the key, so that a new data set is opened anew."""
    listing = files.walk(folder)
    covered = finding.Covered()
    covered.add(StoredDataSet.open(folder, listing), listing)
    return as_one(folder, covered)


def _batches(arrays: Iterable[pa.Array]) -> Iterator[pa.Array]:
    parts: list[pa.Array] = []
    for piece in (array[at : at + BATCH_ROWS] for array in arrays for at in range(0, len(array), BATCH_ROWS)):
        parts.append(piece)
        if sum(part.nbytes for part in parts) >= _BATCH_BYTES or sum(map(len, parts)) >= BATCH_ROWS:
            yield pa.concat_arrays(parts)
            parts = []
    if parts:
        yield pa.concat_arrays(parts)
