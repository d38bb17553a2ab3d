"""Writing a bounded PCollection of pieces: they are spooled, written as shards, and committed."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsList

from beam_features import files
from beam_features.beam.coding import unpack_value
from beam_features.beam.destination import Committed, Destination, report_written
from beam_features.beam.pieces import Notes, Piece
from beam_features.beam.runner import OnBeam, Packed, packed_items, unpacked_items
from beam_features.beam.settings import Settings
from beam_features.beam.spooling import Spooled, SpoolPieces
from beam_features.beam.steps import flat_step, flattened, in_global_window, map_step
from beam_features.errors import BeamFeaturesWarning, SettingsError, UsageError
from beam_features.runner import ONLY
from beam_features.storage.manifest import Manifest
from beam_features.storage.shards import StagedShard
from beam_features.storage.writer import ShardWriter

_MERGING_TASKS = 64


def write_batch(
    pieces: Sequence["beam.PCollection[Piece]"],
    to: Destination,
    settings: object,
    verdict: beam.PCollection | None,
    period: object,
) -> "beam.PCollection[Committed]":
    """Nothing is committed before the `verdict` on the bad rows, if there is to be one."""
    runner = OnBeam(pieces[0].pipeline)
    version = runner.start | "CheckFolder" >> map_step(lambda _: to.begin() or "").with_output_types(str)
    if verdict is not None:
        version |= "AwaitVerdict" >> map_step(lambda item, _: item, AsList(verdict)).with_output_types(str)
    folders = version | "Folders" >> flat_step(_folders_to_write, to).with_output_types(Packed)
    # The pieces are spooled before they are flattened, since a runner may hold all that a Flatten is given.
    spools = [
        in_global_window(some, f"Unwindow{n}") | f"Spool{n}" >> beam.ParDo(SpoolPieces(to)).with_output_types(Any)
        for n, some in enumerate(pieces, 1)
    ]
    spooled = flattened(spools)
    blocks = spooled | "Blocks" >> flat_step(_blocks_of).with_output_types(Packed)
    notes = spooled | "Notes" >> flat_step(_notes_of).with_output_types(Packed)
    if to.options.statistics or to.checks_merges:  # Each bundle's notes are large, so the commit is given only a few.
        notes = runner.by_key("MergeNotes", notes, lambda key, parts, _: [(key, Notes.merged(parts))])
    shards = ShardWriter(to.staging, to.options).write(runner, blocks, folders)
    return version | "Commit" >> flat_step(_commit, AsIter(shards), AsIter(notes), settings, period, to)


def skip_batch(pipeline: beam.Pipeline, to: Destination, period: object) -> "beam.PCollection[Committed]":
    return pipeline | beam.Impulse() | "Skip" >> flat_step(_skip, period, to)


def _existing(to: Destination) -> Iterator[Committed]:
    """The data sets that the output folder holds."""
    for name in to.folders:
        folder = files.join(to.staging.root, name)
        if manifest := Manifest.find(folder):
            yield folder, manifest


def _folders_to_write(version: str, to: Destination) -> Iterator[Packed]:
    return packed_items([(ONLY, to.folders if version else ())])


def _skip(_: object, period: bytes | None, to: Destination) -> Iterator[Committed]:
    to.skip(unpack_value(period) if period else None)
    return _existing(to)


def _blocks_of(spooled: Spooled) -> Iterator[Packed]:
    return packed_items([((spooled.folder, 0), spooled.blocks)])


def _notes_of(spooled: Spooled) -> Iterator[Packed]:
    task = spooled.blocks[0].address.crc32c % _MERGING_TASKS if spooled.blocks else 0
    yield (spooled.folder, task), spooled.notes


def _commit(
    version: str,
    shards: Iterable[Packed],
    packed: Iterable[Packed],
    settings: Settings | None,
    period: bytes | None,
    to: Destination,
) -> Iterator[Committed]:
    if not version:
        return _skip(version, period, to)
    notes = {folder: Notes() for folder in to.folders}
    # Sums of floats depend on their order, and every attempt of this step must write the same statistics.
    for (folder, _), part in unpacked_items(sorted(packed) if to.options.statistics else packed):
        notes[folder].merge(part)
    staged: dict[str, list[StagedShard]] = defaultdict(list)
    for (folder, _), shard in unpacked_items(shards):
        staged[folder].append(shard)
    fitted = to.fitted(settings)
    drafts = {}
    try:
        for folder, found in notes.items():
            found.check_merges(fitted)
            drafts[folder] = found.draft(
                staged[folder], fitted, to.options, observed=to.observed, split=folder or None, run=to.staging.run
            )
    except (UsageError, SettingsError):
        to.staging.discard()  # No attempt of this step can succeed.
        raise
    to.commit(drafts, version, unpack_value(period) if period else None)
    report_written(to.staging.root, sum(draft.manifest.rows.written for draft in drafts.values()))
    for message in dict.fromkeys(message for draft in drafts.values() for message in draft.manifest.warnings):
        warnings.warn(message, BeamFeaturesWarning, stacklevel=1)
    return _existing(to)
