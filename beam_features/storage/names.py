"""The names inside a data set folder. All but the shards' start with `_`, so that other readers pass them over."""

import re

from beam_features.records import known_sizes

MANIFEST = known_sizes.MANIFEST
INDEX = "_index.json"
SETTINGS = "_feature_settings.json"
FEATRAN_SETTINGS = "_featran_settings.json"
SCIO_SPEC = "_tf_record_spec.json"
SCHEMA = "_schema.pbtxt"
STATISTICS = "_statistics.pb"
INPUT_STATISTICS = "_input_statistics.pb"
SIDECARS = (INDEX, SETTINGS, FEATRAN_SETTINGS, SCIO_SPEC, SCHEMA, STATISTICS, INPUT_STATISTICS)
BAD_ROWS = "_bad_rows"
STAGING = "_staging"
CLAIM = "_claim.json"
JOURNAL = "_commit.json"
"""Left by a commit of format version 1 that was interrupted."""
MARKS = (MANIFEST, JOURNAL, INDEX)
"""The files by which the folder of a data set is known, whole or not."""


def shard_name(number: int, count: int, suffix: str) -> str:
    return f"part-{number:05d}-of-{count:05d}{suffix}"


def is_shard_name(name: str) -> bool:
    return re.fullmatch(r"part-\d+-of-\d+[^/]*", name) is not None


def pane_mark(folder: str) -> str | None:
    """The random end of the name of a stream's window, or None if the folder is not named like one."""
    found = re.search(r"_pane-\d+_([0-9a-f]{12})$", folder)
    return found[1] if found else None
