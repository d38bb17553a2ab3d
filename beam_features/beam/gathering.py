"""Gathering single elements into batches, window by window."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.utils.windowed_value import WindowedValue

BATCH_ROWS = 2048
_OPEN_WINDOWS = 16


class Gather(beam.DoFn):
    """Gives whatever `finish` makes of each batch, and of the step's keyword arguments.

    Beam's `BatchElements` would put the lists in a PCollection, where runners encode samples of them to
    estimate their size. For lists of Examples that costs more than all the rest.
    """

    def __init__(
        self,
        finish: Callable[..., Iterable[Any]],
        *,
        keep: Callable[[Any], Any] | None = None,
        rows_in: Callable[[Any], int] | None = None,
    ) -> None:
        """`keep` gives the form in which an element waits. `rows_in` weighs it."""
        super().__init__()
        self._finish, self._keep, self._rows_in = finish, keep, rows_in

    def start_bundle(self) -> None:
        self._open: dict[Any, _Batch] = {}

    def process(self, element: Any, window: Any = beam.DoFn.WindowParam, **options: Any) -> Iterator[Any] | None:
        batch = self._open.get(window)
        if batch is None:
            batch = self._open[window] = _Batch(options)
        batch.elements.append(self._keep(element) if self._keep else element)
        batch.rows += self._rows_in(element) if self._rows_in else 1
        if batch.rows >= BATCH_ROWS:
            return self._close(window)
        return self._close(next(iter(self._open))) if len(self._open) > _OPEN_WINDOWS else None

    def finish_bundle(self) -> Iterator[WindowedValue]:
        for window in list(self._open):
            yield from self._close(window)

    def _close(self, window: Any) -> Iterator[WindowedValue]:
        batch = self._open.pop(window)
        results = self._finish(batch.elements, **batch.options)
        return (WindowedValue(result, window.max_timestamp(), (window,)) for result in results)


class _Batch:
    def __init__(self, options: dict[str, Any]) -> None:
        self.elements: list[Any] = []
        self.rows, self.options = 0, options
