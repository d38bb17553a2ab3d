"""Running pipelines and reading what they wrote, without the package's own readers."""

import gzip
import json
import pickle
import re
import struct
import tempfile
import uuid
import zlib
from pathlib import Path

import apache_beam as beam
import objsize

import beam_features as bf

# To weigh each side input for its cache, Beam would list all the modules that the tests have loaded.
objsize.default_settings.exclude_modules_globals = False


def pipeline(workers=None, **options):
    return beam.Pipeline(options=bf.local_options(workers, **options))


def records_of(p, rows, label="Rows"):
    """The rows in order. `Create` would reshuffle them and guess their type."""
    return p | label >> beam.Impulse() | f"{label}Each" >> beam.FlatMap(lambda _: rows)


def collect(pcollection):
    """Gives a function that returns the elements, once the pipeline has run."""
    scratch = tempfile.TemporaryDirectory()
    folder = scratch.name
    keep = beam.Map(lambda element: Path(folder, uuid.uuid4().hex).write_bytes(pickle.dumps(element)))
    _ = pcollection | uuid.uuid4().hex >> keep
    return lambda: [pickle.loads(path.read_bytes()) for path in Path(scratch.name).iterdir()]


def save(rows, spec, path, extract=None, **options):
    with pipeline() as p:
        extracted = records_of(p, rows) | bf.ExtractFeatures(spec, **(extract or {}))
        return extracted | bf.SaveAsTfExampleFile(path, **options)


def payloads_in(shard):
    data = Path(shard).read_bytes()
    data = {".gz": gzip.decompress, ".deflate": zlib.decompress}.get(Path(shard).suffix, bytes)(data)
    payloads, at = [], 0
    while at < len(data):
        (size,) = struct.unpack_from("<Q", data, at)
        payloads.append(data[at + 12 : at + 12 + size])
        at += size + 16
    return payloads


def shards_in(folder):
    return sorted(Path(folder).glob("part-*"))


def as_dict(example):
    if isinstance(example, bytes):
        example = bf.Example.FromString(example)
    features = example.features.feature.items()
    return {
        name: list(getattr(f, f.WhichOneof("kind")).value) if f.WhichOneof("kind") else None for name, f in features
    }


def example_of(**features):
    example = bf.Example()
    for name, values in features.items():
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
        getattr(example.features.feature[name], kind).value.extend(values)
    return example


def written(folder):
    return [as_dict(payload) for shard in shards_in(folder) for payload in payloads_in(shard)]


def manifest(folder):
    return json.loads(Path(folder, "_manifest.json").read_text())


def set_aside(folder):
    return [
        json.loads(line) for path in sorted(Path(folder).glob("_bad_rows/*")) for line in path.read_text().splitlines()
    ]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def repeatable_contents(folder):
    """Without the name of the run, which is all that differs between two runs of a job."""
    return {name: re.sub(rb'"run": "\w+"', b"", content) for name, content in contents(folder).items()}
