import math

import numpy as np
import pyarrow as pa
import pytest
from sklearn import preprocessing

import beam_features as bf
from tests.transformers.records import fit, matrix, rows

SCALERS = [bf.StandardScaler(), bf.MinMaxScaler(), bf.MaxAbsScaler()]


def test_nan_takes_no_part_in_a_z_score():
    assert matrix(fit(bf.StandardScaler(), [1, math.nan, 3]), [1, math.nan, 3]) == [[-1], [0], [1]]


@pytest.mark.parametrize(("middle", "step"), [(1e9 + 2, 1), (0, 1e-300), (0, 1.7e308)])
def test_a_z_score_keeps_its_digits_across_batches(middle, step):
    values = [middle - step, middle, middle + step]
    table = pa.Table.from_batches([pa.record_batch({"x": [float(value)]}) for value in values])
    fitted = bf.FeatureSpec().required("x", bf.StandardScaler()).fit(table)
    assert fitted.to_numpy(table).ravel() == pytest.approx([-math.sqrt(1.5), 0, math.sqrt(1.5)])


def test_a_z_score_does_not_overflow_far_from_a_huge_mean():
    values = [1.7e308, 1.7e308, 1.7e308, 1.7e308, -1.7e308]
    assert np.ravel(matrix(fit(bf.StandardScaler(), values), values)) == pytest.approx([0.5, 0.5, 0.5, 0.5, -2])


@pytest.mark.parametrize("transformer", [*SCALERS, bf.QuantileDiscretizer(), bf.IQROutlierRejector()])
def test_infinity_in_a_fit_is_a_bad_row_that_names_the_column(transformer):
    with pytest.raises(bf.InputError, match='column "x": inf is infinite'):
        fit(transformer, [1, math.inf, 3])


@pytest.mark.parametrize("transformer", SCALERS)
def test_scalers_agree_with_scikit_learn(transformer):
    values = np.random.default_rng(0).normal(-3, 10, 200)
    expected = getattr(preprocessing, type(transformer).__name__)().fit_transform(values[:, None])
    np.testing.assert_allclose(matrix(fit(transformer, values), values), expected, atol=1e-12)


def test_min_max_inverts_from_the_settings_alone():
    assert bf.FittedSpec.from_json(fit(bf.MinMaxScaler(), [10, 30]).to_json()).inverse("x", 0.5) == 20


@pytest.mark.parametrize("values", [[-7, 1, 30], [5, 5], [0, 0]])
@pytest.mark.parametrize(
    "transformer",
    [*SCALERS, bf.MinMaxScaler(min=-2, max=5), bf.StandardScaler(with_mean=False), bf.StandardScaler(with_std=False)],
)
def test_the_inverse_undoes_a_scaler(transformer, values):
    fitted = fit(transformer, values)
    assert fitted.inverse("x", fitted.transform(rows(values))["x"]) == pytest.approx(values)
