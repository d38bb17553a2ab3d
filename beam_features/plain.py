"""Typed values to plain JSON data and back, led by type annotations.

Parameters, fitted state, summaries and manifests all go through here. Reading checks every value
against its annotation and builds only the types that the annotation names: nothing is imported or evaluated.
A class that is not stored as its fields has the methods `__to_plain__` and `__from_plain__`.

pydantic cannot do this for a user's plain dataclass: it drops the dtype of an `NDArray`, reads a `Sequence` as a list
where a frozen transformer needs a tuple, and has no form for bytes that are stored as text or else as base64.
"""

import base64
import dataclasses
import functools
import io
import itertools
import json
import math
import types
import typing
import uuid
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_features.errors import BeamFeaturesError, suggest

T = TypeVar("T")
Tokens = Annotated[pa.Array, "tokens"]
"""An Arrow array of bytes. Stored as a list of strings, with `{"base64": ...}` for what is not UTF-8."""

_NOT_FINITE = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": math.nan}
_LONGEST_RANGE = 2**24
_LABELS_AT_ONCE = 10_000
_DESCRIPTIONS = {int: "a whole number", float: "a number", str: "text", bool: "true or false", bytes: "bytes"}


class MismatchError(BeamFeaturesError, ValueError):
    """A plain value does not suit its annotation. `path` leads to it, by keys and positions."""

    def __init__(self, problem: str, path: tuple[str | int, ...] = ()) -> None:
        super().__init__(f"{'.'.join(map(str, path))}: {problem}" if path else problem)
        self.problem = problem
        self.path = path


@dataclasses.dataclass(frozen=True)
class PackedFloats:
    """For very many floats. Their digits take three times as long to parse as the labels beside them."""

    float64_base64: str
    """Little-endian."""

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> "PackedFloats":
        return cls(base64.b64encode(values.astype("<f8").tobytes()).decode())

    def values(self) -> NDArray[np.float64]:
        return np.frombuffer(base64.b64decode(self.float64_base64, validate=True), "<f8")


def to_plain(value: object, of_labels: Callable[[pa.Array], Any] | None = None) -> Any:
    """The value as dicts, lists, strings, finite numbers, booleans and None. `of_labels` takes over Arrow arrays."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if hasattr(value, "__to_plain__"):
        return value.__to_plain__()
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.init)
        return {name: to_plain(getattr(value, name), of_labels) for name in names}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: to_plain(item, of_labels) for key, item in value.items()}
    if isinstance(value, pa.Array) and of_labels:
        return of_labels(value)
    if isinstance(value, pa.Array):
        try:
            return value.cast(pa.large_string()).to_numpy(zero_copy_only=False).tolist()
        except pa.ArrowInvalid:
            return to_plain(value.to_pylist())
    if isinstance(value, np.ndarray):
        all_finite = value.dtype.kind in "biuf" and np.isfinite(value).all()
        return value.tolist() if all_finite else to_plain(value.tolist())
    if isinstance(value, range) and value[_LONGEST_RANGE:]:
        raise MismatchError(f"a range may have at most {_LONGEST_RANGE:,} numbers.")
    if isinstance(value, list | tuple | range | KeysView):
        kinds = {str, int}
        if set(map(type, value)) <= kinds:  # A vocabulary, without a call for each label.
            return list(value)
        return [item if type(item) in kinds else to_plain(item, of_labels) for item in value]
    if hasattr(value, "__array__"):  # A pandas Series or Index.
        return to_plain(np.asarray(value))
    raise MismatchError(f"a {type(value).__name__} cannot be stored as plain data.")


@functools.cache
def field_types(cls: type) -> dict[str, Any]:
    """The annotation of each constructor argument of a dataclass."""
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.init}


def from_plain(annotation: Any, plain: Any) -> Any:
    """The value of the annotated type that `to_plain` would turn into `plain`."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if annotation is Any:
        return plain
    if annotation == Tokens:
        return _tokens(plain)
    if origin in (typing.Union, types.UnionType):
        return _one_of(arguments, plain)
    if origin is Literal:
        if plain not in arguments:
            choices = [str(choice) for choice in arguments]
            raise MismatchError(f"expected one of {', '.join(choices)}, not {plain!r}.{suggest(str(plain), choices)}")
        return plain
    if hasattr(annotation, "__from_plain__"):
        return annotation.__from_plain__(plain)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return annotation(**fields_from_plain(annotation, plain))
    container = origin or annotation
    if container in (dict, Mapping):
        item_type = arguments[1] if arguments else Any
        return {key: _at(key, item_type, item) for key, item in _expect(dict, "a mapping", plain).items()}
    if container in (list, tuple, Sequence):
        return _sequence(container, arguments, _expect(list | tuple, "a list", plain))
    if getattr(container, "__name__", "") in ("ndarray", "NDArray"):
        return _array(arguments, _expect(list, "a list", plain))
    return _scalar(annotation, plain)


