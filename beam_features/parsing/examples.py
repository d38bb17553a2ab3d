"""Serialized Examples to numpy arrays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features._kernel import parse
from beam_features._kernel.constants import MALFORMED, WRONG_COUNT, WRONG_KIND
from beam_features.errors import FormatError, require, suggest
from beam_features.offsets import Indices, offsets_of, owners
from beam_features.parsing.arrays import Array, dtype_name, flat_strings, to_objects
from beam_features.parsing.features import (
    DTYPES,
    FixedLengthFeature,
    ListOfListsFeature,
    PresenceFeature,
    Request,
    SparseFeature,
    VariableLengthFeature,
    WantedFeature,
    WantedFeatures,
    arranged,
    listed,
    requests_of,
)
from beam_features.parsing.list_forms import Column, ListForm, check_form, in_form, singles_of, with_lengths
from beam_features.parsing.nested import check_lengths
from beam_features.parsing.ragged import RaggedArray
from beam_features.parsing.sparse import SparseArray
from beam_features.records.binary import to_binary
from beam_features.records.columns import FeatureKind, FeatureValues
from beam_features.records.example_decoding import NOT_AN_EXAMPLE, decode_examples, values_of
from beam_features.records.feature_lists import as_examples, is_of_feature_list

Describe = Callable[[int], str]


def parse_example(serialized: Any, features: WantedFeatures, debug_names: Sequence[str] | None = None) -> Any:
    """Parse a batch of serialized Examples into arrays whose first axis is the batch.

    `features` is a dict, tuple or list of features, and the result has the same structure. `debug_names` names the
    records in errors. A single byte string is parsed as by `parse_single_example`.
    """
    records, describe, single = batch_of(serialized, debug_names)
    parser = ExampleParser(features)
    return next(parser.parse_each(records, describe)) if single else parser.parse(records, describe)


def parse_single_example(serialized: bytes, features: WantedFeatures, debug_name: str | None = None) -> Any:
    """Parse one serialized Example. The arrays have no batch axis."""
    require(flat_strings(serialized)[1] == (), "parse_single_example takes one record. For a batch, use parse_example.")
    return parse_example(serialized, features, None if debug_name is None else [debug_name])


def batch_of(serialized: Any, debug_names: Sequence[str] | None) -> tuple[pa.Array, Describe, bool]:
    """The records, how to name one in an error, and whether there was one record rather than a batch."""
    records, shape = flat_strings(serialized)
    require(len(shape) <= 1, f"Expected one record or a flat batch of them, not an array of the shape {shape}.")
    if debug_names is None:
        return records, "Record {}".format, not shape
    names = [debug_names] if isinstance(debug_names, str) else list(debug_names)
    require(len(names) == len(records), f"There are {len(records)} records, but {len(names)} debug names.")
    return records, lambda row: f"Record {row} ({names[row]})", not shape


class ExampleParser:
    """Features, prepared once for the kernel."""

    def __init__(self, features: WantedFeatures, lists: ListForm = "sparse") -> None:
        check_form(lists)
        wanted = listed(features)
        require(wanted, "There are no features to parse.")
        self.features = features
        self.lists = lists
        self.gives_dicts = isinstance(features, Mapping)
        self.by_key = dict(features) if isinstance(features, Mapping) else dict(enumerate(wanted))
        """The features of a tuple or list have their positions as keys."""
        self._requests = tuple(request for feature in wanted for request in requests_of(feature))
        self._plan = _plan(self._requests)
        self._reads_feature_lists = any(is_of_feature_list(request.key) for request in self._requests)
        self._scalar_types = list(map(_scalar_type, wanted))

    @cached_property
    def keys(self) -> list[Any]:
        """The keys of a result, in which padded lists have their lengths."""
        return list(self.columns(to_binary([]), str))

    def parse(self, records: pa.Array, describe: Describe) -> Any:
        return self.batch(self.columns(records, describe))

    def parse_each(self, records: pa.Array, describe: Describe) -> Iterator[Any]:
        """One result for each record, without a batch axis."""
        columns = self.columns(records, describe)
        rows = zip(*(singles_of(column, self.lists, key) for key, column in columns.items()), strict=True)
        if self.gives_dicts:
            return map(dict, map(zip, repeat(list(columns)), rows))
        return map(partial(arranged, self.features), rows)

    def columns(self, records: pa.Array, describe: Describe) -> dict[Any, Column]:
        if self._reads_feature_lists:
            records = as_examples(records, describe)
        selected, fault = parse.select(records, *self._plan)
        if selected is None:
            assert fault
            raise FormatError(self._explain(records, describe, *fault))
        buffers = zip(self._requests, selected, strict=True)
        others = ((values_of(request.kind, data, ends), offsets) for request, (data, ends, offsets) in buffers)
        columns: dict[Any, Column] = {}
        for (key, feature), scalar_type in zip(self.by_key.items(), self._scalar_types, strict=True):
            if scalar_type is not None:
                _, (data, _, _) = next(buffers)
                columns[key] = np.frombuffer(data, scalar_type)
            else:
                columns[key] = _column(feature, others, len(records), describe)
        return with_lengths(columns) if self.lists == "padded" else columns

    def batch(self, columns: Mapping[Any, Column]) -> Any:
        return self.arranged(in_form(columns, self.lists))

    def arranged(self, results: dict[Any, Any]) -> Any:
        """In the features' own kind of container."""
        return results if self.gives_dicts else arranged(self.features, results.values())

    def _explain(self, records: pa.Array, describe: Describe, problem: int, row: int, number: int, found: int) -> str:
        if problem == MALFORMED:
            return f"{describe(row)}: {NOT_AN_EXAMPLE}"
        key, kind, width, _ = self._requests[number]
        where = f'{describe(row)}, feature "{key}"'
        if problem == WRONG_KIND:
            return wrong_kind(where, FeatureKind(found), kind)
        if problem == WRONG_COUNT:
            return wrong_count(where, found, width)
        columns = decode_examples(records.slice(row, 1), lambda _: describe(row))
        others = [name for column in columns for name in column.keys.names if name != key]
        return (
            f"{where}: it is missing. Give it a default, or read it as a VariableLengthFeature.{suggest(key, others)}"
        )


