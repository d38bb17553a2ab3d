"""Checks a data set folder against its manifest, so that a partial or mixed one never passes for whole."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from crc32c import crc32c

from beam_features import files
from beam_features.errors import StorageError
from beam_features.files import shared_sidecars
from beam_features.records.damage import DamagePolicy
from beam_features.records.decompression import RAW
from beam_features.records.record_file import FileType
from beam_features.storage import names
from beam_features.storage.blocks import StoredBlock, read_blocks
from beam_features.storage.manifest import Index, Manifest, Shard, ShardBlocks, StoredFile

CHEAP_BYTES = 64 << 20
"""Opening a folder reads files for their checksums up to this size: each sidecar, and all shards together."""
_ADVICE = "The data set is not as it was written: restore it, or run the job again."


@dataclass(frozen=True)
class StoredDataSet:
    """A folder whose names, sizes and sidecars agree with its manifest."""

    folder: str
    manifest: Manifest

    @classmethod
    def open(cls, folder: str, listing: Mapping[str, files.FileInfo]) -> "StoredDataSet":
        """`listing` is what `files.walk` gave for the folder."""
        stored = cls(folder, Manifest.read(folder))
        stored._check_listing(listing)
        stored.check_files(filter(_is_checked_at_open, stored.manifest.files))
        return stored

    @cached_property
    def blocks(self) -> dict[str, list[StoredBlock]]:
        """The blocks of each shard, by its name. Without an index, each shard is one block."""
        index = Index.read(self.folder).shards if self.has(names.INDEX) else {}
        return {shard.name: self._blocks_of(shard, index.get(shard.name)) for shard in self.manifest.shards}

    def has(self, name: str) -> bool:
        return any(file.name == name for file in self.manifest.files)

    def shared_path(self, name: str) -> str | None:
        """Where this sidecar lies, if it is one that the windows of a stream share."""
        pointer = name + shared_sidecars.SUFFIX
        return shared_sidecars.resolve(self.folder, name, self.read_sidecar(pointer)) if self.has(pointer) else None

    def read_sidecar(self, name: str) -> bytes:
        """The content is checked again, because another job may have replaced the data set since it was opened."""
        content = files.read_bytes(files.join(self.folder, name))
        if StoredFile(name, len(content), crc32c(content)) not in self.manifest.files:
            raise self._changed(name)
        return content

    def find_sidecar(self, name: str) -> bytes:
        """The content of a sidecar, whether the data set's own or shared. It is empty if there is none."""
        if path := self.shared_path(name):
            return shared_sidecars.read(path)
        return self.read_sidecar(name) if self.has(name) else b""

    def check_files(self, listed: Iterable[StoredFile]) -> None:
        for file in listed:
            if not self.matches(file):
                raise self._changed(file.name)

    def check_size(self, name: str, size: int) -> None:
        """For a shard that is read alone. One that is cut between two records would else pass for whole."""
        if (name, size) not in ((shard.name, shard.bytes) for shard in self.manifest.shards):
            raise StorageError(
                f"{files.join(self.folder, name)} is not in the manifest with its size of {size:,} bytes. "
                "Restore it, or copy it to another folder to read it as it is."
            )

    def check_shards(self, policy: DamagePolicy) -> None:
        for shard in self.manifest.shards:
            if not self.matches(shard):
                for _ in read_blocks(self.blocks[shard.name], policy):
                    pass  # Reading finds the record and the offset.
                raise self._changed(shard.name)

    def matches(self, file: StoredFile) -> bool:
        return files.checksum(files.join(self.folder, file.name)) == file.crc32c

    def _changed(self, name: str) -> StorageError:
        return StorageError(f"{files.join(self.folder, name)} does not match its checksum in the manifest. {_ADVICE}")

    def _check_listing(self, listing: Mapping[str, files.FileInfo]) -> None:
        expected = {file.name: file.bytes for file in (*self.manifest.shards, *self.manifest.files)}
        problems = [f"{name} is not in the manifest" for name in listing if _is_extra(name, expected)]
        for name, size in expected.items():
            if name not in listing:
                problems.append(f"{name} is missing")
            elif listing[name].size != size:
                problems.append(f"{name} has {listing[name].size:,} bytes, but should have {size:,}")
        if problems:
            more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
            raise StorageError(f"{self.folder}: {'; '.join(problems[:5])}{more}. {_ADVICE}")

    def _blocks_of(self, shard: Shard, listed: ShardBlocks | None) -> list[StoredBlock]:
        path = files.join(self.folder, shard.name)
        listed = listed or ShardBlocks((0,), (shard.records,), (shard.crc32c,))
        cuts = (*listed.offsets, shard.bytes if listed.end is None else listed.end)
        counts = listed.records
        in_order = all(start <= end for start, end in pairwise((0, *cuts, shard.bytes))) and min(counts, default=0) >= 0
        if not (in_order and len(listed.offsets) == len(counts) == len(listed.crc32c) and sum(counts) == shard.records):
            raise StorageError(f"{path}: the index and the manifest disagree about this shard. {_ADVICE}")
        compression = self.manifest.compression
        is_one_stream = compression != "none" and listed.end is not None
        file_type = FileType(self.manifest.format, RAW if is_one_stream else compression)
        firsts = accumulate(counts, initial=0)
        blocks = zip(pairwise(cuts), firsts, counts, listed.crc32c, strict=False)
        return [StoredBlock(path, file_type, *span, first, count, crc) for span, first, count, crc in blocks if count]


def _is_checked_at_open(file: StoredFile) -> bool:
    is_sidecar = file.name.startswith("_") and "/" not in file.name  # Not the bad rows, nor RecordIO's `.idx` files.
    return file.name == names.INDEX or (is_sidecar and file.bytes <= CHEAP_BYTES)


def _is_extra(name: str, expected: Collection[str]) -> bool:
    return names.is_shard_name(name) and name not in expected
