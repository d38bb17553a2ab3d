"""The targets in fuzz/, on their seeds alone."""

import importlib
import sys

import pytest

from beam_features import _kernel
from tests.conftest import ROOT


@pytest.mark.filterwarnings("ignore:Skipped damage")
def test_each_c_file_has_a_target_that_passes_on_its_seeds():
    called = set()

    def note(frame, event, function):
        if event == "c_call":
            called.add(function.__module__)

    for file in sorted(ROOT.glob("fuzz/fuzz_*.py")):
        target = importlib.import_module(f"fuzz.{file.stem}")
        sys.setprofile(note)
        try:
            for seed in target.seeds():
                target.check(seed)
        finally:
            sys.setprofile(None)
    modules = {f"{_kernel.__name__}.c.{file.stem}" for file in ROOT.glob("beam_features/_kernel/c/*.c")}
    assert modules - called == set()


def test_only_one_header_knows_compilers():
    for file in ROOT.glob("beam_features/_kernel/c/*.[ch]"):
        for mark in "__builtin_", "__attribute__", "__int128", "__asm__", "__GNUC__":
            assert mark not in file.read_text() or file.name == "platform.h", f"{file.name} has {mark}"
