"""Which records make up each global batch of one epoch, worked out from the blocks' sizes alone.

The records form a ring, which is cut into stretches, starting at a random place. A *lane* reads one stretch, block
after block in random order. Every batch takes an equal part from each lane of one *track*, so it has rows from all
over the data, and ranks divide it by lanes. Consecutive steps use the tracks in turn, so loader workers, which take
turns too, need different blocks.

Checkpoints count on this order. Any change to it needs a new `progress.VERSION`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from beam_features.offsets import Indices

LANES = 64
"""The lanes of one track. This and the number of tracks are powers of two, as numbers of ranks usually are."""
_MOST_TRACKS = 4
_RING, _LANE, _BLOCK = range(3)


class BlockPiece(NamedTuple):
    """A range of a block's records, after they are shuffled."""

    block: int
    start: int
    stop: int


class EpochPlan:
    def __init__(self, counts: Sequence[int], size: int, seed: int, epoch: int) -> None:
        """`counts` gives the number of records in each block, and `size` that in a global batch."""
        self._counts = counts
        self._key = seed, epoch
        self._firsts = np.cumsum([0, *counts, *counts])  # Twice round, for the stretch that passes the end.
        self._lanes = _power_of_two_up_to(min(LANES, size))
        # All lanes together hold no more than a quarter of the blocks, unless one track needs more.
        full_tracks = _power_of_two_up_to(min(_MOST_TRACKS, len(counts) // (4 * LANES)))
        self.tracks = full_tracks * LANES // self._lanes
        self.edges: Indices = np.arange(self._lanes + 1) * size // self._lanes
        """Where each lane's rows start in a batch, and where the last one's end."""

        total = sum(counts)
        steps, remainder = divmod(total, size)
        random = chance(*self._key, _RING)
        self._stretch_of = _spread(np.arange(self.tracks * self._lanes), random)
        track_steps = [len(range(track, steps, self.tracks)) for track in range(self.tracks)]
        lengths = np.empty_like(self._stretch_of)
        lengths[self._stretch_of] = np.outer(track_steps, np.diff(self.edges)).ravel()
        # Each stretch leaves some of the remainder unread, so that no run of neighbours is dropped together.
        lengths += np.diff(np.arange(len(lengths) + 1) * remainder // len(lengths))
        origin = int(random.randint(total, dtype=np.int64))
        self._cuts = list(accumulate(lengths.tolist(), initial=origin))

    def pieces(self, track: int, lane: int) -> list[BlockPiece]:
        """All that a lane reads, in order."""
        stretch = int(self._stretch_of[track * self._lanes + lane])
        start, stop = self._cuts[stretch : stretch + 2]
        numbers = np.arange(self._firsts.searchsorted(start, "right") - 1, self._firsts.searchsorted(stop))
        numbers = chance(*self._key, _LANE, stretch).permutation(numbers)
        firsts = self._firsts[numbers]
        starts = np.maximum(start, firsts) - firsts
        stops = np.minimum(stop, self._firsts[numbers + 1]) - firsts
        return list(map(BlockPiece, (numbers % len(self._counts)).tolist(), starts.tolist(), stops.tolist()))

    def order_within(self, block: int) -> Indices:
        return chance(*self._key, _BLOCK, block).permutation(self._counts[block])


def chance(seed: int, epoch: int, *purpose: int) -> np.random.RandomState:
    """numpy promises that `RandomState`, unlike `Generator`, gives the same numbers in every version."""
    return np.random.RandomState(np.random.PCG64(np.random.SeedSequence(seed % 2**64, spawn_key=(epoch, *purpose))))


def _spread(stretches: Indices, random: np.random.RandomState) -> Indices:
    """A random order in which each half, each quarter and so on has stretches from all round the ring."""
    groups = stretches.reshape(1, -1)
    while groups.shape[1] > 1:
        neighbours = groups.reshape(len(groups), -1, 2)
        swapped = random.randint(2, size=(*neighbours.shape[:2], 1), dtype=np.int64)
        neighbours = np.where(swapped, neighbours[..., ::-1], neighbours)
        groups = neighbours.transpose(0, 2, 1).reshape(2 * len(groups), -1)
    return groups.ravel()


def _power_of_two_up_to(number: int) -> int:
    return 1 << (max(number, 1).bit_length() - 1)
