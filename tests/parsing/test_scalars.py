"""Scalars whose keys come in the order of the record before take a short way through the kernel."""

import random
import struct

import numpy as np
import pyarrow as pa

import beam_features as bf
from beam_features._kernel import parse
from beam_features._kernel.twin import parse as twin
from tests.parsing.wire import UNKNOWN, entry, example, message, packed_ints, unpacked_ints, varint

INTEGER_KEYS = ["", "a", "ab", "sixsix", "sixsix1", "sixsix2", "k" * 109, "k" * 110]
KEYS = [*INTEGER_KEYS, "x", "a longer float"]


def random_entry(rng, key):
    if key not in INTEGER_KEYS:
        return entry(key.encode(), message(2, message(1, struct.pack("<f", rng.random()))))
    number = rng.getrandbits(rng.randrange(1, 65))
    odd = unpacked_ints(number), message(1, varint(number, padding=2))
    return entry(key.encode(), message(3, rng.choice([packed_ints(number)] * 8 + list(odd))))


def random_record(rng):
    """Mostly with all keys in one order; at times with gaps, repeats or strangers."""
    keys = [key for key in KEYS if rng.random() < 0.95] + rng.choices(KEYS, k=rng.choice([0, 0, 1, 3]))
    entries = [random_entry(rng, key) for key in keys]
    if rng.random() < 0.2:
        stranger = rng.choice([*UNKNOWN, entry(b"a"), entry(b"sixsix3", message(3, packed_ints(5)))])
        entries.insert(rng.randrange(len(entries)), stranger)
    return example(*entries)


def test_scalars_of_every_size_are_what_protobuf_reads():
    rng = random.Random(0)
    records = [random_record(rng) for _ in range(400)]
    features = {key: bf.FixedLengthFeature(key, [], np.int64 if key in INTEGER_KEYS else np.float32, 7) for key in KEYS}
    parsed = bf.parse_example(records, features)
    for row, record in enumerate(records):
        stored = bf.Example.FromString(record).features.feature
        for key in KEYS:
            values = [*stored[key].int64_list.value, *stored[key].float_list.value]
            assert [parsed[key][row]] == (values or [7])


def test_each_damaged_byte_gives_what_the_twin_gives():
    entries = [entry(b"a", message(3, packed_ints(-1))), entry(b"sixsix1", message(3, packed_ints(300)))]
    sound = example(*entries, entry(b"x", message(2, message(1, bytes(4)))))
    plan = pa.array(["a", "sixsix1", "x"]), np.array([[3, 1], [3, 1], [2, 1]]), pa.nulls(3, pa.binary())
    for at in range(len(sound)):
        for bit in 1, 2, 8, 128:
            damaged = sound[:at] + bytes([sound[at] ^ bit]) + sound[at + 1 :]
            records = pa.array([sound, damaged, sound], pa.large_binary())
            assert parse.select(records, *plan) == twin.select(records, *plan)
