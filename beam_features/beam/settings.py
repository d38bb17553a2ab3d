"""How settings reach the workers, and are loaded once in each process."""

import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import apache_beam as beam
from apache_beam.pvalue import AsMultiMap, AsSingleton
from apache_beam.utils.shared import Shared

from beam_features import files
from beam_features.beam.coding import packed_chunks
from beam_features.beam.memory import release_freed_memory
from beam_features.beam.runner_check import is_dataflow
from beam_features.beam.slicing import Slice, Slices, fetched, sliced
from beam_features.beam.steps import map_step
from beam_features.plan.loading import plan_from_text
from beam_features.plan.nodes import CrossNode, FunctionNode, StepNode
from beam_features.plan.plan import Learned, Plan
from beam_features.plan.settings import SettingsFile, as_text, is_settings_text, read_settings, text_of
from beam_features.spec.fitted import FittedSpec
from beam_features.transformers.contract import class_name, is_built_in

_MOST_IN_STEPS = 64 << 10
"""Settings up to this size are a plain argument of each step that needs them."""

_PLAN = "plan"
_FIT_ID = "id"

Settings: TypeAlias = str | SettingsFile | Slices
"""As a step gets them."""


@dataclass(frozen=True)
class FittedHere:
    """The plan that this job fits. It travels as it is, since its text would take five times the memory to load."""

    slices: "beam.PCollection[Slice]"


SettingsInGraph: TypeAlias = "Settings | FittedHere | beam.PCollection[str]"


@dataclass
class SettingsLoader:
    """Turns one extractor's settings, ours or Featran's, into a FittedSpec."""

    spec: Plan | None
    naming: Mapping[str, Any]
    """The naming options that the user gave, which the settings must share."""
    _shared: Shared = field(default_factory=Shared)
    _held: tuple[object, FittedSpec] | None = None
    """Beam shares an object only while somebody holds it."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": None}

    def load(self, settings: Settings, known: FittedSpec | None = None) -> FittedSpec:
        """`known` is what the settings have just been made from."""
        if not isinstance(settings, str | SettingsFile):
            fit_id = b"".join(settings[_FIT_ID])
            return self._loaded(fit_id, lambda: self._with_code(fetched(_PLAN, settings)))
        return self._loaded(settings, lambda: known or self.parse(text_of(settings)))

    def hand_on(self, fitted: FittedSpec, spill_file: str | None) -> Iterator[Slice]:
        """The slices of `FittedHere`. Steps in this process will not need to fetch them."""
        fit_id = uuid.uuid4().bytes
        self._loaded(fit_id, lambda: fitted)
        yield _FIT_ID, fit_id
        yield from sliced(_PLAN, packed_chunks(replace(fitted.plan, nodes={})), spill_file)

    def _with_code(self, plan: Plan) -> FittedSpec:
        assert self.spec
        return FittedSpec(replace(plan, nodes=self.spec.nodes))

    def _loaded(self, identity: str | SettingsFile | bytes, load: Callable[[], FittedSpec]) -> FittedSpec:
        if self._held is None or self._held[0] != identity:
            release_freed_memory()  # The step that follows may be the one that needs most.
            tag = SettingsFile.of("", identity) if isinstance(identity, str) else identity
            self._held = identity, self._shared.acquire(load, tag)
        return self._held[1]

    def parse(self, text: str) -> FittedSpec:
        return FittedSpec(plan_from_text(text, self.spec, self.naming, "The settings text"))


class GivenSettings(NamedTuple):
    """Settings that are known as the graph is built."""

    text: str
    path: str | None

    @classmethod
    def of(cls, given: files.PathLike | FittedSpec | bytes) -> "GivenSettings":
        """From any form: fitted, their text, or their path."""
        if isinstance(given, FittedSpec):
            return cls(given.to_json(), None)
        text = as_text(given, "The settings text") if isinstance(given, bytes) else given
        if isinstance(text, str) and is_settings_text(text):
            return cls(text, None)
        return cls(read_settings(text), files.absolute(text))

    def by_reference(self, pipeline: beam.Pipeline) -> str | SettingsFile:
        """Large settings stay in their file, if the workers can reach it."""
        if len(self.text) <= _MOST_IN_STEPS or not self.path:
            return self.text
        is_reachable = files.is_remote(self.path) or not is_dataflow(type(pipeline.runner).__name__)
        return SettingsFile.of(self.path, self.text) if is_reachable else self.text

    def for_steps(self, pipeline: beam.Pipeline, *, is_bounded: bool) -> "Settings | beam.PCollection[str]":
        """Large text is in the graph once, compressed. A stream's small bundles would each fetch it anew."""
        settings = self.by_reference(pipeline)
        if not (isinstance(settings, str) and len(settings) > _MOST_IN_STEPS and is_bounded):
            return settings
        compressed = zlib.compress(settings.encode(), 1)
        inflate = map_step(lambda _: zlib.decompress(compressed).decode()).with_output_types(str)
        return pipeline | "StartSettings" >> beam.Impulse() | "GivenSettings" >> inflate


def as_argument(settings: SettingsInGraph) -> Settings | AsSingleton | AsMultiMap:
    if isinstance(settings, FittedHere):
        return AsMultiMap(settings.slices)
    return AsSingleton(settings) if isinstance(settings, beam.PCollection) else settings


def code_of(plan: Plan) -> Plan | None:
    """The plan without what it has learned, if it must take a user's functions or classes to the workers."""
    for node in plan.nodes.values():
        is_users_step = isinstance(node, StepNode) and not is_built_in(class_name(type(node.transformer)))
        if (
            is_users_step
            or isinstance(node, FunctionNode)
            or (isinstance(node, CrossNode) and callable(node.operation))
        ):
            return replace(plan, learned=Learned())
    return None
