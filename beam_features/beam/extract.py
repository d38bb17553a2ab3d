"""`ExtractFeatures`."""

import dataclasses
import math
import warnings
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.pvalue import AsIter

from beam_features import files
from beam_features.batch.part import Part
from beam_features.beam.coding import unpack_value
from beam_features.beam.counting import PendingPeriod, described_period
from beam_features.beam.extracted import Extracted, Extraction
from beam_features.beam.held_rows import parts_of_elements
from beam_features.beam.input import Input, Pruning, joined_parts
from beam_features.beam.progress import report_progress
from beam_features.beam.runner import KnowingFn, OnBeam, Packed, as_side_input, packed_items
from beam_features.beam.runner_check import check_runner
from beam_features.beam.settings import (
    FittedHere,
    GivenSettings,
    Settings,
    SettingsInGraph,
    SettingsLoader,
    as_argument,
    code_of,
)
from beam_features.beam.slicing import Slice
from beam_features.beam.steps import TakesInput, flat_step, held_by, in_global_window, map_step
from beam_features.engine.applying import Application
from beam_features.engine.concerns import fit_warnings
from beam_features.engine.earlier import Earlier, check_fit_options
from beam_features.engine.evaluation import Program
from beam_features.engine.features import Features
from beam_features.engine.fitting import Completed, Fit, run_fit
from beam_features.engine.history import History
from beam_features.engine.needs import Needs, needs_of
from beam_features.engine.passes import Seen
from beam_features.engine.policy import OnRejection, RowPolicy
from beam_features.engine.selection import RowSelection, Where
from beam_features.engine.skipping import Skipping
from beam_features.engine.splits import SplitSizes
from beam_features.engine.surveying import notations_of_files
from beam_features.engine.tally import Tally
from beam_features.errors import BeamFeaturesWarning, require
from beam_features.kinds.notation import Notation
from beam_features.plan.naming import Layout, Naming
from beam_features.plan.nodes import FunctionNode
from beam_features.plan.plan import Plan
from beam_features.quoting import shown_briefly
from beam_features.records.merging import Collision
from beam_features.runner import ONLY, Item, Key
from beam_features.spec.fitted import FittedSpec, plan_of
from beam_features.spec.spec import Spec

_COUNTED_APART = 45
"""So many transformers have counters of their own, for one or two kinds of rejection. Dataflow exports 100."""

_SLICE: Key = ("slice", 0)
_PERIOD: Key = ("period", 0)


