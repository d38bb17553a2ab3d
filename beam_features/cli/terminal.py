"""Text for people. What comes from their files is printed as text, never as control codes."""

import os
import sys
import unicodedata
from collections.abc import Mapping, Sequence

import click

_CONTROLS = ("Cc", "Cs")


def say(text: str, *, err: bool = False) -> None:
    safe = (ascii(c)[1:-1] if c not in "\n\t" and unicodedata.category(c) in _CONTROLS else c for c in text)
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    click.echo("".join(safe).encode(encoding, "backslashreplace").decode(encoding), err=err)


def warn(message: str) -> None:
    say(f"Warning: {message}", err=True)


def say_fields(fields: Mapping[str, Sequence[str]]) -> None:
    """Each title beside its lines. One without lines is left out."""
    width = max(map(len, fields))
    for title, lines in fields.items():
        for number, line in enumerate(lines):
            say(f"  {'' if number else title:<{width}}  {line}")


def near(path: str) -> str:
    """Relative to the working directory, if it lies inside."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_of(size: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return count_of(size, "byte")
