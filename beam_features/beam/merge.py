"""`MergeExamples`."""

from typing import Any

import apache_beam as beam
from apache_beam.typehints import typehints

from beam_features.beam.steps import Composite, StatelessFn
from beam_features.records.example import Example
from beam_features.records.merging import Collision, check_rule, merge_group


class MergeExamples(Composite):
    """Merge each group of Examples or SequenceExamples into one. See `merge_examples`."""

    def __init__(self, on_collision: Collision = "last") -> None:
        super().__init__()
        check_rule(on_collision)
        self.on_collision = on_collision

    def display_data(self) -> dict[str, object]:
        return {"on_collision": self.on_collision}

    def expand(self, groups: beam.PCollection) -> beam.PCollection:
        self._claim_label(groups.pipeline)
        merge = beam.ParDo(_Merge(self.on_collision))
        # Any other group may have feature lists, and an Example's coder would give that record back as an Example.
        return groups | "Merge" >> merge.with_output_types(Example if _holds_examples(groups.element_type) else Any)


class _Merge(StatelessFn):
    def __init__(self, on_collision: Collision) -> None:
        super().__init__()
        self._on_collision = on_collision

    def process(self, group: Any) -> list[Any]:
        return [merge_group(group, self._on_collision)]


def _holds_examples(hint: Any) -> bool:
    """Whether the elements are known to be our Examples, alone or in groups."""
    hint = typehints.normalize(hint, none_as_type=True)
    members = getattr(hint, "tuple_types", None) or [getattr(hint, "inner_type", hint)]
    return all(member is Example for member in members)
