"""Exports as their runtimes load them. `run` gives None where the request fails."""

import pytest

_ONNX_TYPES = {
    "tensor(double)": "float64",
    "tensor(int64)": "int64",
    "tensor(bool)": "bool",
    "tensor(string)": "string",
}


class TensorFlowRuntime:
    def __init__(self, fitted, folder=None, **options):
        """With a folder, the module is saved there and loaded."""
        self._tf = pytest.importorskip("tensorflow", reason="TensorFlow is not installed; run `make peers`")
        module = fitted.to_tensorflow(**options)
        self._serve, specs = module, module.input_specs
        if folder:
            module.save(folder)
            self.model = self._tf.saved_model.load(str(folder))
            signature = self.model.signatures["serving_default"]
            self._serve = lambda given: signature(**given)
            specs = {spec.name: spec for spec in signature.structured_input_signature[1].values()}
        self.inputs = {name: (spec.dtype.name, spec.shape.rank) for name, spec in specs.items()}

    def run(self, tensors):
        tf = self._tf
        given = {
            name: tf.constant(array, tf.string if array.dtype == object else None) for name, array in tensors.items()
        }
        try:
            return {key: tensor.numpy() for key, tensor in self._serve(given).items()}
        except tf.errors.InvalidArgumentError as error:
            self.error = error.message[-300:]
            return None


class OnnxRuntime:
    def __init__(self, fitted, **options):
        onnx = pytest.importorskip("onnx", reason="ONNX is not installed; run `make peers`")
        model = fitted.to_onnx(**options)
        onnx.checker.check_model(model, full_check=True)
        self.session = session_of(model)
        self.inputs = {one.name: (_ONNX_TYPES[one.type], len(one.shape)) for one in self.session.get_inputs()}

    def run(self, tensors):
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

        keys = [output.name.removeprefix("features/") for output in self.session.get_outputs()]
        try:
            return dict(zip(keys, self.session.run(None, tensors), strict=True))
        except InvalidArgument as error:
            self.error = str(error)
            return None


def session_of(model):
    onnxruntime = pytest.importorskip("onnxruntime", reason="onnxruntime is not installed; run `make peers`")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)
