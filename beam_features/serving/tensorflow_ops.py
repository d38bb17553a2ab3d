"""The ops in TensorFlow's own."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from beam_features.kinds.cleaning import PADDING
from beam_features.ops import Value
from beam_features.ops.graph import ValueType
from beam_features.serving.export import Export
from beam_features.serving.tensorflow_hashes import cross_buckets, scala_hashes
from beam_features.serving.tensors import DTYPES, TensorProgram

TENSOR_TYPES = {"float": tf.float64, "int": tf.int64, "bool": tf.bool, "text": tf.string}
_FUNCTIONS: dict[str, Callable[..., tf.Tensor]] = {
    "and": tf.logical_and,
    "or": tf.logical_or,
    "not": tf.logical_not,
    "negate": tf.negative,
    "divide": tf.realdiv,
    "floor_divide": tf.math.floordiv,
    "floor_mod": tf.math.floormod,
    "remainder": tf.truncatemod,
    "where": tf.where,
    "to_float": lambda tensor: tf.cast(tensor, tf.float64),
    "to_int": lambda tensor: tf.cast(tensor, tf.int64),
    "to_float32": lambda tensor: tf.cast(_opaque(tf.cast(tensor, tf.float32)), tf.float64),
}
"""The others have their name in `tf.math`."""
_REGROUPED = frozenset({"add", "subtract", "multiply", "divide", "sqrt", "exp"})


def _opaque(tensor: tf.Tensor) -> tf.Tensor:
    """TensorFlow regroups the arithmetic that it can see through. It would make `floor(49 / 49)` 0."""
    return tf.raw_ops.PlaceholderWithDefault(input=tensor, shape=tensor.shape)


class TensorFlowProgram(TensorProgram):
    lane_ops = frozenset({"unpadded"})

    def __init__(self, export: Export, inputs: Mapping[str, tf.Tensor], tables: Mapping[Value, Any]) -> None:
        self._tables = tables
        super().__init__(export, inputs)

    def constant(self, values: Any, type: ValueType) -> tf.Tensor:
        tensor = tf.constant(np.array(values, DTYPES[type]), TENSOR_TYPES[type])
        return _opaque(tensor) if type == "float" else tensor

    def elementwise(self, op: str, type: ValueType, *tensors: tf.Tensor) -> tf.Tensor:
        result = (_FUNCTIONS.get(op) or getattr(tf.math, op))(*tensors)
        return _opaque(result) if type == "float" and op in _REGROUPED else result

    def other(self, value: Value, *tensors: tf.Tensor) -> tf.Tensor:
        facts = value.facts
        first = tensors[0]
        match value.op:
            case "take":
                table = tf.constant(facts[0], TENSOR_TYPES[value.type])
                return tf.gather(table, tf.math.floormod(first, len(facts[0])))
            case "bucketize":
                return _bucketized(first, facts[0])
            case "lookup":
                return self._tables[value].lookup(first)
            case "lookup_unpadded":
                ids = self._tables[value].lookup(first)
                unseen = tf.where(tf.equal(ids, facts[2]))
                again = self._tables[value].lookup(_trimmed(tf.gather_nd(first, unseen)))
                return tf.tensor_scatter_nd_update(ids, unseen, again)
            case "among" if len(facts[0]) == 1:
                return tf.equal(first, facts[0][0])
            case "among":
                return tf.reduce_any(tf.equal(first[:, None], facts[0]), axis=1)
            case "hash_bucket":
                return tf.strings.to_hash_bucket_fast(first, facts[0])
            case "cross_bucket":
                return cross_buckets(self._ragged(value.inputs[0], first), facts[0])
            case "scala_hash":
                return scala_hashes(first)
            case "split":
                return self._listed(value, tf.strings.split(first, facts[0]))
            case "code_points":
                return tf.cast(self._listed(value, tf.strings.unicode_decode(first, "UTF-8", "strict")), tf.int64)
            case "join_items":
                return tf.strings.unsorted_segment_join(first, self.axis(value.inputs[0]).owners, self.rows)
        return _of_texts(value, *tensors)

    def primitive(self, name: str, *arguments: Any) -> Any:
        match name, arguments:
            case "size", (tensor, axis):
                return tf.shape(tensor, tf.int64)[axis]
            case "range", (size,):
                return tf.range(size, dtype=tf.int64)
            case "expand", (scalar, size):
                return tf.fill([size], scalar)
            case "concat", (tensors,):
                return tf.concat(tensors, 0)
            case "column", (tensor, width, column):
                return tensor[column::width]
            case "gather_cells", (matrix, rows, columns):
                return tf.gather_nd(matrix, tf.stack([rows, columns], 1))
            case "sum", (tensor,):
                return tf.reduce_sum(tensor)
            case "longest", (counts,):
                return tf.maximum(tf.reduce_max(counts), 0)
            case "segment", (values, ids, size, _, "add"):
                return tf.math.unsorted_segment_sum(values, ids, size)
            case "segment", (values, ids, size, _, "max"):
                return tf.maximum(tf.math.unsorted_segment_max(values, ids, size), 0)
            case "nonzero", (marked,):
                return tf.where(marked)[:, 0]
            case "unique", (tensor,):
                distinct = tf.sort(tf.unique(tensor).y)
                return distinct, tf.searchsorted(distinct, tensor, out_type=tf.int64)
            case "narrow", (tensor,):
                return tf.cast(tensor, tf.float32)
        assert name in ("gather", "cumsum", "reshape", "stack", "unstack")
        return getattr(tf, name)(*arguments)

    def _ragged(self, items: Value, tensor: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_lengths(tensor, self.axis(items).counts, validate=False)

    def _listed(self, value: Value, lists: tf.RaggedTensor) -> tf.Tensor:
        self.new_list(value, lists.row_lengths(), lists.value_rowids())
        return lists.flat_values


def _of_texts(value: Value, text: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
    facts = value.facts
    match value.op:
        case "join":
            return tf.strings.join([text, *others])
        case "matches":
            return tf.strings.regex_full_match(text, facts[0])
        case "rewrite":
            return tf.strings.regex_replace(text, facts[0], facts[1], replace_global=not facts[2])
        case "before":
            return tf.strings.regex_replace(text, f"(?s)[{facts[0]}].*", "")
        case "unpadded":
            # A pattern is slow, and `strip` would also take line ends.
            is_bare = tf.reduce_all(tf.equal(tf.strings.strip(text), text))
            return tf.cond(is_bare, lambda: text, lambda: _trimmed(text))
        case "ascii_lower":
            return tf.strings.lower(text)
        case "length":
            return tf.cast(tf.strings.length(text, "UTF8_CHAR"), tf.int64)
        case "substring":
            start, stop = others
            # TensorFlow refuses to start at a text's end.
            return tf.strings.substr(text + " ", start, stop - start, "UTF8_CHAR")
        case "character":
            return tf.strings.unicode_encode(tf.cast(text, tf.int32)[:, None], "UTF-8", "strict")
        case "digits":
            return tf.strings.as_string(text)
        case "printed":
            return tf.strings.as_string(text, precision=facts[0], scientific=facts[1])
    assert value.op == "parsed"
    return tf.strings.to_number(text, TENSOR_TYPES[value.type])


def _trimmed(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(texts, f"^[{PADDING}]+|[{PADDING}]+$", "")


def _bucketized(numbers: tf.Tensor, edges: np.ndarray) -> tf.Tensor:
    bounds = tf.constant(edges)
    if edges.dtype.kind == "f" and ((edges != 0) & (np.abs(edges) < sys.float_info.min)).any():
        # TensorFlow takes so small a float for 0, and the edge just above 0 is one.
        numbers = _in_order_as_integers(numbers)
        bounds = _in_order_as_integers(bounds)
    return tf.searchsorted(bounds, numbers, "right", tf.int64)


def _in_order_as_integers(floats: tf.Tensor) -> tf.Tensor:
    bits = tf.bitcast(floats, tf.int64)
    return tf.where(bits < 0, tf.int64.min - bits, bits)
