"""A fitted plan as an ONNX model of standard operators."""

from collections.abc import Hashable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from beam_features.ops import Value
from beam_features.ops.graph import ValueType
from beam_features.ops.texts import ids_by_label
from beam_features.parsing.described import free_key
from beam_features.serving.export import Export
from beam_features.serving.targets import ONNX_OPERATORS
from beam_features.serving.tensors import DTYPES, TensorProgram

OPSET = 20
"""The first with operators that match, join and split text."""
_IR_VERSION = 9
_ML = "ai.onnx.ml"
_TYPES = {"float": TensorProto.DOUBLE, "int": TensorProto.INT64, "bool": TensorProto.BOOL, "text": TensorProto.STRING}
_INPUT_TYPES = {"float64": _TYPES["float"], "int64": _TYPES["int"], "bool": _TYPES["bool"], "string": _TYPES["text"]}
_CASTS = {"to_float": TensorProto.DOUBLE, "to_int": TensorProto.INT64}
OUTPUT_PREFIX = "features/"
"""For an output that has the name of an input: in ONNX, no two tensors may share one."""


def onnx_model(export: Export) -> onnx.ModelProto:
    program = _Program(export)
    tensors = program.outputs()
    causes: list[str] = []
    if export.checks:
        failures, causes = program.failures()
        one = program.one_unless(failures)
        tensors = {key: program.node("Expand", tensor, one) for key, tensor in tensors.items()}
    outputs = []
    for key, value in export.outputs.items():
        name = free_key(OUTPUT_PREFIX + key, export.tensors) if key in export.tensors else key
        program.nodes.append(helper.make_node("Identity", [tensors[key]], [name]))
        dtype = TensorProto.FLOAT if value.type == "float" else _TYPES[value.type]
        outputs.append(helper.make_tensor_value_info(name, dtype, _shape_of(key, value)))
    inputs = [
        helper.make_tensor_value_info(name, _INPUT_TYPES[dtype], ["rows", f"{name}_width"][:rank])
        for name, (dtype, rank) in export.tensors.items()
    ]
    nodes, constants = program.needed_for([output.name for output in outputs])
    model = helper.make_model(
        helper.make_graph(nodes, "features", inputs, outputs, constants),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(_ML, 3)],
        producer_name="beam-features",
        producer_version=version("beam-features"),
    )
    facts = {f"bad row {number}": cause for number, cause in enumerate(causes, 1)}
    helper.set_model_props(model, facts | ({"lists": export.list_form} if export.lists else {}))
    return model


def _shape_of(key: str, output: Value) -> list[str | int]:
    if output.op == "padded":
        _, _, shape = output.facts
        return ["rows", *(shape or [f"{key}_length"])]
    return [f"{key}_count"] if output.op == "all_items" else ["rows"]


