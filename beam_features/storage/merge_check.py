"""Telling from the records whether a user's steps merged the groups by another rule than serving will use.

A merged Example does not say how it was made, and the steps may also drop, repeat or edit rows. So each extracted row
is hashed as each rule would merge it, and each written record is hashed. A save is refused if another rule accounts for
the written hashes, and the extractor's does not.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_features.batch.fingerprints import hashes_of, mixed
from beam_features.engine.features import Features
from beam_features.errors import UsageError
from beam_features.offsets import Hashes, owners
from beam_features.plan.keys import normalize
from beam_features.plan.layout import KeyLayout
from beam_features.plan.nodes import StepNode
from beam_features.plan.plan import Plan
from beam_features.quoting import shown_briefly
from beam_features.records.columns import FeatureColumn, FeatureKind, Keys
from beam_features.records.merging import Collision

_RULES: tuple[Collision, ...] = ("first", "last", "concat")
_SERVED = len(_RULES)
_WRITTEN = _SERVED + 1
"""The sources of hashes are numbered: each rule, then these two."""
_SAMPLED = 4096


def may_repeat_names(plan: Plan) -> bool:
    """Known before the fit, since each key starts with the name of its transformer."""
    starts = [
        {normalize(node.feature) if isinstance(node, StepNode) else "cross" for node in map(plan.nodes.get, outputs)}
        for _, outputs in plan.specs
    ]
    pairs = (pair for one, other in combinations(starts, 2) for pair in product(one, other))
    return any(one.startswith(other) or other.startswith(one) for one, other in pairs)


class _Sample(NamedTuple):
    """The smallest hashes are kept, so whichever source gave a kept hash is known to have given it."""

    hashes: Hashes
    sources: NDArray[np.uint8]
    """For each hash, a bit for each source that gave it."""
    sums: Hashes
    """The sum of each source's hashes. These find a single row that differs, where no row was dropped."""

    @classmethod
    def of(cls, source: int, hashes: Hashes) -> "_Sample":
        sums = np.zeros(_WRITTEN + 1, np.uint64)
        sums[source] = hashes.sum()
        return cls.joined([cls(hashes, np.full(len(hashes), 1 << source, np.uint8), sums)])

    @classmethod
    def joined(cls, parts: Sequence["_Sample"]) -> "_Sample":
        hashes, positions = np.unique(np.concatenate([part.hashes for part in parts]), return_inverse=True)
        sources = np.zeros(len(hashes), np.uint8)
        np.bitwise_or.at(sources, positions, np.concatenate([part.sources for part in parts]))
        return cls(hashes[:_SAMPLED], sources[:_SAMPLED], np.sum([part.sums for part in parts], axis=0))

    def points_to(self, rule: int) -> bool:
        if self.sums[_WRITTEN] == self.sums[rule] != self.sums[_SERVED]:
            return True
        written = self.sources[self.sources & (1 << _WRITTEN) > 0]
        return bool((written & (1 << rule)).all() and not (written & (1 << _SERVED)).all())


@dataclass(frozen=True)
class MergeEvidence:
    samples: Sequence[_Sample]
    """One of the repeated features, which survive edits to the others, and one of whole rows, to tell rows apart."""

    @classmethod
    def of_extracted(cls, features: Features) -> "MergeEvidence":
        layout = features.layout
        rows = len(features)
        hashes = [_row_hashes(layout.merged_columns(features.blocks, rows, rule), rows, layout) for rule in _RULES]
        if layout.rule == "error":
            first, _, joined = hashes
            hashes.append(np.where(first == joined, first, ~first))  # A row with a collision is never served.
        else:
            hashes.append(hashes[_RULES.index(layout.rule)])
        return cls.joined(cls([_Sample.of(source, some) for some in found]) for source, found in enumerate(hashes))

    @classmethod
    def of_written(cls, columns: Sequence[FeatureColumn], rows: int, layout: KeyLayout) -> "MergeEvidence":
        return cls([_Sample.of(_WRITTEN, some) for some in _row_hashes(columns, rows, layout)])

    @classmethod
    def joined(cls, parts: Iterable["MergeEvidence"]) -> "MergeEvidence":
        return cls(list(map(_Sample.joined, zip(*(part.samples for part in parts), strict=True))))

    def check(self, layout: KeyLayout) -> None:
        for number, rule in enumerate(_RULES):
            if any(sample.points_to(number) for sample in self.samples):
                raise UsageError(
                    f'The steps before this save merged {shown_briefly(sorted(layout.repeated))} as "{rule}" does, '
                    f'but the extractor\'s on_collision is "{layout.rule}", so serving would give other values. '
                    f'Give on_collision="{rule}" to ExtractFeatures, or leave the merging to the save.',
                    option="on_collision",
                )


def _row_hashes(columns: Iterable[FeatureColumn], rows: int, layout: KeyLayout) -> Hashes:
    """Two for each row: of its repeated features, and of all those that the layout declares."""
    sums = np.zeros((2, rows), np.uint64)
    for column in columns:
        keys = _key_hashes(column.keys)[column.entry_keys()]
        entries = mixed(_entry_hashes(column) ^ keys)
        for total, wanted in zip(sums, _hashed_keys(layout), strict=True):
            np.add.at(total, column.entry_rows(), entries * np.isin(keys, wanted))
    return mixed(sums)


def _entry_hashes(column: FeatureColumn) -> Hashes:
    if column.kind is FeatureKind.BYTES:
        values = hashes_of(column.values)
    elif column.kind is FeatureKind.FLOAT:
        with np.errstate(over="ignore"):
            values = column.values.astype(np.float32).view(np.uint32).astype(np.uint64)
    else:
        values = column.values.astype(np.uint64)
    offsets = column.entry_offsets()
    owner = owners(offsets)
    places = np.arange(offsets[0], offsets[-1])
    hashes = np.zeros(column.entries, np.uint64)
    np.add.at(hashes, owner, mixed(values[places] ^ mixed((places - offsets[owner] + 1).astype(np.uint64))))
    return hashes


@lru_cache(maxsize=1)
def _hashed_keys(layout: KeyLayout) -> tuple[Hashes, Hashes]:
    return _key_hashes(Keys.of(layout.repeated)), _key_hashes(Keys.of(layout.names))


def _key_hashes(keys: Keys) -> Hashes:
    return hashes_of(pa.array(keys.names, pa.binary()))