def dump_versioned(value: object, version: int, *, indent: int | None = None) -> str:
    """A stored document: the fields of a dataclass, after the version of its format."""
    return json.dumps({"version": version, **to_plain(value)}, indent=indent, allow_nan=False) + "\n"


class LongDocument:
    """The bytes of `dump_versioned`. Long arrays of labels are turned into text only piece by piece, as it is read."""

    def __init__(self, value: object, version: int) -> None:
        mark = uuid.uuid4().hex
        self._arrays: list[pa.Array] = []

        def put_off(labels: pa.Array) -> object:
            if len(labels) <= _LABELS_AT_ONCE:
                return to_plain(labels)
            self._arrays.append(labels)
            return [mark]

        outline = json.dumps({"version": version, **to_plain(value, put_off)}, allow_nan=False) + "\n"
        self._around_arrays = outline.encode().split(f'"{mark}"'.encode())

    def __iter__(self) -> Iterator[bytes]:
        return iter([self._whole]) if "_whole" in vars(self) else self._pieces()

    def __bytes__(self) -> bytes:
        """They are kept, since a stream asks for them in every window."""
        return self._whole

    @functools.cached_property
    def _whole(self) -> bytes:
        whole = io.BytesIO()
        whole.writelines(self._pieces())
        return whole.getvalue()

    def _pieces(self) -> Iterator[bytes]:
        for before, labels in zip(self._around_arrays, self._arrays, strict=False):
            yield before
            for start in range(0, len(labels), _LABELS_AT_ONCE):
                items = json.dumps(to_plain(labels[start : start + _LABELS_AT_ONCE]))[1:-1]
                yield f"{', ' if start else ''}{items}".encode()
        yield self._around_arrays[-1]


def pieces_of(content: bytes | LongDocument) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


def load_versioned(
    cls: type[T],
    text: str | bytes,
    version: int,
    where: str,
    error: type[BeamFeaturesError],
    upgrade: Callable[[Any], T] | None = None,
) -> T:
    """Read what `dump_versioned` wrote. A newer format or a damaged document raises `error`.

    `upgrade` reads the plain data of an older version, if that differs by more than fields with defaults.
    """
    try:
        plain = _expect(dict, "a JSON object", json.loads(text))
        found = _at("version", int, plain.pop("version", None))
        if found < version and upgrade:
            return upgrade(plain)
        if found <= version:
            return typing.cast(T, from_plain(cls, plain))
    except (ValueError, RecursionError) as cause:
        raise error(f"{where} is damaged, or was not written by beam_features: {cause}") from None
    raise error(f"{where} has format version {found}, but this release reads up to {version}. Upgrade beam-features.")


def _at(key: str | int, annotation: Any, plain: Any) -> Any:
    try:
        return from_plain(annotation, plain)
    except MismatchError as error:
        raise MismatchError(error.problem, (key, *error.path)) from None


def _expect(kind: Any, description: str, plain: Any) -> Any:
    if not isinstance(plain, kind):
        raise MismatchError(f"expected {description}, not {repr(plain)[:60]}.")
    return plain


