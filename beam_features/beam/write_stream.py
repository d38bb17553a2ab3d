"""Writing an unbounded PCollection of pieces: each pane of each window becomes a data set of its own.

A runner may fire a pane again with other rows, so a pane is only staged when it fires. It is committed from input that
the runner has stored, and what a failed attempt staged is never used.
"""

import logging
import posixpath
import random
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import IntervalWindow
from apache_beam.utils.windowed_value import PaneInfoTiming, WindowedValue

from beam_features import files
from beam_features.beam import panes
from beam_features.beam.coding import pack_value, unpack_value
from beam_features.beam.destination import Committed, Destination, report_written
from beam_features.beam.pieces import Notes, Piece
from beam_features.beam.settings import Settings
from beam_features.beam.stable_input import MapStableInput
from beam_features.engine.tally import Tally
from beam_features.errors import require
from beam_features.files.remote.options import StoreOptions
from beam_features.records.columns import FeatureColumn
from beam_features.records.compression import CompressionCodec
from beam_features.records.decompression import decompress_block
from beam_features.records.framing import frame_records, unframe_records
from beam_features.storage import names, placement
from beam_features.storage.merge_check import MergeEvidence
from beam_features.storage.observed import columns_of
from beam_features.storage.panes import SealedPane, publish, seal
from beam_features.storage.shards import StagedShard
from beam_features.storage.spool import BLOCK_BYTES, Framed
from beam_features.storage.spool_files import SpoolFiles
from beam_features.storage.staging import Staging
from beam_features.storage.writer import stage_shards

_log = logging.getLogger("beam_features")
_WAITING_CODEC = CompressionCodec("gzip", 1)

_PaneKey = tuple[str, str]
"""The split, and the name of the rows' own window if they wait in another."""
_ShardKey = tuple[str, str, int]


class _Waiting(NamedTuple):
    """All that the runner holds of a piece until its pane fires."""

    compressed: bytes
    set_aside: bytes
    tally: Tally | None = None
    places: bytes = b""
    """Compressed, since they name every feature."""
    merges: MergeEvidence | None = None
    inputs: bytes = b""
    """Compressed, since they name every column."""


def check_stream(elements: beam.PCollection, to: Destination) -> None:
    """Refuse, while the graph is built, the windows, options and folders that a stream cannot be saved with."""
    panes.check_windowing(elements.windowing)
    require(
        to.options.if_exists == "error",
        "A stream only adds folders: replacing or skipping a window would lose rows after a restart. "
        "Leave out if_exists.",
    )
    if not files.is_remote(to.staging.root):
        placement.check_stream(to.staging.root, to.splits)


@cache
def _check_folder_once(staging: Staging, splits: tuple[str, ...]) -> None:
    """Once in each worker process, since it lists every window."""
    placement.check_stream(staging.root, splits)


def write_stream(pieces: "beam.PCollection[Piece]", to: Destination, settings: object) -> "beam.PCollection[Committed]":
    to = replace(to, staging=to.staging.for_stream())
    windowing = panes.keeping_every_row(pieces.windowing)
    # Sessions merge within a key, so a key for each shard would tear them apart.
    writers = 1 if windowing.windowfn.is_merging() else to.options.num_shards or 1
    deal = panes.ParDoWithWindowing(windowing, Deal(writers, to.options.shuffle)).with_output_types(
        tuple[_ShardKey, bytes]
    )
    stage = panes.ParDoWithWindowing(panes.following(windowing), Stage(to, writers)).with_output_types(
        tuple[_PaneKey, bytes]
    )
    staged = pieces | "Deal" >> deal | "ByShard" >> beam.GroupByKey() | "Stage" >> stage
    if writers > 1:
        staged |= "ByPane" >> beam.GroupByKey()
    else:
        staged |= "WholePane" >> beam.MapTuple(lambda key, part: (key, [part])).with_output_types(Any)
    sealed = staged | "Seal" >> beam.ParDo(Seal(to), settings).with_output_types(bytes)
    return sealed | "Publish" >> MapStableInput(partial(_publish, to.store_options))


class Deal(beam.DoFn):
    """Deals the records of each piece evenly to the shards of its window."""

    def __init__(self, shards: int, seed: int | None) -> None:
        super().__init__()
        self._shards = shards
        self._seed = seed

    def setup(self) -> None:
        self._next = random.randrange(self._shards)  # Workers that see few rows must not all begin with one shard.
        self._generator = None if self._seed is None else np.random.default_rng(self._seed)

    def process(self, piece: Piece, window: IntervalWindow = beam.DoFn.WindowParam) -> Iterator[Any]:
        stand_in = panes.stand_in(window)
        own_name = panes.window_name(window) if stand_in else ""
        for number, (shard, framed) in enumerate(self._divide(piece)):
            compressed = _WAITING_CODEC.compress_block(framed) if framed else b""
            waiting = _Waiting(compressed, b"")
            if number == 0:
                places = zlib.compress(pack_value(piece.places), 1) if piece.places else b""
                inputs = zlib.compress(pack_value(piece.inputs), 1) if piece.inputs else b""
                waiting = _Waiting(compressed, piece.set_aside, piece.tally, places, piece.merges, inputs)
            keyed = (piece.folder, own_name, shard), pack_value(waiting)
            yield WindowedValue(keyed, stand_in.max_timestamp(), (stand_in,)) if stand_in else keyed

    def _divide(self, piece: Piece) -> list[tuple[int, bytes]]:
        """At least one part, which carries the account of the piece's rows."""
        if piece.framed is None or not len(piece) or self._shards == 1:
            return [(self._next, piece.framed.data if piece.framed else b"")]
        payloads = unframe_records(piece.framed.data)
        shards = (self._next + np.arange(len(piece))) % self._shards
        self._next = (self._next + len(piece)) % self._shards
        if self._generator:
            self._generator.shuffle(shards)
        return [
            (shard, frame_records(payloads.take(np.flatnonzero(shards == shard)))[0])
            for shard in np.unique(shards).tolist()
        ]


