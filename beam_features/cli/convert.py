"""`beam-features convert`."""

import json
import posixpath
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import click
import pyarrow as pa

from beam_features import files
from beam_features.cli import record_options
from beam_features.errors import DataSetExistsError, StorageError, require
from beam_features.formats.damage import DamagePolicy
from beam_features.formats.framing import frame_records
from beam_features.formats.record_writer import RecordWriter, codec_for
from beam_features.formats.recordio_framing import frame_recordio
from beam_features.storage import names, sidecars
from beam_features.storage.drafting import Contents
from beam_features.storage.opening import Opened, open_path
from beam_features.storage.options import SaveOptions
from beam_features.storage.spool import Framed
from beam_features.storage.staging import Staging
from beam_features.storage.writer import write_data_set

_ONE_FILE = re.compile(r".*\.(tfrecords?|rec|gz|deflate|zlib)")
_SIDECARS = (names.SCHEMA, names.SCIO_SPEC, names.SETTINGS, names.FEATRAN_SETTINGS, names.STATISTICS)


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
@click.option("--num-shards", type=click.IntRange(min=1), help="How many shards a folder gets.")
@click.option("--overwrite", is_flag=True, help="Replace the target if it exists.")
@record_options.skip_damaged
@record_options.max_record_bytes
def command(
    source: str,
    target: str,
    format: Any,
    compression: str | None,
    compression_level: int,
    num_shards: int | None,
    overwrite: bool,
    skip_damaged: bool,
    max_record_bytes: int,
) -> None:
    """Copy the records of SOURCE, a data set folder, a file or a glob, in order.

    A TARGET that ends in .tfrecord, .tfrecords, .rec, .gz, .deflate or .zlib is one file. Any other becomes a data set
    folder, with a manifest, a block index and the source's schema and settings.
    """
    opened, policy, target = open_path(source), DamagePolicy(skip_damaged, max_record_bytes), files.absolute(target)
    format = format or ("recordio" if target.endswith(".rec") else "tfrecord")
    is_file = _ONE_FILE.fullmatch(target)
    require(not (is_file and num_shards), f"{target} names one file, so it cannot have shards.")
    default = codec_for(target, "auto").name if is_file else "gzip" if format == "tfrecord" else "none"
    options = SaveOptions(
        compression or default,
        compression_level,
        num_shards,
        if_exists="overwrite" if overwrite else "error",
        format=format,
    )
    if is_file:
        records = _write_file(opened.read(policy), target, options)
    else:
        contents = Contents(sidecars=dict(_kept_sidecars(opened, options)))
        batches = (Framed(*frame_records(batch)) for batch in opened.read(policy))
        records = write_data_set(Staging(target), batches, contents, options).rows.written
    skipped = f" Damaged places skipped: {len(policy.skipped):,}." if policy.skipped else ""
    click.echo(f"Records written to {target}: {records:,}.{skipped}")


def _write_file(batches: Iterable[pa.Array], target: str, options: SaveOptions) -> int:
    """Under another name until it is whole. RecordIO gets an `.idx` file whose keys count from 0."""
    is_recordio, records = options.format == "recordio", 0
    targets = [f"{target.removesuffix('.rec')}.idx", target] if is_recordio else [target]
    for path in targets:
        if options.if_exists == "error" and files.stat(path):
            raise DataSetExistsError(f"{path} exists. Pass --overwrite to replace it.")
    drafts = [files.join(posixpath.dirname(target), f"_{uuid.uuid4().hex}") for _ in targets]
    try:
        with ExitStack() as stack:
            keys = stack.enter_context(files.create(drafts[0])) if is_recordio else None
            frame = frame_recordio if is_recordio else frame_records
            writer = stack.enter_context(closing(RecordWriter(drafts[-1], frame, options.codec)))
            for offsets in map(writer.write, batches):
                if keys:
                    keys.write("".join(f"{key}\t{at}\n" for key, at in enumerate(offsets.tolist(), records)).encode())
                records += len(offsets)
        files.rename(list(zip(drafts, targets, strict=True)))
    except BaseException:
        files.delete(drafts)
        raise
    return records


def _kept_sidecars(opened: Opened, options: SaveOptions) -> Iterator[tuple[str, bytes]]:
    for name in _SIDECARS:
        found = opened.sidecars(name)
        if len(found) > 1:
            click.echo(f"Warning: the sources differ in {name}, so it is left out.", err=True)
        elif found:
            ((path, content),) = found.items()
            yield name, _with_compression(path, content, options) if name == names.SCIO_SPEC else content


def _with_compression(path: str, scio_spec: bytes, options: SaveOptions) -> bytes:
    named = json.loads(sidecars.scio_spec([], options.codec.name))["compression"]
    try:
        document = json.loads(scio_spec) | {"compression": named}
        return f"{json.dumps(document, separators=(',', ':'), ensure_ascii=False)}\n".encode()
    except (ValueError, TypeError, RecursionError) as error:
        raise StorageError(f"{path} is damaged: {error}. Restore it, or move it away.") from None
