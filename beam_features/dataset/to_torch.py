"""A chain as a PyTorch IterableDataset."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import IterableDataset, default_convert, get_worker_info

from beam_features.dataset.agreement import check_divisible, check_not_divided
from beam_features.dataset.step import DatasetStep, Run, Share
from beam_features.dataset.torch_lists import register_collation
from beam_features.errors import require

register_collation()

_MAX_WORKERS = 256


class TorchDataset(IterableDataset):  # type: ignore[misc]
    """Divides itself over ranks, and then over each rank's loader workers."""

    def __init__(self, step: DatasetStep, rank_share: Share | None) -> None:
        self._step = step
        self._rank_share = rank_share
        # A loader copies its data set for each epoch, so the count of epochs must live outside the copies.
        self._epochs = torch.zeros(_MAX_WORKERS, _MAX_WORKERS, dtype=torch.int64).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Make the next epoch shuffle as that one did, as when resuming. Otherwise epochs count by themselves."""
        self._epochs.fill_(epoch)

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        share = Share(worker.num_workers, worker.id) if worker else Share(1, 0)
        require(share.parts <= _MAX_WORKERS, f"A loader can have up to {_MAX_WORKERS} workers.")
        # Each number of workers counts alone, so that a look from the main process leaves the workers in step.
        epoch = int(self._epochs[share.parts - 1, share.part])
        self._epochs[share.parts - 1, share.part] = epoch + 1
        shares = tuple(share for share in (self._rank(), share) if share and share.parts > 1)
        return map(default_convert, self._step.elements(Run(shares, epoch)))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_rank_share": self._rank()}  # A spawned worker is in no process group.

    def _rank(self) -> Share | None:
        if self._rank_share or not (torch.distributed.is_available() and torch.distributed.is_initialized()):
            return self._rank_share
        share = Share(torch.distributed.get_world_size(), torch.distributed.get_rank())
        # A loader's workers need no such checks: they get copies of one chain, with the seeds that it drew.
        if share.parts > 1:
            check_not_divided(self._step, share.parts)
            check_divisible(self._step, "to_torch")
        return share
