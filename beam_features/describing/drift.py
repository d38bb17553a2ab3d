"""How far the raw columns of some rows have moved from those of earlier rows.

A distance is a share of the rows or values, from 0 to 1, that has moved beyond what chance and the movement between
the earlier periods explain. Each way in which a column may move has a function here, and the greatest counts.
"""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.describing.chance import Sizes, change, has_surely_fallen, rise, share_between_periods, sizes_of
from beam_features.describing.description import are_years, lengths_of, number_text, time_text
from beam_features.describing.moving import why_it_moves
from beam_features.describing.summary import ColumnSummary, InputSummary
from beam_features.offsets import Indices, Numbers, offsets_of
from beam_features.quoting import shown
from beam_features.summaries.frequent_labels import FrequentLabels, shown_label
from beam_features.summaries.number_profile import Figures
from beam_features.summaries.quantiles import Quantiles

_CLUSTER = 30
"""So many rows of a period may be worth only one, as the weather of a day's hours is.

That is assumed until several periods show otherwise, and as far as most columns of numbers move with the periods.
"""
_FEWEST_COLUMNS = 3
_FEW_PERIODS = 4
_EMPTIED = 0.1
_FAR_FACTOR = 3.0
_TAILS = np.array([0.01, 0.99])
_FAR_SECONDS = 10 * 365.25 * 86_400
_MOST_KNOWN = 1024
_SKETCH_ERROR = 0.05


@dataclass(frozen=True)
class Difference:
    """How a raw column differs from its earlier rows. A feature, as a column of the output, has one too."""

    column: str
    distance: float | None
    """From 0 to 1. None if the two cannot be compared."""
    sentence: str
    """What moved most, in the column's own units, or why it cannot be compared. It does not name the column."""
    moves: bool = False
    """Whether its values are meant to differ between periods, so that only their presence was compared."""

    def fails(self, threshold: float) -> bool:
        return self.distance is None or self.distance > threshold


def worst_first(differences: Iterable[Difference]) -> list[Difference]:
    """Those that cannot be compared come before all others."""
    return sorted(differences, key=lambda one: -math.inf if one.distance is None else -one.distance)


class _Move(NamedTuple):
    distance: float
    sentence: str


def drift(now: InputSummary, earlier: InputSummary) -> list[Difference]:
    """Each column of either, the worst first.

    `earlier` is one data set's summary, or the merge of the `as_period` of several.
    """
    found = []
    shared = [name for name in earlier.columns if name in now.columns]
    reasons = {name: why_it_moves(name, now.columns[name], earlier.columns[name]) for name in shared}
    steady = [earlier.columns[name] for name in shared if not reasons[name]]
    between = [_numbers_between_periods(column) for column in steady if column.numbers]
    in_table = statistics.median_low(between) if len(between) >= _FEWEST_COLUMNS else 0.0
    for name in earlier.columns | now.columns:
        new = now.columns.get(name)
        old = earlier.columns.get(name)
        if not (now.rows and earlier.rows):
            found.append(Difference(name, None, f"there are no {'earlier ' if now.rows else ''}rows"))
        elif new is None or old is None:
            found.append(Difference(name, None, "added" if new else "removed"))
        else:
            found.append(_column_drift(name, new, old, reasons[name], in_table))
    return worst_first(found)


def _column_drift(
    name: str, now: ColumnSummary, earlier: ColumnSummary, reason: str | None, in_table: float
) -> Difference:
    if not (now.rows and earlier.rows):
        return Difference(name, None, "there are no rows")
    if now.kind != earlier.kind and now.values and earlier.values:
        return Difference(name, None, f"was {earlier.kind}s, is {now.kind}s")
    if now.unreadable and earlier.unreadable and not (now.present or earlier.present):
        return Difference(name, None, "none of its values can be read as numbers, times or labels")
    moves: list[_Move] = []
    if not (now.values and earlier.values):
        pass
    elif now.numbers and earlier.numbers and now.kind == "time":
        moves += _of_times(now.numbers.figures, earlier.numbers.figures)
    elif reason:
        moves.append(_Move(0.0, f"only its gaps are compared, since {reason}"))
    elif now.numbers and earlier.numbers:
        moves += _of_numbers(now.numbers.figures, earlier.numbers.figures, _Samples(now, earlier, in_table))
    elif now.labels and earlier.labels:
        moves += _of_labels(now.labels, earlier.labels, _Samples(now, earlier, in_table))
    moves += _of_lengths(now, earlier)
    moves += _of_presence(now, earlier)
    worst = max(moves, key=lambda move: round(move.distance, 9))  # Of equal ones, the first says it best.
    return Difference(name, worst.distance, worst.sentence, moves=reason is not None)