def fields_from_plain(cls: type, plain: Any) -> dict[str, Any]:
    """The checked constructor arguments of a dataclass."""
    known = field_types(cls)
    for key in _expect(dict, "a mapping", plain):
        if key not in known:
            raise MismatchError(f"unknown key.{suggest(str(key), known)}", (key,))
    for field in dataclasses.fields(cls):
        needed = field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
        if field.init and needed and field.name not in plain:
            raise MismatchError(f'"{field.name}" is missing.')
    return {key: _at(key, known[key], item) for key, item in plain.items()}


def _one_of(choices: tuple[Any, ...], plain: Any) -> Any:
    if plain is None and type(None) in choices:
        return None
    choices = tuple(choice for choice in choices if choice is not type(None))
    if isinstance(plain, dict) and "kind" in plain and all(map(_kinds, choices)):
        known = tuple(kind for choice in choices for kind in _kinds(choice))
        kind = _at("kind", Literal[known], plain["kind"])
        choices = tuple(choice for choice in choices if kind in _kinds(choice))
    errors = []
    for choice in choices:
        try:
            return from_plain(choice, plain)
        except MismatchError as error:
            errors.append(error)
    raise max(errors, key=lambda error: len(error.path))


def _kinds(choice: object) -> tuple[object, ...]:
    """The values of a dataclass's Literal field `kind`, which tells the members of a union apart."""
    if not (isinstance(choice, type) and dataclasses.is_dataclass(choice)):
        return ()
    annotation = field_types(choice).get("kind")
    return typing.get_args(annotation) if typing.get_origin(annotation) is Literal else ()


def _sequence(container: Any, arguments: tuple[Any, ...], items: Sequence[Any]) -> Sequence[Any]:
    kept: set[type] = set()
    if container is not tuple or not arguments or arguments[-1] is Ellipsis:
        item_type = arguments[0] if arguments else Any
        kept = _kept_as_they_are(item_type)
        if set(map(type, items)) <= kept:
            return list(items) if container is list else tuple(items)
        arguments = (item_type,) * len(items)
    elif len(arguments) != len(items):
        raise MismatchError(f"expected {len(arguments)} items, not {len(items)}.")
    values = [item if type(item) in kept else _at(at, arguments[at], item) for at, item in enumerate(items)]
    return values if container is list else tuple(values)


def _kept_as_they_are(annotation: Any) -> set[type]:
    """The types whose values need no check of their own. In a union, an earlier member might convert them."""
    if annotation is float:
        return {float}
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    members = typing.get_args(annotation) if is_union else (annotation,)
    return set(itertools.takewhile(lambda member: member in (str, int), members))


def _array(arguments: tuple[Any, ...], items: list[Any]) -> Any:
    dtype = (typing.get_args(arguments[-1]) or arguments)[0] if arguments else Any
    try:
        if not (isinstance(dtype, type) and issubclass(dtype, np.generic)):  # With no dtype named, the items decide.
            texts = {item for item in np.array(items, object).ravel() if isinstance(item, str)}
            dtype = np.float64 if texts and texts <= _NOT_FINITE.keys() else None
        return np.array(items, dtype)
    except (ValueError, TypeError, OverflowError):
        raise MismatchError("expected a list of numbers.") from None


def _tokens(plain: Any) -> pa.Array:
    if isinstance(plain, pa.Array):  # It was read in pieces.
        return plain
    if not set(map(type, _expect(list, "a list", plain))) <= {str}:
        plain = _sequence(list, (bytes,), plain)
    return pa.array(plain, pa.binary())


def _scalar(annotation: Any, plain: Any) -> Any:
    if annotation in (None, type(None)):
        return _expect(type(None), "null", plain)
    if annotation is float and (type(plain) is int or (isinstance(plain, str) and plain in _NOT_FINITE)):
        return float(plain)
    if annotation is bytes and isinstance(plain, str):
        return plain.encode()
    if annotation is bytes and isinstance(plain, dict) and isinstance(plain.get("base64"), str):
        return base64.b64decode(plain["base64"], validate=True)
    if type(plain) is not annotation:
        raise MismatchError(f"expected {_DESCRIPTIONS.get(annotation, annotation)}, not {repr(plain)[:60]}.")
    return plain
