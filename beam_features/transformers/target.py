"""The mean target of each label, without a row's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_features import ops
from beam_features.errors import InputError, require
from beam_features.kinds import LABEL, NUMBER, Converted, Kind, Notation, Raw
from beam_features.kinds.contract import Adapted
from beam_features.kinds.labels import labels_like
from beam_features.kinds.notation import PLAIN
from beam_features.kinds.raw import nulls_of
from beam_features.offsets import Indices, Numbers
from beam_features.ops import Nullable, Value
from beam_features.plain import PackedFloats, Tokens, fields_from_plain, from_plain, to_plain
from beam_features.summaries.distinct_rows import DistinctRows
from beam_features.summaries.folded_targets import FoldedTargets
from beam_features.summaries.keyed_moments import KeyedMoments, MomentCells, MomentTable
from beam_features.transformers.block import Block, Floats
from beam_features.transformers.contract import MANDATORY, ROW_HASH, RowHash, Transformer
from beam_features.transformers.label_ids import LabelIds, reject_unseen

_DISTINCT_ENOUGH = 0.95
_MOST_IN_DIGITS = 10_000


@dataclass(frozen=True)
class _StoredMeans:
    labels: Tokens
    means: tuple[NDArray[np.float64] | PackedFloats, ...]
    """By target, then as the rows of `encodings`."""
    targets_seen: bool


@dataclass(frozen=True)
class TargetMeans(LabelIds):
    encodings: NDArray[np.float64]
    """By row: the labels, missing, unseen. Then by the fold that is left out, and last with none. Then by target."""
    targets_seen: bool
    by_place: bool = False
    """Whether a row's place decides its fold, and not its values."""

    def __post_init__(self) -> None:
        require(self.encodings.ndim == 3 and len(self.encodings) == len(self) + 2, "the means do not match the labels.")

    def __to_plain__(self) -> object:
        """Only the run that fits needs the folds."""
        by_target = self.encodings[:, -1].T
        means = tuple(map(PackedFloats.of, by_target) if len(self) > _MOST_IN_DIGITS else by_target)
        return to_plain(_StoredMeans(self.labels, means, self.targets_seen))

    @classmethod
    def __from_plain__(cls, plain: object) -> "TargetMeans":
        if isinstance(plain, dict) and "encodings" in plain:  # Version 1 stores the fields as they are.
            return cls(**fields_from_plain(cls, plain))
        stored = from_plain(_StoredMeans, plain)
        means = [one.values() if isinstance(one, PackedFloats) else one for one in stored.means]
        shapes = {one.shape for one in means}
        require(shapes == {(len(stored.labels) + 2,)}, "the means do not match the labels.")
        return cls(stored.labels, np.stack(means, axis=1)[:, None], stored.targets_seen)


