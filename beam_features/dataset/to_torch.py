"""A chain as a PyTorch IterableDataset."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import torch
from torch.utils.data import IterableDataset, default_convert, get_worker_info

from beam_features.dataset.agreement import check_divisible, check_not_divided
from beam_features.dataset.equal_steps import warn_of_unequal_steps
from beam_features.dataset.global_batches import distributed_rank
from beam_features.dataset.progress import PassProgress, ResumableChain
from beam_features.dataset.step import DatasetStep, Run, Share, whole_number
from beam_features.dataset.torch_lists import register_collation
from beam_features.errors import require

register_collation()

_MAX_WORKERS = 256


class TorchDataset(IterableDataset):  # type: ignore[misc]
    """Divides itself over ranks, and then over each rank's loader workers."""

    def __init__(self, step: DatasetStep, rank_share: Share | None) -> None:
        self._step = step
        self._chain = ResumableChain(step)
        self._rank_share = rank_share
        own = self._chain.global_batches.rank if self._chain.global_batches else None
        require(not (own and rank_share and own != rank_share), "global_batches was given another rank. Give it once.")
        # A loader copies its data set for each epoch, so the count of passes must live outside the copies. Each
        # number of workers counts alone, so that a look from the main process leaves the workers in step.
        self._next_pass = torch.zeros(_MAX_WORKERS, _MAX_WORKERS, 3, dtype=torch.int64).share_memory_()
        """The epoch, lap and moves of `Run`, by the number of workers and the worker."""
        self._workers_read_last = torch.zeros((), dtype=torch.bool).share_memory_()
        self._progress: PassProgress | None = None
        self._loaded: PassProgress | None = None

    def set_epoch(self, epoch: int) -> None:
        """Begin the next pass with that epoch, as when resuming. Otherwise epochs count by themselves."""
        self._next_pass[:] = torch.tensor([whole_number("epoch", epoch, 0), 0, 0])
        loaded = self._loaded
        if loaded and loaded.epoch + loaded.lap == epoch:  # A loop that sets each epoch keeps the place within it.
            self._next_pass[:] = torch.tensor([loaded.epoch, loaded.lap, loaded.moves])

    def state_dict(self) -> dict[str, Any]:
        """Where the latest pass of this process stands, as plain data."""
        require(
            get_worker_info() or not self._workers_read_last,
            "The loader's workers read this data set, so only they know how far it is. "
            "Use the state_dict of torchdata's StatefulDataLoader, or count steps for global_batches(start=...).",
        )
        return self._chain.to_state(self._loaded or self._progress or self._upcoming(_worker()))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from there. A state of other data, or of another seed or size, is refused."""
        loaded = self._loaded = self._chain.from_state(state)
        worker = _worker()
        counts = self._next_pass[worker.parts - 1, worker.part] if get_worker_info() else self._next_pass
        counts[:] = torch.tensor([loaded.epoch, loaded.lap, loaded.moves])
        self._workers_read_last.fill_(False)

    def __iter__(self) -> Iterator[Any]:
        worker = _worker()
        progress = self._progress = self._upcoming(worker)
        self._loaded = None
        self._workers_read_last.fill_(get_worker_info() is not None)
        counts = self._next_pass[worker.parts - 1, worker.part]
        counts[1] += 1
        rank = self._rank() or Share(1, 0)
        warn_of_unequal_steps(self._step, self._chain.run(progress, rank))
        elements = map(default_convert, self._chain.elements(progress, rank))
        if get_worker_info():
            counts[2] += 1
            return elements
        return _counting_more_than_a_look(elements, counts[2:])

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_rank_share": self._rank()}  # A spawned worker is in no process group.

    def _upcoming(self, worker: Share) -> PassProgress:
        rank = self._rank() or Share(1, 0)
        epoch, lap, moves = self._next_pass[worker.parts - 1, worker.part].tolist()
        if self._loaded and (self._loaded.epoch, self._loaded.lap) == (epoch, lap):
            return self._chain.resumed(self._loaded, rank, worker)
        return self._chain.beginning(epoch, lap, moves, rank, worker)

    def _rank(self) -> Share | None:
        if self._rank_share:
            return self._rank_share
        share = distributed_rank()
        # A loader's workers need no such checks: they get copies of one chain, with the seeds that it drew.
        if share and share.parts > 1 and not self._chain.global_batches:
            check_not_divided(self._step, share.parts)
            check_divisible(self._step, "to_torch")
        return share


class TorchSteps(TorchDataset):
    """A chain with `global_batches`, whose length is the same for any number of ranks and workers."""

    def __len__(self) -> int:
        alone = Share(1, 0)
        return self._step.length(self._chain.run(self._upcoming(alone), alone)) or 0


def to_torch(step: DatasetStep, rank_share: Share | None) -> TorchDataset:
    has_length = ResumableChain(step).global_batches and step.length(Run()) is not None
    return (TorchSteps if has_length else TorchDataset)(step, rank_share)


def _worker() -> Share:
    worker = get_worker_info()
    share = Share(worker.num_workers, worker.id) if worker else Share(1, 0)
    require(share.parts <= _MAX_WORKERS, f"A loader can have up to {_MAX_WORKERS} workers.")
    return share


def _counting_more_than_a_look(elements: Iterator[Any], moves: torch.Tensor) -> Iterator[Any]:
    """One rank alone may look at a first batch. If that moved its share on, the ranks' shares would overlap."""
    yield from islice(elements, 1)
    moves += 1
    yield from elements
