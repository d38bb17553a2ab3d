"""Which column a name means."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from beam_features.errors import InputError, suggest
from beam_features.kinds.cause import Cause
from beam_features.quoting import shown

MOST_SUGGESTED = 10_000
"""How many of an input's names are kept, to suggest one for a column that it lacks."""
_MOST_LISTED = 12


def fold(name: str) -> str:
    """A name without what makes no difference: spaces around it, letter case, and how accents are encoded."""
    return name.strip().lower() if name.isascii() else unicodedata.normalize("NFKC", name).strip().casefold()


def near_matches(name: str, known: Iterable[object]) -> list[str]:
    """The known names that are this name, or else those that differ from it only in what `fold` drops."""
    folded = fold(name)
    near = [other for other in known if isinstance(other, str) and fold(other) == folded]
    return [other for other in near if other == name] or near


def paths(name: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a dotted name into a field and a name within it, longest field first."""
    dot = len(name)
    while (dot := name.rfind(".", 0, dot)) > 0:
        yield name[:dot], name[dot + 1 :]


def ambiguity(name: str, matches: Iterable[str]) -> Cause:
    listed = ", ".join(map(shown, matches))
    return Cause(f"{shown(name)} could mean any of the columns {listed}", "Give each its own name")


def input_name(paths: Sequence[str]) -> str:
    """What an error calls an input of these files."""
    return paths[0] if len(paths) == 1 else f"The input ({len(paths)} files)"


def unknown_column(name: str, known: Iterable[str], where: str, advice: str = "") -> InputError:
    names = list(dict.fromkeys(known))
    listed = ", ".join(map(shown, names[:_MOST_LISTED])) + (", ..." if len(names) > _MOST_LISTED else "")
    hint = suggest(name, filter(str.isprintable, names)) or (f" The columns are {listed}." if names else "")
    return InputError(f"{where} has no column {shown(name)}.{hint} {advice}".rstrip(), column=name)
