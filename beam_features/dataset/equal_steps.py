"""Every rank must take the same number of steps, or the others wait for it in their next all-reduce."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat

from beam_features.dataset.repeat import RepeatStep
from beam_features.dataset.sources import IterableSource
from beam_features.dataset.step import DatasetStep, Run, chain_of
from beam_features.errors import BeamFeaturesWarning


def batch_count(source: DatasetStep, run: Run, size: int, drop_remainder: bool) -> int | None:
    """The number of batches, if that is known without reading."""
    rows = source.length(run)
    if rows is None:
        return None
    of_ranks = [source.length(other) or 0 for other in runs_in_step(source, run)] or [rows]
    return min(of_ranks) // size if drop_remainder else min(_batches_for(max(of_ranks), size), rows)


def batch_sizes(source: DatasetStep, run: Run, size: int, drop_remainder: bool) -> Iterator[int]:
    """The sizes to cut. A rank that would be short of batches spreads its last rows over more of them."""
    of_ranks = [_counted(source, other) for other in runs_in_step(source, run)]
    if not (run.rank and of_ranks):
        return repeat(size)
    if drop_remainder:
        return repeat(size, min(of_ranks) // size)
    rows = of_ranks[run.rank.part]
    batches = min(_batches_for(max(of_ranks), size), rows)
    lacking = batches - _batches_for(rows, size)
    short = min(batches, 2 * lacking + 1) if lacking else 0
    left = rows - (batches - short) * size
    shorter = ((left + number) // short for number in reversed(range(short)))
    # More sizes follow, so that no row is lost where a filter keeps others than it did when they were counted.
    return chain(repeat(size, batches - short), shorter, repeat(size))


def runs_in_step(source: DatasetStep, run: Run) -> list[Run]:
    """This run on every rank. There are none where nothing needs to be evened out, or nothing can be counted."""
    if not (run.rank and run.is_divided_among_ranks) or run.endless or not _can_be_counted(source):
        return []
    return [run.on_rank(rank) for rank in range(run.rank.parts)]


def warn_of_unequal_steps(step: DatasetStep, run: Run) -> None:
    """If any two ranks differ, then some rank differs from the next."""
    if run.rank and run.is_divided_among_ranks:
        own = step.length(run)
        other = step.length(run.on_rank((run.rank.part + 1) % run.rank.parts))
        if own != other:
            warnings.warn(
                f"The {run.rank.parts} ranks get different numbers of elements, so training may hang at the end of an "
                "epoch. End the chain with batch(n) for an n above 1, and give the loader batch_size=None. "
                "Or use global_batches.",
                BeamFeaturesWarning,
                stacklevel=1,
            )


def _batches_for(rows: int, size: int) -> int:
    return (rows + size - 1) // size


def _counted(source: DatasetStep, run: Run) -> int:
    length = source.length(replace(run, may_read=True))
    if length is not None:
        return length
    return sum(map(len, source.arrays(run))) if source.has_arrays else sum(1 for _ in source.elements(run))


def _can_be_counted(source: DatasetStep) -> bool:
    """An iterable without a length may have no end, or no second pass."""
    return not any(
        (isinstance(step, RepeatStep) and step.count is None)
        or (isinstance(step, IterableSource) and step.length(Run()) is None)
        for step in chain_of(source)
    )
