"""A column's values as a bounded number of weighted points, for fits that iterate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beam_features.summaries.summary import Summary

MOST_POINTS = 2**14


@dataclass(frozen=True)
class Centroids(Summary):
    """Numbers that differ only in their last `cleared` bits share a point, which lies at their mean.

    No more bits are given up than the limit demands, so few distinct values are kept exactly. Unlike
    quantiles, the points are as fine in a thin tail as in the middle.
    """

    values: NDArray[np.float64]
    """Rising."""
    weights: NDArray[np.int64]
    cleared: int

    @classmethod
    def of(cls, column: NDArray[np.float64]) -> "Centroids":
        """Of the values that are not NaN. They must be finite."""
        return cls._joined(*np.unique(column[~np.isnan(column)] + 0.0, return_counts=True), 0)

    def merge(self, other: "Centroids") -> "Centroids":
        values, weights = np.concatenate([self.values, other.values]), np.concatenate([self.weights, other.weights])
        order = np.argsort(values, kind="stable")
        return self._joined(values[order], weights[order], max(self.cleared, other.cleared))

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.weights.nbytes

    @classmethod
    def _joined(cls, values: NDArray[np.float64], weights: NDArray[np.int64], cleared: int) -> "Centroids":
        if not len(values):
            return cls(values, weights, cleared)
        bits = values.view(np.uint64)
        changes = bits[1:] ^ bits[:-1]
        while np.count_nonzero(differs := changes >= 1 << cleared) >= MOST_POINTS:
            cleared += 1
        bounds = np.concatenate([[0], np.flatnonzero(differs) + 1, [len(values)]])
        starts, sizes = bounds[:-1], np.diff(bounds)
        totals = np.add.reduceat(weights, starts)
        pulls = (values - np.repeat(values[starts], sizes)) * (weights / np.repeat(totals, sizes))
        means = np.minimum(values[starts] + np.add.reduceat(pulls, starts), values[bounds[1:] - 1])
        return cls(means, totals, cleared)
