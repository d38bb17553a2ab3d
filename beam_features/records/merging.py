"""Merging Examples: where a row has one name several times, a rule settles the collision."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from beam_features.errors import FormatError, InputError, UsageError, require_choice
from beam_features.offsets import offsets_of
from beam_features.records.columns import FeatureColumn, FeatureKind, Keys
from beam_features.records.example import Example, FeatureList, SequenceExample

Collision = Literal["last", "first", "concat", "error"]
_MESSAGES = ("tensorflow.Example", "tensorflow.SequenceExample")
_NOT_GROUPS = (bytes, bytearray, memoryview, str, dict)
_MOST_CELLS_PER_ENTRY = 8

_logged: dict[Collision, set[str]] = defaultdict(set)


def check_rule(on_collision: str) -> None:
    require_choice("on_collision", on_collision, get_args(Collision))


def serialized(example: Any) -> bytes:
    """The bytes of an Example or a SequenceExample, ours or TensorFlow's, or the bytes themselves."""
    if type(example) is Example:
        return example.SerializeToString()
    if isinstance(example, bytes | bytearray | memoryview):
        return bytes(example)
    if getattr(getattr(example, "DESCRIPTOR", None), "full_name", None) not in _MESSAGES:
        raise UsageError(f"Expected an Example, a SequenceExample or bytes, not a {type(example).__name__}.")
    return example.SerializeToString(deterministic=True)  # type: ignore[no-any-return]


def serialized_group(examples: Any) -> list[bytes]:
    return list(map(serialized, _members(examples)))


def _members(examples: Any) -> list[Any]:
    """A lone Example is a group of one."""
    if type(examples) is list:
        return examples
    is_lone = type(examples) is Example or isinstance(examples, _NOT_GROUPS) or not hasattr(examples, "__iter__")
    return [examples] if is_lone else list(examples)


def merge_examples(examples: Iterable[Any], on_collision: Collision = "last") -> Any:
    """Merge a group of Examples (ours, TensorFlow's, or serialized) into a new one.

    Where several have the same name, `"last"` keeps the last one's values, as Scio does, `"first"`
    the first one's, `"concat"` joins them in order, and `"error"` raises.
    If some have feature lists, the result is a SequenceExample. Those lists merge by the same rule.
    """
    check_rule(on_collision)
    return merge_group(examples, on_collision)


def merge_group(examples: Any, on_collision: Collision) -> Any:
    """`merge_examples` with a rule that has been checked."""
    group = _members(examples)
    merged = _union(group)
    return _merged_by_name(group, on_collision) if merged is None else merged


def _union(group: Sequence[Any]) -> Example | None:
    """Protobuf's own merge, which is many times quicker. None unless these are plain Examples that share no name."""
    merged = Example()
    count = 0
    for position, member in enumerate(group):
        if type(member) is not Example:
            try:
                member = Example.FromString(serialized(member))
            except (DecodeError, UsageError):
                return None
        if position:
            merged.MergeFrom(member)
        else:
            merged.CopyFrom(member)  # Unlike a merge, a copy does not go through the wire format.
        count += len(member.features.feature)
    features = merged.features
    is_plain = not len(UnknownFieldSet(merged)) and not len(UnknownFieldSet(features))
    return merged if is_plain and 0 < count == len(features.feature) else None


def _merged_by_name(group: Sequence[Any], on_collision: Collision) -> Any:
    # On the wire, an Example is a SequenceExample that has only its context.
    members = list(map(_parsed, serialized_group(group)))
    has_lists = any(member.HasField("feature_lists") for member in members)
    merged: Any = SequenceExample(feature_lists={}) if has_lists else Example()
    features = (merged.context if has_lists else merged.features).feature
    collapsed = set()
    for member in members:
        collapsed |= _merge_into(features, member.context.feature, on_collision)
        if has_lists:
            collapsed |= _merge_into(merged.feature_lists.feature_list, member.feature_lists.feature_list, on_collision)
    log_collapse(frozenset(collapsed), on_collision)
    return merged


def _merge_into(merged: Any, added: Any, on_collision: Collision) -> set[str]:
    """Both map names to features, or to feature lists. Returns the names that collide."""
    collapsed = set()
    for name, value in added.items():
        if name in merged:
            collapsed.add(name)
            if on_collision == "error":
                raise collision_error(name)
            if on_collision == "first":
                continue
            if on_collision == "last":
                merged[name].Clear()
            elif len(_kinds_in(merged[name]) | _kinds_in(value)) > 1:
                raise InputError(f'Feature "{name}" has two kinds of value, which cannot be concatenated.')
        merged[name].MergeFrom(value)
    return collapsed


