"""The cards of the features as they were written. A sparse block, such as a one-hot, is one card."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from beam_features.records.columns import FeatureKind
from beam_features.report.feature import FeatureProfile
from beam_features.report.page.accounts import share_among
from beam_features.report.page.charts import Tallied, histogram, top_values
from beam_features.report.page.columns import HIDDEN
from beam_features.report.page.content import Card, Chart, FigureTables, Showing
from beam_features.report.page.lineage import Derivation, derivations
from beam_features.report.page.wording import counted, in_full, percent, rounded
from beam_features.report.profile import Profile
from beam_features.summaries.quantiles import Quantiles

_FEW_NUMBERS = 2
_POINTS_OF_BIN = 16
_MOST_NUMBERED = 60
_MOST_OF_BIN = 16


@dataclass(frozen=True)
class FeatureSide:
    colour: int
    name: str
    profile: Profile

    @cached_property
    def derivations(self) -> list[Derivation]:
        plans = self.profile.recipes.plans.items()
        return [one for where, stored in plans for one in derivations(stored, where, self.profile.features)]

    @cached_property
    def sparse_blocks(self) -> dict[str, Derivation]:
        return {one.name: one for one in self.derivations if one.placed.is_sparse}


class WrittenFeature(NamedTuple):
    card: Card
    keys: Sequence[str]
    derivation: Derivation | None
    """None where no settings tell how it was made."""
    feature: FeatureProfile | None
    """The first side's profile. None for a sparse block."""


def written_features(sides: Sequence[FeatureSide], showing: Showing) -> Iterator[WrittenFeature]:
    """All that the first side has, and then what only a later one has."""
    done: set[str] = set()
    for at, side in enumerate(sides):
        for derivation in side.derivations:
            was_drawn = any(derivation.name in earlier.sparse_blocks for earlier in sides[:at])
            if not (was_drawn or done.issuperset(derivation.placed.names)):
                yield from _of_derivation(derivation, sides[at:], showing)
            done.update(derivation.placed.names)
        for key, feature in side.profile.features.items():
            if key not in done:
                yield WrittenFeature(_feature_card(key, key, None, sides[at:], showing), [key], None, feature)
        done.update(side.profile.features)


def _of_derivation(derivation: Derivation, sides: Sequence[FeatureSide], showing: Showing) -> Iterator[WrittenFeature]:
    placed = derivation.placed
    features = sides[0].profile.features
    if placed.is_sparse:
        yield WrittenFeature(_sparse_card(derivation, sides, showing), list(placed.names), derivation, None)
        return
    is_numbered = placed.slot is not None and placed.labels is None
    of_calendar = any(step.transformer == "DateParts" for step in derivation.steps[-1:])
    for number, (key, name) in enumerate(placed.names.items(), 1):
        is_plain = showing.values or is_numbered or of_calendar or name == derivation.name
        if key in features:
            shown = name if is_plain else f"{derivation.name} ({number})"
            card = _feature_card(key, shown, derivation, sides, showing, names_key=is_plain)
            yield WrittenFeature(card, [key], derivation, features[key])


def _feature_card(
    key: str,
    name: str,
    derivation: Derivation | None,
    sides: Sequence[FeatureSide],
    showing: Showing,
    *,
    names_key: bool = True,
) -> Card:
    first = sides[0].profile.features[key]
    having = [(side, one) for side in sides if (one := side.profile.features.get(key)) and one.kind is first.kind]
    features = {side.colour: feature for side, feature in having}
    figures = FigureTables.of({(side.colour, side.name): _figures(feature) for side, feature in having})
    has_labels = first.kind is FeatureKind.BYTES or first.knows_labels
    missing = _missing_share(sides[0].profile, derivation)
    gaps = round(missing * first.rows) if missing and first.presence == 1 and not has_labels else 0
    remarks = [f"Its figures include {counted(gaps, 'row')} whose input is missing."] if gaps else []
    charts = []
    if has_labels and not showing.values:
        remarks.append(HIDDEN)
    elif has_labels or _has_few_numbers(features):
        charts = _top_values(features, showing)
    else:
        charts = _histogram(features, derivation, sides)
    kinds = [derivation.title(show_values=showing.values)] if derivation else []
    kinds += [first.type, *([f"key {key}"] if key != name and names_key else [])]
    absent = 1 - first.presence if first.rows else 0.0
    return Card(name, " · ".join(kinds), figures, charts, remarks, missing=absent if missing is None else missing)


