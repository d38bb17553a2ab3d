"""A number on a circle, as its closeness to some points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beam_features import ops
from beam_features.errors import require
from beam_features.offsets import Numbers
from beam_features.ops import Value, libm
from beam_features.transformers.block import Block, Floats
from beam_features.transformers.contract import MANDATORY, Transformer


@dataclass(frozen=True)
class VonMisesEvaluator(Transformer[None]):
    """Give in `NAME_i` the density, at each point, of a von Mises distribution centred on the value.

    Values wrap around with the period `2 * pi / scale`. A missing value skips every column. So does an
    infinite one, which is rejected as `OutOfBound`.

    >>> hours = VonMisesEvaluator(kappa=2, scale=3.141592653589793 / 12, points=[0, 12])
    >>> FeatureSpec().optional("h", hours).fit([{"h": 1}]).to_numpy([{"h": 23}, {"h": 25}]).round(3).tolist()
    [[0.482, 0.01], [0.482, 0.01]]
    """

    kappa: float = MANDATORY
    """The concentration. The greater it is, the narrower the peak."""
    scale: float = MANDATORY
    """Radians for each unit of the value."""
    points: Sequence[float] = MANDATORY
    """Where to evaluate the density. The greatest must lie within the first period."""

    def validate(self) -> None:
        require(0 <= self.kappa < math.inf, "kappa must be finite and not negative.", option="kappa")
        require(0 < self.scale < math.inf, "scale must be finite and positive.", option="scale")
        require(
            self.points and all(map(math.isfinite, self.points)),
            "points must hold one finite number or more.",
            option="points",
        )
        require(
            0 <= max(self.points) <= self._period,
            f"the greatest point must be from 0 to {self._period:g}.",
            option="points",
        )

    @property
    def _period(self) -> float:
        return math.tau / self.scale

    @cached_property
    def _peak(self) -> float:
        """exp(kappa) / (2 pi I0(kappa)), whose two parts overflow long before it does."""
        if self.kappa < 700:
            return math.exp(self.kappa) / (math.tau * float(np.i0(self.kappa)))
        t = 1 / self.kappa / 8
        return math.sqrt(self.kappa / math.tau) / (1 + t * (1 + t * (9 / 2 + t * (225 / 6 + t * 11025 / 24))))

    def describe(self, state: None) -> Floats:
        return Floats(len(self.points))

    def apply(self, column: Numbers, state: None) -> Block:
        finite = np.isfinite(column)
        halves = np.subtract.outer(np.fmod(column[finite], self._period), self.points) * (self.scale / 2)
        density = libm.exp(np.square(libm.sin(halves)) * self.kappa * -2) * self._peak  # cos(a) - 1 = -2 sin(a / 2)**2
        block = Block.dense(density, finite)
        return block.reject("OutOfBound", np.isinf(column), lower=0.0, upper=self._period, actual=column)

    def ops(self, column: Value, state: None) -> list[Value]:
        wrapped = ops.remainder(ops.where(ops.is_inf(column), math.nan, column), self._period)
        sines = (ops.sin((wrapped - point) * (self.scale / 2)) for point in self.points)
        return [ops.exp(sine * sine * self.kappa * -2) * self._peak for sine in sines]
