"""Compressing record files. Level 1 is the fastest: isal, or the kernel. Higher levels are libdeflate or zlib-ng."""

import struct
from dataclasses import dataclass
from typing import Literal, Protocol, cast, get_args

import deflate as libdeflate
from isal import isal_zlib
from zlib_ng import zlib_ng

from beam_features._kernel import deflate
from beam_features.errors import require, require_choice

Compression = Literal["none", "gzip", "deflate"]

_SUFFIXES = {"none": "", "gzip": ".gz", "deflate": ".deflate"}
_WINDOW_BITS = {"gzip": 31, "deflate": 15}
_GZIP_HEADER = bytes.fromhex("1f8b08000000000004ff")
_TRIAL_BYTES = 24 << 10


class Stream(Protocol):
    def compress(self, data: bytes | memoryview, /) -> bytes: ...
    def flush(self) -> bytes: ...


class _Uncompressed:
    def compress(self, data: bytes | memoryview, /) -> bytes:
        return bytes(data)

    def flush(self) -> bytes:
        return b""


@dataclass(frozen=True)
class Codec:
    name: Compression = "gzip"
    level: int = 1

    def __post_init__(self) -> None:
        require_choice("compression", self.name, get_args(Compression))
        require(self.level in range(1, 10), f"compression_level must be from 1 to 9, not {self.level!r}.")

    @classmethod
    def of(cls, name: str | None, level: int = 1) -> "Codec":
        """From a user's words: None, and the names that Beam, Scio and TensorFlow use, are understood too."""
        name = str(name or "none").lower()
        return cls(cast(Compression, {"uncompressed": "none", "zlib": "deflate"}.get(name, name)), level)

    @property
    def suffix(self) -> str:
        return _SUFFIXES[self.name]

    def compress_block(self, data: bytes | memoryview) -> bytes:
        """A block that stands alone. Its header holds no time, so equal data gives equal bytes."""
        if self.name == "none":
            return bytes(data)
        if self == Codec("gzip", 1) and _suits_the_kernel(data):
            return _GZIP_HEADER + deflate.examples(data) + struct.pack("<II", isal_zlib.crc32(data), len(data))
        if self.level == 1:
            return isal_zlib.compress(data, 1, _WINDOW_BITS[self.name])
        return bytes((libdeflate.gzip_compress if self.name == "gzip" else libdeflate.zlib_compress)(data, self.level))

    def stream(self) -> Stream:
        """One stream for a whole file. A deflate file must be written so: TensorFlow ignores a second stream."""
        if self.name == "none":
            return _Uncompressed()
        library = isal_zlib if self.level == 1 else zlib_ng
        return cast(Stream, library.compressobj(self.level, wbits=_WINDOW_BITS[self.name]))


def _suits_the_kernel(data: bytes | memoryview) -> bool:
    """On Examples of many small features the kernel beats isal in size and time. A trial on the start tells."""
    trial = data[:_TRIAL_BYTES]
    return 4 * _TRIAL_BYTES < len(data) < 2**31 and len(deflate.examples(trial)) < len(
        isal_zlib.compress(trial, 1, -15)
    )
