"""SequenceExamples, from the save to training and to the commands."""

import json
import subprocess

import apache_beam as beam
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import beam_features as bf
from beam_features.beam.pieces import piece_of_groups
from beam_features.records.framing import unframe_records
from beam_features.report.profile import Profile
from beam_features.storage.opening import open_path
from tests.beam.test_write_stream import stream
from tests.cli.test_record_commands import run
from tests.parsing.comparing import assert_same
from tests.running import example_of, payloads_in, pipeline, records_of, shards_in


def sequence(context, **lists):
    message = bf.SequenceExample(context=example_of(**context).features, feature_lists={})
    for name, steps in lists.items():
        features = [example_of(step=step).features.feature["step"] if step else {} for step in steps]
        message.feature_lists.feature_list[name].MergeFrom(
            type(message.feature_lists.feature_list[name])(feature=features)
        )
    return message


SESSIONS = [
    sequence({"user": [1], "query": [b"a"]}, clicks=[[5], [0], [7]], query=[[b"x", b"y"], [], [b"z"]]),
    sequence({"user": [2], "query": [b"b"]}, clicks=[], place=[[0.5, 1.5]]),
    sequence({"user": [3], "query": [b"c"]}, clicks=[[9]]),
]
RECORDS = [message.SerializeToString(deterministic=True) for message in SESSIONS]
CLICKS = [[5, 0, 7], [], [9]]
READ_BY_TFX = """
import json, sys
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx_bsl.coders import sequence_example_coder
from tfx_bsl.tfxio import tensor_representation_util, tf_sequence_example_record

schema = text_format.Parse(open(sys.argv[1] + "/_schema.pbtxt").read(), schema_pb2.Schema())
[records] = tf.data.TFRecordDataset(tf.io.gfile.glob(sys.argv[1] + "/part-*"), "GZIP").batch(9)
specs = tensor_representation_util.CreateTfSequenceExampleParserConfig(schema)
context, lists, _ = tf.io.parse_sequence_example(records, *specs)
decoder = sequence_example_coder.SequenceExamplesToRecordBatchDecoder("##SEQUENCE##", schema.SerializeToString())
adapter = tf_sequence_example_record.TFSequenceExampleBeamRecord("tfrecord", ["test"], schema).TensorAdapter()
for parsed in context | lists, adapter.ToBatchTensors(decoder.DecodeBatch(records.numpy().tolist())):
    print(json.dumps([parsed["user"].numpy().tolist(), parsed["clicks"].to_list(), parsed["place"].to_list()]))
"""


def stored(folder):
    return [payload for shard in shards_in(folder) for payload in payloads_in(shard)]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("sequences")
    groups = [[example_of(user=[0], query=[b""]), record, sequence({}, added=[[1]])] for record in RECORDS]
    with pipeline() as p:
        records_of(p, [SESSIONS[0], *RECORDS[1:]]) | bf.SaveAsTfExampleFile(root / "alone", statistics=True)
        grouped = records_of(p, groups, "Groups")
        grouped | bf.SaveAsTfExampleFile(root / "groups")
        grouped | bf.MergeExamples() | beam.Reshuffle() | bf.SaveAsTfExampleFile(root / "merged")
    return root


def test_they_are_written_whole_alone_and_in_groups(root):
    assert stored(root / "alone") == RECORDS
    expected = [bf.SequenceExample.FromString(one + sequence({}, added=[[1]]).SerializeToString()) for one in RECORDS]
    for name in "groups", "merged":
        found = map(bf.SequenceExample.FromString, stored(root / name))
        assert sorted(found, key=lambda one: one.context.feature["user"].int64_list.value[0]) == expected
    listed = json.loads((root / "alone/_tf_record_spec.json").read_text())["features"]
    assert [feature["name"] for feature in listed] == ["query", "user"]


def test_training_gets_the_context_and_the_feature_lists(root, tmp_path):
    run("convert", root / "alone", tmp_path / "copy", "--compression", "none")
    assert run("verify", tmp_path / "copy").startswith("OK. Records: 3")
    assert stored(tmp_path / "copy") == RECORDS
    [batch] = bf.Dataset.open(tmp_path / "copy").batch(3).parse(lists="padded")
    assert batch["query"].tolist() == [b"a", b"b", b"c"]
    assert batch["clicks"].tolist() == [[5, 0, 7], [-1, -1, -1], [9, -1, -1]]
    assert batch["clicks_length"].tolist() == [3, 0, 1]
    assert batch["place"].tolist() == [[[0, 0]], [[0.5, 1.5]], [[0, 0]]]
    assert batch["query_list"][0].tolist() == [[b"x", b"y"], [b"", b""], [b"z", b""]]
    assert [row["clicks"].values.tolist() for row in bf.Dataset.open(root / "alone").parse()] == CLICKS


def test_the_windows_of_a_stream_keep_them_and_parse_together(tmp_path):
    wider = sequence({"user": [4], "query": [b"d"]}, clicks=[[1, 2]])
    with pipeline(streaming=True) as p:
        stream(p, (1, RECORDS[0]), (12, RECORDS[1]), (25, wider)) | bf.SaveAsTfExampleFile(tmp_path, statistics=True)
    dataset = bf.Dataset.open(tmp_path)
    assert list(map(bf.SequenceExample.FromString, dataset)) == [*SESSIONS[:2], wider]
    [batch] = dataset.batch(3).parse(lists="padded")
    assert batch["clicks"][:, 0].tolist() == [[5, -1], [-1, -1], [1, 2]]


