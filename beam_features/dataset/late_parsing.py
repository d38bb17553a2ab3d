"""Puts `parse` off until the batch is known. Taking parsed records apart and joining them costs 25 times as much."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from beam_features.dataset.batch import BatchStep, stack
from beam_features.dataset.filter import FilterStep
from beam_features.dataset.parse import ParseStep, counting_from
from beam_features.dataset.rows import ParsedRecords, Row
from beam_features.dataset.step import DatasetStep, Derived, Run, Selection, chain_of
from beam_features.dataset.structure import join_components
from beam_features.parsing.examples import ExampleParser, batch_of
from beam_features.records.binary import to_binary

Group = ParsedRecords | list[Any]
"""What one batch is made of: records that were parsed together, or else any elements."""


class Unparsed(NamedTuple):
    step: DatasetStep
    parser: ExampleParser | None = None
    """With a parser, the step gives records, or `Row`s that stand for them."""


def parsed_late(step: DatasetStep) -> Unparsed:
    """The same chain without its last `parse`, if the steps after that only choose among single records."""
    choosing: list[Selection] = []
    parse = step
    while isinstance(parse, Selection):
        choosing.append(parse)
        parse = parse.source
    if not isinstance(parse, ParseStep) or any(isinstance(earlier, BatchStep) for earlier in chain_of(parse)):
        return Unparsed(step)
    late = parse.source
    if any(isinstance(later, FilterStep) for later in choosing):
        if not late.has_arrays:
            return Unparsed(step)
        late = RowStep(late, parse.parser)
    for later in reversed(choosing):
        if isinstance(later, FilterStep) and not parse.parser.gives_dicts:
            late = FilterStep(late, partial(_on_element, later.predicate))
        else:
            late = replace(later, source=late)
    return Unparsed(late, parse.parser)


def _on_element(predicate: Callable[[Any], Any], row: Row) -> Any:
    return predicate(row.element())


class RowStep(ParseStep):
    def items(self, run: Run) -> Iterator[Row]:
        return chain.from_iterable(self._rows(run))

    def _rows(self, run: Run) -> Iterator[list[Row]]:
        passed = 0
        for records, _ in self.records(run):
            yield ParsedRecords(records, self.parser, counting_from(passed)).rows()
            passed += len(records)


@dataclass(frozen=True, eq=False)
class JoinStep(Derived):
    """Makes one element of each group of its source."""

    source: BatchStep
    parser: ExampleParser | None

    def items(self, run: Run) -> Iterator[Any]:
        for group in self.groups(run):
            yield group.batch() if isinstance(group, ParsedRecords) else join_components(group, stack)

    def groups(self, run: Run) -> Iterator[Group]:
        if self.parser is None:
            yield from self.source.groups(run)
            return
        passed = 0
        for group in self.source.record_batches(run) if self.source.source.has_arrays else self.source.groups(run):
            yield _parsed(group, self.parser, passed)
            passed += len(group)


def _parsed(group: Any, parser: ExampleParser, passed: int) -> Group:
    describe = counting_from(passed)
    if not isinstance(group, list):
        return ParsedRecords(group, parser, describe)
    if isinstance(group[0], Row):
        if any(parsed.is_changed for parsed in {row.parsed for row in group}):
            return [row.element() for row in group]
        return ParsedRecords(to_binary([row.parsed.records[row.number] for row in group]), parser, describe)
    if set(map(type, group)) == {bytes}:
        return ParsedRecords(to_binary(group), parser, describe)
    batches = (batch_of(element, None) for element in group)
    return [
        next(parser.parse_each(records, counting_from(number))) if is_single else parser.parse(records, within)
        for number, (records, within, is_single) in enumerate(batches, passed)
    ]
