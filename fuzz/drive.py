"""Runs one target under atheris. A target module has `check(data)`, which must not raise, and `seeds()`."""

import importlib
import sys
import warnings
from pathlib import Path

import atheris

_, name, corpus, *flags = sys.argv
warnings.simplefilter("ignore")
# The twins are the oracle. Left uninstrumented they run faster, and the kernel's own coverage leads the search.
with atheris.instrument_imports(include=["beam_features"], exclude=["beam_features._kernel.twin"]):
    target = importlib.import_module(f"fuzz_{name}")
    seeds = list(target.seeds())
    for seed in seeds:
        target.check(seed)  # Loads, and so instruments, what the package imports on first use.

for number, seed in enumerate(seeds):
    Path(corpus, f"seed-{number}").write_bytes(seed)
atheris.Setup([sys.argv[0], corpus, *flags], target.check)
atheris.Fuzz()