class ExtractFeatures(TakesInput):
    """Fit a spec on a reader's `Input`, or on a PCollection of records or Arrow batches, and apply it to them.

    Args:
        spec: May be left out where the settings name all their sources.
        settings: Ours or Featran's, as a path, as text or as a `FittedSpec`; or a PCollection of one such, as
            another extraction's `.settings`. With them nothing is fitted.
        layout: `"flat"` (the default) writes one feature per column, `"vector"` one per transformer.
        normalize_names: Whether keys are normalised by Featran's rule. They are by default.
        on_collision: How a name that several specs have collapses: see `merge_examples`. `"last"` by default.
        on_rejection: `"drop"` sets rows with a rejection aside.
        max_bad_rows: How many bad rows may be set aside: a count, or a share below 1. A stream sets all aside.
        where: An expression, as for `Sql`. Only rows for which it is true are fitted and written. Or one for each of
            some splits, as in `{"train": "click = 1 OR hash_fraction(id) < 0.25"}`.
        splits: Each split's share, as in `{"train": 0.9, "test": 0.1}`, or the time before which its rows lie,
            as in `{"train": "2026-01-01", "test": "rest"}`. The fit sees only `train`, or else the first.
        split_by: The columns whose hash decides a row's split (by default all), or the time column.
            `"_row"` stands for the row's place in its file.
        summaries: A folder for incremental fits. This run's summaries are saved there under `period`,
            and those of the earlier periods are merged into its fit.
        period: The name of this run's rows, such as their day. ISO dates and whole numbers are ordered by value,
            and others by their first commit.
        window: Fit on so many periods: this one, and the latest of those before it. By default, on all.
        max_drift: Raise `DriftError`, and commit nothing, if a raw column is further than this from those periods.
        keep_ids: Earlier settings whose ids must stay valid. Those of `summaries` always do, unless this is False.
    """

    def __init__(
        self,
        spec: Spec | None = None,
        settings: "files.PathLike | FittedSpec | beam.PCollection | None" = None,
        *,
        layout: Layout | None = None,
        normalize_names: bool | None = None,
        on_collision: Collision | None = None,
        on_rejection: OnRejection = "keep",
        max_bad_rows: float = 0,
        where: Where | None = None,
        splits: SplitSizes | None = None,
        split_by: str | Sequence[str] | None = None,
        summaries: files.PathLike | None = None,
        period: str | None = None,
        window: int | None = None,
        max_drift: float | None = None,
        keep_ids: bool | files.PathLike | FittedSpec | None = None,
    ) -> None:
        super().__init__()
        check_fit_options(settings, summaries, period, keep_ids, window, max_drift)
        require(spec is not None or settings is not None, "ExtractFeatures needs a spec, or settings.")
        options = {"layout": layout, "normalize_names": normalize_names, "on_collision": on_collision}
        asked: dict[str, Any] = {option: value for option, value in options.items() if value is not None}
        naming = Naming(**asked)
        self._policy = RowPolicy(on_rejection, max_bad_rows)
        self._where = where
        self._selection = RowSelection.of(splits, split_by, where)
        self._splits = self._selection.splits
        self._plan = None if spec is None else replace(plan_of(spec), naming=naming)
        self._loader = SettingsLoader(self._plan, asked)
        self._keep_ids = keep_ids if isinstance(keep_ids, bool | None) else GivenSettings.of(keep_ids)
        self._max_drift = max_drift
        self._history = None
        if self._plan and summaries is not None:
            self._history = History(summaries, str(period), self._plan, window)
        self._given: GivenSettings | beam.PCollection | None = (
            settings if isinstance(settings, beam.PCollection) else None
        )
        self._known: FittedSpec | None = None
        if settings is not None and self._given is None:
            self._given = GivenSettings.of(settings)
            self._known = (
                settings if isinstance(settings, FittedSpec) and spec is None else self._loader.parse(self._given.text)
            )
            self._plan = self._known.plan
            self._plan.naming.check_asked(asked)
            Program(self._plan, fitting=False)  # Refuses settings that lack their functions.
            self._loader.spec = self._loader.spec or code_of(self._plan)

    def __getstate__(self) -> dict[str, Any]:
        """Beam puts a pickle of a composite in the graph, though only its parts run."""
        return {"_shown": self.display_data()}

    def display_data(self) -> dict[str, object]:
        if "_shown" in vars(self):
            return dict(vars(self)["_shown"])
        data: dict[str, object] = dataclasses.asdict(self._policy)
        if self._plan:
            data["transformers"] = shown_briefly([entry.name for entry in self._plan.fields])
            data |= dataclasses.asdict(self._plan.naming)
        if isinstance(self._given, GivenSettings) and self._given.path:
            data["settings"] = self._given.path
        if self._splits:
            data["splits"] = shown_briefly(self._splits.names)
        if self._where:
            data["where"] = self._where
        if self._history:
            ledger = self._history.ledger
            data |= {"summaries": ledger.folder, "period": ledger.period}
            if ledger.window:
                data["window"] = ledger.window
        return {name: shown_briefly(value) for name, value in data.items()}

    def expand(self, given: "Input | beam.PCollection") -> Extracted:
        is_input = isinstance(given, Input)
        first: beam.PCollection = held_by(given)[0] if is_input else given
        pipeline = first.pipeline
        label = self._claim_label(pipeline)
        check_runner(pipeline, self._history.ledger.folder if self._history else None)
        fitting = self._given is None
        require(
            first.is_bounded or not fitting,
            "An unbounded input cannot be fitted: it never ends. Fit on stored rows in a batch job, "
            "then pass its output folder as ExtractFeatures(spec, settings=...).",
        )
        # A bad message that failed the job would be retried for ever.
        policy = self._policy if first.is_bounded else RowPolicy(self._policy.on_rejection, math.inf)
        given_settings = None if fitting else self._given_settings(pipeline, first.is_bounded)
        if is_input:
            parts = joined_parts(given, self._pruning(given_settings))
        else:
            waiting = first.is_bounded and (fitting or isinstance(given_settings, beam.PCollection))
            parts = parts_of_elements(given, waiting=waiting, compact=fitting and not self._reads_records())
        runner = OnBeam(pipeline, parts)
        fitted_period = None
        settings: SettingsInGraph
        if given_settings is None:
            settings, known, fitted_period = self._fit(runner, pipeline)
        else:
            settings = given_settings
            known = self._survey(runner, settings) if is_input else None
        takes_census = first.is_bounded and not fitting and (not is_input or self._splits is not None)
        step = _Apply(self._loader, policy, self._selection, max(runner.passes, 0), fitting, takes_census)
        apply = beam.ParDo(step, as_argument(settings), as_side_input(known))
        features = parts | "Apply" >> apply.with_output_types(Features)
        verdict = None
        if takes_census or 0 < policy.max_bad_rows < math.inf:
            notes = in_global_window(features | "Tally" >> map_step(_notes_on), "UnwindowTallies")
            total = notes | "SumTallies" >> beam.CombineGlobally(_sum_of).without_defaults()
            verdict = runner.start | "JudgeRows" >> map_step(partial(_judge, policy), AsIter(total))
        period = None
        if self._history:
            ledger = self._history.ledger
            described = described_period(features, runner.start, ledger, fitted_period, self._max_drift)
            period = PendingPeriod.after(verdict, runner.start, ledger, described)
        plan = self._plan if fitting or self._known else None
        splits = self._splits.names if self._splits else ()
        rule = plan.naming.on_collision if plan else None
        extraction = Extraction(features, settings, self._loader, self._plan, rule, verdict, splits, fitting, period)
        return Extracted(extraction, label, has_keys=not is_input)

    def _pruning(self, settings: "Settings | beam.PCollection[str] | None") -> Pruning | None:
        if not self._selection.conditions:
            return None
        argument = None if settings is None else as_argument(settings)
        return Pruning(partial(_skipping, self._loader, self._selection), argument)

    def _reads_records(self) -> bool:
        nodes = self._plan.nodes.values() if self._plan else ()
        return any(isinstance(node, FunctionNode) and not node.inputs for node in nodes)

    def _fit(
        self, runner: OnBeam, pipeline: beam.Pipeline
    ) -> "tuple[FittedHere, beam.PCollection[Packed], beam.PCollection[bytes] | None]":
        assert self._plan
        keep_ids = (
            self._keep_ids.by_reference(pipeline) if isinstance(self._keep_ids, GivenSettings) else self._keep_ids
        )
        fit = Fit(self._plan, self._policy, self._selection, self._history)
        complete = partial(_complete, self._loader, self._history, runner.spill_file)
        done = run_fit(runner, fit, Earlier(keep_ids, self._history), complete)
        slices = flat_step(lambda item: [unpack_value(item[1])] if item[0] == _SLICE else []).with_output_types(Slice)
        known = flat_step(lambda item: [item] if item[0] == ONLY else []).with_output_types(Packed)
        period = flat_step(lambda item: [item[1]] if item[0] == _PERIOD else []).with_output_types(bytes)
        settings = FittedHere(done | "Settings" >> slices)
        return settings, done | "Notations" >> known, done | "Period" >> period if self._history else None

    def _given_settings(self, pipeline: beam.Pipeline, is_bounded: bool) -> "Settings | beam.PCollection[str]":
        if isinstance(self._given, GivenSettings):
            settings = self._given.for_steps(pipeline, is_bounded=is_bounded)
            # Workers in this process need not load them again.
            self._loader.load(self._given.text if isinstance(settings, beam.PCollection) else settings, self._known)
            return settings
        to_text = map_step(lambda given: GivenSettings.of(given).text).with_output_types(str)
        return self._given | "SettingsText" >> to_text

    def _survey(self, runner: OnBeam, settings: "Settings | beam.PCollection[str]") -> "beam.PCollection[Packed]":
        selection = self._selection
        if self._known:
            request = _request(self._known.plan, selection)
            return notations_of_files(runner, lambda _: request)
        loader = self._loader
        requests = flat_step(lambda text: packed_items([(ONLY, _request(loader.load(text).plan, selection))]))
        return notations_of_files(runner, lambda known: known, settings | "Needs" >> requests.with_output_types(Packed))


