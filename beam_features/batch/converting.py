"""Tables and records to batches of bounded size, and a batch back to Arrow for a user's own steps."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features import _kernel
from beam_features.batch.bad_row import jsonable
from beam_features.batch.batch import Batch
from beam_features.batch.origin import Notations, Origin, Spelling
from beam_features.batch.records import Records, split_keys
from beam_features.batch.sizes import BATCH_BYTES, BATCH_RECORDS, BATCH_ROWS, weigh
from beam_features.errors import InputError, UsageError
from beam_features.kinds import LABELS
from beam_features.kinds.cause import Unreadable
from beam_features.kinds.contract import Cells
from beam_features.kinds.labels import TEXT
from beam_features.kinds.raw import SEQUENCES, array_of_packed, is_list, plain_value
from beam_features.plain import dump_versioned, load_versioned

_NOTATIONS_KEY = b"beam_features.notations"
_NOTATIONS_VERSION = 1
_LONG_BATCH_BYTES = 32 << 20
_OF_EXAMPLES = Spelling(lone_items=True)


def batches_of(data: object) -> Iterator[Batch]:
    """Cut up a whole input: an Arrow table or batch, a DataFrame, or an iterable of records."""
    start = 0
    for batch in _unnumbered(data):
        batch.origin = replace(batch.origin, first_record=start + 1 - batch.start, order=(0, 0, start))
        start += len(batch)
        yield batch


def count_rows(data: Any) -> int | None:
    """How many rows `batches_of` will give, if that is known without reading them."""
    return len(data) if isinstance(data, pa.Table | pa.RecordBatch | list) or _is_frame(data) else None


def is_table(data: object) -> bool:
    return hasattr(type(data), "__arrow_c_stream__") or _is_frame(data)


def batches_of_table(table: Any, *, long: bool = False) -> Iterator[Batch]:
    """With `long`, rows of nothing but numbers are cut by bytes alone: cutting and joining would cost them the most."""
    for whole in _frame_batches(table, long) if _is_frame(table) else _arrow_batches(table):
        if long and all(map(_holds_numbers, whole.columns)):
            yield from _within(whole, _LONG_BATCH_BYTES)
        else:
            for start in range(0, len(whole), BATCH_ROWS):
                yield from _within(whole.slice(start, start + BATCH_ROWS), BATCH_BYTES)


def batch_of_records(elements: Sequence[Any], *, compact: bool = False) -> Batch:
    """With `compact`, dicts that Arrow would give back just as they are become columns and are let go."""
    keys, given = split_keys(elements)
    packed = _kernel.cells.pack_dicts(list(given)) if compact else None
    if packed is None:
        records = Records(given)
        origin = Origin(spelling=_OF_EXAMPLES) if records.has_examples else Origin()
        return Batch((), (), len(given), origin, records, keys=keys)
    columns = [array_of_packed(column, len(given)) for column in packed]
    return Batch(list(given[0]), columns, len(given), keys=keys)


def to_arrow(batch: Batch) -> pa.RecordBatch:
    """The metadata holds the file's notations, so that `1.234` keeps its meaning through a user's steps."""
    named = batch.named_columns()
    if named:
        table = pa.record_batch([as_array(column) for _, column in named], [name for name, _ in named])
    else:
        table = pa.record_batch([pa.nulls(len(batch))], ["none"]).select([])
    if batch.notations is None:
        return table
    return table.replace_schema_metadata({_NOTATIONS_KEY: dump_versioned(batch.notations, _NOTATIONS_VERSION)})


def as_array(cells: Cells) -> pa.Array:
    """Python values that share no Arrow type come as text."""
    if not isinstance(cells, list):
        return cells
    values = [None if isinstance(value, Unreadable) else plain_value(value) for value in cells]
    values = [None if isinstance(value, float) and value != value else value for value in values]
    types = set(map(type, values)) - {type(None)}
    if len(types) <= 1 or all(kind is int or issubclass(kind, float | np.floating) for kind in types):
        with suppress(pa.ArrowException, OverflowError, ValueError, TypeError):
            return pa.array(values, from_pandas=True)
    if any(issubclass(kind, SEQUENCES) for kind in types):
        lists = LABELS.read(values)
        if not lists.failures:
            offsets, items, missing = lists.values
            with suppress(pa.ArrowInvalid):
                items = items.cast(pa.string())
            return pa.LargeListArray.from_arrays(offsets, items, mask=pa.array(missing))
    texts = TEXT.read(values)
    spelled = texts.values.to_pylist()
    for row in texts.failures:
        spelled[row] = json.dumps(jsonable(values[row]))
    return pa.array(spelled, pa.string())


def _unnumbered(data: object) -> Iterator[Batch]:
    if is_table(data):
        return batches_of_table(data, long=True)
    if isinstance(data, Iterable) and not isinstance(data, str | bytes | Mapping):
        return map(batch_of_records, _bounded_lists(data))
    raise UsageError(f"Expected an Arrow table, a DataFrame or a list of records, not a {type(data).__name__}.")


def _bounded_lists(records: Iterable[Any]) -> Iterator[list[Any]]:
    some = []
    size = 0
    for record in records:
        some.append(record)
        size += weigh(record)
        if len(some) == BATCH_RECORDS or size >= BATCH_BYTES:
            yield some
            some = []
            size = 0
    if some:
        yield some


def _within(batch: Batch, most_bytes: int) -> Iterator[Batch]:
    if len(batch) > 1 and sum(map(weigh, batch.columns)) > most_bytes:
        half = len(batch) // 2
        yield from _within(batch.slice(0, half), most_bytes)
        yield from _within(batch.slice(half, len(batch)), most_bytes)
    elif len(batch):
        yield batch


def _is_frame(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _holds_numbers(cells: Cells) -> bool:
    if isinstance(cells, list):
        return False
    return bool(pa.types.is_primitive(cells.type.value_type if is_list(cells.type) else cells.type))


def _arrow_batches(table: Any) -> Iterator[Batch]:
    if isinstance(table, pa.RecordBatch):
        parts = [table]
    else:
        parts = table.to_batches() if isinstance(table, pa.Table) else pa.RecordBatchReader.from_stream(table)
    for part in parts:
        stored = (part.schema.metadata or {}).get(_NOTATIONS_KEY)
        notations = None if stored is None else _notations_in(stored)
        origin = Origin(spelling=Spelling(settled=notations), has_schema=True, may_hold_padding=bool(notations))
        yield Batch(part.schema.names, part.columns, len(part), origin, notations=notations, strict=True)


@lru_cache(maxsize=16)
def _notations_in(metadata: bytes) -> Notations:
    return load_versioned(Notations, metadata, _NOTATIONS_VERSION, "A table's notation", InputError)


def _frame_batches(frame: Any, long: bool) -> Iterator[Batch]:
    named_index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    names = [str(name) for name in (*frame.columns, *named_index)]
    only_numbers = not named_index and all(dtype.kind in "biuf" for dtype in frame.dtypes)
    step = max(BATCH_ROWS, _LONG_BATCH_BYTES // (8 * len(names) + 1)) if long and only_numbers else BATCH_ROWS
    for start in range(0, len(frame), step):
        part = frame.iloc[start : start + step]
        series = [column for _, column in part.items()] + list(map(part.index.get_level_values, named_index))
        yield Batch(names, list(map(_from_pandas, series)), len(part), strict=True)


def _from_pandas(series: Any) -> Cells:
    """Objects stay objects: Arrow would give a mixed column one type, or none."""
    if series.dtype != object:
        with suppress(pa.ArrowException, TypeError):
            array = pa.array(series, from_pandas=True)
            if not isinstance(array, pa.ExtensionArray) or isinstance(array, pa.FixedShapeTensorArray):
                return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return series.tolist()
