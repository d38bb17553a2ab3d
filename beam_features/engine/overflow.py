"""Results that would be written as infinity or NaN, though they are not."""

import sys
from collections.abc import Sequence

import numpy as np

from beam_features.kinds.cause import Cause
from beam_features.kinds.lists import Lists
from beam_features.kinds.nested import innermost
from beam_features.offsets import Mask, owners
from beam_features.transformers.block import Block, row_offsets_of

_TOO_LARGE = Cause("the feature is too large for the 32-bit floats of an Example", "Scale or clip the column")
_INFINITE = Cause("the feature is infinite, though its input is not", "Scale or clip the column")
_NO_NUMBER = Cause("an infinite input makes the feature NaN", "Clip the column")


def overflows(block: Block, greatest: float | None, inputs: Sequence[object]) -> dict[int, str]:
    """The cause, by row. An infinity that the row was given may pass."""
    values = block.values
    if not (isinstance(values, np.ndarray) and values.dtype.kind == "f" and len(values)):
        return {}
    magnitudes = np.abs(values)
    greatest = greatest or sys.float_info.max
    if magnitudes.max() <= greatest:
        return {}
    rows = owners(row_offsets_of(block))
    given_infinity = np.any([_holds_infinity(column, len(block)) for column in inputs], axis=0)[rows]
    # Passthrough keeps a list's gaps as NaN, also beside an infinite item.
    is_copied = any(isinstance(column, Lists) and innermost(column).items is values for column in inputs)
    wrong = {
        _NO_NUMBER: np.isnan(values) & given_infinity & (not is_copied),
        _INFINITE: np.isinf(values) & ~given_infinity,
        _TOO_LARGE: np.isfinite(values) & (magnitudes > greatest),
    }
    return {row: cause for cause, marked in wrong.items() for row in rows[marked].tolist()}


def _holds_infinity(column: object, count: int) -> Mask:
    if isinstance(column, Block):
        column = Lists(row_offsets_of(column), column.values, np.zeros(count, bool))
    if isinstance(column, Lists):
        infinite = _holds_infinity(column.items, column.offsets[-1])
        return np.asarray(np.bincount(owners(column.offsets)[infinite], minlength=count) > 0)
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        return np.asarray(np.isinf(column))
    if type(column) is tuple:
        return np.asarray(np.any([_holds_infinity(side, count) for side in column], axis=0))
    return np.zeros(count, bool)
