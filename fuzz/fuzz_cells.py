"""The kernel that packs Python values, against its twin."""

import struct

from beam_features._kernel.c import cells
from beam_features._kernel.twin import cells as twin


class Code(str):
    """Arrow would lose the type."""


MAKERS = [
    lambda piece: piece.decode(errors="replace"),
    lambda piece: piece.decode(errors="surrogateescape") * 9,
    bytes,
    lambda piece: int.from_bytes(piece[:9], signed=True),
    lambda piece: struct.unpack("d", piece[:8].ljust(8))[0],
    bool,
    lambda piece: None,
    lambda piece: Code(piece.hex()),
    list,
]
ROWS = [lambda value: {"x": value}, lambda value: {"y": 1, "x": value}, lambda value: {"y": value}, lambda value: value]


def check(data):
    """The first byte of each piece chooses the type of a value, and the form of its row."""
    pieces = [piece for piece in data.split(b"|") if piece]
    values = [MAKERS[piece[0] % 16 % len(MAKERS)](piece[1:]) for piece in pieces]
    rows = [ROWS[piece[0] // 64](value) for piece, value in zip(pieces, values, strict=True)]
    assert cells.pack(values, None) == twin.pack(values, None)
    assert cells.pack(rows, "x") == twin.pack(rows, "x")
    assert cells.pack_dicts(rows) == twin.pack_dicts(rows)
    named = {None if isinstance(value, list) else value: value for value in values}
    for record in named, *(row for row in rows if isinstance(row, dict)):
        assert cells.weigh(record) == twin.weigh(record)


def seeds():
    for maker in range(len(MAKERS)):
        yield b"|\6|".join(bytes([maker]) + piece for piece in (b"", b"abc", "é\N{GRINNING FACE}".encode(), bytes(40)))
