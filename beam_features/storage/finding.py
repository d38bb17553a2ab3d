"""Works out which data sets and files a path covers. What it cannot give whole, and only once, it refuses."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from beam_features import files
from beam_features.errors import StorageError
from beam_features.files import partitions, patterns, trees
from beam_features.files.notes import NOTE_EXTENSIONS, is_note
from beam_features.records.record_file import starts_with_a_record
from beam_features.storage import names
from beam_features.storage.claim import StoredClaim
from beam_features.storage.manifest import Manifest, unfinished_error
from beam_features.storage.verification import StoredDataSet

Listing: TypeAlias = Mapping[str, files.FileInfo]

_NUMBERED = re.compile(r"(?P<start>.*-)(?P<number>\d{5})-of-(?P<count>\d{5})(?P<end>(?:\.[^/]*)?)")
_RECORD_SUFFIX = re.compile(r"\.(tfrecords?|rec)\b")
_BESIDE_RECORDS = NOTE_EXTENSIONS | {"txt"}
"""TensorFlow Datasets keeps its features in JSON files, and its labels in text files."""


@dataclass
class Covered:
    """What a path covers."""

    data_sets: list[StoredDataSet] = field(default_factory=list)
    shards: list[files.FileInfo] = field(default_factory=list)
    """All shards of those data sets, unless a glob leaves some out."""
    loose: list[files.FileInfo] = field(default_factory=list)
    """Files that no manifest lists."""
    unfinished: list[str] = field(default_factory=list)
    """Windows that a stream has begun to commit. Their rows do not count yet."""

    def add(self, stored: StoredDataSet, listing: Listing, pattern: str = "*") -> None:
        self.data_sets.append(stored)
        self.shards += [
            listing[shard.name] for shard in stored.manifest.shards if patterns.matches(shard.name, pattern)
        ]


def find(path: str) -> Covered:
    """`path` is absolute."""
    if file := files.stat(path):
        return _of_file(file)
    covered = Covered()
    if listing := trees.walk(path):
        _add_folder(covered, path, listing, ())
    else:
        _add_glob(covered, path)
    covered = _each_once(covered)
    if covered.data_sets:
        _refuse_unlisted_records(path, covered)
        covered.loose = []
    elif covered.unfinished:
        raise unfinished_error(covered.unfinished[0])
    elif listing and not covered.loose:
        raise StorageError(
            f"{path} holds no record files and no complete data set. The job that writes it has not finished."
        )
    return covered


def subfolders(folder: str, listing: Listing) -> dict[str, dict[str, files.FileInfo]]:
    """The listing of each, by its path. Hidden ones are left out."""
    below: dict[str, dict[str, files.FileInfo]] = {}
    for name, file in listing.items():
        child, _, rest = name.partition("/")
        if rest and not trees.is_hidden(child):
            below.setdefault(files.join(folder, child), {})[rest] = file
    return dict(sorted(below.items()))


def holds_data_sets(listing: Listing) -> bool:
    """Whether the listing has a data set, whole or not, at any depth."""
    return any(name in names.MARKS or names.is_shard_name(name) for name in map(posixpath.basename, listing))


def refuse_unfinished(folder: str, listing: Listing) -> None:
    if _is_unfinished(listing):
        raise unfinished_error(folder)


def _is_unfinished(listing: Listing) -> bool:
    return names.MANIFEST not in listing and (names.JOURNAL in listing or names.INDEX in listing)


def _of_file(file: files.FileInfo) -> Covered:
    """A shard is checked on its own, so that it can still be read when others are lost."""
    folder, name = posixpath.split(file.path)
    if names.is_shard_name(name) and files.stat(files.join(folder, names.MANIFEST)):
        stored = StoredDataSet(folder, Manifest.read(folder))
        stored.check_size(name, file.size)
        return Covered([stored], [file])
    return Covered(loose=[file])


def _add_folder(covered: Covered, folder: str, listing: Listing, matched: Sequence[str]) -> None:
    """The folders in `matched` are added in their own turn."""
    below = {child: inside for child, inside in subfolders(folder, listing).items() if child not in matched}
    if names.MANIFEST in listing:
        covered.add(StoredDataSet.open(folder, listing), listing)
        _refuse_hidden_windows(folder, below)
        return
    refuse_unfinished(folder, listing)
    if _is_stream(below):
        for window, inside in below.items():
            _add_window(covered, window, inside)
        return
    for child, inside in below.items():
        refuse_unfinished(child, inside)
    own = [file for name, file in listing.items() if "/" not in name]
    if nested := _data_set_folders(below):
        if any(_holds_records(file) for file in own if not trees.is_hidden(posixpath.basename(file.path))):
            raise StorageError(
                f"{folder} holds both record files and data sets in folders of their own, such as {nested[0]}. "
                "Give a glob that matches only the files or only the folders, or keep a job's output elsewhere."
            )
        more = f", and {len(nested) - 5:,} more" if len(nested) > 5 else ""
        raise StorageError(
            f"{folder} holds data sets in folders of their own. Open one of them: {', '.join(nested[:5])}{more}. "
            "Or give a glob that matches those folders."
        )
    of_table = [child for child in below if partitions.is_partition(posixpath.basename(child))]
    _refuse_records_below(folder, {child: inside for child, inside in below.items() if child not in of_table})
    for child in of_table:
        _add_folder(covered, child, below[child], matched)
    _add_loose(covered, own, "*")


def _data_set_folders(below: Mapping[str, Listing]) -> list[str]:
    marks = (file for inside in below.values() for name, file in inside.items() if _is_visible_mark(name))
    return sorted({posixpath.dirname(file.path) for file in marks})


def _is_visible_mark(name: str) -> bool:
    *folders, last = name.split("/")
    return last in names.MARKS and not any(map(trees.is_hidden, folders))


def _is_stream(below: Mapping[str, Listing]) -> bool:
    """Whether the data sets in these folders are the windows of one split, with none lying deeper."""
    if not below.keys() >= set(_data_set_folders(below)):
        return False
    manifests = [Manifest.read(child) for child, inside in below.items() if names.MANIFEST in inside]
    if not manifests:
        return any(map(names.pane_mark, below))
    return all(one.window is not None for one in manifests) and len({one.split for one in manifests}) == 1


def _add_window(covered: Covered, window: str, listing: Listing, pattern: str = "*") -> None:
    if names.MANIFEST in listing:
        covered.add(StoredDataSet.open(window, listing), listing, pattern)
    elif _is_unfinished(listing) or any(map(names.is_shard_name, listing)):
        if not awaits_first_commit(window, listing):
            raise unfinished_error(window)
        covered.unfinished.append(window)


def awaits_first_commit(window: str, listing: Listing) -> bool:
    """Whether a window without a manifest is being committed, and is not one that was whole once.

    The manifest is looked for last: it may arrive at any moment.
    """
    if names.CLAIM in listing:  # Only a conversion claims a window.
        return False
    if names.JOURNAL in listing:  # Streams of format version 1 committed with a journal.
        return True
    if mark := names.pane_mark(window):
        parent = posixpath.dirname(window)
        for root in parent, posixpath.dirname(parent):  # In a stream with splits it is the latter.
            if any(posixpath.basename(name).startswith(mark) for name in files.walk(files.join(root, names.STAGING))):
                return True
    return files.stat(files.join(window, names.MANIFEST)) is not None


def _refuse_hidden_windows(folder: str, below: Mapping[str, Listing]) -> None:
    if window := next(filter(names.pane_mark, _data_set_folders(below)), None):
        raise StorageError(
            f"{folder} holds both a data set and the windows of a stream, such as {window}. "
            f"Open {folder}/part-* for the one, or {posixpath.dirname(window)}/*_pane-* for the others."
        )


def _refuse_records_below(folder: str, below: Mapping[str, Listing]) -> None:
    for child, inside in below.items():
        for name, file in inside.items():
            if not any(map(trees.is_hidden, name.split("/"))) and _holds_records(file):
                raise StorageError(
                    f"{folder} has record files in its folders. Open one, such as {child}, or {folder}/**."
                )


def _add_glob(covered: Covered, pattern: str) -> None:
    matched = [folder for folder in trees.folders_matching(pattern) if names.STAGING not in _wild(folder, pattern)]
    if pattern.endswith("/**"):  # It matches every file in those folders too.
        matched = []
    listings = {folder: trees.walk(folder) for folder in matched}
    for folder, listing in listings.items():
        if names.pane_mark(folder):
            _add_window(covered, folder, listing)
        elif not _is_aside(folder, pattern) or not listing.keys().isdisjoint(names.MARKS):
            _add_folder(covered, folder, listing, matched)

    by_folder: dict[str, list[files.FileInfo]] = defaultdict(list)
    for file in files.match(pattern):
        by_folder[posixpath.dirname(file.path)].append(file)
    parents, last = (pattern, "*") if pattern.endswith("/**") else posixpath.split(pattern)
    # A data set that has lost its only shard is found by its manifest alone.
    marks = (file for name in (names.MANIFEST, names.JOURNAL) for file in files.match(files.join(parents, name)))
    marked = {posixpath.dirname(file.path) for file in marks}
    indexed = {posixpath.dirname(file.path) for file in files.match(files.join(parents, names.INDEX))}
    marked |= set(filter(_is_being_committed, indexed - marked))
    for folder in sorted(marked | by_folder.keys()):
        if names.STAGING in _wild(folder, pattern):
            continue
        found = by_folder[folder]
        has_shards = any(names.is_shard_name(posixpath.basename(file.path)) for file in found)
        if names.pane_mark(folder) and has_shards:
            _add_window(covered, folder, files.walk(folder), last)
        elif folder in marked and (has_shards or _may_have_lost_shards(folder, last, matched)):
            listing = files.walk(folder)
            if names.pane_mark(folder):
                _add_window(covered, folder, listing, last)
            else:
                refuse_unfinished(folder, listing)
                covered.add(StoredDataSet.open(folder, listing), listing, last)
        elif not _is_aside(folder, pattern):
            _add_loose(covered, found, last)


def _is_being_committed(folder: str) -> bool:
    """Whether a claim explains why the folder has no manifest. If it was lost, a glob may read the shards."""
    for root, name in (folder, ""), posixpath.split(folder):
        if (stored := StoredClaim.find(root)) and name in stored.claim.folders:
            return True
    return False


def _may_have_lost_shards(folder: str, pattern: str, matched: Sequence[str]) -> bool:
    """Whether a glob that matches no shard in this folder, which is marked as a data set, should have."""
    try:
        manifest = Manifest.find(folder)
        if manifest is None:
            return folder not in map(posixpath.dirname, matched)  # Splits that are matched answer for themselves.
        return any(patterns.matches(shard.name, pattern) for shard in manifest.shards)
    except StorageError as error:
        if isinstance(error.__cause__, OSError):
            raise
        return False  # Another tool's manifest.


def _wild(folder: str, pattern: str) -> list[str]:
    """The names on the way to a folder that only a wildcard asks for."""
    depth = patterns.fixed_start(pattern).count("/")
    return [name for name in folder.split("/")[depth:] if name not in pattern.split("/")]


def _is_aside(folder: str, pattern: str) -> bool:
    """Whether this is a folder in which tools keep what is not data, such as `_temporary`."""
    is_ours = not {names.STAGING, names.BAD_ROWS}.isdisjoint(folder.split("/"))
    return is_ours or any(map(trees.is_hidden, _wild(folder, pattern)))


def _add_loose(covered: Covered, found: Iterable[files.FileInfo], pattern: str) -> None:
    """The files lie in one folder, and `pattern` matched their names."""
    visible = [file for file in found if not trees.is_hidden(posixpath.basename(file.path))]
    loose = [file for file in visible if not is_note(file.path, _BESIDE_RECORDS) or _holds_records(file)]
    _check_numbering([file.path for file in loose], pattern)
    covered.loose += loose


def _check_numbering(paths: Sequence[str], pattern: str) -> None:
    """Beam, Scio and TensorFlow Datasets put the number of shards in each one's name."""
    runs: dict[tuple[str, str], dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for found in filter(None, map(_NUMBERED.fullmatch, paths)):
        runs[found["start"], found["end"]][found["count"]].add(int(found["number"]))
    for (start, end), by_count in runs.items():
        count, *others = sorted(by_count)
        if others:
            raise StorageError(
                f"{start}*-of-{count}{end} and {start}*-of-{others[0]}{end} are the shards of two runs. "
                "Delete the older, or open one of these two globs."
            )
        numbers = by_count[count]
        first = 1 if int(count) in numbers else 0  # Some tools count from 1.
        for number in sorted(set(range(first, first + int(count))) - numbers):
            missing = f"{start}{number:05d}-of-{count}{end}"
            if patterns.matches(posixpath.basename(missing), pattern):
                raise StorageError(f"{missing} is missing. Restore it, or open a glob that leaves it out.")


def _each_once(covered: Covered) -> Covered:
    """Each data set and file once, by path. Links and overlapping matches can lead to one place in several ways."""
    folders = trees.best_ways(stored.folder for stored in covered.data_sets)
    data_sets = {stored.folder: stored for stored in covered.data_sets if stored.folder in folders}
    by_place = {
        (trees.real(posixpath.dirname(file.path)), posixpath.basename(file.path)): file for file in covered.shards
    }
    shards = []
    for folder, stored in sorted(data_sets.items()):
        place = trees.real(folder)
        for shard in stored.manifest.shards:
            if file := by_place.get((place, shard.name)):
                shards.append(file._replace(path=files.join(folder, shard.name)))
    listed = {trees.real(file.path) for file in shards} if covered.loose else set()
    paths = trees.best_ways(file.path for file in covered.loose if trees.real(file.path) not in listed)
    loose = sorted({file.path: file for file in covered.loose if file.path in paths}.values())
    return Covered([data_sets[folder] for folder in sorted(data_sets)], shards, loose, covered.unfinished)


def _refuse_unlisted_records(path: str, covered: Covered) -> None:
    """Records that no manifest lists may be further rows, or a copy. Notes and markers are neither."""
    if file := next(filter(_holds_records, covered.loose), None):
        raise StorageError(
            f"{path} matches both data sets, such as {covered.data_sets[0].folder}, and {file.path}, "
            "which no manifest lists. Move that away, or give a glob that leaves it out."
        )


def _holds_records(file: files.FileInfo) -> bool:
    name = posixpath.basename(file.path)
    if name.endswith(".idx"):
        return False
    is_named_so = bool(names.is_shard_name(name) or _RECORD_SUFFIX.search(name))
    return (is_named_so and not is_note(name, _BESIDE_RECORDS)) or starts_with_a_record(file.path)
