"""Looking labels up in a fitted list, for every transformer that has one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pyarrow as pa

from beam_features import ops
from beam_features._kernel import table
from beam_features.kinds.raw import nulls_of
from beam_features.offsets import Indices, Mask, offsets_of
from beam_features.ops import Nullable, Value
from beam_features.ops.texts import lookup
from beam_features.plain import Tokens
from beam_features.transformers.block import Block, Rejected


@dataclass(frozen=True)
class LabelIds:
    """Distinct labels, numbered by their position."""

    labels: Tokens

    def __len__(self) -> int:
        return len(self.labels)

    def __getstate__(self) -> dict[str, object]:
        # The kernel's hash table cannot be pickled. It is built again on first use.
        return {key: value for key, value in vars(self).items() if key != "_table"}

    @cached_property
    def _table(self) -> "table.Table":
        numbered = table.create(self.labels.buffers()[2])
        table.add(numbered, self.labels, None)
        return numbered

    def find(self, column: pa.Array, *, first_id: int = 0, missing_id: int = -1) -> tuple[Indices, Mask | None]:
        """The id of each label, or -1 if it is unseen; and the unseen ones, if there are any."""
        ids = np.empty(len(column), np.int64)
        if not table.find(self._table, column, ids, first_id, missing_id):
            return ids, None
        unseen = ids == -1
        if column.null_count:
            unseen &= ~nulls_of(column)
        return ids, unseen

    def finder(self) -> Callable[[str], int]:
        """Gives the position of one label, or -1."""
        return partial(table.find_one, self._table)

    def ids_of(self, label: Nullable, *, missing_id: int = -1, unseen_id: int = -1) -> Value:
        """`find`, in ops."""
        return ops.where(label.missing, missing_id, lookup(label.value, self, unseen=unseen_id))

    def after(self, earlier: "LabelIds") -> Self:
        """The earlier labels in their places, then those that are new."""
        _, new = earlier.find(self.labels)
        parts = [earlier.labels] if new is None else [earlier.labels, self.labels.filter(new)]
        return replace(self, labels=pa.concat_arrays([part.cast(pa.large_binary()) for part in parts]))


def as_text(label: bytes) -> str | bytes:
    try:
        return label.decode()
    except UnicodeDecodeError:
        return label


def outgrown(state: LabelIds, parameter: str, limit: int | None) -> str | None:
    """The concern of a table that keeps the labels of earlier fits beyond its limit."""
    if limit is None or len(state) <= limit:
        return None
    problem = f"its table has grown to {len(state):,} labels, beyond {parameter}={limit}, since earlier ids are kept."
    return f"{problem} Leave room for that in the model, or turn keep_ids off and train anew."


def reject_unseen(block: Block, labels: pa.Array, unseen: Mask | None, offsets: Indices | None = None) -> Block:
    """Note the unseen labels on their rows. Without `offsets`, each row has one label."""
    if unseen is None or not unseen.any():
        return block
    if offsets is None:
        rows = np.flatnonzero(unseen)
        each = pa.LargeListArray.from_arrays(np.arange(len(rows) + 1), labels.take(rows))
        return replace(block, rejected=(*block.rejected, Rejected("Unseen", rows, {"labels": each})))
    before = offsets_of(unseen)[offsets]
    by_row = pa.LargeListArray.from_arrays(before, labels.filter(unseen))
    return block.reject("Unseen", np.diff(before) > 0, labels=by_row)
