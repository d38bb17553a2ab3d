"""FarmHash's Fingerprint64, which TensorFlow hashes strings with."""

import farmhash
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def fingerprint64(values: pa.Array, out: NDArray[np.uint64]) -> None:
    """Write the fingerprint of each value. A null gives 0."""
    tokens = values.cast(pa.large_binary()).to_pylist()
    out[:] = [0 if token is None else farmhash.fingerprint64(token) for token in tokens]
