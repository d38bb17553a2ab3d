"""`beam-features init`."""

import os
import typing
from collections.abc import Sequence
from typing import Any

import click

from beam_features.cli.draft import JobDraft
from beam_features.cli.first_look import look_at
from beam_features.cli.terminal import warn
from beam_features.errors import InputError, UsageError, require
from beam_features.job import document
from beam_features.job.document import YamlValue
from beam_features.job.paths import Paths, as_written, guess_format
from beam_features.job.problems import LineError
from beam_features.job.sections import Format, reader_class, reader_keys
from beam_features.job.values import read_mapping
from beam_features.quoting import shown


@click.command(name="init")
@click.argument("data")
@click.option("--label", metavar="COLUMN", help="The column to predict. It gets a spec of its own.")
@click.option("--format", type=click.Choice(typing.get_args(Format)), help="By default the extension says.")
@click.option("--option", multiple=True, metavar="KEY=VALUE", help="An option of the reader, as in day_first=true.")
def command(data: str, label: str | None, format: str | None, option: Sequence[str]) -> None:
    """Look at the first rows of a file, folder or glob, and print a job file that runs as it is."""
    pattern = Paths(os.getcwd(), {}).pattern(as_written(data))
    if not (chosen := format or guess_format([pattern])):
        raise UsageError(f"No extension tells the format of {data}. Give it, as in --format csv.")
    given = reader_options(option, chosen)
    keys = reader_keys(chosen)
    try:
        look = look_at(data, reader_class(chosen)(pattern, **given), given, label)
    except InputError as error:
        if error.option in keys:
            error.args = (f"{error}\nGive that to init as --option {error.option}=VALUE.",)
        raise
    draft = JobDraft(data, look, label, keys)
    text = "\n".join(draft.lines(pattern, format))
    for message in draft.warnings():
        warn(message)
    click.echo(text.encode())  # As bytes: a job file is UTF-8, whatever the terminal is.


def reader_options(assignments: Sequence[str], format: str) -> dict[str, Any]:
    """Lists and mappings are written as in a job file. Any other value needs no quotes."""
    values: dict[str, YamlValue] = {}
    try:
        for assignment in assignments:
            key, equals, text = assignment.partition("=")
            require(equals, f"--option takes KEY=VALUE, not {shown(assignment)}.")
            require(key not in values, f"--option {key} is given twice.")
            is_nested = len(text) > 1 and text[0] in "[{"
            values[key] = document.parse(os.fsencode(text)) if is_nested else YamlValue(1, text, quoted=not text)
        mapping = YamlValue(1, values, key_lines=dict.fromkeys(values, 1))
        return read_mapping(mapping, reader_keys(format), f"the {format} reader")
    except LineError as error:
        raise UsageError(f"--option: {error}") from None
