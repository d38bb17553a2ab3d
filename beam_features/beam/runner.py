"""The moves of the fit and the writer, as steps of a pipeline.

Values travel packed. So each receiver has its own copy, and the local runner, which holds them all, holds less.
Merging is done by GroupByKey, since a runner would lift a Combine into each worker and keep every key there.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsMultiMap, AsSingleton, TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.windowed_value import WindowedValue

from beam_features.batch.part import Part
from beam_features.beam.coding import pack_value, packed_chunks, unpack_value
from beam_features.beam.memory import note_moved
from beam_features.beam.progress import report_progress
from beam_features.beam.slicing import Slice, Slices, fetched, sliced
from beam_features.beam.spilling import spill_file_for, spilled_value, unspilled_value
from beam_features.beam.steps import StatelessFn, in_global_window
from beam_features.runner import Accumulator, Item, Key

Packed = tuple[Key, bytes]

_MOST_UNSLICED = 128 << 10
_SLICES = "slices"


class _Sliced(NamedTuple):
    """Stands in an item for its large value."""

    address: str


class OnBeam:
    is_distributed = True

    def __init__(self, pipeline: beam.Pipeline, parts: "beam.PCollection[Part] | None" = None) -> None:
        self._pipeline = pipeline
        self._parts = parts
        self._slices_of: dict[beam.PCollection, AsMultiMap] = {}
        self.passes = -1
        """How many there have been, after the survey."""

    @cached_property
    def start(self) -> "beam.PCollection[bytes]":
        return self._pipeline | "Start" >> beam.Impulse()

    @cached_property
    def spill_file(self) -> str | None:
        return spill_file_for(self._pipeline)

    @cached_property
    def _unwindowed(self) -> "beam.PCollection[Part]":
        return in_global_window(self._parts, "Unwindow")

    def fold(
        self, label: str, start: Callable[[Any], Accumulator], known: "beam.PCollection[Packed] | None"
    ) -> "beam.PCollection[Packed]":
        step = _Fold(start, self.passes, self.spill_file)
        self.passes += 1
        return self._unwindowed | label >> beam.ParDo(step, as_side_input(known)).with_output_types(Packed)

    def by_key(
        self,
        label: str,
        items: "beam.PCollection[Packed]",
        function: Callable[[Key, Iterable[Any], Any], Iterable[Item]],
        known: "beam.PCollection[Packed] | None" = None,
        *,
        large: bool = False,
    ) -> "beam.PCollection[Packed]":
        groups = items | f"{label}Group" >> beam.GroupByKey()
        step = beam.ParDo(_ByKey(function, large, self.spill_file), as_side_input(known), self._slices_of.get(items))
        if not large:
            return groups | label >> step.with_output_types(Packed)
        results, slices = groups | label >> step.with_outputs(_SLICES, main="results")
        results.element_type = beam.typehints.typehints.normalize(Packed)
        slices.element_type = beam.typehints.typehints.normalize(Slice)
        self._slices_of[results] = AsMultiMap(slices)
        return results

    def gather(
        self,
        label: str,
        items: "beam.PCollection[Packed]",
        function: Callable[[Iterable[Item], Any], Iterable[Item]],
        known: "beam.PCollection[Packed] | None" = None,
    ) -> "beam.PCollection[Packed]":
        step = beam.ParDo(_Gather(function), AsIter(items), as_side_input(known), self._slices_of.get(items))
        return self.start | label >> step.with_output_types(Packed)


def packed_items(items: Iterable[Item], spill_file: str | None = None) -> Iterator[Packed]:
    for key, value in items:
        packed = pack_value(value)
        note_moved(len(packed))
        yield key, spilled_value(packed, spill_file)


def unpacked_items(items: Iterable[Packed]) -> Iterator[Item]:
    return ((key, unpack_value(value)) for key, value in items)


def _whole(packed: bytes, slices: Slices) -> Any:
    note_moved(len(packed))
    value = unspilled_value(packed)
    return fetched(value.address, slices) if isinstance(value, _Sliced) else value


def as_side_input(known: "beam.PCollection[Any] | None") -> AsSingleton | None:
    return None if known is None else AsSingleton(known)


class KnowingFn(StatelessFn):
    """A step that unpacks its one known value once."""

    def __init__(self) -> None:
        super().__init__()
        self._known: tuple[Any] | None = None

    def value_of(self, known: Packed | None) -> Any:
        if self._known is None:
            self._known = (None if known is None else unpack_value(known[1]),)
        return self._known[0]


class _Fold(KnowingFn):
    def __init__(self, start: Callable[[Any], Accumulator], pass_number: int, spill_file: str | None) -> None:
        super().__init__()
        self._start = start
        self._pass_number = pass_number
        self._spill_file = spill_file

    def start_bundle(self) -> None:
        self._accumulator: Accumulator | None = None

    def process(self, part: Part, known: Packed | None) -> Iterator[Packed]:
        self._accumulator = self._accumulator or self._start(self.value_of(known))
        yield from packed_items(self._accumulator.add(part), self._spill_file)
        report_progress(self._pass_number, part.stored_bytes)

    def finish_bundle(self) -> Iterator[WindowedValue]:
        if self._accumulator:
            yield from map(GlobalWindows.windowed_value, packed_items(self._accumulator.close(), self._spill_file))
        self._accumulator = None


class _ByKey(KnowingFn):
    def __init__(
        self, function: Callable[[Key, Iterable[Any], Any], Iterable[Item]], large: bool, spill_file: str | None
    ) -> None:
        super().__init__()
        self._function = function
        self._large = large
        self._spill_file = spill_file

    def process(self, group: tuple[Key, Iterable[bytes]], known: Packed | None, slices: Any) -> Iterator[Any]:
        key, values = group
        results = self._function(key, (_whole(value, slices) for value in values), self.value_of(known))
        for number, (result_key, result) in enumerate(results):
            chunks = packed_chunks(result)
            if self._large and sum(map(len, chunks)) > _MOST_UNSLICED:
                address = f"{key}/{number}"  # The same in every attempt, since a runner may make each output anew.
                yield from (TaggedOutput(_SLICES, one) for one in sliced(address, chunks, self._spill_file))
                yield result_key, pack_value(_Sliced(address))
            else:
                yield result_key, b"".join(chunks)


class _Gather(KnowingFn):
    def __init__(self, function: Callable[[Iterable[Item], Any], Iterable[Item]]) -> None:
        super().__init__()
        self._function = function

    def process(self, _: bytes, items: Iterable[Packed], known: Packed | None, slices: Any) -> Iterator[Packed]:
        whole_items = ((key, _whole(value, slices)) for key, value in items)
        yield from packed_items(self._function(whole_items, self.value_of(known)))
