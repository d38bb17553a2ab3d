"""Beam's options on the command line. Beam drops a name that it does not know, so each is checked here."""

import argparse
import difflib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2 as job_api

from beam_features.errors import BeamFeaturesWarning, UsageError, require, suggest

Value = str | bool | list[str]


@dataclass(frozen=True)
class Flag:
    name: str
    value: str | None

    def __str__(self) -> str:
        return f"--{self.name}" if self.value is None else f"--{self.name}={self.value}"


class Arguments:
    """The flags that Beam's Python SDK defines, apart from the rest, which only a job server can know."""

    def __init__(self, words: Sequence[str]) -> None:
        parser = _parser_of_sdk()
        self._sdk_names = [spelling.lstrip("-") for action in parser._actions for spelling in action.option_strings]
        flags = _flags_in(words)
        self.names = {flag.name for flag in flags}
        self.for_sdk = [str(flag) for flag in flags if flag.name in self._sdk_names]
        self._others = [flag for flag in flags if flag.name not in self._sdk_names]
        try:
            self.values = parser.parse_args(self.for_sdk)
        except argparse.ArgumentError as error:
            raise UsageError(f"Beam refuses its options: {error}.") from None

    def for_job_server(self, described: Mapping[str, job_api.PipelineOptionDescriptor]) -> dict[str, Value]:
        """The values of the other flags. One that the job server does not describe is refused."""
        given: dict[str, list[Flag]] = {}
        for flag in self._others:
            if flag.name not in described:
                raise _unknown(flag, [*self._sdk_names, *described])
            given.setdefault(flag.name, []).append(flag)
        return {name: _value_of(flags, described[name]) for name, flags in given.items()}

    def unchecked(self) -> list[str]:
        """The other flags, where no job server describes them. Only a slip in one of the SDK's names is refused."""
        for flag in self._others:
            if difflib.get_close_matches(flag.name, self._sdk_names, cutoff=0.9):
                raise _unknown(flag, self._sdk_names)
            message = f"--{flag.name} is passed on unchecked: without a job server, the runner's options are not known."
            warnings.warn(message, BeamFeaturesWarning, stacklevel=1)
        return [str(flag) for flag in self._others]


def _parser_of_sdk() -> argparse.ArgumentParser:
    """Only the parser knows the aliases, such as --worker_machine_type for --machine_type."""
    parsers: list[argparse.ArgumentParser] = []
    PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)
    parsers[0].exit_on_error = False
    return parsers[0]


def _flags_in(words: Sequence[str]) -> list[Flag]:
    flags: list[Flag] = []
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flags.append(Flag(name, value if equals else None))
        else:
            flags[-1] = Flag(flags[-1].name, word)
    return flags


def _unknown(flag: Flag, known: Sequence[str]) -> UsageError:
    return UsageError(
        f"--{flag.name} is not an option of this command, of Beam or of the runner.{suggest(flag.name, known)}"
    )


def _value_of(flags: Sequence[Flag], option: job_api.PipelineOptionDescriptor) -> Value:
    last = flags[-1]
    if option.type == job_api.PipelineOptionType.BOOLEAN:
        # Beam's own parser takes no value here, and turns an option off if it is on by default.
        text = "true" if last.value is None else last.value.lower()
        require(text in ("true", "false"), f"--{last.name} must be true or false, not {last.value!r}.")
        return text == "true"
    values = [flag.value for flag in flags if flag.value is not None]
    require(len(values) == len(flags), f"--{last.name} needs a value.")
    if option.type == job_api.PipelineOptionType.INTEGER:
        require(values[-1].removeprefix("-").isdecimal(), f"--{last.name} must be a whole number, not {last.value!r}.")
    return values if option.type == job_api.PipelineOptionType.ARRAY else values[-1]
