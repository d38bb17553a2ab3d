"""A spec with all that it has learned."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from beam_features import files
from beam_features.batch.bad_row import BadRow, bad_row_error
from beam_features.engine.evaluation import Program
from beam_features.engine.features import Rejection
from beam_features.engine.in_memory import features_in_memory, matrix_in_memory, table_in_memory
from beam_features.engine.policy import RowPolicy
from beam_features.errors import SettingsError, UsageError, require, suggest
from beam_features.offsets import Numbers
from beam_features.parsing.list_forms import ListForm
from beam_features.plain import LongDocument
from beam_features.plan.loading import load_plan
from beam_features.plan.naming import Layout, Naming
from beam_features.plan.nodes import ColumnNode, CrossNode, ExpressionNode, FunctionNode, StepNode
from beam_features.plan.plan import Plan, Planned, SpecOutputs
from beam_features.plan.settings import as_text, dump_settings, parse_for_loading, read_settings
from beam_features.records.example import Example
from beam_features.records.merging import Collision

if TYPE_CHECKING:
    from beam_features.serving.batches import BatchServer
    from beam_features.serving.examples import ExampleServer
    from beam_features.serving.export import ExportedLists


class FittedSpec(Planned):
    """Transforms tables and single records just as a pipeline does. Threads may share it.

    Get one from `spec.fit`, `load`, `from_json` or `from_featran`.
    """

    def __init__(self, plan: Plan, policy: RowPolicy | None = None) -> None:
        self._plan = plan
        self._policy = policy or RowPolicy()
        self._layout = plan.layout

    def __reduce__(self) -> tuple[type["FittedSpec"], tuple[Plan, RowPolicy]]:
        return FittedSpec, (self._plan, self._policy)

    def __repr__(self) -> str:
        return f"<FittedSpec of {len(self._plan.fields)} transformers and {len(self._layout.names)} features>"

    @property
    def plan(self) -> Plan:
        return self._plan

    @property
    def feature_names(self) -> list[str]:
        """The keys of the merged Examples, in order."""
        return list(self._layout.names)

    # Storing

    @classmethod
    def load(cls, path: files.PathLike, spec: Planned | None = None, *, subset: bool = False) -> "FittedSpec":
        """From a data set folder or a settings file.

        The spec is needed for the features whose source is a function. It must match the settings, but may leave out
        whole specs of a multi-spec. With `subset`, only the transformers that both have are used.
        """
        return cls(_loaded(read_settings(path), spec, subset, os.fspath(path)))

    @classmethod
    def from_json(cls, text: str, spec: Planned | None = None, *, subset: bool = False) -> "FittedSpec":
        """As `load`, from the settings' text."""
        return cls(_loaded(text, spec, subset, "The settings text"))

    def to_json(self) -> str:
        """The text of the settings file."""
        return bytes(self._json).decode()

    @cached_property
    def _json(self) -> LongDocument:
        return dump_settings(self._plan)

    def save(self, path: files.PathLike) -> None:
        """Write the settings file."""
        files.replace_bytes(files.absolute(path), bytes(self._json))

    @classmethod
    def from_featran(
        cls,
        text: str,
        spec: Planned | None = None,
        *,
        subset: bool = False,
        layout: Layout = "flat",
        normalize_names: bool = True,
        on_collision: Collision = "last",
    ) -> "FittedSpec":
        """From Featran's settings. Without a spec, each transformer reads the column of its name.

        As in Featran, entries that the spec lacks are ignored. With `subset`, so are transformers without an entry.
        """
        from beam_features.plan import featran

        naming = Naming(layout, normalize_names, on_collision)
        return cls(featran.load(text, None if spec is None else plan_of(spec), naming, subset=subset))

    def to_featran(self) -> str:
        """The settings as Featran writes them."""
        from beam_features.plan import featran

        return featran.dump(self._plan)

    def select(self, *specs: int | str | Planned) -> "FittedSpec":
        """Only some specs of a multi-spec, each given by position, by name or as itself. Keys stay as they were."""
        require(specs, "select takes one spec or more.")
        chosen = [_spec_meant(self._plan, wanted) for wanted in specs]
        return FittedSpec(replace(self._plan.narrowed(chosen), suffixed=self._layout.suffixed), self._policy)

    # Applying

    def example(self, record: Any) -> Example:
        """The merged Example of one record, which may be a raw `tf.Example` or its bytes.

        A bad record raises InputError; a rejected one is still served.
        """
        example = self._example_server.example(record)
        if isinstance(example, BadRow):
            raise bad_row_error(example)
        return example

    def to_batch(self, candidates: Any, context: Any = None, *, lists: ListForm = "sparse") -> dict[str, Any]:
        """The arrays that `Dataset.parse` gives with these `lists`, from an Arrow table, a DataFrame or records.

        `context` is one record whose columns hold for every candidate. A bad row raises InputError.
        """
        return self._batch_server.to_batch(candidates, context, lists)

    def bad_rows(self, candidates: Any, context: Any = None) -> list[BadRow]:
        """Those for which `to_batch` would raise. `record` counts the candidates from 1."""
        return self._batch_server.bad_rows(candidates, context)

    def transform(self, data: Any) -> pa.Table:
        """A column for each feature, null where it is skipped, from an Arrow table, a DataFrame or records.

        Floats keep 64 bits here. Rows are left out only as the `on_rejection` and `max_bad_rows` of `fit` allow.
        """
        return table_in_memory(self._program, data, self._policy)

    @cached_property
    def matrix_columns(self) -> list[str]:
        """The raw names of the columns of `to_numpy` and `to_sparse`: every spec's, in order, none collapsed."""
        return [name for block in self._plan.blocks for name in block.column_names]

    def to_numpy(self, data: Any) -> Numbers:
        """As `transform`, but a dense float64 matrix, with 0 where a column is skipped."""
        return np.asarray(matrix_in_memory(self._program, data, self._policy, sparse=False))

    def to_sparse(self, data: Any) -> Any:
        """As `to_numpy`, but a scipy CSR matrix."""
        return matrix_in_memory(self._program, data, self._policy, sparse=True)

    def rejections(self, data: Any) -> list[Rejection]:
        """The rejections that transforming the data notes, in row order."""
        found = features_in_memory(self._program, data, replace(self._policy, on_rejection="keep"))
        return [rejection for features in found for _, rejection in features.rejections()]

    def inverse(self, name: str, values: Any) -> Any:
        """The inputs that the scaler or vocabulary of this name turns into these values."""
        plan = self._plan
        found = [entry for entry in plan.fields if entry.name == name]
        hint = "" if found else suggest(name, (entry.name for entry in plan.fields))
        require(found, f'The transformer "{name}" is not in the spec.{hint}')
        require(len(found) == 1, f'The transformer "{name}" is in several specs: select one first.')
        for step in reversed(found[0].steps):
            require(not plan.learned_nothing(step), f'"{name}" has no inverse: it was fitted on no values.')
            values = step.transformer.inverse(values, plan.state_of(step))
        return values

    # Exporting

    def to_tensorflow(self, *, lists: "ExportedLists | None" = None) -> Any:
        """A `tf.Module` of native ops, which is called with a dict of raw tensors. Its `save` writes a SavedModel.

        `lists` says how training read them: by `parse` as "padded", the default, or "ragged", or by "padded_batch".
        """
        from beam_features.serving import export, frameworks, targets

        graph = export.exported(self._plan, targets.TENSORFLOW, "padded" if lists is None else lists)
        return frameworks.in_tensorflow(graph, is_form_named=lists is not None)

    def to_onnx(self, *, lists: "ExportedLists" = "padded") -> Any:
        """An `onnx.ModelProto` of standard operators. `lists` is as for `to_tensorflow`."""
        from beam_features.serving import export, frameworks, targets

        return frameworks.in_onnx(export.exported(self._plan, targets.ONNX, lists))

    @cached_property
    def _example_server(self) -> "ExampleServer":
        from beam_features.serving.examples import ExampleServer  # A job's workers need none of this.

        return ExampleServer(self._plan)

    @cached_property
    def _batch_server(self) -> "BatchServer":
        from beam_features.serving.batches import BatchServer

        return BatchServer(self._plan)

    @cached_property
    def _program(self) -> Program:
        return Program(self._plan, fitting=False, in_64_bits=True)


