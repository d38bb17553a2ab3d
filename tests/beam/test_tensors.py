"""Tensors and lists of lists, from a Parquet file to training and serving."""

import json
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import beam_features as bf
from tests.cli.test_record_commands import run
from tests.parsing.comparing import assert_same
from tests.running import pipeline
from tests.serving.runtimes import OnnxRuntime, TensorFlowRuntime

IMAGES = np.arange(18, dtype=np.float32).reshape(3, 2, 3).transpose(0, 2, 1)
SESSIONS = [[[1, 2], [], [3]], None, [[4]]]
BOXES = [[[1, 2], [3, 4]], [[5, 6], [7, 8]], None]
WORDS = [["a", "b"], None, ["c", ""]]
TABLE = pa.table(
    {"image": pa.FixedShapeTensorArray.from_numpy_ndarray(IMAGES), "box": BOXES, "words": WORDS, "sessions": SESSIONS}
)
SPEC = bf.MultiFeatureSpec(
    dense=bf.FeatureSpec()
    .required("image", bf.Passthrough())
    .optional("box", bf.Passthrough(shape=[2, 2]))
    .optional("words", bf.Passthrough(shape=[2])),
    ragged=bf.FeatureSpec().optional("sessions", bf.Passthrough()),
)
DENSE = {"image": IMAGES.tolist(), "box": [*BOXES[:2], [[0, 0], [0, 0]]]}
READ_BY_TFX = """
import json, sys
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform.tf_metadata import schema_utils
from tfx_bsl.tfxio import dataset_options, tf_example_record

schema = text_format.Parse(open(sys.argv[1] + "/_schema.pbtxt").read(), schema_pb2.Schema())
shards = tf.io.gfile.glob(sys.argv[1] + "/part-*")
[records] = tf.data.TFRecordDataset(shards, "GZIP").batch(9)
by_tft = tf.io.parse_example(records, schema_utils.schema_as_feature_spec(schema).feature_spec)
tfxio = tf_example_record.TFExampleRecord(shards, schema=schema, telemetry_descriptors=["test"])
[batch] = tfxio.RecordBatches(dataset_options.RecordBatchesOptions(9, num_epochs=1, shuffle=False))
for parsed in by_tft, tfxio.TensorAdapter().ToBatchTensors(batch):
    dense = {key: parsed[key].numpy().tolist() for key in ("image", "box")}
    print(json.dumps(dense | {"sessions": parsed["sessions"].to_list()}))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("tensors")
    pq.write_table(TABLE, root / "rows.parquet")
    with pipeline() as p:
        extracted = p | bf.ReadParquet(root / "rows.parquet") | bf.ExtractFeatures(SPEC)
        extracted | bf.SaveAsTfExampleFile(root / "out", statistics=True)
    return root / "out"


def test_training_and_serving_get_them_in_their_shape(folder):
    [batch] = bf.Dataset.open(folder).batch(3).parse()
    assert {key: batch[key].tolist() for key in DENSE} == DENSE
    assert batch["sessions"].to_dense().tolist() == [[[1, 2], [0, 0], [3, 0]], [[0, 0]] * 3, [[4, 0], [0, 0], [0, 0]]]
    assert batch["sessions_row_lengths"].values.tolist() == [2, 0, 1, 1]
    assert batch["sessions_present"].tolist() == [True, False, True]
    fitted = bf.FittedSpec.load(folder)
    np.testing.assert_equal(_plain(fitted.to_batch(TABLE)), _plain(batch))
    rows = zip(IMAGES, BOXES, WORDS, SESSIONS, strict=True)
    served = [fitted.example(dict(zip(TABLE.column_names, row, strict=True))) for row in rows]
    assert served == list(map(bf.Example.FromString, bf.Dataset.open(folder)))


def test_the_raw_columns_are_described_by_their_items(folder):
    assert "Passed: all 4 columns" in run("diff", folder, folder.parent / "rows.parquet")


def _plain(batch):
    return {key: array.to_dense() if isinstance(array, bf.SparseArray) else array for key, array in batch.items()}


@pytest.mark.peers
def test_tensorflow_parses_them_by_the_schema(folder, tool, tf):
    done = subprocess.run([tool("tft", "python"), "-c", READ_BY_TFX, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    expected = DENSE | {"sessions": [row or [] for row in SESSIONS]}
    assert list(map(json.loads, done.stdout.splitlines())) == [expected, expected]
    chain = bf.Dataset.open(folder).batch(3).parse()
    assert_same(*chain, *chain.to_tensorflow())


@pytest.mark.peers
@pytest.mark.parametrize("runtime", [TensorFlowRuntime, OnnxRuntime])
def test_an_export_takes_tensors_flat_and_refuses_lists_of_lists(folder, runtime):
    fitted = bf.FittedSpec.load(folder)
    served = runtime(fitted.select("dense"))
    given = {
        "image": IMAGES.reshape(3, 6).astype(np.float64),
        "image_length": np.array([6, 6, 6]),
        "box": np.reshape(DENSE["box"], (3, 4)),
        "box_length": np.array([4, 4, -1]),
        "words": np.array([row or ["", ""] for row in WORDS], object),
        "words_length": np.array([2, -1, 2]),
    }
    found = served.run(given)
    assert {key: found[key].tolist() for key in DENSE} == DENSE
    assert found["words"].astype(bytes).tolist() == [[b"a", b"b"], [b"", b""], [b"c", b""]]
    assert found["box_present"].tolist() == [True, True, False]
    assert served.run(given | {"box_length": np.array([4, 3, -1])}) is None
    with pytest.raises(bf.UsageError, match=r'"sessions": .* list of lists'):
        runtime(fitted)
