"""SavedModels and ONNX models, as people deploy them."""

import json
import math
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import beam_features as bf
from beam_features.cli import main
from tests.running import pipeline
from tests.serving import subjects
from tests.serving.requests import differences, raw_example, tensors_of
from tests.serving.runtimes import OnnxRuntime, TensorFlowRuntime
from tests.serving.test_requests import Softsign

pytestmark = pytest.mark.peers
LABELS = ["", "two\nlines", "日本", *(f"label {number}" for number in range(3000))]


@pytest.fixture(params=["TensorFlow", "ONNX"])
def runtime_of(request, tmp_path):
    return OnnxRuntime if request.param == "ONNX" else lambda fitted: TensorFlowRuntime(fitted, tmp_path / "model")


def served(runtime, rows):
    return runtime.run(tensors_of(rows, runtime.inputs))


@pytest.fixture(scope="module")
def large():
    spec = bf.FeatureSpec().optional("Trip Miles", bf.StandardScaler()).optional("class", bf.Vocabulary())
    rows = [{"Trip Miles": number % 2 * 4, "class": label, "größe/cm": 1} for number, label in enumerate(LABELS[:3002])]
    return spec.optional("größe/cm", Softsign("soft")).fit(rows)


def test_columns_keep_their_names_and_labels_their_ids(large, runtime_of):
    rows = [{"Trip Miles": 6, "class": label, "größe/cm": 3} for label in [*LABELS, None]]
    runtime = runtime_of(large)
    assert set(runtime.inputs) == {"Trip Miles", "class", "class_present", "größe/cm"}
    outputs = served(runtime, rows)
    assert not list(differences(outputs, large.to_batch(rows)))
    assert (outputs["Trip_Miles"][0], outputs["soft"][0], len(set(outputs["class"]))) == (2, 0.75, 3003)


def test_an_export_reads_text_as_the_job_did(runtime_of, tmp_path):
    (tmp_path / "in.csv").write_text("x,town,zone\n1.5,Oslo,3.0\n-999, Bern ,4.0\n7.5,?,\n")
    spec = (
        bf.FeatureSpec()
        .optional("x", bf.Passthrough())
        .optional("town", bf.Vocabulary())
        .optional("zone", bf.Vocabulary())
    )
    with pipeline() as p:
        rows = p | bf.ReadCsv(tmp_path / "in.csv", null_values=["", "?", "-999"])
        _ = rows | bf.ExtractFeatures(spec) | bf.SaveAsTfExampleFile(tmp_path / "out")
    rows = [
        {"x": -999, "town": "  Oslo ", "zone": "4"},
        {"x": 2, "town": " ?", "zone": "4.00"},
        {"x": 0, "town": "Bern", "zone": " "},
    ]
    outputs = served(runtime_of(bf.FittedSpec.load(tmp_path / "out")), rows)
    np.testing.assert_equal(outputs, {"x": [math.nan, 2, 0], "town": [1, -1, 0], "zone": [1, 1, -1]})


def test_every_spelling_of_a_null_number_is_missing(runtime_of, tmp_path):
    (tmp_path / "in.csv").write_text("town\nOslo\nOslo\nEssen\n-999\n")
    spec = bf.FeatureSpec().optional("town", bf.Vocabulary(oov_buckets=1))
    with pipeline() as p:
        rows = p | bf.ReadCsv(tmp_path / "in.csv", null_values=["", "-999"])
        _ = rows | bf.ExtractFeatures(spec) | bf.SaveAsTfExampleFile(tmp_path / "out")
    fitted = bf.FittedSpec.load(tmp_path / "out")
    runtime = runtime_of(fitted)
    nulls = ["-999.0", "-9.99E2", "−999", "\N{NO-BREAK SPACE}-999\N{THIN SPACE}"]
    rows = [{"town": town} for town in ["Oslo", "Essen", "-9.98E2", "Route 66\n", *nulls]]
    assert served(runtime, rows)["town"].tolist() == fitted.to_batch(rows)["town"].tolist() == [1, 2, 0, 0, *[-1] * 4]
    answer = served(runtime, [{"town": "-999\r\n"}])
    assert answer is None if isinstance(runtime, OnnxRuntime) else answer["town"].tolist() == [-1]


