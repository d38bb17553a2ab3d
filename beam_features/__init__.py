"""Feature engineering on Apache Beam: raw rows to TFRecords and back, without TensorFlow or a JVM.

`__init__.pyi` lists the public names. Each is loaded when it is first used, so this import is
instant, and only the PTransforms load Beam.
"""

import ast
import importlib
from pathlib import Path

_HOMES = {
    alias.name: line.module
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    for alias in line.names
}
"""The module of each public name, or None for a name that is a module."""

# `import *` and `help` load every name that is listed, and must work without scikit-learn.
__all__ = sorted(_HOMES.keys() - {"sklearn"})


def __dir__() -> list[str]:
    return __all__.copy()


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_HOMES[name] or name}")
    return globals().setdefault(name, getattr(module, name) if _HOMES[name] else module)
