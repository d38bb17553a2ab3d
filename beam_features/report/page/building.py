"""Puts a page together: a card for each raw column with its features, what needs attention, and the accounts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from beam_features.report.page import drifting, findings
from beam_features.report.page.accounts import accounts_of, by_size, counts_of, kept_rows, manifests_of, name_of
from beam_features.report.page.bad_rows import bad_row_groups
from beam_features.report.page.columns import ColumnSide, column_card, column_of
from beam_features.report.page.content import BadRowGroup, Card, Finding, Page, Severity, Showing
from beam_features.report.page.features import FeatureSide, WrittenFeature, written_features
from beam_features.report.page.lineage import Derivation
from beam_features.report.page.trends import column_trends
from beam_features.report.page.wording import counted, listed
from beam_features.report.profile import Profile
from beam_features.report.subject import Subject, SubjectPart, period_names

_COLOURS = 4
_VALUES_IN_ALL = 100_000
_MOST_VALUES = 5000
_FEWEST_VALUES = 100


def page_of(
    subject: Subject, against: Subject | None, *, threshold: float, show_values: bool, max_record_bytes: int
) -> Page:
    return _Builder(subject, against, threshold, show_values, max_record_bytes).page()


class _Builder:
    def __init__(
        self, subject: Subject, against: Subject | None, threshold: float, show_values: bool, max_record_bytes: int
    ) -> None:
        self._subject = subject
        self._against = against
        self._described = _described(subject)
        self._sides = _sides(self._described, against and _described(against))
        self._feature_sides = [
            FeatureSide(colour, name, Profile.of(part.opened, part.path, max_record_bytes))
            for colour, name, side in _sides(subject, against)
            if colour is not None and (part := _newest_part(side)).opened
        ]
        self._names = _column_names([side.subject for side in self._sides])
        cards = len(self._names) or sum(len(side.profile.features) for side in self._feature_sides[:1])
        most = max(_FEWEST_VALUES, min(_MOST_VALUES, _VALUES_IN_ALL // max(cards, 1)))
        self._showing = Showing(show_values, threshold, most)
        self._written = list(written_features(self._feature_sides, self._showing))
        self._drifts = drifting.drifts_of(subject if against else self._described, against, max_record_bytes)
        self._loose = {side.profile.path: side.profile.rows for side in self._feature_sides}
        self._counts = counts_of(subject.parts, self._loose)

    def page(self) -> Page:
        cards = [*map(self._column_card, self._names), *map(self._card_of_feature, self._unplaced)]
        places = {card.name: at for at, card in reversed(list(enumerate(cards)))}
        found = [replace(one, card=places.get(one.subject)) for one in dict.fromkeys(self._findings())]
        sizes = {"column": len(self._names), "feature": len(self._written)}
        shown = {"column": len(self._names), "feature": len(self._unplaced)}
        totals = {"rows": kept_rows(self._counts), "periods": len(self._subject.periods)}
        totals |= {"splits": len(self._subject.splits)} | {f"{noun}s": size for noun, size in sizes.items()}
        totals |= {title: self._counts.get(title) or 0 for title in ("set aside", "filtered", "bad lines")}
        warnings = dict.fromkeys(text for manifest in manifests_of(self._subject.parts) for text in manifest.warnings)
        return Page(
            title=self._subject.path,
            against=self._against.path if self._against else None,
            totals=[(title, f"{count:,}") for title, count in totals.items() if count or title == "rows"],
            notes=list(self._notes()),
            findings=sorted(found, key=lambda finding: (finding.level, -finding.weight)),
            warnings=list(warnings) if self._showing.values else [],
            heading="Columns" if self._names or not self._written else "Features",
            counted=listed([counted(size, noun) for noun, size in shown.items() if size]) or "0 columns",
            sides=[side.name for side in _sides(self._subject, self._against) if side.colour is not None],
            periods=self._subject.periods,
            cards=cards,
            features=[self._card_of_feature(one) for one in self._placed],
            accounts=accounts_of(self._subject, self._against, self._loose),
            bad_rows=[replace(group, card=places.get(group.column)) for group in self._bad_rows],
        )

    def _columns_of(self, written: WrittenFeature) -> list[str]:
        """Those of its raw columns that have a card."""
        return [name for name in (written.derivation.columns if written.derivation else ()) if name in self._named]

    @cached_property
    def _named(self) -> set[str]:
        return set(self._names)

    @cached_property
    def _placed(self) -> list[WrittenFeature]:
        return [one for one in self._written if self._columns_of(one)]

    @cached_property
    def _unplaced(self) -> list[WrittenFeature]:
        return [one for one in self._written if not self._columns_of(one)]

    @cached_property
    def _made_from(self) -> dict[str, list[int]]:
        """By column: positions among the features that are placed."""
        made = defaultdict(list)
        for at, written in enumerate(self._placed):
            for name in self._columns_of(written):
                made[name].append(at)
        return made

    @cached_property
    def _periods(self) -> list[Subject]:
        return [self._described.only(period=period) for period in self._subject.periods]

    @cached_property
    def _bad_rows(self) -> list[BadRowGroup]:
        plans = [plan for side in self._feature_sides for plan in side.profile.recipes.plans.values()]
        uses = [use for side in self._feature_sides for use in side.derivations]
        known = {*self._names, *(name for use in uses for name in (use.name, *use.columns, ", ".join(use.columns)))}
        return bad_row_groups(self._subject.parts, known if plans else None, show_values=self._showing.values)

    def _column_card(self, name: str) -> Card:
        trends = []
        column = column_of(self._described, name)
        if column and self._described.summary and self._periods:
            periods = [one.summary.columns.get(name) if one.summary else None for one in self._periods]
            whole = self._described.summary.columns[name]
            trends = column_trends(column, whole, periods, show_values=self._showing.values)
        drift = drifting.greatest_drift(list(self._drifts.columns.get(name, {}).values()))
        card = column_card(name, self._sides, self._showing)
        return replace(card, trends=trends, features=self._made_from[name], drift=drift)

    def _card_of_feature(self, written: WrittenFeature) -> Card:
        differences = list(filter(None, map(self._drifts.features.get, written.keys)))
        return replace(written.card, drift=drifting.greatest_drift(differences))

    def _findings(self) -> Iterator[Finding]:
        rows = kept_rows(self._counts)
        if not rows:
            yield Finding(Severity.PROBLEM, 3, "(rows)", "There are no rows.")
        subjects = [side.subject for side in self._sides]
        for name in self._names:
            if column := column_of(self._described, name):
                uses = filter(None, (self._placed[at].derivation for at in self._made_from[name]))
                yield from findings.of_column(column, list(uses), show_values=self._showing.values)
            yield from drifting.of_column(name, self._drifts.columns.get(name, {}), subjects, self._showing)
        yield from self._findings_of_features()
        yield from self._drift_without_card()
        read = rows + (self._counts.get("set aside") or 0) + (self._counts.get("bad lines") or 0)
        yield from findings.of_bad_rows(self._bad_rows, read, is_raw=self._subject.is_raw)
        by_period = {period: self._subject.only(period=period).parts for period in self._subject.periods}
        yield from findings.of_periods({name: kept_rows(counts_of(parts, {})) for name, parts in by_period.items()})

    def _findings_of_features(self) -> Iterator[Finding]:
        """They go under the name of the raw column, where there is one."""
        previous: Derivation | None = None
        show_values = self._showing.values
        for written in self._written:
            columns = self._columns_of(written)
            name = columns[0] if columns else written.card.name
            use = written.derivation
            of_columns = (one for column in columns for one in self._drifts.columns.get(column, {}).values())
            has_drifted = any(one.fails(self._showing.threshold) for one in of_columns)
            rows = self._feature_sides[0].profile.rows if use is None or use is not previous else 0
            found = findings.of_feature(written, rows, is_alone=not columns, show_values=show_values)
            yield from (replace(one, subject=name) for one in found)
            if use and use is not previous:
                yield from findings.of_fit(name, use, self._subject, has_drifted=has_drifted, show_values=show_values)
            previous = use
            if not has_drifted:
                yield from self._drift_of_feature(written, name, columns)

    def _drift_of_feature(self, written: WrittenFeature, name: str, columns: Sequence[str]) -> Iterator[Finding]:
        threshold = self._showing.threshold
        failed = [one for one in map(self._drifts.features.get, written.keys) if one and one.fails(threshold)]
        if not failed:
            return
        worst = max(failed, key=lambda one: one.distance or 0)
        feature = written.feature
        quotes = self._showing.values or bool(feature and feature.distribution and not feature.is_id)
        part = written.card.name
        if self._showing.values and written.derivation and not written.derivation.placed.is_pair:
            part = written.derivation.placed.names[worst.column]
        where = f" in the feature {part}" if part != name else " in its feature" if columns else ""
        yield drifting.finding(name, worst, where, quotes=quotes)

    def _drift_without_card(self) -> Iterator[Finding]:
        """Such as a split that is gone."""
        keys = {key for written in self._written for key in written.keys}
        found = [one for key, one in self._drifts.features.items() if key not in keys]
        found += [one for name, by in self._drifts.columns.items() if name not in self._named for one in by.values()]
        for one in found:
            if one.fails(self._showing.threshold):
                is_named = self._showing.values or one.column.startswith("(")
                yield drifting.finding(one.column if is_named else "(a feature)", one, quotes=self._showing.values)

    def _notes(self) -> Iterator[str]:
        subject = self._subject
        lacking = [name_of(part) for part in subject.parts if part.summary is None]
        why = "A job stores them with statistics: true. Earlier releases did not."
        if not self._described.parts:
            yield f"This data set has no raw statistics, so the page describes its features as written. {why}"
        elif lacking:
            yield f"There are no raw statistics of {listed(lacking)}, so the columns' figures leave that out. {why}"
        if subject.periods and self._described.parts:
            yield f"The columns' figures cover all periods, from {subject.periods[0]} to {subject.periods[-1]}."
        if self._described.parts and not self._names and kept_rows(self._counts):
            yield "The job reads its rows only through functions of the whole record, so no raw column is known."
        for side in _sides(subject, self._against):
            if side.colour is not None and len(side.subject.parts) > 1 and not side.subject.is_raw:
                whose = f" for {side.name}" if self._against else ""
                yield f"The features' figures{whose} are those of {name_of(_newest_part(side.subject))}."
        yield from self._drifts.notes
        if self._showing.values:
            yield from dict.fromkeys(f"Guessed: {guess}" for part in subject.parts for guess in part.guesses)
        else:
            yield "Labels, examples and the run's warnings are left out of this page."


def _described(subject: Subject) -> Subject:
    """The parts that have raw statistics."""
    parts = [part for part in subject.parts if part.summary is not None]
    return subject if len(parts) == len(subject.parts) else Subject(subject.path, parts)


def _column_names(subjects: Sequence[Subject]) -> list[str]:
    """Where raw files stand beside a data set, only the columns that its job read."""
    described = [subject for subject in subjects if subject.summary] if subjects[0].summary else []
    of_jobs = [subject for subject in described if not subject.is_raw]
    summaries = filter(None, (subject.summary for subject in of_jobs or described))
    return list(dict.fromkeys(name for summary in summaries for name in summary.columns))


def _draws_splits(subject: Subject) -> bool:
    return not subject.periods and 1 < len(subject.splits) <= _COLOURS


def _sides(subject: Subject, against: Subject | None) -> list[ColumnSide]:
    if against:
        names = period_names([subject.path, against.path])
        return [ColumnSide(colour, names[one.path] or one.path, one) for colour, one in enumerate([subject, against])]
    if not _draws_splits(subject):
        return [ColumnSide(0, subject.path, subject)]
    parts = enumerate(by_size(subject.parts))
    return [
        ColumnSide(None, "all", subject),
        *(ColumnSide(at, name_of(one), Subject(subject.path, [one])) for at, one in parts),
    ]


def _newest_part(subject: Subject) -> SubjectPart:
    """The statistics of features do not merge, and periods are fitted apart. So a side shows those of one part."""
    return by_size(subject.only(period=subject.parts[-1].period).parts)[0]
