"""Protocol buffer messages as plain Python values."""

from datetime import UTC
from typing import Any

import numpy as np
from google.protobuf.message import Message

from beam_features.records.feature_lists import name_beside

_EXAMPLE = "tensorflow.Example"
_SEQUENCE = "tensorflow.SequenceExample"
_WRAPPERS = "google/protobuf/wrappers.proto"
_JSON_VALUES = "google/protobuf/struct.proto"


def is_example(value: Any) -> bool:
    """Whether it is an Example or a SequenceExample, of our class or of TensorFlow's."""
    return isinstance(value, Message) and value.DESCRIPTOR.full_name in (_EXAMPLE, _SEQUENCE)


def message_fields(message: Any) -> dict[str, Any]:
    """A field that can be unset is None when it is. The fields of an Example are its features."""
    if message.DESCRIPTOR.full_name == _SEQUENCE:
        return _sequence_fields(message)
    if is_example(message):
        return {name: _feature_value(feature) for name, feature in message.features.feature.items()}
    if message.DESCRIPTOR.full_name == "google.protobuf.Struct":
        return dict(message_value(message))
    return {field.name: _field_value(message, field) for field in message.DESCRIPTOR.fields}


def message_value(message: Any) -> Any:
    """The value that a well-known type stands for. Any other message gives a dict of its fields."""
    kind = message.DESCRIPTOR
    if kind.file.name == _WRAPPERS:
        return _item(message.value, kind.fields[0])
    if kind.file.name == _JSON_VALUES:
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(message)
    try:
        if kind.full_name == "google.protobuf.Timestamp":
            return message.ToDatetime(UTC)
        if kind.full_name == "google.protobuf.Duration":
            return message.ToTimedelta()
    except (ValueError, OverflowError):  # Out of range. Every kind refuses it as the fields that it has.
        pass
    return message_fields(message)


def _field_value(message: Any, field: Any) -> Any:
    if field.has_presence and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        return {key: _item(value[key], field.message_type.fields_by_name["value"]) for key in sorted(value)}
    if isinstance(value, Message | str | bytes | int | float):
        return _item(value, field)
    return [_item(item, field) for item in value]


def _item(value: Any, field: Any) -> Any:
    if isinstance(value, Message):
        return message_value(value)
    return np.float32(value) if field.type == field.TYPE_FLOAT else value  # So that 0.1 has the label 0.1.


def _sequence_fields(message: Any) -> dict[str, Any]:
    """The context's features, and each feature list as a list of its steps' lists."""
    fields = {name: _feature_value(feature) for name, feature in message.context.feature.items()}
    for name, steps in sorted(message.feature_lists.feature_list.items()):
        fields[name_beside(name, fields)] = list(map(_feature_items, steps.feature))
    return fields


def _feature_items(feature: Any) -> Any:
    kind = feature.WhichOneof("kind")
    items = list(getattr(feature, kind).value) if kind else []
    return np.array(items, np.float32) if items and kind == "float_list" else items


def _feature_value(feature: Any) -> Any:
    """A lone item comes without its list, so that it is trimmed and typed as a cell is."""
    if feature.WhichOneof("kind") is None:
        return None
    values = _feature_items(feature)
    return values[0] if len(values) == 1 else values
