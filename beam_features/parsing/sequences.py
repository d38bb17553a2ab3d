"""Serialized SequenceExamples to numpy arrays."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from beam_features.errors import FormatError, UsageError, require
from beam_features.offsets import Indices, offsets_of
from beam_features.parsing.arrays import Array, zero_of
from beam_features.parsing.examples import Describe, ExampleParser, batch_of, wrong_count, wrong_kind
from beam_features.parsing.features import (
    DTYPES,
    FixedLengthFeature,
    PresenceFeature,
    SparseFeature,
    WantedFeature,
    WantedFeatures,
    arranged,
    kind_of,
    listed,
)
from beam_features.parsing.list_forms import as_sparse
from beam_features.parsing.ragged import RaggedArray, longest, padded
from beam_features.parsing.sparse import SparseArray
from beam_features.records.columns import FeatureKind
from beam_features.records.example import SequenceExample

_KINDS = {"bytes_list": FeatureKind.BYTES, "float_list": FeatureKind.FLOAT, "int64_list": FeatureKind.INT64}


def parse_sequence_example(
    serialized: Any,
    context_features: WantedFeatures | None = None,
    sequence_features: WantedFeatures | None = None,
    debug_names: Sequence[str] | None = None,
    *,
    allow_missing: bool | Collection[str] = False,
) -> tuple[Any, Any, Any]:
    """Parse SequenceExamples into their context, their feature lists, and the number of steps in each list.

    A `FixedLengthFeature` describes one step, and gives [batch, most steps, *shape], padded with zeros. Its list must
    be there, unless `allow_missing` is true or holds its key. A `VariableLengthFeature` gives a `SparseArray` with
    the indices (row, step, position). So does a `ListOfListsFeature`: the steps are its lists, and its `lengths_key`
    is not read. A single byte string gives results without the batch axis.
    """
    records, describe, single = batch_of(serialized, debug_names)
    context_features = {} if context_features is None else context_features
    sequence_features = {} if sequence_features is None else sequence_features
    require(listed(context_features) + listed(sequence_features), "There are no features to parse.")
    messages = [_feature_lists(record, describe(row)) for row, record in enumerate(records.to_pylist())]
    context: Any = context_features
    if context_features:
        parser = ExampleParser(context_features)  # On the wire, a SequenceExample is an Example of its context.
        context = next(parser.parse_each(records, describe)) if single else parser.parse(records, describe)
    parsed = [_parse_lists(feature, messages, describe, allow_missing) for feature in listed(sequence_features)]
    if single:
        parsed = [(_only_row(lists), lengths[0, ...]) for lists, lengths in parsed]
    all_lists = arranged(sequence_features, [lists for lists, _ in parsed])
    all_lengths = arranged(sequence_features, [lengths for _, lengths in parsed])
    return context, all_lists, all_lengths


def _feature_lists(record: bytes, where: str) -> Any:
    try:
        return SequenceExample.FromString(record).feature_lists.feature_list
    except DecodeError:
        raise FormatError(f"{where}: these bytes are not a valid SequenceExample.") from None


def _parse_lists(
    feature: WantedFeature, messages: list[Any], describe: Describe, allow_missing: bool | Collection[str]
) -> tuple[Array | SparseArray, Indices]:
    if isinstance(feature, SparseFeature | PresenceFeature) or getattr(feature, "default", None) is not None:
        raise UsageError(f"A sequence feature cannot be sparse, be a presence or have a default: {feature}.")
    kind = kind_of(feature.dtype)
    width = math.prod(feature.shape) if isinstance(feature, FixedLengthFeature) else None
    optional = width is None or (allow_missing if isinstance(allow_missing, bool) else feature.key in allow_missing)
    items: list[Any] = []
    counts = []
    lengths = np.zeros(len(messages), np.int64)
    for row, lists in enumerate(messages):
        where = f'{describe(row)}, feature list "{feature.key}"'
        if feature.key not in lists and not optional:
            raise FormatError(f"{where}: it is missing. Pass allow_missing to read it as having no steps.")
        for number, step in enumerate(lists[feature.key].feature):
            values = _step_values(step, kind, width, f"{where}, step {number}")
            items.extend(values)
            counts.append(len(values))
            lengths[row] += 1
    flat = np.array(items, DTYPES[kind])
    first_steps = offsets_of(lengths)[:-1]
    if isinstance(feature, FixedLengthFeature):
        steps = RaggedArray(flat.reshape(len(counts), *feature.shape), first_steps)
        return padded(steps, zero_of(flat.dtype), [*longest(steps), *feature.shape]), lengths
    first_values = offsets_of(np.array(counts, np.int64))[:-1]
    return as_sparse(RaggedArray(RaggedArray(flat, first_values), first_steps)), lengths


def _step_values(step: Any, kind: FeatureKind, width: int | None, where: str) -> Sequence[Any]:
    field = step.WhichOneof("kind")
    if field and _KINDS[field] is not kind:
        raise FormatError(wrong_kind(where, _KINDS[field], kind))
    values = getattr(step, field).value if field else ()
    if width not in (None, len(values)):
        raise FormatError(wrong_count(where, len(values), width or 0))
    return values


def _only_row(batch: Array | SparseArray) -> Array | SparseArray:
    if isinstance(batch, SparseArray):
        return SparseArray(batch.indices[:, 1:], batch.values, batch.dense_shape[1:])
    return batch[0, ...]
