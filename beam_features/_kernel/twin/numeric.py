"""Loops over numbers that numpy needs many passes for. Every array is contiguous."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


def normalize(matrix: Numbers, squared: bool, out: Numbers, norms: Numbers) -> None:
    """Write each row's 2-norm, or else its 1-norm, summed from left to right; and the row divided by it."""
    with np.errstate(all="ignore"):
        norms[:] = 0
        for column in matrix.T:
            norms += column * column if squared else np.abs(column)
        if squared:
            np.sqrt(norms, out=norms)
        np.divide(matrix, norms[:, None], out=out)


def products(matrix: Numbers, terms: NDArray[np.int64], out: Numbers) -> None:
    """Write a column for each term: an earlier column of `out`, or -1 for none, times a column of the matrix."""
    with np.errstate(all="ignore"):
        for column, (earlier, factor) in enumerate(terms.tolist()):
            out[:, column] = matrix[:, factor] if earlier < 0 else out[:, earlier] * matrix[:, factor]


def pair_up(values: Numbers, weights: NDArray[np.int64], bit: int, least: int) -> int:
    """Among the inner points whose positive weights have this bit, let every other one take it from its neighbour.

    Nothing changes unless there are `least` such points. Those that still weigh something move to the front.
    Return how many they are.
    """
    holders = np.flatnonzero(weights[1:-1] & bit) + 1
    if len(holders) < least:
        return len(values)
    fours = holders[: len(holders) // 4 * 4].reshape(-1, 4)
    weights[fours] += np.array([-bit, bit, bit, -bit])  # Up, then down, so that ranks do not drift.
    kept = np.flatnonzero(weights)
    values[: len(kept)], weights[: len(kept)] = values[kept], weights[kept]
    return len(kept)
