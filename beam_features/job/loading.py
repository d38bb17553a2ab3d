"""A job file and the command line's overrides, checked without touching any data."""

import os
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from beam_features import files
from beam_features.engine.earlier import check_fit_options
from beam_features.engine.history import History
from beam_features.engine.policy import RowPolicy
from beam_features.engine.selection import RowSelection, Where
from beam_features.engine.splits import Splits, splits_of
from beam_features.errors import StorageError, UsageError, require, suggest
from beam_features.job import document
from beam_features.job.bigquery import BigQueryInput
from beam_features.job.document import YamlValue
from beam_features.job.keys import keys_of
from beam_features.job.paths import Paths, as_written, guess_format, parse_assignments, placeholders_in
from beam_features.job.problems import LineError, Problems, blaming
from beam_features.job.sections import (
    BIGQUERY_KEYS,
    FitSection,
    Format,
    InputSection,
    OutputSection,
    reader_class,
    reader_keys,
    save_keys,
)
from beam_features.job.specs import SpecReader
from beam_features.job.values import check_keys, items_of, read_mapping, read_value
from beam_features.readers.reader import Reader
from beam_features.spec.spec import Spec
from beam_features.storage.options import SaveOptions

SECTIONS = ("input", "specs", "fit", "output")


@dataclass(frozen=True)
class Overrides:
    """What the command line says. Its paths are relative to the working directory."""

    input: Sequence[str] = ()
    output: str | None = None
    settings: str | None = None
    overwrite: bool = False
    assignments: Sequence[str] = ()
    """Each as `name=value`."""


@dataclass(frozen=True)
class Job:
    """Every path is absolute, and every placeholder is filled."""

    file: str
    reader: Reader | BigQueryInput
    max_bad_rows: float
    where: Where | None
    spec: Spec | None
    """None where the settings supply it."""
    fit: FitSection
    folder: str
    output: OutputSection
    save: dict[str, Any]
    """The arguments of the save."""
    column_lines: Mapping[str, int]

    @property
    def selection(self) -> RowSelection:
        return RowSelection.of(self.output.splits, self.output.split_by, self.where)

    @property
    def folders(self) -> list[str]:
        """One data set for each split."""
        return [files.join(self.folder, name) for name in self.output.splits or [""]]

    @property
    def naming(self) -> dict[str, Any]:
        """The naming options that the file sets."""
        options = {key: getattr(self.output, key) for key in ("layout", "normalize_names", "on_collision")}
        return {key: value for key, value in options.items() if value is not None}

    @property
    def input_paths(self) -> Sequence[str]:
        return self.reader.patterns if isinstance(self.reader, Reader) else ()

    @property
    def is_local(self) -> bool:
        paths = [*self.input_paths, self.folder, self.fit.settings, self.fit.summaries, self.fit.keep_ids]
        return not any(files.is_remote(path) for path in paths if isinstance(path, str))


def load_job(file: str, overrides: Overrides | None = None) -> Job:
    """Raises a UsageError that lists what is wrong, by line."""
    path = files.absolute(file)
    problems = Problems(file)
    try:
        with files.open_read(path) as stream, files.explained("read", path):
            content = stream.read(document.MOST_BYTES + 1)
    except StorageError as error:
        raise UsageError(str(error)) from None
    with problems.noting():
        root = document.parse(content)
        check_keys(root, SECTIONS, "a job file")
    problems.raise_any()
    return _Loader(file, os.path.dirname(path), root, overrides or Overrides(), problems).job()


