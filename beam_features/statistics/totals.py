"""The exact statistics of many features at once: counts, lengths, moments and ranges."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_features.offsets import Indices, Numbers
from beam_features.summaries.keyed_moments import MomentTable


class Totals(NamedTuple):
    """Each member is an array with an item for each feature, or one number for a single feature, hence `Any`."""

    feature: Any
    present: Any
    """The rows that have the feature."""
    values: Any
    shortest: Any
    longest: Any
    finite: Any = 0
    """How many values the mean and the deviation cover."""
    mean: Any = 0.0
    deviation: Any = 0.0
    low: Any = np.inf
    high: Any = -np.inf
    zeros: Any = 0
    nans: Any = 0

    def matrix(self) -> NDArray[np.float64]:
        """A row for each member and a column for each feature. Counts are exact up to 2**53."""
        if np.ndim(self.feature):
            return np.array(np.broadcast_arrays(*self), np.float64)
        return np.array(self, np.float64)[:, None]


def combine_totals(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """One column for each feature, in rising order, from a `Totals.matrix` in which features repeat."""
    parts = Totals(*matrix)
    features, groups = np.unique(parts.feature, return_inverse=True)
    by = Grouping(groups, len(features))
    finite, mean, deviation = by.moments(parts.finite, parts.mean, parts.deviation)
    return Totals(
        features,
        by.sum(parts.present),
        by.sum(parts.values),
        by.least(parts.shortest),
        by.greatest(parts.longest),
        finite,
        mean,
        deviation,
        by.least(parts.low),
        by.greatest(parts.high),
        by.sum(parts.zeros),
        by.sum(parts.nans),
    ).matrix()


class Grouping(NamedTuple):
    """Reduces values by the group that each belongs to. The ranges pass over NaN."""

    groups: Indices
    size: int

    def sum(self, values: NDArray[Any] | None = None) -> NDArray[Any]:
        return np.bincount(self.groups, values, self.size)

    def least(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return self._reduce(np.fmin, values, np.inf)

    def greatest(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return self._reduce(np.fmax, values, -np.inf)

    def moments(self, counts: Numbers, means: Numbers, deviations: Numbers) -> MomentTable:
        """The count, mean and deviation of each group, from those of its parts."""
        pooled = MomentTable(counts, means, deviations).cells().in_rows(self.groups, 1).table(self.size, 1)
        return MomentTable(*(matrix.ravel() for matrix in pooled))

    def _reduce(self, operation: np.ufunc, values: NDArray[Any], start: float) -> NDArray[np.float64]:
        result = np.full(self.size, start)
        operation.at(result, self.groups, values.astype(np.float64, copy=False))
        return result
