"""The files that a folder or a glob covers, by one rule for a disk and an object store.

A glob covers the files that it matches, and all that is in the folders that it matches.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import reduce
from itertools import islice
from typing import NamedTuple, TypeAlias

from beam_features import files
from beam_features.files import patterns, remote, trees
from beam_features.files.local import as_folder, raise_unless_missing

_Entry: TypeAlias = tuple[str, files.FileInfo | None]
"""A name below the root, with its file if it is one."""
_Places: TypeAlias = frozenset[int]
"""How many of a glob's parts the names so far can stand for. Empty once they cannot lead to a match."""


class Coverage(NamedTuple):
    root: str
    """The folder that the path names, or the last one before its first wildcard."""
    visible: dict[str, files.FileInfo]
    """The files that are not hidden, sorted by their names below the root."""
    hidden: dict[str, int]
    """The bytes of each hidden file. A hidden folder stands for all within it: it has 0, and ends in a slash."""
    unfollowed: list[str]
    """Links that lead back to where they came from, and pipes and devices."""


def cover(path: str) -> Coverage:
    """`path` is absolute. A file or a folder of that very name comes before a glob."""
    if file := files.stat(path):
        root, name = posixpath.split(path)
        return Coverage(root, {name: file}, {}, [])
    whole = _Glob(path, ()).coverage()
    start = patterns.fixed_start(path)
    if whole.visible or whole.hidden or start == path:
        return whole
    root = posixpath.dirname(start)
    return _Glob(root, path[len(root) :].lstrip("/").split("/")).coverage()


@dataclass(frozen=True)
class _Glob:
    root: str
    parts: Sequence[str]

    def coverage(self) -> Coverage:
        found = Coverage(self.root, {}, {}, [])
        listed = self._in_store() if files.is_remote(self.root) else self._on_disk("", self._start(), ())
        for name, file in sorted(listed, key=lambda entry: entry[0]):
            if hidden := self._hidden_start(name):
                found.hidden[hidden] = file.size if file and hidden == name else 0
            elif file:
                found.visible[name] = file
            else:
                found.unfollowed.append(name)
        return found

    def _in_store(self) -> Iterator[_Entry]:
        prefix = f"{self.root}/{patterns.fixed_start('/'.join(self.parts))}"
        with files.explained("list", self.root):
            listed = remote.store_of(self.root).starting_with(prefix)
        for file in listed:
            name = file.path[len(self.root) + 1 :]
            if len(self.parts) in reduce(self._after, name.split("/"), self._start()):
                yield name, file

    def _on_disk(self, folder: str, places: _Places, entered: tuple[str, ...]) -> Iterator[_Entry]:
        """Links are followed, unless they lead back. What cannot be looked into is an error, unless it is hidden."""
        path = as_folder(files.join(self.root, folder) or "/")
        is_hidden = bool(self._hidden_start(folder))
        entered = (*entered, trees.real(path))
        for entry in _entries(path, is_hidden):
            name = posixpath.join(folder, entry.name)
            if not (reached := self._after(places, entry.name)):
                continue
            if entry.is_symlink() and not is_hidden:
                trees.refuse_broken_link(entry.path)
            is_folder = os.path.isdir(entry.path)
            if is_folder and not (entry.is_symlink() and (is_hidden or trees.leads_back(entry.path, entered))):
                # One file is enough to name a hidden folder, which may be as large as `.git` or `.snapshot`.
                yield from islice(self._on_disk(name, reached, entered), 1 if self._hidden_start(name) else None)
            elif is_folder or len(self.parts) in reached:
                yield name, files.stat(files.join(self.root, name))

    def _start(self) -> _Places:
        return self._past_stars({0})

    def _after(self, places: _Places, name: str) -> _Places:
        staying = {place for place in places if place == len(self.parts) or self.parts[place] == "**"}
        moving = {place + 1 for place in places - staying if fnmatchcase(name, self.parts[place])}
        return self._past_stars(staying | moving)

    def _past_stars(self, places: set[int]) -> _Places:
        """`**` may stand for no folder at all."""
        for place, part in enumerate(self.parts):
            if part == "**" and place in places:
                places.add(place + 1)
        return frozenset(places)

    def _hidden_start(self, name: str) -> str:
        """The way to the first hidden name that the glob does not spell out, as `_*` does."""
        names = name.split("/")
        if not any(map(trees.is_hidden, names)):
            return ""
        places = self._start()
        for depth, one in enumerate(names, 1):
            parts = (self.parts[place] for place in places if place < len(self.parts))
            if trees.is_hidden(one) and not any(trees.is_hidden(part) and fnmatchcase(one, part) for part in parts):
                return "/".join(names[:depth]) + ("/" if depth < len(names) else "")
            places = self._after(places, one)
        return ""


def _entries(folder: str, is_hidden: bool) -> list[os.DirEntry[str]]:
    with files.explained("list", folder):
        try:
            return list(os.scandir(folder))
        except OSError as error:
            if not is_hidden:
                raise_unless_missing(error)
            return []
