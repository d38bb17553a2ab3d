"""From the names of blocks to the keys of Examples."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beam_features.errors import UsageError
from beam_features.plan.cross_columns import Widths, cross_columns
from beam_features.plan.naming import Layout
from beam_features.plan.nodes import cross_name
from beam_features.transformers.block import Floats, Shape

_NOT_ALLOWED = re.compile(r"[^A-Za-z0-9_]")
_MOST_NAMES = 2**24
_MOST_WRITTEN = 2**20
"""The most columns that a dense list has, or that parameters may ask of the flat layout."""


@dataclass(frozen=True)
class NamedBlock:
    """The block of one transformer or cross."""

    name: str
    shape: Shape
    spec: int
    sides: tuple["NamedBlock", "NamedBlock"] | None = None
    widths: tuple[Widths, ...] = ()
    """The widths of a cross, as `cross_columns` takes them."""

    @cached_property
    def column_names(self) -> list[str]:
        if isinstance(self.shape, Floats) and self.shape.width > _MOST_NAMES:
            problem = f"has {self.shape.width:,} columns, too many to give each a name"
            raise UsageError(f'"{self.name}" {problem}. Use layout="vector", or fewer columns.')
        if self.sides:
            left, right = (side.column_names for side in self.sides)
            names = [cross_name(a, b) for a in left for b in right]
            columns = cross_columns(*np.divmod(np.arange(len(names)), max(len(right), 1)), self.widths)
            return [names[position] for position in np.argsort(columns, kind="stable").tolist()]
        if isinstance(self.shape, Floats):
            return self.shape.names(self.name)
        if self.shape.is_nested:
            return [self.name, f"{self.name}_row_lengths"]
        return [f"{self.name}_{suffix}" for suffix in self.shape.suffixes] or [self.name]

    def raw_names(self, layout: Layout) -> list[str]:
        """Its features' names, before they are normalised."""
        if isinstance(self.shape, Floats) and self.shape.as_list:
            check_width(self.name, self.shape, layout)
            return [self.name]
        if layout == "flat" or not isinstance(self.shape, Floats):
            return self.column_names
        return [f"{self.name}_indices", f"{self.name}_values"] if self.shape.sparse else [self.name]


def check_width(name: str, shape: Shape, layout: Layout) -> None:
    """Refuse more columns than can each be given a key, or a place in every record."""
    if not isinstance(shape, Floats) or shape.width <= _MOST_WRITTEN:
        return
    problem = f'"{name}" has {shape.width:,} columns, too many'
    if shape.as_list:
        advice = 'Use layout="vector" without dense, or fewer columns.'
        raise UsageError(f"{problem} for a dense list: the limit is {_MOST_WRITTEN:,}. {advice}", option="dense")
    if layout == "flat":
        advice = 'Use layout="vector", or fewer columns.'
        raise UsageError(f"{problem} to give each a name: the limit is {_MOST_WRITTEN:,}. {advice}", option="layout")


def check_distinct(outputs: Sequence[NamedBlock], layout: Layout) -> None:
    """Refuse equal names within one spec: one value would overwrite the other."""
    by_spec: dict[int, list[str]] = defaultdict(list)
    for output in outputs:
        by_spec[output.spec] += output.raw_names(layout)
    for spec, names in by_spec.items():
        if len(set(names)) < len(names):
            name = Counter(names).most_common(1)[0][0]
            makers = [f'"{o.name}"' for o in outputs if o.spec == spec and name in o.raw_names(layout)]
            raise UsageError(
                f'The feature name "{name}" occurs twice in one spec, from {" and ".join(makers)}. '
                'Rename a transformer or a label, or use layout="vector".'
            )


def normalize(name: str) -> str:
    """Featran's rule: each character outside `A-Z a-z 0-9 _` becomes `_`."""
    return _NOT_ALLOWED.sub("_", name)


def told_apart(names: Iterable[str], earlier: Mapping[str, str]) -> tuple[str, ...]:
    """The names that need a suffix, because normalising would turn them into another name's key.

    `earlier` has the keys of an earlier fit by name, which stay as they are.
    """
    keys = {name: normalize(name) for name in names}
    uses = Counter(keys.values())
    taken = set(earlier.values())

    def needs_suffix(name: str, key: str) -> bool:
        if name in earlier:
            return earlier[name] != key
        return key in taken or (uses[key] > 1 and key != name)

    return tuple(name for name, key in keys.items() if needs_suffix(name, key))


def key_of(name: str, suffixed: Container[str]) -> str:
    suffix = "_" + hashlib.sha256(name.encode()).hexdigest()[:8] if name in suffixed else ""
    return normalize(name) + suffix


def example_keys(names: Iterable[str], suffixed: Iterable[str], *, may_share: bool) -> Mapping[str, str]:
    """The Example key of each name."""
    suffixed = set(suffixed)
    keys = {name: key_of(name, suffixed) for name in names}
    if not may_share and len(set(keys.values())) < len(keys):
        key = Counter(keys.values()).most_common(1)[0][0]
        raise UsageError(f'Two feature names normalise to "{key}". Rename one, or set normalize_names=False.')
    return keys
