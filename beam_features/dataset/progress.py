"""How far a pass over a chain has come, as plain data from which it can be resumed."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

from beam_features.dataset.batch import BatchStep
from beam_features.dataset.global_batches import GlobalBatchStep
from beam_features.dataset.map import MapStep
from beam_features.dataset.parse import ParseStep
from beam_features.dataset.prefetch import PrefetchStep
from beam_features.dataset.shard import PartitionStep, ShardStep
from beam_features.dataset.shuffle import ShuffleStep
from beam_features.dataset.sources import FileSource
from beam_features.dataset.step import DatasetStep, Rank, Run, Share, chain_of
from beam_features.errors import UsageError, require
from beam_features.records.record_file import read_pieces

VERSION = 1
_OTHER = {
    "data": "other data",
    "seeds": "another seed (a shuffle without a seed draws a new one in each run)",
    "sizes": "other sizes of batches, buffers or shares",
}


@dataclass
class PassProgress:
    epoch: int
    lap: int
    moves: int
    """These three are those of `Run`."""
    ranks: int
    workers: int
    worker: int
    step: int
    """The next step: of `global_batches` its number, and of any other chain the number of elements given."""


class ResumableChain:
    """Runs a chain for one rank and loader worker, from the start or from some progress."""

    def __init__(self, step: DatasetStep) -> None:
        self._step = step
        self.global_batches = next((each for each in chain_of(step) if isinstance(each, GlobalBatchStep)), None)
        later = takewhile(lambda each: each is not self.global_batches, chain_of(step))
        keeps_steps = all(isinstance(each, ParseStep | MapStep | PrefetchStep) for each in later)
        self._seeking = self.global_batches if keeps_steps else None
        seeds = [each.seeds for each in chain_of(step) if isinstance(each, ShuffleStep | FileSource) and each.seeds]
        self._keeps_one_order = bool(seeds) and not any(each.reshuffle for each in seeds)

    def beginning(self, epoch: int, lap: int, moves: int, rank: Share, worker: Share) -> PassProgress:
        first = self._seeking.steps(Run(epoch=epoch)).start + worker.part if self._seeking else 0
        return PassProgress(epoch, lap, moves, rank.parts, *worker, first)

    def resumed(self, saved: PassProgress, rank: Share, worker: Share) -> PassProgress:
        """The saved progress for this worker. That of a pass without workers says where all workers go on."""
        if self._seeking and saved.workers == 1:
            return replace(saved, workers=worker.parts, worker=worker.part, step=saved.step + worker.part)
        if (saved.workers, saved.worker) != worker:
            advice = "pass the step as global_batches(start=...)" if self._seeking else "use global_batches"
            raise UsageError(
                f"This state is that of loader worker {saved.worker} of {saved.workers}, not of worker {worker.part} "
                f"of {worker.parts}. To resume with another number of workers, {advice}."
            )
        require(
            self.global_batches or saved.ranks == rank.parts,
            f"This state was saved with {saved.ranks} ranks, not {rank.parts}. "
            "To resume with another number of ranks, use global_batches.",
        )
        return replace(saved)

    def run(self, progress: PassProgress, rank: Share) -> Run:
        shares = [Share(progress.workers, progress.worker)]
        if not self.global_batches:  # There the ranks divide each batch, and not the run of them.
            shares.insert(0, Rank(*rank))
        start = progress.step - progress.worker if self._seeking else None
        moves = None if self._keeps_one_order else progress.moves
        divided = tuple(share for share in shares if share.parts > 1)
        return Run(divided, epoch=progress.epoch, lap=progress.lap, moves=moves, rank=rank, start=start)

    def elements(self, progress: PassProgress, rank: Share) -> Iterator[Any]:
        """Moves `progress` on with each element. Only `global_batches` can get there without reading up to it."""
        elements = self._step.elements(self.run(progress, rank))
        for element in elements if self._seeking else islice(elements, progress.step, None):
            progress.step += progress.workers if self._seeking else 1
            yield element

    def to_state(self, progress: PassProgress) -> dict[str, Any]:
        return {"version": VERSION, **self._identity, **asdict(progress)}

    def from_state(self, state: Mapping[str, Any]) -> PassProgress:
        problem = "This is not what state_dict gives. A loader's state goes to the loader's load_state_dict."
        require(isinstance(state, Mapping) and "version" in state, problem)
        require(
            state["version"] == VERSION,
            f"This state has version {state['version']!r}, and only {VERSION} is known here. Upgrade beam-features.",
        )
        numbers = {field.name: state.get(field.name, -1) for field in fields(PassProgress)}
        require(all(type(number) is int and number >= 0 for number in numbers.values()), problem)
        require(numbers["worker"] < numbers["workers"], problem)
        for key, own in self._identity.items():
            require(
                state.get(key) == own,
                f"This state was saved with {_OTHER[key]}: {state.get(key)}, but here {own}. "
                "Resume with the same, or start without the state.",
            )
        return PassProgress(**numbers)

    @cached_property
    def _identity(self) -> dict[str, Any]:
        """What decides the order, as far as data can say it."""
        source, *later = reversed(list(chain_of(self._step)))
        seeds = [source.seeds.seed] if isinstance(source, FileSource) and source.seeds else []
        sizes: list[int] = []
        for step in later:
            if isinstance(step, BatchStep):
                sizes.append(step.batch_size)
            if isinstance(step, GlobalBatchStep):
                seeds.append(step.seed)
            elif isinstance(step, ShuffleStep):
                seeds.append(step.seeds.seed)
                sizes.append(step.buffer_size)
            elif isinstance(step, PartitionStep | ShardStep):
                sizes += step.share
        return {"data": _fingerprint(source), "seeds": seeds, "sizes": sizes}


def _fingerprint(source: DatasetStep) -> str:
    """The same for a copy in another place. Without a manifest it has to do with the files' sizes and ends."""
    digest = hashlib.blake2b(digest_size=8)
    if not isinstance(source, FileSource):
        digest.update(str(source.length(Run())).encode())
    elif source.opened.data_sets:
        for stored in source.opened.data_sets:
            for shard in stored.manifest.shards:
                digest.update(f"{shard.records} {shard.bytes} {shard.crc32c};".encode())
    else:
        for file in source.opened.record_files:
            digest.update(f"{file.size};".encode())
            digest.update(b"".join(read_pieces(file.path, max(file.size - 4096, 0), file.size)))
    return digest.hexdigest()
