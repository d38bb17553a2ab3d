"""Every way to serve gives the job's values, for all transformers and expressions. SERVING_SEED gives other rows."""

import re

import numpy as np
import pytest

import beam_features as bf
from beam_features.serving.export import refusals_of
from beam_features.serving.single_row import SingleRow
from beam_features.serving.targets import ONNX, TENSORFLOW
from tests.conftest import ROOT
from tests.running import as_dict, payloads_in, save, shards_in
from tests.serving import subjects
from tests.serving.requests import assert_same_batch, differences, is_expressible, same, tensors_of
from tests.serving.runtimes import OnnxRuntime, TensorFlowRuntime

GROUPS = ["flat", "vector", "shops", "column types", "marks", *subjects.generating.FORMS]


def subjects_in(group):
    if group == "column types":
        return list(map(subjects.of_stated_type, subjects.STATED))
    if group == "marks":
        return subjects.marked_numbers()
    if group == "shops":
        return subjects.shops()
    if group in ("flat", "vector"):
        return [subjects.of_case(case, group) for case in subjects.CASES]
    return [subjects.of_form(kind, form) for kind, form in subjects.FORMS if kind == group]


def good_and_bad(subject):
    bad = {row.record - 1 for row in subject.fitted.bad_rows(subject.rows)}
    return [[row for at, row in enumerate(subject.rows) if (at in bad) == wanted] for wanted in (False, True)]


def features_in(row):
    """A row of the table, as its Example holds it."""
    lists = {key: value if isinstance(value, list) else [value] for key, value in row.items() if value is not None}
    return {key: np.float32(items) if float in map(type, items) else items for key, items in lists.items()}


def values_in(example):
    return {key: list(getattr(one, one.WhichOneof("kind")).value) for key, one in example.features.feature.items()}


def are_same(example, features):
    found = values_in(example)
    return found.keys() == features.keys() and all(same(found[key], features[key]) for key in found)


@pytest.mark.parametrize("group", GROUPS)
def test_a_single_row_gives_what_the_table_has(group):
    wrong = []
    served = left = 0
    for subject in subjects_in(group):
        single = SingleRow(subject.fitted.plan)
        good, bad = good_and_bad(subject)
        wrong += [f"{subject.name} serves the bad row {row}" for row in bad if single.example(row) is not None]
        for row, features in zip(good, subject.fitted.transform(good).to_pylist(), strict=True):
            example = single.example(row)
            served += 1
            left += example is None
            if example is not None and not are_same(example, features_in(features)):
                wrong.append(f"{subject.name} of {used(subject, row)} is {as_dict(example)}, not {features}")
                break
    assert not wrong, "\n".join(wrong)
    assert left < served / 20, "The engine takes over only for unusual rows."


def test_the_job_writes_what_is_served(tmp_path):
    _, fitted, rows = subjects.of_all_cases()
    save(rows, None, tmp_path, {"settings": fitted}, num_shards=1)
    [shard] = shards_in(tmp_path)
    for payload, row in zip(payloads_in(shard), rows, strict=True):
        assert are_same(fitted.example(row), values_in(bf.Example.FromString(payload)))
    [parsed] = bf.Dataset.open(tmp_path).batch(len(rows)).parse()
    batch = fitted.to_batch(rows)
    assert_same_batch(batch, {key: parsed[key] for key in batch})
    assert all(key.endswith("_present") for key in parsed.keys() - batch.keys())  # Gaps that the fit did not see.


def used(subject, row):
    return {name: value for name, value in row.items() if name in subject.name or len(row) < 9}


def disagreements(subject, runtime):
    good, bad = ([row for row in rows if is_expressible(row, runtime.inputs)] for rows in good_and_bad(subject))
    for row in bad:
        if runtime.run(tensors_of([row], runtime.inputs)) is None:
            continue
        yield f"{subject.name} serves the bad row {used(subject, row)}"
        return
    for rows in good, good[:1], []:
        outputs = runtime.run(tensors_of(rows, runtime.inputs))
        if outputs is None:
            row = next((row for row in rows if runtime.run(tensors_of([row], runtime.inputs)) is None), {})
            yield f"{subject.name} fails for {used(subject, row)} among {len(rows)} rows: {runtime.error}"
            return
        for key, at, got, wanted in differences(outputs, subject.fitted.to_batch(rows)):
            yield f"{subject.name} of {used(subject, rows[at])} has {key} = {got!r}, not {wanted!r}"
            return


@pytest.mark.peers
@pytest.mark.parametrize("group", GROUPS)
def test_the_saved_model_gives_what_training_gets(group, tf, tmp_path):
    wrong = []
    for number, subject in enumerate(subjects_in(group)):
        if refusals_of(subject.fitted.plan, TENSORFLOW):
            [lacking] = re.findall(r"Every function but `(\w+)`", (ROOT / "docs/expressions.md").read_text())
            assert lacking in subject.name
            continue
        # TensorFlow takes a float below 2.2e-308 for 0, as the manual says.
        rows = [row for row in subject.rows if "5e-324" not in str(used(subject, row))]
        folder = tmp_path / str(number) if group in ("flat", "shops") else None  # Saving takes most of the time.
        wrong += disagreements(subject._replace(rows=rows), TensorFlowRuntime(subject.fitted, folder))
    assert not wrong, "\n".join(wrong)


@pytest.mark.peers
@pytest.mark.parametrize("group", [group for group in GROUPS if group != "date"])  # Its inputs are text.
def test_onnx_gives_what_training_gets(group):
    exported = [subject for subject in subjects_in(group) if not refusals_of(subject.fitted.plan, ONNX)]
    assert exported
    wrong = [line for subject in exported for line in disagreements(subject, OnnxRuntime(subject.fitted))]
    assert not wrong, "\n".join(wrong)
