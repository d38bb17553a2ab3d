"""The kernel that turns SequenceExamples into Examples, against its twin."""

import numpy as np

from beam_features._kernel.c import parse, sequences
from beam_features._kernel.twin import sequences as twin
from beam_features.offsets import offsets_of
from beam_features.records.binary import binary_of
from beam_features.records.example import SequenceExample


def flattened(kernel, records):
    """Decoded, since the two may spell one Example in different bytes."""
    examples, _ = kernel.flatten(records, b"v", b"n")
    return examples and parse.decode(binary_of(*examples))


def check(data):
    pieces = data.split(b"||")
    content = np.frombuffer(b"".join(pieces), np.uint8).copy()  # Allocated to the byte, so an overrun is noticed.
    records = binary_of(content, offsets_of(np.array(list(map(len, pieces)))))
    assert sequences.marks(records) == twin.marks(records)
    assert flattened(sequences, records) == flattened(twin, records)


def seeds():
    features = {
        "a": {"int64_list": {"value": [1, 300, -1]}},
        "b": {"float_list": {"value": [0.5, 2]}},
        "c": {"bytes_list": {"value": [b"x", b"y" * 130]}},
        "": {},
    }
    for key, feature in features.items():
        lists = {key: {"feature": [feature, {}, feature]}}
        record = SequenceExample(context={"feature": {key: feature}}, feature_lists={"feature_list": lists})
        yield record.SerializeToString()
        yield b"||".join([record.SerializeToString()] * 2)
