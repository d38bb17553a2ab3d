"""Finding out whether a store really keeps to the condition of a write. Some accept it and write in any case."""

from beam_features import files
from beam_features.errors import StorageError
from beam_features.storage.staging import Staging


def require_conditions(root: str) -> None:
    if files.is_remote(root) and not keeps_conditions(root):
        raise StorageError(
            f"{root} is on a store without conditional writes, where an overwrite could lose both the old data set "
            "and the new. Write to a new folder, or delete this one first.",
            option="if_exists",
        )


def keeps_conditions(root: str) -> bool:
    staging = Staging(root).for_stream()  # No rival deletes such a file, but `clean` does.
    path = staging.write(b"first").path
    try:
        first = files.read_current(path)
        return (
            not files.swap(path, None, b"as if absent")
            and files.swap(path, first, b"second")
            and not files.swap(path, first, b"as if unchanged")
        )
    finally:
        files.delete([path])
