"""Builds the C kernel: one small extension per job. Without a compiler the pure-Python twin serves."""

import sysconfig
from pathlib import Path

from setuptools import Extension, setup

SOURCES = Path("beam_features/_kernel/c")
# Microsoft's compiler knows `restrict` only in C11. A fused multiply-add would round differently on arm64.
FLAGS = ["/std:c11"] if sysconfig.get_platform().startswith("win") else ["-O3", "-ffp-contract=off"]

setup(
    ext_modules=[
        Extension(
            f"beam_features._kernel.c.{source.stem}",
            sources=[source.as_posix()],
            depends=[header.as_posix() for header in SOURCES.glob("*.h")],
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=FLAGS,
            py_limited_api=True,
            optional=True,
        )
        for source in sorted(SOURCES.glob("*.c"))
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
