"""What a target cannot do exactly is refused. No framework is needed to find that out."""

import pytest
from click.testing import CliRunner

import beam_features as bf
from beam_features.cli import main
from beam_features.serving.export import exported
from beam_features.serving.targets import ONNX, TENSORFLOW
from tests.serving import subjects
from tests.serving.test_requests import Doubled

ROWS = [{"a": "x y", "n": 1.5}]
PLAIN = bf.FeatureSpec().optional("a", bf.Vocabulary("id", oov_buckets=1)).optional("n", bf.StandardScaler())
OTHERS = (
    bf.FeatureSpec()
    .optional("a", bf.HashBucket("hashed", num_buckets=9))
    .optional(bf.Sql("lower(a)"), bf.Vocabulary("lowered"))
    .optional(bf.Sql("nfc_normalize(a)"), bf.Vocabulary("composed"))
    .optional("n", Doubled("own"))
    .optional(bf.Output("own"), bf.Clip("later", max=1))
    .optional(lambda row: row["n"], bf.Identity("function"))
    .optional("a", bf.HashOneHotEncoder("wide", hash_bucket_size=2**21))
)
IN_NEITHER = {"own": "Doubled is not written in ops", "later": "Doubled", "function": "Sql", "wide": "HashBucket"}


@pytest.mark.parametrize(
    ("target", "reasons"),
    [
        (TENSORFLOW, IN_NEITHER | {"composed": "TensorFlow has no nfc_normalize"}),
        (ONNX, IN_NEITHER | {"hashed": "FarmHash", "lowered": "text", "composed": "text"}),
    ],
    ids=["TensorFlow", "ONNX"],
)
def test_one_message_names_every_such_feature_and_the_way_out(target, reasons):
    fitted = bf.MultiFeatureSpec(plain=PLAIN, others=OTHERS).fit(ROWS, layout="vector")
    with pytest.raises(bf.UsageError) as raised:
        exported(fitted.plan, target)
    _, *lines, advice = str(raised.value).splitlines()
    said = {line.split('"')[1]: line for line in lines}
    assert said.keys() == reasons.keys()
    assert all(reason in said[feature] for feature, reason in reasons.items())
    assert "--spec" in advice
    assert "select" in advice
    assert list(exported(fitted.select("plain").plan, target).outputs) == ["id", "n"]


def test_the_inputs_say_missing_in_the_simplest_way_that_they_can():
    spec = bf.FeatureSpec().optional("number", bf.StandardScaler()).optional("label", bf.Vocabulary())
    spec = spec.optional("blank", bf.Vocabulary()).optional("tags", bf.Vocabulary())
    spec = spec.optional("id", bf.Passthrough()).required("sure", bf.Passthrough())
    fitted = spec.fit([{"number": 1, "label": "a", "blank": "", "tags": ["a"], "id": 7, "sure": 8}])
    assert exported(bf.FittedSpec.from_json(fitted.to_json()).plan, ONNX).tensors == {
        "number": ("float64", 1),
        "label": ("string", 1),
        "blank": ("string", 1),
        "blank_present": ("bool", 1),
        "tags": ("string", 2),
        "tags_length": ("int64", 1),
        "id": ("int64", 1),
        "id_present": ("bool", 1),
        "sure": ("int64", 1),
    }


def test_onnx_finds_a_numeric_null_value_under_any_decimal_and_thousands_marks():
    for _, fitted, rows in subjects.marked_numbers():
        assert fitted.transform(rows)["gap"].to_pylist() == [1] * 5 + [0] * 8 + [1]
        assert exported(fitted.plan, ONNX).tensors == {"x": ("string", 1)}


def test_two_inputs_never_share_a_name():
    spec = bf.FeatureSpec().optional("tags", bf.NHotEncoder()).optional("tags_length", bf.Identity("n"))
    with pytest.raises(bf.UsageError, match='"tags_length" has the name'):
        exported(spec.fit([{"tags": ["a"], "tags_length": 1}]).plan, ONNX)


def test_the_command_writes_nothing_when_it_refuses(tmp_path):
    spec = bf.MultiFeatureSpec(plain=PLAIN, hashed=bf.FeatureSpec().optional("a", bf.HashBucket(num_buckets=9)))
    settings = tmp_path / "settings.json"
    spec.fit(ROWS).save(settings)
    before = settings.read_bytes()
    for arguments, said in [
        ([tmp_path / "m.onnx", "--to", "onnx"], "FarmHash"),
        ([tmp_path / "m.onnx", "--to", "onnx", "--spec", "plane"], "'plain', 'hashed'"),
        ([settings, "--to", "onnx", "--spec", "plain", "--overwrite"], "holds something else"),
        ([tmp_path, "--to", "saved_model", "--overwrite"], "holds something else"),
    ]:
        result = CliRunner().invoke(main, ["export", str(settings), *map(str, arguments)])
        assert (result.exit_code, said in result.output) == (2, True), result.output
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
