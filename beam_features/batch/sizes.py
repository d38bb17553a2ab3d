"""About how many bytes some values take once they are worked on. Batches are cut by this."""

import marshal
from collections.abc import Mapping

import pyarrow as pa
from google.protobuf.message import Message

from beam_features import _kernel
from beam_features.batch.fields import fields_of
from beam_features.kinds.raw import is_list, is_text
from beam_features.kinds.spark_vectors import expanded_bytes, is_vector_type

BATCH_ROWS = 16_384
BATCH_RECORDS = 4096
"""For Python records, which take several times the memory of columns."""
BATCH_BYTES = 16 << 20

_DEEPEST = 8
_SMALL = 16


def weigh(value: object, depth: int = 0) -> int:
    """Takes any Python value."""
    if type(value) is dict and (flat := _kernel.cells.weigh(value)) is not None:
        return flat
    try:
        return len(marshal.dumps(value, 2))  # type: ignore[arg-type]  # Only measured: nothing walks built-ins faster.
    except ValueError:
        pass
    if isinstance(value, pa.Array):
        return weigh_array(value)
    if isinstance(size := getattr(value, "nbytes", None), int):
        return size
    if isinstance(value, Message):
        return value.ByteSize()
    if isinstance(value, str):
        return len(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    elif not isinstance(value, list | tuple | set | frozenset):
        value = list((fields_of(value) or {}).values())
    if depth == _DEEPEST:
        return _SMALL
    return _SMALL + sum(_SMALL if type(item) in (int, float) else weigh(item, depth + 1) for item in value)


def weigh_array(array: pa.Array) -> int:
    """An entry of a dictionary counts each time that it is used."""
    if isinstance(array, pa.DictionaryArray) and is_text(array.dictionary.type):
        import pyarrow.compute as pc

        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if is_list(array.type) and pa.types.is_dictionary(array.type.value_type):
        return weigh_array(array.flatten())
    return int(array.nbytes) + (expanded_bytes(array) if is_vector_type(array.type) else 0)
