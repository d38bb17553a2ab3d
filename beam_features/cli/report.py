"""`beam-features report`."""

import click

from beam_features import files
from beam_features.cli import record_options
from beam_features.cli.diff import threshold_option
from beam_features.cli.terminal import count_of, say
from beam_features.report.page import render
from beam_features.report.profile import Profile


@click.command()
@click.argument("path")
@click.option("--against", metavar="OTHER", help="Overlay an earlier data set, and show the drift from it.")
@click.option("-o", "--output", default="report.html", show_default=True, help="The page to write.")
@threshold_option
@record_options.max_record_bytes
def command(path: str, against: str | None, output: str, threshold: float, max_record_bytes: int) -> None:
    """Write one self-contained HTML page that describes a data set folder, a file or a glob.

    Where no statistics are stored, it reads the records to compute them.
    """
    profile = Profile.load(path, max_record_bytes)
    other = None if against is None else Profile.load(against, max_record_bytes)
    files.replace_bytes(files.absolute(output), render(profile, other, threshold).encode())
    say(f"Wrote {output}: {count_of(profile.rows, 'row')}, {count_of(len(profile.features), 'feature')}.")
