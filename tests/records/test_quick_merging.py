"""The short cuts of merging, against dicts and against the long way."""

import random

import numpy as np
import pytest

import beam_features as bf
from beam_features.beam.pieces import piece_of_groups
from beam_features.records import merging
from beam_features.records.framing import unframe_records
from beam_features.storage.observed import Observed
from tests.running import as_dict, example_of

OTHER_FIELD = b"\x18\x01"
ODD_MEMBERS = [
    bf.Example(),
    bf.Example(features={}),
    bf.Example(features={"feature": {"no kind": {}}}),
    bf.Example.FromString(OTHER_FIELD),
    bf.Example.FromString(b"\n\x02" + OTHER_FIELD),
    bf.Example.FromString(b"\n\x09\n\x07\n\x01q\x12\x02\x20\x01"),  # Within a feature.
    bf.SequenceExample(feature_lists={}),
    bf.SequenceExample(context={"feature": {"s": {}}}),
    bf.SequenceExample(feature_lists={"feature_list": {"steps": {"feature": [{}]}}}),
    b"\xff",
    "text",
]


def random_group(rng, names, most_values):
    rows = [rng.sample(names, rng.randint(1, 3)) for _ in range(rng.randint(1, 3))]
    return [{name: [rng.randrange(99) for _ in range(rng.randint(1, most_values))] for name in row} for row in rows]


def outcome(merge, group, rule):
    try:
        merged = merge(group, rule)
    except bf.BeamFeaturesError as error:
        return repr(error)
    return type(merged), merged.SerializeToString(deterministic=True)


def test_a_group_merges_as_it_does_name_by_name():
    rng = random.Random(0)
    for _ in range(1500):
        group = [example_of(**one) for one in random_group(rng, "abcdefghijklmnop", 2)]
        if rng.random() < 0.5:
            group[rng.randrange(len(group))] = rng.choice(ODD_MEMBERS)
        group = [one.SerializeToString() if rng.random() < 0.3 and hasattr(one, "ByteSize") else one for one in group]
        rule = rng.choice(["last", "first", "concat", "error"])
        assert outcome(bf.merge_examples, group, rule) == outcome(merging._merged_by_name, group, rule)


def test_the_merged_example_shares_nothing_with_its_group():
    group = [example_of(a=[1]), example_of(b=[2])]
    for feature in bf.merge_examples(group).features.feature.values():
        feature.int64_list.value[0] = 9
    assert list(map(as_dict, group)) == [{"a": [1]}, {"b": [2]}]


@pytest.mark.parametrize("rule", ["last", "first"])
def test_a_save_gives_each_row_its_features_in_key_order(rule):
    rng = random.Random(1)
    for _ in range(150):
        names = [f"k{number:03}" for number in range(rng.choice([3, 12, 200]))]
        most_values = rng.choice([1, 3])
        groups = [random_group(rng, names, most_values)[: rng.choice([1, 3])] for _ in range(rng.choice([1, 2, 20]))]
        serialized = [[example_of(**one).SerializeToString() for one in group] for group in groups]
        piece = piece_of_groups(serialized, rule, None)
        step = 1 if rule == "last" else -1
        expected = [{name: values for one in group[::step] for name, values in one.items()} for group in groups]
        records = unframe_records(piece.framed.data).to_pylist()
        assert [as_dict(bf.Example.FromString(record)) for record in records] == expected
        for record, row in zip(records, expected, strict=True):
            assert (np.diff([record.index(name.encode()) for name in sorted(row)]) > 0).all()
        observed = Observed()
        observed.add(piece.columns, piece.places)
        for name, seen in observed.features.items():
            lists = [row[name] for row in expected if name in row]
            lengths = list(map(len, lists))
            assert seen[1:] == (len(lists), min(lengths), max(lengths), min(map(min, lists)), max(map(max, lists)))
        places = {(name, at, len(group)) for group in groups for at, one in enumerate(group) for name in one}
        assert piece.places == {place for place in places if place[2] > 1}
