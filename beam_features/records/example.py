"""The `tensorflow.Example` messages, without TensorFlow.

They live in a private descriptor pool, so TensorFlow may be imported before or after this module.
They are not TensorFlow's classes: the two exchange serialized bytes.
"""

from typing import TYPE_CHECKING, Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def _describe() -> descriptor_pb2.FileDescriptorProto:
    def field(name: str, number: int, kind: str, label: str = "OPTIONAL", **extra: Any) -> dict[str, Any]:
        typed = {"type": kind} if kind.startswith("TYPE_") else {"type": "TYPE_MESSAGE", "type_name": kind}
        return {"name": name, "number": number, "label": f"LABEL_{label}", **typed, **extra}

    def add_map(message: str, name: str, value: str) -> None:
        entry = {
            "name": f"{value}Entry",
            "field": [field("key", 1, "TYPE_STRING"), field("value", 2, value)],
            "options": {"map_entry": True},
        }
        add(name=message, nested_type=[entry], field=[field(name, 1, f"{value}Entry", "REPEATED")])

    file = descriptor_pb2.FileDescriptorProto(name="beam_features/example.proto", package="tensorflow", syntax="proto3")
    add = file.message_type.add
    lists = ["Bytes", "Float", "Int64"]
    for kind in lists:
        add(name=f"{kind}List", field=[field("value", 1, f"TYPE_{kind.upper()}", "REPEATED")])
    kinds = [field(f"{kind.lower()}_list", n, f"{kind}List", oneof_index=0) for n, kind in enumerate(lists, 1)]
    add(name="Feature", field=kinds, oneof_decl=[{"name": "kind"}])
    add_map("Features", "feature", "Feature")
    add(name="Example", field=[field("features", 1, "Features")])
    add(name="FeatureList", field=[field("feature", 1, "Feature", "REPEATED")])
    add_map("FeatureLists", "feature_list", "FeatureList")
    add(name="SequenceExample", field=[field("context", 1, "Features"), field("feature_lists", 2, "FeatureLists")])
    return file


_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(_describe())


def _message(name: str) -> Any:
    message = message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"tensorflow.{name}"))
    message.__module__ = __name__  # Pickle finds a class by its module and name.
    return message


if TYPE_CHECKING:
    from google.protobuf.message import Message

    class Example(Message):
        features: Any

        def __init__(self, *, features: Any = None) -> None: ...

    class SequenceExample(Message):
        context: Any
        feature_lists: Any

        def __init__(self, *, context: Any = None, feature_lists: Any = None) -> None: ...

else:
    Example = _message("Example")
    SequenceExample = _message("SequenceExample")

BytesList = _message("BytesList")
FloatList = _message("FloatList")
Int64List = _message("Int64List")
Feature = _message("Feature")
Features = _message("Features")
FeatureList = _message("FeatureList")
FeatureLists = _message("FeatureLists")


def _from_dicts(descriptor: Any, value: Any) -> Any:
    """The value of a message field, with a message for each dict in it."""
    if descriptor.GetOptions().map_entry and isinstance(value, dict):
        inner = descriptor.fields_by_name["value"].message_type
        return {key: _from_dicts(inner, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_from_dicts(descriptor, item) for item in value]
    if isinstance(value, dict):
        return message_factory.GetMessageClass(descriptor)(**_fields_from_dicts(descriptor, value))
    return value


def _fields_from_dicts(descriptor: Any, fields: dict[str, Any]) -> dict[str, Any]:
    inner = {field.name: field.message_type for field in descriptor.fields}
    return {name: _from_dicts(inner[name], value) if inner.get(name) else value for name, value in fields.items()}


def _accept_dicts(message: Any) -> None:
    plain = message.__init__
    descriptor = message.DESCRIPTOR
    message.__init__ = lambda self, **fields: plain(self, **_fields_from_dicts(descriptor, fields))


try:
    Features(feature={"": {}})
except TypeError:  # protobuf 5, which TensorFlow 2.18 and 2.19 need, takes no dict as a value of a map.
    _accept_dicts(Example)
    _accept_dicts(SequenceExample)
