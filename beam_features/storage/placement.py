"""Where a data set may lie. A folder with a manifest opens as that data set alone, and so hides any other below it.

Readers pass over a folder whose name starts with `_` or `.`, so nothing in such a folder counts.
"""

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from beam_features import files
from beam_features.errors import StorageError
from beam_features.files import trees
from beam_features.storage import names
from beam_features.storage.journal import Journal
from beam_features.storage.manifest import Index, Manifest

_PASSED_OVER = ("_", ".")


def canonical(path: str) -> str:
    """One spelling for all the absolute paths that lead to a folder."""
    if not files.is_remote(path):
        return files.with_slashes(os.path.normcase(os.path.realpath(path)))
    scheme, _, rest = path.partition("://")
    return f"{scheme}://{posixpath.normpath(rest)}"


def enclosing(path: str) -> Iterator[str]:
    """The folders that hold this path in plain sight, the nearest first."""
    path = canonical(path)
    while True:
        parent, name = os.path.split(path)
        if not name or name.startswith(_PASSED_OVER) or (files.is_remote(path) and not files.is_remote(parent)):
            return
        yield parent
        path = parent


def refuse_enclosed(path: str, *, is_window: bool = False) -> None:
    """Refuse a path inside a data set, or among a stream's windows unless it is to be one of them."""
    for depth, folder in enumerate(enclosing(path)):
        if _is_data_set(folder):
            raise _refusal(f"{path} lies inside the data set {folder}, which would hide it. Choose a path outside it.")
        # Some stores list all that is below a folder, so only the nearest is listed.
        is_listed = depth == 0 or not files.is_remote(path)
        if is_listed and not (is_window and depth == 0) and _is_stream(folder):
            raise _refusal(f"{path} would lie among the windows of the stream {folder}. Choose a path outside it.")


def refuse_hiding(root: str, listing: Iterable[str], targets: Sequence[str], replaced: Collection[str]) -> None:
    """Refuse to write the `targets` over any data set below them, but for the splits that the commit has `replaced`."""
    for name in _marked_folders(listing):
        if name in replaced:
            continue
        if names.pane_mark(name) and (name.count("/") <= 1 or _is_below(name, targets)):
            raise _refusal(
                f"{root} holds a stream, whose windows a data set there would hide. Choose another path. "
                "To convert each window in place, give that folder as both source and target."
            )
        if _is_below(name, targets) and _is_data_set(files.join(root, name)):
            raise _refusal(
                f"{root} holds the data set {name}, which a data set around it would hide. "
                "Choose a folder of its own, or move that one away."
            )


def refuse_replacing_a_part(root: str, found: Manifest | None, coming: Manifest | None) -> None:
    """A window or a split is replaced only by a copy of one. Another job's split may share rows with the others."""
    if names.pane_mark(root) and found and found.window and not (coming and coming.window):
        raise _refusal(f"{root} is a window of the stream {posixpath.dirname(root)}. Choose a path outside it.")
    name = posixpath.basename(trees.real(root))
    if found and found.split == name and not (coming and coming.split == found.split):
        raise _refusal(
            f"{root} is one split of the data set {os.path.dirname(canonical(root))}, and its splits are written "
            "together. Save all of them to that folder, or choose another path."
        )


def check_stream(root: str, splits: Sequence[str]) -> None:
    """A stream's folder opens only while it holds nothing but windows, which are all split or all not."""
    refuse_enclosed(root)
    marked = _marked_folders(files.walk(root))
    if splits:  # Each split is opened by its own path, so other folders beside them do no harm.
        marked = [name for name in marked if name.split("/")[0] in ("", *splits) or names.pane_mark(name.split("/")[0])]
    for name in marked:
        if not names.pane_mark(name) and _is_data_set(files.join(root, name)):
            raise _refusal(
                f"{files.join(root, name)} holds a batch job's data set, so a stream in {root} could not be opened. "
                "Give the stream a folder of its own."
            )
    # One window tells of all those beside it.
    for name in {posixpath.dirname(name): name for name in marked if names.pane_mark(name)}.values():
        found = _readable_manifest(files.join(root, name))
        is_split = bool(found and found.split)
        if name.count("/") != int(bool(splits)) or (found and is_split != bool(splits)):
            raise _refusal(
                f"{root} holds a stream that is split in another way, and its windows would not open with the new "
                "ones. Give this stream a folder of its own."
            )


def _marked_folders(listing: Iterable[str]) -> list[str]:
    """The folders that may be data sets, whole or not."""
    folders = {posixpath.dirname(name) for name in listing if posixpath.basename(name) in names.MARKS}
    return sorted(name for name in folders if not any(part.startswith(_PASSED_OVER) for part in name.split("/")))


def _is_below(name: str, targets: Sequence[str]) -> bool:
    return any(not target or name.startswith(f"{target}/") for target in targets)


def _is_data_set(folder: str) -> bool:
    """Whether the folder holds a data set, whole or not."""
    with suppress(StorageError):
        has_index = files.stat(files.join(folder, names.INDEX))
        return bool(_readable_manifest(folder) or (has_index and Index.read(folder)) or Journal.find(folder))
    return False


def _readable_manifest(folder: str) -> Manifest | None:
    """None too for another tool's manifest, and where the job may not look, as is usual above its output."""
    with suppress(StorageError):
        return Manifest.find(folder)
    return None


def _is_stream(folder: str) -> bool:
    with suppress(StorageError):
        return any(map(names.pane_mark, files.first_children(folder)))
    return False


def _refusal(message: str) -> StorageError:
    return StorageError(message, option="path")
