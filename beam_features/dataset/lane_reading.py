"""Reads some steps of one epoch's plan, for one rank. Only the blocks of their lanes are fetched, ahead and once."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_features.dataset.lanes import BlockPiece, EpochPlan
from beam_features.offsets import Indices
from beam_features.records.binary import take_strings
from beam_features.records.damage import DamagePolicy
from beam_features.storage.blocks import StoredBlock

_FETCHING_THREADS = 16
_ROUNDS_IN_A_BLOCK = 8
"""Several steps are put together at once, since each visit to a lane costs as much as copying dozens of records."""


def read_steps(
    plan: EpochPlan, blocks: Sequence[StoredBlock], policy: DamagePolicy, steps: range, rows: range
) -> Iterator[pa.Array]:
    """For each of these steps of the epoch, those rows of its batch."""
    period = plan.tracks // math.gcd(steps.step, plan.tracks)
    shelf = _Shelf(plan, blocks, policy)
    try:
        tracks = [_Track(plan, shelf, steps[turn::period], rows) for turn in range(min(period, len(steps)))]
        for track in tracks:
            track.fetch_first()
        yield from map(next, islice(cycle([track.batches() for track in tracks]), len(steps)))
    finally:
        shelf.close()


class _Picked(NamedTuple):
    """Records in the order in which they are wanted. They are copied only into their batch."""

    records: pa.Array
    positions: Indices


class _Shelf:
    """The pieces that lanes will ask for. Neighbouring lanes share a block, whose other pieces wait here."""

    def __init__(self, plan: EpochPlan, blocks: Sequence[StoredBlock], policy: DamagePolicy) -> None:
        self.records_in_a_block = sum(block.records for block in blocks) // len(blocks)
        self._plan = plan
        self._blocks = blocks
        self._policy = policy
        self._threads = ThreadPoolExecutor(_FETCHING_THREADS, "beam_features fetch")
        self._expected: defaultdict[int, list[BlockPiece]] = defaultdict(list)
        self._fetched: dict[int, Future[bytes]] = {}
        self._ready: dict[BlockPiece, _Picked] = {}

    def expect(self, piece: BlockPiece) -> None:
        self._expected[piece.block].append(piece)

    def fetch(self, piece: BlockPiece) -> None:
        if piece not in self._ready and piece.block not in self._fetched:
            self._fetched[piece.block] = self._threads.submit(self._blocks[piece.block].fetch)

    def take(self, piece: BlockPiece) -> _Picked:
        if piece not in self._ready:
            stored = self._fetched.pop(piece.block).result()
            arrays = list(self._blocks[piece.block].decode(stored, self._policy))
            records = arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)
            order = self._plan.order_within(piece.block)
            for each in self._expected.pop(piece.block):
                positions = order[each.start : each.stop]
                if len(positions) == len(records):
                    self._ready[each] = _Picked(records, positions)
                else:  # A copy, or a small piece would keep its whole block in memory.
                    self._ready[each] = _Picked(take_strings([records], positions), np.arange(len(positions)))
        return self._ready.pop(piece)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class _Lane:
    """Gives a lane's records by their positions in it, from `first` on and only forwards."""

    def __init__(self, pieces: Sequence[BlockPiece], shelf: _Shelf, first: int) -> None:
        self._shelf = shelf
        self._unfetched: deque[BlockPiece] = deque()
        self._fetched: deque[BlockPiece] = deque()
        self._held: _Picked
        self._held_end = 0
        for piece in pieces:
            if self._unfetched or self._held_end + piece.stop - piece.start > first:
                self._unfetched.append(piece)
                shelf.expect(piece)
            else:
                self._held_end += piece.stop - piece.start
        self._fetched_end = self._held_end

    def fetch_until(self, stop: int) -> None:
        while self._unfetched and self._fetched_end < stop:
            piece = self._unfetched.popleft()
            self._shelf.fetch(piece)
            self._fetched.append(piece)
            self._fetched_end += piece.stop - piece.start

    def fetch_ahead(self, stop: int) -> None:
        """Up to `stop`, and at least the piece after the one that is held."""
        self.fetch_until(max(stop, self._held_end + 1))

    def read(self, start: int, stop: int) -> Iterator[_Picked]:
        while start < stop:
            while self._held_end <= start:
                self._held = self._shelf.take(self._fetched.popleft())
                self._held_end += len(self._held.positions)
            positions = self._held.positions[start - self._held_end :][: stop - start]
            yield _Picked(self._held.records, positions)
            start += len(positions)


class _Track:
    """Some steps that all use one track."""

    def __init__(self, plan: EpochPlan, shelf: _Shelf, steps: range, rows: range) -> None:
        first, track = divmod(steps.start, plan.tracks)
        stride = max(steps.step // plan.tracks, 1)
        turns = range(first, first + len(steps) * stride, stride)  # The steps, as the track counts its own.
        widths = np.diff(plan.edges)
        lane_of_row = plan.edges.searchsorted(rows, "right") - 1
        self._lanes = [
            (_Lane(plan.pieces(track, lane), shelf, first * int(widths[lane])), int(widths[lane]))
            for lane in range(lane_of_row[0], lane_of_row[-1] + 1)
        ]
        self._row_widths = widths[lane_of_row]
        self._rows_before_lane = plan.edges[lane_of_row] - plan.edges[lane_of_row[0]]
        self._row_in_lane = np.asarray(rows) - plan.edges[lane_of_row]
        self._at_once = max(1, shelf.records_in_a_block // (_ROUNDS_IN_A_BLOCK * int(widths.max()) * stride))
        self._turns = turns

    def fetch_first(self) -> None:
        for lane, width in self._lanes:
            lane.fetch_until((self._turns[: self._at_once][-1] + 1) * width)

    def batches(self) -> Iterator[pa.Array]:
        size = len(self._row_widths)
        for at in range(0, len(self._turns), self._at_once):
            records = self._round(self._turns[at : at + self._at_once])
            following = self._turns[at + self._at_once : at + 2 * self._at_once]
            if following:
                for lane, width in self._lanes:
                    lane.fetch_ahead((following[-1] + 1) * width)
            for start in range(0, len(records), size):
                yield records.slice(start, size)

    def _round(self, turns: range) -> pa.Array:
        """The batches of those turns, end to end."""
        start = turns[0]
        stop = turns[-1] + 1
        parts = [part for lane, width in self._lanes for part in lane.read(start * width, stop * width)]
        firsts = np.cumsum([0, *(len(part.records) for part in parts[:-1])])
        by_lane = np.concatenate([part.positions for part in parts])
        by_lane += np.repeat(firsts, [len(part.positions) for part in parts])
        first_batch = self._rows_before_lane * (stop - start) + self._row_in_lane
        by_batch = first_batch + np.outer(np.asarray(turns) - start, self._row_widths)
        return take_strings([part.records for part in parts], by_lane[by_batch.ravel()])
