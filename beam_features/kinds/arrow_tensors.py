"""Arrow's `fixed_shape_tensor`, whose values may be stored with their axes in another order."""

import numpy as np
import pyarrow as pa


def tensor_shape(kind: pa.DataType) -> tuple[int, ...]:
    """The sizes of a tensor type's axes, in the order that its user means. Empty for any other type."""
    if not isinstance(kind, pa.FixedShapeTensorType):
        return ()
    return tuple(kind.shape[axis] for axis in kind.permutation or range(len(kind.shape)))


def row_major(tensors: pa.ExtensionArray) -> pa.FixedSizeListArray:
    """Each tensor as a flat list, whose last axis changes fastest."""
    stored = tensors.storage
    permutation = tensors.type.permutation
    if not permutation or permutation == sorted(permutation) or not stored.type.list_size:
        return stored
    size = stored.type.list_size
    order = np.arange(size).reshape(tensors.type.shape).transpose(permutation).ravel()
    starts = (np.arange(len(stored)) + stored.offset) * size
    values = stored.values.take((starts[:, None] + order).ravel())
    return pa.FixedSizeListArray.from_arrays(values, size, mask=stored.is_null())
