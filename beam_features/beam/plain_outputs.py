"""The extraction and the save with a PCollection as their result, which is all that Beam YAML can pass on."""

from typing import Any

import apache_beam as beam

from beam_features.beam.extract import ExtractFeatures
from beam_features.beam.save import SaveAsTfExampleFile


class FeaturesOf(beam.PTransform):
    def __init__(self, extract: ExtractFeatures) -> None:
        super().__init__()
        self._extract = extract

    def expand(self, records: Any) -> Any:
        return self._extract.expand(records)._features


class ShardsOf(beam.PTransform):
    def __init__(self, save: SaveAsTfExampleFile) -> None:
        super().__init__()
        self._save = save

    def expand(self, features: Any) -> Any:
        return (features | "Save" >> self._save).shards | "AsRows" >> beam.Map(lambda path: beam.Row(path=str(path)))
