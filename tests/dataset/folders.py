"""Builds data set folders by hand, from the documented layout, so that reading is tested apart from writing."""

import gzip
import json
import struct
import zlib

from crc32c import crc32c

import beam_features as bf

SCHEMA = """
feature { name: "id" type: INT }
feature { name: "half" type: FLOAT }
feature { name: "tags" type: BYTES }
tensor_representation_group { key: "" value {
  tensor_representation { key: "id" value { dense_tensor { column_name: "id" shape {} } } }
  tensor_representation { key: "half" value { dense_tensor { column_name: "half" default_value { float_value: -1 } } } }
  tensor_representation { key: "tags" value { varlen_sparse_tensor { column_name: "tags" } } }
} }
"""


def example(**features):
    kinds = {int: "int64_list", float: "float_list", bytes: "bytes_list"}
    lists = {key: {kinds[type(values[0])]: {"value": values}} for key, values in features.items() if values}
    return bf.Example(features={"feature": lists}).SerializeToString(deterministic=True)


def numbered(count):
    return [example(id=[n], half=[n / 2] * (n % 2), tags=[b"t"] * (n % 3)) for n in range(count)]


def tfrecord(payload):
    def masked(data):
        crc = crc32c(data)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    length = struct.pack("<Q", len(payload))
    return length + masked(length) + payload + masked(payload)


def recordio(payload):
    return struct.pack("<II", 0xCED7230A, len(payload)) + payload + bytes(-len(payload) % 4)


def write_folder(folder, shards, compression="gzip", format="tfrecord", per_block=4, schema=SCHEMA, **extra):
    """`shards` is a list of lists of records."""
    folder.mkdir(parents=True, exist_ok=True)
    frame = tfrecord if format == "tfrecord" else recordio
    compress = {"none": bytes, "gzip": lambda data: gzip.compress(data, mtime=0), "deflate": zlib.compress}[compression]

    def store(name, content):
        (folder / name).write_bytes(content)
        return {"name": name, "bytes": len(content), "crc32c": crc32c(content)}

    listed, index = [], {}
    for number, records in enumerate(shards):
        name, size = f"part-{number:05d}-of-{len(shards):05d}", 10**9 if compression == "deflate" else per_block
        groups = [records[at : at + size] for at in range(0, len(records), size)]
        blocks = [compress(b"".join(map(frame, group))) for group in groups]
        listed.append({**store(name, b"".join(blocks) or compress(b"")), "records": len(records)})
        offsets = [sum(map(len, blocks[:at])) for at in range(len(blocks))]
        index[name] = {"offsets": offsets, "records": list(map(len, groups)), "crc32c": list(map(crc32c, blocks))}
    files = [store("_index.json", json.dumps({"version": 1, "shards": index}).encode())]
    files += [store("_schema.pbtxt", schema.encode())] if schema else []
    total = sum(map(len, shards))
    rows = {"read": total, "written": total, "set_aside": 0}
    manifest = {"format": format, "compression": compression, "shards": listed, "files": files, "rows": rows}
    store("_manifest.json", json.dumps({"version": 1, **manifest, **extra}).encode())
    return folder


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 0x10
    path.write_bytes(content)


def joined(lists):
    return [item for each in lists for item in each]
