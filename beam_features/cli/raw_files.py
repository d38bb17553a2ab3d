"""Describing raw files without a job: each column is read as what its values show it to be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from beam_features import files
from beam_features.batch.bad_row import BadRow
from beam_features.batch.names import near_matches
from beam_features.batch.part import FileNotations
from beam_features.cli.durations import SECONDS, share_of_durations
from beam_features.cli.first_look import look_at
from beam_features.cli.sampled_column import SampledColumn
from beam_features.cli.time_columns import epoch_unit, times_of
from beam_features.describing.summary import ColumnKind, InputSummary
from beam_features.engine.needs import Needs
from beam_features.engine.raw_columns import ITEM_KINDS, RawColumns
from beam_features.engine.reading import Reading
from beam_features.engine.surveying import notations_of_files
from beam_features.errors import InputError
from beam_features.files import trees
from beam_features.job.sections import reader_class
from beam_features.kinds import LABEL, NUMBER, TIME, Kind, Notation, OneOrMany
from beam_features.kinds.nested import AnyShape, ShapedOf
from beam_features.kinds.notation import PLAIN
from beam_features.plan.loading import outline
from beam_features.plan.settings import parse_settings
from beam_features.quoting import shown
from beam_features.readers.file_part import FilePart
from beam_features.readers.reader import Reader
from beam_features.report.subject import Subject, SubjectPart, in_order, period_names
from beam_features.runner import InMemory, only_value
from beam_features.storage import names

_MOST_STRAY_CELLS = 0.05
"""A column holds numbers or times if no greater share of its values is something else."""
_MOST_EXAMPLES = 20


class _Way(NamedTuple):
    """How one column is read."""

    kind: Kind
    rule: Notation = PLAIN
    is_guess: bool = False
    """Whether only the first rows speak for the kind."""


def raw_subject(path: str, pattern: str, format: str, given: dict[str, Any], like: Subject | None) -> Subject:
    """The columns that `like` describes are read in its way, where they can be."""
    look = look_at(path, reader_class(format)(pattern, **given), given, None)
    reader = reader_class(format)(pattern, **look.options)
    ways = _ways_of(look.columns, like)
    subject = Subject(path, in_order(_read_periods(reader, pattern, ways)))
    columns = subject.summary.columns if subject.summary else {}
    spoiled = (name for name, one in columns.items() if one.unreadable > _MOST_STRAY_CELLS * one.present)
    if labels := {name: _Way(OneOrMany(LABEL)) for name in spoiled if ways[name].is_guess}:
        return Subject(path, in_order(_read_periods(reader, pattern, ways | labels)))
    return subject


def _read_periods(reader: Reader, pattern: str, ways: Mapping[str, _Way]) -> Iterator[SubjectPart]:
    """The files of a folder or a table are one input. Those of a glob are periods."""
    by_file = {file.path: [FilePart(reader, split) for split in reader.splits(file)] for file in reader.match()}
    every = [part for parts in by_file.values() for part in parts]
    rules = {name: way.rule for name, way in ways.items() if way.rule != PLAIN}
    needs = Needs({name: way.kind.aspects() for name, way in ways.items()}, whole_rows=False)
    notations = only_value(notations_of_files(InMemory(every), lambda _: (needs, rules)))
    columns = RawColumns({name: way.kind for name, way in ways.items()})
    if files.stat(pattern) or trees.walk(pattern):
        yield _read(pattern, every, columns, rules, notations)
    else:
        for file, period in period_names(by_file).items():
            yield replace(_read(file, by_file[file], columns, rules, notations), period=period)


def _read(
    path: str, parts: Sequence[FilePart], columns: RawColumns, rules: Mapping[str, Notation], notations: FileNotations
) -> SubjectPart:
    summary = InputSummary()
    unreadable = 0
    examples: list[BadRow] = []
    guesses: dict[str, None] = {}
    for batch in (batch for part in parts for batch in part.batches(list(columns.kinds), notations)):
        summary.merge(columns.summarize(Reading(batch, rules)))
        unreadable += len(batch.unreadable)
        examples += batch.unreadable[: _MOST_EXAMPLES - len(examples)]
        guesses |= dict.fromkeys(batch.guesses)
    durations = [name for name, kind in columns.kinds.items() if kind is SECONDS]
    guesses |= dict.fromkeys(f"{shown(name)} holds durations or times of day, shown in seconds." for name in durations)
    return SubjectPart(path, None, None, summary, None, unreadable, examples, list(guesses), durations)


def _ways_of(columns: Mapping[str, SampledColumn], like: Subject | None) -> dict[str, _Way]:
    """A column that `like` has too gets its name for it."""
    known = like.summary.columns if like and like.summary else {}
    rules = _stored_rules(like)
    ways = {}
    for name, column in columns.items():
        same = name if name in known else next((one for one in near_matches(name, known) if one not in columns), name)
        if same in known and like and not like.is_raw:
            item = ITEM_KINDS[known[same].kind]
            ways[same] = _Way(ShapedOf(item) if known[same].lengths else OneOrMany(item), rules.get(same, PLAIN))
            continue
        try:
            if like and same in like.parts[-1].durations:
                ways[same] = _as_seconds(column)
            else:
                ways[same] = _guess(column, known[same].kind if same in known and known[same].present else None)
        except InputError:  # Its values are nested, or are dates in an open order.
            ways[same] = _Way(AnyShape(LABEL))
    return ways


def _stored_rules(subject: Subject | None) -> Mapping[str, Notation]:
    opened = subject.parts[-1].opened if subject else None
    for path, text in opened.sidecars(names.SETTINGS).items() if opened else ():
        return outline(parse_settings(text, path), path).learned.columns
    return {}


def _guess(column: SampledColumn, wanted: ColumnKind | None) -> _Way:
    """As `init` would read it. It is the `wanted` kind if its values allow that."""
    if column.is_empty:
        return _Way(OneOrMany(ITEM_KINDS[wanted or "number"]), is_guess=True)
    if column.is_list:
        is_numeric = column.is_numeric and wanted != "label"
        return _Way(AnyShape(NUMBER if is_numeric else LABEL), is_guess=is_numeric)
    if wanted in (None, "time"):
        if times := times_of(column):
            return _Way(TIME, Notation(type=times[1]), is_guess=True)
        if column.is_numeric and column.hints.says_moment and (unit := epoch_unit(column)):
            return _Way(TIME, Notation(type=f"epoch_{unit}"), is_guess=True)
    if wanted != "label" and (not _are_truths(column) if column.is_numeric else _is_nearly_numeric(column)):
        return _Way(OneOrMany(NUMBER), is_guess=True)
    if wanted is None and share_of_durations(column) >= 1 - _MOST_STRAY_CELLS:
        return _as_seconds(column)
    return _Way(OneOrMany(LABEL), Notation(null_values=tuple(column.missing_words)))


def _as_seconds(column: SampledColumn) -> _Way:
    return _Way(SECONDS, Notation(null_values=tuple(column.missing_words)), is_guess=True)


def _are_truths(column: SampledColumn) -> bool:
    """They can be read as 1 and 0, but people know them by their words."""
    are_flags = np.isin(column.present_numbers, (0, 1)).all()
    return bool(are_flags and pc.any(pc.match_substring_regex(column.labels, "(?i)^(true|false)$")).as_py())


def _is_nearly_numeric(column: SampledColumn) -> bool:
    """Codes with leading zeros have no stray cells, and are labels."""
    read = list(column.converted(NUMBER))
    strays = sum(len(converted.failures) for converted in read)
    return 0 < strays <= _MOST_STRAY_CELLS * sum(int((~converted.missing).sum()) for converted in read)
