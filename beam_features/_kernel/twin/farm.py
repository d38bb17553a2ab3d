"""FarmHash's Fingerprint64, which TensorFlow hashes strings with. Stored data depends on it: it never changes."""

import struct

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_WORD = 2**64 - 1
_K0 = 0xC3A5C85C97CB3127
_K1 = 0xB492B66FBE98F273
_K2 = 0x9AE16A3B2F90404F


def fingerprint64(values: pa.Array, out: NDArray[np.uint64]) -> None:
    """Write the fingerprint of each value. A null gives 0."""
    tokens = values.cast(pa.large_binary()).to_pylist()
    out[:] = [0 if token is None else fingerprint_one(token) for token in tokens]


def fingerprint_one(token: bytes, /) -> int:
    if len(token) <= 16:
        return _up_to_16_bytes(token)
    return _up_to_64_bytes(token) if len(token) <= 64 else _longer(token)


def _word(eight: bytes) -> int:
    return int.from_bytes(eight, "little")


def _rotate_right(word: int, by: int) -> int:
    word &= _WORD
    return (word >> by | word << 64 - by) & _WORD


def _fold(word: int) -> int:
    word &= _WORD
    return word ^ word >> 47


def _mix(u: int, v: int, factor: int) -> int:
    return _fold((v ^ _fold((u ^ v) * factor)) * factor) * factor & _WORD


def _up_to_16_bytes(token: bytes) -> int:
    size = len(token)
    factor = _K2 + size * 2
    if size == 0:
        return _K2
    if size < 4:
        return _fold((token[0] + (token[size // 2] << 8)) * _K2 ^ (size + (token[-1] << 2)) * _K0) * _K2 & _WORD
    if size < 8:
        return _mix(size + (_word(token[:4]) << 3), _word(token[-4:]), factor)
    a = _word(token[:8]) + _K2
    b = _word(token[-8:])
    return _mix(_rotate_right(b, 37) * factor + a, (_rotate_right(a, 25) + b) * factor, factor)


def _up_to_64_bytes(token: bytes) -> int:
    size = len(token)
    factor = _K2 + size * 2
    a = _word(token[:8]) * (_K1 if size <= 32 else _K2)
    b = _word(token[8:16])
    c = _word(token[-8:]) * factor
    y = _rotate_right(a + b, 43) + _rotate_right(c, 30) + _word(token[-16:-8]) * _K2
    z = _mix(y, a + _rotate_right(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    e = _word(token[16:24]) * factor
    f = _word(token[24:32])
    g = (y + _word(token[-32:-24])) * factor
    h = (z + _word(token[-24:-16])) * factor
    return _mix(_rotate_right(e + f, 43) + _rotate_right(g, 30) + h, e + _rotate_right(f + a, 18) + g, factor)


def _absorb(four: tuple[int, ...], a: int, b: int) -> list[int]:
    start = a + four[0]
    total = start + four[1] + four[2]
    turned = _rotate_right(b + start + four[3], 21) + _rotate_right(total, 44)
    return [(total + four[3]) & _WORD, (turned + start) & _WORD]


def _longer(token: bytes) -> int:
    """Blocks of 64 bytes. The last one ends with the input, so it may overlap the one before."""
    size = len(token)
    x = 81 * _K2 + _word(token[:8])
    y = 81 * _K1 + 113
    z = _fold(y * _K2 + 113) * _K2
    v = [0, 0]
    w = [0, 0]
    factor = _K1
    weight = 1
    for done in range(0, size, 64):
        block = struct.unpack_from("<8Q", token, min(done, size - 64))
        if size - done <= 64:
            factor = _K1 + ((z & 0xFF) << 1)
            weight = 9
            w[0] += (size - 1) & 63
            v[0] += w[0]
            w[0] += v[0]
        following = _rotate_right(x + y + v[0] + block[1], 37) * factor ^ w[1] * weight
        y = _rotate_right(y + v[1] + block[6], 42) * factor + v[0] * weight + block[5]
        x = _rotate_right(z + w[0], 33) * factor
        v = _absorb(block[:4], v[1] * factor, following + w[0])
        w = _absorb(block[4:], x + w[1], y + block[2])
        z = following
    return _mix(_mix(v[0], w[0], factor) + _fold(y) * _K0 + z, _mix(v[1], w[1], factor) + x, factor)
