"""Parsing, of single records or of batches of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from beam_features.dataset.batch import BatchStep
from beam_features.dataset.step import DatasetStep, Derived, Run, chain_of
from beam_features.parsing.examples import Describe, ExampleParser, batch_of
from beam_features.parsing.list_forms import ListForm

_AT_ONCE = 256  # Defaults can make a parsed record far larger than a stored one.


@dataclass(frozen=True, eq=False)
class ParseStep(Derived):
    parser: ExampleParser

    def items(self, run: Run) -> Iterator[Any]:
        passed = 0
        for records, singly in self.records(run):
            if singly:
                yield from self.parser.parse_each(records, counting_from(passed))
            else:
                yield self.parser.parse(records, counting_from(passed))
            passed += len(records)

    def records(self, run: Run) -> Iterator[tuple[pa.Array, bool]]:
        """Records to parse together, and whether each is an element of its own."""
        source = self.source
        if source.has_arrays:
            for array in source.arrays(run):
                yield from ((array[at : at + _AT_ONCE], True) for at in range(0, len(array), _AT_ONCE))
        elif isinstance(source, BatchStep) and source.source.has_arrays:
            yield from ((array, False) for array in source.record_batches(run))
        else:
            for element in source.elements(run):
                records, _, single = batch_of(element, None)
                yield records, single


def counting_from(first: int) -> Describe:
    return lambda row: f"Record {first + row} of this pass"


def last_list_form(step: DatasetStep) -> ListForm | None:
    """The form of lists of the chain's last `parse`, unless a later step has made batches."""
    for earlier in chain_of(step):
        if isinstance(earlier, ParseStep):
            return earlier.parser.lists
        if isinstance(earlier, BatchStep):
            break
    return None
