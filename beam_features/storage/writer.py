"""Writing a whole data set in one process: the steps that a pipeline spreads over its workers."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from beam_features.errors import StorageError
from beam_features.storage import shuffling
from beam_features.storage.commit import commit
from beam_features.storage.drafting import Contents, draft
from beam_features.storage.manifest import Manifest
from beam_features.storage.options import SaveOptions
from beam_features.storage.shards import StagedShard, assemble, plan_shards
from beam_features.storage.spool import Framed, Spool, SpooledBlock
from beam_features.storage.staging import Staging


def write_data_set(staging: Staging, batches: Iterable[Framed], contents: Contents, options: SaveOptions) -> Manifest:
    """Write the records, in order, to the staging's folder. `contents` is read after the last batch."""
    try:
        finished = draft(stage_shards(staging, batches, options), contents, options)
    except BaseException:
        with suppress(StorageError):
            staging.discard()
        raise
    commit(staging, {"": finished}, options.if_exists)
    return Manifest.read(staging.root)


def stage_shards(staging: Staging, batches: Iterable[Framed], options: SaveOptions) -> list[StagedShard]:
    blocks = spool_all(staging, batches, options)
    if options.shuffle is not None:
        buckets = defaultdict(list)
        for hand in shuffling.plan_hands(blocks):
            for bucket, dealt in shuffling.deal(hand, options.spool_codec, options.shuffle):
                buckets[bucket].append(dealt)
        blocks = spool_all(staging, map(shuffling.gather, buckets, buckets.values()), options)
    return [assemble(plan, options, staging) for plan in plan_shards(blocks, options)]


def spool_all(staging: Staging, batches: Iterable[Framed], options: SaveOptions) -> list[SpooledBlock]:
    spool = Spool(staging, options.spool_codec)
    for framed in batches:
        spool.add(framed)
    return spool.close()
