"""The transformers, one module per family, and what is needed to write another."""

from beam_features.inputs.kinds import LABEL, LABELS, NUMBER, TEXT, VECTOR, Lists
from beam_features.summaries.counts import Counts
from beam_features.summaries.moments import Moments
from beam_features.summaries.range import Range
from beam_features.summaries.summary import Summary
from beam_features.transformers.block import Block, Floats, Typed
from beam_features.transformers.contract import Transformer
from beam_features.transformers.identity import Binarizer, Identity, Indicator
from beam_features.transformers.one_hot import NHotEncoder, NHotWeightedEncoder, OneHotEncoder, PositionEncoder
from beam_features.transformers.passthrough import Passthrough
from beam_features.transformers.scale import MaxAbsScaler, MinMaxScaler, StandardScaler
from beam_features.transformers.vocabulary import Vocabulary

__all__ = [
    "LABEL",
    "LABELS",
    "NUMBER",
    "TEXT",
    "VECTOR",
    "Binarizer",
    "Block",
    "Counts",
    "Floats",
    "Identity",
    "Indicator",
    "Lists",
    "MaxAbsScaler",
    "MinMaxScaler",
    "Moments",
    "NHotEncoder",
    "NHotWeightedEncoder",
    "OneHotEncoder",
    "Passthrough",
    "PositionEncoder",
    "Range",
    "StandardScaler",
    "Summary",
    "Transformer",
    "Typed",
    "Vocabulary",
]
