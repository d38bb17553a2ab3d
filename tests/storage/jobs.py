"""Small jobs without Beam, whose records tell which job wrote them, and a disk that can fail."""

import os
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import beam_features as bf
from beam_features import files
from beam_features.errors import StorageError
from beam_features.files.local import LocalStore
from beam_features.records.framing import frame_records
from beam_features.storage.commit import Commit, begin
from beam_features.storage.drafting import DataSetContents, draft
from beam_features.storage.options import SaveOptions
from beam_features.storage.spool import Framed
from beam_features.storage.staging import Staging
from beam_features.storage.survey import survey
from beam_features.storage.writer import stage_shards


@dataclass(frozen=True)
class Job:
    """Jobs whose tags are equally long write shards of equal size, which only checksums can tell apart."""

    tag: str
    shards: int = 2
    splits: tuple[str, ...] = ("",)
    if_exists: str = "overwrite"
    bad_rows: bool = False

    def records(self, split=""):
        return [f"{self.tag} {split} {number}".encode() for number in range(6)]

    def drafts(self, staging, run=None):
        options, drafts = SaveOptions("none", num_shards=self.shards), {}
        for split in self.splits:
            set_aside = [staging.write(b"{}\n")] if self.bad_rows else []
            shards = stage_shards(staging, [Framed(*frame_records(self.records(split)))], options)
            drafts[split] = draft(shards, DataSetContents(split=split or None, set_aside=set_aside, run=run), options)
        return drafts

    def stage(self, root, version=None):
        """The commit, which is yet to be run."""
        version = version or survey(str(root), self.splits).version
        staging = Staging(str(root))
        return Commit(staging, self.drafts(staging), self.if_exists, version)

    def run(self, root):
        if version := begin(str(root), self.splits, self.if_exists):
            self.stage(root, version).run()


def read(folder):
    """The records, or the message with which they are refused."""
    try:
        return list(bf.Dataset.open(folder))
    except bf.BeamFeaturesError as error:
        return str(error)


def tree(root):
    """The content of each file, and None for each folder."""
    return {str(p.relative_to(root)): p.read_bytes() if p.is_file() else None for p in Path(root).rglob("*")}


class Disk(LocalStore):
    """Calls `before` ahead of each single operation. With `like_a_bucket` it has no lock, and renames by copying."""

    def __init__(self, before, like_a_bucket=False):
        self.before, self.like_a_bucket = before, like_a_bucket

    @contextmanager
    def create(self, path, durable):
        self.before("create")
        with super().create(path, durable=False) as file:
            yield file
            self.before("close")

    def walk(self, folder):
        self.before("list")
        return super().walk(folder)

    def rename(self, moves):
        for source, target in moves:
            self.before("rename")
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if self.like_a_bucket:
                Path(target).write_bytes(Path(source).read_bytes())
            else:
                os.replace(source, target)
        if self.like_a_bucket:
            self.delete([source for source, _ in moves])

    def delete(self, paths):
        for path in paths:
            self.before("delete")
            Path(path).unlink(missing_ok=True)

    def lock(self, folder):
        return nullcontext() if self.like_a_bucket else super().lock(folder)


@contextmanager
def on_disk(before=lambda _: None, like_a_bucket=False):
    original, files._store = files._store, lambda _: Disk(before, like_a_bucket)
    try:
        yield
    finally:
        files._store = original


def fails(action, step, like_a_bucket=False):
    """Whether the action got as far as that step, from which on every operation fails."""
    steps = iter(range(step))

    def before(_):
        if next(steps, None) is None:
            raise OSError("the disk has failed")

    try:
        with on_disk(before, like_a_bucket):
            action()
    except StorageError as error:
        assert "the disk has failed" in str(error)
        return True
    return False
