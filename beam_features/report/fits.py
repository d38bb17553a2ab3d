"""How a data set's settings made each feature, as far as that decides whether two can be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from beam_features.errors import UsageError
from beam_features.plan.loading import outline
from beam_features.plan.nodes import StepNode, upstream_of
from beam_features.plan.plan import Plan
from beam_features.plan.stored import StoredCross, StoredFunction, StoredPlan, StoredStep
from beam_features.report.page.lineage import Derivation, derivations
from beam_features.report.profile import Profile
from beam_features.statistics.distribution import Distribution

_ROUNDING = 2.0**-22
"""Twice what a float32 is rounded by, as a share of its size."""


@dataclass(frozen=True)
class FeatureFit:
    derivation: Derivation
    upstream: Sequence[StoredStep]
    """Its own steps, after those that feed them."""
    hides_columns: bool
    """Whether a function of the record feeds it."""
    plan: Plan

    @property
    def columns(self) -> Sequence[str]:
        return self.derivation.columns

    @property
    def is_part_of_date(self) -> bool:
        return any(step.transformer == "DateParts" for step in self.upstream)

    @property
    def learns_labels(self) -> bool:
        return any(map(_has_labels, self.upstream))

    def has_steps_of(self, other: "FeatureFit") -> bool:
        """Whether at most what was learned differs."""
        ours, theirs = ([(step.transformer, step.parameters) for step in one.upstream] for one in (self, other))
        return ours == theirs and self.derivation.expressions == other.derivation.expressions

    def has_scale_of(self, other: "FeatureFit", *, own_steps: bool = True) -> bool:
        """Whether one raw number gives one value in both. Labels keep their names, whatever else was learned."""
        ours, theirs = (
            [_scale(step) for step in one.upstream if own_steps or step not in one.derivation.steps]
            for one in (self, other)
        )
        return list(filter(None, ours)) == list(filter(None, theirs))

    def undone(self, values: Distribution) -> Distribution | None:
        """In the units that its first step was given. None unless it has learned a scale that can be undone."""
        nodes = [self.plan.nodes.get(step.name) for step in self.derivation.steps]
        if self.learns_labels or self.derivation.placed.width > 1 or not any(map(_scale, self.derivation.steps)):
            return None
        slack = np.maximum(np.abs(values.low), np.abs(values.high)) * _ROUNDING + 1e-12
        ends = np.stack([values.low - slack, values.high + slack])
        for node in reversed(nodes):
            if not isinstance(node, StepNode) or self.plan.learned_nothing(node):
                return None
            try:
                with np.errstate(all="ignore"):
                    ends = np.asarray(node.transformer.inverse(ends, self.plan.state_of(node)), np.float64)
            except UsageError:
                return None
        rises = np.isfinite(ends).all() and (np.diff(ends[0]) >= 0).all() and (ends[0] <= ends[1]).all()
        return Distribution(ends[0], ends[1], values.counts) if rises else None


def fits_of(profile: Profile) -> dict[str, FeatureFit]:
    """By key. A feature that no settings explain has none."""
    plans = profile.recipes.plans.items()
    return {key: fit for where, stored in plans for key, fit in _of_plan(stored, where, profile)}


def _of_plan(stored: StoredPlan, where: str, profile: Profile) -> Iterator[tuple[str, FeatureFit]]:
    plan = outline(stored, where)
    crosses = {node.feature: node.name for node in stored.by_name.values() if isinstance(node, StoredCross)}
    for one in derivations(stored, where, profile.features):
        nodes = upstream_of(stored.by_name, [one.steps[-1].name if one.steps else crosses[one.name]])
        steps = [node for node in nodes if isinstance(node, StoredStep)]
        hides_columns = any(isinstance(node, StoredFunction) and node.takes != "columns" for node in nodes)
        fit = FeatureFit(one, steps, hides_columns, plan)
        yield from ((key, fit) for key in one.placed.names)


def _has_labels(step: StoredStep) -> bool:
    return step.labels_of is not None or (isinstance(step.state, dict) and "labels" in step.state)


def _scale(step: StoredStep) -> tuple[str, Any, Any] | None:
    """None for a step that has learned nothing that moves a number."""
    if step.state is None or step.transformer == "Passthrough" or _has_labels(step):
        return None
    return step.transformer, step.parameters, step.state
