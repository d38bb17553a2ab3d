"""Power transforms, which bring a skewed number close to a normal one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from beam_features import ops
from beam_features.kinds.cause import Cause
from beam_features.offsets import Numbers
from beam_features.ops import Value, libm
from beam_features.summaries.centroids import Centroids
from beam_features.summaries.rounding import is_noise
from beam_features.transformers.block import Block
from beam_features.transformers.contract import IS_INFINITE, Transformer

_MOST_EXPONENT = 200
"""The search for the power stays where its exponentials do not overflow."""


@dataclass(frozen=True)
class Power:
    power: float
    """Lambda."""
    centre: float
    """The logarithm at which the curve is taken to be 0, with slope 1. It keeps large values apart."""
    mean: float
    deviation: float


@dataclass(frozen=True)
class PowerTransform(Transformer[Power]):
    """Apply the Yeo-Johnson or Box-Cox power of the greatest likelihood, as scikit-learn's `PowerTransformer` does.

    The fit sees the values exactly up to 16,384 distinct ones, and beyond as that many weighted points. Standardised
    results then stay within 0.001 of an exact fit's. A missing value gives no feature. A constant column gives zeros.

    >>> spec = FeatureSpec().optional("x", PowerTransform(method="box-cox"))
    >>> rows = [{"x": 1}, {"x": 10}, {"x": 100}]
    >>> spec.fit(rows).to_numpy(rows[::2]).round(3).tolist()
    [[-1.225], [1.225]]
    """

    method: Literal["yeo-johnson", "box-cox"] = "yeo-johnson"
    """Under Box-Cox, a value that is not positive makes a bad row."""
    standardize: bool = True
    """Give the result a mean of 0 and a deviation of 1."""

    def refuse(self, column: Value, fitting: bool) -> tuple[Value, str] | None:
        infinite = ops.is_inf(column)
        if self.method == "box-cox":
            cause = Cause("is not positive and finite, as Box-Cox needs", 'See method="yeo-johnson"')
            return infinite | (column <= 0), cause
        return infinite, IS_INFINITE

    def summarize(self, column: Numbers) -> Centroids:
        return Centroids.of(column)

    def finish(self, points: Centroids) -> Power | None:
        if not len(points.values):
            return None
        logs = self._logs(points.values)
        least, greatest = points.values[[0, -1]].tolist()
        if is_noise(greatest - least, least):
            logs = np.full(len(logs), logs[0])
        shares = points.weights / points.weights.sum()
        mean_log = float(np.clip(np.sum(logs * shares), logs[0], logs[-1]))
        centre = 0.0 if self.method == "yeo-johnson" and logs[0] < 0 < logs[-1] else mean_log

        def spread(power: float) -> tuple[float, float]:
            curved = self._curve(logs, power, centre)
            mean = np.sum(curved * shares)
            unit = np.abs(curved - mean).max() or 1.0
            deviation = unit * np.sqrt(np.sum(np.square((curved - mean) / unit) * shares))
            return float(mean), float(deviation)

        def unlikelihood(power: float) -> float:
            return float(np.nan_to_num(np.log(spread(power)[1]), nan=np.inf)) + power * (centre - mean_log)

        with np.errstate(all="ignore"):
            reach = min(_MOST_EXPONENT / np.abs(logs - centre).max(), 1e300)
            power = _least(unlikelihood, -reach, reach + 2) if logs[0] < logs[-1] else 1.0
            return Power(power, centre, *spread(power)) if self.standardize else Power(power, 0.0, 0.0, 1.0)

    def apply(self, column: Numbers, state: Power) -> Block:
        curved = self._curve(self._logs(column), state.power, state.centre)
        return Block.scalar((curved - state.mean) / (state.deviation or 1.0))

    def ops(self, column: Value, state: Power) -> Value:
        if self.method == "box-cox":
            curved = _bend_in_ops(ops.log(column) - state.centre, state.power)
        else:
            side, power, centre = _mirrored(state.power, state.centre)
            size = ops.log1p(abs(column))
            far = float(_bend(-centre, power)) - _bend_in_ops(size, 2 - power) * float(libm.exp(-power * centre))
            curved = ops.where(column * side < 0, far, _bend_in_ops(size - centre, power)) * side
        return (curved - state.mean) / (state.deviation or 1.0)

    def inverse(self, values: ArrayLike, state: Power) -> Numbers:
        curved = np.asarray(values, np.float64) * (state.deviation or 1.0) + state.mean
        with np.errstate(all="ignore"):
            if self.method == "box-cox":
                return np.exp(_unbend(curved, state.power) + state.centre)
            side, power, centre = _mirrored(state.power, state.centre)
            beyond = _bend(-centre, power) - side * curved
            near = np.expm1(_unbend(side * curved, power) + centre)
            far = -np.expm1(_unbend(beyond * np.exp(power * centre), 2 - power))
            return side * np.where(beyond > 0, far, near)

    def _logs(self, values: Numbers) -> Numbers:
        return libm.log(values) if self.method == "box-cox" else np.copysign(libm.log1p(np.abs(values)), values)

    def _curve(self, logs: Numbers, power: float, centre: float) -> Numbers:
        """The transform, shifted and scaled as `Power.centre` says."""
        if self.method == "box-cox":
            return _bend(logs - centre, power)
        side, power, centre = _mirrored(power, centre)
        logs = side * logs
        curved = _bend(logs - centre, power)
        far = logs < 0
        if np.count_nonzero(far):
            curved[far] = _bend(-centre, power) - _bend(-logs[far], 2 - power) * libm.exp(-power * centre)
        return side * curved


def _mirrored(power: float, centre: float) -> tuple[int, float, float]:
    """Yeo-Johnson's negative half is the mirror image of the positive half of another power."""
    return (1, power, centre) if centre >= 0 else (-1, 2 - power, -centre)


def _bend(logs: Numbers | float, power: float) -> Numbers:
    return np.asarray(libm.expm1(power * logs) / power if power else logs)


def _bend_in_ops(logs: Value, power: float) -> Value:
    return ops.expm1(logs * power) / power if power else logs


def _unbend(values: Numbers, power: float) -> Numbers:
    return np.asarray(np.log1p(power * values) / power if power else values)


def _least(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a convex function is least, by golden-section search."""
    golden = (math.sqrt(5) - 1) / 2
    best = low + golden * (high - low)
    least = function(best)
    for _ in range(56):
        probe = high - golden * (high - low)
        value = function(probe)
        if value < least:
            high = best
            best = probe
            least = value
        else:
            # The ends change places, so that the best point is again nearer to `high`.
            low = high
            high = probe
    return float(best)