def _skipping(loader: SettingsLoader, selection: RowSelection, settings: Settings | None) -> Skipping:
    plan = loader.spec if settings is None else loader.load(settings).plan
    assert plan
    return Skipping(plan, selection)


def _request(plan: Plan, selection: RowSelection) -> tuple[Needs, Mapping[str, Notation]]:
    return needs_of(plan, selection, fitting=False), plan.learned.columns


def _complete(
    loader: SettingsLoader, history: History | None, spill_file: str | None, completed: Completed
) -> Iterator[Item]:
    fitted = FittedSpec(completed.plan)
    messages = fit_warnings(completed.plan)
    if completed.newcomers:
        messages.append(
            f"No earlier period has summaries for {shown_briefly(completed.newcomers)}, so their fit begins with this "
            "one. To add the earlier rows, run those periods again."
        )
    for message in messages:
        warnings.warn(message, BeamFeaturesWarning, stacklevel=1)
    if history:
        yield _PERIOD, completed.saved_in(history, fitted.to_json())
    yield ONLY, completed.files
    yield from ((_SLICE, one) for one in loader.hand_on(fitted, spill_file))


def _notes_on(features: Features) -> Seen:
    return Seen(tally=features.tally, census=features.census)


def _sum_of(notes: Iterable[Seen]) -> Seen:
    return reduce(Seen.add, notes, Seen())


