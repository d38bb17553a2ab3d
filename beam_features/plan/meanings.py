"""Whether the records of several fits can be read as one: no id, column or key may stand for two things."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from beam_features.plan.cross_columns import Widths, cross_columns
from beam_features.plan.ids import keeps_numbers, takes_part
from beam_features.plan.loading import MAY_GROW
from beam_features.plan.nodes import CrossNode, StepNode
from beam_features.plan.plan import Plan
from beam_features.transformers.block import Floats, Typed
from beam_features.transformers.contract import Transformer, class_name, parameters_of


class _Numbering(NamedTuple):
    """How a feature comes by its ids, or by columns that only their position names."""

    steps: list[tuple[Transformer[Any], Any]]
    """Each with its state."""
    widths: tuple[Widths, ...] = ()

    def covers(self, other: "_Numbering") -> bool:
        """Whether it has all the other's numbers, with the same meaning."""
        if [_rule(step) for step, _ in self.steps] != [_rule(step) for step, _ in other.steps]:
            return False
        pairs = zip(self.steps, other.steps, strict=True)
        return all(keeps_numbers(step, ours, theirs) for (step, ours), (_, theirs) in pairs) and _covers_pairs(
            self.widths, other.widths
        )


class Meanings:
    """What ids and keys mean in all fits so far. Quantile buckets are ranks, and may follow the data as scalers do."""

    def __init__(self) -> None:
        self._widest: dict[tuple[str, int], _Numbering] = {}
        self._names: dict[str, set[str]] = {}

    def add(self, plan: Plan) -> list[str]:
        """Returns the features in which this fit contradicts an earlier one."""
        unlike = []
        for place, ours in _numberings(plan):
            theirs = self._widest.get(place)
            if theirs is None or ours.covers(theirs):
                self._widest[place] = ours
            elif not theirs.covers(ours):
                unlike.append(place[0])
        by_key = defaultdict(set)
        for name, key in plan.keys.items():
            by_key[key].add(name)
        for key, names in by_key.items():
            first_names = self._names.setdefault(key, names)
            if names.isdisjoint(first_names):
                unlike.append(key)
        return list(dict.fromkeys(unlike))


def _numberings(plan: Plan) -> Iterator[tuple[tuple[str, int], _Numbering]]:
    """Each output's numbering, keyed by its feature's name and by how many earlier specs have that name too."""
    repeats: dict[str, int] = defaultdict(int)
    for node in map(plan.nodes.__getitem__, plan.outputs):
        assert isinstance(node, StepNode | CrossNode)
        steps = [(step.transformer, plan.state_of(step)) for step in _numbering_steps(plan, plan.upstream([node.name]))]
        widths = plan.widths_of(node) if isinstance(node, CrossNode) and plan.naming.layout == "vector" else ()
        if steps or widths:
            yield (node.feature, repeats[node.feature]), _Numbering(steps, widths)
        repeats[node.feature] += 1


def _numbering_steps(plan: Plan, nodes: Iterable[object]) -> Iterator[StepNode]:
    for step in (node for node in nodes if isinstance(node, StepNode) and not plan.learned_nothing(node)):
        shape = plan.shapes[step.name]
        gives_ids = isinstance(shape, Typed) and shape.ids is not None
        has_labels = isinstance(shape, Floats) and not isinstance(shape.columns, int | None) and not shape.as_list
        keys_tell = has_labels and plan.naming.layout == "flat"
        if gives_ids or (takes_part(step.transformer) and not keys_tell):
            yield step


def _rule(transformer: Transformer[Any]) -> tuple[str, dict[str, Any]]:
    """A list of given `values` is compared as the state."""
    parameters = parameters_of(transformer).items()
    kept = {name: value for name, value in parameters if name not in MAY_GROW and name != "values"}
    return class_name(type(transformer)), kept


def _covers_pairs(ours: tuple[Widths, ...], theirs: tuple[Widths, ...]) -> bool:
    """Whether our cross keeps every column of theirs. Comparing the first and last pair of each row suffices."""
    if not (ours and theirs):
        return ours == theirs
    rows, width = theirs[-1]
    if rows > ours[-1][0] or width > ours[-1][1]:
        return False
    lefts = np.repeat(np.arange(rows if width else 0), 2)
    rights = np.resize([0, width - 1], len(lefts))
    return bool(np.array_equal(cross_columns(lefts, rights, ours), cross_columns(lefts, rights, theirs)))
