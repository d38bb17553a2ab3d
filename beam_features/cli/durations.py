"""Durations in raw files, as seconds. As labels they would pass for ids, and no change in them would be seen."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features.cli.sampled_column import SampledColumn
from beam_features.kinds import LABEL, NUMBER, Converted, Notation
from beam_features.kinds.contract import Adapted, Raw
from beam_features.kinds.notation import PLAIN, Aspect
from beam_features.offsets import Numbers

_SPELLING = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<minus>-?)(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)$"
)
"""As `2:03:04`, Python's `1 day, 2:03:04` or pandas' `1 days 02:03:04`. A typed duration has such a label."""


class _Seconds(Adapted):
    base = NUMBER

    def aspects(self, side: int | None = None) -> Aspect:
        return Aspect.NONE

    def read(self, raw: Raw, notation: Notation = PLAIN) -> Converted:
        labels, missing, failures = LABEL.read(raw, notation)
        fields = pc.extract_regex(labels, _SPELLING)

        def field(name: str) -> Numbers:
            digits = pc.struct_field(fields, name).cast(pa.string())
            return np.asarray(pc.utf8_lpad(digits, 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False))

        clock = field("hours") * 3600 + field("minutes") * 60 + field("seconds")
        is_negative = np.asarray(pc.equal(pc.struct_field(fields, "minus"), b"-").fill_null(False))
        seconds = field("days") * 86_400 + np.where(is_negative, -clock, clock)
        unread = np.flatnonzero(np.isnan(seconds) & ~missing).tolist()
        return Converted(seconds, np.isnan(seconds), failures | dict.fromkeys(unread, "it is not a duration"))


SECONDS = _Seconds()


def share_of_durations(column: SampledColumn) -> float:
    """Among its values that are not missing."""
    return float(pc.mean(pc.match_substring_regex(column.labels, _SPELLING)).as_py() or 0)
