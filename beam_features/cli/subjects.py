"""What the path of `report` or `diff` stands for: data sets, or raw files, which are then read."""

import os
import typing
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from beam_features import files
from beam_features.cli.init import reader_options
from beam_features.cli.raw_files import raw_subject
from beam_features.errors import InputError
from beam_features.files import trees
from beam_features.job.paths import Paths, as_written, guess_format
from beam_features.job.sections import Format
from beam_features.report.subject import Subject, stored_subject
from beam_features.storage import finding

_Command = TypeVar("_Command", bound=Callable[..., Any])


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
    return raw_subject(path, pattern, chosen, reader_options(options, chosen), like)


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
    except InputError:
        return None
    return None if found == "tfrecord" else found
