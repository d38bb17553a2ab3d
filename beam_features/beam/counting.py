"""The moment at which the period of an incremental fit comes to count."""

import uuid
from collections.abc import Iterable
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsSingleton

from beam_features.beam.coding import unpack_value
from beam_features.beam.steps import StatelessFn
from beam_features.engine.ledger import Ledger


class _CountPeriod(StatelessFn):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self._ledger = ledger
        self.is_left_to_a_save = False

    def process(self, _: bytes, fitted: bytes, verdict: Iterable[Any]) -> None:
        if not self.is_left_to_a_save:
            list(verdict)  # Some runners wait for a side input only when it is read.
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
        verdict: beam.PCollection,
        start: "beam.PCollection[bytes]",
        ledger: Ledger,
        fitted: "beam.PCollection[bytes]",
    ) -> "PendingPeriod":
        step = beam.ParDo(_CountPeriod(ledger), AsSingleton(fitted), AsIter(verdict))
        _ = start | "CountPeriod" >> step.with_output_types(Any)
        return cls(ledger, fitted, step.fn)

    def taken_over(self) -> AsSingleton:
        """The one change that a transform makes to another: an extraction cannot know that a save will follow."""
        self.step.is_left_to_a_save = True
        return AsSingleton(self.fitted)
