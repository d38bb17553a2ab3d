"""Specs: which transformer reads which source."""

import operator
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from beam_features import files
from beam_features.batch.converting import batches_of, count_rows, is_table
from beam_features.batch.part import HeldRows
from beam_features.engine.concerns import fit_warnings
from beam_features.engine.earlier import Earlier
from beam_features.engine.evaluation import Program
from beam_features.engine.fitting import Fit
from beam_features.engine.in_memory import fit_in_memory, table_in_memory
from beam_features.engine.policy import OnRejection, RowPolicy
from beam_features.engine.selection import RowSelection
from beam_features.errors import BeamFeaturesWarning, UsageError, require, require_choice, suggest
from beam_features.plan.compiling import Cross, Declared, Entry, Source, compile_plan, in_order_of_use
from beam_features.plan.defaults import storable
from beam_features.plan.naming import Layout, Naming
from beam_features.plan.nodes import OPERATIONS, cross_name
from beam_features.plan.plan import Plan, Planned
from beam_features.plan.settings import read_settings
from beam_features.records.merging import Collision
from beam_features.spec.fitted import FittedSpec
from beam_features.spec.sources import SourceLike, source_of, within
from beam_features.transformers.contract import Chain, Transformer

_KNOWN_FUNCTIONS: dict[object, str] = {
    **{function: name for name, function in OPERATIONS.items()},
    operator.mul: "product",
    operator.add: "sum",
    operator.sub: "difference",
    min: "min",
    max: "max",
}


class Spec(Planned):
    """What a FeatureSpec and a MultiFeatureSpec share."""

    def fit(
        self,
        data: Any,
        *,
        layout: Layout = "flat",
        normalize_names: bool = True,
        on_collision: Collision = "last",
        on_rejection: OnRejection = "keep",
        max_bad_rows: float = 0,
        keep_ids: FittedSpec | files.PathLike | None = None,
        where: str | None = None,
    ) -> FittedSpec:
        """Fit on an Arrow table, a DataFrame or records, without Beam. The arguments are `ExtractFeatures`'s."""
        plan = replace(self.plan, naming=Naming(layout, normalize_names, on_collision))
        policy = RowPolicy(on_rejection, max_bad_rows)
        earlier = Earlier()
        if keep_ids:
            earlier = Earlier(keep_ids.to_json() if isinstance(keep_ids, FittedSpec) else read_settings(keep_ids))
        rows = HeldRows(batches_of(data), read_again=plan.passes > 1)
        completed = fit_in_memory(Fit(plan, policy, RowSelection.of(where=where)), earlier, [rows])
        fitted = FittedSpec(completed.plan, policy)
        messages = fit_warnings(completed.plan)
        if first := completed.tally.first_bad_row:
            messages.insert(0, f"{completed.tally.bad:,} bad rows took no part in the fit. One:\n{first.message}")
        for message in messages:
            warnings.warn(message, BeamFeaturesWarning, stacklevel=2)
        return fitted

    def fit_transform(self, data: Any, **options: Any) -> pa.Table:
        """What a job that fits on these rows would write, as `FittedSpec.transform` gives it. The options are `fit`'s.

        Unlike `fit` and then `transform`, it gives a `TargetEncoder`'s out-of-fold values, and heeds `where`.
        """
        if isinstance(data, Iterator) and not is_table(data):
            data = list(data)
        elif is_table(data) and count_rows(data) is None:
            data = pa.table(data)
        program = Program(self.fit(data, **options).plan, fitting=True, in_64_bits=True)
        policy = RowPolicy(options.get("on_rejection", "keep"), options.get("max_bad_rows", 0))
        return table_in_memory(program, data, policy, RowSelection.of(where=options.get("where")))


