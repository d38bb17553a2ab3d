"""Telling a job that the runner started again from the same graph run on other input, as a template's is."""

import json
import math
from collections.abc import Mapping

import numpy as np

from beam_features import files
from beam_features.plain import LongDocument, PackedFloats, field_types
from beam_features.storage import names
from beam_features.storage.manifest import Manifest
from beam_features.storage.spool import Framed


def sum_of_checksums(framed: Framed) -> int:
    """Each record's frame ends in its checksum. A sum does not depend on how the runner orders the records."""
    data = np.frombuffer(framed.data, np.uint8)
    from_each_byte = np.ndarray(max(len(data) - 3, 0), "<u4", data, strides=(1,))
    return int(from_each_byte[framed.offsets[1:] - 4].sum(dtype=np.uint64))


def has_same_rows(
    folder: str, committed: Manifest, new: Manifest, new_sidecars: Mapping[str, bytes | LongDocument]
) -> bool:
    if committed.rows != new.rows:
        return False
    if names.SETTINGS in new_sidecars:
        settings = files.read_bytes(files.join(folder, names.SETTINGS))
        # Rows that are bundled in another way give a fit, and so records, that differ by rounding.
        if settings != (new_settings := bytes(new_sidecars[names.SETTINGS])):
            return _is_close(json.loads(settings), json.loads(new_settings))
    return committed.records_sum == new.records_sum


def _is_close(one: object, other: object) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        if one.keys() == other.keys() == field_types(PackedFloats).keys():
            return _is_close(PackedFloats(**one).values().tolist(), PackedFloats(**other).values().tolist())
        return one.keys() == other.keys() and all(_is_close(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_close, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9)
    return one == other
