"""Raw Examples to the inputs of an export.

`tf.io.parse_example` fails on a feature of another kind than it expects, and cannot tell an empty list from none.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from beam_features.serving.sources import ExportInput

_KINDS = {
    "bytes_list": ("BytesList", tf.string),
    "float_list": ("FloatList", tf.float32),
    "int64_list": ("Int64List", tf.int64),
}


class _Features(NamedTuple):
    """By column, then by row. The values are padded along a last axis."""

    values: tf.Tensor
    counts: tf.Tensor
    """-1 where the feature is absent."""
    unsuited: tf.Tensor


def inputs_in(examples: tf.Tensor, inputs: Sequence[ExportInput]) -> tuple[dict[str, tf.Tensor], tf.Tensor, list[str]]:
    """The tensors; whether each row does not suit them, column after column; and the cause for each column."""
    # On the wire, an Example is a SequenceExample that has only its context.
    sizes, (features, _) = tf.io.decode_proto(
        examples, "tensorflow.SequenceExample", ["context", "feature_lists"], [tf.string] * 2
    )
    _, (entries,) = tf.io.decode_proto(features[:, 0], "tensorflow.Features", ["feature"], [tf.string])
    _, (keys, messages) = tf.io.decode_proto(
        entries, "tensorflow.Features.FeatureEntry", ["key", "value"], [tf.string] * 2
    )
    groups: dict[str | tuple[str], list[ExportInput]] = {}
    for one in inputs:  # A list stands alone, or every column would be padded to its length.
        groups.setdefault((one.name,) if one.is_list else one.dtype, []).append(one)
    tensors: dict[str, tf.Tensor] = {}
    unsuited = [sizes[:, 1] > 0]
    causes = ["The record has feature lists, which only the signature serving_default can be given"]
    for group in groups.values():
        found = _features(_named(keys[..., 0], messages[..., 0], [one.name for one in group]), group[0].dtype)
        if group[0].is_list:
            tensors |= {group[0].name: found.values[0], f"{group[0].name}_length": found.counts[0]}
        else:
            present = found.counts > 0
            blank = tf.constant({"float64": math.nan, "int64": 0, "string": ""}[group[0].dtype], group[0].dtype)
            values = tf.unstack(tf.where(present, found.values[..., 0], blank), len(group))
            tensors |= {one.name: value for one, value in zip(group, values, strict=True)}
            tensors |= {f"{one.name}_present": present[at] for at, one in enumerate(group) if one.has_present}
        unsuited.append(tf.reshape(found.unsuited | ((found.counts > 1) & (not group[0].is_list)), [-1]))
        causes += [f'Feature "{one.name}": it does not suit an input of the type {one.dtype}' for one in group]
    return tensors, tf.concat(unsuited, 0), causes


def _named(keys: tf.Tensor, messages: tf.Tensor, names: list[str]) -> tf.Tensor:
    """The last Feature of each name in each row, or an empty one. Its case may differ, as in Python."""
    count = tf.shape(keys)[1]
    places = tf.range(1, count + 1)
    is_exact = tf.equal(keys[:, None, :], tf.constant(names)[:, None])
    is_near = tf.equal(_folded(keys)[:, None, :], _folded(tf.constant(names))[:, None])
    best = tf.maximum(tf.reduce_max(tf.where(is_exact, places + count, tf.where(is_near, places, 0)), axis=2), 0)
    last = tf.where(best > count, best - count, best)
    padded = tf.concat([tf.fill([tf.shape(keys)[0], 1], ""), messages], 1)
    return tf.transpose(tf.gather(padded, last, batch_dims=1))


def _folded(names: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(tf.strings.strip(names), "utf-8")


def _features(messages: tf.Tensor, dtype: str) -> _Features:
    kinds, lists = tf.io.decode_proto(messages, "tensorflow.Feature", list(_KINDS), [tf.string] * 3)
    decoded = [
        tf.io.decode_proto(one[..., 0], f"tensorflow.{message}", ["value"], [stored])
        for one, (message, stored) in zip(lists, _KINDS.values(), strict=True)
    ]
    width = tf.reduce_max([tf.shape(values)[-1] for _, (values,) in decoded])
    texts, floats, wholes = (
        tf.pad(values, [[0, 0], [0, 0], [0, width - tf.shape(values)[-1]]], constant_values=tf.zeros([], values.dtype))
        for _, (values,) in decoded
    )
    is_text, is_float, is_whole = (kinds[..., at, None] > 0 for at in range(3))
    floats = tf.cast(floats, tf.float64)
    if dtype == "float64":
        values = tf.where(is_float, floats, tf.cast(wholes, tf.float64))
        unsuited = is_text | (wholes > 2**53) | (wholes < -(2**53))
    else:
        is_exact = tf.equal(tf.floor(floats), floats) & (tf.abs(floats) < 2.0**63)
        values = tf.where(is_whole, wholes, tf.cast(tf.where(is_exact, floats, tf.zeros_like(floats)), tf.int64))
        unsuited = ~is_exact | (is_text & (dtype == "int64"))
        values = tf.where(is_text, texts, tf.strings.as_string(values)) if dtype == "string" else values
    counts = tf.cast(tf.add_n([sizes[..., 0] for sizes, _ in decoded]), tf.int64)
    return _Features(
        values, tf.where(tf.reduce_any(kinds > 0, -1), counts, -1), tf.reduce_any(unsuited, -1) & (counts > 0)
    )