def _judge(policy: RowPolicy, _: bytes, notes: Iterable[Seen]) -> None:
    whole = _sum_of(notes)
    policy.check_all(whole.tally)
    whole.census.check()


class _Apply(KnowingFn):
    def __init__(
        self,
        loader: SettingsLoader,
        policy: RowPolicy,
        selection: RowSelection,
        pass_number: int,
        fitting: bool,
        takes_census: bool,
    ) -> None:
        super().__init__()
        self._loader = loader
        self._policy = policy
        self._selection = selection
        self._pass_number = pass_number
        self._fitting = fitting
        self._takes_census = takes_census
        self._program: Program | None = None
        self._loaded: Plan | None = None

    def start_bundle(self) -> None:
        self._application: Application | None = None
        self._current: tuple[Settings, Plan] | None = None

    def process(self, part: Part, settings: Any, known: Packed | None) -> Iterator[Features]:
        if self._current is None or self._current[0] is not settings:  # Slices cost a request each time.
            self._current = settings, self._loader.load(settings).plan
        plan = self._current[1]
        notations = self.value_of(known)
        if self._program is None or self._loaded is not plan:
            self._loaded = plan
            self._program = Program(plan, fitting=self._fitting)
            self._columns = needs_of(plan, self._selection, fitting=self._fitting).columns
            self._counted_apart = {block.name for block in plan.blocks[:_COUNTED_APART]}
            self._application = None
        self._application = self._application or Application(
            self._program, self._policy, self._selection, takes_census=self._takes_census
        )
        for features in self._application.features(part.batches(self._columns, notations)):
            _count(features.tally, self._counted_apart)
            yield features
        part.release()
        report_progress(self._pass_number, part.stored_bytes)


def _count(tally: Tally, counted_apart: Container[str]) -> None:
    counts = Counter(rows_read=tally.read, rows_extracted=tally.written, rows_set_aside=tally.set_aside)
    if tally.filtered is not None:
        counts["rows_filtered"] = tally.filtered
    for (name, kind), count in tally.rejections.items():
        counts[f"rejections/{name}/{kind}" if name in counted_apart else f"other_rejections/{kind}"] += count
    for name, count in counts.items():
        Metrics.counter("beam_features", name).inc(count)
