"""The features of a row's Example, in ops. It follows `plan/layout.py`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from beam_features import ops
from beam_features.ops import Hot, Items, Nullable, Result, Value
from beam_features.ops.forms import NEVER
from beam_features.ops.lists import either_list, joined, spread, with_zeros
from beam_features.plan.layout import KeyLayout, Slot
from beam_features.records.merging import Collision
from beam_features.serving.blocks import as_items, as_sparse
from beam_features.serving.tracing import Check
from beam_features.transformers.block import Floats


@dataclass(frozen=True, eq=False)
class FeatureInOps:
    """One feature of the Example, and the rows that lack it."""

    value: Value
    """A single value, or the items of a list. An absent list has no items."""
    absent: Value = NEVER
    is_zero_if_absent: bool = False

    @property
    def items(self) -> Items:
        if self.value.axis is None:
            return Items(ops.span(ops.to_int(~self.absent)), self.value, self.absent)
        return Items(self.value, self.value, self.absent)


def entries_of(slot: Slot, result: Result) -> list[tuple[str, FeatureInOps]]:
    """The slot's features with their keys. Under Featran's settings, a key may repeat."""
    return list(zip(slot.keys.names, _entries(slot, result), strict=True))


def merged(
    layout: KeyLayout, by_slot: Sequence[tuple[Slot, Sequence[tuple[str, FeatureInOps]]]]
) -> tuple[dict[str, FeatureInOps], list[Check]]:
    """One entry for each key, and the checks that `on_collision="error"` asks for."""
    by_key: dict[str, dict[int, FeatureInOps]] = defaultdict(dict)
    for slot, entries in by_slot:
        for key, entry in entries:
            earlier = by_key[key].get(slot.spec)
            by_key[key][slot.spec] = entry if earlier is None else _collapsed(earlier, entry, "last")
    checks = []
    whole = {}
    for key, by_spec in by_key.items():
        whole[key], *later = by_spec.values()
        for entry in later:
            if layout.rule == "error":
                checks.append(Check(~whole[key].absent & ~entry.absent, f'Feature "{key}" occurs more than once'))
            whole[key] = _collapsed(whole[key], entry, layout.rule)
    return whole, checks


def _collapsed(earlier: FeatureInOps, later: FeatureInOps, rule: Collision) -> FeatureInOps:
    if rule == "concat":
        return _of_items(joined([earlier.items, later.items]))
    winner, other = (earlier, later) if rule == "first" else (later, earlier)
    if earlier.value.axis is None and later.value.axis is None:
        return FeatureInOps(ops.where(winner.absent, other.value, winner.value), winner.absent & other.absent)
    return _of_items(either_list(winner.absent, other.items, winner.items))


def _of_items(items: Items) -> FeatureInOps:
    values = items.values
    if isinstance(values, Nullable):
        values = ops.where(values.missing, "" if values.value.type == "text" else 0, values.value)
    return FeatureInOps(spread(items.along, values), items.missing)


def _of_single(result: Result) -> FeatureInOps:
    if isinstance(result, Nullable):
        return FeatureInOps(result.value, result.missing)
    if isinstance(result, Value):
        return FeatureInOps(result, ops.is_nan(result) if result.type == "float" else NEVER)
    items = as_items(result)
    return FeatureInOps(ops.item_at(items.along, items.values, 0), items.missing)


def _entries(slot: Slot, result: Result) -> Iterator[FeatureInOps]:
    shape = slot.shape
    if slot.is_scalar:
        entry = _of_single(result)
        value = ops.to_float(entry.value) if isinstance(shape, Floats) or shape.dtype == "float" else entry.value
        yield FeatureInOps(value, entry.absent if shape.skippable else NEVER)
    elif not isinstance(shape, Floats):
        assert isinstance(result, Items)
        columns = result.values if isinstance(result.values, list) else [result.values]
        yield from (_of_items(replace(result, values=values)) for values in columns)
    elif shape.as_list:
        yield FeatureInOps(with_zeros(as_sparse(result), shape.width))
    elif slot.pair:
        block = as_sparse(result)
        absent = ops.count(block.columns) == 0
        yield from (FeatureInOps(spread(block.columns, part), absent) for part in (block.columns, block.values))
    elif not slot.scattered:
        yield _of_items(as_items(result))
    elif isinstance(result, list):
        yield from map(_of_single, result)
    else:
        block = as_sparse(result)
        values = with_zeros(block, shape.width)
        written = with_zeros(Hot(block.columns), shape.width)
        for column in range(shape.width):
            yield FeatureInOps(ops.item_at(values, values, column), ops.item_at(written, written, column) == 0, True)
