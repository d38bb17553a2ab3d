"""Compressing record files. Level 1 is the fastest: isal, or the kernel. Higher levels are zlib-ng."""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, cast, get_args

from isal import isal_zlib
from zlib_ng import zlib_ng

from beam_features._kernel import deflate
from beam_features.errors import require, require_choice
from beam_features.records.decompression import FINAL_BLOCK, RAW, WINDOW_BITS, BlockCompression

Compression = Literal["none", "gzip", "deflate"]

_SUFFIXES = {"none": "", "gzip": ".gz", "deflate": ".deflate"}
# The gzip header holds no time, so equal data gives equal bytes.
_HEADERS = {"none": b"", "gzip": bytes.fromhex("1f8b08000000000004ff"), "deflate": bytes.fromhex("7801")}
_ADLER_MODULUS = 65521
_TRIAL_BYTES = 24 << 10


class CompressingStream(Protocol):
    def compress(self, data: bytes | memoryview, /) -> bytes: ...
    def flush(self) -> bytes: ...


class _Uncompressed:
    def compress(self, data: bytes | memoryview, /) -> bytes:
        return bytes(data)

    def flush(self) -> bytes:
        return b""


class Digest(NamedTuple):
    """What a stream's trailer needs to know of one block's content."""

    size: int
    checksum: int


@dataclass(frozen=True)
class CompressionCodec:
    """A file is written by one `stream`, or as `header`, then blocks that were compressed apart, then `trailer`.

    Either way it is a single stream, since many readers silently stop after the first.
    """

    name: Compression = "gzip"
    level: int = 1

    def __post_init__(self) -> None:
        require_choice("compression", self.name, get_args(Compression))
        require(
            self.level in range(1, 10),
            f"compression_level must be from 1 to 9, not {self.level!r}.",
            option="compression_level",
        )

    @classmethod
    def of(cls, name: str | None, level: int = 1) -> "CompressionCodec":
        """The codec that a user names. None and the names of Beam, Scio and TensorFlow are understood too."""
        name = str(name or "none").lower()
        return cls(cast(Compression, {"uncompressed": "none", "zlib": "deflate"}.get(name, name)), level)

    @property
    def suffix(self) -> str:
        return _SUFFIXES[self.name]

    def stream(self) -> CompressingStream:
        if self.name == "none":
            return _Uncompressed()
        library = isal_zlib if self.level == 1 else zlib_ng
        return cast(CompressingStream, library.compressobj(self.level, wbits=WINDOW_BITS[self.name]))

    @property
    def header(self) -> bytes:
        return _HEADERS[self.name]

    @property
    def block_compression(self) -> BlockCompression:
        return "none" if self.name == "none" else RAW

    def compress_block(self, data: bytes | memoryview) -> bytes:
        """Raw deflate that ends in a full flush, so that it inflates alone and any other block may follow it."""
        return self.block_compressor(data)(data)

    def block_compressor(self, data: bytes | memoryview) -> Callable[[bytes | memoryview], bytes]:
        """`compress_block` for all the blocks that this data is cut into. One trial serves them all."""
        if self.name == "none":
            return bytes
        if self.level == 1 and deflate and _beats_isal(deflate.examples, data):
            return deflate.examples
        return self._by_library

    def _by_library(self, data: bytes | memoryview) -> bytes:
        library = isal_zlib if self.level == 1 else zlib_ng
        compressor = library.compressobj(self.level, wbits=WINDOW_BITS[RAW])
        return b"".join([compressor.compress(data), compressor.flush(library.Z_FULL_FLUSH)])

    def digest(self, data: bytes | memoryview) -> Digest:
        if self.name == "none":
            return Digest(len(data), 0)
        return Digest(len(data), isal_zlib.crc32(data) if self.name == "gzip" else isal_zlib.adler32(data))

    def trailer(self, digests: Iterable[Digest]) -> bytes:
        """What ends a stream of blocks with these digests."""
        if self.name == "none":
            return b""
        return FINAL_BLOCK + (_gzip_trailer(digests) if self.name == "gzip" else _zlib_trailer(digests))


def _gzip_trailer(digests: Iterable[Digest]) -> bytes:
    crc = total = 0
    for size, checksum in digests:
        crc = zlib_ng.crc32_combine(crc, checksum, size)
        total += size
    return struct.pack("<II", crc, total % 2**32)


def _zlib_trailer(digests: Iterable[Digest]) -> bytes:
    """Adler-32 is 1 plus the sum of the bytes, and the sum of that figure after each byte. No library combines them."""
    low = 1
    high = 0
    for size, checksum in digests:
        block_high, block_low = divmod(checksum, 1 << 16)
        high = (high + block_high + size * (low - 1)) % _ADLER_MODULUS
        low = (low + block_low - 1) % _ADLER_MODULUS
    return struct.pack(">HH", high, low)


def _beats_isal(encode: Callable[[bytes | memoryview], bytes], data: bytes | memoryview) -> bool:
    """On Examples of many small features the kernel beats isal in size and time. A trial on the start tells."""
    if not 4 * _TRIAL_BYTES < len(data) < 2**31:
        return False
    trial = data[:_TRIAL_BYTES]
    return len(encode(trial)) < len(isal_zlib.compress(trial, 1, WINDOW_BITS[RAW]))
