"""What our transforms share: steps made of plain functions, and labels."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import apache_beam as beam

from beam_features.files.remote.options import StoreOptions


class StatelessFn(beam.DoFn):
    """A step without Beam's state or timers. It takes the launcher's options for stores to its worker."""

    def __init__(self) -> None:
        super().__init__()
        self._store_options = StoreOptions()

    def __init_subclass__(cls) -> None:
        """Beam asks for this signature hundreds of times in a job."""
        super().__init_subclass__()
        vars(cls.process)["__signature__"] = inspect.signature(cls.process)

    def __dir__(self) -> list[str]:
        """Beam searches every listed method for state, a dozen times over. That is a tenth of a small job."""
        return ["process"]


class _Flat(StatelessFn):
    def __init__(self, function: Callable[..., Iterable[Any]]) -> None:
        super().__init__()
        self._function = function

    def process(self, element: Any, *given: Any) -> Iterator[Any]:
        # Under runtime_type_check, Beam uses up any iterator that is not a generator, and its items are lost.
        yield from self._function(element, *given)


def map_step(function: Callable[..., Any], *arguments: Any) -> beam.PTransform:
    return flat_step(lambda *given: [function(*given)], *arguments)


def flat_step(function: Callable[..., Iterable[Any]], *arguments: Any) -> beam.PTransform:
    """Beam does not read the function's annotations as its own type hints."""
    return beam.ParDo(_Flat(function), *arguments).with_output_types(Any)


def flattened(pcollections: Sequence[beam.PCollection]) -> beam.PCollection:
    return pcollections[0] if len(pcollections) == 1 else pcollections | beam.Flatten()


def in_global_window(pcollection: beam.PCollection, label: str) -> beam.PCollection:
    everything = beam.window.GlobalWindows()
    return pcollection if pcollection.windowing.is_default() else pcollection | label >> beam.WindowInto(everything)


def _numbered(label: str) -> Iterator[str]:
    return chain([label], (f"{label}_{number}" for number in itertools.count(2)))


def unnamed(transform: object) -> object:
    """The transform within `"label" >> transform`."""
    return getattr(transform, "transform", transform)


class Composite(beam.PTransform):
    """A transform that may take or give one of our own objects in place of a PCollection."""

    def default_type_hints(self) -> Any:
        """Beam would warn that the annotations of `expand` are no type hints."""
        return beam.typehints.decorators.IOTypeHints.empty()

    def default_label(self) -> str:
        return type(self).__name__

    def _extract_input_pvalues(self, given: Any) -> tuple[Any, Any]:
        """Beam's hook for a transform whose input is not a PCollection."""
        if isinstance(given, Holder):
            return given, held_by(given)
        extracted: tuple[Any, Any] = super()._extract_input_pvalues(given)
        return extracted

    def _claim_label(self, pipeline: beam.Pipeline) -> str:
        """Call it first in `expand`. It numbers a default label, which Beam allows only once. Gives the full label."""
        applied = pipeline.transforms_stack[-1]
        if self.label.endswith(self.default_label()):
            pipeline.applied_labels.discard(applied.full_label)
            taken = {part.full_label for part in applied.parent.parts if part is not applied}
            applied.full_label = next(label for label in _numbered(applied.full_label) if label not in taken)
        return str(applied.full_label)


class Holder:
    """An object that holds PCollections, and that some of our transforms take whole."""

    _pcollections: Sequence[beam.PCollection]


def held_by(holder: Holder) -> Sequence[beam.PCollection]:
    return holder._pcollections


class TakesInput(Composite):
    """It can be given a `bf.Input`."""


class TakesExtracted(Composite):
    """It can be given the result of `ExtractFeatures`."""
