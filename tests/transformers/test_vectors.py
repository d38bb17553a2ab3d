import math

import numpy as np
import pyarrow as pa
import pytest
from sklearn.preprocessing import PolynomialFeatures

import beam_features as bf
from tests.transformers.records import fit, matrix


@pytest.mark.parametrize("p", [1, 2, 3, 500, math.inf])
@pytest.mark.parametrize("scale", [1e-300, 1, 4e307])
def test_a_norm_neither_overflows_nor_vanishes(p, scale):
    vector = [3 * scale, -4 * scale]
    expected = np.array([0.75, -1]) / np.linalg.norm([0.75, -1], p)
    assert matrix(fit(bf.Normalizer(p=p), [vector]), [vector])[0] == pytest.approx(expected)


def test_infinite_numbers_share_the_whole_norm():
    assert matrix(fit(bf.Normalizer(p=1), [[1, 1, 1]]), [[math.inf, 5, -math.inf]]) == [[0.5, 0, -0.5]]


@pytest.mark.parametrize(("length", "degree"), [(1, 4), (4, 3), (6, 1)])
def test_polynomial_terms_are_scikit_learns_sorted_by_their_last_exponents(length, degree):
    values = np.random.default_rng(0).normal(size=(3000, length))
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(values.ravel(), length)})
    theirs = PolynomialFeatures(degree, include_bias=False).fit(values)
    ours = bf.FeatureSpec().required("x", bf.PolynomialExpansion(degree=degree)).fit(table).to_numpy(table)
    np.testing.assert_allclose(ours, theirs.transform(values)[:, np.lexsort(theirs.powers_.T)])


def test_an_expansion_too_wide_to_hold_is_refused():
    with pytest.raises(bf.UsageError, match="over 1,000,000 columns"):
        fit(bf.PolynomialExpansion(degree=10), [[1] * 100])


def test_vectors_of_differing_lengths_are_an_error_or_bad_rows():
    with pytest.raises(bf.InputError, match='"x": its vectors have from 1 to 2 numbers'):
        fit(bf.VectorIdentity(), [[1], [1, 2]])
    with pytest.warns(bf.BeamFeaturesWarning, match="expected length"):
        fit(bf.VectorIdentity(expected_length=2), [[1], [1, 2]], max_bad_rows=1)


@pytest.mark.parametrize("transformer", [bf.VectorIdentity(), bf.Normalizer(p=3), bf.PolynomialExpansion()])
def test_empty_vectors_give_no_columns(transformer):
    assert matrix(fit(transformer, [[], []]), [[], [1], None]) == [[], [], []]


def test_a_matrix_is_the_callers_own_to_change():
    values = np.arange(4.0)
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(values, 2)})
    bf.FeatureSpec().required("x", bf.VectorIdentity()).fit(table).to_numpy(table)[:] = -1
    assert values.tolist() == [0, 1, 2, 3]
