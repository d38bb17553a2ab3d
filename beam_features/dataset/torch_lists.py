"""Lets a DataLoader that makes its own batches join the RaggedArrays of single records."""

from collections.abc import Sequence
from typing import Any

from torch.utils.data import default_convert
from torch.utils.data._utils.collate import default_collate_fn_map

from beam_features.parsing.ragged import RaggedArray, in_numpy, stack_ragged


def register_collation() -> None:
    """In the way that `default_collate` documents. Without this, it would stack the values and the offsets apart."""
    default_collate_fn_map[RaggedArray] = _collate


def _collate(rows: Sequence[RaggedArray], **_: Any) -> Any:
    return default_convert(stack_ragged(list(map(in_numpy, rows))))
