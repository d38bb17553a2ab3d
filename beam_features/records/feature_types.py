"""What is known in advance about a feature of a data set's Examples."""

from dataclasses import dataclass, replace

import pyarrow as pa

from beam_features.records.columns import FeatureKind
from beam_features.records.merging import Collision, kinds_error

ARROW_TYPES = {FeatureKind.BYTES: pa.binary(), FeatureKind.FLOAT: pa.float32(), FeatureKind.INT64: pa.int64()}
"""The type of one value, as an Example stores it."""


@dataclass(frozen=True, slots=True)
class SparsePair:
    """Two features that hold the indices and the values of one sparse vector."""

    name: str
    indices: str
    values: str
    width: int


@dataclass(frozen=True, slots=True)
class FeatureType:
    name: str
    kind: FeatureKind
    length: int | None = None
    """How many values a list has, if that is fixed."""
    is_list: bool = False
    skippable: bool = True
    ids: range | None = None
    """For ids and indices: every value that can occur."""
    sparse: SparsePair | None = None
    axes: tuple[int, ...] = ()
    """For a list that is a dense tensor: its shape, which holds `length` values."""
    row_lengths: str | None = None
    """For the values of a list of lists: the feature that holds the lengths of those lists."""

    @property
    def arrow_type(self) -> pa.DataType:
        """The type of its column, as an Example stores the values."""
        return pa.list_(ARROW_TYPES[self.kind]) if self.is_list else ARROW_TYPES[self.kind]

    def merge(self, other: "FeatureType", rule: Collision) -> "FeatureType":
        """The type of the feature that two of the same name collapse to."""
        if self.kind != other.kind:
            raise kinds_error(self.name, [self.kind, other.kind])
        alike = rule != "concat" and (self.is_list, self.length) == (other.is_list, other.length)
        ids = sparse = None
        if self.ids is not None and other.ids is not None:
            ids = range(min(self.ids.start, other.ids.start), max(self.ids.stop, other.ids.stop))
        if self.sparse and other.sparse:
            sparse = replace(self.sparse, width=max(self.sparse.width, other.sparse.width))
        is_list = self.is_list if alike else True
        length = self.length if alike else None
        axes = self.axes if alike and self.axes == other.axes else ()
        row_lengths = self.row_lengths if self.row_lengths == other.row_lengths else None
        skippable = self.skippable and other.skippable
        return FeatureType(self.name, self.kind, length, is_list, skippable, ids, sparse, axes, row_lengths)
