"""The three moves from which the fit and the writer are made, so that each is written once for Beam and for memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

Key: TypeAlias = tuple[str, int]
Item: TypeAlias = tuple[Key, Any]
Items = TypeVar("Items")
"""A runner's collection of items. One that a step is given as `known` holds one item, whose value the step gets."""

ONLY: Key = ("", 0)


class Accumulator(Protocol):
    """Takes in some of the input's parts, and gives items whenever it likes."""

    def add(self, part: Any) -> Iterable[Item]: ...

    def close(self) -> Iterable[Item]: ...


class Runner(Protocol[Items]):
    is_distributed: bool

    def fold(self, label: str, start: Callable[[Any], Accumulator], known: Items | None) -> Items:
        """One pass over the input. Each worker's share goes to a `start(known)` of its own."""

    def by_key(
        self,
        label: str,
        items: Items,
        function: Callable[[Key, Iterable[Any], Any], Iterable[Item]],
        known: Items | None = None,
        *,
        large: bool = False,
    ) -> Items:
        """Call `function(key, values, known)` for each key, on any worker.

        If it may give `large` values, the next step gets them one at a time.
        """

    def gather(
        self,
        label: str,
        items: Items,
        function: Callable[[Iterable[Item], Any], Iterable[Item]],
        known: Items | None = None,
    ) -> Items:
        """Call `function(items, known)` once, even if there are no items."""


class InMemory:
    """The runner for one process. Its collections are lists."""

    is_distributed = False

    def __init__(self, parts: Sequence[object] = ()) -> None:
        self._parts = parts

    def fold(self, label: str, start: Callable[[Any], Accumulator], known: list[Item] | None) -> list[Item]:
        accumulator = start(only_value(known))
        return [*(item for part in self._parts for item in accumulator.add(part)), *accumulator.close()]

    def by_key(
        self,
        label: str,
        items: list[Item],
        function: Callable[[Key, Iterable[Any], Any], Iterable[Item]],
        known: list[Item] | None = None,
        *,
        large: bool = False,
    ) -> list[Item]:
        groups = defaultdict(list)
        for key, value in items:
            groups[key].append(value)
        return [item for key, values in groups.items() for item in function(key, values, only_value(known))]

    def gather(
        self,
        label: str,
        items: list[Item],
        function: Callable[[Iterable[Item], Any], Iterable[Item]],
        known: list[Item] | None = None,
    ) -> list[Item]:
        return list(function(items, only_value(known)))


def only_value(items: list[Item] | None) -> Any:
    return None if items is None else items[0][1]
