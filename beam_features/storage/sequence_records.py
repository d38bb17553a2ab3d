"""The SequenceExamples among the records of a save, which are written whole."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from beam_features._kernel.constants import HAS_LISTS, HAS_OTHER_FIELDS
from beam_features.offsets import Indices, owners
from beam_features.records.feature_lists import marks_of
from beam_features.records.merging import Collision, merge_examples, other_message_error


def whole_sequences(members: pa.Array, starts: Indices, rule: Collision) -> dict[int, bytes]:
    """The record of each group that has feature lists, by the group's position. A lone one keeps its very bytes."""
    marks = marks_of(members)
    if not marks.any():
        return {}
    if (marks & HAS_OTHER_FIELDS).any():
        raise other_message_error(members[int(np.argmax(marks & HAS_OTHER_FIELDS))].as_py())
    rows = np.unique(owners(starts)[marks == HAS_LISTS]).tolist()
    return {row: _merged(members[starts[row] : starts[row + 1]].to_pylist(), rule) for row in rows}


def _merged(group: Sequence[bytes], rule: Collision) -> bytes:
    return group[0] if len(group) == 1 else merge_examples(group, rule).SerializeToString(deterministic=True)
