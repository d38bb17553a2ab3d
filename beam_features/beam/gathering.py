"""Gathering single elements into lists of bounded size, window by window.

Beam's `BatchElements` would put the lists in a PCollection, where runners encode samples of them to
estimate their size. For lists of Examples that costs more than all the rest.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.window import BoundedWindow, GlobalWindow, GlobalWindows
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from beam_features.batch.sizes import BATCH_BYTES, BATCH_RECORDS, weigh
from beam_features.beam.steps import StatelessFn

_OPEN_WINDOWS = 16
_TABLES = (pa.Table, pa.RecordBatch)
_Results = Iterator[WindowedValue]


@dataclass(slots=True)
class GatheredElements:
    window: BoundedWindow
    arguments: dict[str, Any]
    elements: list[Any] = field(default_factory=list)
    micros: list[int] = field(default_factory=list)
    """The event time of each element."""
    rows: int = 0
    size: int = 0


def gathered(
    pcollection: beam.PCollection,
    finish: Callable[..., Iterable[Any]],
    *,
    keep: Callable[[Any], Any] | None = None,
    **side_inputs: object,
) -> beam.PTransform:
    """The step that gives whatever `finish(gathered, **side_inputs)` makes, at the time of its earliest element.

    `keep` gives the form in which an element waits.
    """
    gather = _Gather if pcollection.windowing.windowfn == GlobalWindows() else _GatherByWindow
    return beam.ParDo(gather(finish, keep), **side_inputs)


class _Gather(StatelessFn):
    def __init__(self, finish: Callable[..., Iterable[Any]], keep: Callable[[Any], Any] | None) -> None:
        super().__init__()
        self._finish = finish
        self._keep = keep

    def start_bundle(self) -> None:
        self._open: dict[BoundedWindow | None, GatheredElements] = {}

    def process(
        self, element: Any, placed: WindowedValue = beam.DoFn.WindowedValueParam, **arguments: Any
    ) -> _Results | None:
        # `TimestampParam` would make an object for each element, which costs more than all that is done here.
        return self._add(element, placed.timestamp_micros, None, arguments)

    def finish_bundle(self) -> _Results:
        for window in list(self._open):
            yield from self._close(window)

    def _add(
        self, element: Any, micros: int, window: BoundedWindow | None, arguments: dict[str, Any]
    ) -> _Results | None:
        some = self._open.get(window)
        if some is None:
            some = self._open[window] = GatheredElements(window or GlobalWindow(), arguments)
        kept = self._keep(element) if self._keep else element
        some.elements.append(kept)
        some.micros.append(micros)
        some.rows += len(kept) if isinstance(kept, _TABLES) else 1
        some.size += weigh(kept)
        if some.rows >= BATCH_RECORDS or some.size >= BATCH_BYTES:
            return self._close(window)
        return self._close(next(iter(self._open))) if len(self._open) > _OPEN_WINDOWS else None

    def _close(self, window: BoundedWindow | None) -> _Results:
        some = self._open.pop(window)
        earliest = Timestamp(micros=min(some.micros))
        return (WindowedValue(result, earliest, (some.window,)) for result in self._finish(some, **some.arguments))


class _GatherByWindow(_Gather):
    """A separate DoFn: `WindowParam` costs microseconds for each element, and most jobs have no windows."""

    def process(
        self,
        element: Any,
        placed: WindowedValue = beam.DoFn.WindowedValueParam,
        window: BoundedWindow = beam.DoFn.WindowParam,
        **arguments: Any,
    ) -> _Results | None:
        return self._add(element, placed.timestamp_micros, window, arguments)
