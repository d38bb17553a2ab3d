import random

import pytest
from google.protobuf import json_format

import beam_features as bf
from tests.dataset.folders import example


def wrapped(feature):
    return f'{{"features": {{"feature": {{"a": {feature}}}}}}}'


ACCEPTED = {
    '{"int64List": {"value": [1, "9223372036854775807", 1.0, "1e2"]}}': [1, 2**63 - 1, 1, 100],
    '{"int64_list": {"value": 5}}': [5],
    '{"floatList": {"value": [0.5, "2", "Infinity", "inf", 3]}}': [0.5, 2.0, float("inf"), float("inf"), 3.0],
    '{"bytesList": {"value": ["YQ==", "YQ", "-_8", "+/8=", ""]}}': [b"a", b"a", b"\xfb\xff", b"\xfb\xff", b""],
}
REFUSED = [
    *["", "null", "[]", "{} x", '{"other": 1}', '{"features": {"feature": {"a": {}, "a": {}}}}', "[" * 100_000],
    wrapped('{"int64List": {}, "floatList": {}}'),
    *(wrapped(f'{{"int64List": {{"value": [{value}]}}}}') for value in ["1.5", "true", 2**63, "1e999999999"]),
    *(wrapped(f'{{"floatList": {{"value": [{value}]}}}}') for value in ["1e39", "NaN", '"x"']),
    *(wrapped(f'{{"bytesList": {{"value": [{value}]}}}}') for value in ['"a"', '"Y!Q=="', "1"]),
]


@pytest.mark.parametrize(("feature", "values"), ACCEPTED.items())
def test_every_spelling_of_protobuf_json_is_read(feature, values):
    assert bf.decode_json_example(wrapped(feature)).item() == example(a=values)


def test_the_shape_is_kept():
    assert bf.decode_json_example([["{}"], ["{}"]]).tolist() == [[b""], [b""]]


@pytest.mark.parametrize("text", REFUSED, ids=range(len(REFUSED)))
def test_what_is_not_an_example_is_refused(text):
    with pytest.raises(bf.FormatError, match="String 1 is not an Example"):
        bf.decode_json_example(["{}", text])


@pytest.mark.peers
def test_tensorflow_accepts_and_refuses_the_same(tf):
    rng = random.Random(0)
    drawn = [example(i=[rng.getrandbits(63), -n], f=[rng.gauss(0, 10.0**n)], b=[rng.randbytes(n)]) for n in range(30)]
    texts = [json_format.MessageToJson(bf.Example.FromString(record)) for record in drawn]
    texts += map(wrapped, [*ACCEPTED, "{}", '{"floatList": null}', '{"floatList": {"value": null}}'])
    for ours, theirs in zip(bf.decode_json_example(texts), tf.io.decode_json_example(texts).numpy(), strict=True):
        assert bf.Example.FromString(ours) == bf.Example.FromString(theirs)
    for text in REFUSED:
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.io.decode_json_example(text)
