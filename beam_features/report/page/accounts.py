"""How many rows were read, written and set aside, for each split and each period."""

from collections.abc import Iterator, Mapping, Sequence

from rich import filesize

from beam_features.report.page.content import NOTHING, Accounts
from beam_features.report.page.trends import count_trend
from beam_features.report.page.wording import percent
from beam_features.report.subject import Subject, SubjectPart
from beam_features.storage.manifest import Manifest

_Counts = dict[str, int | None]
_SIZE = "size"


def manifests_of(parts: Sequence[SubjectPart]) -> list[Manifest]:
    return [stored.manifest for part in parts if part.opened for stored in part.opened.data_sets]


def name_of(part: SubjectPart) -> str:
    """Empty for a data set that is neither a split nor a period."""
    return " · ".join(filter(None, [part.period, part.split]))


def share_among(manifests: Sequence[Manifest], transformer: str, what: str) -> float | None:
    """The share of the transformer's input that the runs counted as `missing`, `unseen` or `out_of_range`."""
    counting = [manifest for manifest in manifests if transformer in manifest.shares]
    rows = sum(manifest.rows.written for manifest in counting)
    return sum(one.shares[transformer].get(what, 0) * one.rows.written for one in counting) / rows if rows else None


def counts_of(parts: Sequence[SubjectPart], loose: Mapping[str, int]) -> _Counts:
    """None is not known. `loose` has the numbers of records of the parts without a manifest, by path."""
    each = [_counts_of_part(part, loose) for part in parts]
    totals: _Counts = {}
    for title in (title for counts in each for title in counts if title not in totals):
        found = [counts.get(title, 0) for counts in each]
        totals[title] = None if None in found else sum(filter(None, found))
    return totals


def kept_rows(counts: _Counts) -> int:
    return counts.get("written", counts.get("rows")) or 0


def by_size(parts: Sequence[SubjectPart]) -> list[SubjectPart]:
    return sorted(parts, key=lambda part: -kept_rows(counts_of([part], {})))


def accounts_of(subject: Subject, against: Subject | None, loose: Mapping[str, int]) -> Accounts:
    lines = list(_lines(subject, is_named=against is not None))
    lines += _lines(against, is_named=True) if against else []
    counts = [(name, counts_of(parts, loose)) for name, parts in lines]
    titles = list(dict.fromkeys(title for _, one in counts for title, count in one.items() if count is not None))
    rows = [[name, *(_text(title, one.get(title)) for title in titles)] for name, one in counts]
    if subject.splits and not (subject.periods or against):
        whole = max(kept_rows(counts_of(subject.parts, loose)), 1)
        titles.insert(after := titles.index("written") + 1, "share")
        for row, (_, one) in zip(rows, counts, strict=True):
            row.insert(after + 1, percent(kept_rows(one) / whole))
    by_period = [counts_of(subject.only(period=period).parts, loose) for period in subject.periods]
    trends = [count_trend("Rows, over time", list(map(kept_rows, by_period)))] if by_period else []
    for title in ("set aside", "bad lines"):
        if any(one.get(title) for one in by_period):
            trends.append(count_trend(f"{title.capitalize()}, over time", [one.get(title) for one in by_period]))
    return Accounts(["", *titles], rows, trends)


def _lines(subject: Subject, *, is_named: bool) -> Iterator[tuple[str, Sequence[SubjectPart]]]:
    start = [subject.path] if is_named or len(subject.parts) == 1 else []
    for part in subject.parts if subject.periods else by_size(subject.parts):
        yield " · ".join(filter(None, [*start, name_of(part)])), [part]
    if subject.periods and len(subject.splits) > 1:
        yield from ((" · ".join([*start, "all", split]), subject.only(split=split).parts) for split in subject.splits)
    if len(subject.parts) > 1:
        yield " · ".join([*start, "all"]), subject.parts


def _counts_of_part(part: SubjectPart, loose: Mapping[str, int]) -> _Counts:
    if part.opened is None:
        return {"rows": part.summary.rows if part.summary else 0, "bad lines": part.unreadable_lines}
    rows = [manifest.rows for manifest in manifests_of([part])]
    counts: _Counts = {"read": None, "written": loose.get(part.path), "set aside": None}
    if rows:
        counts["read"] = None if any(one.read is None for one in rows) else sum(one.read or 0 for one in rows)
        counts["written"] = sum(one.written for one in rows)
        counts["set aside"] = sum(one.set_aside for one in rows)
    if any(one.filtered is not None for one in rows):
        counts["filtered"] = sum(one.filtered or 0 for one in rows)
    shards = part.opened.record_files
    return counts | {"shards": len(shards), _SIZE: sum(shard.size for shard in shards)}


def _text(title: str, count: int | None) -> str:
    if count is None:
        return NOTHING
    return filesize.decimal(count) if title == _SIZE else f"{count:,}"
