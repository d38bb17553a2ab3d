"""The one writer of shards: spooled blocks are shuffled if that is asked for, dealt out, and assembled.

A batch job spreads these steps over its workers. A stream's pane and a conversion take them in one process.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from beam_features.records.compression import CompressionCodec
from beam_features.runner import ONLY, InMemory, Item, Items, Key, Runner
from beam_features.storage import shuffling
from beam_features.storage.options import SaveOptions
from beam_features.storage.shards import ShardPlan, StagedShard, assemble, plan_shards
from beam_features.storage.spool import Framed, SpooledBlock, spool_all
from beam_features.storage.spool_files import Address, delete_spooled
from beam_features.storage.staging import Staging


@dataclass(frozen=True)
class ShardWriter:
    """The first part of each item's key is the name of a data set's folder."""

    staging: Staging
    options: SaveOptions
    spent: list[Address] | None = None
    """Collects the addresses that have been read, for deleting. None under a runner, which may repeat a step."""

    @property
    def first_codec(self) -> CompressionCodec:
        """The codec in which the records are to be spooled."""
        return self.options.spool_codec if self.options.shuffle is None else shuffling.CODEC

    def write(self, runner: Runner[Items], blocks: Items, folders: Items) -> Items:
        """From lists of spooled blocks to staged shards. `folders` holds the names of those to write."""
        if self.options.shuffle is not None:
            tasks = runner.gather("PlanShuffle", blocks, self._plan_shuffle)
            segments = runner.by_key("Deal", tasks, self._deal)
            blocks = runner.by_key("SortBucket", segments, self._sort_bucket)
        plans = runner.gather("PlanShards", blocks, self._plan_shards, folders)
        return runner.by_key("Assemble", plans, self._assemble)

    def _plan_shuffle(self, blocks: Iterable[Item], _: None) -> Iterator[Item]:
        for folder, found in self._by_folder(blocks).items():
            yield from (((folder, task.number), task) for task in shuffling.plan_tasks(found))

    def _deal(self, key: Key, tasks: Iterable[shuffling.ShuffleTask], _: None) -> Iterator[Item]:
        (task,) = tasks
        for segments in shuffling.by_bucket(shuffling.deal(task, self.options.shuffle or 0, self.staging)):
            yield (key[0], segments[0].bucket.start), segments

    def _sort_bucket(self, key: Key, dealt: Iterable[list[shuffling.Segment]], _: None) -> Iterator[Item]:
        segments = list(chain.from_iterable(dealt))
        self._spend(segment.address for segment in segments)
        yield key, spool_all(self.staging, shuffling.sort_bucket(segments, self.staging), self.options.spool_codec)

    def _plan_shards(self, blocks: Iterable[Item], folders: Sequence[str]) -> Iterator[Item]:
        found = self._by_folder(blocks)
        for folder in folders:
            for number, plan in enumerate(plan_shards(found[folder], self.options)):
                yield (folder, number), plan

    def _assemble(self, key: Key, plans: Iterable[ShardPlan], _: None) -> Iterator[Item]:
        (plan,) = plans
        yield key, assemble(plan, self.options, self.staging)

    def _by_folder(self, items: Iterable[Item]) -> dict[str, list[SpooledBlock]]:
        found: dict[str, list[SpooledBlock]] = defaultdict(list)
        for (folder, _), blocks in items:
            found[folder] += blocks
            self._spend(block.address for block in blocks)
        return found

    def _spend(self, addresses: Iterable[Address]) -> None:
        if self.spent is not None:
            self.spent.extend(addresses)


def stage_shards(staging: Staging, batches: Iterable[Framed], options: SaveOptions) -> list[StagedShard]:
    """Write the shards in this process. Only the shards stay in the staging folder."""
    spent: list[Address] = []
    writer = ShardWriter(staging, options, spent)
    blocks = spool_all(staging, batches, writer.first_codec)
    spooled: list[Item] = [(ONLY, blocks)]
    folders: list[Item] = [(ONLY, [""])]
    shards = writer.write(InMemory(), spooled, folders)
    delete_spooled(spent)
    return [shard for _, shard in shards]
