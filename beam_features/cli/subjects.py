"""What the path of `report` or `diff` stands for: data sets, or raw files, which are then read."""

import os
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import click

from beam_features import files
from beam_features.batch.bad_row import BadRow
from beam_features.batch.names import near_matches
from beam_features.batch.part import FileNotations
from beam_features.cli.first_look import look_at
from beam_features.cli.init import reader_options
from beam_features.cli.sampled_column import SampledColumn
from beam_features.cli.time_columns import times_of
from beam_features.describing.summary import ColumnKind, InputSummary
from beam_features.engine.needs import Needs
from beam_features.engine.raw_columns import ITEM_KINDS, RawColumns
from beam_features.engine.reading import Reading
from beam_features.engine.surveying import notations_of_files
from beam_features.errors import InputError, UsageError
from beam_features.files import trees
from beam_features.job.paths import Paths, as_written, guess_format
from beam_features.job.sections import Format, reader_class
from beam_features.kinds import NUMBER, Kind, Notation, OneOrMany
from beam_features.kinds.nested import AnyShape, ShapedOf
from beam_features.kinds.notation import PLAIN
from beam_features.plan.loading import outline
from beam_features.plan.settings import parse_settings
from beam_features.readers.file_part import FilePart
from beam_features.report.subject import Subject, SubjectPart, in_order, period_names, stored_subject
from beam_features.runner import InMemory, only_value
from beam_features.storage import finding, names

_Command = TypeVar("_Command", bound=Callable[..., Any])
_MOST_STRAY_CELLS = 0.05
"""A column is one of numbers if no greater share of its values is something else."""
_MOST_EXAMPLES = 20


def raw_file_options(command: _Command) -> _Command:
    """Adds the parameters `format` and `option`."""
    formats = click.Choice(typing.get_args(Format))
    command = click.option("--format", type=formats, help="Of raw files. By default the extension says.")(command)
    explained = "An option of the reader of raw files, as in day_first=true."
    return click.option("--option", multiple=True, metavar="KEY=VALUE", help=explained)(command)


def open_subject(
    path: str, format: str | None = None, options: Sequence[str] = (), *, like: Subject | None = None
) -> Subject:
    """Raw files are read whole. The columns that `like` describes are read in its way, where they can be."""
    pattern = Paths(os.getcwd(), {}).pattern(as_written(path))
    chosen = None if _holds_data_sets(path) else format or _raw_format(pattern)
    if chosen is None:
        return stored_subject(path)
    return _raw_subject(path, pattern, chosen, reader_options(options, chosen), like)


def open_pair(
    before: str, after: str, format: str | None = None, options: Sequence[str] = ()
) -> tuple[Subject, Subject]:
    """Raw files that are held against a data set are read as its job would read them."""
    if _holds_data_sets(after):
        new = open_subject(after)
        return open_subject(before, format, options, like=new), new
    old = open_subject(before, format, options)
    return old, open_subject(after, format, options, like=old)


def _holds_data_sets(path: str) -> bool:
    path = files.absolute(path)
    folders = [] if files.stat(path) else [path, *trees.folders_matching(path)[:1]]
    return any(finding.holds_data_sets(trees.walk(folder)) for folder in folders)


def _raw_format(pattern: str) -> str | None:
    """None for record files, and for a path at which there is nothing: opening it as a data set says so."""
    try:
        found = guess_format([pattern])
    except (InputError, UsageError):
        return None
    return None if found == "tfrecord" else found


def _raw_subject(path: str, pattern: str, format: str, given: dict[str, Any], like: Subject | None) -> Subject:
    look = look_at(path, reader_class(format)(pattern, **given), given, None)
    reader = reader_class(format)(pattern, **look.options)
    kinds = _kinds_of(look.columns, like)
    columns = RawColumns({name: kind for name, (kind, _) in kinds.items()})
    rules = {name: rule for name, (_, rule) in kinds.items()}
    stored_rules = {name: rule for name, rule in rules.items() if rule != PLAIN}
    matched = reader.match()
    by_file = {file.path: [FilePart(reader, split) for split in reader.splits(file)] for file in matched}
    needs = Needs({name: kind.aspects() for name, kind in columns.kinds.items()}, whole_rows=False)
    every = InMemory([part for parts in by_file.values() for part in parts])
    notations = only_value(notations_of_files(every, lambda _: (needs, stored_rules)))
    # The files of a folder or a table are one input. Those of a glob are periods.
    is_glob = not (files.stat(pattern) or trees.walk(pattern))
    periods = period_names(by_file) if is_glob else dict.fromkeys(by_file)
    by_period: dict[str | None, list[FilePart]] = {}
    for file, parts in by_file.items():
        by_period.setdefault(periods[file], []).extend(parts)
    paths = {period: file for file, period in periods.items()}
    described = [
        replace(_read(parts, columns, rules, notations), path=paths[period] if period else pattern, period=period)
        for period, parts in by_period.items()
    ]
    return Subject(path, in_order(described))


def _read(
    parts: Sequence[FilePart], columns: RawColumns, rules: Mapping[str, Notation], notations: FileNotations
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
    return SubjectPart("", None, None, summary, None, unreadable, examples, list(guesses))


def _kinds_of(columns: Mapping[str, SampledColumn], like: Subject | None) -> dict[str, tuple[Kind, Notation]]:
    """With the rules that reading each column needs. A column that a job names has the job's name for it."""
    known = like.summary.columns if like and like.summary else {}
    rules = _stored_rules(like)
    kinds: dict[str, tuple[Kind, Notation]] = {}
    for name, column in columns.items():
        same = name if name in known else next((one for one in near_matches(name, known) if one not in columns), name)
        if same in known and like and not like.is_raw:
            item = ITEM_KINDS[known[same].kind]
            kinds[same] = ShapedOf(item) if known[same].lengths else OneOrMany(item), rules.get(same, PLAIN)
        else:
            kinds[same] = _kind_of(column, known[same].kind if same in known and known[same].present else None)
    return kinds


def _stored_rules(subject: Subject | None) -> Mapping[str, Notation]:
    opened = subject.parts[-1].opened if subject else None
    for path, text in opened.sidecars(names.SETTINGS).items() if opened else ():
        return outline(parse_settings(text, path), path).learned.columns
    return {}


def _kind_of(column: SampledColumn, wanted: ColumnKind | None) -> tuple[Kind, Notation]:
    rule = PLAIN
    found: ColumnKind = "label"
    try:
        if times := wanted in (None, "time") and not (column.is_empty or column.is_list) and times_of(column):
            found = "time"
            rule = Notation(type=times[1])
        elif wanted != "label" and (column.is_empty or column.is_numeric or _is_nearly_numeric(column)):
            found = wanted if wanted and column.is_empty else "number"
    except InputError:  # Its values are nested, or are dates in an open order.
        pass
    return AnyShape(ITEM_KINDS[found]), rule


def _is_nearly_numeric(column: SampledColumn) -> bool:
    """Codes with leading zeros have no stray cells, and are labels."""
    read = list(column.converted(OneOrMany(NUMBER)))
    strays = sum(len(converted.failures) for converted in read)
    return 0 < strays <= _MOST_STRAY_CELLS * sum(int((~converted.missing).sum()) for converted in read)
