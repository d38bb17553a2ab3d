"""An export as an object of its framework. Neither framework is imported before it is asked for."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from beam_features.errors import require
from beam_features.serving.export import Export

if TYPE_CHECKING:
    import onnx

    from beam_features.serving.saved_model import Preprocessing


def in_tensorflow(export: Export, *, is_form_named: bool = True) -> "Preprocessing":
    """Unless the user named the form of the lists, `save` may take it from a Keras model."""
    _require_extra("tensorflow")
    from beam_features.serving.saved_model import Preprocessing

    return Preprocessing(export, is_form_named=is_form_named)


def in_onnx(export: Export) -> "onnx.ModelProto":
    _require_extra("onnx")
    from beam_features.serving.onnx_model import onnx_model

    return onnx_model(export)


def _require_extra(extra: str) -> None:
    require(find_spec(extra), f'This export needs {extra}: pip install "beam-features[{extra}]".')