class _Samples:
    """What the values of a column are worth as evidence. The items of one list count as one value."""

    def __init__(self, now: ColumnSummary, earlier: ColumnSummary, in_table: float) -> None:
        self._in_table = in_table
        self.earlier = earlier
        self.periods = [mark for mark in earlier.periods if mark.values]
        self._now = min(now.values, now.present)
        self._counts = [min(one.values, one.present) for one in self.periods] or [min(earlier.values, earlier.present)]
        self.independent = sizes_of(self._counts, self._now)

    def sizes(self, between: float, *, earlier_part: float = 1.0, now_part: float = 1.0, periods: int = 0) -> Sizes:
        """The sizes of all values, or of a part of them that only so many of the periods have."""
        most = whole = self.independent
        if self.periods:
            known = periods or len(self.periods)
            # A few periods may be alike by luck, so the other columns have a say, and the estimate gets a margin.
            between = max(between, self._in_table * min(_FEW_PERIODS / known, 1)) * (1 + _FEW_PERIODS / known)
            doubt = max(min(2 * self._in_table, 1), 1 / known**2)
            whole = sizes_of(self._counts, self._now, min(between, 1), 1 + _CLUSTER * doubt)
        return Sizes(min(whole.earlier, most.earlier * earlier_part), min(whole.now, most.now * now_part))

    def between(self, means: Sequence[float], variance: float) -> float:
        """From a figure for each period."""
        return share_between_periods(means, self._counts, variance) if self.periods else 0.0


def _of_presence(now: ColumnSummary, earlier: ColumnSummary) -> Iterator[_Move]:
    was = earlier.present / earlier.rows
    present = now.present / now.rows
    counts = [mark.rows for mark in earlier.periods] or [earlier.rows]
    shares = [mark.present / max(mark.rows, 1) for mark in earlier.periods] or [was]
    sizes = sizes_of(counts, now.rows, share_between_periods(shares, counts, was * (1 - was)))
    what = "missing or unreadable" if now.unreadable or earlier.unreadable else "missing"
    sentence = f"{what} in {percent(1 - was)} → {percent(1 - present)} of the rows"
    yield _Move(float(change(was, present, sizes)), sentence)
    if present < _EMPTIED * was and has_surely_fallen(was, present, sizes):
        yield _Move(1 - present / was, sentence)


def _of_lengths(now: ColumnSummary, earlier: ColumnSummary) -> Iterator[_Move]:
    if not (now.present and earlier.present and (now.lengths or earlier.lengths)):
        return
    old, new = (lengths_of(one) if one.lengths else Figures.of_repeated(1.0, one.present) for one in (earlier, now))
    sentence = f"mean length of the lists {number_text(old.moments.mean)} → {number_text(new.moments.mean)}"
    marks = [mark for mark in earlier.periods if mark.present]
    counts = [mark.present for mark in marks] or [earlier.present]
    means = [mark.values / mark.present for mark in marks] or [0.0]
    sizes = sizes_of(counts, now.present, share_between_periods(means, counts, old.moments.deviation**2))
    yield _Move(_shape_distance(new.points, old.points, sizes), sentence)
    if not now.values and has_surely_fallen(1 - old.zeros / earlier.present, 0.0, sizes):
        yield _Move(1.0, sentence)


def _of_times(now: Figures, earlier: Figures) -> Iterator[_Move]:
    """Times move on. Only a leap of years, as by a wrong unit or century, counts."""
    first, last = earlier.points.values[[0, -1]].tolist()
    spans = [" to ".join(map(time_text, one.points.values[[0, -1]].tolist())) for one in (earlier, now)]
    outside = _share_outside(now.points, first - _FAR_SECONDS, last + _FAR_SECONDS)
    yield _Move(float(rise(0.0, outside, Sizes(earlier.moments.count, now.moments.count))), " → ".join(spans))


def _of_numbers(now: Figures, earlier: Figures, samples: _Samples) -> Iterator[_Move]:
    was, infinite = (one.infinite / (one.infinite + one.moments.count) for one in (earlier, now))
    if now.moments.count and earlier.moments.count:
        yield from _of_finite_numbers(now, earlier, samples)
    sentence = f"infinite in {percent(was)} → {percent(infinite)} of the values"
    yield _Move(float(change(was, infinite, samples.independent)), sentence)


