"""The Example kernel against its twin and against protobuf; and the parse functions, which may only refuse."""

import zlib
from contextlib import suppress

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError

import beam_features as bf
from beam_features._kernel.c import deflate, parse, records
from beam_features._kernel.twin import parse as twin
from beam_features._kernel.twin import records as records_twin
from beam_features.parsing.numbers import NUMBER_TYPES
from beam_features.records.binary import binary_of
from beam_features.records.example import SequenceExample
from beam_features.records.example_decoding import decode_examples
from beam_features.records.framing import frame_records

KEYS = pa.array(["a", "b", "c", "a", "a long key of 21 bytes"])
FORMS = np.array([[3, -1], [2, 2], [1, -1], [3, -1], [1, 1]])
DEFAULTS = pa.array([None, b"\x0a\x08" + bytes(8), None, None, b"\x0a\x01x"], pa.binary())
SCALARS = (
    pa.array(["a", "b", "", "a long key of 21 bytes"]),
    np.array([[3, 1], [2, 1], [3, 1], [3, 1]]),
    pa.array([b"\x08\x07", b"\x0d" + bytes(4), b"\x08\x07", b"\x08\x07"]),
)
SPARSE = [bf.SparseFeature(["a"], "b", np.float32, [9]), bf.FixedLengthFeature("c", [], bytes, b"")]
STEPS = [bf.VariableLengthFeature("a", np.int64), bf.FixedLengthFeature("b", [2], np.float32)]


def kernel(data):
    # A numpy copy is allocated to the byte, so reading one past the end is noticed.
    cut = data.find(b"||")
    data = data.replace(b"||", b"", 1)
    batch = binary_of(np.frombuffer(data, np.uint8).copy(), np.array([0, *[cut] * (cut >= 0), len(data)]))
    decoded = parse.decode(batch)
    selected = [parse.select(batch, *plan) for plan in ((KEYS, FORMS, DEFAULTS), SCALARS)]
    if len(data) < 256:  # The twin is slow.
        assert decoded == twin.decode(batch)
        assert selected == [twin.select(batch, *plan) for plan in ((KEYS, FORMS, DEFAULTS), SCALARS)]
    if cut < 0 and decoded[0]:
        with suppress(DecodeError):
            example = bf.Example.FromString(data)
            assert {key.encode() for key in example.features.feature} <= set(decoded[0][0])


def compressor(data):
    for content in (data, frame_records([data, data[:-1] + b"!", data])[0]):
        assert zlib.decompress(deflate.examples(np.frombuffer(content, np.uint8).copy()) + b"\3\0", -15) == content


def taking(data):
    arrays = tuple(pa.array(part.split(b","), pa.binary())[len(part) % 2 :] for part in data.split(b";"))
    numbers = np.frombuffer(data[:40], np.uint8).astype(np.int64) % (data.count(b",") + 2)

    def outcome(kernel):
        with suppress(ValueError):
            return kernel.take(arrays, numbers)

    assert outcome(records) == outcome(records_twin)


CHECKS = [
    kernel,
    kernel,
    lambda data: decode_examples([data]),
    lambda data: bf.parse_example([data], SPARSE)[0].to_dense(),
    lambda data: bf.parse_sequence_example(data, SPARSE, STEPS, allow_missing=True),
    lambda data: bf.decode_tensor(data, max_bytes=1 << 20),
    bf.decode_json_example,
    lambda data: bf.decode_csv(data, [0, None, b""], [np.int32, np.float32, bytes]),
    lambda data: bf.string_to_number(data, NUMBER_TYPES[len(data) % 6]),
    lambda data: bf.decode_raw(data.split(b","), np.complex64, little_endian=False),
    compressor,
    taking,
]


def check(data):
    with suppress(bf.BeamFeaturesError):
        if data:
            CHECKS[data[0] % len(CHECKS)](data[1:])


def seeds():
    features = {
        "a": {"int64_list": {"value": [1, 3]}},
        "b": {"float_list": {"value": [0.5, 2]}},
        "c": {"bytes_list": {"value": [b"x"]}},
    }
    example = bf.Example(features={"feature": features}).SerializeToString()
    lists = {key: {"feature": [feature] * 2} for key, feature in features.items()}
    wide = bf.Example(features={"feature": {f"{n}": {} for n in range(140)}}).SerializeToString()
    lone = {"a": {"int64_list": {"value": [300]}}, "b": {"float_list": {"value": [1]}}}
    lone |= {"": {"int64_list": {"value": [-1]}}, "a long key of 21 bytes": {"int64_list": {"value": [2**60]}}}
    scalars = bf.Example(features={"feature": lone}).SerializeToString()
    samples = {
        1: [scalars * 2, scalars + b"||" + scalars],
        0: [example, example * 2, b"\x1b" * 99 + b"\x1c" * 99, wide],
        2: [example],
        3: [example],
        4: [SequenceExample(context={"feature": features}, feature_lists={"feature_list": lists}).SerializeToString()],
        5: [
            *map(bf.encode_tensor, [np.eye(2), [b"a", b""], np.ones(2, bool)]),
            bytes.fromhex("0803 120412020803 3a020102"),
            bytes.fromhex("0807 120412020802 2203010061"),
        ],
        6: [
            b'{"features":{"feature":{"a":{"int64List":{"value":[1,"2e1"]}},"b":{"float_list":{"value":["NaN",0.5]}},'
            b'"c":{"bytesList":{"value":["YQ=="]}}}}}'
        ],
        7: [b'1,2.5,"a""b"'],
        8: [b" -0x1.8p3", b"+1e999", b"nan(1)", b"18446744073709551615"],
        9: [b"12345678,abcdefgh"],
        10: [example],
        11: [b"ab,c,;;d,efg,hi"],
    }
    return [bytes([number]) + sample for number, group in samples.items() for sample in group]
