"""Serving with the saved settings gives what was written, however the groups were merged, or the save is refused."""

import random

import apache_beam as beam
import pytest

import beam_features as bf
from beam_features.beam import pieces
from beam_features.engine.evaluation import Program
from beam_features.engine.policy import RowPolicy
from beam_features.records.merging import serialized_group
from beam_features.spec.fitted import features_in_memory
from beam_features.storage.merge_check import may_repeat_names
from beam_features.storage.options import SaveOptions
from tests.beam.test_write_stream import stream
from tests.running import as_dict, contents, example_of, pipeline, records_of

RULES = ["first", "last", "concat"]


def two_specs(transformer):
    first = bf.FeatureSpec().optional("a", transformer).optional("id", bf.Passthrough())
    return bf.MultiFeatureSpec(first, bf.FeatureSpec().optional("b", transformer))


SPEC = two_specs(bf.Passthrough("x", dtype="float"))
pytestmark = pytest.mark.filterwarnings("ignore::beam_features.BeamFeaturesWarning")


def is_refused(fitted, rows, steps):
    """What the save's steps do, without Beam."""
    notes = pieces.Notes()
    for features in features_in_memory(Program(fitted.plan, fitting=False), rows, RowPolicy("keep", 0)):
        groups = list(map(serialized_group, steps(list(features.example_groups()))))
        notes.add(pieces.account_beside_records(features, False), SaveOptions())
        notes.add(pieces.piece_of_extracted_groups(groups, features.layout, None), SaveOptions())
    try:
        notes.check_merges(fitted)
    except bf.UsageError as error:
        assert error.option == "on_collision"
        return True
    return False


def without_id(example):
    example.features.feature.pop("id", None)
    return example


AFTER = {
    "nothing": lambda merged: merged,
    "filter": lambda merged: merged[::3],
    "repeat": lambda merged: merged * 2,
    "add a feature": lambda merged: [[example, example_of(w=[0.5])] for example in merged],
    "drop a feature": lambda merged: list(map(without_id, merged)),
}
KINDS = {
    "floats": (bf.Identity("x"), lambda chance: chance.random()),
    "flags": (bf.Passthrough("x"), lambda chance: chance.choice([0, 1, 1, None])),
    "lists": (bf.Passthrough("x", dtype="bytes"), lambda chance: chance.sample("pqr", 2)),
}


@pytest.mark.parametrize("after", AFTER)
@pytest.mark.parametrize("kind", KINDS)
def test_only_the_extractors_rule_is_saved(kind, after):
    transformer, value = KINDS[kind]
    chance = random.Random(1)
    rows = [{"id": number, "a": value(chance), "b": value(chance)} for number in range(40)]
    for served in RULES:
        fitted = two_specs(transformer).fit(rows, on_collision=served)
        for rule in RULES:

            def steps(groups, rule=rule):
                return AFTER[after]([bf.merge_examples(group, rule) for group in groups])

            assert is_refused(fitted, rows, steps) == (rule != served), (served, rule)


def merged_by(rule):
    return lambda groups: [bf.merge_examples(group, rule) for group in groups]


def test_one_row_among_many_is_enough():
    rows = [{"id": number, "a": number} for number in range(10_000)] + [{"a": 1, "b": 3}]
    assert is_refused(SPEC.fit(rows), rows, merged_by("first"))


def test_another_rule_that_gives_the_same_records_is_saved():
    rows = [{"a": 1, "id": 0}, {"b": 2}, {"a": 3, "b": 3}]
    assert not is_refused(SPEC.fit(rows), rows, merged_by("first"))


def test_a_merge_by_hand_or_one_that_serving_would_refuse_is_found_too():
    rows = [{"a": 1, "b": 3, "id": 0}]
    assert is_refused(SPEC.fit(rows), rows, lambda groups: [group[::-1] for group in groups])
    assert is_refused(SPEC.fit([{"a": 1, "b": None, "id": 0}], on_collision="error"), rows, merged_by("last"))


def test_a_users_own_value_for_a_repeated_feature_is_saved():
    rows = [{"a": 1, "b": 3, "id": 0}]
    assert not is_refused(SPEC.fit(rows), rows, lambda groups: [[*group, example_of(x=[7.0])] for group in groups])


def test_specs_that_cannot_share_a_key_are_not_checked():
    pets = bf.FeatureSpec().optional("pet", bf.OneHotEncoder())
    assert may_repeat_names(bf.MultiFeatureSpec(pets, bf.FeatureSpec().optional("pet cat", bf.Identity())).plan)
    assert not may_repeat_names(bf.MultiFeatureSpec(pets, bf.FeatureSpec().optional("y", bf.Identity())).plan)


@pytest.mark.parametrize("streaming", [False, True])
def test_a_pipeline_commits_only_what_serving_gives(tmp_path, streaming):
    row = {"a": 1, "b": 3, "id": 0}

    def run(rule):
        with pipeline(streaming=streaming) as p:
            rows = stream(p, (1, row)) if streaming else records_of(p, [row])
            extracted = rows | bf.ExtractFeatures(SPEC, SPEC.fit([row]) if streaming else None)
            merged = extracted.examples | bf.MergeExamples(rule) | beam.Map(lambda one: one.SerializeToString())
            return merged | bf.SaveAsTfExampleFile(tmp_path, extracted)

    with pytest.raises(bf.UsageError, match='Give on_collision="first" to ExtractFeatures'):
        run("first")
    assert all(streaming and name.startswith("_staging") for name in contents(tmp_path))
    assert list(map(as_dict, run("last").open())) == [{"x": [3], "id": [0]}]
