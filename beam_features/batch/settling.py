"""Settling, once for a job, how each column of each file is read.

For each rule an option wins. Then come the file's own certain cells in that column; what the job's other files, or else
the stored settings, agree on; the file's other columns that the job reads as the same kind; and last, columns that are
not read. What is still open stays None, so that a cell which depends on it is refused.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from beam_features.batch.names import near_matches
from beam_features.batch.origin import WHOLE_ROW, FileKey, Notations, Spelling
from beam_features.batch.signs import Sign, joined, leaves_year_open
from beam_features.batch.survey import Survey, Wanted, aspects_by_column
from beam_features.kinds.notation import PLAIN, Aspect, LabelStyle, Notation
from beam_features.kinds.numbers import MISSING_WORDS, tidy

_Value = TypeVar("_Value")
_MARK_NAMES = {",": "a comma", ".": "a point", " ": "a space", "'": "an apostrophe"}
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class _Rule(Generic[_Value]):
    aspect: Aspect
    proofs: Mapping[Sign, _Value]
    confirmations: Mapping[Sign, _Value]
    stored: Callable[[Notation], _Value | None]


_DECIMAL = _Rule[str](
    Aspect.MARKS,
    {Sign.POINT: ".", Sign.COMMA: ","},
    {Sign.POINT_BESIDE: ".", Sign.COMMA_BESIDE: ","},
    # A point without a thousands mark was only the default.
    lambda stored: stored.decimal if stored.decimal == "," or "," in stored.thousands else None,
)
_DAY_FIRST = _Rule[bool](
    Aspect.DATE_ORDER,
    {Sign.DAY_FIRST: True, Sign.MONTH_FIRST: False},
    {Sign.DAY_FIRST_BESIDE: True, Sign.MONTH_FIRST_BESIDE: False},
    lambda stored: stored.day_first,
)


@dataclass
class _Evidence(Generic[_Value]):
    """What the columns of one file that the job reads show of a rule."""

    values: set[_Value]
    differs_from_files: bool = False
    differs_from_stored: bool = False


class Settled(NamedTuple):
    files: dict[FileKey, Notations]
    columns: dict[str, Notation]
    """For the plan: how rows that come from no file are read."""


def settle(survey: Survey, wanted: Wanted, stored: Mapping[str, Notation]) -> Settled:
    if not survey.files:
        return Settled({}, {})
    job = _Job(survey, wanted, stored)
    alike: dict[tuple[Spelling, frozenset[tuple[str, Sign]]], Notations] = {}
    files = {}
    for key, signs in survey.files.items():
        spelling = key[1]
        likeness = spelling, frozenset(signs.items())
        if likeness not in alike:
            alike[likeness] = spelling.settled or _File(job, spelling, signs).notations()
        files[key] = alike[likeness]
    typed = [name for spelling, _ in alike for name in aspects_by_column(wanted, spelling)]
    distinct = [(notations, dict(signs)) for (_, signs), notations in alike.items()]
    columns = {}
    for name in dict.fromkeys([*wanted, *typed]):
        found = [(notations.of(name), signs.get(name, Sign.NONE)) for notations, signs in distinct]
        columns[name] = _merged(found, wanted.get(name, Aspect.NONE))
    if WHOLE_ROW in columns and all(spelling.is_csv for spelling, _ in alike):
        columns[WHOLE_ROW] = replace(columns[WHOLE_ROW], type="string")
    return Settled(files, columns)


def with_earlier_marks(now: Notation, earlier: Notation) -> Notation:
    """For a fit that includes earlier rows: a text that they would have read in another way is refused."""
    decimals = [now.decimal, _DECIMAL.stored(earlier)]
    return _with_marks(now, [now, earlier], decimals)


class _Job:
    """What all files together show."""

    def __init__(self, survey: Survey, wanted: Wanted, stored: Mapping[str, Notation]) -> None:
        self.wanted = wanted
        self.stored = stored
        self.signs: dict[str, Sign] = defaultdict(lambda: Sign.NONE)
        self.between_commas: dict[str, Sign] = defaultdict(lambda: Sign.NONE)
        for (_, spelling), columns in survey.files.items():
            for name, signs in columns.items():
                self.signs[name] |= signs
                if spelling.delimiter == ",":
                    self.between_commas[name] |= signs

    def year_may_lead(self, name: str) -> bool:
        """Then the 24 of `24-01-31` is no proof that days come first."""
        return leaves_year_open(self.signs[name]) and self.stored.get(name, PLAIN).day_first is None


class _File:
    def __init__(self, job: _Job, spelling: Spelling, signs: Mapping[str, Sign]) -> None:
        self._job = job
        self._spelling = spelling
        self._signs = {
            name: found & ~Sign.DAY_FIRST if job.year_may_lead(name) else found for name, found in signs.items()
        }
        self._named = aspects_by_column(job.wanted, spelling)
        self._guesses: dict[str, None] = {}
        self._common = Notation(lone_items=spelling.lone_items, trim=spelling.trim, null_values=spelling.null_values)
        self._of_columns = {rule.aspect: self._evidence(rule) for rule in (_DECIMAL, _DAY_FIRST)}
        self._any_column = Sign.NONE
        for found in self._signs.values():
            self._any_column |= found & ~Sign.COMMA if Sign.NO_NUMBER in found else found

    def notations(self) -> Notations:
        by_column = {name: self._notation(name) for name in dict.fromkeys([*self._named, *self._signs])}
        rest = self._rest()
        differing = {name: notation for name, notation in by_column.items() if notation != rest}
        return Notations(differing, rest, tuple(self._guesses))

    def _aspects(self, name: str) -> Aspect:
        return self._named.get(name, self._job.wanted.get(WHOLE_ROW, Aspect.NONE))

    def _notation(self, name: str) -> Notation:
        aspects = self._aspects(name)
        types = self._spelling.column_types
        notation = replace(self._common, type=next(map(types.get, near_matches(name, types)), None))
        if Aspect.MARKS in aspects:
            decimal, thousands = self._marks(name)
            truth_words = (
                Sign.MEASUREMENT not in self._job.signs[name] and self._job.stored.get(name, PLAIN).truth_words
            )
            notation = replace(notation, decimal=decimal, thousands=thousands, truth_words=truth_words)
        if Aspect.DATE_ORDER in aspects:
            notation = replace(notation, day_first=self._day_first(name))
        if Aspect.LISTS in aspects:
            notation = replace(notation, json_lists=self._json_lists(name))
        return notation

    def _rest(self) -> Notation:
        """Nothing says which column such a value came from, so it has only what the whole file agrees on."""
        spelling = self._spelling
        decimal, thousands = self._marks(WHOLE_ROW)
        orders = _shown(_DAY_FIRST.proofs, self._any_column)
        day_first = self._day_first(WHOLE_ROW) if spelling.day_first is not None or not orders else _only(orders)
        lists = Sign.LIST in self._any_column if spelling.json_lists is None else spelling.json_lists
        return replace(self._common, decimal=decimal, thousands=thousands, day_first=day_first, json_lists=lists)

    def _evidence(self, rule: _Rule[_Value]) -> _Evidence[_Value]:
        evidence = _Evidence[_Value](set())
        for name, aspects in self._named.items():
            signs = self._signs.get(name, Sign.NONE)
            own = _shown(rule.proofs, signs)
            if own and rule.aspect in aspects and (Aspect.WITNESS in aspects or Sign.NO_NUMBER not in signs):
                evidence.values |= own
                evidence.differs_from_files |= own != _shown(rule.proofs, self._job.signs[name])
                evidence.differs_from_stored |= rule.stored(self._job.stored.get(name, PLAIN)) not in (None, *own)
        return evidence

    def _candidates(self, rule: _Rule[_Value], name: str, other_files: Sign) -> set[_Value]:
        """One value if the rule is settled, several if it is disputed, and none if nothing speaks of it."""
        signs = self._signs.get(name, Sign.NONE)
        if own := _shown(rule.proofs, signs):
            return own
        evidence = self._of_columns[rule.aspect]
        witnessed = evidence.values
        elsewhere = _shown(rule.proofs, other_files)
        # Files that spell another column in another way do not speak for this one.
        if len(elsewhere) == 1 and not evidence.differs_from_files:
            return elsewhere
        stored = rule.stored(self._job.stored.get(name, PLAIN))
        if stored is not None and not evidence.differs_from_stored and not elsewhere:
            return {stored}
        if len(witnessed) == 1:
            return witnessed
        confirmed = _shown(rule.confirmations, signs)
        if len(confirmed) == 1 and confirmed != {"."} and not witnessed:
            return confirmed
        return set(rule.proofs.values()) if elsewhere or witnessed else set()

    def _marks(self, name: str) -> tuple[str | None, str]:
        spelling = self._spelling
        stored = self._job.stored.get(name, PLAIN)
        if not spelling.is_csv:
            if spelling.decimal is None and spelling.thousands is None:
                return stored.decimal, stored.thousands
            return spelling.decimal or ".", spelling.thousands or ""
        decimal, is_sure = (spelling.decimal, True) if spelling.decimal else self._decimal(name)
        if decimal == "," and not spelling.decimal:
            self._guesses["Numbers have a decimal comma (decimal)."] = None
        if spelling.thousands is not None:
            return decimal, spelling.thousands
        signs = self._any_column if name == WHOLE_ROW else self._job.signs[name]
        spaced = signs | (self._any_column if Aspect.WITNESS in self._aspects(name) else Sign.NONE)
        seen = "".join(mark for sign, mark in ((Sign.SPACE, " "), (Sign.APOSTROPHE, "'")) if sign in spaced)
        other = _OTHER_MARK[decimal] if decimal and is_sure else ""
        grouping = Sign.GROUPING_POINT | Sign.EITHER_POINT if other == "." else Sign.GROUPING_COMMA | Sign.EITHER_COMMA
        for mark in seen + (other if signs & grouping and name != WHOLE_ROW else ""):
            self._guesses[f"Numbers have {_MARK_NAMES[mark]} between thousands (thousands)."] = None
        earlier = "".join(mark for mark in stored.thousands if mark in " '" and mark not in seen)
        return decimal, seen + other + earlier

    def _decimal(self, name: str) -> tuple[str | None, bool]:
        """The mark, and whether it is more than a default."""
        delimiter = self._spelling.delimiter
        signs = self._signs.get(name, Sign.NONE)
        other_files = self._job.signs[name]
        if delimiter == ",":
            # A file with commas between its cells takes no decimal comma from files that have another delimiter.
            other_files = other_files & ~Sign.COMMA | self._job.between_commas[name]
        marks = self._candidates(_DECIMAL, name, other_files)
        may_be_read = WHOLE_ROW in self._job.wanted and (name == WHOLE_ROW or name not in self._named)
        if not marks and may_be_read:
            marks = _shown(_DECIMAL.proofs, self._any_column)
            if "," in marks and (delimiter != ";" or "." in marks):
                return None, False
        if len(marks) > 1:
            return ("." if delimiter != ";" and Sign.POINT in signs else None), False
        if not marks:
            return (None if delimiter == ";" else "."), False
        if marks == {","} and delimiter == "," and Sign.EITHER_POINT in signs:
            # Between commas, a quoted "1,2" may be a list or a slip. That alone must not make 1234 of 1.234.
            stored = _DECIMAL.stored(self._job.stored.get(name, PLAIN))
            if Sign.GROUPING_POINT not in other_files | self._any_column and stored != ",":
                return None, False
        return _only(marks), True

    def _day_first(self, name: str) -> bool | None:
        if self._spelling.day_first is not None:
            return self._spelling.day_first
        if self._job.year_may_lead(name):
            return None
        day_first = _only(self._candidates(_DAY_FIRST, name, self._job.signs[name]))
        if day_first is not None and Sign.EITHER_ORDER in self._signs.get(name, Sign.NONE):
            self._guesses[f"Dates have the {'day' if day_first else 'month'} first (day_first)."] = None
        return day_first

    def _json_lists(self, name: str) -> bool:
        if self._spelling.json_lists is not None:
            return self._spelling.json_lists
        # A column that holds lists among other text is taken for lists only beside one that holds nothing else.
        signs = self._job.signs
        has_lists = Sign.LIST in signs[name] and any(
            signs[column] & (Sign.LIST | Sign.NO_LIST) == Sign.LIST for column in self._signs
        )
        if has_lists:
            self._guesses["Cells that hold a JSON array are lists (json_lists)."] = None
        return has_lists or self._job.stored.get(name, PLAIN).json_lists


def _label_style(signs: Sign) -> LabelStyle:
    found = signs & (Sign.NUMBER_LABEL | Sign.TRUTH_LABEL | Sign.WORD_LABEL)
    if found == Sign.NUMBER_LABEL:
        return "1"
    return "true" if found == Sign.TRUTH_LABEL else "text"


def _shown(meanings: Mapping[Sign, _Value], signs: Sign) -> set[_Value]:
    return {value for sign, value in meanings.items() if sign in signs}


def _only(values: Collection[_Value]) -> _Value | None:
    return next(iter(values)) if len(values) == 1 else None


def _merged(found: Sequence[tuple[Notation, Sign]], aspects: Aspect) -> Notation:
    """One notation under which every text is read as its file's was, or else is refused."""
    every = [notation for notation, _ in found]
    with_text = [notation for notation, signs in found if Sign.STRING in signs] or every
    nulls = list(dict.fromkeys(word for notation in every for word in notation.null_values))
    disputed = {word for word in nulls if not all(word in notation.null_values for notation in every)}
    if Aspect.WITNESS in aspects and Aspect.LABELS not in aspects:
        disputed = {word for word in disputed if tidy(word) not in MISSING_WORDS}
    types = sorted({notation.type for notation in every if notation.type})
    all_signs = joined(signs for _, signs in found)
    merged = Notation(
        json_lists=any(notation.json_lists for notation in every),
        lone_items=any(notation.lone_items for notation in every),
        labels=_label_style(all_signs) if Aspect.LABELS in aspects and not types else "text",
        truth_words=all(notation.truth_words for notation in every) and Sign.MEASUREMENT not in all_signs,
        trim=all(notation.trim for notation in every),
        null_values=tuple(sorted(set(nulls) - disputed)),
        disputed_nulls=tuple(sorted(disputed)),
        type=_only(types),
    )
    return _with_marks(merged, with_text, [notation.decimal for notation in with_text])


def _with_marks(base: Notation, notations: Sequence[Notation], decimals: Iterable[str | None]) -> Notation:
    marks = set(filter(None, decimals))
    orders = {notation.day_first for notation in notations if notation.day_first is not None}
    disputed = {rule for notation in notations for rule in notation.disputed}
    if len(marks) > 1:
        disputed.add("decimal")
    if len(orders) > 1:
        disputed.add("day_first")
    decimal = None if "decimal" in disputed else _only(marks)
    groups = {mark for notation in notations for mark in notation.thousands} - ({decimal} if decimal else {".", ","})
    day_first = None if "day_first" in disputed else _only(orders)
    thousands = "".join(sorted(groups))
    return replace(base, decimal=decimal, thousands=thousands, day_first=day_first, disputed=tuple(sorted(disputed)))
