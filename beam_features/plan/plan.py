"""A plan of named nodes, with what a fit has learned for them."""

import dataclasses
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from beam_features.errors import UsageError
from beam_features.kinds import NUMBER, NUMBERS, VECTOR
from beam_features.kinds.notation import Notation
from beam_features.plan.cross_columns import Widths
from beam_features.plan.keys import NamedBlock
from beam_features.plan.layout import KeyLayout
from beam_features.plan.naming import Naming
from beam_features.plan.nodes import ColumnNode, CrossNode, ExpressionNode, FunctionNode, Node, StepNode, upstream_of
from beam_features.plan.sharing import fitting_passes, sharing_steps
from beam_features.transformers.acting import Acting, PerItem, Truncating, takes_single_values
from beam_features.transformers.block import Floats, Shape, Typed, gives_lists
from beam_features.transformers.passthrough import Passthrough
from beam_features.transformers.truncate import Truncate


@dataclass(frozen=True)
class Learned:
    """All that a fit adds to a plan. It holds none of the user's functions."""

    columns: Mapping[str, Notation] = field(default_factory=dict)
    """How each column is read, by the column's name."""
    types: Mapping[str, pa.DataType] = field(default_factory=dict)
    """By column node: the type in which functions get it."""
    states: Mapping[str, Any] = field(default_factory=dict)
    """By step. A step that learns is absent until it is fitted, and has None if it found nothing to learn from."""
    missing: Mapping[str, float] = field(default_factory=dict)
    """By the first step of a chain: the share of the fitted rows whose value was missing."""
    unseen: Mapping[str, float] = field(default_factory=dict)
    """By step: the share of the fitted labels that have no place in the state."""
    earlier_widths: Mapping[str, tuple[Widths, ...]] = field(default_factory=dict)
    """By cross: the widths of its sides in the earlier fits whose columns it keeps."""
    sql_types: Mapping[str, pa.DataType] = field(default_factory=dict)
    """By column: its type in every expression."""
    per_item: frozenset[str] = frozenset()
    """The first steps of chains that take single values, and whose source holds lists."""
    dead: frozenset[str] = frozenset()
    """The steps that Featran fitted on no values. There even one that learns nothing then gives nothing."""
    empty_texts: frozenset[str] = frozenset()
    """The columns in which the empty text was a value, and not missing."""
    lists: frozenset[str] = frozenset()
    """The columns that held lists."""


class SpecOutputs(NamedTuple):
    """The last steps and the crosses of one spec. Those that are written give one Example."""

    name: str | None
    outputs: tuple[str, ...]


class Field(NamedTuple):
    """What a spec declares as one entry: a transformer or a chain of them."""

    name: str
    steps: tuple[StepNode, ...]
    label: str
    """What messages call its column."""


