"""The C library's functions on arrays, by way of Arrow. Python's `math` calls the same ones for a single row.

numpy has its own for CPUs with AVX-512. Their last bit differs, so a value would depend on the machine.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from beam_features.offsets import Numbers


def function(arrow_name: str) -> Callable[..., Numbers]:
    """It broadcasts as numpy does, and gives NaN outside its domain."""

    def on_arrays(*operands: ArrayLike) -> Numbers:
        arrays = np.broadcast_arrays(*(np.asarray(operand, np.float64) for operand in operands))
        flat = pc.call_function(arrow_name, [pa.array(array.ravel()) for array in arrays])
        result: Numbers = flat.to_numpy(zero_copy_only=False, writable=True).reshape(arrays[0].shape)[()]
        return result

    return on_arrays


exp = function("exp")
expm1 = function("expm1")
log = function("ln")
log1p = function("log1p")
power = function("power")
sin = function("sin")