@pytest.mark.parametrize("with_sidecars", [True, False])
def test_the_commands_show_the_feature_lists(root, tmp_path, with_sidecars):
    path = root / "alone"
    if not with_sidecars:
        path = tmp_path / "sessions.tfrecords.gz"
        path.write_bytes(shards_in(root / "alone")[0].read_bytes())
    assert json.loads(run("cat", path, "-n", 1))["feature_lists"]["clicks"] == [[5], [0], [7]]
    features = json.loads(run("inspect", path, "--json"))["features"]
    assert sorted(tuple(feature.values()) for feature in features if "feature list" in feature["shape"]) == [
        ("clicks", "int64", "feature list of scalars"),
        ("place", "float32", "feature list of lists"),
        ("query", "bytes", "feature list of lists"),
    ]
    profiles = Profile.of(open_path(path), str(path)).features
    assert sorted(profiles) == [
        "clicks (feature list)",
        "place (feature list)",
        "query",
        "query (feature list)",
        "user",
    ]
    assert profiles["clicks (feature list)"].stats.num_stats.mean == 21 / 4
    run("report", path, "--output", tmp_path / "report.html")
    assert "clicks (feature list)" in (tmp_path / "report.html").read_text()
    job = yaml.safe_load(run("init", path))
    assert {"clicks", "place", "query_list"} <= {entry["column"] for entry in job["specs"]["features"]}


def test_a_job_reads_feature_lists_and_serving_agrees(root, tmp_path):
    spec = bf.FeatureSpec().optional("clicks", bf.Vocabulary()).optional("query_list", bf.Passthrough())
    with pipeline() as p:
        (
            p
            | bf.ReadTfExamples(root / "alone")
            | bf.ExtractFeatures(spec)
            | bf.SaveAsTfExampleFile(tmp_path, statistics=True)
        )
    written = list(map(bf.Example.FromString, stored(tmp_path)))
    assert written[0] == example_of(clicks=[1, 0, 2], query_list=[b"x", b"y", b"z"], query_list_row_lengths=[2, 0, 1])
    fitted = bf.FittedSpec.load(tmp_path)
    assert list(map(fitted.example, SESSIONS)) == list(map(fitted.example, RECORDS)) == written


@pytest.mark.parametrize(
    ("rule", "expected"), [("last", [[2]]), ("first", [[1], [1]]), ("concat", [[1], [1], [2]]), ("error", None)]
)
def test_feature_lists_of_one_name_merge_by_the_rule(rule, expected):
    group = [sequence({}, x=[[1], [1]]), sequence({}, x=[[2]])]
    if expected is None:
        with pytest.raises(bf.InputError, match='"x" occurs more than once'):
            bf.merge_examples(group, rule)
    else:
        assert bf.merge_examples(group, rule).feature_lists == sequence({}, x=expected).feature_lists


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (sequence({}, x=[[1], [b"a"]]).SerializeToString(), 'feature list "x": its steps have several kinds'),
        (RECORDS[0] + b"\x18\x01", "SaveAsTFRecord"),
        (b"\x12\x02\x0a\x05", "not a valid"),
    ],
)
def test_what_would_be_lost_or_could_not_be_parsed_is_refused(record, message):
    with pytest.raises(bf.FormatError, match=message):
        piece_of_groups([[RECORDS[1]], [record]], "last", None)


STEPS = st.lists(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=3), max_size=4)


@settings(max_examples=12)
@given(st.lists(st.none() | STEPS, min_size=1, max_size=5))
def test_any_steps_come_back_beside_plain_examples(rows):
    messages = [example_of(n=[1]) if steps is None else sequence({"n": [1]}, x=steps) for steps in rows]
    records = [message.SerializeToString() for message in messages]
    written = unframe_records(piece_of_groups([[record] for record in records], "last", None).framed.data)
    assert written.to_pylist() == records
    [parsed] = bf.parse_example(written, [bf.ListOfListsFeature("##SEQUENCE##.x", "##STEPS##.x", np.int64)])
    assert parsed.values.tolist() == [value for steps in rows for step in steps or () for value in step]
    assert [rows[row][step][at] for row, step, at in parsed.indices] == parsed.values.tolist()


@pytest.mark.peers
def test_tensorflow_and_tfx_read_them_by_the_schema(root, tool, tf):
    done = subprocess.run([tool("tft", "python"), "-c", READ_BY_TFX, root / "alone"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    expected = [[1, 2, 3], [[[5], [0], [7]], [], [[9]]], [[], [[0.5, 1.5]], []]]
    assert list(map(json.loads, done.stdout.splitlines())) == [expected, expected]
    opened = bf.Dataset.open(root / "alone")
    for lists in "sparse", "padded":
        for chain in opened.batch(2).parse(lists=lists), opened.parse(lists=lists):
            assert_same(list(chain), list(chain.to_tensorflow()))


@pytest.mark.peers
def test_tensorflows_own_class_is_saved_and_an_export_drops_no_list(tf, tmp_path):
    theirs = list(map(tf.train.SequenceExample.FromString, RECORDS))
    with pipeline() as p:
        records_of(p, theirs) | bf.SaveAsTfExampleFile(tmp_path)
    assert list(map(tf.train.SequenceExample.FromString, stored(tmp_path))) == theirs
    module = bf.FeatureSpec().optional("clicks", bf.Vocabulary()).fit(theirs).to_tensorflow()
    with pytest.raises(tf.errors.InvalidArgumentError, match="has feature lists"):
        module.from_examples(RECORDS)
