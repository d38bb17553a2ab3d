"""How the features of one data set differ from those of another."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from beam_features.describing.chance import NO_CHANCE, Sizes, change, rise
from beam_features.describing.description import number_text
from beam_features.describing.drift import Difference, worst_first
from beam_features.records.columns import FeatureKind
from beam_features.report.feature import FeatureProfile
from beam_features.report.fits import FeatureFit, fits_of
from beam_features.report.profile import Profile
from beam_features.statistics.distribution import Distribution

THRESHOLD = 0.1
_SAME_SETTINGS = "Run both with the same --settings."
_MOST_NAMED = 5


@dataclass(frozen=True)
class Comparison:
    schema_changes: Sequence[Difference]
    refused: Sequence[Difference]
    """Ids that mean different things in the two, and numbers on scales that cannot be undone."""
    drifts: Sequence[Difference]
    """The greatest first."""
    notes: Sequence[str]

    @property
    def differences(self) -> list[Difference]:
        return [*self.schema_changes, *self.refused, *self.drifts]


@dataclass(frozen=True)
class RawFindings:
    """What comparing the raw columns has settled."""

    compared: Collection[str] = ()
    moving: Collection[str] = ()
    """Those of them whose values are meant to differ, such as dates."""
    suffices: bool = False
    """Whether their features need no drift of their own, which would know less of what is usual."""


def compare(
    before: Profile,
    after: Profile,
    ignore: Sequence[str] = (),
    raw: RawFindings = RawFindings(),
    *,
    by_chance: bool = True,
) -> Comparison:
    """`ignore` holds names of features or of their raw columns, or patterns as in a shell.

    `by_chance`: a drift leaves out what chance explains.
    """
    changes = []
    refused = []
    drifts = []
    left_to_raw = []
    old_fits = fits_of(before)
    new_fits = fits_of(after)
    for name in before.features | after.features:
        old = before.features.get(name)
        new = after.features.get(name)
        fit = new_fits.get(name) or old_fits.get(name)
        if any(is_ignored(one, ignore) for one in (name, *((fit.derivation.name, *fit.columns) if fit else ()))):
            continue
        if (changed := _schema_change(old, new)) or old is None or new is None:
            changes.append(Difference(name, None, changed or ""))
            continue
        pair = _Pair(old, new, old_fits.get(name), new_fits.get(name), by_chance)
        is_covered = pair.is_covered_by(raw.compared)
        if is_covered and pair.is_scaled_apart:
            left_to_raw.append(fit.derivation.name if fit else name)
        elif _ids_differ(old, new, before, after):
            refused.append(Difference(name, None, f"its ids stand for different values in the two. {_SAME_SETTINGS}"))
        elif pair.is_scaled_apart and pair.undone is None and old.distribution and new.distribution:
            problem = "each has its own fit, which cannot be undone. Run both with statistics, or the same --settings."
            refused.append(Difference(name, None, problem))
        elif not (is_covered and raw.suffices):
            moves = fit is not None and (fit.is_part_of_date or any(one in raw.moving for one in fit.columns))
            distance, detail = max(pair.distances(moves=moves), key=lambda found: round(found[0], 6))
            drifts.append(Difference(name, round(distance, 6), detail))
    notes = []
    if bool(before.recipes.all) != bool(after.recipes.all):
        notes.append("Only one of the two has settings, so nothing shows that their ids stand for the same values.")
    if left_to_raw:
        notes.append(f"Each has its own fit, so only the raw columns are compared for: {named(left_to_raw)}.")
    return Comparison(changes, refused, worst_first(drifts), notes)


def is_ignored(name: str, ignore: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in ignore)


def named(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _MOST_NAMED:,} more" if len(distinct) > _MOST_NAMED else ""
    return ", ".join(distinct[:_MOST_NAMED]) + more


def _schema_change(old: FeatureProfile | None, new: FeatureProfile | None) -> str | None:
    if old is None or new is None:
        return "added" if new else "removed"
    shapes_known = all(feature.declared is not None or feature.presence for feature in (old, new))
    is_reshaped = old.declared is not None and new.declared is not None and old.axes != new.axes
    if old.kind != new.kind or (shapes_known and old.length != new.length) or is_reshaped:
        return f"was {old.type}, is {new.type}"
    return None


def _ids_differ(old: FeatureProfile, new: FeatureProfile, before: Profile, after: Profile) -> bool:
    if not ((old.is_id or new.is_id) and before.recipes.all and after.recipes.all):
        return False
    # The indices of a cross belong to no one transformer, so there all must agree.
    is_cross = not (old.recipes or new.recipes)
    ours = before.recipes.all if is_cross else old.recipes
    theirs = after.recipes.all if is_cross else new.recipes
    return len(ours) != len(theirs) or not all(a.numbers_like(b) for a, b in zip(ours, theirs, strict=True))


@dataclass(frozen=True)
class _Pair:
    """One feature in both data sets."""

    old: FeatureProfile
    new: FeatureProfile
    old_fit: FeatureFit | None
    new_fit: FeatureFit | None
    by_chance: bool

    @property
    def is_scaled_apart(self) -> bool:
        return bool(self.old_fit and self.new_fit and not self.new_fit.has_scale_of(self.old_fit))

    def is_covered_by(self, columns: Collection[str]) -> bool:
        """Whether both make it from these raw columns, in the same way."""
        fit = self.new_fit
        if fit is None or self.old_fit is None or fit.hides_columns or not fit.has_steps_of(self.old_fit):
            return False
        return fit.columns == self.old_fit.columns and all(column in columns for column in fit.columns)

    @property
    def undone(self) -> tuple[Distribution, Distribution] | None:
        """The numbers of both as they were before they were scaled."""
        if not (self.old_fit and self.new_fit and self.old.distribution and self.new.distribution):
            return None
        old = self.old_fit.undone(self.old.distribution)
        new = self.new_fit.undone(self.new.distribution)
        return (old, new) if old and new and self.new_fit.has_scale_of(self.old_fit, own_steps=False) else None

    def distances(self, *, moves: bool) -> Iterator[tuple[float, str]]:
        """Each way in which the two may differ, with its size. Of equal ones, the first says it best."""
        old = self.old
        new = self.new
        rows = Sizes(old.rows, new.rows) if self.by_chance else NO_CHANCE
        moved = float(change(old.presence, new.presence, rows))
        yield moved, f"present in {old.presence:.1%} → {new.presence:.1%} of the rows" if moved else "no change"
        # Values count as far as rows have them, or each rare column of a sparse block would drift by chance.
        weight = min(old.presence, new.presence)
        sizes = Sizes(rows.earlier * old.presence, rows.now * new.presence)
        if bool(old.common.tot_num_values) != bool(new.common.tot_num_values):
            yield float(rise(0.0, 1.0, sizes)) * weight, "all its lists are empty in one of the two"
        elif old.common.tot_num_values and not moves:
            yield from ((distance * weight, detail) for distance, detail in self._of_values(sizes))

    def _of_values(self, sizes: Sizes) -> Iterator[tuple[float, str]]:
        old = self.old
        new = self.new
        was = old.not_finite / old.common.tot_num_values
        now = new.not_finite / new.common.tot_num_values
        yield float(change(was, now, sizes)), f"NaN or infinite in {was:.1%} → {now:.1%} of the values"
        if old.is_id or new.is_id or old.kind is FeatureKind.BYTES:
            yield from _label_distances(old, new, sizes)
        if undone := self.undone:
            means = (np.average((one.low + one.high) / 2, weights=one.counts) for one in undone)
            yield _distance(*undone, sizes), f"mean about {' → '.join(map(_rounded, means))}, before scaling"
        elif old.distribution and new.distribution:
            a = old.stats.num_stats
            b = new.stats.num_stats
            figures = map(number_text, (a.mean, b.mean, a.std_dev, b.std_dev))
            detail = "its ids have other shares" if new.is_id else "mean {} → {}, deviation {} → {}".format(*figures)
            yield _distance(old.distribution, new.distribution, sizes), detail


def _rounded(number: float) -> str:
    return number_text(float(f"{number:.3g}"))


def _distance(old: Distribution, new: Distribution, sizes: Sizes) -> float:
    """The Kolmogorov-Smirnov distance, less what chance explains. Of wide bins it is the least that they allow."""
    ahead = rise(*new.shares_beside(old), sizes)
    behind = rise(*old.shares_beside(new), Sizes(sizes.now, sizes.earlier))
    return float(max(ahead.max(), behind.max()))


def _label_distances(old: FeatureProfile, new: FeatureProfile, sizes: Sizes) -> Iterator[tuple[float, str]]:
    shares = ((value, old.share_of(value), new.share_of(value)) for value in old.counts | new.counts)
    if known := [(value, was, now) for value, was, now in shares if was is not None and now is not None]:
        value, was, now = max(known, key=lambda found: (round(abs(found[1] - found[2]), 9), found[2] - found[1]))
        label = (new if value in new.counts else old).label_of(value)
        yield float(change(was, now, sizes)), f'"{label}": {was:.1%} → {now:.1%}'
    for one, other, what, order in ((new, old, "new", sizes), (old, new, "gone", Sizes(sizes.now, sizes.earlier))):
        if other.counts_are_whole:
            # A value that occurs once may be a key or free text, which is new in every data set.
            only = sum(count for value, count in one.counts.items() if count > 1 and value not in other.counts)
            share = only / one.common.tot_num_values
            yield float(rise(0.0, share, order)), f"{share:.1%} of the values are {what}"
