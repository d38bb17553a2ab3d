"""Reading the long lists of labels in a settings file piece by piece.

As Python strings, a vocabulary takes several times the memory of the Arrow array that it is to become.
"""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.offsets import offsets_of
from beam_features.plain import Tokens, from_plain
from beam_features.plan.stored import StoredPlan, StoredStep
from beam_features.records.binary import binary_of
from beam_features.transformers.contract import is_built_in

PIECE_CHARACTERS = 1 << 20
_OPENING = '"state": {"labels": ['
_BETWEEN = '", "'
_MOST_CUTS = 20


def without_long_labels(text: str, mark: str) -> tuple[str, dict[str, pa.Array]]:
    """The text with a name in place of each long list, and the lists by those names, which start with `mark`.

    A list stays if it is spaced in another way than ours, or is damaged.
    """
    rest = []
    lists: dict[str, pa.Array] = {}
    done = 0
    start = text.find(_OPENING)
    while start >= 0:
        start += len(_OPENING)
        following = text.find(_OPENING, start)
        is_long = (len(text) if following < 0 else following) - start > PIECE_CHARACTERS
        if is_long and (found := _labels_from(text, start)):
            name = f"{mark}{len(lists)}"
            rest += [text[done:start], f'"{name}"]']
            lists[name], done = found
        start = following
    return "".join([*rest, text[done:]]), lists


def with_long_labels(stored: StoredPlan, lists: dict[str, pa.Array]) -> StoredPlan | None:
    """None if one of the lists is not a built-in step's, and so may be no list of labels."""
    unused = dict(lists)
    nodes = list(stored.nodes)
    for position, node in enumerate(nodes):
        if isinstance(node, StoredStep) and is_built_in(node.transformer):
            match node.state:
                case {"labels": [str(name)]} if name in unused:
                    nodes[position] = replace(node, state=node.state | {"labels": unused.pop(name)})
    return None if unused else replace(stored, nodes=tuple(nodes))


def _labels_from(text: str, start: int) -> tuple[pa.Array, int] | None:
    """The list whose first item begins there, and where it ends."""
    data = bytearray()
    sizes = []
    while piece := _piece_from(text, start):
        labels, start, is_last = piece
        sizes.append(pc.binary_length(labels).to_numpy())
        data += (labels.buffers()[2] or b"")[: sizes[-1].sum()]
        if is_last:
            return binary_of(data, offsets_of(np.concatenate(sizes))), start
    return None


def _piece_from(text: str, start: int) -> tuple[pa.Array, int, bool] | None:
    """Some items, where the text goes on, and whether their list has ended."""
    stop = start + PIECE_CHARACTERS
    for _ in range(_MOST_CUTS):  # What looks like the gap between two labels may lie within one.
        stop = text.find(_BETWEEN, stop) + 1 or len(text)
        piece = f"[{text[start:stop]}]"
        try:
            items, length = json.JSONDecoder().raw_decode(piece)
            labels = from_plain(Tokens, items)
        except (ValueError, RecursionError):
            continue
        if length < len(piece):
            return labels, start + length - 1, True
        return (labels, stop + len(", "), False) if stop < len(text) else None
    return None
