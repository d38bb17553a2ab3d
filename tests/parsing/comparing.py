"""Compares our results with TensorFlow's: structure, types, shapes and values."""

import numpy as np
import pytest

import beam_features as bf


def assert_same(ours, theirs):
    if hasattr(theirs, "dense_shape"):
        theirs = theirs.indices, theirs.values, theirs.dense_shape
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, tuple | list):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
        return
    expected = np.asarray(theirs.numpy(), theirs.dtype.as_numpy_dtype)
    assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
    assert repr(ours.tolist()) == repr(expected.tolist())  # Tells -0.0 from 0.0, and lets NaN equal NaN.


def assert_same_outcome(tf, ours, theirs):
    """Each is a function and its arguments. Both must raise, or give the same. Returns whether they gave."""
    print(ours)
    try:
        expected = theirs[0](*theirs[1:])
    except (tf.errors.OpError, ValueError):
        with pytest.raises(bf.BeamFeaturesError):
            ours[0](*ours[1:])
        return False
    assert_same(ours[0](*ours[1:]), expected)
    return True
