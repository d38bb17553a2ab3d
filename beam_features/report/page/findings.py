"""What needs attention in one column or one feature, in plain words."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from beam_features.describing.description import ColumnDescription
from beam_features.quoting import shown
from beam_features.report.page.accounts import manifests_of, name_of, share_among
from beam_features.report.page.columns import label_counts
from beam_features.report.page.content import BadRowGroup, Finding, Severity
from beam_features.report.page.features import WrittenFeature
from beam_features.report.page.lineage import Derivation
from beam_features.report.page.wording import counted, listed, percent
from beam_features.report.subject import Subject, SubjectPart
from beam_features.transformers.spellings import groups_of_spellings

_NEARLY_ALL = 0.9
_MOST = 0.5
_MANY = 0.1
_SOME = 0.01
_CONSTANT = "A model can learn nothing from it."
_JOIN = "To join them, read the column through an expression such as lower(trim(…))."


def of_column(column: ColumnDescription, uses: Sequence[Derivation], *, show_values: bool) -> Iterator[Finding]:
    name = column.name
    if column.rows:
        yield from _mostly_missing(name, column.missing, column.rows)
    is_constant = column.distinct == 1 and column.present > 1 and not (column.infinite or column.lengths)
    if is_constant and column.missing_share < _MOST:
        value = (column.top[0].value if column.numbers else shown(column.top[0].value)) if column.top else None
        which = f"is {value}" if value and show_values else "is the same"
        yield Finding(Severity.CHECK, 1 - column.missing_share, name, f"Constant: every value {which}.", _CONSTANT)
    if column.infinite:
        text = f"{column.infinite:,} of its {counted(column.values, 'value')} {_are(column.infinite)} infinite."
        yield Finding(Severity.PROBLEM, column.infinite / column.values, name, text)
    if column.unreadable:
        text = f"{counted(column.unreadable, 'cell')} cannot be read as a {column.kind}."
        yield _by_share(column.unreadable / column.rows, _SOME, name, text, "A job would stop, or set the rows aside.")
    if column.spellings:
        rarer = sum(entry.rows for group in column.spellings for entry in group[1:])
        groups = [[f"{shown(value)} ({rows:,})" for value, rows in group] for group in column.spellings]
        is_cleaned = bool(uses) and not any(use.reads_cells for use in uses)
        yield _spellings(name, groups, rarer / column.values, show_values=show_values, is_cleaned=is_cleaned)


def of_feature(written: WrittenFeature, rows: int, *, is_alone: bool, show_values: bool) -> Iterator[Finding]:
    """`is_alone`: nothing is known of its raw column, so the feature must speak for it."""
    name = written.card.name
    feature = written.feature
    if feature and feature.not_finite:
        text = f"{feature.not_finite:,} of the values of the feature {_are(feature.not_finite)} NaN or infinite."
        yield Finding(Severity.PROBLEM, feature.not_finite / feature.common.tot_num_values, name, text)
    if not (is_alone and rows):
        return
    has_one_value = feature is not None and len(feature.counts) == 1 and feature.counts_are_whole
    # Without settings, a column of a one-hot block is known only by its one value.
    if written.derivation or not has_one_value:
        yield from _mostly_missing(name, round(written.card.missing * rows), rows)
    if feature and has_one_value and rows > 1 and feature.presence == 1 and feature.length and not feature.not_finite:
        yield Finding(Severity.CHECK, 1, name, "Constant: every row has the same value.", _CONSTANT)
    if written.derivation and (known := written.derivation.known):
        groups = [list(map(shown, known.labels.take(group).to_pylist())) for group in groups_of_spellings(known.labels)]
        if groups:
            yield _spellings(name, groups, 0, show_values=show_values, is_cleaned=False)


def of_fit(name: str, use: Derivation, subject: Subject, *, has_drifted: bool, show_values: bool) -> Iterator[Finding]:
    """How the rows differ from those that a transformer was fitted on, in the part where they differ most."""
    if not use.steps:
        return
    unseen, part = _greatest_share(subject, use.name, "unseen")
    left_out = max(step.unseen_share for step in use.steps)
    if part and unseen:
        examples = _unseen_labels(use, Subject(subject.path, [part])) if show_values else []
        text = f"{percent(unseen)} of the values{_within(part)} are unseen"
        text += f", such as {listed(examples[:3])}." if examples else "."
        advice = "The fit did not meet them."
        if left_out:
            advice = f"The fit left out {percent(left_out)} of its own values as rare."
        excess = unseen - left_out
        level = Severity.PROBLEM if excess > _MANY else Severity.CHECK if excess > _MANY / 2 else Severity.NOTE
        yield Finding(level, unseen, name, text, advice)
    outside, part = _greatest_share(subject, use.name, "out_of_range")
    if part and outside >= _SOME:
        text = f"{percent(outside)} of the rows{_within(part)} lie outside the range of {shown(use.name)}."
        yield Finding(Severity.CHECK if outside > _MANY else Severity.NOTE, outside, name, text)
    missing, part = _greatest_share(subject, use.name, "missing")
    usual = use.steps[0].missing_share
    if part and usual is not None and missing - usual > _MANY and not has_drifted:
        text = f"{percent(missing)} missing{_within(part)}, against {percent(usual)} when it was fitted."
        yield _by_share(missing - usual, _MOST, name, text)


def of_bad_rows(groups: Sequence[BadRowGroup], read: int, *, is_raw: bool) -> Iterator[Finding]:
    """One for each column. The groups come largest first."""
    by_column: dict[str, list[BadRowGroup]] = {}
    for group in groups:
        by_column.setdefault(group.column, []).append(group)
    for column, (first, *others) in by_column.items():
        count = first.count + sum(group.count for group in others)
        share = count / max(read, count)
        fate = "cannot be read" if is_raw else "was set aside" if count == 1 else "were set aside"
        cause = f"{'Most often: ' * bool(others)}{first.cause}"
        yield _by_share(share, _SOME, column, f"{counted(count, 'bad row')} ({percent(share)}) {fate}.", cause)


def of_periods(rows: Mapping[str, int]) -> Iterator[Finding]:
    usual = sorted(rows.values())[len(rows) // 2] if rows else 0
    if thin := [f"{period} has {counted(count, 'row')}" for period, count in rows.items() if count < _MANY * usual]:
        yield Finding(Severity.CHECK, 1, "(rows)", f"{listed(thin)}, where {usual:,} are usual.")


def _mostly_missing(name: str, missing: int, rows: int) -> Iterator[Finding]:
    present = rows - missing
    if not present:
        yield Finding(Severity.PROBLEM, 2, name, "Empty: no row has a value.", "Check its source, or leave it out.")
    elif missing > _MOST * rows:
        text = (
            f"{percent(missing / rows)} missing: only {present:,} of {rows:,} rows {'has' if present == 1 else 'have'}"
        )
        level = Severity.PROBLEM if missing >= _NEARLY_ALL * rows else Severity.CHECK
        yield Finding(level, 1 + missing / rows, name, f"{text} a value.")


def _spellings(
    name: str, groups: Sequence[Sequence[str]], share: float, *, show_values: bool, is_cleaned: bool
) -> Finding:
    text = "Some labels differ only in spelling"
    if show_values:
        text += f": {listed(groups[0])}" + ("; there are more such labels" if len(groups) > 1 else "")
    if is_cleaned:
        return Finding(Severity.NOTE, share, name, f"{text}.", "The job derives its features, and may join them.")
    return Finding(Severity.CHECK, share, name, f"{text}.", _JOIN)


def _by_share(share: float, limit: float, name: str, text: str, advice: str = "") -> Finding:
    return Finding(Severity.PROBLEM if share >= limit else Severity.CHECK, share, name, text, advice)


def _greatest_share(subject: Subject, transformer: str, what: str) -> tuple[float, SubjectPart | None]:
    shares = ((share_among(manifests_of([part]), transformer, what) or 0.0, part) for part in subject.parts)
    return max(shares, key=lambda found: found[0], default=(0.0, None))


def _unseen_labels(use: Derivation, subject: Subject) -> list[str]:
    """The most frequent first."""
    if not (use.known and use.reads_cells) or use.steps[0].transformer in ("TfIdf", "NGrams"):
        return []
    reserved = set(map(str, use.steps[0].parameters.get("reserved") or ()))
    labels = [label for label in label_counts(subject, use.columns[0]) if label not in reserved and label[-1:] != "…"]
    _, unseen = use.known.find(pa.array(labels, pa.large_binary()))
    return [] if unseen is None else [shown(label) for label, is_new in zip(labels, unseen, strict=True) if is_new]


def _within(part: SubjectPart) -> str:
    return f" in {name}" if (name := name_of(part)) else ""


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