class _Loader:
    def __init__(self, file: str, folder: str, root: YamlValue, overrides: Overrides, problems: Problems) -> None:
        self._file = file
        self._root = root
        self._overrides = overrides
        self._problems = problems
        self._paths = Paths(folder, parse_assignments(overrides.assignments))
        self._here = Paths(os.getcwd(), {})
        self._column_lines: dict[str, int] = {}

    def job(self) -> Job:
        used = {name for value in self._root.scalars() for name in placeholders_in(value.text or "")}
        for name in self._paths.values:
            require(name in used, f"--set {name}: {self._file} has no {{{name}}}.{suggest(name, used)}")
        with self._problems.noting():
            reader, inputs = self._input(self._section("input"))
        with self._problems.noting():
            spec = self._spec()
        with self._problems.noting():
            fit = self._fit(self._section("fit"))
        with self._problems.noting():
            folder, output, save = self._output(self._section("output"))
        self._problems.raise_any()
        with self._problems.noting():
            where = self._where(inputs.where, output)
        if spec and fit.summaries and fit.period:
            fit_lines = self._section("fit").key_lines
            with self._problems.noting(), blaming(fit_lines["period"], fit_lines):
                History(fit.summaries, fit.period, spec.plan)
        self._problems.raise_any()
        return Job(self._file, reader, inputs.max_bad_rows, where, spec, fit, folder, output, save, self._column_lines)

    def _section(self, name: str) -> YamlValue:
        """A section is on the line of its name. One that is left out has no keys."""
        section = items_of(self._root, "a job file").get(name)
        line = self._root.key_lines.get(name, self._root.line)
        return YamlValue(line, {}) if section is None or section.is_empty else replace(section, line=line)

    def _input(self, section: YamlValue) -> tuple[Reader | BigQueryInput, InputSection]:
        own = keys_of(InputSection)
        given = items_of(section, "input")
        inputs = InputSection(**{key: read_value(given[key], own[key].schema, key) for key in own if key in given})
        with blaming(section.key_lines.get("max_bad_rows", section.line)):
            RowPolicy(max_bad_rows=inputs.max_bad_rows)
        if key := next((key for key in BIGQUERY_KEYS if key in given), None):
            check_keys(section, [key, "max_bad_rows", "where"], f"input ({key})")
            if not self._overrides.input:
                with blaming(section.key_lines[key]):
                    return self._bigquery(key, getattr(inputs, key) or ""), inputs
        if not (inputs.path or self._overrides.input):
            check_keys(section, [*own, *reader_keys(inputs.format or "csv")], "input")
            raise LineError(section.line, "input needs a path. Or give it as --input.")
        with blaming(section.key_lines.get("path", section.line)):
            written = [inputs.path] if isinstance(inputs.path, str) else inputs.path or []
            patterns = [self._here.pattern(as_written(text)) for text in self._overrides.input]
            patterns = patterns or [self._paths.pattern(text) for text in written]
            format = inputs.format or guess_format(patterns) or _format_by_keys(given.keys() - own.keys())
        values = read_mapping(section, own | reader_keys(format), f"input ({format})")
        with blaming(section.line, section.key_lines):
            reader = reader_class(format)(patterns, **{key: values[key] for key in values if key not in own})
        return reader, inputs

    def _bigquery(self, key: str, text: str) -> BigQueryInput:
        if key == "bigquery":
            return BigQueryInput(table=self._paths.fill(text))
        return BigQueryInput(query=self._paths.fill_query(text))

    def _where(self, where: Where | None, output: OutputSection) -> Where | None:
        if where is None:
            return None
        line = self._section("input").key_lines["where"]
        fill = self._paths.fill_sql
        with blaming(line):
            where = fill(where) if isinstance(where, str) else {split: fill(text) for split, text in where.items()}
            for column in RowSelection.of(output.splits, output.split_by, where).columns:
                self._column_lines.setdefault(column, line)
        return where

    def _spec(self) -> Spec | None:
        section = self._section("specs")
        if section.content == {} and (self._overrides.settings or "settings" in self._section("fit").key_lines):
            return None
        if "specs" not in self._root.key_lines:
            raise LineError(section.line, "a job file needs specs, unless settings are given.")
        return SpecReader(self._problems, self._column_lines, self._paths).read(section)

    def _fit(self, section: YamlValue) -> FitSection:
        values = read_mapping(section, keys_of(FitSection), "fit")
        if self._overrides.settings is not None:
            return FitSection(settings=self._here.path(as_written(self._overrides.settings)))
        for key, text in values.items():
            if isinstance(text, str):
                with blaming(section.key_lines[key]):
                    values[key] = self._paths.fill(text) if key == "period" else self._paths.path(text)
        fit = FitSection(**values)
        with blaming(section.line, section.key_lines):
            require(fit.settings or "settings" not in values, "settings needs a path.", option="settings")
            check_fit_options(
                fit.settings, fit.summaries or None, fit.period or None, fit.keep_ids, fit.window, fit.max_drift
            )
        return fit

    def _output(self, section: YamlValue) -> tuple[str, OutputSection, dict[str, Any]]:
        own = keys_of(OutputSection)
        save = read_mapping(section, own | save_keys(), "output")
        output = OutputSection(**{key: save.pop(key) for key in own if key in save})
        if self._overrides.overwrite:
            save["if_exists"] = "overwrite"
        with blaming(section.line, section.key_lines):
            SaveOptions(**save)
            if output.splits is None:
                splits_of(None, output.split_by)
        if output.splits is not None:
            with blaming(section.key_lines["splits"], section.key_lines):
                sizes = {key: self._paths.fill(s) if isinstance(s, str) else s for key, s in output.splits.items()}
                output = replace(output, splits=sizes)
                for column in Splits(sizes, output.split_by).columns:
                    self._column_lines.setdefault(column, section.key_lines["split_by"])
        with blaming(section.key_lines.get("path", section.line)):
            if self._overrides.output is not None:
                return self._here.path(as_written(self._overrides.output)), output, save
            require(output.path, "output needs a path. Or give it as --output.", option="path")
            return self._paths.path(output.path or ""), output, save


def _format_by_keys(keys: set[str]) -> str:
    """Where the extension says nothing, a key such as `column_names` does."""
    formats = typing.get_args(Format)
    suiting = [format for format in formats if keys <= reader_keys(format).keys()]
    require(
        len(suiting) == 1,
        f"no extension tells the input's format. Set format to one of {', '.join(formats)}.",
        option="format",
    )
    return str(suiting[0])
