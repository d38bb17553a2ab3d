"""A hash of each row. Splits are assigned by it, so nothing here may ever change its results."""

import json
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features import _kernel
from beam_features.batch.batch import Batch
from beam_features.batch.fields import fields_of
from beam_features.batch.names import fold
from beam_features.kinds import LABEL, Raw
from beam_features.kinds.label_styles import respell
from beam_features.kinds.raw import SEQUENCES, python_values
from beam_features.limits import MOST_NESTING
from beam_features.offsets import Hashes


def fingerprints(columns: Sequence[tuple[str, Raw]], count: int) -> Hashes:
    """The sum, over a row's values, of a hash of the value's label and its column's name.

    A sum ignores the order of the columns. Missing and empty values add nothing, like absent ones.
    """
    total = np.zeros(count, np.uint64)
    salts = hashes_of(pa.array([fold(name).encode(errors="replace") for name, _ in columns], pa.binary()))
    for salt, (_, column) in zip(salts.tolist(), columns, strict=True):
        _kernel.hashes.add_fingerprints(_labels(column), salt, total)
    return total


def key_fingerprints(columns: Sequence[tuple[str, Raw]], count: int) -> Hashes:
    """As `fingerprints`, but the texts `3.0` and `True` count as the number 3 and as truth, as pandas meant them."""
    return fingerprints(
        [(name, respell(respell(_labels(column), "1"), "truth words")) for name, column in columns], count
    )


def place_fingerprints(batch: Batch) -> Hashes:
    """Hashes each row's file name, without its folder, and its line or record. Without those, its position."""
    origin = batch.origin
    positions = np.arange(batch.start, batch.start + len(batch))
    numbers = positions + (origin.first_record or 1) if origin.lines is None else origin.lines[positions]
    name = PurePath(origin.file or "").name.encode(errors="replace")
    return mixed(mixed(numbers.astype(np.uint64)) ^ hashes_of(pa.array([name], pa.binary())))


def _labels(column: Raw) -> pa.Array:
    if isinstance(column, pa.StringArray):
        return column
    labels, _, failures = LABEL.read(column)
    if not failures:
        return labels
    texts = labels.to_pylist()
    values = python_values(column)
    for row in failures:
        texts[row] = json.dumps(_nested_labels(values[row], 0), sort_keys=True).encode()
    return pa.array(texts, pa.binary())


def _nested_labels(value: Any, depth: int) -> Any:
    if depth > MOST_NESTING:
        return None
    if isinstance(fields := fields_of(value), Mapping):
        return {str(key): _nested_labels(item, depth + 1) for key, item in fields.items() if item is not None}
    if isinstance(value, SEQUENCES):
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        return [_nested_labels(item, depth + 1) for item in items]
    label = LABEL.read([value]).values[0].as_py()
    return None if label is None else label.decode("latin-1")


def hashes_of(labels: pa.Array) -> Hashes:
    hashes = np.zeros(len(labels), np.uint64)
    _kernel.hashes.hash64(labels, hashes)
    return hashes


def mixed(hashes: Hashes) -> Hashes:
    """MurmurHash3's finaliser."""
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        hashes = (hashes ^ (hashes >> np.uint64(33))) * np.uint64(factor)
    return hashes ^ (hashes >> np.uint64(33))
