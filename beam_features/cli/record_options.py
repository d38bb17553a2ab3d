"""The options that the commands on record files share."""

import click

from beam_features.records.damage import MAX_RECORD_BYTES

max_record_bytes = click.option(
    "--max-record-bytes",
    type=click.IntRange(min=1),
    default=MAX_RECORD_BYTES,
    show_default=True,
    help="Refuse a longer record. A data set's manifest may raise the default.",
)
skip_damaged = click.option(
    "--skip-damaged", is_flag=True, help="Pass over damage, with a warning, instead of failing."
)