def wrong_kind(where: str, found: FeatureKind, wanted: FeatureKind) -> str:
    return f"{where}: it holds {dtype_name(DTYPES[found])}, but {dtype_name(DTYPES[wanted])} was asked for."


def wrong_count(where: str, found: int, wanted: int) -> str:
    return f"{where}: it has {found} values, but its shape holds {wanted}. If that varies, use a VariableLengthFeature."


@lru_cache(maxsize=16)
def _plan(requests: tuple[Request, ...]) -> tuple[pa.Array, Indices, pa.Array]:
    keys, kinds, widths, defaults = zip(*requests, strict=True)
    return pa.array(keys, pa.string()), np.array([kinds, widths], np.int64).T.copy(), pa.array(defaults, pa.binary())


def _scalar_type(feature: WantedFeature) -> np.dtype[Any] | None:
    """Most features are one number, whose buffer is their column."""
    if not isinstance(feature, FixedLengthFeature) or feature.shape:
        return None
    kind = requests_of(feature)[0].kind
    return None if kind is FeatureKind.BYTES else DTYPES[kind]


def _column(
    feature: WantedFeature, columns: Iterator[tuple[FeatureValues, bytearray]], rows: int, describe: Describe
) -> Column:
    values, cuts = next(columns)
    if isinstance(feature, PresenceFeature):
        _, filled_cuts = next(columns)
        present: Array = np.diff(np.frombuffer(cuts, np.int64)) == np.diff(np.frombuffer(filled_cuts, np.int64))
        return present
    if not isinstance(values, np.ndarray):
        values = to_objects(values)
    if isinstance(feature, FixedLengthFeature):
        return values.reshape(rows, *feature.shape) if feature.shape else values
    offsets = np.frombuffer(cuts, np.int64)
    if isinstance(feature, VariableLengthFeature):
        return RaggedArray(values, offsets[:-1])
    if isinstance(feature, ListOfListsFeature):
        stored_lengths, length_cuts = next(columns)
        lengths = np.asarray(stored_lengths, np.int64)
        list_offsets = np.frombuffer(length_cuts, np.int64)
        check_lengths(feature, offsets, lengths, list_offsets, describe)
        return RaggedArray(RaggedArray(values, offsets_of(lengths)[:-1]), list_offsets[:-1])
    return _sparse(feature, values, offsets, columns, describe)


def _sparse(
    feature: SparseFeature,
    values: Array,
    offsets: Indices,
    columns: Iterator[tuple[FeatureValues, bytearray]],
    describe: Describe,
) -> SparseArray:
    axes = [owners(offsets)]
    sizes = np.array(feature.size)
    for key, size in zip(feature.index_keys, sizes, strict=True):
        indices, cuts = next(columns)
        differs = np.frombuffer(cuts, np.int64) != offsets
        if differs.any():
            problem = f'"{key}" and "{feature.value_key}" differ in length, so values cannot be placed.'
            raise FormatError(f"{describe(int(differs.argmax()) - 1)}: {problem}")
        outside = (indices < 0) | (indices >= size)
        if outside.any():
            row = int(axes[0][outside.argmax()])
            index = indices[outside.argmax()]
            raise FormatError(f'{describe(row)}, feature "{key}": the index {index} is outside the size {size}.')
        axes.append(np.asarray(indices, np.int64))
    places = np.column_stack(axes)
    rising = len(axes) == 2 and ((np.diff(axes[1]) >= 0) | (np.diff(axes[0]) > 0)).all()
    if not (feature.already_sorted or rising):
        order = np.lexsort(axes[::-1])
        places = places[order]
        values = values[order]
    return SparseArray(places, values, np.array([len(offsets) - 1, *sizes]))
