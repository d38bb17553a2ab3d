"""Laying blocks out as the feature columns of Examples."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

import numpy as np

from beam_features.errors import UsageError
from beam_features.offsets import Indices, offsets_of, owners
from beam_features.plan.keys import NamedBlock, check_distinct, example_keys, normalize, told_apart
from beam_features.plan.naming import Naming
from beam_features.records.columns import FeatureColumn, FeatureKind, Keys
from beam_features.records.feature_types import FeatureType, SparsePair
from beam_features.records.merging import Collision, merge_columns
from beam_features.transformers.block import Block, Floats, Typed, column_indices_of, row_offsets_of

_KINDS = {"int64": FeatureKind.INT64, "float": FeatureKind.FLOAT, "bytes": FeatureKind.BYTES}


class Slot:
    """Where one block goes."""

    def __init__(self, output: NamedBlock, keys: Sequence[str], naming: Naming) -> None:
        self.name = output.name
        self.spec = output.spec
        self.shape = output.shape
        self.keys = Keys.of(keys)
        shape = self.shape
        self.kind = _KINDS[shape.dtype] if isinstance(shape, Typed) else FeatureKind.FLOAT
        self.is_scalar = not shape.is_list if isinstance(shape, Typed) else shape.columns is None and not shape.sparse
        self._dense_width = shape.width if isinstance(shape, Floats) and shape.as_list else None
        has_columns = isinstance(shape, Floats) and not (self.is_scalar or shape.as_list)
        self.scattered = naming.layout == "flat" and has_columns
        self.pair: tuple[Keys, Keys] | None = None
        if isinstance(shape, Floats) and shape.sparse and has_columns and not self.scattered:
            self.pair = Keys.of(keys[:1]), Keys.of(keys[1:])
        self._dtype = np.dtype(np.int64 if self.kind is FeatureKind.INT64 else np.float64)
        self._normalized = naming.normalize_names

    def columns(self, block: Block) -> tuple[FeatureColumn, ...]:
        if self._dense_width is not None:
            block = _with_zeros(block, self._dense_width)
        values = block.values
        if getattr(values, "dtype", None) != (None if self.kind is FeatureKind.BYTES else self._dtype):
            values = self._coerced(values)
        if self.is_scalar:
            return (FeatureColumn(self.keys, self.kind, values, None, block.offsets),)
        if self.scattered:
            return (FeatureColumn(self.keys, self.kind, values, None, block.offsets, column_indices_of(block)),)
        offsets = row_offsets_of(block)
        row_offsets = None
        present = offsets[1:] != offsets[:-1] if block.present is None else block.present
        if np.count_nonzero(present) < len(present):
            offsets = offsets[np.append(present, True)]
            row_offsets = offsets_of(present)
        if isinstance(self.shape, Typed) and self.shape.suffixes:
            width = len(self.shape.suffixes)
            return tuple(
                FeatureColumn(Keys.of([name]), self.kind, values[first::width].copy(), offsets // width, row_offsets)
                for first, name in enumerate(self.keys.names)
            )
        if (lengths := block.row_lengths) is not None:
            values_key, lengths_key = (Keys.of([name]) for name in self.keys.names)
            length_offsets = row_offsets_of(lengths)[np.append(present, True)]
            return (
                FeatureColumn(values_key, self.kind, values, offsets, row_offsets),
                FeatureColumn(lengths_key, FeatureKind.INT64, lengths.values, length_offsets, row_offsets),
            )
        if self.pair is None:
            return (FeatureColumn(self.keys, self.kind, values, offsets, row_offsets),)
        return (
            FeatureColumn(self.pair[0], FeatureKind.INT64, column_indices_of(block), offsets, row_offsets),
            FeatureColumn(self.pair[1], self.kind, values, offsets, row_offsets),
        )

    def _coerced(self, values: object) -> object:
        if isinstance(values, np.ndarray) and self.kind is FeatureKind.FLOAT:
            return values.astype(np.float64)
        raise UsageError(
            f'"{self.name}": apply did not give the {self.kind.name.lower()} values that describe promised.'
        )

    def types(self) -> Iterator[FeatureType]:
        shape = self.shape
        names = self.keys.names
        if isinstance(shape, Typed) and shape.is_nested:
            yield FeatureType(names[0], self.kind, None, True, shape.skippable, row_lengths=names[1])
            yield FeatureType(names[1], FeatureKind.INT64, None, True, shape.skippable)
        elif isinstance(shape, Typed) and shape.axes:
            yield FeatureType(names[0], self.kind, math.prod(shape.axes), True, shape.skippable, axes=shape.axes)
        elif isinstance(shape, Typed):
            yield from (FeatureType(name, self.kind, None, shape.is_list, shape.skippable, shape.ids) for name in names)
        elif self.is_scalar or self.scattered:
            yield from (FeatureType(name, self.kind, skippable=shape.skippable or shape.sparse) for name in names)
        elif self.pair is None:
            skippable = (shape.skippable and not shape.as_list) or not shape.width
            yield FeatureType(names[0], self.kind, shape.width, True, skippable)
        else:
            plain = normalize(self.name) if self._normalized else self.name
            pair = SparsePair(plain if names[0] == f"{plain}_indices" else names[0], names[0], names[1], shape.width)
            yield FeatureType(names[0], FeatureKind.INT64, is_list=True, ids=range(shape.width), sparse=pair)
            yield FeatureType(names[1], self.kind, is_list=True, sparse=pair)


def _with_zeros(block: Block, width: int) -> Block:
    matrix = np.zeros((len(block), width))
    matrix[owners(row_offsets_of(block)), column_indices_of(block)] = block.values
    return Block.dense(matrix)


class KeyLayout:
    """The keys of a fitted spec's Examples, and the way from its blocks to them."""

    def __init__(
        self,
        outputs: Sequence[NamedBlock],
        specs: int,
        naming: Naming,
        suffixed: tuple[str, ...] | None,
        *,
        may_share_keys: bool = False,
    ) -> None:
        if not may_share_keys:
            check_distinct(outputs, naming.layout)
        self.specs = specs
        self.rule = naming.on_collision
        names = [output.raw_names(naming.layout) for output in outputs]
        self.suffixed: tuple[str, ...] = ()
        if naming.normalize_names:
            every = [name for group in names for name in group]
            self.suffixed = told_apart(every, {}) if suffixed is None else suffixed
            keys = example_keys(every, self.suffixed, may_share=may_share_keys)
            names = [[keys[name] for name in group] for group in names]
        self.slots = [Slot(output, group, naming) for output, group in zip(outputs, names, strict=True)]
        uses = Counter(name for group in names for name in group)
        self.names = list(uses)
        shared = {name for name, count in uses.items() if count > 1}
        self.colliding = [not shared.isdisjoint(group) for group in names]
        """By slot: whether it shares a key with another."""
        counted = self.slots if shared else []  # There may be millions of keys, and most plans share none.
        uses_in_spec = Counter((name, slot.spec) for slot in counted for name in slot.keys.names)
        self.repeated = {name for (name, _), count in uses_in_spec.items() if count < uses[name]}
        """The keys that several specs have."""
        self._overwrites = any(count > 1 for count in uses_in_spec.values())
        """Whether one spec has a key twice, as Featran's settings allow."""

    @cached_property
    def types(self) -> list[FeatureType]:
        """The types of the merged features, in order. Raises if one name has two kinds."""
        merged: dict[str, FeatureType] = {}
        for slot in self.slots:
            for new in slot.types():
                rule = self.rule if new.name in self.repeated else "last"
                merged[new.name] = merged[new.name].merge(new, rule) if new.name in merged else new
        return list(merged.values())

    def columns_of_spec(self, blocks: Sequence[Block], rows: int, spec: int) -> list[FeatureColumn]:
        if self._overwrites:
            apart, colliding = self._divided(blocks, rows, [spec])
            return apart + [column for some in colliding.values() for column in some]
        pairs = zip(self.slots, blocks, strict=True)
        return [column for slot, block in pairs if slot.spec == spec for column in slot.columns(block)]

    def merged_columns(self, blocks: Sequence[Block], rows: int, as_if: Collision | None = None) -> list[FeatureColumn]:
        """The columns of all specs, with no key twice in a row. `as_if` tries another rule, and logs nothing."""
        if not any(self.colliding):
            return [column for slot, block in zip(self.slots, blocks, strict=True) for column in slot.columns(block)]
        keys, _ = self._shared_keys
        apart, colliding = self._divided(blocks, rows, range(self.specs))
        rule = as_if or self.rule
        return apart + [merge_columns(some, keys, rows, rule, quiet=bool(as_if)) for some in colliding.values()]

    def _divided(
        self, blocks: Sequence[Block], rows: int, specs: Container[int]
    ) -> tuple[list[FeatureColumn], dict[FeatureKind, list[FeatureColumn]]]:
        """The columns whose keys are their own, and the others by kind. No spec has a key twice in a row."""
        keys, ids = self._shared_keys
        apart: list[FeatureColumn] = []
        by_spec: dict[tuple[int, FeatureKind], list[FeatureColumn]] = defaultdict(list)
        for slot, block, slot_ids in zip(self.slots, blocks, ids, strict=True):
            for first, column in enumerate(slot.columns(block) if slot.spec in specs else ()):
                if slot_ids is None:
                    apart.append(column)
                else:
                    key_ids = slot_ids[first:][column.entry_keys()]
                    by_spec[slot.spec, column.kind].append(column._replace(key_ids=key_ids))
        colliding: dict[FeatureKind, list[FeatureColumn]] = defaultdict(list)
        for (_, kind), columns in by_spec.items():
            # As in Featran, the later column of a spec wins.
            colliding[kind] += [merge_columns(columns, keys, rows, "last", quiet=True)] if self._overwrites else columns
        return apart, colliding

    @cached_property
    def _shared_keys(self) -> tuple[Keys, list[Indices | None]]:
        """One table of keys for the slots that collide, and where each slot's keys lie in it."""
        number = {feature.name: position for position, feature in enumerate(self.types)}
        return Keys.of(number), [
            np.array([number[name] for name in slot.keys.names], np.int64) if collides else None
            for slot, collides in zip(self.slots, self.colliding, strict=True)
        ]
