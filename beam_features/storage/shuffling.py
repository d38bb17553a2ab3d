"""Shuffling all records: each draws a random rank, goes to the bucket of that rank, and is sorted there."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_features.formats.columns import Indices, offsets_of
from beam_features.formats.compression import Codec
from beam_features.formats.decompression import decompress_block
from beam_features.formats.framing import frame_records, unframe_records
from beam_features.storage.spool import Framed, SpooledBlock, read_blocks

BUCKET_BYTES = 64 << 20
_RANKS = 2**62


class Hand(NamedTuple):
    """The blocks that one worker deals out at once."""

    number: int
    buckets: int
    blocks: Sequence[SpooledBlock]


class Dealt(NamedTuple):
    ranks: Indices
    payloads: pa.Array


def plan_hands(blocks: Iterable[SpooledBlock]) -> list[Hand]:
    blocks = sorted(blocks, key=lambda block: (block.order, block.crc32c))
    buckets = max(1, math.ceil(sum(block.raw_size for block in blocks) / BUCKET_BYTES))
    step = max(1, math.ceil(len(blocks) / buckets))
    return [Hand(first, buckets, blocks[first : first + step]) for first in range(0, len(blocks), step)]


def deal(hand: Hand, codec: Codec, seed: int) -> Iterator[tuple[int, Dealt]]:
    """The hand's records, by bucket."""
    parts = [unframe_records(decompress_block(content, codec.name)) for content in read_blocks(hand.blocks)]
    payloads = pa.concat_arrays(parts)
    ranks = np.random.default_rng([seed, hand.number]).integers(_RANKS, size=len(payloads))
    order = np.argsort(ranks)
    bounds = offsets_of(np.bincount(ranks // -(-_RANKS // hand.buckets)))
    for bucket in np.flatnonzero(np.diff(bounds)).tolist():
        chosen = order[bounds[bucket] : bounds[bucket + 1]]
        yield bucket, Dealt(ranks[chosen], payloads.take(chosen))


def gather(bucket: int, dealt: Iterable[Dealt]) -> Framed:
    ranks, payloads = zip(*dealt, strict=True)
    return Framed(*frame_records(pa.concat_arrays(payloads).take(np.argsort(np.concatenate(ranks)))), (bucket,))
