"""Folders as a reader must see them: with all that their links lead to, so that nothing is passed over."""

import glob
import os
from collections.abc import Iterable
from itertools import accumulate
from pathlib import PurePath

from beam_features import files
from beam_features.errors import StorageError
from beam_features.files import partitions, patterns


def real(path: str) -> str:
    """The same for all the ways that links give to one file or folder."""
    return path if files.is_remote(path) else files.with_slashes(os.path.realpath(path))


def is_hidden(name: str) -> bool:
    """Hadoop's rule, with its copies under way, its markers of folders in S3, and Excel's locks."""
    is_marker = name.startswith("_") and not partitions.is_partition(name)
    return is_marker or name.startswith((".", "~$")) or name.endswith(("._COPYING_", "_$folder$"))


def best_ways(paths: Iterable[str]) -> set[str]:
    """One path for each place. That without a link wins, since shared sidecars lie beside it."""
    places = {path: real(path) for path in paths}
    ranked = sorted(places, key=lambda path: (places[path] != path, len(path), path), reverse=True)
    return set({places[path]: path for path in ranked}.values())


def leads_back(link: str, entered: Iterable[str]) -> bool:
    """Whether following it would come to one of these real folders again."""
    return any(PurePath(place).is_relative_to(real(link)) for place in entered)


def folders_matching(pattern: str) -> list[str]:
    """The folders that a glob matches, sorted. A broken link among its matches is an error."""
    if files.is_remote(pattern):
        below = files.match(pattern if pattern.endswith("/**") else files.join(pattern, "**"))
        parents = {parent for file in below for parent in accumulate(file.path.split("/")[:-1], "{}/{}".format)}
        return sorted(parent for parent in parents if patterns.matches(parent, pattern))
    with files.explained("list", pattern):
        matched = glob.glob(pattern, recursive=True)
    for path in matched:
        refuse_broken_link(path)
    return sorted({files.with_slashes(path).rstrip("/") for path in matched if os.path.isdir(path)})


def walk(folder: str) -> dict[str, files.FileInfo]:
    """As `files.walk`, but also through links to folders. A broken link is an error."""
    return dict(sorted(_walk(folder, ()).items()))


def _walk(folder: str, entered: tuple[str, ...]) -> dict[str, files.FileInfo]:
    listing = files.walk(folder)
    if files.is_remote(folder):
        return listing
    for parent, folders, others in os.walk(folder):
        folders[:] = [name for name in folders if not is_hidden(name)]
        for name in others:
            refuse_broken_link(os.path.join(parent, name))
        for link in filter(os.path.islink, (os.path.join(parent, name) for name in folders)):
            way = (*entered, real(parent))
            if not leads_back(link, way):
                prefix = files.with_slashes(os.path.relpath(link, folder))
                listing |= {f"{prefix}/{name}": file for name, file in _walk(link, way).items()}
    return listing


def refuse_broken_link(path: str) -> None:
    if not is_hidden(os.path.basename(path)) and os.path.islink(path) and not os.path.exists(path):
        raise StorageError(f"{path} is a link to {os.readlink(path)}, which is not there. Mend the link, or delete it.")
