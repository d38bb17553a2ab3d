"""Scalers: one number in, one number out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from beam_features.summaries.moments import Moments
from beam_features.transformers.block import Block, Floats, Numbers
from beam_features.transformers.contract import Transformer


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float


@dataclass(frozen=True)
class StandardScaler(Transformer[Spread]):
    """Subtract the mean and divide by the population's standard deviation.

    A missing value gives what the mean would. A constant column gives zeros.

    >>> spec = FeatureSpec().optional("x", StandardScaler())
    >>> spec.fit([{"x": 1}, {"x": 3}]).transform([{"x": 1}, {"x": None}, {"x": 4}]).to_pydict()
    {'x': [-1.0, 0.0, 2.0]}
    """

    with_std: bool = True
    """Divide by the deviation."""
    with_mean: bool = True
    """Centre on zero. Without it the values stay centred on their mean, as in Featran."""

    fits_finite_only = True

    def summarize(self, column: Numbers) -> Moments:
        return Moments.of(column)

    def finish(self, moments: Moments) -> Spread | None:
        return Spread(moments.mean, moments.deviation) if moments.count else None

    def describe(self, spread: Spread) -> Floats:
        return Floats(skippable=False)

    def apply(self, column: Numbers, spread: Spread) -> Block:
        if self.with_std:
            scaled = (column - spread.mean) / (spread.deviation or 1.0)
            if not self.with_mean:
                scaled += spread.mean
        else:
            scaled = column - (spread.mean if self.with_mean else 0.0)
        np.putmask(scaled, np.isnan(column), 0.0 if self.with_mean else spread.mean)
        return Block(scaled)

    def inverse(self, values: Any, spread: Spread) -> Numbers:
        centred = np.asarray(values, np.float64) - (0.0 if self.with_mean else spread.mean)
        return centred * ((self.with_std and spread.deviation) or 1.0) + spread.mean
