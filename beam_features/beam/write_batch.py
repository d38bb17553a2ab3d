"""Writing a bounded PCollection of pieces: spool, plan, assemble, commit."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from beam_features import files
from beam_features.beam.coding import pack, unpack
from beam_features.beam.pieces import Notes, Piece
from beam_features.beam.steps import flat_step, flattened, in_global_window
from beam_features.beam.worker_cache import SettingsDecoder
from beam_features.errors import BeamFeaturesWarning
from beam_features.storage import names, shuffling
from beam_features.storage.commit import commit, should_write
from beam_features.storage.manifest import Manifest
from beam_features.storage.options import SaveOptions
from beam_features.storage.shards import ShardPlan, StagedShard, assemble, plan_shards
from beam_features.storage.spool import Spool, SpooledBlock
from beam_features.storage.staging import Staging, StagingWriter
from beam_features.storage.writer import spool_all

_Key = tuple[str, int]
"""A folder, and the number of a task for it. Grouping by it hands each task to any worker."""
_Task = tuple[_Key, Any]


class _Spooled(NamedTuple):
    folder: str
    blocks: list[SpooledBlock]
    notes: bytes = b""


Committed = tuple[str, Manifest]
"""A data set's folder and its manifest."""


@dataclass(frozen=True)
class Destination:
    staging: Staging
    options: SaveOptions
    splits: Sequence[str]
    decoder: SettingsDecoder | None
    observed: bool

    @property
    def folders(self) -> Sequence[str]:
        return self.splits or [""]


def write_batch(pieces: Sequence[Any], to: Destination, settings: Any, verdict: Any) -> Any:
    """Gives each `Committed`. Nothing is committed before the `verdict` on the bad rows, if there is to be one."""
    start = pieces[0].pipeline | "Start" >> beam.Impulse()
    checked = start | "CheckFolder" >> beam.Map(
        lambda _: should_write(to.staging.root, to.splits, to.options.if_exists)
    )
    # Spooled before they are flattened, since a runner may hold all that a Flatten is given.
    pieces = [in_global_window(some, f"Unwindow{n}") for n, some in enumerate(pieces, 1)]
    spools = [some | f"Spool{n}" >> beam.ParDo(_Spool(to)).with_output_types(Any) for n, some in enumerate(pieces, 1)]
    spooled = flattened(spools)
    blocks = spooled
    if to.options.shuffle is not None:
        blocks = (
            start
            | "PlanShuffle" >> flat_step(_plan_hands, beam.pvalue.AsIter(blocks)).with_output_types(_Task)
            | "SpreadHands" >> beam.GroupByKey()
            | "Deal" >> flat_step(_deal, to).with_output_types(tuple[_Key, bytes])
            | "ByBucket" >> beam.GroupByKey()
            | "Gather" >> flat_step(_gather, to)
        )
    if verdict is not None:
        checked |= "AwaitVerdict" >> beam.Map(lambda wanted, _: wanted, beam.pvalue.AsList(verdict))
    shards = (
        checked
        | "PlanShards" >> flat_step(_plan, beam.pvalue.AsIter(blocks), to).with_output_types(_Task)
        | "SpreadShards" >> beam.GroupByKey()
        | "Assemble" >> flat_step(_assemble, to)
    )
    return checked | "Commit" >> flat_step(
        _commit, beam.pvalue.AsIter(shards), beam.pvalue.AsIter(spooled), settings, to
    )


def existing(to: Destination) -> Iterator[Committed]:
    """The data sets that the output folder holds."""
    for name in to.folders:
        folder = files.join(to.staging.root, name)
        if files.stat(files.join(folder, names.MANIFEST)):
            yield folder, Manifest.read(folder)


class _Spool(beam.DoFn):
    def __init__(self, to: Destination) -> None:
        super().__init__()
        self._to = to

    def start_bundle(self) -> None:
        self._spools: dict[str, Spool] = defaultdict(lambda: Spool(self._to.staging, self._to.options.spool_codec))
        self._notes: dict[str, Notes] = defaultdict(Notes)
        self._set_aside: dict[str, tuple[tuple[int, ...], StagingWriter]] = {}

    def process(self, piece: Piece) -> None:
        self._notes[piece.folder].add(piece, self._to.options)
        if piece.framed:
            self._spools[piece.folder].add(piece.framed)
        if piece.set_aside:
            if piece.folder not in self._set_aside:
                self._set_aside[piece.folder] = piece.order, self._to.staging.create()
            self._set_aside[piece.folder][1].write(piece.set_aside)

    def finish_bundle(self) -> Iterator[Any]:
        for folder, (order, writer) in self._set_aside.items():
            writer.close()
            self._notes[folder].set_aside.append((order, writer.staged))
        for folder, notes in self._notes.items():
            yield GlobalWindows.windowed_value(_Spooled(folder, self._spools[folder].close(), pack(notes)))


def _by_folder(found: Iterable[tuple[Any, ...]]) -> dict[str, list[Any]]:
    grouped: dict[str, list[Any]] = defaultdict(list)
    for folder, items, *_ in found:
        grouped[folder] += items
    return grouped


def _plan_hands(_: bytes, blocks: Iterable[_Spooled]) -> Iterator[_Task]:
    for folder, found in _by_folder(blocks).items():
        yield from (((folder, hand.number), hand) for hand in shuffling.plan_hands(found))


def _deal(task: tuple[_Key, Iterable[shuffling.Hand]], to: Destination) -> Iterator[tuple[_Key, bytes]]:
    (folder, _), (hand,) = task
    for bucket, dealt in shuffling.deal(hand, to.options.spool_codec, to.options.shuffle or 0):
        yield (folder, bucket), pack(dealt)


def _gather(group: tuple[_Key, Iterable[bytes]], to: Destination) -> Iterator[_Spooled]:
    (folder, bucket), dealt = group
    yield _Spooled(folder, spool_all(to.staging, [shuffling.gather(bucket, map(unpack, dealt))], to.options))


def _plan(wanted: bool, blocks: Iterable[_Spooled], to: Destination) -> Iterator[_Task]:
    found = _by_folder(blocks)
    for folder in to.folders if wanted else ():
        yield from (((folder, number), plan) for number, plan in enumerate(plan_shards(found[folder], to.options)))


def _assemble(task: tuple[_Key, Iterable[ShardPlan]], to: Destination) -> Iterator[tuple[str, list[StagedShard]]]:
    (folder, _), (plan,) = task
    yield folder, [assemble(plan, to.options, to.staging)]


def _commit(
    wanted: bool,
    shards: Iterable[tuple[str, list[StagedShard]]],
    spooled: Iterable[_Spooled],
    settings: str | None,
    to: Destination,
) -> Iterator[Committed]:
    if not wanted:
        to.staging.discard()
        return existing(to)
    notes, staged = {folder: Notes() for folder in to.folders}, _by_folder(shards)
    for folder, _, packed in spooled:
        notes[folder].merge(unpack(packed))
    fitted = to.decoder.decode(settings) if to.decoder and settings else None
    drafts = {
        folder: found.draft(staged[folder], fitted, to.options, observed=to.observed, split=folder or None)
        for folder, found in notes.items()
    }
    commit(to.staging, drafts, to.options.if_exists)
    for message in dict.fromkeys(message for draft in drafts.values() for message in draft.manifest.warnings):
        warnings.warn(message, BeamFeaturesWarning, stacklevel=1)
    return existing(to)
