"""One record to its Example, without a batch. A row that is bad or unusual is left to the engine."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features._kernel import encode
from beam_features.batch.converting import batch_of_records
from beam_features.batch.names import fold
from beam_features.kinds.cause import RefusedError
from beam_features.ops import Value
from beam_features.ops.graph import NoExactWayError, is_constant
from beam_features.ops.lists import spread
from beam_features.plan.plan import Plan
from beam_features.records.columns import FeatureColumn, FeatureKind, FeatureValues, Keys
from beam_features.records.example import Example
from beam_features.serving.blocks import as_sparse
from beam_features.serving.entries import FeatureInOps, entries_of, merged
from beam_features.serving.python_ops import compiled
from beam_features.serving.sources import RowSource
from beam_features.serving.tracing import Trace

_Writer = Callable[[list[Any]], FeatureColumn]
"""Takes all that the row's function gives."""

_KINDS = {"float": FeatureKind.FLOAT, "int": FeatureKind.INT64, "text": FeatureKind.BYTES}
_LEFT_TO_THE_ENGINE = (RefusedError, ArithmeticError, LookupError, ValueError)


class SingleRow:
    """Raises NoExactWayError for a plan that is not written in ops. It holds no state, so threads may share it."""

    def __init__(self, plan: Plan) -> None:
        source = RowSource(plan.learned)
        trace = Trace(plan, source)
        if trace.refusals:
            raise NoExactWayError(next(iter(trace.refusals.values())))
        self._results: list[Value] = []
        self._writers: list[_Writer] = []
        layout = plan.layout
        by_slot = []
        for name, slot, collides in zip(plan.outputs, layout.slots, layout.colliding, strict=True):
            result = trace.results[name]
            if slot.scattered and not (collides or isinstance(result, list)):  # It may have a great many keys.
                block = as_sparse(result)
                self._write_sparse(slot.keys, block.columns, spread(block.columns, block.values))
            else:
                by_slot.append((slot, entries_of(slot, result)))
        entries, collisions = merged(layout, by_slot)
        for value_type, kind in _KINDS.items():
            ours = {key: entry for key, entry in entries.items() if entry.value.type == value_type}
            fixed = {key: one for key, one in ours.items() if one.value.axis is None and is_constant(one.absent, False)}
            self._write_fixed(kind, fixed)
            self._write_varying(kind, {key: entry for key, entry in ours.items() if key not in fixed})
        checks = [check.bad for some in (*trace.checks.values(), collisions) for check in some]
        self._columns = list(source.cells)
        self._function: Callable[..., list[Any] | None] = compiled(list(source.cells.values()), checks, self._results)
        self._has_plain_names = lru_cache(maxsize=256)(self._are_plain)

    def example(self, record: Any) -> Example | None:
        try:
            results = self.values(record)
            if results is None:
                return None
            columns = [write(results) for write in self._writers]
        except _LEFT_TO_THE_ENGINE:
            return None
        return Example.FromString(encode.examples(columns, False, np.empty(2, np.int64)))

    def values(self, record: Any) -> list[Any] | None:
        if type(record) is dict and self._has_plain_names(tuple(record)):
            return self._function(*map(record.get, self._columns))
        batch = batch_of_records([record])
        return self._function(*(batch.column(name)[0] for name in self._columns))

    def _are_plain(self, keys: tuple[object, ...]) -> bool:
        """Whether a column that the record lacks under its very name is missing."""
        absent = set(self._columns).difference(keys)
        folded = {fold(key) for key in keys if isinstance(key, str)}
        return not any("." in name or fold(name) in folded for name in absent)

    def _place(self, values: Sequence[Value]) -> slice:
        self._results += values
        return slice(len(self._results) - len(values), len(self._results))

    def _write_sparse(self, keys: Keys, columns: Value, values: Value) -> None:
        place = self._place([columns, values])

        def write(results: list[Any]) -> FeatureColumn:
            ids, numbers = results[place]
            rows = np.array((0, len(ids)))
            floats = np.array(numbers, np.float64)
            return FeatureColumn(keys, FeatureKind.FLOAT, floats, None, rows, np.array(ids, np.int64))

        self._writers.append(write)

    def _write_fixed(self, kind: FeatureKind, entries: dict[str, FeatureInOps]) -> None:
        """Single values that every row has."""
        place = self._place([entry.value for entry in entries.values()])
        keys = Keys.of(entries)
        rows = np.array([0, len(entries)])
        ids = np.arange(len(entries))
        if entries:
            self._writers.append(
                lambda results: FeatureColumn(keys, kind, _packed(kind, results[place]), None, rows, ids)
            )

    def _write_varying(self, kind: FeatureKind, entries: dict[str, FeatureInOps]) -> None:
        values_at = self._place([entry.value for entry in entries.values()])
        absent_at = self._place([entry.absent for entry in entries.values()])
        are_lists = [entry.value.axis is not None for entry in entries.values()]
        keys = Keys.of(entries)

        def write(results: list[Any]) -> FeatureColumn:
            ids = [number for number, absent in enumerate(results[absent_at]) if not absent]
            given = results[values_at]
            values: list[Any] = []
            ends = [0]
            for number in ids:
                values += given[number] if are_lists[number] else (given[number],)
                ends.append(len(values))
            rows = np.array((0, len(ids)))
            return FeatureColumn(keys, kind, _packed(kind, values), np.array(ends), rows, np.array(ids, np.int64))

        if entries:
            self._writers.append(write)


def _packed(kind: FeatureKind, values: list[Any]) -> FeatureValues:
    if kind is FeatureKind.BYTES:
        return pa.array(values, pa.string())
    return np.array(values, np.float64 if kind is FeatureKind.FLOAT else np.int64)