def test_times_come_as_epochs(runtime_of):
    parts = bf.DateParts("t", parts=["year", "hour"], time_zone="Europe/Paris")
    fitted = bf.FeatureSpec().optional(bf.Sql("to_timestamp(seconds)"), parts).fit([{"seconds": 0.5}])
    rows = [{"seconds": seconds} for seconds in (1719792000.0, 1704067199.0, -1e9, None)]
    assert not list(differences(served(runtime_of(fitted), rows), fitted.to_batch(rows)))


def test_a_bad_row_fails_the_request(runtime_of):
    spec = bf.FeatureSpec().required("x", bf.StandardScaler()).optional("tags", bf.NHotEncoder())
    fitted = spec.fit([{"x": 1, "tags": ["a"]}])
    runtime = runtime_of(fitted)
    assert served(runtime, [{"x": 1, "tags": []}, {"x": None, "tags": []}]) is None
    said = (
        runtime.error
        if isinstance(runtime, TensorFlowRuntime)
        else str(runtime.session.get_modelmeta().custom_metadata_map)
    )
    assert "the value is missing, but the column is required" in said.replace("\\", "")
    assert (
        runtime.run(tensors_of([{"x": 1, "tags": ["a"]}] * 2, runtime.inputs) | {"tags_length": np.array([2, 1])})
        is None
    )


def test_raw_examples_give_what_they_do_in_python(tf):
    _, fitted, rows = subjects.of_all_cases(20)
    # An Example cannot hold pairs.
    pairs = {
        name
        for row in rows
        for name, value in row.items()
        if tuple in map(type, [value, *(value if type(value) is list else [])])
    }
    requests = [raw_example({name: row[name] for name in row.keys() - pairs}).SerializeToString() for row in rows] + [
        b""
    ]
    signature = fitted.to_tensorflow().from_examples
    outputs = {key: tensor.numpy() for key, tensor in signature(examples=tf.constant(requests)).items()}
    assert not list(differences(outputs, fitted.to_batch([bf.Example.FromString(one) for one in requests])))
    with pytest.raises(tf.errors.InvalidArgumentError, match="c0x"):
        signature(examples=tf.constant([raw_example({"c0x": ["a", "b"]}).SerializeToString()]))


@pytest.mark.filterwarnings("ignore:When providing `inputs` as a dict")  # Keras allows no slash in a name.
def test_the_module_works_in_tf_data_and_in_keras(large, tf, tmp_path):
    import keras

    module = large.to_tensorflow()
    raw = {
        "Trip Miles": np.array([2 + 2**-30, 6]),
        "class": ["日本", "?"],
        "class_present": [True, True],
        "größe/cm": np.array([3, 1]),
    }
    [batch] = tf.data.Dataset.from_tensor_slices(raw).batch(2).map(module)
    assert (batch["Trip_Miles"].numpy().tolist(), batch["soft"].numpy().tolist()) == ([2**-31, 2], [0.75, 0.5])

    specs = module.input_specs
    inputs = {name: keras.Input(spec.shape[1:], dtype=spec.dtype.name) for name, spec in specs.items()}
    features = module(inputs)
    model = keras.Model(inputs, keras.ops.multiply(features["Trip_Miles"], features["soft"]))
    tensors = {name: tf.constant(values, specs[name].dtype) for name, values in raw.items()}
    assert model.predict(tf.data.Dataset.from_tensors(tensors), verbose=0).tolist() == [0.75 * 2**-31, 1]


