"""Which column of a cross stands for which two columns of its sides."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from beam_features import ops

Widths: TypeAlias = tuple[int, int]
"""The widths of the left and the right side."""


def cross_columns(lefts: Any, rights: Any, widths: Sequence[Widths]) -> Any:
    """Each pair's column, as arrays or as ops.

    `widths` are those of each fit in which a side grew, and end with today's.

    Pairs are numbered row by row. Those that a fit adds come after all earlier ones, which so keep their numbers.
    """
    if len(widths) == 1:
        return lefts * widths[0][1] + rights
    left_widths, right_widths = np.array([(0, 0), *widths]).T
    left_fit = ops.bucketize(lefts, left_widths)
    right_fit = ops.bucketize(rights, right_widths)
    fit = ops.where(left_fit < right_fit, right_fit, left_fit)
    # The earlier pairs of the rows below this one come before it too.
    rows_below = ops.take(left_widths, fit - 1) - lefts - 1
    moved_ahead = ops.where(rows_below < 0, 0, rows_below) * ops.take(right_widths, fit - 1)
    return lefts * ops.take(right_widths, fit) + rights + moved_ahead
