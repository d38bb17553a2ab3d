"""Lists of lists and dense tensors through Passthrough."""

import json
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beam_features as bf
from tests.transformers.records import fit, rows

CUBES = np.arange(4 * 24, dtype=np.float32).reshape(4, 2, 3, 4)


def tensors(permutation):
    """CUBES as they are stored, with the permutation that Arrow's format applies to their axes."""
    kind = pa.fixed_shape_tensor(pa.float32(), [2, 3, 4], permutation=permutation)
    return pa.ExtensionArray.from_storage(kind, pa.FixedSizeListArray.from_arrays(pa.array(CUBES.ravel()), 24))


def served(fitted, data):
    return fitted.to_batch(data)["x"]


@pytest.mark.parametrize("permutation", [[0, 1, 2], [1, 0, 2], [2, 0, 1], [1, 2, 0]])
@pytest.mark.parametrize("frame", [False, True])
def test_an_arrow_tensor_keeps_its_shape_and_order(permutation, frame):
    table = pa.table({"x": tensors(permutation)})[1:]
    data = table.to_pandas(types_mapper=pytest.importorskip("pandas").ArrowDtype) if frame else table
    expected = CUBES.transpose(0, *(axis + 1 for axis in permutation))[1:]
    assert served(bf.FeatureSpec().required("x", bf.Passthrough()).fit(data), data).tolist() == expected.tolist()
    as_vector = bf.FeatureSpec().required("x", bf.VectorIdentity()).fit(data).to_numpy(data)
    assert as_vector.tolist() == expected.reshape(3, -1).tolist()


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (list(CUBES[:, 0].transpose(0, 2, 1)), {}),
        (list(CUBES.astype(np.int64)), {}),
        (CUBES.astype(np.int64).tolist(), {}),
        ((np.arange(768).reshape(2, 384) / 2).tolist(), {}),
        ([np.array([[b"a", b"b"]], object)], {}),
        ([[1, 2], [3, 4]], {"shape": [2]}),
        ([[[1.5], [2]]], {"shape": (2, 1)}),
    ],
)
def test_values_of_one_shape_are_served_dense(values, options):
    fitted = bf.FittedSpec.from_json(fit(bf.Passthrough(**options), values).to_json())
    assert served(fitted, rows(values)).tolist() == np.array(values).tolist()
    flat = np.ravel(values[0]).tolist()
    assert fitted.example({"x": values[0]}) == fitted.example({"x": flat})
    assert fitted.transform(rows(values))["x"][0].as_py() == flat


def test_fixed_size_lists_are_tensors_and_a_missing_one_is_told():
    kind = pa.list_(pa.list_(pa.int64(), 1), 2)
    table = pa.table({"x": pa.array([[[1], [2]], None], kind), "y": pa.array([None, [0.5]], pa.list_(pa.float32(), 1))})
    batch = bf.FeatureSpec().optional("x", bf.Passthrough()).optional("y", bf.Passthrough()).fit(table).to_batch(table)
    assert batch["x"].tolist() == [[[1], [2]], [[0], [0]]]
    assert batch["x_present"].tolist() == [True, False]
    assert math.isnan(batch["y"][0, 0])


@pytest.mark.parametrize(
    ("transformer", "values"),
    [
        (bf.Passthrough(), [[0.5, 1.5], [2.5, 3.5]]),
        (bf.Passthrough(), [list(range(200))] * 2),
        (bf.Passthrough(), [[0.5] * 200, [0.5] * 199]),
        (bf.Passthrough(shape=[None]), [[0.5] * 200]),
        (bf.Truncate(last=100), [[0.5] * 200] * 2),
    ],
)
def test_other_lists_may_have_any_length(transformer, values):
    assert served(fit(transformer, values), rows([[1]])).values.tolist() == [1]


@pytest.mark.parametrize("value", [[1, 2, 3], [[1, 2], [3, 4], [5, 6]], [[1, 2], [3, 4, 5, 6]], np.ones((1, 6)), [], 1])
def test_another_shape_is_a_bad_row(value):
    fitted = fit(bf.Passthrough(shape=[2, 3]), [np.ones((2, 3), int)])
    with pytest.raises(bf.InputError, match=r'"x": its shape is \[.*\], but \[2, 3\] is needed'):
        fitted.example({"x": value})
    assert [bad.record for bad in fitted.bad_rows(rows([np.ones((2, 3), int), value, [1] * 6]))] == [2]


