"""The feature lists of SequenceExamples, as features of Examples.

A feature list is then a list of lists: one feature has the values of all its steps, and another how many each step has.
Their keys have prefixes, since the context may use the same names.
"""

from collections.abc import Callable, Container

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from beam_features._kernel import sequences
from beam_features._kernel.constants import HAS_LISTS, WRONG_KIND
from beam_features.errors import FormatError
from beam_features.records.binary import binary_of
from beam_features.records.example import SequenceExample

STRUCT = "##SEQUENCE##"
"""The feature that holds the feature lists in a schema and in statistics, as TFX names it."""
_VALUES = f"{STRUCT}."
_LENGTHS = "##STEPS##."


def values_key(name: str) -> str:
    return _VALUES + name


def lengths_key(name: str) -> str:
    return _LENGTHS + name


def list_name(key: str) -> str | None:
    """The feature list whose values have this key, if any."""
    return key.removeprefix(_VALUES) if key.startswith(_VALUES) else None


def is_lengths_key(key: str) -> bool:
    return key.startswith(_LENGTHS)


def is_of_feature_list(key: str) -> bool:
    return key.startswith((_VALUES, _LENGTHS))


def path_of(key: str) -> list[str]:
    """As a schema and statistics name a feature."""
    name = list_name(key)
    return [key] if name is None else [STRUCT, name]


def name_beside(name: str, context: Container[str]) -> str:
    """What a feature list is called in one dict or table with the context's features."""
    while name in context:
        name += "_list"
    return name


def marks_of(records: pa.Array) -> NDArray[np.uint8]:
    """For each record, the flags `HAS_LISTS` and `HAS_OTHER_FIELDS`."""
    return np.frombuffer(sequences.marks(records), np.uint8)


def as_examples(records: pa.Array, describe: Callable[[int], str] = "Record {}".format) -> pa.Array:
    """Examples, to be decoded and never stored. Records without feature lists stay as they are."""
    if not (marks_of(records) & HAS_LISTS).any():
        return records
    flattened, fault = sequences.flatten(records, _VALUES.encode(), _LENGTHS.encode())
    if flattened is not None:
        return binary_of(*flattened)
    assert fault
    problem, row = fault
    name = _list_of_several_kinds(records[row].as_py()) if problem == WRONG_KIND else None
    if name is None:
        raise FormatError(f"{describe(row)}: these bytes are not a valid Example or SequenceExample.")
    raise FormatError(
        f'{describe(row)}, feature list "{name}": its steps have several kinds of value, so nothing can parse it. '
        "Give each kind a list of its own."
    )


def _list_of_several_kinds(record: bytes) -> str | None:
    try:
        lists = SequenceExample.FromString(record).feature_lists.feature_list
    except DecodeError:
        return None
    kinds = {name: {step.WhichOneof("kind") for step in lists[name].feature} - {None} for name in sorted(lists)}
    return next((name for name, found in kinds.items() if len(found) > 1), None)