class _Program(TensorProgram):
    """Collects the graph's nodes and constants. A tensor is represented by its name."""

    def __init__(self, export: Export) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._constants: dict[Hashable, TensorProto] = {}
        self._prefix = "_bf"
        while any(name.startswith(self._prefix) for name in (*export.tensors, *export.outputs)):
            self._prefix += "_"
        super().__init__(export, {name: name for name in export.tensors})

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self._node(operator, inputs, 1, **attributes)[0]

    def one_unless(self, failures: str) -> str:
        """The shape `[1]`. ONNX has no assertion, so a bad row reads beyond a table, at the number of its cause."""
        rows = self.node("Max", self.rows, self.constant(1, "int"))
        numbers = self.whole("add", self.node("Div", self.primitive("nonzero", failures), rows), 1)
        name = 'A row is bad. The entry "bad row IDX" in the metadata of the model has the cause'
        zeros = self.node("Gather", self.constant([0], "int"), numbers, name=name)
        return str(self.whole("add", self.node("ReduceSum", zeros), 1))

    def needed_for(self, outputs: Sequence[str]) -> tuple[list[onnx.NodeProto], list[TensorProto]]:
        needed = set(outputs)
        nodes = []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1], [constant for constant in self._constants.values() if constant.name in needed]

    def constant(self, values: Any, type: ValueType) -> str:
        array = np.array(values, DTYPES[type])
        key = type, array.shape, repr(array.tolist()) if type == "text" else array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, f"{self._prefix}/constant/{len(self._constants)}")
        return str(self._constants[key].name)

    def elementwise(self, op: str, type: ValueType, *tensors: str) -> str:
        if op in _CASTS:
            return self.node("Cast", *tensors, to=_CASTS[op])
        if op == "to_float32":
            return self._widened(self.primitive("narrow", *tensors))
        if op == "remainder" and type == "float":
            return self.node("Mod", *tensors, fmod=1)
        if op in ("remainder", "floor_divide"):
            # onnxruntime's own remainder of whole numbers passes through a float. Div rounds towards zero.
            quotient = self.node("Div", *tensors)
            rest = self.node("Sub", tensors[0], self.node("Mul", quotient, tensors[1]))
            if op == "remainder":
                return rest
            return self.node("Sub", quotient, self.elementwise("to_int", "bool", self.whole("less", rest, 0)))
        return self.node(ONNX_OPERATORS[op], *tensors)

    def other(self, value: Value, *tensors: str) -> str:
        facts = value.facts
        first = tensors[0]
        match value.op:
            case "take":
                return self.node("Gather", self.constant(facts[0], value.type), first)
            case "lookup":
                _, _, unseen, _ = facts
                return self._encoded(first, ids_by_label(value), unseen)
            case "among" if len(facts[0]) == 1:
                return self.node("Equal", first, self.constant(facts[0][0], "text"))
            case "among":
                found = self._encoded(first, {word.encode(): 1 for word in facts[0]}, 0)
                return self.node("Cast", found, to=TensorProto.BOOL)
            case "matches":
                return self.node("RegexFullMatch", first, pattern=facts[0])
            case "join":
                for tensor in tensors[1:]:
                    first = self.node("StringConcat", first, tensor)
                return first
            case "before":
                return self._first_piece(first, delimiter=facts[0], maxsplit=1)
            case "replaced":
                return self._replaced(first, *facts)
            case "without_spaces":
                return self._first_piece(first, maxsplit=0)
            case "atan_in_32_bits":
                return self._widened(self.node("Atan", self.primitive("narrow", first)))
        assert value.op in ("digits", "parsed")
        return self.node("Cast", first, to=_TYPES[value.type])

    def primitive(self, name: str, *arguments: Any) -> Any:
        zero = self.constant(0, "int")
        match name, arguments:
            case "size", (tensor, axis):
                return self.node("Gather", self.node("Shape", tensor), self.constant(axis, "int"))
            case "range", (size,):
                return self.node("Range", zero, size, self.constant(1, "int"))
            case "expand", (scalar, size):
                return self.node("Expand", scalar, self.flat(size))
            case "reshape", (tensor, shape):
                return self.node("Reshape", tensor, self.constant(shape, "int"))
            case "concat", (tensors,):
                return self.node("Concat", *tensors, axis=0)
            case "stack", (tensors, axis):
                axes = self.constant([axis], "int")
                return self.node("Concat", *(self.node("Unsqueeze", tensor, axes) for tensor in tensors), axis=axis)
            case "unstack", (matrix, count):
                sizes = self.node("Expand", self.rows, self.constant([count], "int"))
                return self._node("Split", [self.flat(matrix), sizes], count)
            case "column", (tensor, width, column):
                ends = (self.constant([number], "int") for number in (column, 2**62, 0, width))
                return self.node("Slice", tensor, *ends)
            case "gather_cells", (matrix, rows, columns):
                return self.node("GatherND", matrix, self.primitive("stack", [rows, columns], 1))
            case "cumsum", (tensor,):
                return self.node("CumSum", tensor, zero)
            case "sum", (tensor,):
                return self.node("ReduceSum", tensor, keepdims=0)
            case "longest", (counts,):
                return self.node("ReduceMax", self.primitive("concat", [counts, self.constant([0], "int")]), keepdims=0)
            case "segment", (values, ids, size, type, how):
                zeros = self.primitive("expand", self.constant(0, type), size)
                return self.node("ScatterElements", zeros, ids, values, reduction=how)
            case "nonzero", (marked,):
                return self.flat(self.node("NonZero", marked))
            case "unique", (tensor,):
                distinct, _, inverse, _ = self._node("Unique", [tensor], 4)
                return distinct, inverse
            case "narrow", (tensor,):
                return self.node("Cast", tensor, to=TensorProto.FLOAT)
        assert name == "gather"
        return self.node("Gather", *arguments)

    def _node(self, operator: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        outputs = [f"{self._prefix}/{len(self.nodes)}/{number}" for number in range(count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def _widened(self, tensor: str) -> str:
        # onnxruntime would fuse two casts in a row into none.
        return self.node("Cast", self.node("Neg", self.node("Neg", tensor)), to=TensorProto.DOUBLE)

    def _encoded(self, texts: str, ids: dict[bytes, int], unseen: int) -> str:
        attributes = {"keys_strings": list(ids), "values_int64s": list(ids.values()), "default_int64": unseen}
        return self.node("LabelEncoder", texts, domain=_ML, **attributes)

    def _split(self, texts: str, **attributes: Any) -> list[str]:
        """Each text's pieces, padded with "", and their count. An added last row keeps the matrix from being empty."""
        extended = self.primitive("concat", [texts, self.constant(["x"], "text")])
        return self._node("StringSplit", [extended], 2, **attributes)

    def _first_piece(self, texts: str, **attributes: Any) -> str:
        pieces, _ = self._split(texts, **attributes)
        firsts = self.node("Gather", pieces, self.constant(0, "int"), axis=1)
        return str(self.gather(firsts, self.range(self.size(texts))))

    def _replaced(self, texts: str, mark: str, by: str) -> str:
        """ONNX cannot replace text, so this splits at the mark and joins the pieces again."""
        pieces, counts = self._split(texts, delimiter=mark)
        marks = self.primitive("reshape", self.whole("subtract", counts, 1), [-1, 1])
        is_followed = self.whole("less", self.range(self.primitive("size", pieces, 1)), marks)
        ends = self.node("Where", is_followed, self.constant(by, "text"), self.constant("", "text"))
        joined = self._joined_rows(self.node("StringConcat", pieces, ends))
        return str(self.gather(joined, self.range(self.size(texts))))

    def _joined_rows(self, matrix: str) -> str:
        """The texts of each row, end to end."""
        names = [f"{self._prefix}/{len(self.nodes)}/{role}" for role in ("so_far", "column", "joined")]
        so_far, column, joined = (helper.make_tensor_value_info(name, TensorProto.STRING, None) for name in names)
        step = helper.make_node("StringConcat", [so_far.name, column.name], [joined.name])
        body = helper.make_graph([step], "join", [so_far, column], [joined])
        blanks = self.primitive("expand", self.constant("", "text"), self.size(matrix))
        return self.node("Scan", blanks, matrix, body=body, num_scan_inputs=1, scan_input_axes=[1])
