"""Text for people. What comes from their files is printed as text, never as control codes."""

import sys
from collections.abc import Iterable, Mapping, Sequence

import click
from rich import filesize

from beam_features import files
from beam_features.quoting import without_control_codes

_NEVER_WRAPPED = 10**9


def say(text: str, *, err: bool = False) -> None:
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    click.echo(without_control_codes(text).encode(encoding, "backslashreplace").decode(encoding), err=err)


def warn(message: str) -> None:
    say(f"Warning: {message}", err=True)


def say_table(rows: Iterable[Sequence[str]], indent: str = "  ") -> None:
    """Print aligned columns. No line is wrapped or cut, so that the output can be searched."""
    from rich.console import Console  # Slow to load.
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(without_control_codes(cell)) for cell in row))
    if not table.row_count:
        return
    for line in Console(width=_NEVER_WRAPPED).render_lines(table, pad=False):
        say(indent + "".join(segment.text for segment in line).rstrip())


def say_fields(fields: Mapping[str, Sequence[str]]) -> None:
    """Print each title beside its lines. A title without lines is left out."""
    say_table((title, "\n".join(lines)) for title, lines in fields.items() if lines)


def near(path: str) -> str:
    """The path relative to the working directory, if it lies inside."""
    return path.removeprefix(files.absolute(".").rstrip("/") + "/")


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_of(size: int) -> str:
    return filesize.decimal(size)
