"""The moments of targets by label and fold, for both ways of dealing rows to folds."""

from dataclasses import dataclass
from functools import reduce

from beam_features.plain import from_plain
from beam_features.summaries.distinct_rows import DistinctRows
from beam_features.summaries.keyed_moments import KeyedMoments, joined_moments, partitioned_moments
from beam_features.summaries.partitioning import joined, partitioned
from beam_features.summaries.summary import Summary


@dataclass(frozen=True)
class FoldedTargets(Summary):
    """A row's fold goes by its values or by its place. Only all rows show which is right, so both are kept."""

    by_values: KeyedMoments
    by_place: KeyedMoments
    rows: DistinctRows

    def merge(self, other: "FoldedTargets") -> "FoldedTargets":
        by_values = self.by_values.merge(other.by_values)
        return FoldedTargets(by_values, self.by_place.merge(other.by_place), self.rows.merge(other.rows))

    @property
    def nbytes(self) -> int:
        return self.by_values.nbytes + self.by_place.nbytes

    @classmethod
    def __from_plain__(cls, plain: dict[str, object]) -> "FoldedTargets":
        if "by_place" not in plain:  # Version 1 has one way. It serves for both, since its rows get no folds again.
            plain = {"by_values": plain, "by_place": plain, "rows": {}}
        by_values, by_place = (from_plain(KeyedMoments, plain[way]) for way in ("by_values", "by_place"))
        return cls(by_values, by_place, from_plain(DistinctRows, plain["rows"]))


@partitioned.register
def _partitioned_targets(summary: FoldedTargets, count: int) -> dict[int, FoldedTargets]:
    by_place = partitioned_moments(summary.by_place, count)
    parts: dict[int, FoldedTargets] = {}
    for part, by_values in partitioned_moments(summary.by_values, count).items():
        parts[part] = FoldedTargets(by_values, by_place[part], DistinctRows() if parts else summary.rows)
    return parts


@joined.register
def _joined_targets(first: FoldedTargets, *others: FoldedTargets) -> FoldedTargets:
    parts = (first, *others)
    by_values = joined_moments(*(part.by_values for part in parts))
    by_place = joined_moments(*(part.by_place for part in parts))
    return FoldedTargets(by_values, by_place, reduce(DistinctRows.merge, (part.rows for part in parts)))
