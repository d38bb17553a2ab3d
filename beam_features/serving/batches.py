"""Several rows to the arrays that training got, with one context for all of them."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from beam_features.batch.bad_row import BadRow, bad_row_error
from beam_features.batch.batch import Batch, dicts_of
from beam_features.batch.converting import batch_of_records, batches_of
from beam_features.batch.origin import WHOLE_ROW
from beam_features.batch.records import Records
from beam_features.batch.sizes import BATCH_RECORDS
from beam_features.engine.evaluation import Evaluation, Program
from beam_features.engine.needs import needs_of
from beam_features.errors import InputError, require
from beam_features.kinds.raw import cells_of, python_values
from beam_features.offsets import offsets_of
from beam_features.parsing.described import features_of_types, with_gaps
from beam_features.parsing.examples import ExampleParser
from beam_features.parsing.features import WantedFeature, requests_of
from beam_features.parsing.list_forms import ListForm, check_form, in_form, with_lengths
from beam_features.parsing.ragged import RaggedArray
from beam_features.parsing.sparse import SparseArray
from beam_features.plan.gaps import gap_keys
from beam_features.plan.plan import Plan, SpecOutputs
from beam_features.quoting import shown
from beam_features.records.binary import binary_of
from beam_features.records.example import Example
from beam_features.serving.examples import ExampleServer, as_request, encoded

_REMEDY = "call bad_rows first"


def parsed_features(plan: Plan) -> dict[str, WantedFeature]:
    """As `Dataset.features` has them for the rows of the fit."""
    missing = plan.learned.missing
    shares = {entry.name: {"missing": missing.get(entry.steps[0].name, 1.0)} for entry in plan.fields}
    return with_gaps(features_of_types(plan.layout.types), set(gap_keys(plan, shares)))


class BatchServer:
    def __init__(self, plan: Plan) -> None:
        Program(plan, fitting=False)  # It raises for a plan that lacks a function.
        self._columns = needs_of(plan, fitting=False).names
        self._has_nested_columns = any("." in name for name in self._columns)
        self._keys = list(parsed_features(plan))
        self._division = lru_cache(maxsize=16)(partial(_Division, plan))
        self._given = lru_cache(maxsize=64)(lambda keys: self._columns_in(dict.fromkeys(keys)))

    def to_batch(self, candidates: Any, context: Any, lists: ListForm) -> dict[str, Any]:
        check_form(lists)
        division, shared = self._divided_by(context)
        parts = []
        for evaluation in division.evaluations(candidates, context):
            if evaluation.failures:
                raise bad_row_error(evaluation.bad_row(min(evaluation.failures)), remedy=_REMEDY)
            parts.append(division.records_of(evaluation))
        records = parts[0] if len(parts) == 1 else pa.concat_arrays(parts or [pa.array([], pa.large_binary())])
        arrays = division.parse_candidates(records)
        of_context = division.parse_context(pa.array([shared.SerializeToString()], pa.large_binary()))
        arrays |= {key: _repeated(array, len(records)) for key, array in of_context.items()}
        columns = {key: arrays[key] for key in self._keys}
        return in_form(with_lengths(columns) if lists == "padded" else columns, lists)

    def bad_rows(self, candidates: Any, context: Any) -> list[BadRow]:
        division, _ = self._divided_by(context)
        evaluations = division.evaluations(candidates, context)
        return [evaluation.bad_row(row) for evaluation in evaluations for row in sorted(evaluation.failures)]

    def _divided_by(self, context: Any) -> tuple["_Division", Example]:
        """The plan as the context's columns divide it, and the features that the context alone gives."""
        if context is None:
            return self._division(frozenset()), Example()
        is_flat = type(context) is dict and not self._has_nested_columns
        division = self._division(self._given(tuple(context)) if is_flat else self._columns_in(context))
        shared = division.context.example(context)
        if isinstance(shared, BadRow):
            raise InputError(f'The context, column "{shared.column}": {shared.cause}.', column=shared.column)
        return division, shared

    def _columns_in(self, context: Any) -> frozenset[str]:
        batch = batch_of_records([as_request(context)])
        is_record = batch.records is not None and not batch.records.is_unreadable(0)
        require(is_record, f"The context must be one record, such as a dict, but is {shown(context)}.")
        return frozenset(filter(batch.has, self._columns))


