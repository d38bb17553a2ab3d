"""A transformer's state as the `aggregators` of Featran's settings, and back. A ValueError says what is wrong."""

import math
from collections.abc import Callable, Iterable
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_features import transformers as t
from beam_features.plan.featran.text import read_label, write_double, write_doubles, write_label
from beam_features.summaries.range import Range
from beam_features.transformers.buckets import QuantileEdges
from beam_features.transformers.frequent import Ranking
from beam_features.transformers.mdl import Cuts
from beam_features.transformers.one_hot import LabelColumns, in_featran_order
from beam_features.transformers.outliers import Tails
from beam_features.transformers.scale import Scaler, Spread, subtractable
from beam_features.transformers.width import Width

_NO_VALUES = "it was fitted on no values, and Featran would not keep its columns."


class StateCodec(NamedTuple):
    write: Callable[[Any, Any], str]
    """Takes the transformer and its state."""
    read: Callable[[Any, str], Any]
    """Takes the transformer and the text."""


def _finite(texts: list[str], count: int) -> list[float]:
    numbers = list(map(float, texts))
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise ValueError(f"expected {count} finite numbers, not {','.join(texts)[:80]!r}. Fit it again.")
    return numbers


def _read_range(text: str) -> Range:
    low, high, divisor = _finite(text.split(","), 3)
    if low > high or divisor not in (1, 2):
        raise ValueError(f"{text!r} is not a range.")
    return Range(low * divisor, high * divisor)


def _write_tails(_: Any, tails: Tails) -> str:
    return f"{write_doubles(astuple(tails)[:3])}, {write_double(tails.high)}"


def _read_tails(_: Any, text: str) -> Tails:
    lower_quantile, upper_quantile, low, high = _finite(text.split(","), 4)
    return Tails(lower_quantile, upper_quantile, low, high)


def _write_edges(edges: Iterable[float], columns: Iterable[int]) -> str:
    return ",".join(f"{write_double(edge)}:{column}" for edge, column in zip(edges, columns, strict=False))


def _read_edges(items: list[str]) -> tuple[list[float], list[int]]:
    pairs = sorted((float(edge), int(column)) for edge, _, column in (item.partition(":") for item in items))
    if not pairs:
        raise ValueError("there are no edges.")
    return [edge for edge, _ in pairs], [column for _, column in pairs]


def _write_quantiles(_: Any, state: QuantileEdges) -> str:
    if not len(state.edges):
        raise ValueError(_NO_VALUES)
    return f"{write_doubles([state.low, state.high])},{_write_edges(state.edges, state.columns)}"


def _read_quantiles(discretizer: t.QuantileDiscretizer, text: str) -> QuantileEdges:
    items = text.split(",")
    low, high = _finite(items[:2], 2)
    edges, columns = _read_edges(items[2:])
    return QuantileEdges(low, high, np.array(edges), np.array([*columns, discretizer.num_buckets - 1], np.int64))


def _write_cuts(_: Any, state: Cuts) -> str:
    return _write_edges([*state.cuts, math.inf], range(len(state.cuts) + 1))


def _read_cuts(_: Any, text: str) -> Cuts:
    edges, columns = _read_edges(text.split(","))
    if columns != list(range(len(edges))):
        raise ValueError("the edges must be numbered in order.")
    return Cuts(np.array(edges[:-1]))


def _distinct(texts: Iterable[str]) -> pa.Array:
    labels = pa.array(list(map(read_label, texts)), pa.binary())
    if len(labels.unique()) < len(labels):
        raise ValueError("a label occurs twice.")
    return labels


def _write_labels(_: Any, state: LabelColumns) -> str:
    labels = state.labels.to_pylist()
    if labels != in_featran_order(state.labels).to_pylist() or state.missing_column is not None:
        raise ValueError("its columns are not sorted, as after keep_ids, and Featran's always are.")
    return ",".join(f"label:{write_label(label)}" for label in labels)