def _missing_share(profile: Profile, derivation: Derivation | None) -> float | None:
    return share_among(profile.manifests, derivation.name, "missing") if derivation else None


def _has_few_numbers(features: Mapping[int, FeatureProfile]) -> bool:
    return all(one.counts_are_whole and len(one.counts) <= _FEW_NUMBERS for one in features.values())


def _top_values(features: Mapping[int, FeatureProfile], showing: Showing) -> list[Chart]:
    tallies = {}
    for colour, feature in features.items():
        counts: dict[str, int] = {}
        for label, count in _labelled_counts(feature):
            counts[label] = counts.get(label, 0) + count
        tallies[colour] = Tallied(counts, feature.common.tot_num_values)
    estimated = any(one.has_estimated_counts for one in features.values())
    chart = top_values("Most frequent values", tallies, showing.most_values, estimated=estimated)
    return [chart] if chart.labels else []


def _labelled_counts(feature: FeatureProfile) -> Iterator[tuple[str, int]]:
    """The ids of a large vocabulary are counted several to a bin."""
    yield from ((feature.label_of(value), count) for value, count in feature.counts.items())
    for low, high, count in zip(*feature.distribution, strict=True) if feature.distribution else ():
        if low < high:
            ids = range(int(low), int(high) + 1)
            named = ", ".join(feature.label_of(number) for number in ids[:_MOST_OF_BIN])
            yield f"(one of {len(ids):,}) {named}{', …' * (len(ids) > _MOST_OF_BIN)}", int(count)


def _histogram(
    features: Mapping[int, FeatureProfile], derivation: Derivation | None, sides: Sequence[FeatureSide]
) -> list[Chart]:
    profiles = {side.colour: side.profile for side in sides}
    gaps = {colour: _gaps_at_zero(one, derivation, profiles[colour]) for colour, one in features.items()}
    points = {colour: _points(feature, gaps[colour]) for colour, feature in features.items()}
    if not any(one.count for one in points.values()):
        return []
    title = (
        "Share of the values, without the gaps, which are written as 0" if any(gaps.values()) else "Share of the values"
    )
    return [histogram(title, points, estimated=not all(one.counts_are_whole for one in features.values()))]


def _gaps_at_zero(feature: FeatureProfile, derivation: Derivation | None, profile: Profile) -> int:
    """A scaler gives 0 for a missing value, which would look like a peak."""
    fills = derivation and derivation.steps and all(step.default is None for step in derivation.steps)
    if not fills or feature.presence < 1 or feature.length != 1 or feature.is_id:
        return 0
    gaps = round((_missing_share(profile, derivation) or 0) * feature.rows)
    return gaps if gaps <= feature.stats.num_stats.num_zeros and feature.kind is FeatureKind.FLOAT else 0


