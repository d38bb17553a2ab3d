"""How our batches and summaries travel between workers. This is never a stored format."""

import copyreg
import io
import pickle
from collections.abc import Sized
from types import SimpleNamespace
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.internal.cloudpickle import cloudpickle

from beam_features.batch.part import Part
from beam_features.batch.sizes import BATCH_RECORDS
from beam_features.beam.pieces import Piece
from beam_features.engine.features import Features

_SMALL = 1 << 16


class _Pickler(cloudpickle.CloudPickler):
    """Also takes classes that a user defined in a script."""

    def __init__(self, file: Any) -> None:
        # Cloudpickle's table is a ChainMap, which is searched in Python for each object.
        self.dispatch_table = {**copyreg.dispatch_table, **cloudpickle.CloudPickler._dispatch_table}
        super().__init__(file, pickle.HIGHEST_PROTOCOL)

    def reducer_override(self, value: Any) -> Any:
        # Pickled as it is, a slice of an Arrow array carries all of its parent.
        if isinstance(value, pa.Array) and (held := value.get_total_buffer_size()) > _SMALL and held > 2 * value.nbytes:
            return pa.concat_arrays([value]).__reduce__()
        return super().reducer_override(value)


def pack_value(value: Any) -> bytes:
    """As bytes, a value is copied for each receiver, which may then change it."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def packed_chunks(value: Any) -> list[memoryview]:
    """The bytes of `pack_value`, among which the value's large arrays are not copied."""
    chunks: list[bytes] = []
    _Pickler(SimpleNamespace(write=chunks.append)).dump(value)
    return [pickle.PickleBuffer(chunk).raw() for chunk in chunks]


def unpack_value(packed: bytes) -> Any:
    return pickle.loads(packed)


class BatchCoder(beam.coders.Coder):
    def __init__(self, batch_type: type) -> None:
        self._batch_type = batch_type

    @classmethod
    def from_type_hint(cls, batch_type: type, registry: object) -> "BatchCoder":
        return cls(batch_type)

    def to_type_hint(self) -> type:
        """A notebook's runner rebuilds the pipeline from its coders."""
        return self._batch_type

    def encode(self, value: object) -> bytes:
        return pack_value(value)

    def decode(self, encoded: bytes) -> Any:
        return unpack_value(encoded)

    def estimate_size(self, value: object) -> int:
        """Runners ask this of samples for their statistics, and by default it encodes the whole batch."""
        return 256 * (len(value) if isinstance(value, Sized) else BATCH_RECORDS)


for batch_type in (Part, Features, Piece, pa.RecordBatch):
    beam.coders.registry.register_coder(batch_type, BatchCoder)
