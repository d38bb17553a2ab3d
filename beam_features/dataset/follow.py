"""The windows of a running stream, each once, as they are committed."""

import base64
import binascii
import hashlib
import posixpath
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress

from beam_features import files
from beam_features.errors import BeamFeaturesWarning, StorageError, UsageError
from beam_features.files import patterns, trees
from beam_features.records.record_file import starts_with_a_record
from beam_features.storage import finding, names
from beam_features.storage.manifest import unfinished_error
from beam_features.storage.opening import Opened, open_path
from beam_features.storage.same_ids import check_same_ids
from beam_features.storage.verification import StoredDataSet

_PREFIX = "1:"
"""The version of a cursor."""
_DIGEST_BYTES = 8


def windows(
    path: str, seen: set[bytes], poll_seconds: float, idle_seconds: float | None
) -> Iterator[tuple[str, Opened]]:
    """A late pane sorts before newer windows, so a cursor lists all that were given, by digests of their names."""
    previous: tuple[StoredDataSet, ...] = ()
    busy_at = time.monotonic()
    is_first_look = True
    while True:
        listing = trees.walk(path)
        committed = _committed(path, listing)
        if is_first_look and not listing:
            warnings.warn(
                f"{path} holds nothing yet. Waiting for a stream's windows.", BeamFeaturesWarning, stacklevel=2
            )
        is_first_look = False
        new = [digest for digest in committed if digest not in seen]
        if new:
            seen = seen & committed.keys()  # Windows that were moved away would only lengthen the cursor.
            if seen and not previous:
                previous = open_path(max(committed[digest] for digest in seen)).sources
        for digest in new:
            opened = open_path(committed[digest])
            check_same_ids(path, (*_still_there(previous), *opened.sources))
            previous = opened.sources
            seen.add(digest)
            yield _cursor(seen), opened
        if new:
            busy_at = time.monotonic()
            continue
        patience = poll_seconds if idle_seconds is None else busy_at + idle_seconds - time.monotonic()
        if patience <= 0:
            return
        time.sleep(min(poll_seconds, patience))


def seen_before(cursor: object) -> set[bytes]:
    if cursor is None:
        return set()
    if isinstance(cursor, str) and cursor.startswith(_PREFIX):
        with suppress(binascii.Error, ValueError):
            digests = base64.b64decode(cursor.removeprefix(_PREFIX), validate=True)
            seen = {digests[at : at + _DIGEST_BYTES] for at in range(0, len(digests), _DIGEST_BYTES)}
            if seen and len(digests) % _DIGEST_BYTES == 0:
                return seen
    raise UsageError(f"after must be a cursor that follow gave, or None, not {cursor!r:.60}.", option="after")


def _cursor(seen: Iterable[bytes]) -> str:
    return _PREFIX + base64.b64encode(b"".join(sorted(seen))).decode()


def _committed(path: str, listing: finding.Listing) -> dict[bytes, str]:
    """The folder of each whole window, in order of name, by its digest."""
    has_own_files = any("/" not in name and starts_with_a_record(file.path) for name, file in listing.items())
    is_file_or_glob = not listing and (files.stat(path) or patterns.fixed_start(path) != path)
    if names.MANIFEST in listing or has_own_files or is_file_or_glob:
        raise StorageError(f"{path} is not the folder of a stream's windows. Give that folder, or use Dataset.open.")
    committed = {}
    for folder, inside in finding.subfolders(path, listing).items():
        if not finding.holds_data_sets(inside):
            continue
        if not names.pane_mark(folder):
            raise StorageError(
                f"{folder} is not a stream's window. If it is a split of a stream, follow that folder. "
                "Otherwise read it with Dataset.open."
            )
        if names.MANIFEST in inside:
            committed[hashlib.blake2b(posixpath.basename(folder).encode(), digest_size=_DIGEST_BYTES).digest()] = folder
        elif not finding.awaits_first_commit(folder, inside):
            raise unfinished_error(folder)
    return committed


def _still_there(data_sets: Iterable[StoredDataSet]) -> list[StoredDataSet]:
    return [stored for stored in data_sets if files.stat(files.join(stored.folder, names.MANIFEST))]
