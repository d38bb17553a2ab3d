import numpy as np
import pytest
from sklearn.preprocessing import PowerTransformer

import beam_features as bf
from beam_features.summaries.centroids import MOST_POINTS, Centroids
from tests.transformers.one_column import applied, fit, fit_and_apply

SHAPES = {
    "skewed": lambda r, n: r.lognormal(2, 1.5, n),
    "counts": lambda r, n: r.poisson(2, n) + 1.0,
    "small": lambda r, n: r.beta(5, 2, n) / 100,
    "heavy tail": lambda r, n: r.pareto(0.8, n) + 0.1,
    "both signs": lambda r, n: r.gamma(2, 30, n) - 40,
    "negative": lambda r, n: -r.gamma(2, 3, n),
    "mostly zeros": lambda r, n: r.lognormal(5, 2, n) * (r.random(n) < 0.5),
}
CASES = [(shape, "yeo-johnson") for shape in SHAPES] + [(shape, "box-cox") for shape in list(SHAPES)[:4]]


@pytest.mark.parametrize(("shape", "method"), CASES)
@pytest.mark.parametrize("standardize", [True, False])
def test_it_agrees_with_scikit_learn_and_inverts(shape, method, standardize):
    values = SHAPES[shape](np.random.default_rng(1), 500)
    theirs = PowerTransformer(method, standardize=standardize).fit(values[:, None])
    fitted = fit(bf.PowerTransform(method=method, standardize=standardize), values, batch=200)
    values = np.append(values, [-0.001, 0.001] if method == "yeo-johnson" else [])
    ours = applied(fitted, values)
    np.testing.assert_allclose(ours, theirs.transform(values[:, None]).ravel(), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(fitted.inverse("x", ours), values, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("shape", ["skewed", "heavy tail", "both signs", "mostly zeros"])
def test_beyond_the_exact_limit_it_keeps_its_tolerance(shape):
    values = SHAPES[shape](np.random.default_rng(2), 60_000)
    expected = PowerTransformer().fit_transform(values[:, None]).ravel()
    np.testing.assert_allclose(fit_and_apply(bf.PowerTransform(), values), expected, atol=1e-3, rtol=0)


def test_the_summary_is_bounded_and_does_not_depend_on_order():
    values = np.random.default_rng(3).normal(size=60_000)
    whole, merged = Centroids.of(values), Centroids.of(values[:0])
    for part in np.array_split(np.sort(values), 7):
        merged = merged.merge(Centroids.of(part))
    assert len(whole.values) <= MOST_POINTS
    np.testing.assert_array_equal(merged.weights, whole.weights)
    np.testing.assert_allclose(merged.values, whole.values, rtol=1e-14)


@pytest.mark.parametrize("method", ["yeo-johnson", "box-cox"])
@pytest.mark.parametrize("values", [[2007, 2007, 2007, 2008, 2009], [1e9 + 1, 1e9 + 2, 1e9 + 9], [1e-300, 1, 1e300]])
def test_extreme_columns_stay_apart_and_standard(method, values):
    scores = np.array(fit_and_apply(bf.PowerTransform(method=method), values))
    assert (np.sign(np.diff(scores)) == np.sign(np.diff(values))).all()
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=1e-6)


def test_a_constant_column_gives_zeros():
    assert fit_and_apply(bf.PowerTransform(), [5, 5, None]) == [0, 0, None]


@pytest.mark.parametrize(
    ("method", "value", "cause"), [("box-cox", 0, "not positive"), ("yeo-johnson", np.inf, "infinite")]
)
def test_values_outside_the_domain_are_bad_rows(method, value, cause):
    with pytest.raises(bf.InputError, match=cause):
        fit(bf.PowerTransform(method=method), [1, 2, value])
