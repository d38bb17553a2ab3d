"""A fitted plan as a `tf.Module` of native ops, and as a SavedModel."""

import os
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from shutil import rmtree
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from beam_features import files
from beam_features.errors import UsageError, require, suggest
from beam_features.ops import Value
from beam_features.ops.graph import in_order
from beam_features.ops.texts import ids_by_label
from beam_features.serving.export import Export, ExportedLists, exported
from beam_features.serving.signatures import GRAPH_FILE, save_with_names
from beam_features.serving.targets import TENSORFLOW
from beam_features.serving.tensorflow_examples import inputs_in
from beam_features.serving.tensorflow_ops import TensorFlowProgram

Tensors = dict[str, tf.Tensor]

LARGE_TABLE = 1000
"""From so many labels on, a table is an asset, which TensorFlow does not copy with each form of the graph."""


class Preprocessing(tf.Module):
    """Call it with a dict of raw tensors: eagerly, in `tf.data`, or on the inputs of a Keras model."""

    def __init__(self, export: Export, *, is_form_named: bool) -> None:
        super().__init__()
        values = in_order([*export.outputs.values(), *(check.bad for check in export.checks)])
        folder = tempfile.mkdtemp(prefix="beam-features-")
        weakref.finalize(self, rmtree, folder, ignore_errors=True)
        with tf.init_scope():
            tables = {value: _table(value, folder) for value in values if value.op in ("lookup", "lookup_unpadded")}
        self.tables = list(tables.values())
        self._functions = _Functions(export, tables, is_form_named)

    @property
    def input_specs(self) -> dict[str, tf.TensorSpec]:
        return dict(self._functions.specs)

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def __call__(self, inputs: Mapping[str, Any]) -> Tensors:
        """Columns that the spec does not read are passed over."""
        specs = self._functions.specs
        for name in specs:
            if name not in inputs:
                raise UsageError(f'The inputs lack "{name}".{suggest(name, inputs)}')
        given = {name: inputs[name] for name in specs}
        if any(isinstance(tensor, keras.KerasTensor) for tensor in given.values()):
            return dict(_Layer(self)(given))
        return self._functions.joined(
            self._functions.of_tensors(*(_as_input(name, given[name], spec) for name, spec in specs.items()))
        )

    def from_examples(self, examples: Any) -> Tensors:
        """From a batch of serialized raw `tf.Example`s."""
        return self._functions.joined(self._functions.of_examples(examples))

    def save(self, path: files.PathLike, model: Callable[[Tensors], Any] | None = None) -> None:
        """Write a SavedModel with the signatures `serving_default` and `examples`.

        With a `model`, such as one of Keras, it gives that model's result for the features. Unless `lists` was
        given, a Keras model gets its lists in the form that it shows.
        """
        export = self._functions.export
        shown = _lists_shown(model, export)
        if shown is not None and shown != export.list_form:
            sign = "has a ragged input" if shown == "ragged" else "masks the id 0 in a list"
            problem = f'The model {sign}. Export with lists="{shown}".'
            require(not self._functions.is_form_named, problem, option="lists")
            Preprocessing(exported(export.plan, TENSORFLOW, shown), is_form_named=True).save(path, model)
            return
        root = tf.Module()
        root.tables = self.tables
        root.model_variables = [
            getattr(variable, "value", variable) for variable in tf.nest.flatten(getattr(model, "variables", []))
        ]

        def finished(features: Tensors) -> Tensors:
            result = features if model is None else model(_inputs_of(model, self._functions.joined(features)))
            if isinstance(result, list | tuple):
                return {f"prediction_{number}": tensor for number, tensor in enumerate(result)}
            return dict(result) if isinstance(result, Mapping) else {"prediction": result}

        signatures = {
            "serving_default": (lambda *tensors: finished(self._functions.computed(*tensors)), self.input_specs),
            "examples": (
                lambda texts: finished(self._functions.parsed(texts)),
                {"examples": tf.TensorSpec([None], tf.string)},
            ),
        }
        with tempfile.TemporaryDirectory(prefix="beam-features-") as draft:
            save_with_names(root, draft, signatures)
            _publish(draft, files.absolute(path))


class _Functions:
    """The export and its functions. They are kept off the module, whose dicts and lists TensorFlow would track."""

    def __init__(self, export: Export, tables: Mapping[Value, tf.lookup.StaticHashTable], is_form_named: bool) -> None:
        self.export = export
        self.is_form_named = is_form_named
        self._tables = tables
        self.specs = {name: tf.TensorSpec([None] * rank, dtype) for name, (dtype, rank) in export.tensors.items()}
        self.of_tensors = tf.function(self.computed, list(self.specs.values()), autograph=False)
        self.of_examples = tf.function(self.parsed, [tf.TensorSpec([None], tf.string)], autograph=False)

    def computed(self, *tensors: tf.Tensor) -> Tensors:
        program = TensorFlowProgram(self.export, dict(zip(self.export.tensors, tensors, strict=True)), self._tables)
        if self.export.checks:
            _fail_if(*program.failures(), program.rows)
        shapes = {
            key: [None, *(value.facts[2] or [None])] if value.op == "padded" else [None]
            for key, value in self.export.outputs.items()
        }
        outputs = program.outputs()
        for key, tensor in outputs.items():
            tensor.set_shape(shapes[key])
        return outputs

    def joined(self, outputs: Tensors) -> Tensors:
        """A signature has only plain tensors. Elsewhere a ragged list is one `RaggedTensor`, as in training."""
        features = dict(outputs)
        if self.export.list_form != "ragged":
            return features
        for name, keys in self.export.lists.items():
            values, offsets = map(features.pop, keys)
            features[name] = tf.RaggedTensor.from_row_starts(values, offsets, validate=False)
        return features

    def parsed(self, examples: tf.Tensor) -> Tensors:
        tensors, unsuited, causes = inputs_in(examples, self.export.inputs)
        _fail_if(unsuited, causes, tf.size(examples, tf.int64))
        return self.computed(*map(tensors.__getitem__, self.export.tensors))


