"""Calling a user's functions. Nobody knows how much they return, so a batch is cut as their results come."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features.batch.bad_row import QuotingCause
from beam_features.batch.batch import Batch
from beam_features.batch.converting import as_array, batch_of_records
from beam_features.batch.origin import WHOLE_ROW
from beam_features.batch.sizes import BATCH_BYTES, weigh
from beam_features.engine.reading import Failure, Failures, Read, Reading
from beam_features.errors import UsageError
from beam_features.kinds.arrow_types import as_type
from beam_features.kinds.cause import Unreadable
from beam_features.kinds.contract import Cells, Raw
from beam_features.kinds.raw import python_values
from beam_features.plan.nodes import ColumnNode, FunctionNode, Node
from beam_features.plan.plan import Plan

_FIRST_ROWS = 4
_MOST_ROWS = 512
"""The results of up to so many rows are held before they can be weighed."""
_USUAL_TYPES = (pa.null(), pa.string(), pa.float64(), pa.int64(), pa.timestamp("us"), pa.list_(pa.string()))


class DerivedRows(NamedTuple):
    """Some rows, with what the functions made of them, by node."""

    reading: Reading
    results: dict[str, Read]


class Functions:
    """Some of a plan's function nodes, and the columns of the records that they make."""

    def __init__(self, plan: Plan, wanted: Sequence[str]) -> None:
        self._plan = plan
        self._wanted = wanted
        self._nodes = [node for node in plan.upstream(wanted) if is_derived(node)]
        self._labels = {
            node.name: entry.label for entry in plan.fields for node in plan.upstream(entry.steps[0].inputs)
        }

    def derive(self, batch: Batch) -> Iterator[DerivedRows]:
        """All rows of the batch, in order. It gives at least one slice."""
        if not self._nodes or len(batch) <= _FIRST_ROWS:
            yield self._of_rows(batch)
            return
        start = 0
        step = _FIRST_ROWS
        while start < len(batch):
            parts: list[DerivedRows] = []
            stop = start
            size = 0
            while stop < len(batch) and size < BATCH_BYTES:
                parts.append(self._of_rows(batch.slice(stop, stop + step)))
                stop += len(parts[-1].reading.batch)
                added = sum(weigh(read.raw) for read in parts[-1].results.values())
                size += added
                step = max(1, min(4 * step, _MOST_ROWS, step * BATCH_BYTES // (4 * added + 1)))
            yield self._joined(batch.slice(start, stop), parts)
            start = stop

    def _of_rows(self, batch: Batch) -> DerivedRows:
        reading = Reading(batch, self._plan.learned.columns)
        if not self._nodes:
            return DerivedRows(reading, {})
        results: dict[str, Read] = {}
        for node in self._nodes:
            if isinstance(node, ColumnNode):
                records, notation = results[node.inputs[0]]
                results[node.name] = Read(batch_of_records(_or_empty(records)).column(node.column), notation)
            elif isinstance(node, FunctionNode) and node.takes == "columns":
                results[node.name] = self._of_columns(node, reading, results)
            elif isinstance(node, FunctionNode):
                records = _or_empty(results[node.inputs[0]].raw) if node.inputs else reading.records()
                results[node.name] = Read(
                    self._of_records(node, records, reading), reading.notation(WHOLE_ROW).of_results
                )
        return DerivedRows(reading, {name: results[name] for name in self._wanted})

    def _joined(self, batch: Batch, parts: Sequence[DerivedRows]) -> DerivedRows:
        reading = Reading(batch, self._plan.learned.columns)
        for part in parts:
            shift = part.reading.batch.start - batch.start
            reading.failures |= {row + shift: failure for row, failure in part.reading.failures.items()}
        results = {
            name: Read(_end_to_end([part.results[name].raw for part in parts]), first.notation)
            for name, first in parts[0].results.items()
        }
        return DerivedRows(reading, results)

    def _of_records(self, node: FunctionNode, records: Sequence[Any], reading: Reading) -> list[Any]:
        assert node.function
        values = []
        for row, record in enumerate(records):
            try:
                values.append(node.function(record))
            except Exception as error:
                values.append(None)
                cause = QuotingCause.of(f"the function raised {type(error).__name__}", str(error))
                reading.failures.setdefault(row, Failure(self._labels[node.name], None, cause))
        return values

    def _of_columns(self, node: FunctionNode, reading: Reading, results: Mapping[str, Read]) -> Read:
        assert node.function
        label = self._labels[node.name]
        columns = [column for name in node.inputs if isinstance(column := self._plan.nodes[name], ColumnNode)]
        reads = [results.get(column.name) or reading.column(column.column) for column in columns]
        arguments = []
        for name, (cells, notation) in zip(node.inputs, reads, strict=True):
            if name in self._plan.learned.types:
                typed, causes = as_type(cells, self._plan.learned.types[name], notation)
            else:
                typed = cells
                listed = enumerate(cells if isinstance(cells, list) else ())
                causes = {row: value.cause for row, value in listed if isinstance(value, Unreadable)}
            reading.fail(causes, cells, label)
            arguments.append(typed)
        parts = _computed(node.function, arguments, 0, label, reading.failures)
        return Read(_end_to_end(parts), reads[0].notation.of_results)


def is_derived(node: Node) -> bool:
    return isinstance(node, FunctionNode) or (isinstance(node, ColumnNode) and bool(node.inputs))


def raised(error: Exception) -> str:
    return f"the function raised {type(error).__name__}: {error}"


def _or_empty(records: Raw) -> list[Any]:
    return [{} if record is None else record for record in records]


def _end_to_end(parts: Sequence[Raw]) -> Raw:
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if isinstance(part, pa.Array)]
    types = {array.type for array in arrays} - {pa.null()}
    if len(arrays) < len(parts) or len(types) > 1:
        return [value for part in parts for value in python_values(part)]
    common = types.pop() if types else pa.null()
    return pa.concat_arrays([array.cast(common) for array in arrays])


def _computed(
    function: Callable[..., Any], columns: Sequence[Cells], first: int, label: str, failures: Failures
) -> list[pa.Array]:
    arrays = list(map(as_array, columns))  # Anew for each half: one odd value turns all of a column into text.
    count = len(arrays[0])
    try:
        result = _called(function, arrays)
    except Exception as error:
        if count == 1:
            values = [value for array in arrays for value in array.to_pylist()]
            failures.setdefault(first, Failure(label, values[0] if len(values) == 1 else values, raised(error)))
        if count <= 1:
            return [pa.nulls(count)]
        # Halving finds the few rows at fault and keeps the others in bulk.
        half = count // 2
        return [
            *_computed(function, [column[:half] for column in columns], first, label, failures),
            *_computed(function, [column[half:] for column in columns], first + half, label, failures),
        ]
    if not hasattr(result, "__len__") or len(result) != count:
        raise UsageError(f'The function of "{label}" must return an array with one value for each row.')
    if isinstance(result, pa.ChunkedArray):
        return [result.combine_chunks()]
    if isinstance(result, np.ndarray) and result.ndim == 2:
        return [pa.FixedSizeListArray.from_arrays(result.ravel(), result.shape[1])]
    try:
        return [result if isinstance(result, pa.Array) else pa.array(result, from_pandas=True)]
    except pa.ArrowException:
        return [as_array(list(result))]


def _called(function: Callable[..., Any], arrays: Sequence[pa.Array]) -> Any:
    """A column has no type if the settings know none and every value is missing. The usual ones are then tried."""
    if any(pa.types.is_null(array.type) for array in arrays):
        for kind in _USUAL_TYPES:
            with suppress(Exception):
                return function(*(array.cast(kind) if pa.types.is_null(array.type) else array for array in arrays))
    return function(*arrays)
