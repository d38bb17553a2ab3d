"""Starting quickly: what the command may do because the process is its own."""

import ctypes
import gc
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points

import click

OWNS_PROCESS = "owns the process"
"""The context's object when the process ends with the command, which may then change it for good."""
NOT_FOR_LOCAL_JOBS = (
    "apache_beam.io.aws.s3filesystem",
    "apache_beam.io.azure.blobstoragefilesystem",
    "apache_beam.io.gcp.bigquery",
    "apache_beam.io.gcp.gcsfilesystem",
    "apache_beam.io.hadoopfilesystem",
    "apitools",
    "google.cloud.dataflow",
    "google.cloud.pubsub",
    "IPython",
    "pandas",
    "pymongo",
)
"""Beam imports these if it can. Where they are installed, they more than double the time of a small job."""
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8
_YOUNG_SEARCHES_PER_FULL = 100


class _Refusal:
    """An import hook by which some modules seem not to be installed."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._names:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


@cache
def _may_run_users_code() -> bool:
    """The group is that of `transformers/offered.py`, which is slow to import."""
    return bool(entry_points(group="beam_features.transformers"))


@contextmanager
def without_modules(context: click.Context, names: Collection[str]) -> Iterator[None]:
    """Hides optional modules that libraries would load for nothing. They can still be imported afterwards."""
    refusal = _Refusal(names if context.obj == OWNS_PROCESS and not _may_run_users_code() else ())
    sys.meta_path.insert(0, refusal)
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)


@contextmanager
def loading_modules(context: click.Context) -> Iterator[None]:
    """Modules live as long as the process. Searching them for garbage would add a sixth to a small job."""
    gc.disable()
    try:
        with without_modules(context, ["pandas"]):  # pyarrow looks for it once, as it makes its first array.
            yield
        if context.obj == OWNS_PROCESS:
            gc.freeze()
            # So do a plan's objects. With thousands of columns, searching all objects as often takes a fifth of a job.
            gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_SEARCHES_PER_FULL)
    finally:
        gc.enable()


def keep_freed_memory(context: click.Context) -> None:
    """glibc would hand each batch's memory back to the system, and the next batch would fault it in page by page."""
    if context.obj == OWNS_PROCESS and sys.platform == "linux":
        if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
            set_option(_MMAP_THRESHOLD, 32 << 20)
            set_option(_TRIM_THRESHOLD, 64 << 20)
            set_option(_ARENA_MAX, 1)  # Otherwise what one thread has freed is of no use to the next stage's threads.
