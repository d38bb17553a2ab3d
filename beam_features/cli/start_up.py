"""Loading modules quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import click

OWNS_PROCESS = "owns the process"
"""The context's object when the process ends with the command, which may then change it for good."""
_YOUNG_SEARCHES_PER_FULL = 100


@contextmanager
def loading_modules(context: click.Context) -> Iterator[None]:
    """Modules live as long as the process. Searching them for garbage would add a sixth to a small job."""
    gc.disable()
    try:
        yield
        if context.obj == OWNS_PROCESS:
            gc.freeze()
            # So do a plan's objects. With thousands of columns, searching all objects as often takes a fifth of a job.
            gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_SEARCHES_PER_FULL)
    finally:
        gc.enable()
