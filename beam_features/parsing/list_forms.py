"""The forms in which parsed lists are given. Training, `to_batch` and the exports all take their rules from here."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np

from beam_features.errors import require
from beam_features.parsing.described import free_key
from beam_features.parsing.features import VariableLengthFeature, WantedFeature, WantedFeatures, kind_of
from beam_features.parsing.ragged import RaggedArray
from beam_features.parsing.sparse import SparseList, sparse_of_lists
from beam_features.records.columns import FeatureKind

ListForm = Literal["sparse", "ragged", "padded"]

_PADDING: dict[FeatureKind, bytes | float] = {FeatureKind.BYTES: b"", FeatureKind.FLOAT: 0.0, FeatureKind.INT64: -1}
"""Any list of integers may hold ids, and 0 is an id."""


def check_form(lists: object, forms: tuple[str, ...] = get_args(ListForm)) -> None:
    is_known = isinstance(lists, str) and lists in forms
    require(is_known, f"lists must be one of {', '.join(map(repr, forms))}, not {lists!r}.", option="lists")


def padding_of(feature: WantedFeature) -> bytes | float:
    return _PADDING[kind_of(feature.dtype)]


def length_keys(features: WantedFeatures) -> dict[str, str]:
    """For each list in a dict, the key of its lengths: any padding may also be a value."""
    if not isinstance(features, Mapping):
        return {}
    return {
        name: free_key(f"{name}_length", features)
        for name, feature in features.items()
        if isinstance(name, str) and isinstance(feature, VariableLengthFeature)
    }


def batch_in_form(lists: RaggedArray, form: ListForm, feature: WantedFeature) -> Any:
    if form == "sparse":
        return sparse_of_lists(lists.values, np.append(lists.offsets, len(lists.values)))
    return lists if form == "ragged" else lists.to_dense(padding_of(feature))


def single_in_form(values: Any, form: ListForm) -> Any:
    """One record's list."""
    if form == "sparse":
        return SparseList(np.arange(len(values))[:, None], values, np.array([len(values)]))
    return RaggedArray(values, np.zeros(1, np.int64)) if form == "ragged" else values
