"""What holds for every transformer."""

import hashlib
import json
import os
import pickle
import random
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import beam_features as bf
from beam_features.batch.converting import batches_of
from beam_features.batch.part import HeldRows
from beam_features.engine.earlier import Earlier
from beam_features.engine.fitting import Fit, run_fit
from beam_features.engine.policy import RowPolicy
from beam_features.plain import from_plain, to_plain
from beam_features.runner import ONLY, InMemory, only_value
from tests.transformers import catalog, catalog_everyday
from tests.transformers.goldens import close

CASES = catalog.CASES + catalog_everyday.CASES
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
both_layouts = pytest.mark.parametrize("layout", ["flat", "vector"])


class Scattered(InMemory):
    """Each part has a worker of its own, and what they give arrives in any order. `carry` moves a summary."""

    is_distributed = True

    def __init__(self, parts, generator, carry):
        self.parts = parts
        self.generator = generator
        self.carry = carry

    def fold(self, label, start, known):
        items = [item for part in self.parts for item in InMemory([part]).fold(label, start, known)]
        for _, seen in items if label.endswith("Summarize") else ():
            seen.summaries = {name: self.carry(name, summary) for name, summary in seen.summaries.items()}
        return items

    def by_key(self, label, items, *arguments, **options):
        return super().by_key(label, self.generator.sample(items, len(items)), *arguments, **options)


def fit_as_workers_do(spec, batches, generator, carry):
    plan = spec.plan
    parts = [HeldRows(list(batches_of(batch))) for batch in batches]
    runner = Scattered(parts, generator, lambda name, summary: carry(plan.nodes[name].transformer, summary))
    done = run_fit(runner, Fit(plan, RowPolicy()), Earlier(), lambda done: [(ONLY, done.plan)])
    return bf.FittedSpec(only_value(done))


def through_json(transformer, summary):
    return from_plain(transformer.summary_type(), json.loads(json.dumps(to_plain(summary), allow_nan=False)))


def through_pickle(_, summary):
    return pickle.loads(pickle.dumps(summary))


def assert_same_fit(case, ours, theirs):
    ours, theirs = json.loads(ours.to_json()), json.loads(theirs.to_json())
    if isinstance(case.transformer, bf.PowerTransform):  # Its exponent is the result of a search.
        ours, theirs = (fit["nodes"][1]["state"] for fit in (ours, theirs))
        assert ours == pytest.approx(theirs, rel=1e-6)
    else:
        assert close(ours, theirs), (ours, theirs)


def features_of(example):
    return {key: list(getattr(f, f.WhichOneof("kind")).value) for key, f in example.features.feature.items()}


def digests():
    """Of each case's settings and Examples."""
    found = []
    for case in CASES:
        fitted = case.spec.fit(case.records(40))
        examples = [sorted(features_of(fitted.example(record)).items()) for record in case.records(5, seed=1)]
        output = fitted.to_json(), examples, fitted.transform(case.records(40, seed=2)).to_pydict()
        found.append([case.id, hashlib.sha256(repr(output).encode()).hexdigest()])
    return found


def test_every_exported_transformer_has_a_case():
    exported = [getattr(bf.transformers, name) for name in bf.transformers.__all__]
    classes = {cls for cls in exported if isinstance(cls, type) and issubclass(cls, bf.Transformer)} - {bf.Transformer}
    assert {type(step) for case in CASES for step in case.transformer.steps} == classes
    assert all(getattr(bf, cls.__name__) is cls for cls in classes)


@every_case
@pytest.mark.parametrize(("seed", "carry"), [(0, through_json), (1, through_pickle), (2, through_json)])
def test_any_split_and_order_gives_the_same_fit(case, seed, carry):
    generator, records = random.Random(seed), case.records(seed=seed)
    whole = case.spec.fit(records)
    generator.shuffle(records)
    if seed == 2:  # Some batches then hold nothing but missing values.
        records.sort(key=lambda record: -list(record.values()).count(None))
    cuts = [0, 1, 3, *sorted(generator.sample(range(4, len(records)), 4)), len(records)]
    batches = [records[start:end] for start, end in pairwise(cuts)]
    assert_same_fit(case, fit_as_workers_do(case.spec, batches, generator, carry), whole)


@every_case
@both_layouts
def test_a_single_record_gives_its_row_of_the_table(case, layout):
    fitted, records = case.spec.fit(case.records(), layout=layout), case.records(25, seed=1)
    for record, row in zip(records, fitted.transform(records).to_pylist(), strict=True):
        lists = {key: value if isinstance(value, list) else [value] for key, value in row.items() if value is not None}
        narrowed = {key: [float(np.float32(v)) if isinstance(v, float) else v for v in lists[key]] for key in lists}
        assert features_of(fitted.example(record)) == narrowed


@every_case
def test_an_arrow_table_gives_what_records_give(case):
    def as_arrow_can_hold(value):
        if isinstance(value, tuple):
            return {"label": value[0], "number": value[1]}
        return list(map(as_arrow_can_hold, value)) if isinstance(value, list) else value

    records = case.records()
    table = pa.Table.from_pylist([{key: as_arrow_can_hold(value) for key, value in r.items()} for r in records])
    fitted = case.spec.fit(records)
    assert_same_fit(case, case.spec.fit(table), fitted)
    assert fitted.transform(table.slice(7, 40)) == fitted.transform(records[7:47])


@every_case
@both_layouts
def test_settings_survive_a_round_trip(case, layout):
    fitted, records = case.spec.fit(case.records(), layout=layout), case.records(seed=1)
    text, expected = fitted.to_json(), fitted.transform(records)
    for back in (bf.FittedSpec.from_json(text), bf.FittedSpec.from_json(text, case.spec), through_pickle(None, fitted)):
        assert back.to_json() == text
        assert back.transform(records) == expected
    assert bf.FittedSpec.from_json(text).rejections(records) == fitted.rejections(records)


@every_case
def test_a_fit_on_missing_values_alone_warns_and_still_applies(case):
    records = case.records(10)
    targets = {name: 1 for name in records[0] if name in ("y", "z")}
    with pytest.warns(bf.BeamFeaturesWarning) as caught:
        fitted = case.spec.fit([dict.fromkeys(records[0]) | targets] * 2)
    assert "missing in every row" in str(caught[0].message)
    try:
        expected = fitted.transform(records)
    except bf.InputError as error:  # Ids are one value or a list, and such a fit settles on one value.
        assert isinstance(case.transformer.steps[-1], bf.Vocabulary | bf.HashBucket)
        assert "is a list, but a single value is needed" in str(error)
    else:
        assert bf.FittedSpec.from_json(fitted.to_json()).transform(records) == expected


@every_case
def test_keep_ids_on_the_same_rows_changes_nothing(case):
    fitted = case.spec.fit(case.records())
    assert case.spec.fit(case.records(), keep_ids=fitted).to_json() == fitted.to_json()


def test_the_twin_gives_what_the_kernel_gives():
    script = "import json, tests.transformers.test_properties as t; print(json.dumps(t.digests()))"
    pure = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"BEAM_FEATURES_PURE": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        check=True,
    )
    assert json.loads(pure.stdout) == digests()