def _of_finite_numbers(now: Figures, earlier: Figures, samples: _Samples) -> Iterator[_Move]:
    """Zeros and the other values are compared apart, since a change of unit leaves the zeros as they are."""
    grouped = not are_years(earlier.points, whole=not earlier.fractional)

    def moved(old: float, new: float) -> str:
        return f"{number_text(old, grouped=grouped)} → {number_text(new, grouped=grouped)}"

    means = moved(earlier.moments.mean, now.moments.mean)
    medians = moved(float(earlier.points.quantile(0.5)), float(now.points.quantile(0.5)))
    sentence = f"mean {means}, median {medians}, deviation {moved(earlier.moments.deviation, now.moments.deviation)}"
    yield _Move(0.0, sentence)
    was, zeros = (one.zeros / one.moments.count for one in (earlier, now))
    old = earlier.points.without(0.0)
    new = now.points.without(0.0)
    periods = [mark for mark in samples.periods if mark.levels]
    if old.count and new.count:
        between = _numbers_between_periods(samples.earlier)
        sizes = samples.sizes(between, earlier_part=1 - was, now_part=1 - zeros, periods=len(periods))
        yield _Move(_shape_distance(new, old, sizes), sentence)
        sizes = Sizes(samples.independent.earlier * (1 - was), samples.independent.now * (1 - zeros))
        yield _Move(_far_distance(new, old, sizes, len(periods)), sentence)
    between = samples.between([mark.zeros / mark.values for mark in samples.periods], was * (1 - was))
    sizes = samples.sizes(between, periods=max(len(periods), 1))
    sentence = f"0 in {percent(was)} → {percent(zeros)} of the values, mean {means}"
    yield _Move(float(change(was, zeros, sizes)), sentence)
    if zeros == 1 and was < _EMPTIED and has_surely_fallen(1 - was, 0.0, samples.independent):
        yield _Move(1 - was, sentence)


def _numbers_between_periods(column: ColumnSummary) -> float:
    """It goes by the ranks of the numbers other than 0, which no single outlier sways."""
    periods = [mark for mark in column.periods if mark.levels]
    if len(periods) < 2 or column.numbers is None:
        return 0.0
    points = column.numbers.figures.points.without(0.0)
    if not points.count:
        return 0.0
    ranks = _midranks(points, np.array([mark.levels for mark in periods])).mean(axis=1)
    variance = float(1 - ((points.weights / points.count) ** 3).sum()) / 12
    return share_between_periods(ranks.tolist(), [mark.values - mark.zeros for mark in periods], variance)


def _shape_distance(now: Quantiles, earlier: Quantiles, sizes: Sizes) -> float:
    """The Kolmogorov-Smirnov distance, less what chance explains."""
    cuts = np.concatenate([now.values, earlier.values])
    return float(change(_shares_up_to(earlier, cuts), _shares_up_to(now, cuts), sizes).max())


def _far_distance(now: Quantiles, earlier: Quantiles, sizes: Sizes, periods: int) -> float:
    """The share of values that lie far beyond the earlier ones, or that are far smaller. No season takes them there."""
    low, high = earlier.quantile(_TAILS).tolist()
    lopsided = abs(high + low - 2 * float(earlier.quantile(0.5)))  # A long tail, as of rainfall, reaches further.
    reach = (high - low) * (0.25 + 8 / max(periods, 1)) + 2 * lopsided
    fences = [(low - reach, high + reach)] if reach else []
    # A temperature may come as near to 0 as it likes. Only numbers that keep their sign have a size to compare.
    if len(set(np.sign([low, high, *now.quantile(_TAILS)]))) == 1:
        factor = _FAR_FACTOR * (1 + 2 / max(periods, 1))
        fences.append((low / factor, high * factor) if low > 0 else (low * factor, high / factor))
    shares = [[_share_outside(one, *fence) for fence in fences] for one in (earlier, now)]
    return float(rise(shares[0], shares[1], sizes).max(initial=0))


def _shares_up_to(points: Quantiles, cuts: Numbers) -> Numbers:
    return np.asarray(offsets_of(points.weights)[points.values.searchsorted(cuts, "right")] / points.count)


def _share_outside(points: Quantiles, low: float, high: float) -> float:
    return float(points.weights[(points.values < low) | (points.values > high)].sum() / points.count)


def _midranks(points: Quantiles, values: Numbers) -> Numbers:
    return (_shares_up_to(points, values) + _shares_up_to(points, np.nextafter(values, -np.inf))) / 2