@settings(max_examples=12)
@given(st.lists(st.none() | st.lists(st.lists(st.integers(-9, 2**62), max_size=3), max_size=3), max_size=30))
def test_lists_of_lists_keep_their_values_and_lengths(values):
    values = [[[1], [2, 3]], *values]
    for data in rows(values), pa.table({"x": values}):
        fitted = bf.FeatureSpec().optional("x", bf.Passthrough()).fit(data)
        assert fitted.transform(data).to_pydict() == {
            "x": [row and [item for inner in row for item in inner] for row in values],
            "x_row_lengths": [row and list(map(len, row)) for row in values],
        }
    lists = served(fitted, data)
    assert [values[row][inner][at] for row, inner, at in lists.indices] == lists.values.tolist()


def test_lists_of_lists_come_from_arrays_text_and_defaults():
    spec = bf.FeatureSpec().optional("x", bf.Passthrough(shape=[None, 2]), default=[[7, 8]])
    data = rows([np.ones((3, 2), int), json.dumps([[1, 2]]), None, [], [[1, 2], [3]], [1, 2], [[1, 2], None]])
    fitted = spec.fit(data[:4])
    assert fitted.transform(data[:4])["x_row_lengths"].to_pylist() == [[2, 2, 2], [2], [2], []]
    assert [bad.record for bad in fitted.bad_rows(data)] == [5, 6, 7]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1], [[2]]], "different depths"),
        ([[[[1]]], [[[1, 2]]]], r"\[1, 1, any\]"),
        ([[[1], 2]], "both lists and single"),
        ([[[1, None]]], "missing item"),
    ],
)
def test_what_no_feature_can_hold_is_refused(values, message):
    with pytest.raises(bf.InputError, match=message):
        fit(bf.Passthrough(), values)


@pytest.mark.parametrize("shape", [[0], [-1], [None, 2, 2], [1] * 9, [10**6, 10**6]])
def test_a_shape_that_cannot_be_stored_is_refused(shape):
    with pytest.raises(bf.UsageError, match="shape"):
        bf.Passthrough(shape=shape)


def test_lengths_that_do_not_add_up_are_refused_when_parsing():
    example = bf.Example()
    example.features.feature["x"].int64_list.value.extend([1, 2])
    example.features.feature["n"].int64_list.value.extend([3, -1])
    with pytest.raises(bf.FormatError, match='Record 0: the lengths in "n"'):
        bf.parse_example([example.SerializeToString()], [bf.ListOfListsFeature("x", "n", np.int64)])


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize("first", [[], [bf.Truncate(last=5)]])
def test_the_fields_of_a_list_of_structs_stay_of_one_length(as_table, first):
    items = [[{"id": "a", "weight": 0.5}, {"id": None, "weight": 2.0}], None, []]
    data = pa.table({"items": items}) if as_table else [{"items": value} for value in items]
    ids = bf.Vocabulary("id", encode_missing=True)
    alone = bf.FeatureSpec().optional("items.id", first[0].then(ids) if first else ids)
    fitted = bf.FittedSpec.from_json(alone.optional("items.weight", bf.Passthrough("weight")).fit(data).to_json())
    assert fitted.transform(data).to_pydict() == {"id": [[1, 0], None, []], "weight": [[0.5, 2.0], None, []]}
    assert not fitted.example({"items": None}).features.feature
    assert alone.fit(data).transform(data)["id"].to_pylist() == [[1, 0], [0], []]


def test_only_lists_that_run_side_by_side_are_kept_alike():
    spec = bf.FeatureSpec().optional("a.ids", bf.Vocabulary("id", encode_missing=True))
    spec = spec.optional("a.floats", bf.Passthrough("x"))
    structs = [{"a": [{"ids": "k", "floats": 0.5}] * 100}, {"a": None}]
    parallel = spec.fit(structs).to_batch(structs)
    assert parallel["id"].indices.tolist() == parallel["x"].indices.tolist()
    embedded = [{"a": {"ids": ["k"], "floats": [0.5] * 100}}, {"a": None}]
    apart = spec.fit(embedded).to_batch(embedded)
    assert apart["id"].values.tolist() == [1, 0]
    assert apart["x"].shape == (2, 100)
