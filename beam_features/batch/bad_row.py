"""A row that cannot be read or transformed."""

import base64
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date, time
from typing import Any, Self

import numpy as np

from beam_features.batch.fields import fields_of
from beam_features.errors import InputError
from beam_features.kinds.cause import Cause
from beam_features.kinds.raw import SEQUENCES, plain_value
from beam_features.limits import MOST_NESTING
from beam_features.quoting import printable, shown

_REMEDY = "set max_bad_rows"


class QuotingCause(str):
    """A cause that ends in text which may quote any part of the record, as an exception's does."""

    problem: str

    @classmethod
    def of(cls, problem: str, quote: str) -> Self:
        cause = cls(f"{problem}: {quote}")
        cause.problem = problem
        return cause

    @classmethod
    def without_quote(cls, cause: str) -> str:
        return cause.problem if isinstance(cause, cls) else cause


@dataclass(frozen=True)
class BadRow:
    """Where a row came from, what is wrong with it, and the row itself. What is not known is None."""

    file: str | None = None
    line: int | None = None
    """The line on which the row starts, from 1."""
    record: int | None = None
    """The row's number, from 1, where there are no lines."""
    column: str | None = None
    value: Any = None
    cause: str = ""
    """What is wrong, and perhaps after a full stop what to do."""
    row: Any = None
    """As JSON-able data: the record that was given, the columns fetched from a file, or an unreadable line's text."""

    @property
    def message(self) -> str:
        return _message(self, _REMEDY)

    def to_json(self) -> str:
        """One line of strict JSON, without its line end."""
        return json.dumps({field.name: jsonable(getattr(self, field.name)) for field in fields(self)}, allow_nan=False)


def _message(row: BadRow, remedy: str) -> str:
    place = [printable(row.file)] if row.file else []
    if row.line:
        place.append(f"line {row.line}")
    elif row.record:
        place.append(f"record {row.record}")
    if row.column is not None:
        place.append(f"column {shown(row.column)}")
    where = ", ".join(place) + ": " if place else ""
    cause = Cause.of(row.cause)
    advice = f"{cause.advice}, or {remedy}" if cause.advice else remedy[0].upper() + remedy[1:]
    return f"{where}{cause.problem.rstrip('.')}.\n{advice} to keep such rows aside."


def bad_row_error(row: BadRow, preamble: str = "", remedy: str = _REMEDY) -> InputError:
    option = Cause.of(row.cause).option or "max_bad_rows"
    message = preamble + _message(row, remedy)
    return InputError(message, option=option, file=row.file, line=row.line, record=row.record, column=row.column)


def jsonable(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Any value as data that strict JSON can hold, with as little lost as may be."""
    if value is None or type(value) in (str, bool):
        return value
    value = plain_value(value)
    if isinstance(value, int):
        return value if value.bit_length() < 4096 else hex(value)
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else json.dumps(float(value))
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, date | time):
        return value.isoformat()
    if len(within) > MOST_NESTING or id(value) in within:
        return "..."
    within = (*within, id(value))
    if isinstance(named := fields_of(value), Mapping):
        return {str(key): jsonable(item, within) for key, item in named.items()}
    return [jsonable(item, within) for item in value] if isinstance(value, SEQUENCES) else str(value)