def _kinds_in(value: Any) -> set[str]:
    features = value.feature if isinstance(value, FeatureList) else [value]
    return {feature.WhichOneof("kind") for feature in features} - {None}


def _parsed(example: bytes) -> SequenceExample:
    try:
        parsed = SequenceExample.FromString(example)
    except DecodeError:
        raise FormatError(f"These bytes are not an Example: {example[:40]!r}.") from None
    if len(UnknownFieldSet(parsed)):
        raise other_message_error(example)
    return parsed


def other_message_error(record: bytes) -> FormatError:
    return FormatError(
        f"These bytes are not an Example or a SequenceExample, and their other fields would be lost: {record[:40]!r}. "
        "SaveAsTFRecord saves any bytes."
    )


def collision_error(name: str) -> InputError:
    return InputError(f'Feature "{name}" occurs more than once in a row, and on_collision is "error". Rename one.')


def kinds_error(name: str, kinds: Iterable[FeatureKind]) -> UsageError:
    listed = " and as ".join(kind.name.lower() for kind in sorted(kinds))
    return UsageError(f'Feature "{name}" occurs as {listed}. Such files cannot be parsed. Rename one.')


def log_collapse(names: frozenset[str], on_collision: Collision) -> None:
    """Logs only if one of the names is new to this process: rows differ in which of them they repeat."""
    if not names <= _logged[on_collision]:
        _logged[on_collision] |= names
        shown = ", ".join(sorted(names)[:20]) + (", ..." if len(names) > 20 else "")
        logging.getLogger("beam_features").warning("Repeated feature names collapse (%s): %s", on_collision, shown)


def merge_columns(
    columns: Sequence[FeatureColumn], keys: Keys, rows: int, rule: Collision, *, quiet: bool = False
) -> FeatureColumn:
    """`merge_examples` for whole columns of one kind, whose key ids refer to `keys`. Entries come in key order."""
    whole = _concatenate(columns, keys)
    cells = np.concatenate([column.entry_rows() for column in columns]) * len(keys.names) + whole.entry_keys()
    order = np.argsort(cells, kind="stable")
    cells = cells[order]
    first = np.diff(cells, prepend=-1) != 0
    if not (quiet or first.all()):
        repeated = [keys.names[key] for key in np.unique(cells[~first] % len(keys.names))]
        if rule == "error":
            raise collision_error(repeated[0])
        log_collapse(frozenset(repeated), rule)
    if rule == "concat":
        values, offsets = whole._replace(value_offsets=whole.entry_offsets()).take_entries(order)
        offsets = offsets if offsets is None else offsets[np.append(first, True)]
    else:
        values, offsets = whole.take_entries(order[first if rule == "first" else np.roll(first, -1)])
    entry_rows, key_ids = np.divmod(cells[first], max(len(keys.names), 1))
    return FeatureColumn(
        keys, whole.kind, values, offsets, offsets_of(np.bincount(entry_rows, minlength=rows)), key_ids
    )


def in_key_order(column: FeatureColumn, rows: int) -> FeatureColumn | None:
    """What `merge_columns` gives for one column, without sorting. None if a row repeats a key, or most lack most."""
    width = len(column.keys.names)
    if rows * width > _MOST_CELLS_PER_ENTRY * column.entries:
        return None
    key_ids = column.entry_keys()
    entry_at = np.full(rows * width, -1)
    entry_at[column.entry_rows() * width + key_ids] = np.arange(column.entries)
    order = entry_at if len(entry_at) == column.entries else entry_at[entry_at >= 0]
    if len(order) < column.entries or order.min(initial=0) < 0:
        return None
    values, offsets = column.take_entries(order)
    return column._replace(values=values, value_offsets=offsets, key_ids=key_ids[order])


def _concatenate(columns: Sequence[FeatureColumn], keys: Keys) -> FeatureColumn:
    kind = columns[0].kind
    if kind is FeatureKind.BYTES:
        strings: list[pa.Array] = [column.values for column in columns]
        values = pa.concat_arrays([part.cast(pa.large_binary()) for part in strings])
    else:
        values = np.concatenate([column.values for column in columns])
    offsets = None
    if any(column.value_offsets is not None for column in columns):
        offsets = offsets_of(np.concatenate([np.diff(column.entry_offsets()) for column in columns]))
    return FeatureColumn(keys, kind, values, offsets, None, np.concatenate([column.entry_keys() for column in columns]))
