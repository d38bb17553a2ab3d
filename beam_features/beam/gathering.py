"""Gathering single elements into batches, window by window.

Beam's `BatchElements` would put the lists in a PCollection, where runners encode samples of them to
estimate their size. For lists of Examples that costs more than all the rest.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindow, GlobalWindows
from apache_beam.utils.windowed_value import WindowedValue

_BATCH_ROWS = 4096
_OPEN_WINDOWS = 16
_Results = Iterator[WindowedValue]


def gathered(
    pcollection: Any,
    finish: Callable[..., Iterable[Any]],
    *,
    keep: Callable[[Any], Any] | None = None,
    rows_in: Callable[[Any], int] | None = None,
    **arguments: Any,
) -> beam.PTransform:
    """The step that gives whatever `finish(batch, **arguments)` makes of each batch of this PCollection.

    `keep` gives the form in which an element waits, and `rows_in` weighs it.
    """
    gather = _Gather if pcollection.windowing.windowfn == GlobalWindows() else _GatherByWindow
    # Arguments put each element on Beam's slower path, so only side inputs go that way.
    side_inputs = {name: given for name, given in arguments.items() if isinstance(given, beam.pvalue.AsSideInput)}
    bound = partial(finish, **{name: given for name, given in arguments.items() if name not in side_inputs})
    return beam.ParDo(gather(bound, keep, rows_in), **side_inputs)


@dataclass(slots=True)
class _Batch:
    window: Any
    arguments: dict[str, Any]
    elements: list[Any] = field(default_factory=list)
    rows: int = 0


class _Gather(beam.DoFn):
    def __init__(self, finish: Any, keep: Any, rows_in: Any) -> None:
        super().__init__()
        self._finish, self._keep, self._rows_in = finish, keep, rows_in

    def start_bundle(self) -> None:
        self._open: dict[Any, _Batch] = {}

    def process(self, element: Any, **arguments: Any) -> _Results | None:
        return self._add(element, None, arguments)

    def finish_bundle(self) -> _Results:
        for window in list(self._open):
            yield from self._close(window)

    def _add(self, element: Any, window: Any, arguments: dict[str, Any]) -> _Results | None:
        batch = self._open.get(window)
        if batch is None:
            batch = self._open[window] = _Batch(window or GlobalWindow(), arguments)
        batch.elements.append(self._keep(element) if self._keep else element)
        batch.rows += self._rows_in(element) if self._rows_in else 1
        if batch.rows >= _BATCH_ROWS:
            return self._close(window)
        return self._close(next(iter(self._open))) if len(self._open) > _OPEN_WINDOWS else None

    def _close(self, window: Any) -> _Results:
        batch = self._open.pop(window)
        results = self._finish(batch.elements, **batch.arguments)
        return (WindowedValue(result, batch.window.max_timestamp(), (batch.window,)) for result in results)


class _GatherByWindow(_Gather):
    """Apart, because asking Beam for the window costs microseconds for each element."""

    def process(self, element: Any, window: Any = beam.DoFn.WindowParam, **arguments: Any) -> _Results | None:
        return self._add(element, window, arguments)
