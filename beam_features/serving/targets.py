"""Which ops TensorFlow and ONNX have. Neither is imported for this."""

import pyarrow as pa

from beam_features.kinds.cleaning import is_padded
from beam_features.ops import Value
from beam_features.ops.graph import ON_ARRAYS, make
from beam_features.ops.labels import label_of_float
from beam_features.serving.expansions import lookup_of_numbers
from beam_features.serving.export import Target
from beam_features.serving.notations import tidied_numeral_in_onnx
from beam_features.serving.tensors import STRUCTURAL_OPS

ONNX_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "floor_mod": "Mod",
    "negate": "Neg",
    "less_equal": "LessOrEqual",
    "rint": "Round",
    "is_nan": "IsNaN",
    "is_inf": "IsInf",
    **{op: op.title() for op in ("and", "or", "not", "where", "less", "equal", "abs", "pow", "floor", "sqrt")},
    **{op: op.title() for op in ("exp", "log", "sin", "cos", "tanh")},
}
"""The others are missing, or onnxruntime has them for 32 bits only."""

_IN_BOTH = STRUCTURAL_OPS | {"take", "lookup", "among", "matches", "join", "before", "digits", "parsed"}
_IN_ONNX = _IN_BOTH | {*ONNX_OPERATORS, "to_float", "to_int", "to_float32", "remainder", "floor_divide"}
_IN_ONNX |= {"without_spaces", "replaced", "atan_in_32_bits"}
_IN_TENSORFLOW = _IN_BOTH | (ON_ARRAYS.keys() - {"log2", "log10", "cbrt"})
_IN_TENSORFLOW |= {"bucketize", "hash_bucket", "cross_bucket", "scala_hash", "rewrite", "unpadded", "ascii_lower"}
_IN_TENSORFLOW |= {
    "length",
    "substring",
    "split",
    "code_points",
    "character",
    "join_items",
    "printed",
    "lookup_unpadded",
}


def _lacking_in_onnx(value: Value) -> str:
    if value.op in ("hash_bucket", "cross_bucket"):
        return "ONNX has no FarmHash. A Vocabulary with at most one bucket for unseen values needs none"
    if value.op == "scala_hash":
        return "ONNX does not have Featran's hash"
    if value.op in ("printed", "spelled"):
        return "ONNX cannot write a float as text"
    return "ONNX has too few operators for text. Give it numbers, labels, and times as epochs"


def _for_onnx(value: Value) -> Value | None:
    if value.op == "tidied_numeral":
        return tidied_numeral_in_onnx(*value.inputs)
    return lookup_of_numbers(value) if value.op == "lookup" else None


def _for_tensorflow(value: Value) -> Value | None:
    if value.op == "lookup" and value.inputs[0].op == "unpadded":
        # Trimming costs TensorFlow more than the search does. A text that the table has needs none.
        table, _, _, special = value.facts
        words = pa.array([word for word, _ in special], pa.string())
        if not is_padded(table.labels) and not is_padded(words):
            return make("lookup_unpadded", "int", *value.inputs[0].inputs, facts=value.facts)
    return label_of_float(value.inputs[0], value.facts[0]) if value.op == "spelled" else None


TENSORFLOW = Target(
    "TensorFlow",
    lambda value: value.op in _IN_TENSORFLOW,
    lambda value: f"TensorFlow has no {value.op}",
    _for_tensorflow,
)
ONNX = Target("ONNX", lambda value: value.op in _IN_ONNX, _lacking_in_onnx, _for_onnx)
