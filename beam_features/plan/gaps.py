"""Which features stand for a missing value when they are absent. The others stand for 0, as in Featran."""

from collections.abc import Iterator, Mapping

from beam_features.plan.featran.states import CODECS
from beam_features.plan.keys import key_of
from beam_features.plan.nodes import CrossNode, Node, StepNode
from beam_features.plan.plan import Plan
from beam_features.plan.stored import StoredPlan, StoredStep
from beam_features.transformers.block import Floats, Typed
from beam_features.transformers.contract import class_name, is_built_in


def gap_keys(plan: Plan, shares: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    """Every such feature that NaN can stand in for, and any other that some row lacks, by a manifest's `shares`."""
    for node, slot in zip(map(plan.nodes.__getitem__, plan.outputs), plan.layout.slots, strict=True):
        shape = slot.shape
        if not _leaves_gaps(plan, node):
            continue
        takes_nan = isinstance(shape, Floats) or (shape.dtype == "float" and (shape.axes or not shape.is_list))
        # A user's transformer may also skip a value that is not missing, and nothing counts that.
        is_counted = isinstance(node, StepNode) and is_built_in(class_name(type(node.transformer)))
        if takes_nan or not is_counted or shares.get(slot.name, {}).get("missing") != 0:
            yield from slot.keys.names[: 1 if isinstance(shape, Typed) and shape.is_nested else None]


def users_keys(stored: StoredPlan) -> set[str]:
    """The keys of what `outline` may leave out, where a user's transformer gives it as one feature."""
    lasts = (stored.by_name[name] for spec in stored.specs for name in spec.outputs)
    names = [node.feature for node in lasts if isinstance(node, StoredStep) and not is_built_in(node.transformer)]
    return {key_of(name, stored.suffixed_names) if stored.normalize_names else name for name in names}


def _leaves_gaps(plan: Plan, node: Node) -> bool:
    shape = plan.shapes[node.name]
    if not shape.skippable or (isinstance(shape, Floats) and shape.sparse):
        return False
    if isinstance(node, CrossNode):
        return any(_leaves_gaps(plan, plan.nodes[side]) for side in node.inputs)
    assert isinstance(node, StepNode)
    if plan.learned_nothing(node):  # It never gives a value, so its 0 is mistaken for none.
        return node.transformer.skips_only_missing
    return not isinstance(node.transformer, tuple(CODECS))