def _declared_inputs(model: object) -> dict[str, keras.KerasTensor]:
    """A Keras model's inputs, by their keys or else their names."""
    if not isinstance(model, keras.Model) or not getattr(model, "inputs", None):
        return {}
    return dict(model.input) if _is_keyed(model) else {one.name: one for one in model.inputs}


def _is_keyed(model: object) -> bool:
    return isinstance(getattr(model, "input", None), Mapping)


def _inputs_of(model: object, features: Tensors) -> Any:
    """A model that declares its inputs gets only those."""
    names = list(_declared_inputs(model))
    if not names:
        return features
    for name in names:
        if name not in features:
            raise UsageError(f'The model\'s input "{name}" is no feature. Name it as one.{suggest(name, features)}')
    given = [features[name] for name in names]
    if _is_keyed(model):
        return dict(zip(names, given, strict=True))
    return given if len(given) > 1 else given[0]


def _lists_shown(model: object, export: Export) -> ExportedLists | None:
    """How a Keras model was trained, where it shows that."""
    inputs = [one for name, one in _declared_inputs(model).items() if name in export.lists]
    if any(getattr(one, "ragged", False) for one in inputs):
        return "ragged"
    masking = [layer for layer in getattr(model, "layers", []) if getattr(layer, "mask_zero", False)]
    masks_zeros = any(getattr(layer, "input", None) is one for layer in masking for one in inputs)
    return "padded_batch" if masks_zeros else None


def _publish(draft: str, folder: str) -> None:
    """A server that watches the folder finds the graph only when all else is there."""
    names = [name for name in files.walk(draft) if name != GRAPH_FILE]
    earlier = [name for name in files.walk(folder) if name.startswith(("assets/table-", "fingerprint.pb"))]
    files.delete([files.join(folder, name) for name in (GRAPH_FILE, *earlier)])
    for name in *names, GRAPH_FILE:
        files.replace_bytes(files.join(folder, name), Path(draft, name).read_bytes())


def _fail_if(failures: tf.Tensor, causes: Sequence[str], rows: tf.Tensor) -> None:
    places = tf.reshape(tf.where(failures), [-1])
    said = [tf.gather(causes, places // tf.maximum(rows, 1)), tf.constant("in the rows"), places % tf.maximum(rows, 1)]
    tf.raw_ops.Assert(condition=tf.equal(tf.size(places), 0), data=said, summarize=5)


def _as_input(name: str, given: Any, spec: tf.TensorSpec) -> tf.Tensor:
    """Whole numbers are widened. A float32 is refused, since it has been rounded already."""
    tensor = tf.convert_to_tensor(given, dtype_hint=None if isinstance(given, np.ndarray) else spec.dtype)
    if tensor.dtype.is_integer and tensor.dtype != tf.uint64 and spec.dtype.is_numeric:
        tensor = tf.cast(tensor, spec.dtype)
    problem = f'The input "{name}" is {tensor.dtype.name} {tensor.shape}, but must be {spec.dtype.name} {spec.shape}.'
    advice = " Make it float64 before TensorFlow rounds it, as a numpy array is." if tensor.dtype == tf.float32 else ""
    require(spec.is_compatible_with(tensor), problem + advice)
    return tensor


class _Layer(keras.layers.Layer):
    def __init__(self, module: Preprocessing) -> None:
        super().__init__(autocast=False)  # Keras would round the inputs to float32.
        self.supports_jit = False
        self.module = module

    def call(self, inputs: Tensors) -> Tensors:
        return dict(self.module(inputs))


def _table(lookup: Value, folder: str) -> tf.lookup.StaticHashTable:
    _, _, unseen, _ = lookup.facts
    ids = ids_by_label(lookup)
    keys = tf.constant(list(ids), tf.string)
    values = tf.constant(np.fromiter(ids.values(), np.int64, len(ids)))
    if len(ids) < LARGE_TABLE:
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), unseen)
    both = tf.stack([tf.io.serialize_tensor(keys), tf.io.serialize_tensor(values)])
    path = Path(folder, f"table-{len(os.listdir(folder))}.pb")
    path.write_bytes(tf.io.serialize_tensor(both).numpy())
    return tf.lookup.StaticHashTable(_FromAsset(str(path)), unseen)


class _FromAsset(tf.lookup.KeyValueTensorInitializer):
    """TensorFlow's own file of one label to a line cannot hold a line break, or an empty label."""

    def __init__(self, path: str) -> None:
        super().__init__(tf.zeros([0], tf.string), tf.zeros([0], tf.int64))
        self._asset = self._track_trackable(tf.saved_model.Asset(path), "asset")

    def initialize(self, table: tf.lookup.StaticHashTable) -> Any:
        both = tf.io.parse_tensor(tf.io.read_file(self._asset), tf.string)
        keys = tf.io.parse_tensor(both[0], tf.string)
        values = tf.io.parse_tensor(both[1], tf.int64)
        return tf.raw_ops.LookupTableImportV2(table_handle=table.resource_handle, keys=keys, values=values)
