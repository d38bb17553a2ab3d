"""How one subject differs from another: in the raw columns first, and in the features second."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from beam_features.describing.description import describe_column
from beam_features.describing.drift import Difference, drift, worst_first
from beam_features.describing.summary import InputSummary
from beam_features.records.damage import MAX_RECORD_BYTES
from beam_features.report.drift import Comparison, RawFindings, compare, is_ignored, named
from beam_features.report.profile import Profile
from beam_features.report.subject import Subject

_FEWEST_ROWS = 10
"""Among fewer, chance explains almost any change. It is then not allowed for, since all would pass."""
_FEW_ROWS = 50
_NO_FEATURES = Comparison((), (), (), ())


@dataclass(frozen=True)
class SubjectComparison:
    rows: tuple[int, int]
    columns: list[Difference]
    """The raw columns, the worst first."""
    features: Comparison
    notes: Sequence[str]


def compare_subjects(
    before: Subject, after: Subject, ignore: Sequence[str] = (), max_record_bytes: int = MAX_RECORD_BYTES
) -> SubjectComparison:
    """Each period of `after` is held against all of `before`, and the worst counts."""
    before = _without_periods_of(before, after)
    profiles = {
        part.path: Profile.of(part.opened, part.path, max_record_bytes)
        for part in (*_periods(before)[-1].parts, *after.parts)
        if part.opened and not (before.is_raw or after.is_raw)
    }
    earlier = _history(before)
    each = [_compare_period(before, earlier, one, profiles, ignore) for one in _periods(after)]
    if len(each) > 1:
        each = list(map(_in_period, each, after.periods))
    features = _joined([one.features for one in each])
    notes = list(dict.fromkeys([*(note for one in each for note in one.notes), *features.notes]))
    rows = each[0].rows[0], sum(one.rows[1] for one in each)
    return SubjectComparison(rows, _worst(column for one in each for column in one.columns), features, notes)


def compare_periods(subject: Subject, ignore: Sequence[str] = ()) -> dict[str, list[Difference]]:
    """The raw columns of each period but the first, against those of the periods before it."""
    found = {}
    earlier = InputSummary()
    for period in subject.periods:
        if (summary := subject.only(period=period).summary) is None:
            continue
        if earlier.rows:
            found[period] = [one for one in drift(summary, earlier) if not is_ignored(one.column, ignore)]
        earlier.merge(summary.as_period())
    return found


def _compare_period(
    before: Subject, earlier: InputSummary | None, after: Subject, profiles: dict[str, Profile], ignore: Sequence[str]
) -> SubjectComparison:
    now = after.summary
    old = [profiles[part.path] for part in _periods(before)[-1].parts if part.path in profiles]
    new = [profiles[part.path] for part in after.parts if part.path in profiles]
    rows = (
        earlier.rows if earlier and earlier.columns else sum(profile.rows for profile in old),
        now.rows if now and now.columns else sum(profile.rows for profile in new),
    )
    notes = list(_notes(before, after, rows))
    drifts: list[Difference] = []
    if earlier is not None and now is not None:
        drifts = _of_columns(now, earlier, before, after, notes)
    columns = [one for one in drifts if not is_ignored(one.column, ignore)]
    features = _NO_FEATURES
    if old and new:
        is_untouched = all(manifest.rows.read is not None for one in (*old, *new) for manifest in one.manifests)
        compared = [one.column for one in drifts if one.distance is not None]
        moving = [one.column for one in drifts if one.moves]
        raw = RawFindings(compared, moving, suffices=bool(before.periods) and is_untouched)
        by_chance = min(rows) >= _FEWEST_ROWS
        features = _joined([compare(*pair, ignore, raw, by_chance=by_chance) for pair in _pairs(old, new)])
        features = replace(features, schema_changes=[*_split_changes(old, new), *features.schema_changes])
    has_features = bool(old and new) and any(profile.features for profile in (*old, *new))
    if not drifts and not (has_features and min(rows)):
        columns = [Difference("(everything)", None, _why_not_compared(before, after))]
    columns += _of_unreadable_lines(before, after, rows)
    return SubjectComparison(rows, columns, features, notes)


def _of_unreadable_lines(before: Subject, after: Subject, rows: tuple[int, int]) -> Iterator[Difference]:
    was = sum(part.unreadable_lines for part in before.parts)
    now = sum(part.unreadable_lines for part in after.parts)
    if now:
        rise = now / (now + rows[1]) - was / max(was + rows[0], 1)
        yield Difference("(unreadable lines)", max(rise, 0.0), f"{was:,} → {now:,} lines could not be read")


def _of_columns(
    now: InputSummary, earlier: InputSummary, before: Subject, after: Subject, notes: list[str]
) -> list[Difference]:
    found = drift(now, earlier)
    if before.is_raw != after.is_raw:
        read = (now if before.is_raw else earlier).columns
        if unread := [one.column for one in found if one.column not in read]:
            notes.append(f"The job did not read these columns of the raw files, so they are left out: {named(unread)}.")
        found = [one for one in found if one.column in read]
    if min(now.rows, earlier.rows) < _FEWEST_ROWS:
        found = [one if _is_settled(one, now, earlier) else _too_few(one) for one in found]
    return found


def _is_settled(found: Difference, now: InputSummary, earlier: InputSummary) -> bool:
    if found.distance is None or found.moves:
        return True
    old, new = (describe_column(found.column, one.columns[found.column]) for one in (earlier, now))
    return (old.top, old.missing) == (new.top, new.missing)


def _too_few(found: Difference) -> Difference:
    return replace(found, distance=None, sentence=f"too few rows to tell a change from chance: {found.sentence}")


def _notes(before: Subject, after: Subject, rows: tuple[int, int]) -> Iterator[str]:
    if _FEWEST_ROWS <= min(rows) < _FEW_ROWS:
        yield f"Among {min(rows)} rows, only a very large change can be told from chance."
    lacking = [one.path for one in (before, after) if one.summary is None]
    if lacking and not (before.is_raw or after.is_raw):
        where = "Neither has" if len(lacking) > 1 else f"{lacking[0]} has no"
        yield f"{where} statistics of the input, so only features are compared. `statistics: true` stores them."
    if lacking and before.periods:
        yield f"Features are held against the last earlier period alone, {before.periods[-1]}."


def _why_not_compared(before: Subject, after: Subject) -> str:
    if before.is_raw == after.is_raw:
        return "there are no rows, or no features, to compare"
    stored = after if before.is_raw else before
    return (
        f"{stored.path} describes no raw columns, so raw files cannot be held against it. Run its job with "
        "`statistics: true`, or compare its own raw files."
    )


def _without_periods_of(before: Subject, after: Subject) -> Subject:
    """A glob of all days covers the day that is held against them."""
    paths = {part.path for part in after.parts}
    periods = {part.period for part in before.parts if part.path in paths}
    others = [part for part in before.parts if part.period not in periods]
    return Subject(before.path, others) if others else before


def _periods(subject: Subject) -> list[Subject]:
    return [subject.only(period=period) for period in subject.periods] or [subject]


def _history(subject: Subject) -> InputSummary | None:
    """Several periods also show how much their columns move from one to the next."""
    if len(subject.periods) < 2 or subject.summary is None:
        return subject.summary
    return InputSummary.merged(one.summary.as_period() for one in _periods(subject) if one.summary)


def _pairs(old: Sequence[Profile], new: Sequence[Profile]) -> list[tuple[Profile, Profile]]:
    """Splits of the same name. A lone data set is held against the largest split."""
    if len(old) == 1 or len(new) == 1:
        return [(max(old, key=lambda one: one.rows), max(new, key=lambda one: one.rows))]
    by_split = {_split_of(one): one for one in old}
    return [(by_split[_split_of(one)], one) for one in new if _split_of(one) in by_split]


def _split_changes(old: Sequence[Profile], new: Sequence[Profile]) -> Iterator[Difference]:
    if len(old) > 1 and len(new) > 1:
        was, now = (set(map(_split_of, profiles)) for profiles in (old, new))
        yield from (
            Difference(f"(split {one})", None, "added" if one in now else "removed") for one in sorted(was ^ now)
        )


def _split_of(profile: Profile) -> str:
    return next((manifest.split for manifest in profile.manifests), None) or ""


def _in_period(found: SubjectComparison, period: str) -> SubjectComparison:
    def marked(differences: Sequence[Difference]) -> list[Difference]:
        return [replace(one, sentence=f"in {period}: {one.sentence}") for one in differences]

    features = found.features
    features = Comparison(
        marked(features.schema_changes), marked(features.refused), marked(features.drifts), features.notes
    )
    return replace(found, columns=marked(found.columns), features=features)


def _joined(comparisons: Sequence[Comparison]) -> Comparison:
    changes = _worst(one for comparison in comparisons for one in comparison.schema_changes)
    refused = _worst(one for comparison in comparisons for one in comparison.refused)
    failed = {one.column for one in (*changes, *refused)}
    drifts = _worst(one for comparison in comparisons for one in comparison.drifts if one.column not in failed)
    return Comparison(changes, refused, drifts, [note for comparison in comparisons for note in comparison.notes])


def _worst(differences: Iterable[Difference]) -> list[Difference]:
    """For each name, the one that is not compared or else the greatest. They come in that order."""
    worst: dict[str, Difference] = {}
    for one in worst_first(differences):
        worst.setdefault(one.column, one)
    return list(worst.values())
