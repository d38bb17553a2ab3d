"""Undoes gzip and zlib ("deflate") compression, in bounded memory, and notices when the end is missing."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import deflate
from isal import isal_zlib

from beam_features.errors import FormatError

PIECE_BYTES = 1 << 20
_MAX_RATIO = 1032  # No deflate stream expands more.
_WINDOW_BITS = {"gzip": 31, "deflate": 15}
_INPUT_BYTES = 1 << 16  # What is left over is copied at each step, so steps are short.


class CompressionError(FormatError):
    """Compressed data is damaged. The message is a clause, for the reader to put after the place."""


def guess_compression(head: bytes) -> str:
    """What the first bytes look like. A plain TFRecord file can look like either, so rule that out first."""
    if head.startswith(b"\x1f\x8b"):
        return "gzip"
    is_zlib = len(head) >= 2 and head[0] & 0x8F == 0x08 and int.from_bytes(head[:2]) % 31 == 0
    return "deflate" if is_zlib else "none"


def decompress_stream(pieces: Iterable[bytes], compression: str) -> Iterator[bytes]:
    """The content in pieces of bounded size. Members or streams that follow one another are all read."""
    if compression == "none":
        yield from pieces
        return
    inflater = None
    try:
        for data in (piece[at : at + _INPUT_BYTES] for piece in pieces for at in range(0, len(piece), _INPUT_BYTES)):
            more = True
            while more:
                inflater = inflater or isal_zlib.decompressobj(_WINDOW_BITS[compression])
                if content := inflater.decompress(data, PIECE_BYTES):
                    yield content
                if inflater.eof:
                    data, inflater = inflater.unused_data, None
                    more = bool(data)
                else:
                    data = inflater.unconsumed_tail
                    more = bool(data or content)
    except isal_zlib.error as error:  # type: ignore[misc]  # Its stub has the wrong type.
        raise CompressionError(f"the {compression} data is damaged ({error})") from None
    if inflater:
        raise CompressionError(f"the {compression} data is cut short")


def decompress_block(data: bytes, compression: str, *, max_bytes: int = 1 << 31) -> bytes | bytearray:
    """The content of one block of a shard: a single gzip member, a zlib stream, or plain bytes."""
    if compression == "gzip" and 0 < claimed_size(data) <= min(max_bytes, _MAX_RATIO * len(data)):
        with suppress(deflate.DeflateError, ValueError):  # The slower way says what is wrong.
            content = deflate.gzip_decompress(data)
            if deflate.crc32(content) == int.from_bytes(data[-8:-4], "little"):  # Else other members follow.
                return content
    pieces = []
    for piece in decompress_stream([data], compression):
        pieces.append(piece)
        if (max_bytes := max_bytes - len(piece)) < 0:
            raise CompressionError("the block is too large to hold in memory")
    return b"".join(pieces)


def claimed_size(member: bytes) -> int:
    """The size that a gzip member's trailer gives for its content."""
    return int.from_bytes(member[-4:], "little")
