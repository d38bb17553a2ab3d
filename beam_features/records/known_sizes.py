"""How long the records of one of our shards may be. Every reader asks, since any may be given a shard alone."""

import json
import posixpath

from beam_features import files
from beam_features.errors import StorageError

MANIFEST = "_manifest.json"


def largest_record_in(path: str) -> int:
    """The largest record's size by the manifest beside the file, or 0 if no manifest lists the file and gives one."""
    folder, name = posixpath.split(files.absolute(path))
    try:
        manifest = json.loads(files.read_bytes(files.join(folder, MANIFEST)))
        is_listed = any(shard["name"] == name for shard in manifest["shards"])
        return int(manifest["largest_record"]) if is_listed else 0
    except (StorageError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return 0
