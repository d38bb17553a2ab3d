"""Rows as the tensors of an export, by what the manual says of its inputs; and its outputs, row by row."""

import math
from datetime import date

import numpy as np

import beam_features as bf

BLANKS = {"float64": math.nan, "int64": 0, "string": ""}


class InexpressibleError(Exception):
    """The inputs have no way to say this row."""


def tensors_of(rows, inputs):
    """`inputs` has the dtype and the rank of each tensor."""
    tensors = {}
    for name, (dtype, rank) in inputs.items():
        if name.rpartition("_")[0] in inputs and name.endswith(("_length", "_present")):
            continue
        values = [_cell(row, name) for row in rows]
        numpy_type = object if dtype == "string" else dtype
        if rank == 1:
            tensors[name] = np.array([_plain(value, dtype) for value in values], numpy_type)
            if f"{name}_present" in inputs:
                tensors[f"{name}_present"] = np.array([value is not None for value in values], bool)
            continue
        if any(isinstance(value, str) or (dtype != "float64" and None in (value or ())) for value in values):
            raise InexpressibleError
        tensors[f"{name}_length"] = np.array([-1 if value is None else len(value) for value in values], np.int64)
        matrix = np.full((len(rows), tensors[f"{name}_length"].max(initial=0)), BLANKS[dtype], numpy_type)
        for at, value in enumerate(values):
            matrix[at, : len(value or ())] = [_plain(item, dtype) for item in value or ()]
        tensors[name] = matrix
    return tensors


def is_expressible(row, inputs):
    try:
        tensors_of([row], inputs)
    except InexpressibleError:
        return False
    return True


def _cell(row, name):
    if name in row:
        return row[name]
    column, side = name.rsplit("_", 1)
    pairs = row[column]
    return [pair[int(side)] for pair in pairs] if isinstance(pairs, list) else pairs and pairs[int(side)]


def _plain(value, dtype):
    if value is None:
        return BLANKS[dtype]
    if dtype == "string":
        return value.isoformat() if isinstance(value, date) else str(value)
    try:
        number = float(value) if dtype == "float64" else int(value)
    except ValueError:
        raise InexpressibleError from None
    is_whole = isinstance(value, int) or str(value).lstrip("-").isdigit()
    if is_whole and (number != int(value) or (isinstance(value, str) and abs(number) > 2**53)):
        raise InexpressibleError
    return number


def as_outputs(batch):
    """What `to_batch` gives, in the form of an export's outputs."""
    outputs = {}
    for key, value in batch.items():
        outputs[key] = value
        if isinstance(value, bf.SparseArray):
            outputs[key] = value.to_dense(-1 if value.values.dtype == np.int64 else None)
            outputs[f"{key}_length"] = np.bincount(value.indices[:, 0], minlength=value.dense_shape[0])
    return outputs


def differences(outputs, batch):
    """The key, the row and both values, wherever an export's outputs are not those of `to_batch`."""
    expected = as_outputs(batch)
    assert set(batch) <= set(outputs) <= set(expected)
    for key, got in outputs.items():
        wanted = expected[key]
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), key
        for row, pair in enumerate(zip(got, wanted, strict=True)):
            if not same(*pair):
                yield key, row, *pair


def same(got, wanted):
    """Floats may differ by the rounding of a float32, and by a float64's where terms of the size 1 cancel."""
    if np.asarray(wanted).dtype.kind == "f":
        return np.shape(got) == np.shape(wanted) and np.allclose(got, wanted, rtol=2**-23, atol=1e-14, equal_nan=True)
    texts = [
        [one.encode() if isinstance(one, str) else one for one in np.ravel(np.array(side, object))]
        for side in (got, wanted)
    ]
    return texts[0] == texts[1]


def assert_same_batch(got, wanted):
    assert list(got) == list(wanted)
    for key, array in got.items():
        assert type(array) is type(wanted[key]), key
        for ours, theirs in (
            zip(array, wanted[key], strict=True) if isinstance(array, tuple) else [(array, wanted[key])]
        ):
            np.testing.assert_array_equal(ours, theirs, err_msg=key, strict=True)


def raw_example(row):
    """As a client would send the row."""
    features = {}
    for name, value in row.items():
        if value is not None:
            items = [
                item.encode() if isinstance(item, str) else item
                for item in (value if isinstance(value, list) else [value])
            ]
            kind = {int: "int64_list", float: "float_list"}.get(type(items[0]) if items else bytes, "bytes_list")
            features[name] = {kind: {"value": items}}
    return bf.Example(features={"feature": features})
