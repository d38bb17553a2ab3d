"""`beam-features report`."""

from collections.abc import Sequence

import click

from beam_features import files
from beam_features.cli import record_options
from beam_features.cli.diff import threshold_option
from beam_features.cli.subjects import open_pair, open_subject, raw_file_options
from beam_features.cli.terminal import count_of, say
from beam_features.report.page.building import page_of
from beam_features.report.page.render import render


@click.command()
@click.argument("path")
@click.option("--against", metavar="OTHER", help="Overlay earlier data, and show the drift from it.")
@click.option("-o", "--output", default="report.html", show_default=True, help="The page to write.")
@click.option("--no-values", is_flag=True, help="Leave examples, top values and all other labels out of the page.")
@threshold_option
@raw_file_options
@record_options.max_record_bytes
def command(
    path: str,
    against: str | None,
    output: str,
    no_values: bool,
    threshold: float,
    format: str | None,
    option: Sequence[str],
    max_record_bytes: int,
) -> None:
    """Write one self-contained HTML page that describes data, and what in it needs attention.

    PATH is a data set, a folder of splits, a glob of days, record files, or raw files such as CSV.
    """
    if against is None:
        other = None
        subject = open_subject(path, format, option)
    else:
        other, subject = open_pair(against, path, format, option)
    page = page_of(subject, other, threshold=threshold, show_values=not no_values, max_record_bytes=max_record_bytes)
    files.replace_bytes(files.absolute(output), render(page).encode())
    rows = dict(page.totals)["rows"]
    say(f"Wrote {output}. Rows: {rows}. It has {page.counted}, and {count_of(len(page.findings), 'finding')}.")
