"""Batches that depend only on the data, their size, the seed and the step, however many processes read them."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from beam_features.dataset.batch import BatchStep
from beam_features.dataset.lane_reading import read_steps
from beam_features.dataset.lanes import LANES, EpochPlan, chance
from beam_features.dataset.sources import FileSource
from beam_features.dataset.step import DatasetStep, Run, Share, chain_of
from beam_features.errors import BeamFeaturesWarning, StorageError, UsageError, require
from beam_features.storage import names
from beam_features.storage.blocks import StoredBlock

_MOST_UNINDEXED_BYTES = 128 << 20


@dataclass(frozen=True, eq=False)
class GlobalBatchStep(BatchStep):
    source: FileSource
    seed: int
    epochs: int | None
    start: int
    rank: Share | None
    records: int

    def __post_init__(self) -> None:
        require(
            self.batch_size <= self.records,
            f"{self.source.opened.path} has {self.records:,} records, too few for one global batch "
            f"of {self.batch_size:,}. Give a smaller size.",
            option="size",
        )
        if self.epochs is not None:
            steps = self.epochs * self.steps_in_an_epoch
            problem = f"start is {self.start:,}, but epochs={self.epochs} ends after {steps:,} steps. Give more epochs."
            require(self.start <= steps, problem, option="start")
        if self.rank:
            self._rows(self.rank)

    @property
    def steps_in_an_epoch(self) -> int:
        return self.records // self.batch_size

    def length(self, run: Run) -> int | None:
        return None if self.epochs is None else len(self.steps(run))

    def steps(self, run: Run) -> range:
        """The numbers of the steps to give."""
        epoch = run.epoch or 0
        first = max(self.start, epoch * self.steps_in_an_epoch) if run.start is None else run.start
        steps = range(first, sys.maxsize if self.epochs is None else (epoch + self.epochs) * self.steps_in_an_epoch)
        for parts, part in run.shares:
            steps = steps[part::parts]
        return steps

    def record_batches(self, run: Run) -> Iterator[pa.Array]:
        rows = self._rows(self.rank or run.rank or distributed_rank() or Share(1, 0))
        if len(self._blocks) <= LANES:
            return self._from_memory(self.steps(run), rows)
        return self._from_lanes(self.steps(run), rows)

    def _from_memory(self, steps: range, rows: range) -> Iterator[pa.Array]:
        """Data that the lanes would hold all at once can as well be permuted as a whole."""
        if not steps:
            return
        records = pa.concat_arrays(list(self.source.opened.read(self.source.policy)))
        if len(records) != self.records:
            raise StorageError(f"{self.source.opened.path} has changed since it was opened. Open it again.")
        for epoch, within in self._by_epoch(steps):
            order = chance(self.seed, epoch).permutation(self.records)
            for step in within:
                yield records.take(order[step * self.batch_size + rows.start : step * self.batch_size + rows.stop])

    def _from_lanes(self, steps: range, rows: range) -> Iterator[pa.Array]:
        counts = [block.records for block in self._blocks]
        for epoch, within in self._by_epoch(steps):
            plan = EpochPlan(counts, self.batch_size, self.seed, epoch)
            yield from read_steps(plan, self._blocks, self.source.policy, within, rows)

    def _by_epoch(self, steps: range) -> Iterator[tuple[int, range]]:
        """Each epoch that has some of the steps, with their numbers within it."""
        while steps:
            epoch, first = divmod(steps.start, self.steps_in_an_epoch)
            within = range(first, self.steps_in_an_epoch, steps.step)[: len(steps)]
            yield epoch, within
            steps = steps[len(within) :]

    def _rows(self, rank: Share) -> range:
        """A rank's slice of every batch."""
        problem = f"A global batch of {self.batch_size} is too small for {rank.parts} ranks. Give a larger size."
        require(rank.parts <= self.batch_size, problem, option="size")
        if self.batch_size % rank.parts:
            fewest = self.batch_size // rank.parts
            warnings.warn(
                f"{rank.parts} ranks cannot share {self.batch_size:,} rows equally, so each gets {fewest:,} or "
                f"{fewest + 1:,}. Weigh each rank's loss by its rows, or give a size that the number of ranks divides.",
                BeamFeaturesWarning,
                stacklevel=1,
            )
        return range(self.batch_size * rank.part // rank.parts, self.batch_size * (rank.part + 1) // rank.parts)

    @cached_property
    def _blocks(self) -> list[StoredBlock]:
        return self.source.opened.blocks() if _has_index(self.source) else []


def checked_source(step: DatasetStep) -> FileSource:
    if not isinstance(step, FileSource) or step.seeds:
        raise UsageError("global_batches must come straight after Dataset.open. It shuffles and divides by itself.")
    require(
        not step.policy.skip,
        "global_batches cannot skip damage, since every step has its fixed records. "
        "Write what is left to a new folder with `beam-features convert --skip-damaged`.",
        option="skip_damaged",
    )
    return step


def check_not_global(step: DatasetStep, problem: str) -> None:
    require(not any(isinstance(earlier, GlobalBatchStep) for earlier in chain_of(step)), problem)


def count_records(source: FileSource) -> int:
    """Files without an index must be read for that, and will be held whole, so they must be small."""
    if _has_index(source):
        return sum(block.records for block in source.opened.blocks())
    records = size = 0
    for array in source.opened.read(source.policy):
        records += len(array)
        size += array.nbytes
        if size > _MOST_UNINDEXED_BYTES:
            raise UsageError(
                f"{source.opened.path} has no block index, which global_batches needs for more than "
                f"{_MOST_UNINDEXED_BYTES >> 20} MiB of records. `beam-features convert` writes a folder that has one."
            )
    return records


def distributed_rank() -> Share | None:
    """A program that has not imported PyTorch is in no process group."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return Share(distributed.get_world_size(), distributed.get_rank())
    return None


def _has_index(source: FileSource) -> bool:
    data_sets = source.opened.data_sets
    if not (data_sets and all(stored.has(names.INDEX) for stored in data_sets)):
        return False
    # In format version 1, a zlib shard of any size is a single block.
    return all(block.file_type.compression != "deflate" for block in source.opened.blocks())
