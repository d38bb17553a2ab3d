"""Arrow converts nanoseconds only if pandas is installed. Labels and splits must not depend on that."""

import json
import subprocess
import sys

import pytest

SCRIPT = """
import json, sys
class Refusal:
    def find_spec(self, name, path, target=None):
        if name == sys.argv[1]:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Refusal())
import pyarrow as pa
from beam_features.batch.fingerprints import fingerprints
from beam_features.kinds import LABEL, LABELS

ticks = [1_700_000_000_123_456_789, -7, 1000]
time = pa.timestamp("ns")
single = [pa.array(ticks, kind) for kind in (time, pa.timestamp("ns", "Europe/Oslo"), pa.duration("ns"))]
single.append(pa.array([1_000_000_007, 7, 1000], pa.time64("ns")))
lists = pa.array([[tick] for tick in ticks], pa.list_(time))
structs = pa.array([{"at": tick} for tick in ticks], pa.struct([("at", time)]))
maps = pa.array([[("at", tick)] for tick in ticks], pa.map_(pa.string(), time))
labels = [LABEL.read(column).values for column in single] + [LABELS.read(lists).values.items]
hashes = [fingerprints([("x", column)], 3).tolist() for column in (*single, lists, structs, maps)]
print(json.dumps([[column.cast(pa.string()).to_pylist() for column in labels], hashes]))
"""


def seen_without(module):
    return json.loads(subprocess.run([sys.executable, "-c", SCRIPT, module], capture_output=True, check=True).stdout)


def test_nanoseconds_give_the_same_labels_and_splits_with_and_without_pandas():
    pytest.importorskip("pandas")
    labels, hashes = seen_without("pandas")
    naive = ["2023-11-14T22:13:20.123456789", "1969-12-31T23:59:59.999999993", "1970-01-01T00:00:00.000001"]
    assert labels[0] == labels[4] == naive
    assert labels[1] == [f"{label}+00:00" for label in naive]
    assert labels[3] == ["00:00:01", "00:00:00", "00:00:00.000001"]
    assert [labels, hashes] == seen_without("nothing")
