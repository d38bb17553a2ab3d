"""`beam-features verify`."""

import click

from beam_features.cli import record_options
from beam_features.errors import FormatError
from beam_features.formats.damage import DamagePolicy
from beam_features.storage.opening import open_path

_MOST_LINES = 20


@click.command()
@click.argument("path")
@record_options.max_record_bytes
def command(path: str, max_record_bytes: int) -> None:
    """Read every record of a data set folder, a file or a glob, and check every checksum."""
    opened, policy = open_path(path), DamagePolicy(True, max_record_bytes, warn=False)
    records = sum(map(len, opened.read(policy)))
    if policy.skipped:
        places = "".join(f"\n{record_options.printable(str(place))}" for place in list(policy.skipped)[:_MOST_LINES])
        raise FormatError(f"{path} is damaged. Places: {len(policy.skipped):,}; records left: {records:,}.{places}")
    for stored in opened.data_sets:
        stored.check_files([*stored.manifest.shards, *stored.manifest.files])
    against = "" if opened.data_sets else " There is no manifest, so a missing file would go unnoticed."
    click.echo(f"OK. Records: {records:,}; files: {len(opened.record_files):,}.{against}")
