"""The MurmurHash3 variants that we and Featran hash strings with. Stored data depends on them: they never change."""

import struct

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_WORD = 2**64 - 1
_HALF_WORD = 2**32 - 1
_C1 = 0x87C37B91114253D5
_C2 = 0x4CF5AD432745937F


def hash64(values: pa.Array, out: NDArray[np.uint64]) -> None:
    """Write the first half of each value's x64 128-bit hash, with seed 1. A null gives 0."""
    out[:] = [0 if token is None else _murmur128(token, 1, signed_tail=False) >> 64 for token in _hashed_bytes(values)]


def add_fingerprints(values: pa.Array, salt: int, sums: NDArray[np.uint64]) -> None:
    """Add to each sum its value's `hash64`, salted and mixed again. A null or empty value adds nothing."""
    for row, token in enumerate(_hashed_bytes(values)):
        if token:
            sums[row] = (int(sums[row]) + _avalanche(_murmur128(token, 1, signed_tail=False) >> 64 ^ salt)) & _WORD


def scala_hash(values: pa.Array, out: NDArray[np.int64]) -> None:
    """Write Scala's signed 32-bit `stringHash` of each value. A null gives 0."""
    out[:] = [0 if token is None else string_hash(token) for token in _hashed_bytes(values)]


def hyperloglog(values: pa.Array, registers: NDArray[np.uint8]) -> None:
    """Raise 4,096 registers as Algebird's HyperLogLog does for the values that are not null."""
    for token in _hashed_bytes(values.drop_null()):
        bits = f"{_murmur128(token, 12345678, signed_tail=True):0128b}"
        index = int(bits[:12][::-1], 2)
        registers[index] = max(registers[index], (bits[12:] + "1").index("1") + 1)


def _hashed_bytes(values: pa.Array) -> list[bytes]:
    return list(values.cast(pa.large_binary()).to_pylist())


def _rotate(word: int, by: int, mask: int = _WORD) -> int:
    word &= mask
    return (word << by | word >> (mask.bit_length() - by)) & mask


def _avalanche(h: int) -> int:
    h &= _WORD
    h = (h ^ h >> 33) * 0xFF51AFD7ED558CCD & _WORD
    h = (h ^ h >> 33) * 0xC4CEB9FE1A85EC53 & _WORD
    return h ^ h >> 33


def _murmur128(token: bytes, seed: int, *, signed_tail: bool) -> int:
    a = b = seed
    whole = len(token) // 16 * 16
    for low, high in struct.iter_unpack("<QQ", token[:whole]):
        a = ((_rotate(a ^ _rotate(low * _C1, 31) * _C2, 27) + b) * 5 + 0x52DCE729) & _WORD
        b = ((_rotate(b ^ _rotate(high * _C2, 33) * _C1, 31) + a) * 5 + 0x38495AB5) & _WORD
    tail = [0, 0]
    for at, byte in enumerate(token[whole:]):
        tail[at // 8] ^= (byte - 256 if signed_tail and byte > 127 else byte) << (at % 8 * 8)
    a ^= _rotate(tail[0] * _C1, 31) * _C2 ^ len(token)
    b ^= _rotate(tail[1] * _C2, 33) * _C1 ^ len(token)
    a += b
    b += a
    a = _avalanche(a)
    b = _avalanche(b)
    return ((a + b) & _WORD) << 64 | (a + 2 * b) & _WORD


def _scramble(word: int) -> int:
    return _rotate(word * 0xCC9E2D51, 15, _HALF_WORD) * 0x1B873593 & _HALF_WORD


def string_hash(token: bytes) -> int:
    units = token.decode("utf-8", "surrogateescape").encode("utf-16-be", "surrogatepass")
    whole = len(units) // 4 * 4
    h = 0xF7CA7FD2
    for (pair,) in struct.iter_unpack(">I", units[:whole]):
        h = (_rotate(h ^ _scramble(pair), 13, _HALF_WORD) * 5 + 0xE6546B64) & _HALF_WORD
    h ^= _scramble(int.from_bytes(units[whole:])) ^ len(units) // 2
    h = (h ^ h >> 16) * 0x85EBCA6B & _HALF_WORD
    h = (h ^ h >> 13) * 0xC2B2AE35 & _HALF_WORD
    h ^= h >> 16
    return h - 2**32 if h >= 2**31 else h
