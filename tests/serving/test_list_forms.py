"""A model gets its lists in the form that it was trained on."""

import numpy as np
import pytest

import beam_features as bf
from tests.cli.test_record_commands import run
from tests.serving.requests import assert_same_batch, raw_example, tensors_of
from tests.serving.runtimes import OnnxRuntime, TensorFlowRuntime

ROWS = [
    {"ids": ["a", "b", "a"], "weights": [0.5], "words": ["x"], "n": 1},
    {"ids": [], "weights": [], "words": [], "n": 2},
    {"ids": ["a"], "weights": [1.5, 0.0], "words": ["y", "z"], "n": 3},
]
FITTED = (
    bf.FeatureSpec()
    .required("ids", bf.Vocabulary())
    .required("weights", bf.Passthrough())
    .required("words", bf.Passthrough())
    .required("n", bf.Identity())
    .fit(ROWS)
)
PADDED = {
    "ids": [[0, 1, 0], [-1, -1, -1], [0, -1, -1]],
    "ids_length": [3, 0, 1],
    "weights": [[0.5, 0], [0, 0], [1.5, 0]],
    "weights_length": [1, 0, 2],
    "words": [[b"x", b""], [b"", b""], [b"y", b"z"]],
    "words_length": [1, 0, 2],
    "n": [1, 2, 3],
}
EXPORTED = {
    "padded": PADDED,
    "padded_batch": PADDED | {"ids": [[0, 1, 0], [0, 0, 0], [0, 0, 0]]},
    "ragged": {
        "ids_values": [0, 1, 0, 0],
        "ids_offsets": [0, 3, 3],
        "weights_values": [0.5, 1.5, 0],
        "weights_offsets": [0, 1, 1],
        "words_values": [b"x", b"y", b"z"],
        "words_offsets": [0, 1, 1],
        "n": [1, 2, 3],
    },
}
FEATURES = {
    "ids": bf.VariableLengthFeature("ids", np.int64),
    "weights": bf.VariableLengthFeature("weights", np.float32),
    "words": bf.VariableLengthFeature("words", bytes),
    "n": bf.FixedLengthFeature("n", [], np.float32),
}


def plain(outputs):
    as_bytes = np.vectorize(lambda text: text.encode() if isinstance(text, str) else text, [object])
    return {key: as_bytes(array).tolist() for key, array in outputs.items()}


def records(rows):
    return bf.Dataset.of([FITTED.example(row).SerializeToString() for row in rows])


def test_training_gives_what_the_exports_are_held_to():
    assert plain(*records(ROWS).batch(3).parse(FEATURES, lists="padded")) == EXPORTED["padded"]
    assert plain(*records(ROWS).parse(FEATURES).padded_batch(3)) == EXPORTED["padded_batch"]


@pytest.mark.parametrize("lists", ["sparse", "ragged", "padded"])
def test_to_batch_gives_the_form_of_training_also_for_a_list_in_the_context(lists):
    assert_same_batch(FITTED.to_batch(ROWS, lists=lists), *records(ROWS).batch(3).parse(FEATURES, lists=lists))
    user = {"ids": ["b", "a"]}
    candidates = [{key: row[key] for key in row.keys() - user.keys()} for row in ROWS]
    (trained,) = records([row | user for row in ROWS]).batch(3).parse(FEATURES, lists=lists)
    assert_same_batch(FITTED.to_batch(candidates, user, lists=lists), trained)
    assert list(FITTED.to_batch([], user, lists=lists)) == list(trained)


def test_a_list_of_lists_in_the_context_is_repeated_whole():
    rows = [{"visits": [[1, 2], []], "n": 1}]
    fitted = bf.FeatureSpec().required("visits", bf.Passthrough()).required("n", bf.Identity()).fit(rows)
    batch = fitted.to_batch([{"n": 1}, {"n": 2}], {"visits": [[7], [], [8, 9]]}, lists="padded")
    assert batch["visits"].tolist() == [[[7, -1], [-1, -1], [8, 9]]] * 2
    assert batch["visits_row_lengths"].tolist() == [[1, 0, 2]] * 2


def test_an_unknown_form_is_refused():
    with pytest.raises(bf.UsageError, match="lists must be one of"):
        FITTED.to_batch(ROWS, lists="dense")


@pytest.mark.peers
@pytest.mark.parametrize("lists", [None, "ragged", "padded_batch"])
def test_the_exports_give_the_form_of_training(tmp_path, lists):
    options = {"lists": lists} if lists else {}
    for runtime in TensorFlowRuntime(FITTED, tmp_path, **options), OnnxRuntime(FITTED, **options):
        assert plain(runtime.run(tensors_of(ROWS, runtime.inputs))) == EXPORTED[lists or "padded"]
        for rows in [], ROWS[1:2]:
            assert runtime.run(tensors_of(rows, runtime.inputs)).keys() == EXPORTED[lists or "padded"].keys()


@pytest.mark.peers
def test_a_model_of_ragged_tensors_gets_them_or_is_refused(tf, tmp_path):
    import keras

    class Total(keras.layers.Layer):
        def call(self, ids):
            return tf.reduce_sum(ids + 1, axis=1)

        def compute_output_spec(self, ids):
            return keras.KerasTensor([None], "int64")

    ids = keras.Input([None], dtype="int64", ragged=True, name="ids")
    model = keras.Model({"ids": ids}, Total()(ids))
    with pytest.raises(bf.UsageError, match='lists="ragged"'):
        FITTED.to_tensorflow(lists="padded").save(tmp_path, model)
    FITTED.to_tensorflow().save(tmp_path, model)
    module = FITTED.to_tensorflow(lists="ragged")
    examples = tf.constant([raw_example(row).SerializeToString() for row in ROWS[::2]])
    assert module.from_examples(examples)["ids"].to_list() == [[0, 1, 0], [0]]
    loaded = tf.saved_model.load(str(tmp_path))
    assert loaded.signatures["examples"](examples=examples)["prediction"].numpy().tolist() == [4, 1]
    inputs = {
        name: keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name) for name, spec in module.input_specs.items()
    }
    whole = keras.Model(inputs, model({"ids": module(inputs)["ids"]}))
    given = tensors_of(ROWS, {name: (spec.dtype.name, spec.shape.rank) for name, spec in module.input_specs.items()})
    assert whole({name: tf.constant(array) for name, array in given.items()}).numpy().tolist() == [4, 0, 1]


@pytest.mark.peers
def test_a_model_that_masks_zeros_is_not_given_other_padding(tf, tmp_path):
    import keras

    ids = keras.Input([None], dtype="int64", name="ids")
    model = keras.Model(ids, keras.layers.Embedding(2, 1, mask_zero=True)(ids))
    with pytest.raises(bf.UsageError, match='lists="padded_batch"'):
        FITTED.to_tensorflow(lists="padded").save(tmp_path, model)


@pytest.mark.peers
def test_the_command_says_how_it_gives_lists(tmp_path):
    onnx = pytest.importorskip("onnx", reason="ONNX is not installed; run `make peers`")
    FITTED.save(tmp_path / "settings.json")
    export = "export", tmp_path / "settings.json", tmp_path / "features.onnx", "--to", "onnx", "--overwrite"
    assert "integers with -1" in run(*export)
    run(*export, "--lists", "ragged")
    assert [output.name for output in onnx.load(tmp_path / "features.onnx").graph.output][:2] == [
        "ids_values",
        "ids_offsets",
    ]
