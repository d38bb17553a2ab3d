"""The SequenceExamples among the records of a save, which are written whole."""

from collections.abc import Sequence

import numpy as np

from beam_features._kernel.constants import HAS_LISTS, HAS_OTHER_FIELDS
from beam_features.offsets import offsets_of, owners
from beam_features.records.binary import to_binary
from beam_features.records.feature_lists import marks_of
from beam_features.records.merging import Collision, merge_examples, other_message_error


def whole_sequences(groups: Sequence[Sequence[bytes]], rule: Collision) -> dict[int, bytes]:
    """The record of each group that has feature lists, by the group's position. A lone one keeps its very bytes."""
    members = [member for group in groups for member in group]
    marks = marks_of(to_binary(members))
    if not marks.any():
        return {}
    if (marks & HAS_OTHER_FIELDS).any():
        raise other_message_error(members[np.argmax(marks & HAS_OTHER_FIELDS)])
    group_of = owners(offsets_of(np.fromiter(map(len, groups), np.int64, len(groups))))
    rows = np.unique(group_of[marks == HAS_LISTS]).tolist()
    return {row: _merged(groups[row], rule) for row in rows}


def _merged(group: Sequence[bytes], rule: Collision) -> bytes:
    return group[0] if len(group) == 1 else merge_examples(group, rule).SerializeToString(deterministic=True)
