"""`hash_fraction`. Users' samples depend on it, so nothing here may ever change its results."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_features._kernel import farm
from beam_features.expressions.arrays import KernelMaker, array_of, arrow, never_failing
from beam_features.kinds import LABEL
from beam_features.kinds.label_styles import respell
from beam_features.kinds.raw import holds_any

SALT = "hash_fraction"
"""Without the salt, a sample would favour some buckets of a feature that hashes the same column."""
SEPARATOR = "\x1f"
_JOIN = arrow("binary_join_element_wise", pc.JoinOptions("replace"))
STEPS = 2**53


def _hash_fraction(*columns: pa.Array) -> pa.Array:
    """In TensorFlow: `to_hash_bucket_fast(join(["hash_fraction", *labels], "\\x1f"), 2**53) / 2**53`."""
    keys = _JOIN(pa.scalar(SALT.encode()), *map(_labels, columns), pa.scalar(SEPARATOR.encode()))
    hashes = np.empty(len(keys), np.uint64)
    farm.fingerprint64(keys, hashes)
    return array_of((hashes & np.uint64(STEPS - 1)) / STEPS, pa.float64(), None)


def _labels(column: pa.Array) -> pa.Array:
    """Spelled as for the key of a split: the texts `3.0` and `True` count as the number 3 and as truth."""
    labels = LABEL.read(column).values
    if not pa.types.is_string(column.type):
        return labels
    labels = respell(labels, "1")
    return respell(labels, "truth words") if holds_any(labels, b"TRUEFALS") else labels


KERNELS: dict[str, KernelMaker] = {"hash_fraction": lambda _: never_failing(_hash_fraction)}
