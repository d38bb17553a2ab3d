"""Arrays get the very bits of Python's `math`, which single rows use, whichever instructions the CPU has."""

import math

import numpy as np
import pytest

import beam_features as bf
from beam_features.ops.graph import ON_ARRAYS

NUMBERS = np.random.default_rng(0).uniform(0, 1, 2000)


@pytest.mark.parametrize(
    "op",
    [
        "exp",
        "expm1",
        "log",
        "log1p",
        "log2",
        "log10",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
    ],
)
def test_functions_of_one_number(op):
    assert ON_ARRAYS[op](NUMBERS).tolist() == list(map(getattr(math, op), NUMBERS.tolist()))


@pytest.mark.parametrize("op", ["pow", "atan2"])
def test_functions_of_two_numbers(op):
    assert ON_ARRAYS[op](NUMBERS, 0.37).tolist() == [getattr(math, op)(number, 0.37) for number in NUMBERS.tolist()]


@pytest.mark.parametrize("transformer", [bf.Log1p(), bf.PowerTransform(), bf.PowerTransform(method="box-cox")])
def test_the_fitted_median_is_served_as_zero(transformer):
    for number in NUMBERS[:40].tolist():
        rows = [{"x": x} for x in (number / 3, number, number + 2)]
        fitted = bf.FeatureSpec().required("x", transformer.then(bf.RobustScaler())).fit(rows)
        assert fitted.example(rows[1]).features.feature["x"].float_list.value == [0]