def _points(feature: FeatureProfile, gaps: int = 0) -> Quantiles:
    """Points that stand for its bins. Those of a wide bin are spread evenly over it."""
    if feature.distribution is None:
        return Quantiles()
    low, high, counts = feature.distribution
    counts = counts - gaps * ((low <= 0) & (high >= 0))
    parts = 1 if feature.counts_are_whole else _POINTS_OF_BIN
    values = (low[:, None] + (high - low)[:, None] * (np.arange(parts) + 0.5) / parts).ravel()
    weights = np.diff(counts[:, None] * np.arange(parts + 1) // parts).ravel()
    if feature.kind is FeatureKind.INT64:
        values = values.round()
    elif feature.counts_are_whole:
        values = values.astype(np.float32).astype(str).astype(np.float64)  # So that 0.1 is 0.1 again.
    distinct, places = np.unique(values[weights > 0], return_inverse=True)
    return Quantiles(distinct, np.bincount(places, weights[weights > 0]))


def _figures(feature: FeatureProfile) -> tuple[dict[str, str], dict[str, str]]:
    common = feature.common
    counts = {"written in": percent(feature.presence)}
    spread = {}
    if feature.kind is FeatureKind.BYTES:
        counts["distinct"] = "≈ " * feature.has_estimated_counts + f"{feature.stats.string_stats.unique:,}"
        counts["mean bytes"] = rounded(feature.stats.string_stats.avg_length)
    elif feature.distribution:
        stats = feature.stats.num_stats
        if not feature.is_id:
            counts["mean"] = rounded(stats.mean, stats.std_dev)
            counts["deviation"] = rounded(stats.std_dev)
        elif feature.counts_are_whole:
            counts["distinct"] = f"{len(feature.counts):,}"
        spread = {"min": in_full(stats.min, 5), "max": in_full(stats.max, 5)}
    if feature.length != 1:
        spread |= {"shortest": f"{common.min_num_values:,}", "mean length": rounded(common.avg_num_values)}
        spread["longest"] = f"{common.max_num_values:,}"
    return counts, spread


def _sparse_card(derivation: Derivation, sides: Sequence[FeatureSide], showing: Showing) -> Card:
    own = {side.colour: side.sparse_blocks.get(derivation.name) for side in sides} | {sides[0].colour: derivation}
    tallies = {side.colour: _column_counts(one, side.profile) for side in sides if (one := own[side.colour])}
    figures: dict[tuple[int | None, str], list[dict[str, str]]] = {}
    for side in (side for side in sides if side.colour in tallies):
        counts, total = tallies[side.colour]
        used = f"{len(counts):,}" if sum(counts.values()) == total else f"over {len(counts):,}"
        per_row = rounded(total / max(side.profile.rows, 1))
        figures[side.colour, side.name] = [{"columns in use": used, "set per row": per_row}]
    are_numbered = all(one.placed.labels is None for one in own.values() if one)
    charts = []
    if any(tallied.counts for tallied in tallies.values()):
        if are_numbered and derivation.placed.width <= _MOST_NUMBERED:
            points = {colour: _numbered(tallied.counts) for colour, tallied in tallies.items()}
            charts = [histogram("Share of each column", points)]
        elif are_numbered or showing.values:
            charts = [top_values("Most frequent columns", tallies, showing.most_values)]
    is_hidden = not (are_numbered or showing.values)
    kind = f"{derivation.title(show_values=showing.values)} · sparse, {counted(derivation.placed.width, 'column')}"
    return Card(
        derivation.name,
        kind,
        FigureTables.of(figures),
        charts,
        [HIDDEN] * is_hidden,
        missing=_missing_share(sides[0].profile, derivation) or 0.0,
        keys=[] if is_hidden else list(derivation.placed.names)[: showing.most_values],
    )


def _column_counts(derivation: Derivation, profile: Profile) -> Tallied:
    """How many rows have each column of a sparse block."""
    placed = derivation.placed
    features = [profile.features.get(key) for key in placed.names]
    if placed.is_pair:
        indices = features[0]
        counts = {int(index): count for index, count in indices.counts.items()} if indices else {}
        total = indices.common.tot_num_values if indices else 0
    else:
        counts = {index: one.common.num_non_missing for index, one in enumerate(features) if one}
        total = sum(counts.values())
    labels = placed.labels
    return Tallied({labels[index] if labels else str(index): n for index, n in counts.items() if n}, total)


def _numbered(counts: Mapping[str, int]) -> Quantiles:
    return Quantiles(list(map(int, counts)), list(counts.values()))
