"""The exceptions. Each message says where, what, and what to do."""

import difflib
from collections.abc import Iterable


class BeamFeaturesError(Exception):
    """The base of every error that this package raises on purpose. A field that does not apply is None."""

    _tagged_with_step = True
    """Beam then passes the error on as it is. It would otherwise make a new one from the message alone."""

    def __init__(
        self,
        message: str = "",
        *,
        option: str | None = None,
        file: str | None = None,
        line: int | None = None,
        record: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(message)
        self.option = option
        """The argument, or the key of a job file, that is wrong or that would settle the matter."""
        self.file = file
        self.line = line
        self.record = record
        self.column = column


class UsageError(BeamFeaturesError, ValueError):
    """An argument, a spec or a job file is wrong."""


class InputError(BeamFeaturesError, ValueError):
    """The input cannot be read or transformed."""


class SettingsError(BeamFeaturesError, ValueError):
    """Stored settings or summaries are unreadable, too new, or do not match the spec."""


class FormatError(BeamFeaturesError, ValueError):
    """A record file or a record is damaged, or is not what was asked for."""


class StorageError(BeamFeaturesError):
    """A file cannot be reached, or a data set folder is not in the state that is needed."""


class DataSetExistsError(StorageError):
    """The output folder already holds a data set."""


class DriftError(BeamFeaturesError):
    """A period's raw columns are further from the earlier periods' than `max_drift` allows."""


class BeamFeaturesWarning(UserWarning):
    """Something that is allowed, but is probably not what was meant."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return ` Did you mean "x"?` for the nearest known name, or nothing."""
    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def require(condition: object, message: str, *, option: str | None = None) -> None:
    """Raise a UsageError unless the condition holds. `option` is the argument to blame."""
    if not condition:
        raise UsageError(message, option=option)


def require_choice(argument: str, value: object, choices: Iterable[str]) -> None:
    """Raise a UsageError unless the value is one of the choices."""
    known = list(choices)
    if value not in known:
        message = f"{argument} must be one of {', '.join(known)}, not {value!r}.{suggest(str(value), known)}"
        raise UsageError(message, option=argument)
