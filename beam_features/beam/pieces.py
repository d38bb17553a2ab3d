"""What a save is made from: pieces, each with some records or with the account of some rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from beam_features.describing.summary import InputSummary
from beam_features.engine.features import Features
from beam_features.engine.set_aside import rows_to_store
from beam_features.engine.tally import Tally
from beam_features.errors import UsageError
from beam_features.offsets import offsets_of
from beam_features.plan.layout import KeyLayout
from beam_features.records.binary import to_binary
from beam_features.records.columns import FeatureColumn
from beam_features.records.example_encoding import encode_examples
from beam_features.records.framing import frame_records, unframe_records
from beam_features.records.merging import Collision
from beam_features.spec.fitted import FittedSpec
from beam_features.statistics.collector import Statistics
from beam_features.storage import names
from beam_features.storage.commit import Draft
from beam_features.storage.drafting import DataSetContents, count_records, draft
from beam_features.storage.merge_check import MergeEvidence
from beam_features.storage.observed import Observed, Places, columns_of, merge_groups
from beam_features.storage.options import SaveOptions
from beam_features.storage.reruns import sum_of_checksums
from beam_features.storage.sequence_records import whole_sequences
from beam_features.storage.shards import StagedShard
from beam_features.storage.spool import Framed
from beam_features.storage.staging import StagedFile


@dataclass
class Piece:
    folder: str = ""
    """The name of its split, if it has one."""
    framed: Framed | None = None
    columns: Sequence[FeatureColumn] = ()
    """The same records, if they are needed for statistics or for the schema."""
    places: Places | None = None
    """Only for records that come from a user's steps."""
    tally: Tally | None = None
    set_aside: bytes = b""
    """JSON lines."""
    order: tuple[int, ...] = ()
    merges: MergeEvidence | None = None
    """Only where a user's steps may have merged specs that repeat a name."""
    inputs: InputSummary | None = None
    """The raw columns of the rows that it accounts for, if the save has statistics."""

    def __len__(self) -> int:
        return len(self.framed.offsets) - 1 if self.framed else 0


def account_of(features: Features, by_split: bool, statistics: bool) -> Piece:
    lines = "".join(f"{row.to_json()}\n" for row in rows_to_store(features)).encode()
    folder = features.split if by_split and features.split else ""
    inputs = features.input_summary() if statistics else None
    return Piece(folder, tally=features.tally, set_aside=lines, order=features.batch.order, inputs=inputs)


def account_beside_records(features: Features, statistics: bool) -> Piece:
    """The account of rows whose records reach the save through a user's steps."""
    piece = account_of(features, by_split=False, statistics=statistics)
    piece.merges = MergeEvidence.of_extracted(features) if features.layout.repeated else None
    return piece


def piece_of(features: Features, by_split: bool, asked: Collision | None, statistics: bool) -> Piece:
    check_same_rule(features.layout.rule, asked)
    piece = account_of(features, by_split, statistics)
    piece.columns = features.merged_columns()
    piece.framed = Framed(*encode_examples(piece.columns, len(features), framed=True), piece.order)
    return piece


def piece_of_groups(groups: Sequence[Sequence[bytes]], rule: Collision, asked: Collision | None) -> Piece:
    check_same_rule(rule, asked)
    members = to_binary(list(chain.from_iterable(groups)))
    starts = offsets_of(np.fromiter(map(len, groups), np.int64, len(groups)))
    sequences = whole_sequences(members, starts, rule)
    columns, places = merge_groups(members, starts, rule)
    framed = Framed(*encode_examples(columns, len(groups), framed=True))
    if sequences:
        examples = unframe_records(framed.data).to_pylist()
        records = to_binary([sequences.get(row, example) for row, example in enumerate(examples)])
        framed = Framed(*frame_records(records))
        columns = columns_of(records)
    return Piece(framed=framed, columns=columns, places=places)


def piece_of_extracted_groups(groups: Sequence[Sequence[bytes]], layout: KeyLayout, asked: Collision | None) -> Piece:
    piece = piece_of_groups(groups, layout.rule, asked)
    piece.merges = MergeEvidence.of_written(piece.columns, len(groups), layout) if layout.repeated else None
    return piece


def piece_of_payloads(payloads: Sequence[bytes]) -> Piece:
    return Piece(framed=Framed(*frame_records(payloads)))


def check_same_rule(extractors: Collision, asked: Collision | None) -> None:
    if asked not in (None, extractors):
        raise UsageError(
            f'A save follows its extractor\'s on_collision ("{extractors}"), so that serving agrees with the files. '
            f'Give "{asked}" to ExtractFeatures instead.'
        )


@dataclass
class Notes:
    """All that is kept of some pieces of one folder, besides their records."""

    tally: Tally = field(default_factory=Tally)
    observed: Observed = field(default_factory=Observed)
    statistics: Statistics | None = None
    set_aside: list[tuple[tuple[int, ...], StagedFile]] = field(default_factory=list)
    merges: MergeEvidence | None = None
    records_sum: int = 0
    inputs: InputSummary = field(default_factory=InputSummary)

    def add(self, piece: Piece, options: SaveOptions) -> None:
        if piece.framed:
            self.records_sum += sum_of_checksums(piece.framed)
        self.add_merges(piece.merges)
        if piece.tally:
            self.tally.add(piece.tally)
        if piece.inputs:
            self.inputs.merge(piece.inputs)
        if piece.places is not None:
            self.observed.add(piece.columns, piece.places)
        if options.statistics and piece.framed:
            self.statistics = self.statistics or Statistics()
            self.statistics.add(piece.columns, len(piece))

    def add_merges(self, merges: MergeEvidence | None) -> None:
        if merges:
            self.merges = MergeEvidence.joined([self.merges, merges]) if self.merges else merges

    def check_merges(self, fitted: FittedSpec | None) -> None:
        if self.merges and fitted:
            self.merges.check(fitted.plan.layout)

    @classmethod
    def merged(cls, parts: Iterable["Notes"]) -> "Notes":
        whole = cls()
        for part in parts:
            whole.merge(part)
        return whole

    def merge(self, other: "Notes") -> None:
        self.tally.add(other.tally)
        self.observed.merge(other.observed)
        self.inputs.merge(other.inputs)
        self.set_aside += other.set_aside
        self.records_sum += other.records_sum
        self.add_merges(other.merges)
        if other.statistics is not None:
            self.statistics = other.statistics if self.statistics is None else self.statistics.merge(other.statistics)

    def draft(
        self,
        shards: Iterable[StagedShard],
        fitted: FittedSpec | None,
        options: SaveOptions,
        *,
        observed: bool,
        **place: Any,
    ) -> Draft:
        """`observed`: the records came from a user's steps, so the sidecars follow what they were seen to hold."""
        shards = list(shards)
        set_aside = [file for _, file in sorted(self.set_aside, key=lambda pair: (pair[0], pair[1].crc32c))]
        contents = DataSetContents(fitted, self.tally, set_aside, self.observed if observed else None, **place)
        contents.records_sum = self.records_sum
        if options.statistics:
            types = contents.types(count_records(shards))
            contents.sidecars[names.STATISTICS] = (self.statistics or Statistics()).to_bytes(types)
        if options.statistics and fitted:
            from beam_features.statistics import input_proto  # Slow to load.

            contents.sidecars[names.INPUT_STATISTICS] = input_proto.to_bytes(self.inputs)
        return draft(shards, contents, options)
