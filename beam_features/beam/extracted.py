"""The result of `ExtractFeatures`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_features.beam.steps import flat_step
from beam_features.beam.worker_cache import SettingsDecoder
from beam_features.errors import UsageError, require, suggest
from beam_features.spec.extraction import Features
from beam_features.spec.options import Naming


class Extracted:
    """The result of `ExtractFeatures`. Its members are PCollections, and each is built only if it is used.

    With splits, `extracted["train"]` is the result for one of them.
    """

    def __init__(
        self,
        features: Any,
        label: str,
        settings: Any,
        decoder: SettingsDecoder,
        naming: Naming | None,
        verdict: Any,
        splits: Sequence[str],
    ) -> None:
        self._features, self._label, self._settings, self._decoder = features, label, settings, decoder
        self._naming, self._verdict, self._splits = naming, verdict, splits
        self._narrowed: dict[str, Extracted] = {}
        features._beam_features_extracted = self

    def __or__(self, transform: Any) -> Any:
        """A save takes the features in bulk. Any other transform is given `.examples`."""
        in_bulk = getattr(getattr(transform, "transform", transform), "_takes_features", False)
        return (self._features if in_bulk else self.examples) | transform

    def __getitem__(self, split: str) -> "Extracted":
        require(split in self._splits, f"There is no split {split!r}.{suggest(str(split), self._splits)}")
        if split not in self._narrowed:
            label = f"{self._label}/{split}"
            ours = self._features | f"{label}/Select" >> beam.Filter(lambda batch: batch.split == split)
            self._narrowed[split] = Extracted(
                ours, label, self._settings, self._decoder, self._naming, self._verdict, ()
            )
        return self._narrowed[split]

    @cached_property
    def examples(self) -> Any:
        """For each row, a list with one Example per spec."""
        self._require_one_split()
        return self._each("Examples", Features.example_groups, Any)

    @cached_property
    def batches(self) -> Any:
        """Arrow batches with a column for each merged feature, as `FittedSpec.transform` gives them."""
        self._require_one_split()
        return self._each("Batches", lambda batch: [batch.to_arrow()] if len(batch) else [], pa.RecordBatch)

    @cached_property
    def rejections(self) -> Any:
        """A `Rejection` for each note on a row."""
        return self._each("Rejections", Features.rejections, Any)

    @cached_property
    def bad_rows(self) -> Any:
        """A `BadRow` for each row that was set aside."""
        return self._each("BadRows", lambda batch: batch.set_aside, Any)

    @cached_property
    def settings(self) -> Any:
        """One element: the text of the settings file."""
        if not isinstance(self._settings, str):
            return self._settings
        start = self._features.pipeline | f"{self._label}/Start" >> beam.Impulse()
        return start | f"{self._label}/Settings" >> beam.Map(lambda _, text: text, self._settings).with_output_types(
            str
        )

    @cached_property
    def feature_names(self) -> Any:
        """One element: the list of the merged Examples' keys."""
        decoder = self._decoder
        return self.settings | f"{self._label}/Names" >> beam.Map(lambda text: decoder.decode(text).feature_names)

    @cached_property
    def _rule(self) -> Any:
        """The collision rule, where it is known only once the settings are."""
        decoder = self._decoder
        return self.settings | f"{self._label}/Rule" >> beam.Map(lambda text: decoder.decode(text)._naming.on_collision)

    @property
    def _settings_argument(self) -> Any:
        """The settings' text, as an argument for a step."""
        return self._settings if isinstance(self._settings, str) else beam.pvalue.AsSingleton(self._settings)

    def _each(self, name: str, function: Any, output_type: Any) -> Any:
        return self._features | f"{self._label}/{name}" >> flat_step(function).with_output_types(output_type)

    def _require_one_split(self) -> None:
        if self._splits:
            raise UsageError(f'That would mix the splits. Choose one first, as in extracted["{self._splits[0]}"].')


def extracted_behind(pcollection: Any) -> Extracted | None:
    return getattr(pcollection, "_beam_features_extracted", None)
