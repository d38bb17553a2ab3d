"""TensorFlow's random numbers (Philox4x32-10) and its way of seeding each pass of a shuffle."""

import secrets
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from beam_features.dataset.step import Run, Share, whole_number
from beam_features.offsets import Indices

_NO_GLOBAL_SEED = 87654321
_MASK = 0xFFFFFFFF


class RandomStream:
    """An endless run of 32-bit words."""

    def __init__(self, key: int, stream: int, position: int = 0) -> None:
        self._key = key
        self._stream = stream
        self._position = position

    def take(self, count: int) -> Indices:
        first, skip = divmod(self._position, 4)
        self._position += count
        blocks: NDArray[np.integer] = np.arange(first, first + (skip + count + 3) // 4, dtype=np.uint64)
        c0 = blocks & _MASK
        c1 = blocks >> 32
        c2 = np.full_like(blocks, self._stream)
        c3 = np.zeros_like(blocks)
        k0 = self._key
        k1 = 0
        for _ in range(10):
            p = c0 * 0xD2511F53
            q = c2 * 0xCD9E8D57
            c0 = q >> 32 ^ c1 ^ k0
            c1 = q & _MASK
            c2 = p >> 32 ^ c3 ^ k1
            c3 = p & _MASK
            k0 = (k0 + 0x9E3779B9) & _MASK
            k1 = (k1 + 0xBB67AE85) & _MASK
        return np.column_stack([c0, c1, c2, c3]).ravel()[skip : skip + count].astype(np.int64)


class Seeds:
    """Gives each pass over the data its stream."""

    def __init__(self, seed: int | None, reshuffle: bool) -> None:
        self.seed = (secrets.randbits(31) if seed is None else whole_number("seed", seed)) % (2**31 - 1)
        self.reshuffle = reshuffle
        self.is_given = seed is not None
        # Each share counts alone, so that those which are read from one chain in one process get the same pass.
        self._passes: Counter[tuple[Share, ...]] = Counter()

    def next_stream(self, run: Run) -> RandomStream:
        if not self.reshuffle:
            return RandomStream(_NO_GLOBAL_SEED, self.seed)
        if run.epoch is None:
            number = self._passes[run.picked]
            self._passes[run.picked] += 1
        else:
            number = run.epoch + run.lap
        return RandomStream(*RandomStream(_NO_GLOBAL_SEED, self.seed, 2 * number).take(2).tolist())