@dataclass(frozen=True, eq=False)
class Plan:
    nodes: Mapping[str, Node]
    """By name. A node comes after its inputs."""
    specs: tuple[SpecOutputs, ...]
    multi_spec: bool
    """Scio's sidecar tells a lone spec from a multi-spec of one."""
    naming: Naming = field(default_factory=Naming)
    learned: Learned = field(default_factory=Learned)
    suffixed: tuple[str, ...] | None = None
    """The names whose keys carry a hash. With None, those are the ones that normalise like another."""
    may_share_keys: bool = False
    """Set for settings from Featran, where the columns of one spec may have one key."""

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in dataclasses.fields(self)}

    @cached_property
    def steps(self) -> list[StepNode]:
        return [node for node in self.nodes.values() if isinstance(node, StepNode)]

    @cached_property
    def declared(self) -> list[str]:
        """The outputs of all specs, written or not."""
        return [name for spec in self.specs for name in spec.outputs]

    @cached_property
    def outputs(self) -> list[str]:
        """Those that are written."""
        nodes = map(self.nodes.__getitem__, self.declared)
        return [node.name for node in nodes if not isinstance(node, StepNode) or node.written]

    @cached_property
    def fields(self) -> list[Field]:
        return [self._field(node) for node in map(self.nodes.get, self.declared) if isinstance(node, StepNode)]

    @cached_property
    def labels(self) -> dict[str, str]:
        """By step: how an error names its column."""
        return {step.name: self._field(step).label for step in self.steps}

    @cached_property
    def expressions(self) -> list[ExpressionNode]:
        return [node for node in self.nodes.values() if isinstance(node, ExpressionNode)]

    @cached_property
    def shared(self) -> dict[str, list[StepNode]]:
        """The steps of each shared vocabulary."""
        return sharing_steps(self.steps)

    @cached_property
    def passes(self) -> int:
        """How many the fit takes: one for each step that learns from what another has learned."""
        return max([1, *fitting_passes(self.nodes, self.shared).values()])

    @property
    def shapes(self) -> dict[str, Shape]:
        """What each step and cross gives. Those that still wait for a fit are absent."""
        return self._resolved[0]

    @property
    def acting(self) -> dict[str, Acting]:
        """Each step's transformer, as it acts on its input. Those whose input still waits for a fit are absent."""
        return self._resolved[1]

    @cached_property
    def _resolved(self) -> tuple[dict[str, Shape], dict[str, Acting]]:
        shapes: dict[str, Shape] = {}
        acting: dict[str, Acting] = {}
        for node in self.nodes.values():
            feeding = [name for name in node.inputs if isinstance(self.nodes[name], StepNode)]
            if not all(name in shapes for name in feeding):
                continue
            if isinstance(node, CrossNode):
                shapes[node.name] = _crossed(node, *map(shapes.__getitem__, feeding))
            elif isinstance(node, StepNode):
                self._check_chained(node, {name: shapes[name] for name in feeding})
                acting[node.name] = self._acting(node, shapes[feeding[0]] if len(feeding) == 1 else None)
                if not self.awaits_fit(node):
                    shapes[node.name] = self._shape_of(node, acting[node.name], is_chained=bool(feeding))
        return shapes, acting

    @cached_property
    def blocks(self) -> list[NamedBlock]:
        """One for each written output of a fitted plan."""
        places = {name: number for number, spec in enumerate(self.specs) for name in spec.outputs}
        return [self._block(name, places[name]) for name in self.outputs]

    def _block(self, name: str, spec: int) -> NamedBlock:
        node = self.nodes[name]
        assert isinstance(node, StepNode | CrossNode)
        block = NamedBlock(node.feature, self.shapes[name], spec)
        if not isinstance(node, CrossNode):
            return block
        left, right = (self._block(side, spec) for side in node.inputs)
        return replace(block, sides=(left, right), widths=self.widths_of(node))

    @cached_property
    def layout(self) -> KeyLayout:
        return KeyLayout(self.blocks, len(self.specs), self.naming, self.suffixed, may_share_keys=self.may_share_keys)

    @cached_property
    def keys(self) -> dict[str, str]:
        """The key of each feature, by its name before it is normalised."""
        names = (name for block in self.blocks for name in block.raw_names(self.naming.layout))
        return dict(zip(names, (key for slot in self.layout.slots for key in slot.keys.names), strict=True))

    def widths_of(self, cross: CrossNode) -> tuple[Widths, ...]:
        """As `cross_columns` takes them."""
        left, right = map(self.shapes.__getitem__, cross.inputs)
        assert isinstance(left, Floats) and isinstance(right, Floats)
        return (*self.learned.earlier_widths.get(cross.name, ()), (left.width, right.width))

    def state_of(self, step: StepNode) -> Any:
        return self.learned.states.get(step.name)

    def awaits_fit(self, step: StepNode) -> bool:
        return step.transformer.learns and step.name not in self.learned.states

    def learned_nothing(self, step: StepNode) -> bool:
        if step.name in self.learned.dead:
            return True
        return step.transformer.learns and not self.awaits_fit(step) and self.state_of(step) is None

    def upstream(self, names: Iterable[str]) -> list[Node]:
        """These nodes and all that feed them, each after its inputs."""
        return upstream_of(self.nodes, names)

    def narrowed(self, specs: Sequence[SpecOutputs]) -> "Plan":
        """Only what these outputs need."""
        nodes = {node.name: node for node in self.upstream(name for spec in specs for name in spec.outputs)}
        return replace(self, nodes=nodes, specs=tuple(specs))

    def keeping(self, features: Sequence[Container[str]]) -> "Plan":
        """Keeps of each spec only the fields of these names, and the crosses whose two sides stay."""
        specs = []
        for spec, names in zip(self.specs, features, strict=True):
            kept: dict[str, None] = {}
            for node in map(self.nodes.__getitem__, spec.outputs):
                stays = node.feature in names if isinstance(node, StepNode) else kept.keys() >= set(node.inputs)
                if stays:
                    kept[node.name] = None
            specs.append(SpecOutputs(spec.name, tuple(kept)))
        return self.narrowed(specs)

    def lacking_function(self, outputs: Iterable[str]) -> str | None:
        """Names the first of these outputs that needs a function which the plan does not have."""
        for output in map(self.nodes.__getitem__, outputs):
            if isinstance(output, CrossNode) and output.operation is None:
                return f'the operation of "{output.feature}"'
            if isinstance(output, StepNode) and any(
                isinstance(node, FunctionNode) and node.function is None for node in self.upstream([output.name])
            ):
                return f'the source of "{output.feature}"'
        return None

    def _field(self, last: StepNode) -> Field:
        steps = [last]
        while isinstance(before := self.nodes[steps[0].inputs[0]], StepNode) and before.feature == last.feature:
            steps.insert(0, before)
        upstream = self.upstream(steps[0].inputs)
        columns = [node.column for node in upstream if isinstance(node, ColumnNode) and not node.inputs]
        return Field(last.feature, tuple(steps), ", ".join(columns) or last.feature)

    def _acting(self, step: StepNode, fed: Shape | None) -> Acting:
        """`fed` is the shape of the one step that feeds it."""
        transformer = step.transformer
        if isinstance(transformer, Truncate):
            return Truncating(transformer, self._truncated(step, fed))
        if isinstance(transformer, Passthrough) and transformer.shape is None and isinstance(fed, Typed):
            # Lists that `Truncate` has cut to one length are no tensors: the next may be shorter.
            return replace(transformer, shape=(None,)) if fed.is_list else transformer
        gets_lists = step.name in self.learned.per_item or (fed is not None and gives_lists(fed))
        return PerItem(transformer) if gets_lists and takes_single_values(transformer) else transformer

    def _truncated(self, step: StepNode, fed: Shape | None) -> Typed:
        if isinstance(fed, Typed):
            return replace(fed, is_list=True, axes=())
        kinds = {later.transformer.kind(None) for later in self.steps if step.name in later.inputs}
        return Typed("float" if fed or kinds & {NUMBER, NUMBERS, VECTOR} else "bytes", is_list=True)

    def _shape_of(self, step: StepNode, acting: Acting, is_chained: bool) -> Shape:
        if self.learned_nothing(step):
            return Floats()
        shape = acting.describe(self.state_of(step))
        if step.transformer.skips_only_missing and not is_chained and (step.required or step.default is not None):
            return replace(shape, skippable=False)
        return shape

    def _check_chained(self, step: StepNode, feeding: Mapping[str, Shape]) -> None:
        for name, shape in feeding.items():
            before = self.nodes[name]
            assert isinstance(before, StepNode)
            kind = type(before.transformer).__name__
            if isinstance(shape, Floats) and shape.sparse:
                advice = "For ids, see Vocabulary and QuantileBucket."
                raise UsageError(f'"{step.feature}": {kind} is sparse, so it must end its chain. {advice}')
            if isinstance(shape, Typed) and (shape.suffixes or shape.is_nested or len(shape.axes) > 1):
                raise UsageError(f'"{step.feature}": {kind} gives several lists here, so it must end its chain.')
            if len(feeding) > 1 and gives_lists(shape):
                raise UsageError(
                    f'"{step.feature}" reads several outputs, so each must be one value. "{before.feature}" is not.'
                )


class Planned:
    """A spec, fitted or not."""

    @property
    def plan(self) -> Plan:
        """What it compiles to. Its form is internal, and may change between releases."""
        raise NotImplementedError


def _crossed(cross: CrossNode, left: Shape, right: Shape) -> Floats:
    if not (isinstance(left, Floats) and isinstance(right, Floats)):
        advice = "For ids, give HashedCross the source Output(LEFT, RIGHT), or in a job file `output: [LEFT, RIGHT]`."
        raise UsageError(f"{cross.feature}: only blocks of floats can be crossed. {advice}")
    columns = None if left.columns is None and right.columns is None else left.width * right.width
    return Floats(columns, left.sparse or right.sparse, left.skippable or right.skippable)
