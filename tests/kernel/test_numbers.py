import random
import struct
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from beam_features import _kernel
from beam_features._kernel.constants import MISSING, UNREAD
from beam_features._kernel.twin import numbers as twin


def run(module, function, texts, *marks):
    out = np.empty(len(texts), np.float64 if function == "floats" else np.int64)
    states = np.empty(len(texts), np.uint8)
    unread = getattr(module, function)(pa.array(["x", *texts], pa.string())[1:], *marks, out, states)
    assert unread == (states == UNREAD).sum()
    return out, states


def test_floats_are_rounded_as_python_rounds_them():
    chance = random.Random(0)
    texts = [repr(chance.gauss(0, 10 ** chance.randint(-8, 20))) for _ in range(20_000)]
    texts += [repr(struct.unpack("d", struct.pack("Q", chance.getrandbits(62)))[0]) for _ in range(2000)]
    texts += [f"{chance.getrandbits(63)}e{chance.randint(-25, 25)}" for _ in range(40_000)]
    texts += ["9007199254740993", "9007199254740993.0001", "18446744073709551616.5", "4.9e-324", "-0", "1e-9999"]
    out, states = run(_kernel.numbers, "floats", texts, ord("."), 0)
    assert out.tobytes() == np.array([float(text) for text in texts]).tobytes()
    assert states.max() < MISSING


@pytest.mark.parametrize("function", ["floats", "integers"])
@pytest.mark.parametrize("marks", [b".\0", b",.", b".,", b"\0 "])
def test_the_twin_reads_the_same_numbers(function, marks):
    chance = random.Random(1)
    parts = ["0", "00", "1", "12", "345", "9223372036854775807", "9223372036854775808", *".,,-+eE x\0", ",000", ".000"]
    texts = [None, *("".join(chance.choices(parts, k=chance.randint(0, 6))) for _ in range(8000))]
    ours, theirs = (run(module, function, texts, *marks) for module in (_kernel.numbers, twin))
    differing = (ours[1] != theirs[1]) | (ours[0].view(np.int64) != theirs[0].view(np.int64))
    assert [texts[row] for row in np.flatnonzero(differing)] == []


@pytest.mark.parametrize("function", ["floats", "integers"])
def test_any_byte_at_any_place_of_a_short_whole_number_is_read_as_the_twin_reads_it(function):
    digits = b"908172635"
    texts = [digits[:at] + bytes([c]) + digits[at + 1 : n] for n in range(10) for at in range(n) for c in range(256)]
    results = []
    for module in (_kernel.numbers, twin):
        out = np.empty(len(texts), np.float64 if function == "floats" else np.int64)
        states = np.empty(len(texts), np.uint8)
        getattr(module, function)(pa.array(texts, pa.binary()), ord("."), ord(","), out, states)
        results.append((out.tobytes(), states.tobytes()))
    assert results[0] == results[1]


def test_times_agree_with_datetime_and_with_the_twin():
    chance = random.Random(2)
    since = [timedelta(days=chance.randint(-700_000, 2_900_000), seconds=chance.random() * 86400) for _ in range(2000)]
    texts = [(datetime(1970, 1, 1, tzinfo=UTC) + span).isoformat() for span in since]
    assert run(_kernel.numbers, "times", texts)[0].tolist() == [span // timedelta(microseconds=1) for span in since]
    for text in texts[:] * 3:
        at = chance.randrange(len(text))
        texts.append(
            (text[:at] + chance.choice("01239-+: TZ.") + text[at + 1 :])[: chance.choice([10, 16, 19, 20, 99])]
        )
    ours, theirs = (run(module, "times", texts) for module in (_kernel.numbers, twin))
    assert [texts[row] for row in np.flatnonzero((ours[0] != theirs[0]) | (ours[1] != theirs[1]))] == []


def test_outputs_of_the_wrong_size_are_refused():
    with pytest.raises(ValueError, match="one item per text"):
        _kernel.numbers.floats(pa.array(["1", "2"]), ord("."), 0, np.empty(1), np.empty(2, np.uint8))
