"""Chooses the steps for `batch`, `padded_batch` and `bucket_by_length`, so that records are parsed batch by batch."""

from collections.abc import Callable
from functools import partial
from typing import Any

from beam_features.dataset.batch import BatchStep
from beam_features.dataset.buckets import ALREADY_BATCHES, Buckets, BucketStep, StoredLength, length_in
from beam_features.dataset.late_parsing import JoinStep, Unparsed, parsed_late
from beam_features.dataset.padded_batch import PadStep
from beam_features.dataset.parse import ParseStep, last_list_form
from beam_features.dataset.step import DatasetStep, chain_of
from beam_features.errors import require
from beam_features.parsing.examples import ExampleParser
from beam_features.parsing.features import WantedFeatures


def batched(step: DatasetStep, size: int, drop_remainder: bool) -> DatasetStep:
    source, parser = parsed_late(step)
    return _stacked(BatchStep(source, size, drop_remainder), parser)


def padded(step: DatasetStep, size: int, drop_remainder: bool, shapes: Any, values: Any, dynamic: bool) -> DatasetStep:
    source, parser = parsed_late(step)
    return PadStep(BatchStep(source, size, drop_remainder), parser, shapes, values, dynamic)


def bucketed(
    step: DatasetStep, key: Any, buckets: Buckets, drop_remainder: bool, stored: Callable[[], WantedFeatures]
) -> DatasetStep:
    """`stored` gives the features of records that are not parsed yet."""
    require(callable(key) or not any(isinstance(earlier, BatchStep) for earlier in chain_of(step)), ALREADY_BATCHES)
    source, parser = Unparsed(step) if callable(key) else parsed_late(step)
    if callable(key):
        length_of = key
    elif parser or source.has_records:
        length_of = StoredLength(parser.features if parser else stored(), key)
    else:
        length_of = partial(length_in, key)
    groups = BucketStep(source, max(buckets.sizes), drop_remainder, buckets, length_of)
    if step.has_records or last_list_form(step) in ("ragged", "padded"):
        return _stacked(groups, parser)
    return PadStep(groups, parser)


def _stacked(groups: BatchStep, parser: ExampleParser | None) -> DatasetStep:
    if parser and groups.source.has_records:
        return ParseStep(groups, parser)
    if (parser.lists if parser else last_list_form(groups.source)) == "padded":
        return PadStep(groups, parser, only_arrays=True)
    return JoinStep(groups, parser) if parser else groups