@dataclass(frozen=True)
class TargetEncoder(Transformer[TargetMeans]):
    """Give the mean target of a label's rows, drawn towards the mean of all rows, as scikit-learn does.

    The run that fits gives each fitted row the mean of the other folds, so that its own target does not leak.
    A row's fold is a hash of its values but the targets. Where those repeat in over 5% of the rows, it is a hash of the
    row's place in the input, so that a label's rows reach every fold. Later runs and `transform` use all folds and
    need no target. A missing value is a label like any other. An unseen one gives the mean of all rows, and is a
    rejection. A row without a target takes no part in the fit.

    >>> spec = FeatureSpec().optional("city", TargetEncoder(target="sold", smooth=2))
    >>> fitted = spec.fit([{"city": city, "sold": sold} for city, sold in zip("aabb", (1, 1, 0, 0))])
    >>> fitted.transform([{"city": "a"}, {"city": "b"}, {"city": "new"}]).to_pydict()
    {'city': [0.75, 0.25, 0.5]}
    """

    target: str | Sequence[str] = MANDATORY
    """A column of numbers or truth values. A list of columns gives a feature `NAME_COLUMN` for each."""
    classes: Sequence[str | int] | None = None
    """For one target that holds labels: give the share of each of these, as `NAME_CLASS`."""
    smooth: float | Literal["auto"] = "auto"
    """How many rows the mean of all rows counts for. `"auto"` is scikit-learn's empirical Bayes estimate."""
    folds: int = 5
    """How many folds the fitted rows fall into."""

    takes = LABEL

    def validate(self) -> None:
        require(self._targets and all(self._targets), "target must name a column.", option="target")
        require(
            self.classes is None or (self.classes and len(self._targets) == 1),
            "classes needs one target, and a class.",
            option="classes",
        )
        require(
            len(set(self._suffixes)) == len(self._suffixes),
            "target and classes must not repeat a name.",
            option="classes" if self.classes else "target",
        )
        require(
            self.smooth == "auto" or 0 <= self.smooth < np.inf,
            "smooth must be finite and not negative.",
            option="smooth",
        )
        require(2 <= self.folds <= 100, "folds must be from 2 to 100.", option="folds")

    @property
    def _targets(self) -> Sequence[str]:
        return [self.target] if isinstance(self.target, str) else self.target

    @property
    def _suffixes(self) -> Sequence[str]:
        return list(map(str, self.classes or self._targets))

    def other_columns(self, fitting: bool) -> Sequence[tuple[str | RowHash, Kind]]:
        kind = labels_like(self.classes) if self.classes else _FiniteNumber()
        return [(ROW_HASH, NUMBER), *((name, kind) for name in self._targets)] if fitting else ()

    def summarize(self, column: pa.Array, hashes: NDArray[np.uint64], *targets: Any) -> FoldedTargets:
        if self.classes:
            ids, _ = LabelIds(LABEL.read(list(self.classes)).values).find(targets[0])
            matrix = np.where(nulls_of(targets[0])[:, None], np.nan, ids[:, None] == np.arange(len(self.classes)))
        else:
            matrix = np.stack(targets, axis=1)
        by_values, by_place = (KeyedMoments.of(column, matrix, self._fold_of(one), self.folds) for one in hashes.T)
        return FoldedTargets(by_values, by_place, DistinctRows.of(hashes[:, 0]))

    def finish(self, folded: FoldedTargets) -> TargetMeans:
        by_place = folded.rows.distinct < _DISTINCT_ENOUGH * folded.rows.count
        labels, cells = folded.by_values.cells_by_label()
        shape = len(labels) + 2, len(self._suffixes)
        cells, folds = self._without_folds(cells)
        whole = cells.table(*shape)
        if by_place:
            cells, folds = self._without_folds(folded.by_place.cells_by_label()[1])
        for name, count in zip(self._targets, whole.counts.sum(axis=0).tolist(), strict=False):
            if not count:
                raise InputError(f'no fitted row has a value in "{name}", so there is no mean target.', option="target")
        means = whole.overall().means
        encodings = np.empty((shape[0], self.folds + 1, shape[1]))
        encodings[:, -1] = self._smoothed(whole, means)
        for fold in range(self.folds):
            encodings[:, fold] = self._smoothed(cells.take(folds != fold).table(*shape), means)
        return TargetMeans(labels, encodings, not self.classes or bool(means.all()), by_place)

    def concern(self, state: TargetMeans) -> str | None:
        return None if state.targets_seen else f"one of the classes is in no fitted row's {self._targets[0]}."

    def describe(self, state: TargetMeans) -> Floats:
        return Floats(None if isinstance(self.target, str) and not self.classes else self._suffixes, skippable=False)

    def apply(self, column: pa.Array, state: TargetMeans, hashes: NDArray[np.uint64] | None = None, *_: Any) -> Block:
        ids, unseen = state.find(column, missing_id=len(state))  # An id of -1 picks the last row.
        deciding = None if hashes is None else hashes[:, int(state.by_place)]
        left_out = -1 if deciding is None else np.where(deciding == 0, -1, self._fold_of(deciding))
        encoded = state.encodings[ids, left_out]
        return reject_unseen(Block(encoded.ravel()) if encoded.shape[1] == 1 else Block.dense(encoded), column, unseen)

    def ops(self, column: Nullable, state: TargetMeans) -> Value | list[Value]:
        ids = state.ids_of(column, missing_id=len(state))
        means = [ops.take(encodings, ids) for encodings in state.encodings[:, -1].T]
        return means[0] if self.describe(state).columns is None else means

    def _fold_of(self, hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
        return (hashes % np.uint64(self.folds)).astype(np.int64)  # Splits go by the upper bits.

    def _without_folds(self, cells: MomentCells) -> tuple[MomentCells, Indices]:
        """The cells in a table with one column for each target, and the fold that each came from."""
        width = len(self._suffixes)
        row_and_fold, target = np.divmod(cells.places, width)
        row, fold = np.divmod(row_and_fold, self.folds)
        return cells.at(row * width + target), fold

    def _smoothed(self, table: MomentTable, fallback: Numbers) -> Numbers:
        overall = table.overall()
        prior = np.where(overall.counts > 0, overall.means, fallback)
        with np.errstate(all="ignore"):
            smooth = np.square(table.deviations / overall.deviations) if self.smooth == "auto" else self.smooth
            trust = np.nan_to_num(table.counts / (table.counts + smooth))
        return np.asarray(trust * table.means + (1 - trust) * prior)


class _FiniteNumber(Adapted):
    """As `NUMBER`, but infinity fails its row."""

    base = NUMBER

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        values, missing, failures = NUMBER.read(raw, notation)
        infinite = np.isinf(values)
        spoiled = dict.fromkeys(np.flatnonzero(infinite).tolist(), "the target is infinite, which would spoil the fit")
        return Converted(np.where(infinite, np.nan, values), missing | infinite, failures | spoiled)
