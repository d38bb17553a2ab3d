"""Workers that each build a chain, and then divide its elements by position, must all get the same order."""

from beam_features.dataset.shard import PartitionStep, ShardStep
from beam_features.dataset.shuffle import ShuffleStep
from beam_features.dataset.sources import FileSource, IterableSource
from beam_features.dataset.step import DatasetStep, chain_of
from beam_features.dataset.take import TakeStep
from beam_features.errors import UsageError

_HARM = "so some elements would be read twice and others never"


def check_order_is_shared(step: DatasetStep, dividing: str) -> None:
    """Refuse a chain whose order differs between processes. `dividing` names the step that counts on it."""
    for earlier in chain_of(step):
        seeds = earlier.seeds if isinstance(earlier, ShuffleStep | FileSource) else None
        if seeds and not seeds.is_given:
            name = "shuffle" if isinstance(earlier, ShuffleStep) else "shuffle_blocks"
            raise UsageError(
                f"Before {dividing}, {name} without a seed gives each worker another order, {_HARM}. "
                "Give it the same seed on all workers, or shuffle afterwards.",
                option="seed",
            )
        if isinstance(earlier, IterableSource) and not earlier.has_order:
            raise UsageError(f"Before {dividing}, a set gives each worker another order, {_HARM}. Sort it first.")


def check_divisible(step: DatasetStep, dividing: str) -> None:
    """Records are divided where they are read, before any shuffle, unless a step has picked some by position."""
    for earlier in chain_of(step):
        if isinstance(earlier, TakeStep | ShardStep):
            picking = "take" if isinstance(earlier, TakeStep) else "shard"
            check_order_is_shared(earlier, f"{picking} and {dividing}")
            return
        if isinstance(earlier, IterableSource):
            check_order_is_shared(earlier, dividing)


def check_not_divided(step: DatasetStep, ranks: int) -> None:
    """Refuse to divide among the ranks what seems to be one rank's share already."""
    for earlier in chain_of(step):
        if isinstance(earlier, PartitionStep | ShardStep) and earlier.share.parts == ranks:
            raise UsageError(
                f"This chain is one of {ranks} shares, and to_torch would divide it among the {ranks} ranks again. "
                "Leave out partition or shard. Or pass rank and world_size: 0 and 1 keep the share whole.",
                option="world_size",
            )
