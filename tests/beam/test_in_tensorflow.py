import numpy as np
import pyarrow as pa
import pytest

import beam_features as bf
from tests.running import pipeline, records_of, save, shards_in, written

pytestmark = pytest.mark.peers


@pytest.mark.parametrize(("compression", "name"), [("none", ""), ("gzip", "GZIP"), ("deflate", "ZLIB")])
@pytest.mark.parametrize("level", [1, 6])
def test_tensorflow_reads_every_compression(compression, name, level, tf, tmp_path):
    table = pa.table({f"c{n}": np.random.default_rng(n).zipf(1.2, 8000) for n in range(30)})
    spec = bf.FeatureSpec.combine(*(bf.FeatureSpec().required(name, bf.Passthrough()) for name in table.column_names))
    save([table], spec, tmp_path, compression=compression, compression_level=level, num_shards=3)
    (records,) = tf.data.TFRecordDataset(list(map(str, shards_in(tmp_path))), name).batch(10_000)
    parsed = tf.io.parse_example(records, dict.fromkeys(table.column_names, tf.io.FixedLenFeature([], tf.int64)))
    assert {key: tensor.numpy().tolist() for key, tensor in parsed.items()} == table.to_pydict()


def test_tensorflows_own_examples_can_be_merged_and_saved(tf, tmp_path):
    def group(number):
        return [tf.train.Example(features={"feature": {key: {"int64_list": {"value": [number]}}}}) for key in "ab"]

    with pipeline() as p:
        groups = records_of(p, [group(1), group(2)])
        groups | bf.SaveAsTfExampleFile(tmp_path / "groups")
        groups | bf.MergeExamples() | bf.SaveAsTfExampleFile(tmp_path / "merged")
    assert written(tmp_path / "groups") == written(tmp_path / "merged") == [{"a": [1], "b": [1]}, {"a": [2], "b": [2]}]
