"""Our transforms with a PCollection as their result, which is all that Beam YAML can pass on."""

from typing import Any

import apache_beam as beam

from beam_features.beam.save import Saved
from beam_features.beam.steps import Composite, held_by


class InYaml(Composite):
    def __init__(self, step: beam.PTransform) -> None:
        super().__init__()
        self._step = step

    def expand(self, given: Any) -> beam.PCollection:
        result = getattr(given, "_stands_for", given) | self._step
        if isinstance(result, Saved):
            return result.shards | "AsRows" >> beam.Map(lambda path: beam.Row(path=str(path)))
        (stand_in,) = held_by(result)
        vars(stand_in)["_stands_for"] = result  # The next step takes this `Input` or `Extracted` in its place.
        return stand_in
