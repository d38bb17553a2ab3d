"""`beam-features convert`."""

import re
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import Literal

import click
import pyarrow as pa

from beam_features import files
from beam_features.cli import record_options
from beam_features.cli.terminal import warn
from beam_features.errors import DataSetExistsError, require
from beam_features.records.damage import DamagePolicy
from beam_features.records.framing import frame_records
from beam_features.records.record_writer import RecordWriter, codec_for
from beam_features.records.recordio_framing import frame_recordio, idx_lines, idx_path_of
from beam_features.storage.converting import convert, refuse_target_among_sources
from beam_features.storage.opening import open_path
from beam_features.storage.options import SaveOptions
from beam_features.storage.placement import refuse_enclosed

_ONE_FILE = re.compile(r".*\.(tfrecords?|rec|gz|deflate|zlib)")


@click.command()
@click.argument("source")
@click.argument("target")
@click.option(
    "--format", type=click.Choice(["tfrecord", "recordio"]), help="By default tfrecord, or recordio for .rec."
)
@click.option(
    "--compression",
    type=click.Choice(["gzip", "deflate", "none"]),
    help="By default, what a file's suffix says; for a folder of TFRecords, gzip.",
)
@click.option("--compression-level", type=click.IntRange(1, 9), default=1, help="From 1, the fastest, to 9.")
@click.option("--num-shards", type=click.IntRange(min=1), help="By default, a data set keeps its number of shards.")
@click.option("--overwrite", is_flag=True, help="Replace the target if it exists.")
@record_options.skip_damaged
@record_options.max_record_bytes
def command(
    source: str,
    target: str,
    format: Literal["tfrecord", "recordio"] | None,
    compression: str | None,
    compression_level: int,
    num_shards: int | None,
    overwrite: bool,
    skip_damaged: bool,
    max_record_bytes: int,
) -> None:
    """Copy the records of SOURCE, a data set folder, a file or a glob, in order.

    A TARGET that ends in .tfrecord, .tfrecords, .rec, .gz, .deflate or .zlib is one file. Any other becomes a data set
    folder, with a manifest, a block index and the source's schema and settings. A folder of splits gives one of splits.

    With --overwrite, TARGET may be SOURCE. A stream is then converted window by window.
    """
    source = files.absolute(source)
    target = files.absolute(target)
    policy = DamagePolicy(skip_damaged, max_record_bytes)
    format = format or ("recordio" if target.endswith(".rec") else "tfrecord")
    is_file = _ONE_FILE.fullmatch(target)
    require(not (is_file and num_shards), f"{target} names one file, so it cannot have shards.")
    folder_default = "gzip" if format == "tfrecord" else "none"
    default = codec_for(target, "auto").name if is_file else folder_default
    options = SaveOptions(
        compression or default,
        compression_level,
        num_shards,
        if_exists="overwrite" if overwrite else "error",
        format=format,
    )
    if is_file:
        opened = open_path(source)
        refuse_target_among_sources(opened, target)
        records = _write_file(opened.read(policy), target, options)
        click.echo(f"Records written to {target}: {records:,}.")
    else:
        for converted in convert(source, target, options, policy):
            for name in converted.left_out:
                warn(f"the sources differ in {name}, so it is left out.")
            click.echo(f"Records written to {converted.folder}: {converted.records:,}.")
    if policy.skipped:
        click.echo(f"Damaged places skipped: {len(policy.skipped):,}.")


def _write_file(batches: Iterable[pa.Array], target: str, options: SaveOptions) -> int:
    """Returns the number of records. RecordIO gets an `.idx` file whose keys count from 0."""
    refuse_enclosed(target)
    is_recordio = options.format == "recordio"
    targets = [idx_path_of(target), target] if is_recordio else [target]
    for path in targets:
        if options.if_exists == "error" and files.stat(path):
            raise DataSetExistsError(f"{path} exists. Pass --overwrite to replace it.")
    records = 0
    with files.replacing(targets) as drafts, ExitStack() as stack:
        keys = stack.enter_context(files.create(drafts[0])) if is_recordio else None
        frame = frame_recordio if is_recordio else frame_records
        writer = stack.enter_context(closing(RecordWriter(drafts[-1], frame, options.codec)))
        for offsets in map(writer.write, batches):
            if keys:
                keys.write(idx_lines(enumerate(offsets.tolist(), records)))
            records += len(offsets)
    return records
