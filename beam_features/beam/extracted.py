"""The result of `ExtractFeatures`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.transforms.window import BoundedWindow
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from beam_features.batch.bad_row import BadRow
from beam_features.beam.counting import PendingPeriod
from beam_features.beam.settings import SettingsInGraph, SettingsLoader, as_argument
from beam_features.beam.steps import Holder, StatelessFn, TakesExtracted, map_step, unnamed
from beam_features.engine.features import Features, Rejection
from beam_features.errors import UsageError, require, suggest
from beam_features.plan.plan import Plan
from beam_features.records.example import Example
from beam_features.records.merging import Collision
from beam_features.spec.fitted import FittedSpec
from beam_features.summaries.binning import run_starts

_MOST_CELLS = 1 << 22
_LEAST_ROWS = 1024

_ByRow: TypeAlias = Iterable[tuple[int | None, Any]]
"""Elements, each after the row of the batch whose event time it has."""


class Extraction(NamedTuple):
    """All that a save needs of an extraction."""

    features: "beam.PCollection[Features]"
    settings: SettingsInGraph
    loader: SettingsLoader
    plan: Plan | None
    """Perhaps not yet fitted. None where only a PCollection of settings will tell."""
    rule: Collision | None
    """None until the settings are known."""
    verdict: beam.PCollection | None
    """It is filled once all rows together have been found in order."""
    splits: Sequence[str]
    is_fitted_here: bool
    period: PendingPeriod | None


class Extracted(Holder):
    """The result of `ExtractFeatures`. Its members are PCollections, and each is built only if it is used.

    With splits, `extracted["train"]` is the result for one of them.
    """

    def __init__(self, extraction: Extraction, label: str, *, has_keys: bool) -> None:
        self._extraction = extraction
        self._pcollections = (extraction.features,)
        self._label = label
        self._has_keys = has_keys
        self._narrowed: dict[str, Extracted] = {}

    def __or__(self, transform: beam.PTransform) -> Any:
        """A save takes the features in bulk. Any other transform is given `.examples`."""
        if isinstance(unnamed(transform), TakesExtracted):
            return self._extraction.features.pipeline.apply(transform, self)
        return self.examples | transform

    def __getitem__(self, split: str) -> "Extracted":
        splits = self._extraction.splits
        require(split in splits, f"There is no split {split!r}.{suggest(str(split), splits)}")
        if split not in self._narrowed:
            label = f"{self._label}/{split}"
            ours = self._extraction.features | f"{label}/Select" >> beam.Filter(lambda some: some.split == split)
            narrowed = self._extraction._replace(features=ours, splits=())
            self._narrowed[split] = Extracted(narrowed, label, has_keys=self._has_keys)
        return self._narrowed[split]

    @cached_property
    def examples(self) -> "beam.PCollection[list[Example]]":
        """For each row, a list with one Example per spec."""
        self._require_one_split()
        return self._each("Examples", _groups, list[Example])

    @cached_property
    def keyed_examples(self) -> "beam.PCollection[tuple[Any, list[Example]]]":
        """For each `(key, record)` pair of the input, the key and the list of Examples."""
        self._require_one_split()
        require(self._has_keys, _NO_KEYS)
        return self._each("KeyedExamples", _keyed_groups, tuple[Any, list[Example]])

    @cached_property
    def batches(self) -> "beam.PCollection[pa.RecordBatch]":
        """Arrow batches with a column for each merged feature, as `FittedSpec.transform` gives them."""
        self._require_one_split()
        return self._each("Batches", _arrow_batches, pa.RecordBatch)

    @cached_property
    def rejections(self) -> "beam.PCollection[Rejection]":
        """A `Rejection` for each note on a row."""
        return self._each("Rejections", Features.rejections, Rejection)

    @cached_property
    def bad_rows(self) -> "beam.PCollection[BadRow]":
        """A `BadRow` for each row that was set aside."""
        return self._each("BadRows", lambda some: some.set_aside, BadRow)

    @cached_property
    def settings(self) -> "beam.PCollection[str]":
        """One element: the text of the settings file."""
        return of_settings(self._extraction, f"{self._label}/SettingsFile", FittedSpec.to_json, str)

    @cached_property
    def feature_names(self) -> "beam.PCollection[list[str]]":
        """One element: the list of the merged Examples' keys."""
        return of_settings(self._extraction, f"{self._label}/Names", lambda fitted: fitted.feature_names, list[str])

    def _each(self, name: str, function: Callable[[Features], _ByRow], element_type: object) -> beam.PCollection:
        step = beam.ParDo(_AtRowTimes(function)).with_output_types(element_type)
        return self._extraction.features | f"{self._label}/{name}" >> step

    def _require_one_split(self) -> None:
        if splits := self._extraction.splits:
            raise UsageError(f'That would mix the splits. Choose one first, as in extracted["{splits[0]}"].')


def extraction_of(extracted: Extracted) -> Extraction:
    return extracted._extraction


def of_settings(
    extraction: Extraction, label: str, function: Callable[[FittedSpec], Any], element_type: object
) -> beam.PCollection:
    """One element: what the function makes of the fitted spec."""
    loader = extraction.loader
    settings = extraction.settings
    if isinstance(settings, beam.PCollection):
        return settings | label >> map_step(lambda text: function(loader.load(text))).with_output_types(element_type)
    start = extraction.features.pipeline | f"{label}Start" >> beam.Impulse()
    step = map_step(lambda _, given: function(loader.load(given)), as_argument(settings))
    return start | label >> step.with_output_types(element_type)


class _AtRowTimes(StatelessFn):
    def __init__(self, function: Callable[[Features], _ByRow]) -> None:
        super().__init__()
        self._function = function

    def process(
        self, features: Features, window: BoundedWindow = beam.DoFn.WindowParam, pane: Any = beam.DoFn.PaneInfoParam
    ) -> Iterator[Any]:
        times = features.batch.event_times
        for row, element in self._function(features):
            if times is None or row is None:
                yield element
            else:  # A TimestampedValue would be put in its windows anew, and so into each sliding window again.
                yield WindowedValue(element, Timestamp(micros=int(times[row])), (window,), pane)


_NO_KEYS = "keyed_examples needs a PCollection of (key, record) pairs as the input of ExtractFeatures."


def _groups(features: Features) -> _ByRow:
    return zip(features.written_rows.tolist(), features.example_groups(), strict=True)


def _keyed_groups(features: Features) -> _ByRow:
    keys = features.batch.keys
    if keys is None:
        raise UsageError(_NO_KEYS)
    return ((row, (keys[row], group)) for row, group in _groups(features) if row is not None)


def _arrow_batches(features: Features) -> _ByRow:
    """A batch has one event time, so it holds only rows that share theirs. Each skipped feature takes room in it."""
    rows = features.written_rows
    times = features.batch.event_times
    most = max(_LEAST_ROWS, _MOST_CELLS // max(len(features.layout.names), 1))
    positions = np.arange(len(rows)) if times is None else np.argsort(times[rows], kind="stable")
    runs = [positions] if times is None else np.split(positions, run_starts(times[rows][positions])[1:])
    for run in runs:
        for chosen in (run[start : start + most] for start in range(0, len(run), most)):
            yield int(rows[chosen[0]]), features.to_arrow(None if len(chosen) == len(rows) else chosen)
