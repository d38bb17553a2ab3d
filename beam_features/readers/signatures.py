"""The formats that a path shows by what it holds, whatever it is called."""

from beam_features import files
from beam_features.readers.tables.folders import table_format

_FIRST_BYTES = {b"Obj\x01": "avro", b"PAR1": "parquet"}


def format_by_content(path: str) -> str | None:
    """The format of a local table or file. BigQuery's and Hive's files often have no extension."""
    if files.is_remote(path) or not files.stat(path):
        return table_format(path)
    with files.open_read(path) as file, files.explained("read", path):
        return table_format(path) or _FIRST_BYTES.get(file.read(4))