class Stage(beam.DoFn):
    """Stages one worker's share of a pane, a piece at a time."""

    def __init__(self, to: Destination, writers: int) -> None:
        super().__init__()
        self._to = to
        self._options = replace(to.options, num_shards=1) if writers > 1 else to.options

    def process(self, group: tuple[_ShardKey, Iterable[bytes]]) -> Iterator[tuple[_PaneKey, bytes]]:
        (split, own_name, _), packed = group
        if not any(True for _ in packed):  # Runners also fire panes that hold nothing.
            return
        _check_folder_once(self._to.staging, tuple(self._to.splits))
        notes = Notes()
        with SpoolFiles(self._to.staging, durable=True) as bad_rows:
            batches = self._described(_unpacked(packed, notes, bad_rows), notes)
            shards = stage_shards(self._to.staging, batches, self._options)
        notes.set_aside = [((number,), file) for number, file in enumerate(bad_rows.closed_files)]
        yield (split, own_name), pack_value((shards, notes))

    def _described(self, batches: Iterable[Framed], notes: Notes) -> Iterator[Framed]:
        """Statistics are taken here, since those of a single message are far larger than it is."""
        for framed in batches:
            columns: list[FeatureColumn] = []
            if self._to.observed or self._to.options.statistics:
                columns = columns_of(unframe_records(framed.data))
            notes.add(
                Piece(framed=framed, columns=columns, places=set() if self._to.observed else None), self._to.options
            )
            yield framed


def _unpacked(packed: Iterable[bytes], notes: Notes, bad_rows: SpoolFiles) -> Iterator[Framed]:
    """The records, in batches of about a block. The rest goes to `notes` and `bad_rows`."""
    gathered = bytearray()
    for compressed, set_aside, tally, places, merges, inputs in map(unpack_value, packed):
        notes.add_merges(merges)
        if places:
            notes.observed.add((), unpack_value(zlib.decompress(places)))
        if inputs:
            notes.inputs.merge(unpack_value(zlib.decompress(inputs)))
        if tally:
            notes.tally.add(tally)
        if set_aside:
            bad_rows.append(set_aside)
        gathered += decompress_block(compressed, _WAITING_CODEC.block_compression)
        if len(gathered) >= BLOCK_BYTES:
            yield Framed(*frame_records(unframe_records(gathered)))
            gathered.clear()
    if gathered:
        yield Framed(*frame_records(unframe_records(gathered)))


class Seal(beam.DoFn):
    def __init__(self, to: Destination) -> None:
        super().__init__()
        self._to = to

    def process(
        self,
        group: tuple[_PaneKey, Iterable[bytes]],
        settings: Settings | None,
        window: IntervalWindow = beam.DoFn.WindowParam,
        pane: Any = beam.DoFn.PaneInfoParam,
    ) -> Iterator[bytes]:
        to = self._to
        (split, own_name), packed = group
        parts: list[tuple[list[StagedShard], Notes]] = list(map(unpack_value, packed))
        if not parts:
            return
        staged = [shard for shards, _ in parts for shard in shards]
        shards = [
            shard._replace(name=names.shard_name(number, len(staged), to.options.suffix))
            for number, shard in enumerate(staged)
        ]
        name = f"{own_name or panes.window_name(window)}_pane-{max(pane.index, 0):04d}"
        notes = Notes.merged(noted for _, noted in parts)
        fitted = to.fitted(settings)
        # Any other pane may hold a record and not the account of its row.
        if pane.index <= 0 and not (pane.timing == PaneInfoTiming.EARLY and to.options.num_shards):
            notes.check_merges(fitted)
        draft = notes.draft(shards, fitted, to.options, observed=to.observed, split=split or None, window=name)
        yield pack_value(seal(to.staging, draft))


def _publish(_: StoreOptions, packed: bytes) -> Committed:
    """Unpickling the first argument gives the worker the launcher's options for stores."""
    pane: SealedPane = unpack_value(packed)
    publish(pane)
    report_written(posixpath.dirname(pane.folder), pane.manifest.rows.written)
    for message in pane.manifest.warnings:
        _log.warning("%s: %s", pane.folder, message)
    return pane.folder, pane.manifest
