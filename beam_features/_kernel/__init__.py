"""The inner loops. Each job is a C file in `c/` and a pure-Python twin of the same name in `twin/`.

`from beam_features._kernel import encode` gives the C module where it was built, else the twin.
The twin is also the C module's documentation and its types. Only `deflate` has no twin, and is None where it was
not built, since a library can do its job.
"""

import importlib
import os
import warnings
from types import ModuleType
from typing import TYPE_CHECKING, Protocol

from beam_features.errors import BeamFeaturesWarning


class _Deflate(Protocol):
    def examples(self, data: bytes | memoryview, /) -> bytes:
        """Raw deflate that ends in a full flush, of data which must be shorter than 2 GiB."""


if TYPE_CHECKING:
    from beam_features._kernel.twin import (
        cells,
        csv,
        encode,
        farm,
        hashes,
        jsonl,
        numbers,
        parse,
        records,
        sequences,
        table,
        words,
    )

    deflate: _Deflate | None

__all__ = [
    "cells",
    "csv",
    "deflate",
    "encode",
    "farm",
    "hashes",
    "jsonl",
    "numbers",
    "parse",
    "records",
    "sequences",
    "table",
    "words",
]


def _load(job: str) -> ModuleType | None:
    if os.environ.get("BEAM_FEATURES_PURE") != "1":
        try:
            return importlib.import_module(f"{__name__}.c.{job}")
        except ImportError:
            warnings.warn(
                "The C kernel of beam_features is not built, so its much slower pure-Python twin is used. "
                "Install a C compiler and the Python headers, then reinstall the package.",
                BeamFeaturesWarning,
                stacklevel=1,
            )
    return None if job == "deflate" else importlib.import_module(f"{__name__}.twin.{job}")


if not TYPE_CHECKING:

    def __getattr__(job: str) -> ModuleType | None:
        if job not in __all__:
            raise AttributeError(job)
        return globals().setdefault(job, _load(job))
