"""What fsspec does alike for each store: uploads and copies of any size, in parts where they are large."""

from typing import Any

from beam_features.files.remote.object_store import ObjectStore

UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}
"""Other jobs change the store, and a file system that is shared with the user's own code would have its settings."""


class FsspecStore(ObjectStore):
    """Calls only methods for one file. fsspec's others take a path for a glob."""

    system: Any

    def upload(self, local_path: str, path: str) -> None:
        self.system.put_file(local_path, path)

    def copy(self, source: str, target: str) -> None:
        self.system.cp_file(source, target)

    def remove(self, path: str) -> None:
        self.system.rm_file(path)