def test_a_saved_model_loads_where_the_package_is_not(large, tool, tf, tmp_path):
    large.save(tmp_path / "settings.json")
    command = ["export", str(tmp_path / "settings.json"), str(tmp_path / "first"), "--to", "saved_model"]
    results = [CliRunner().invoke(main, command + flags) for flags in ([], [], ["--overwrite"])]
    assert [result.exit_code for result in results] == [0, 4, 0], results[0].output
    assert "Trip Miles: float64 [N]" in results[0].output
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    graph = (moved / "saved_model.pb").read_bytes()
    assert b"label 2000" not in graph
    assert b"PyFunc" not in graph
    script = """
import importlib.util, json, sys, tensorflow as tf
assert importlib.util.find_spec("beam_features") is None
model = tf.saved_model.load("moved")
outputs = model.signatures["examples"](examples=tf.constant([bytes.fromhex(sys.argv[1])]))
print(json.dumps({key: tensor.numpy().tolist() for key, tensor in outputs.items()}))
"""
    row = {"Trip Miles": 6, "class": "two\nlines", "größe/cm": 3.0}
    command = [tool("tft", "python"), "-I", "-c", script, raw_example(row).SerializeToString().hex()]
    printed = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(printed) == {key: array.tolist() for key, array in large.to_batch([row]).items()}


def test_onnx_has_standard_operators_only():
    pytest.importorskip("onnx", reason="ONNX is not installed; run `make peers`")
    assert {node.domain for node in subjects.of_a_shop().fitted.to_onnx().graph.node} == {"", "ai.onnx.ml"}


def test_inputs_that_tensorflow_cannot_tell_apart_are_refused(tf, tmp_path):
    spec = bf.FeatureSpec().optional("a b", bf.Identity("x")).optional("a_b", bf.Identity("y"))
    with pytest.raises(bf.UsageError, match='"a b" and "a_b"'):
        spec.fit([{"a b": 1, "a_b": 2}]).to_tensorflow().save(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_truth_value_may_come_as_a_number(runtime_of):
    spec = bf.FeatureSpec().optional("vip", bf.Vocabulary()).optional("both", bf.Vocabulary())
    fitted = spec.optional("both", bf.Identity("number")).fit(
        [{"vip": value, "both": value} for value in (True, True, False)]
    )
    rows = [{"vip": text, "both": number} for text, number in [("1", 1), ("0.0", 0), ("TRUE", None), ("2", 1)]]
    outputs = served(runtime_of(fitted), rows)
    assert (outputs["vip"].tolist(), outputs["both"].tolist()) == ([0, 1, 0, -1], [0, 1, -1, 0])


def test_a_prediction_does_not_depend_on_the_other_rows_of_the_request(tf, tmp_path):
    import keras

    fitted = bf.FeatureSpec().optional("Tags", bf.Vocabulary(reserved=["<pad>"])).fit([{"Tags": ["a", "b", "c"]}])
    tags = keras.Input((None,), dtype="int64", name="Tags")
    mean = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(4, 1, mask_zero=True)(tags))
    model = keras.Model(tags, [mean, mean * 2])
    fitted.to_tensorflow().save(tmp_path, model)
    loaded = tf.saved_model.load(str(tmp_path))
    requests = [raw_example({"tags": some}).SerializeToString() for some in (["b"], ["a", "b", "c"])]
    for examples in requests, requests[:1]:
        served = loaded.signatures["examples"](examples=tf.constant(examples))
        np.testing.assert_allclose(served["prediction_1"][0], 2 * model.get_weights()[0][2])
    with pytest.raises(bf.UsageError, match="is no feature"):
        fitted.to_tensorflow().save(tmp_path, keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]))


def test_values_that_have_been_changed_or_would_be_are_refused(tf):
    spec = bf.FeatureSpec().required("time", bf.StandardScaler()).required("id", bf.Passthrough())
    fitted = spec.fit([{"time": 1706702400, "id": 1}, {"time": 1706702410, "id": 2}])
    module = fitted.to_tensorflow()
    assert module({"time": [1706702410.0], "id": [8]})["time"] == 1
    for inputs in {"time": tf.constant([1706702410.0]), "id": [8]}, {"time": [0], "id": np.array([8.7])}:
        with pytest.raises(bf.UsageError, match="but must be"):
            module(inputs)
    with pytest.raises(bf.InputError, match="the record is"):
        fitted.example(tf.constant(b"\n\0"))
