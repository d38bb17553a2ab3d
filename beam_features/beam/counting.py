"""The moment at which the period of an incremental fit comes to count."""

import uuid
from collections.abc import Iterable
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsList, AsSingleton

from beam_features.beam.coding import pack_value, unpack_value
from beam_features.beam.steps import StatelessFn, in_global_window, map_step
from beam_features.describing.summary import InputSummary
from beam_features.engine.drift_gate import described
from beam_features.engine.features import Features
from beam_features.engine.ledger import Ledger


def described_period(
    features: "beam.PCollection[Features]",
    start: "beam.PCollection[bytes]",
    ledger: Ledger,
    fitted: "beam.PCollection[bytes]",
    max_drift: float | None,
) -> "beam.PCollection[bytes]":
    """The packed `FittedPeriod`, once all rows are extracted, with what they show of the raw columns."""

    def describe(_: bytes, packed: bytes, parts: Iterable[InputSummary]) -> bytes:
        return pack_value(described(ledger, unpack_value(packed), InputSummary.merged(parts), max_drift))

    parts = in_global_window(features | "Columns" >> map_step(Features.input_summary), "UnwindowColumns")
    whole = parts | "SumColumns" >> beam.CombineGlobally(_sum_of).without_defaults()
    return start | "DescribePeriod" >> map_step(describe, AsSingleton(fitted), AsIter(whole)).with_output_types(bytes)


def _sum_of(parts: Iterable[InputSummary]) -> InputSummary:
    return InputSummary.merged(parts)


class _CountPeriod(StatelessFn):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self._ledger = ledger
        self.is_left_to_a_save = False

    def process(self, _: bytes, fitted: bytes, verdict: object) -> None:
        if not self.is_left_to_a_save:
            run = uuid.uuid4().hex
            self._ledger.prepare(unpack_value(fitted), run)
            self._ledger.count(run)


class PendingPeriod(NamedTuple):
    """It counts once the extraction has gone through all rows, unless a save takes that over."""

    ledger: Ledger
    fitted: "beam.PCollection[bytes]"
    """One packed `FittedPeriod`."""
    step: _CountPeriod

    @classmethod
    def after(
        cls,
        verdict: beam.PCollection | None,
        start: "beam.PCollection[bytes]",
        ledger: Ledger,
        fitted: "beam.PCollection[bytes]",
    ) -> "PendingPeriod":
        step = beam.ParDo(_CountPeriod(ledger), AsSingleton(fitted), None if verdict is None else AsList(verdict))
        _ = start | "CountPeriod" >> step.with_output_types(Any)
        return cls(ledger, fitted, step.fn)

    def taken_over(self) -> AsSingleton:
        """The one change that a transform makes to another: an extraction cannot know that a save will follow."""
        self.step.is_left_to_a_save = True
        return AsSingleton(self.fitted)
