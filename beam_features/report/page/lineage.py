"""Which features a data set's settings make from which raw columns, under the names that the user gave them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from beam_features.plan.keys import NamedBlock, key_of
from beam_features.plan.layout import Slot
from beam_features.plan.loading import outline
from beam_features.plan.nodes import StepNode, upstream_of
from beam_features.plan.plan import Plan
from beam_features.plan.stored import StoredColumn, StoredCross, StoredExpression, StoredPlan, StoredStep
from beam_features.transformers.block import Floats
from beam_features.transformers.label_ids import LabelIds

_MOST_CROSSED = 100_000


@dataclass(frozen=True)
class Placed:
    """Where one block lies in the records. Of a user's own transformer, whose code is not loaded, little is known."""

    names: dict[str, str]
    """By key: the name that was normalised to it."""
    block: NamedBlock | None = None
    slot: Slot | None = None

    @property
    def is_sparse(self) -> bool:
        return self._floats is not None and self._floats.sparse and not self._floats.as_list

    @property
    def is_pair(self) -> bool:
        """Whether it is written as a list of indices and one of values."""
        return self.slot is not None and self.slot.pair is not None

    @property
    def width(self) -> int:
        return self._floats.width if self._floats else 1

    @cached_property
    def labels(self) -> Sequence[str] | None:
        """What each column of the block stands for. None where they are only numbered."""
        if self.block is None or self._floats is None:
            return None
        if self.block.sides and (self.width <= _MOST_CROSSED or not self.is_pair):
            return [name.removeprefix("cross_") for name in self.block.column_names]
        return None if isinstance(self._floats.columns, int) else self._floats.columns

    @property
    def _floats(self) -> Floats | None:
        return self.block.shape if self.block and isinstance(self.block.shape, Floats) else None


@dataclass(frozen=True)
class Derivation:
    """One transformer, chain or cross that is written."""

    name: str
    steps: Sequence[StoredStep]
    """Empty for a cross."""
    columns: Sequence[str]
    expressions: Sequence[str]
    reads_cells: bool
    """Whether it gets the cells of one column as they are."""
    known: LabelIds | None
    """The labels that its first step has learned."""
    placed: Placed

    def title(self, *, show_values: bool) -> str:
        """An expression may spell out values of the data."""
        sources = [text if show_values else "Sql" for text in self.expressions]
        transformers = [step.transformer.rpartition(".")[2] for step in self.steps] or ["cross"]
        return " → ".join([*sources, *transformers])


def derivations(stored: StoredPlan, where: str, keys: Collection[str]) -> Iterator[Derivation]:
    """`keys` are those of the records."""
    plan = outline(stored, where)
    places = _places(stored, plan, keys)
    for spec in stored.specs:
        chains = {entry.steps[-1].name: entry.steps for entry in stored.fields_of(spec).values()}
        for name in filter(places.__contains__, spec.outputs):
            node = stored.by_name[name]
            assert isinstance(node, StoredStep | StoredCross)
            steps = chains.get(name, ())
            upstream = upstream_of(stored.by_name, [name])
            columns = [one.column for one in upstream if isinstance(one, StoredColumn) and not one.inputs]
            state = plan.learned.states.get(steps[0].name) if steps else None
            yield Derivation(
                name=node.feature,
                steps=steps,
                columns=list(dict.fromkeys([*columns, *_other_columns(plan, steps)])),
                expressions=[one.expression.text for one in upstream if isinstance(one, StoredExpression)],
                reads_cells=len(columns) == 1 and len(upstream) == len(steps) + 1,
                known=state if isinstance(state, LabelIds) else None,
                placed=places[name],
            )


def _other_columns(plan: Plan, steps: Sequence[StoredStep]) -> Iterator[str]:
    """Such as the key of a `StandardScalerPerKey`."""
    for step in steps:
        if isinstance(node := plan.nodes.get(step.name), StepNode):
            yield from (name for name, _ in node.transformer.other_columns(False) if isinstance(name, str))


def _places(stored: StoredPlan, plan: Plan, keys: Collection[str]) -> dict[str, Placed]:
    """By node. Those that the plan lacks get the keys that start with their name."""
    places = {
        name: Placed(dict(zip(slot.keys.names, block.raw_names(stored.layout), strict=True)), block, slot)
        for name, block, slot in zip(plan.outputs, plan.blocks, plan.layout.slots, strict=True)
    }
    free = set(keys).difference(*(placed.names for placed in places.values()))
    outputs = (stored.by_name[name] for spec in stored.specs for name in spec.outputs if name not in places)
    written = [one for one in outputs if isinstance(one, StoredCross) or (isinstance(one, StoredStep) and one.written)]
    for node in sorted(written, key=lambda node: -len(node.feature)):
        start = key_of(node.feature, stored.suffixed_names) if stored.normalize_names else node.feature
        own = [key for key in keys if key in free and (key == start or key.startswith(f"{start}_"))]
        free.difference_update(own)
        places[node.name] = Placed({key: node.feature + key.removeprefix(start) for key in own})
    return places