def _of_labels(now: FrequentLabels, earlier: FrequentLabels, samples: _Samples) -> Iterator[_Move]:
    old_labels, old_counts = earlier.ranked()
    labels = pc.unique(pa.concat_arrays([old_labels, now.ranked()[0]]))
    if len(labels):
        old = _counts_of(labels, earlier)
        new = _counts_of(labels, now)
        sizes = samples.sizes(_labels_between_periods(old_counts / earlier.count, samples))
        risen = rise((old + earlier.shortfall) / earlier.count, new / now.count, sizes)
        fallen = rise((new + now.shortfall) / now.count, old / earlier.count, Sizes(sizes.now, sizes.earlier))
        distances = np.maximum(risen, fallen)
        # A label that rose says more than one that made room for it.
        worst = np.lexsort((new / now.count - old / earlier.count, distances.round(3)))[-1]
        about = "about " if earlier.shortfall or now.shortfall else ""
        shares = f"{about}{percent(old[worst] / earlier.count)} → {percent(new[worst] / now.count)}"
        yield _Move(float(distances.max()), f"{shown(shown_label(labels[worst].as_py()))} is {shares} of the values")
    yield from _of_new_labels(now, earlier, samples)


def _labels_between_periods(shares: Numbers, samples: _Samples) -> float:
    """By how much likelier two labels are to be equal within a period than among all."""
    pairs = sum(mark.values * (mark.values - 1) for mark in samples.periods)
    among_all = float(shares @ shares)
    if len(samples.periods) < 2 or not pairs or among_all >= 1:
        return 0.0
    within = sum(mark.repeats for mark in samples.periods) / pairs
    return max(within - among_all, 0.0) / (1 - among_all)


def _of_new_labels(now: FrequentLabels, earlier: FrequentLabels, samples: _Samples) -> Iterator[_Move]:
    """A share of new labels is usual as far as earlier periods, or else earlier rows, had labels that no other had."""
    labels, counts = earlier.ranked()
    if now.shortfall:  # Each label that is looked up adds to the doubt.
        labels = labels[:_MOST_KNOWN]
        counts = counts[:_MOST_KNOWN]
    seen = samples.earlier.periods_by_label
    recurs = _counts_of(labels, seen) > 1 if seen and len(samples.periods) > 1 else counts > 1
    usual = 1 - counts[recurs].sum() / earlier.count
    new = max(1 - (_counts_of(labels, now).sum() + now.shortfall * len(labels)) / now.count, 0.0)
    what = "new or were rare" if earlier.shortfall or len(labels) < earlier.distinct else "new"
    sentence = f"{percent(new)} of the values are {what}, where {percent(usual)} is usual"
    if new:
        listed, counts = now.ranked()
        firsts = np.flatnonzero(pc.invert(pc.is_in(listed, labels)))[:2]
        examples = [f"{shown(shown_label(listed[at].as_py()))} ({percent(counts[at] / now.count)})" for at in firsts]
        sentence += f": {', '.join(examples)}" if examples else ""
    yield _Move(float(rise(usual, new, samples.independent)), sentence)
    if earlier.shortfall:
        yield _of_unlisted_labels(now, earlier, samples)


def _of_unlisted_labels(now: FrequentLabels, earlier: FrequentLabels, samples: _Samples) -> _Move:
    """Where labels are too many to list, the number of distinct ones in both shows how many are new."""
    both = now.sketch.merge(earlier.sketch).estimate
    new = (both * (1 - _SKETCH_ERROR) - earlier.sketch.estimate) / now.distinct
    if len(samples.periods) > 1:
        first = samples.periods[0]
        fresh = max(earlier.distinct - first.distinct, 0) / max(earlier.count - first.values, 1)
        usual = fresh * now.count / now.distinct
    else:  # Only labels that repeat a lot are sure to come back.
        usual = 10 * earlier.distinct / earlier.count * max(now.count / earlier.count, 1)
    sentence = f"about {percent(min(new, 1.0))} of its {now.distinct:,} distinct labels are new"
    return _Move(min(max(new - usual, 0.0), 1.0), sentence)


def _counts_of(labels: pa.Array, among: FrequentLabels) -> Numbers:
    listed, counts = among.ranked()
    places: Indices = pc.index_in(labels, listed).fill_null(len(listed)).to_numpy()
    return np.append(counts, 0.0)[places]


def percent(share: float) -> str:
    """It says 0% and 100% only where they are so."""
    text = f"{100 * share:.1f}".removesuffix(".0")
    if 0 < share < 1 and text in ("0", "100"):
        return "<0.1%" if text == "0" else ">99.9%"
    return f"{text}%"
