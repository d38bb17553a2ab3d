"""Folders that are named `key=value`, as Hive, Spark, Arrow and DuckDB write a partitioned table."""

import re
from typing import TypeAlias
from urllib.parse import unquote

FolderValues: TypeAlias = tuple[tuple[str, str | None], ...]
"""Each key with its value, from the outermost folder inwards."""

_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_partition(name: str) -> bool:
    return re.match(r"[^=.][^=]*=", name) is not None


def values_of(path: str, root: str) -> FolderValues:
    """The values of a file's folders below `root`, and of the unbroken run of such folders that `root` ends in.

    So a partition has the same columns alone as in its table, and a `run=3` further up gives none.
    """
    folders = path.split("/")[:-1]
    start = root.rstrip("/").count("/") + 1
    while start and is_partition(folders[start - 1]):
        start -= 1
    pairs = (name.split("=", 1) for name in folders[start:] if is_partition(name))
    values = {_unescaped(key): None if value in ("", _NULL) else _unescaped(value) for key, value in pairs}
    return tuple(values.items())


def _unescaped(text: str) -> str:
    """Hive escapes only ASCII, and Arrow each byte of UTF-8. Bytes that are no UTF-8 stay escaped."""
    try:
        return unquote(text.encode().decode(), errors="strict")
    except UnicodeError:
        return text.encode(errors="backslashreplace").decode()
