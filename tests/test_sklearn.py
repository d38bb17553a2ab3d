import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import beam_features as bf
from beam_features.sklearn import FeatureTransformer
from tests.conftest import ROOT

SPEC = (
    bf.FeatureSpec()
    .optional("bill_length_mm", bf.Impute().then(bf.StandardScaler()))
    .optional("island", bf.OneHotEncoder())
    .optional("year", bf.TargetEncoder(target="is_adelie"))
)
NAMES = ["bill_length_mm", "island_Biscoe", "island_Dream", "island_Torgersen", "year"]


@pytest.fixture(scope="module")
def penguins():
    frame = pd.read_csv(ROOT / "pipelines/data/penguins.csv")
    return frame.drop(columns="species"), frame.species == "Adelie"


def test_it_works_in_a_cross_validated_pipeline(penguins):
    pipeline = make_pipeline(bf.sklearn.FeatureTransformer(SPEC, sparse_output=True), LogisticRegression())
    assert cross_val_score(pipeline, *penguins, cv=3, error_score="raise").mean() > 0.9


def test_it_names_its_columns_and_survives_cloning_and_pickling(penguins):
    X, y = penguins
    fitted = clone(FeatureTransformer(SPEC)).set_output(transform="pandas").fit(X, y)
    frame = pickle.loads(pickle.dumps(fitted)).transform(X[5:])
    assert list(frame.columns) == list(fitted.get_feature_names_out()) == NAMES
    assert frame.index[0] == 5
    np.testing.assert_allclose(frame, SPEC.fit(X.assign(is_adelie=y)).to_numpy(X[5:]))


@pytest.mark.parametrize("form", [lambda X: X, pa.Table.from_pandas, lambda X: iter(X.to_dict("records"))])
def test_fit_transform_does_not_leak_the_target(form):
    X = pd.DataFrame({"id": np.arange(1000) // 2})
    y = np.random.default_rng(0).integers(2, size=1000)
    transformer = FeatureTransformer(bf.FeatureSpec().optional("id", bf.TargetEncoder(target="y")))
    assert abs(np.corrcoef(transformer.fit_transform(form(X), y).ravel(), y)[0, 1]) < 0.15
    assert np.corrcoef(transformer.transform(form(X)).ravel(), y)[0, 1] > 0.6
    assert list(X.columns) == ["id"]


def test_equal_rows_are_spread_over_the_folds():
    X, y = pd.DataFrame({"city": ["a"] * 1000, "other": 0}), np.arange(1000) % 2
    encoder = FeatureTransformer(bf.FeatureSpec().optional("city", bf.TargetEncoder(target="y")))
    np.testing.assert_allclose(make_column_transformer((encoder, ["city"])).fit_transform(X, y), 0.5, atol=0.05)


def test_several_targets_are_matched_by_name():
    y = pd.DataFrame({"b": [0, 0], "a": [1, 1]})
    transformer = FeatureTransformer(bf.FeatureSpec().optional("x", bf.TargetEncoder(target=["a", "b"])))
    assert transformer.fit([{"x": 1}, {"x": 1}], y).transform([{"x": 1}]).tolist() == [[1, 0]]


@pytest.mark.parametrize("dtype", [float, object])
def test_a_matrix_has_numbered_columns(dtype):
    X = np.array([[1, 10], [2, 40], [6, 20]], dtype)
    scaled = FeatureTransformer(bf.FeatureSpec().required("x1", bf.StandardScaler())).fit_transform(X)
    np.testing.assert_allclose(scaled, StandardScaler().fit_transform(X[:, 1:]))


def test_misuse_is_explained(penguins):
    X, y = penguins
    with pytest.raises(NotFittedError):
        FeatureTransformer(SPEC).transform(X)
    with pytest.raises(bf.UsageError, match="pass the target as y"):
        FeatureTransformer(SPEC).fit(X)
    with pytest.raises(bf.UsageError, match="344 rows"):
        FeatureTransformer(SPEC).fit(X, y[:5])


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_estimator_checks():
    check_estimator(FeatureTransformer(bf.FeatureSpec().optional("x0", bf.StandardScaler())))


def test_it_knows_the_columns_of_the_fit():
    X = pd.DataFrame({"a": [1.0, 3.0], "b": [5.0, 7.0]})
    transformer = FeatureTransformer(bf.FeatureSpec().required("b", bf.Identity()))
    for table in X, pa.table(X):
        assert list(transformer.fit(table).feature_names_in_) == ["a", "b"]
        assert transformer.n_features_in_ == 2
    assert transformer.transform(X[["b"]]).tolist() == [[5], [7]]
    with pytest.warns(UserWarning, match="feature names"):
        assert transformer.transform([["text", 9]]).tolist() == [[9]]
    assert not hasattr(transformer.fit([{"b": 1}]), "feature_names_in_")