def plan_of(spec: object) -> Plan:
    if not isinstance(spec, Planned) or isinstance(spec, FittedSpec):
        raise UsageError(f"Expected a FeatureSpec or a MultiFeatureSpec, not a {type(spec).__name__}.")
    return spec.plan


def settings_file_of(fitted: FittedSpec) -> LongDocument:
    """As `to_json`, but it need never be in memory whole."""
    return fitted._json


def _loaded(text: str | bytes, spec: Planned | None, subset: bool, where: str) -> Plan:
    text = as_text(text, where)
    if text.lstrip().startswith("["):
        raise SettingsError(f"{where} looks like Featran's. Read it with FittedSpec.from_featran.")
    given = None if spec is None else plan_of(spec)
    return load_plan(parse_for_loading(text, where), given, subset=subset, where=where)


def _spec_meant(plan: Plan, wanted: int | str | Planned) -> SpecOutputs:
    if isinstance(wanted, Planned):
        # Specs may have equal names, so one with these very transformers comes first.
        for view in (_transformers_in, _features_in):
            for spec in plan.specs:
                if view(plan, spec.outputs) == view(wanted.plan, wanted.plan.declared):
                    return spec
    for position, spec in enumerate(plan.specs):
        if wanted in (position, spec.name):
            return spec
    choices = ", ".join(repr(spec.name or position) for position, spec in enumerate(plan.specs))
    raise UsageError(f"There is no spec {wanted!r}. There are: {choices}.")


def _features_in(plan: Plan, outputs: Sequence[str]) -> list[object]:
    return [node.feature for node in map(plan.nodes.get, outputs) if isinstance(node, StepNode | CrossNode)]


def _transformers_in(plan: Plan, outputs: Sequence[str]) -> list[object]:
    nodes = plan.upstream(outputs)
    columns = [node.column for node in nodes if isinstance(node, ColumnNode)]
    functions = [node.function for node in nodes if isinstance(node, FunctionNode)]
    steps = [replace(node.transformer, name=node.feature) for node in nodes if isinstance(node, StepNode)]
    expressions = [node.expression for node in nodes if isinstance(node, ExpressionNode)]
    return [_features_in(plan, outputs), columns, functions, expressions, steps]
