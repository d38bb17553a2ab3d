"""How much of a change in a share is left, once chance and the usual movement between periods are allowed for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from beam_features.offsets import Numbers

_DEVIATIONS = 3.0
_LEAST_ODDS = 10_000


class Sizes(NamedTuple):
    """How many independent values two samples are worth."""

    earlier: float
    now: float


NO_CHANCE = Sizes(1e30, 1e30)
"""For a change as it is."""


def rise(earlier: ArrayLike, now: ArrayLike, sizes: Sizes) -> Numbers:
    """The least by which each share has surely risen: Newcombe's bound, from two of Wilson's intervals."""
    earlier = np.clip(earlier, 0.0, 1.0)
    now = np.clip(now, 0.0, 1.0)
    slack = np.hypot(now - _least_share(now, sizes.now), 1 - earlier - _least_share(1 - earlier, sizes.earlier))
    return np.asarray(np.maximum(now - earlier - slack, 0.0))


def change(earlier: ArrayLike, now: ArrayLike, sizes: Sizes) -> Numbers:
    """As `rise`, in either direction."""
    return np.maximum(rise(earlier, now, sizes), rise(now, earlier, Sizes(sizes.now, sizes.earlier)))


def has_surely_fallen(earlier: float, now: float, sizes: Sizes) -> bool:
    """Whether chance gives so low a share less than once in 10,000 times, by Chernoff's bound."""
    least = float(_least_share(np.asarray(earlier), sizes.earlier))
    if now >= least:
        return False
    pairs = ((now, least), (1 - now, 1 - least))
    divergence = sum(seen * math.log(seen / expected) for seen, expected in pairs if seen)
    return sizes.now * divergence > math.log(_LEAST_ODDS)


def share_between_periods(means: Sequence[float], counts: Sequence[int], variance: float) -> float:
    """The share of some values' variance that lies between their periods, as an analysis of variance estimates it."""
    weights = np.array(counts, np.float64)
    periods = np.count_nonzero(weights)
    total = weights.sum()
    if periods < 2 or total <= periods or variance <= 0:
        return 0.0
    spread = weights @ np.square(np.array(means) - np.average(means, weights=weights))
    return float(np.clip((spread / variance - periods + 1) / (total - weights @ weights / total - periods + 1), 0, 1))


def sizes_of(earlier: Sequence[int], now: int, between: float = 0.0, least_cluster: float = 1.0) -> Sizes:
    """Values of one period are alike, and so worth fewer, as far as variance lies `between` periods.

    `earlier` has each period's count. At least `least_cluster` values of a period are worth one.
    """
    counts = np.array([*earlier, now], np.float64)
    clusters = np.maximum(1 + (counts - 1) * between, least_cluster)
    worth = np.maximum(counts / clusters, counts > 0)
    return Sizes(float(worth[:-1].sum()), float(worth[-1]))


def _least_share(share: Numbers, size: float) -> Numbers:
    squared = _DEVIATIONS**2
    reach = _DEVIATIONS * np.sqrt(size * share * (1 - share) + squared / 4)
    return np.asarray((size * share + squared / 2 - reach) / (size + squared))