class _Division:
    """A plan in two parts: the features that need only the `given` columns, and the others."""

    def __init__(self, plan: Plan, given: frozenset[str]) -> None:
        def needs_only_given(name: str) -> bool:
            needs = needs_of(plan.narrowed([SpecOutputs(None, (name,))]), fitting=False)
            return WHOLE_ROW not in needs.wanted and given.issuperset(needs.names)

        apart = (name for name, collides in zip(plan.outputs, plan.layout.colliding, strict=True) if not collides)
        decided = set(filter(needs_only_given, apart)) if given else set()
        of_context = _part(plan, decided)
        of_candidates = _part(plan, set(plan.declared) - decided)
        features = parsed_features(plan)
        self.context = ExampleServer(of_context)
        self.parse_context = _parser(of_context, features)
        self.parse_candidates = _parser(of_candidates, features)
        self._given = given
        self._program = Program(of_candidates, fitting=False)
        wanted = needs_of(of_candidates, fitting=False).wanted
        self._mixed = [name for name in wanted if name in given or name == WHOLE_ROW]
        """The columns of the context that the candidates' features need too."""

    def evaluations(self, candidates: Any, context: Any) -> Iterator[Evaluation]:
        for batch in _batches(candidates):
            twice = next(filter(batch.has, self._given), None)
            require(twice is None, f'Both the context and the candidates have the column "{twice}".')
            is_mixed = context is not None and self._mixed
            yield from self._program.evaluate(_beside(batch, context, self._mixed) if is_mixed else batch)

    def records_of(self, evaluation: Evaluation) -> pa.Array:
        return binary_of(*encoded(self._program.plan, evaluation))


def _part(plan: Plan, outputs: Container[str]) -> Plan:
    specs = [SpecOutputs(spec.name, tuple(name for name in spec.outputs if name in outputs)) for spec in plan.specs]
    return replace(plan.narrowed(specs), suffixed=plan.layout.suffixed)


def _parser(part: Plan, features: Mapping[str, WantedFeature]) -> Callable[[pa.Array], dict[str, Any]]:
    keys = set(part.layout.names)
    ours = {name: feature for name, feature in features.items() if requests_of(feature)[0].key in keys}
    return partial(ExampleParser(ours).columns, describe="Row {}".format) if ours else lambda _: {}


def _batches(candidates: Any) -> Iterable[Batch]:
    """A request's records are in memory already, so they need not be weighed."""
    if isinstance(candidates, list | tuple | np.ndarray) and bytes in set(map(type, candidates)):
        candidates = list(map(as_request, candidates))
    if type(candidates) is not list or not 0 < len(candidates) <= BATCH_RECORDS:
        return batches_of(candidates)
    batch = batch_of_records(candidates)
    batch.origin = replace(batch.origin, first_record=1)
    return [batch]


def _beside(batch: Batch, context: Any, columns: Sequence[str]) -> Batch:
    """The batch, with these columns of the context added to every row."""
    shared = batch_of_records([as_request(context)])
    spelling = shared.origin.spelling
    origin = replace(batch.origin, spelling=spelling) if spelling.lone_items else batch.origin
    if batch.records is None and WHOLE_ROW not in columns:
        repeated = [cells_of(python_values(shared.column(name)) * len(batch)) for name in columns]
        return replace(batch, names=[*batch.names, *columns], columns=[*batch.columns, *repeated], origin=origin)
    [fields] = dicts_of(shared.named_columns(), 1)
    fields |= {name: python_values(shared.column(name))[0] for name in columns if "." in name}
    rows: list[Any] = [_joined(fields, row) for row in dicts_of(batch.named_columns(), len(batch))]
    if given := batch.records:
        rows = [given.given[at] if given.is_unreadable(at) else row for at, row in enumerate(rows)]
    return replace(batch, names=(), columns=(), records=Records(rows), origin=origin, strict=False)


def _joined(context: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    """Both may have fields of one struct."""
    shared = (name for name in context if isinstance(context[name], dict) and name in row)
    structs = {name: _joined(context[name], row[name] or {}) for name in shared if isinstance(row[name], dict | None)}
    return context | row | structs


def _repeated(array: Any, rows: int) -> Any:
    """An array of one row, repeated for this many rows."""
    if isinstance(array, RaggedArray):
        return _tiled(array, rows)
    if not isinstance(array, SparseArray):
        return array.repeat(rows, axis=0)
    indices = np.tile(array.indices, (rows, 1))
    indices[:, 0] = np.arange(rows).repeat(len(array.values))
    return SparseArray(indices, np.tile(array.values, rows), np.array([rows, *array.dense_shape[1:]]))


def _tiled(items: Any, times: int) -> Any:
    if not isinstance(items, RaggedArray):
        return np.tile(items, times)
    return RaggedArray(_tiled(items.values, times), offsets_of(np.tile(items.lengths, times))[:-1])
