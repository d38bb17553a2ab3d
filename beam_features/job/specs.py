"""The `specs` section."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from beam_features.engine.needs import needs_of
from beam_features.errors import require, suggest
from beam_features.job.document import YamlValue
from beam_features.job.keys import Key, keys_of, schema_of
from beam_features.job.paths import Paths
from beam_features.job.problems import LineError, Problems, blaming
from beam_features.job.sections import SOURCES, CrossEntry, TransformerEntry, parameter_keys, transformer_classes
from beam_features.job.values import check_keys, items_of, read_mapping, read_value
from beam_features.kinds import INTEGER, NUMBER, NUMBERS, VECTOR
from beam_features.plan.plan import Plan, SpecOutputs
from beam_features.quoting import shown
from beam_features.spec.sources import Output, Sql
from beam_features.spec.spec import FeatureSpec, MultiFeatureSpec, Spec
from beam_features.transformers.contract import Chain, Transformer
from beam_features.transformers.offered import offered_as, offered_names
from beam_features.transformers.vocabulary import Vocabulary
from beam_features.transformers.vocabulary_file import read_tokens

_UNNAMED = {"vector": "a vector", "sql": "an expression", "output": "an entry that reads outputs"}


class SpecReader:
    def __init__(self, problems: Problems, column_lines: dict[str, int], paths: Paths) -> None:
        """`column_lines` is given the line on which each column is first named."""
        self._problems = problems
        self._column_lines = column_lines
        self._paths = paths
        self._entries: dict[str, YamlValue] = {}
        """The first of each name."""
        self._outputs_read: dict[str, Sequence[str]] = {}

    def read(self, written: YamlValue) -> Spec:
        """A list of entries is one spec. Named lists are a multi-spec."""
        problems_before = len(self._problems)
        spec: Spec
        if isinstance(written.content, dict) and written.content:
            specs = [self._spec(entries, f"the spec {shown(name)}") for name, entries in written.content.items()]
            spec = MultiFeatureSpec(**dict(zip(written.content, specs, strict=True)))
        else:
            spec = self._spec(written, "specs")
        if len(self._problems) == problems_before:
            with blaming(written.line):
                self._note_columns(spec.plan)
        return spec

    def _note_columns(self, plan: Plan) -> None:
        lines_in: dict[int, dict[str | None, int]] = {}  # One entry of the file may list thousands of columns.
        for entry in plan.fields:
            own = plan.narrowed([SpecOutputs(None, (entry.steps[-1].name,))])
            written = self._entries[entry.name]
            if id(written) not in lines_in:
                lines_in[id(written)] = {value.text: value.line for value in written.scalars()}
            lines = lines_in[id(written)]
            for column in needs_of(own, fitting=True).names:
                self._column_lines.setdefault(column, lines.get(column, written.line))

    def _spec(self, written: YamlValue, what: str) -> FeatureSpec:
        if not (isinstance(written.content, list) and written.content):
            raise LineError(
                written.line, f"{what} must be a list, as in `- {{column: age, transformer: StandardScaler}}`."
            )
        parts: dict[str, tuple[int, FeatureSpec]] = {}
        problems_before = len(self._problems)
        for entry in written.content:
            if "cross" not in entry.key_lines:
                with self._problems.noting():
                    self._add(entry, parts, what)
        if len(self._problems) > problems_before:
            return FeatureSpec()  # What names a faulty entry would be reported too, wrongly.
        for name, (line, _) in parts.items():
            for read in self._outputs_read[name]:
                if read not in parts:
                    raise LineError(line, f"{what} has no transformer {shown(read)}.{suggest(read, parts)}")
        with blaming(written.line):
            spec = FeatureSpec().combine(*(part for _, part in parts.values()))
        for entry in written.content:
            if "cross" in entry.key_lines:
                with self._problems.noting(), blaming(entry.line):
                    cross = CrossEntry(**read_mapping(entry, keys_of(CrossEntry), "a cross"))
                    spec = spec.cross(cross.cross, cross.operation)
        return spec

    def _add(self, entry: YamlValue, parts: dict[str, tuple[int, FeatureSpec]], what: str) -> None:
        """`parts` holds each transformer so far, with its line, by name."""
        for name, outputs, part in _parts(entry, self._paths):
            if name in parts:
                earlier_line, _ = parts[name]
                taken = f"{what} has a transformer called {shown(name)}"
                advice = "Give one of them another name."
                problem = f"{taken} on line {earlier_line} already. {advice}"
                raise LineError(entry.line, problem, without_lines=f"{taken} already. {advice}")
            parts[name] = entry.line, part
            self._entries.setdefault(name, entry)
            self._outputs_read[name] = outputs


def _parts(written: YamlValue, paths: Paths) -> Iterator[tuple[str, Sequence[str], FeatureSpec]]:
    """For each transformer that the entry stands for: its name, the outputs that it reads, and a spec of it alone."""
    given = items_of(written, "an entry of a spec")
    own = keys_of(TransformerEntry)
    if "transformer" in given and "steps" not in given:
        transformer, values = _transformer(written, own, paths)
        steps = [transformer]
    else:
        _exactly_one(written, ("transformer", "steps"), [*own, "cross"])
        values = read_mapping(written, own, "an entry with steps")
        steps = [_step(step, paths) for step in values["steps"]]
    entry = TransformerEntry(**values)
    source = _exactly_one(written, SOURCES, [])
    for key in ("steps", source):
        if key in given and not values[key]:
            raise LineError(given[key].line, f"{key} must not be empty.")
    if entry.name and len(entry.columns) > 1:
        raise LineError(
            written.key_lines["name"], "each of columns gives its own name. To feed one transformer, use vector."
        )
    if source in _UNNAMED and not entry.name:
        raise LineError(written.line, f"{_UNNAMED[source]} needs a name for its features.")
    if entry.required and entry.default is not None:
        raise LineError(written.key_lines["default"], "a required column cannot have a default. Leave one of them out.")
    with blaming(written.line, written.key_lines):
        chain = Chain((*steps[:-1], replace(steps[-1], name=entry.name)))
        default = entry.default
        if default is not None and steps[0].kind(None) in (NUMBER, INTEGER, NUMBERS, VECTOR):
            default = read_value(given["default"], schema_of(float | bool | list[float]), "default")
        sources = entry.columns or [values[source]]
        if entry.sql:
            with blaming(written.key_lines["sql"]):
                sources = [Sql(paths.fill_sql(entry.sql))]
        for one in [Output(*entry.output)] if entry.output else sources:
            if entry.required:
                part = FeatureSpec().required(one, chain, write=entry.write)
            else:
                part = FeatureSpec().optional(one, chain, default, write=entry.write)
            yield entry.name or str(one), entry.output, part


def _step(written: YamlValue, paths: Paths) -> Transformer[Any]:
    """A transformer without parameters can be given by its class alone."""
    if isinstance(written.content, str):
        written = YamlValue(written.line, {"transformer": written}, key_lines={"transformer": written.line})
    if "transformer" not in items_of(written, "a step"):
        raise LineError(written.line, "a step needs transformer, as in `{transformer: Clip, max: 9}`.")
    return _transformer(written, {"transformer": keys_of(TransformerEntry)["transformer"]}, paths)[0]


def _transformer(written: YamlValue, beside: dict[str, Key], paths: Paths) -> tuple[Transformer[Any], dict[str, Any]]:
    """The transformer of a mapping, and the values of the keys `beside` its parameters."""
    classes = transformer_classes()
    named = items_of(written, "an entry")["transformer"]
    name = read_value(named, schema_of(str), "transformer")
    found = [classes[name]] if name in classes else offered_as(name)
    if len(found) != 1:
        known = [*classes, *offered_names()]
        hint = " Several packages offer one." if found else suggest(name, known) or f" There are {', '.join(known)}."
        raise LineError(named.line, f"there is no transformer {shown(name)}.{hint}")
    values = read_mapping(written, parameter_keys(found[0]) | beside, name)
    others = {key: values.pop(key) for key in beside if key in values}
    with blaming(written.line, written.key_lines):
        if "values_file" in values and found[0] is Vocabulary:
            require("values" not in values, "give values or values_file, not both.", option="values_file")
            values["values"] = read_tokens(
                paths.path(values.pop("values_file")), store_frequency=values.pop("store_frequency", None)
            )
        require("store_frequency" not in values or found[0] is not Vocabulary, "store_frequency needs values_file.")
        return found[0](**values), others


def _exactly_one(written: YamlValue, keys: tuple[str, ...], known: list[str]) -> str:
    found = [key for key in keys if key in written.key_lines]
    if len(found) == 1:
        return found[0]
    if found:
        raise LineError(written.key_lines[found[1]], f"an entry takes {found[0]} or {found[1]}, not both.")
    misspelt = {key: written for key in written.key_lines if key not in known and suggest(key, known)}
    check_keys(replace(written, content=misspelt), known, "an entry")
    raise LineError(written.line, f"an entry needs {' or '.join(keys)}.")
