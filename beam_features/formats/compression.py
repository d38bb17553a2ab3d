"""Compressing record files. Level 1 is isal, the fastest; higher levels are libdeflate or zlib-ng."""

from dataclasses import dataclass
from typing import Literal, Protocol, cast, get_args

import deflate
from isal import isal_zlib
from zlib_ng import zlib_ng

from beam_features.errors import require, require_choice

Compression = Literal["none", "gzip", "deflate"]

_SUFFIXES = {"none": "", "gzip": ".gz", "deflate": ".deflate"}
_WINDOW_BITS = {"gzip": 31, "deflate": 15}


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
        if self.level == 1:
            return isal_zlib.compress(data, 1, _WINDOW_BITS[self.name])
        return bytes((deflate.gzip_compress if self.name == "gzip" else deflate.zlib_compress)(data, self.level))

    def stream(self) -> Stream:
        """One stream for a whole file. A deflate file must be written so: TensorFlow ignores a second stream."""
        if self.name == "none":
            return _Uncompressed()
        library = isal_zlib if self.level == 1 else zlib_ng
        return cast(Stream, library.compressobj(self.level, wbits=_WINDOW_BITS[self.name]))
