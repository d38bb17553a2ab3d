"""Adult, end to end, against scikit-learn, Beam's own reader, TensorFlow and tf.Transform."""

import json
import runpy
import subprocess
import sys
from unittest import mock

import apache_beam as beam
import crc32c
import numpy as np
import pandas as pd
import pytest
from apache_beam.io import tfrecordio
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from tests.conftest import ROOT
from tests.running import collect, pipeline, shards_in, written

RECORDS = {"train": 32_561, "test": 16_281}
SCALERS = dict.fromkeys(["age", "education-num", "capital-gain", "capital-loss"], StandardScaler)
SCALERS["hours-per-week"] = lambda: MinMaxScaler(clip=True)
ONE_HOT = ["workclass", "education", "marital-status", "occupation", "relationship", "race", "sex"]


@pytest.fixture(scope="module")
def adult(shared, tmp_path_factory):
    """The output folder, with a subfolder for each layout, and the rows as pandas reads them."""
    out, paths = tmp_path_factory.mktemp("adult"), [shared / f"data/adult/adult.{part}.gz" for part in ["data", "test"]]
    for layout in ["flat", "vector"]:
        with mock.patch.object(sys, "argv", ["adult.py", *map(str, [*paths, out / layout]), "--layout", layout]):
            names = runpy.run_path(str(ROOT / "pipelines/adult.py"), run_name="__main__")["COLUMNS"]
    read = {"names": names, "skipinitialspace": True, "na_values": ["?"], "keep_default_na": False}
    return out, {"train": pd.read_csv(paths[0], **read), "test": pd.read_csv(paths[1], skiprows=1, **read)}


def test_the_values_equal_scikit_learns(adult):
    out, frames = adult
    train, test = frames["train"], frames["test"]
    for name, frame in frames.items():
        records = written(out / "vector" / name)
        assert len(records) == RECORDS[name]
        for column, scaler in SCALERS.items():
            expected = scaler().fit(train[[column]]).transform(frame[[column]]).astype(np.float32)
            np.testing.assert_array_max_ulp(np.float32([r[column.replace("-", "_")] for r in records]), expected, 1)
        assert [r["label"][0] for r in records] == frame["income"].str.startswith(">").astype(int).tolist()
    flat = written(out / "flat/test")
    for column in ONE_HOT:
        encoder = OneHotEncoder(handle_unknown="ignore").fit(train[[column]].dropna())
        expected, key = encoder.transform(test[[column]]).tolil().rows.tolist(), column.replace("-", "_")
        assert [r.get(f"{key}_indices", []) for r in records] == expected
        keys = [name.replace("-", "_") for name in encoder.get_feature_names_out()]
        assert [[n for n, key in enumerate(keys) if r.get(key) == [1]] for r in flat] == expected


def test_beams_own_reader_reads_them(adult, monkeypatch):
    monkeypatch.setattr(tfrecordio._default_crc32c_fn, "fn", crc32c.crc32c)
    with pipeline() as p:
        counted = p | beam.io.ReadFromTFRecord(str(adult[0] / "flat/test/part-*")) | beam.combiners.Count.Globally()
        counts = collect(counted)
    assert counts() == [RECORDS["test"]]


PARSE_WITH_TFT = """
import glob, json, sys
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform.tf_metadata import schema_utils

results = {}
for folder in sys.argv[1:]:
    schema = text_format.Parse(open(f"{folder}/_schema.pbtxt").read(), schema_pb2.Schema())
    spec = schema_utils.schema_as_feature_spec(schema).feature_spec
    records = list(tf.data.TFRecordDataset(glob.glob(f"{folder}/part-*"), "GZIP").batch(10**6))[0]
    parsed = tf.io.parse_example(records, spec)
    dense = {key: tf.sparse.to_dense(t) if isinstance(t, tf.SparseTensor) else t for key, t in parsed.items()}
    results[folder] = {key: [t.shape.as_list(), float(tf.reduce_sum(t))] for key, t in dense.items()}
print(json.dumps(results))
"""


@pytest.mark.peers
def test_tensorflow_parses_every_record_with_the_spec_that_tf_transform_derives(adult, tool):
    out, frames = adult
    folders = [str(out / layout / name) for layout in ["flat", "vector"] for name in RECORDS]
    done = subprocess.run([tool("tft", "python"), "-c", PARSE_WITH_TFT, *folders], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    results = json.loads(done.stdout.splitlines()[-1])
    for name, count in RECORDS.items():
        flat, vector, workclass = results[f"{out}/flat/{name}"], results[f"{out}/vector/{name}"], frames[name].workclass
        assert flat["label"] == vector["label"] == [[count], {"train": 7841, "test": 3846}[name]]
        assert flat["workclass_Private"] == [[count], (workclass == "Private").sum()]
        assert vector["workclass"] == [[count, 8], workclass.notna().sum()]
        assert len(vector) == 14 and len(shards_in(out / "flat" / name)) == 1
