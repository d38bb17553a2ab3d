"""The feature lists of SequenceExamples as Arrow columns: a list of steps, each a list of values."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from beam_features.dataset.example_columns import example_columns
from beam_features.kinds.lists import item_offsets
from beam_features.offsets import offsets_of
from beam_features.records.columns import FeatureKind
from beam_features.records.example_decoding import decode_examples
from beam_features.records.feature_lists import (
    as_examples,
    lengths_key,
    list_name,
    name_beside,
    values_key,
)
from beam_features.records.feature_types import FeatureType


def feature_list_columns(
    records: pa.Array, forms: Mapping[str, FeatureType], describe: Callable[[int], str]
) -> dict[str, pa.Array]:
    """A column for each feature list that `forms` or the records have. An absent one is null."""
    flattened = as_examples(records, describe)
    if flattened is records and all(list_name(key) is None for key in forms):
        return {}
    keys = {key for column in decode_examples(flattened, describe) for key in column.keys.names} | forms.keys()
    names = sorted(name for name in map(list_name, keys) if name is not None)
    # Without these forms, a list of no steps would be taken for an absent one.
    lengths = {key: FeatureType(key, FeatureKind.INT64, is_list=True) for key in map(lengths_key, names)}
    flat = example_columns(flattened, {**forms, **lengths}, [*lengths, *map(values_key, names)], describe)
    columns: dict[str, pa.Array] = {}
    for name in names:
        columns[name_beside(name, keys | columns.keys())] = _nested(flat[values_key(name)], flat[lengths_key(name)])
    return columns


def _nested(values: pa.Array, lengths: pa.Array) -> pa.Array:
    items = values.flatten() if pa.types.is_list(values.type) else values.drop_null()
    steps = pa.ListArray.from_arrays(offsets_of(lengths.flatten().to_numpy()), items)
    return pa.ListArray.from_arrays(item_offsets(lengths), steps, mask=lengths.is_null())
