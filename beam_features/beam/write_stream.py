"""Writing an unbounded PCollection of pieces: each pane of each window becomes a data set of its own."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.trigger import AccumulationMode
from apache_beam.transforms.window import GlobalWindows

from beam_features import files
from beam_features.beam.coding import pack, unpack
from beam_features.beam.pieces import Notes, Piece
from beam_features.beam.write_batch import Committed, Destination
from beam_features.errors import DataSetExistsError, require
from beam_features.storage.commit import commit
from beam_features.storage.manifest import Manifest
from beam_features.storage.staging import Staging
from beam_features.storage.writer import stage_shards


def write_stream(pieces: Any, to: Destination, settings: Any) -> Any:
    """Gives each `Committed`."""
    windowing = pieces.windowing
    require(
        windowing.windowfn != GlobalWindows(),
        "An unbounded input is saved window by window. Put beam.WindowInto(FixedWindows(...)) before the extraction.",
    )
    require(
        windowing.accumulation_mode == AccumulationMode.DISCARDING,
        "Accumulating panes would write rows twice. Give WindowInto accumulation_mode=AccumulationMode.DISCARDING.",
    )
    return (
        pieces
        | "Pack" >> beam.Map(lambda piece: _packed(piece, to)).with_output_types(tuple[str, bytes])
        | "ByPane" >> beam.GroupByKey()
        | "WritePane" >> beam.ParDo(_WritePane(to), settings).with_output_types(Any)
    )


def _packed(piece: Piece, to: Destination) -> tuple[str, bytes]:
    notes = Notes()
    notes.add(piece, to.options)
    return piece.folder, pack((piece.framed, piece.set_aside, notes))


def pane_name(window: Any, pane_index: int) -> str:
    """Sorts by time, and has no character that a file system minds."""
    edges = (edge.to_utc_datetime() for edge in (window.start, window.end))
    name = "_".join(f"{edge:%Y-%m-%dT%H-%M-%S}{f'.{edge:%f}' if edge.microsecond else ''}Z" for edge in edges)
    return f"{name}_pane-{pane_index:04d}" if pane_index > 0 else name


class _WritePane(beam.DoFn):
    def __init__(self, to: Destination) -> None:
        super().__init__()
        self._to = to

    def process(
        self,
        group: tuple[str, Iterable[bytes]],
        settings: str | None,
        window: Any = beam.DoFn.WindowParam,
        pane: Any = beam.DoFn.PaneInfoParam,
    ) -> Iterator[Committed]:
        to, (split, packed) = self._to, group
        # Sorted, so that a retried pane gives the very same files, and is known by them.
        parts = sorted(map(unpack, packed), key=lambda part: (part[0].data if part[0] else b"", part[1]))
        if not parts:
            return
        name = pane_name(window, pane.index)
        fitted = to.decoder.decode(settings) if to.decoder and settings else None
        for attempt in range(1, 1_000_000):
            staging = Staging(files.join(to.staging.root, split, name if attempt == 1 else f"{name}_run-{attempt}"))
            notes = Notes()
            for _, _, noted in parts:
                notes.merge(unpack(pack(noted)))
            if lines := b"".join(set_aside for _, set_aside, _ in parts):
                notes.set_aside.append(((), staging.write(lines)))
            shards = stage_shards(staging, (framed._replace(order=()) for framed, _, _ in parts if framed), to.options)
            draft = notes.draft(shards, fitted, to.options, observed=to.observed, window=name)
            try:
                commit(staging, {"": draft}, to.options.if_exists)
            except DataSetExistsError:
                if Manifest.read(staging.root).shards != draft.manifest.shards:
                    continue  # A restarted job has other rows for this window. Failing would stall the stream.
            for message in draft.manifest.warnings:
                logging.getLogger("beam_features").warning("%s: %s", name, message)
            yield staging.root, Manifest.read(staging.root)
            return