def _read_labels(_: Any, text: str) -> LabelColumns:
    return LabelColumns(_distinct(item.removeprefix("label:") for item in text.split(",") if item))


def _write_ranking(_: Any, ranking: Ranking) -> str:
    if not len(ranking):
        raise ValueError(_NO_VALUES)
    pairs = enumerate(zip(ranking.labels.to_pylist(), ranking.counts.tolist(), strict=True), 1)
    return ",".join(f"{write_label(label)}:{rank}:{count}" for rank, (label, count) in pairs)


def _read_ranking(_: Any, text: str) -> Ranking:
    items = [item.split(":") for item in text.split(",") if item]
    if any(len(item) != 3 for item in items):
        raise ValueError("expected items of the form label:rank:count.")
    items.sort(key=lambda item: int(item[1]))
    if [int(item[1]) for item in items] != list(range(1, len(items) + 1)):
        raise ValueError("the ranks must count from 1.")
    return Ranking(_distinct(item[0] for item in items), np.array([int(item[2]) for item in items], np.int64))


def _width(parameter: str) -> StateCodec:
    """The codec of a size that is learned unless this parameter gives it."""

    def read(transformer: Any, text: str) -> Width | None:
        given = getattr(transformer, parameter)
        if given not in (0, int(text)):
            raise ValueError(f"the stored size is {text}, but {parameter} is {given}.")
        return None if given else Width(int(text))

    return StateCodec(lambda transformer, state: str(getattr(transformer, parameter) or state.count), read)


def _constants(write: Callable[[Any], str], read: Callable[[str], Any]) -> StateCodec:
    """The codec of a scaler's constants, which are learned unless its parameters give them."""

    def read_unless_given(scaler: Scaler[Any], text: str) -> Any:
        stored = read(text)
        if scaler.given not in (None, stored):
            raise ValueError(f"the stored constants are {text}, but the spec gives {write(scaler.given)}.")
        return stored if scaler.learns else None

    return StateCodec(lambda scaler, state: write(scaler.constants(state)), read_unless_given)


_NOTHING = StateCodec(lambda _, state: "", lambda _, text: None)
_LABELS = StateCodec(_write_labels, _read_labels)
_TAILS = StateCodec(_write_tails, _read_tails)
_BUCKETS = _width("hash_bucket_size")
_LENGTH = _width("expected_length")

CODECS: dict[type[t.Transformer[Any]], StateCodec] = {
    t.Binarizer: _NOTHING,
    t.Bucketizer: _NOTHING,
    t.HashNHotEncoder: _BUCKETS,
    t.HashNHotWeightedEncoder: _BUCKETS,
    t.HashOneHotEncoder: _BUCKETS,
    t.HeavyHitters: StateCodec(_write_ranking, _read_ranking),
    t.IQROutlierRejector: _TAILS,
    t.Identity: _NOTHING,
    t.Indicator: _NOTHING,
    t.MDL: StateCodec(_write_cuts, _read_cuts),
    t.MaxAbsScaler: _constants(write_double, lambda text: _finite([text], 1)[0]),
    t.MinMaxScaler: _constants(lambda seen: write_doubles(subtractable(seen)), _read_range),
    t.NGrams: _LABELS,
    t.NHotEncoder: _LABELS,
    t.NHotWeightedEncoder: _LABELS,
    t.Normalizer: _LENGTH,
    t.OneHotEncoder: _LABELS,
    t.PolynomialExpansion: _LENGTH,
    t.PositionEncoder: _LABELS,
    t.QuantileDiscretizer: StateCodec(_write_quantiles, _read_quantiles),
    t.QuantileOutlierRejector: _TAILS,
    t.StandardScaler: _constants(
        lambda spread: write_doubles(astuple(spread)), lambda text: Spread(*_finite(text.split(","), 2))
    ),
    t.TopNOneHotEncoder: _LABELS,
    t.VectorIdentity: _LENGTH,
    t.VonMisesEvaluator: _NOTHING,
}
"""Featran's 25 transformers."""
