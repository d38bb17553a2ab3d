"""Fitting and applying a plan in this process, on a table or on records."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from beam_features.batch.converting import batches_of, count_rows
from beam_features.batch.part import Part
from beam_features.engine import matrices
from beam_features.engine.applying import Application
from beam_features.engine.earlier import Earlier
from beam_features.engine.evaluation import Program
from beam_features.engine.features import Features
from beam_features.engine.fitting import Completed, Fit, run_fit
from beam_features.engine.policy import RowPolicy
from beam_features.engine.selection import ALL_ROWS, RowSelection
from beam_features.errors import BeamFeaturesWarning
from beam_features.records.tables import columns_to_arrow
from beam_features.runner import ONLY, InMemory, only_value


def fit_in_memory(fit: Fit, earlier: Earlier, parts: Sequence[Part]) -> Completed:
    completed: Completed = only_value(run_fit(InMemory(parts), fit, earlier, lambda done: [(ONLY, done)]))
    return completed


def features_in_memory(
    program: Program, data: object, policy: RowPolicy, selection: RowSelection = ALL_ROWS
) -> Iterator[Features]:
    application = Application(program, policy, selection)
    yield from application.features(batches_of(data))
    tally = application.tally
    policy.check_all(tally)
    if tally.set_aside:
        causes = f"{tally.bad:,} bad, {tally.dropped:,} rejected"
        message = f"{tally.set_aside:,} of {tally.read:,} rows are left out: {causes}."
        warnings.warn(message, BeamFeaturesWarning, stacklevel=3)


def table_in_memory(program: Program, data: object, policy: RowPolicy, selection: RowSelection = ALL_ROWS) -> pa.Table:
    batches = [features.to_arrow() for features in features_in_memory(program, data, policy, selection)]
    return pa.Table.from_batches(batches or [columns_to_arrow([], 0, program.plan.layout.types)])


def matrix_in_memory(program: Program, data: object, policy: RowPolicy, *, sparse: bool) -> Any:
    widths = matrices.widths_of(program.plan.blocks)
    build = matrices.to_csr if sparse else matrices.to_dense
    parts = (build(found.blocks, widths, len(found)) for found in features_in_memory(program, data, policy))
    if sparse:
        return matrices.stack_csr(list(parts), sum(widths))
    return matrices.stack_dense(parts, sum(widths), count_rows(data))