class FeatureSpec(Spec):
    """An ordered list of transformers and their sources. It gives one Example for each row.

    It never changes: every method returns a new spec.
    """

    _entries: tuple[Entry, ...] = ()
    _crosses: tuple[Cross, ...] = ()

    @staticmethod
    def _of(entries: Sequence[Entry], crosses: Sequence[Cross] = ()) -> "FeatureSpec":
        repeated = [name for name, count in Counter(entry.name for entry in entries).items() if count > 1]
        if repeated:
            raise UsageError(f'Two transformers of one spec are called "{repeated[0]}". Give one another name.')
        if any(entry.source.outputs for entry in entries):
            # An output may yet be added, but nothing that is added undoes a cycle.
            names = {entry.name for entry in entries}
            known = (Source(outputs=tuple(filter(names.__contains__, entry.source.outputs))) for entry in entries)
            in_order_of_use([entry._replace(source=source) for entry, source in zip(entries, known, strict=True)])
        spec = FeatureSpec()
        spec._entries = tuple(entries)
        spec._crosses = tuple(sorted(crosses, key=_featran_order))
        return spec

    @property
    def plan(self) -> Plan:
        return compile_plan([Declared(None, self._entries, self._crosses)], multi_spec=False)

    def __repr__(self) -> str:
        names = [
            *(entry.name for entry in self._entries),
            *(cross_name(left, right) for left, right, _ in self._crosses),
        ]
        return f"FeatureSpec({', '.join(names)})"

    def required(
        self, source: SourceLike, transformer: Transformer[Any] | Chain, *, write: bool = True
    ) -> "FeatureSpec":
        """Add a transformer. A row whose value is missing is a bad row.

        With `write=False` its features stay out of the records, and serve an `Output` or a cross.
        """
        return self._with(source, transformer, required=True, default=None, write=write)

    def optional(
        self, source: SourceLike, transformer: Transformer[Any] | Chain, default: Any = None, *, write: bool = True
    ) -> "FeatureSpec":
        """As `required`, but the value may be missing. A default takes its place, in the fit too."""
        return self._with(source, transformer, required=False, default=default, write=write)

    def _with(
        self, given: SourceLike, transformer: Transformer[Any] | Chain, *, required: bool, default: Any, write: bool
    ) -> "FeatureSpec":
        require(isinstance(write, bool), "write must be True or False.", option="write")
        require(
            isinstance(transformer, Transformer | Chain),
            f"Expected a transformer, such as StandardScaler(), not {transformer!r}.",
        )
        source = source_of(given)
        name = transformer.name or given
        if not isinstance(name, str):
            message = f"Give this {type(transformer).__name__} a name: its source is not a single column."
            raise UsageError(message, option="name")
        default = storable(default)
        if default is not None:
            kind = transformer.steps[0].kind(None)
            kind.fill(kind.read([None]), default)  # Refuses a default that does not suit.
        entry = Entry(name, source, transformer.steps, required, default, write)
        return self._of([*self._entries, entry], self._crosses)

    def cross(self, pair: Sequence[str], operation: str | Callable[[float, float], float] = "product") -> "FeatureSpec":
        """Cross two of this spec's transformers, given by name, as in `cross(("age", "country"))`.

        The operation is `"product"`, `"sum"`, `"difference"`, `"min"`, `"max"` or a function of two floats.
        """
        require(not isinstance(pair, str) and len(pair) == 2, 'A cross takes a pair of names, as in cross(("a", "b")).')
        left, right = pair
        known = [entry.name for entry in self._entries]
        for name in pair:
            if name not in known:
                raise UsageError(f'Cannot cross "{name}": the spec has no such transformer.{suggest(name, known)}')
        if not callable(operation):
            require_choice("A cross's operation", operation, OPERATIONS)
        is_new = all((left, right) != cross[:2] for cross in self._crosses)
        require(is_new, f"{cross_name(left, right)} is in the spec already.")
        return self._of(self._entries, [*self._crosses, Cross(left, right, _KNOWN_FUNCTIONS.get(operation, operation))])

    def combine(self, *others: "FeatureSpec") -> "FeatureSpec":
        """One spec with the transformers and crosses of all, also written `FeatureSpec.combine(a, b)`."""
        specs = (self, *others)
        require(all(isinstance(spec, FeatureSpec) for spec in specs), "combine takes FeatureSpecs.")
        entries = [entry for spec in specs for entry in spec._entries]
        return self._of(entries, [cross for spec in specs for cross in spec._crosses])

    def compose(self, other: "FeatureSpec", through: str | Callable[[Any], Any]) -> "FeatureSpec":
        """Add a spec that reads a part of each row: the nested field `through`, or what that function returns."""
        nested = [entry._replace(source=within(through, entry.source)) for entry in other._entries]
        return self.combine(self._of(nested, other._crosses))

    def filter(self, keep: Callable[[Any], bool]) -> "FeatureSpec":
        """Keep the transformers, each with its name set, for which `keep` holds. A cross needs both of its sides.

        One whose output another still reads stays too, but is no longer written.
        """
        names = {entry.name for entry in self._entries if keep(_as_declared(entry))}
        needed = set(names)
        for entry in reversed(in_order_of_use(self._entries)):
            if entry.name in needed:
                needed.update(entry.source.outputs)
        stay = (entry for entry in self._entries if entry.name in needed)
        entries = [entry if entry.name in names else entry._replace(written=False) for entry in stay]
        return self._of(entries, [cross for cross in self._crosses if {cross.left, cross.right} <= names])


class MultiFeatureSpec(Spec):
    """Several specs that are fitted in one pass. Each gives its own Example for a row.

    Specs given by keyword can be selected by that name later, as in `fitted.select("features")`.
    """

    def __init__(self, /, *specs: FeatureSpec, **named: FeatureSpec) -> None:
        self._specs: list[tuple[str | None, FeatureSpec]] = [*((None, spec) for spec in specs), *named.items()]
        require(
            self._specs and all(isinstance(spec, FeatureSpec) for _, spec in self._specs),
            "MultiFeatureSpec takes one FeatureSpec or more.",
        )

    @property
    def plan(self) -> Plan:
        declared = [Declared(name, spec._entries, spec._crosses) for name, spec in self._specs]
        return compile_plan(declared, multi_spec=True)

    def __repr__(self) -> str:
        return f"MultiFeatureSpec({', '.join(repr(spec) for _, spec in self._specs)})"

    def filter(self, keep: Callable[[Any], bool]) -> "MultiFeatureSpec":
        """Filter each spec. One that loses all its transformers stays, and gives an empty Example."""
        unnamed = [spec.filter(keep) for name, spec in self._specs if name is None]
        return MultiFeatureSpec(*unnamed, **{name: spec.filter(keep) for name, spec in self._specs if name is not None})


def _featran_order(cross: Cross) -> tuple[bytes, bytes]:
    """Featran sorts crosses by the UTF-16 code units of their names."""
    return cross.left.encode("utf-16-be"), cross.right.encode("utf-16-be")


def _as_declared(entry: Entry) -> Transformer[Any] | Chain:
    named = replace(entry.steps[-1], name=entry.name)
    return named if len(entry.steps) == 1 else Chain((*entry.steps[:-1], named))
