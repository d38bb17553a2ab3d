"""The JSON Lines kernel against its twin, and the records that it finds against the parser's."""

from array import array
from contextlib import suppress

from beam_features._kernel.c import jsonl
from beam_features._kernel.twin import jsonl as twin
from beam_features.batch.records import Records, parse_record
from beam_features.kinds.raw import python_values
from beam_features.readers.json_records import JsonRecords, LineIndex
from beam_features.readers.text_files import is_utf8

TWIN_BYTES = 256  # The twin is slow, so longer inputs go to the kernel alone.


def read(kernel, text):
    stop, lines, keys = kernel.index(text, 0, 100)
    return stop, lines, keys, [(kernel.pack(*values, 100), kernel.join(*values, 100)) for _, *values in keys]


def compare_with_parser(text):
    index = LineIndex.of(text, 0, 100)
    parsed = [parse_record(text[start:end]) for start, end in index.spans[index.is_record].tolist()]
    assert all(type(record) is dict for record in parsed)
    if parsed and index.values is not None:
        found = JsonRecords(index, {})
        expected = Records(parsed)
        assert repr(found.named_columns(0, 100)) == repr(expected.named_columns(0, 100))
        for name in "a", "a.b":
            assert repr(python_values(found.column(name))) == repr(python_values(expected.column(name)))


def check(data):
    found = read(jsonl, data)
    if len(data) < TWIN_BYTES:
        assert found == read(twin, data)
        if is_utf8(data):
            compare_with_parser(data)
    made_up = array("i", [byte - 8 for byte in data[:9]]).tobytes()
    for function in jsonl.pack, jsonl.join:
        with suppress(ValueError):
            function(data, made_up, 100)


def seeds():
    yield b'{"a": 1, "b": "x"}\r\n{"b":null,"a":-9223372036854775807,"a":2}\n\n{"new": oops}\n{}'
    yield '{"a":{"b":[1.5e-3,NaN,-Infinity,true]},"\\u00e9":"é\\n"}\n{"a":null}'.encode()
    yield b'{"a long key":"a value of more than sixteen bytes"}\n{"a long key":""}'
    yield b'{"a":' + b"[" * 31 + b"]" * 31 + b"}"
    yield b'\x08\x11\x14......"a"......'
