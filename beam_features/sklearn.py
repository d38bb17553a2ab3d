"""A spec as a scikit-learn transformer, so that one spec serves a notebook and a pipeline."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pyarrow as pa

from beam_features.batch.converting import batches_of
from beam_features.engine.evaluation import Program
from beam_features.engine.in_memory import matrix_in_memory
from beam_features.engine.needs import needs_of
from beam_features.engine.policy import RowPolicy
from beam_features.errors import UsageError, require
from beam_features.spec.fitted import plan_of
from beam_features.spec.spec import Spec

try:
    from scipy.sparse import issparse
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError("beam_features.sklearn needs scikit-learn: install beam-features[sklearn].") from None

__all__ = ["FeatureTransformer"]


class FeatureTransformer(TransformerMixin, BaseEstimator):
    """Fit a spec, and give its features as a matrix with 0 where a column is skipped.

    `X` is a DataFrame, an Arrow table, records, or a matrix whose columns are called `x0`, `x1` and so on.
    `y` stands in for the targets of a `TargetEncoder` that `X` lacks, and `fit_transform` gives its out-of-fold
    values. After the fit, `fitted_` is the `FittedSpec`, which a pipeline takes as its settings.
    """

    def __init__(self, spec: Spec, *, sparse_output: bool = False) -> None:
        self.spec = spec
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        fitted_on = self._fit(X, y)
        program = Program(self.fitted_.plan, fitting=True, in_64_bits=True)
        return matrix_in_memory(program, fitted_on, RowPolicy(), sparse=self.sparse_output)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        to_matrix = self.fitted_.to_sparse if self.sparse_output else self.fitted_.to_numpy
        return to_matrix(self._readable(X, fitting=False))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return np.array(self.fitted_.matrix_columns, object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.dict = True
        return tags

    def _fit(self, X: Any, y: Any) -> Any:
        """Returns the rows that the fit saw."""
        plan = plan_of(self.spec)
        data = self._readable(X, fitting=True)
        served = needs_of(plan, fitting=False).names
        targets = [name for name in needs_of(plan, fitting=True).names if name not in served]
        if targets:
            lacking = [name for name in targets if not any(batch.has(name) for batch in batches_of(data))]
            data = _with_columns(data, _targets(lacking, y, len(data)))
        self.fitted_ = self.spec.fit(data)
        return data

    def _readable(self, X: Any, *, fitting: bool) -> Any:
        """The rows in a form that has a length and can be read twice."""
        if hasattr(X, "iloc"):
            data = X.to_frame() if X.ndim == 1 else X
        elif hasattr(X, "__arrow_c_stream__"):
            data = pa.table(X)
        elif self._is_matrix(X):
            return self._table_of_matrix(X, fitting=fitting)
        else:
            data = list(X) if isinstance(X, Iterable) and not isinstance(X, dict | str) else X
        if fitting:
            self._note_columns(data.column_names if isinstance(data, pa.Table) else getattr(data, "columns", None))
        return data

    def _is_matrix(self, X: Any) -> bool:
        """Whether `X` is meant as a matrix. Lists and numbers are records only to a spec of nothing but functions."""
        if issparse(X) or getattr(X, "ndim", None) == 2:
            return True
        if isinstance(X, np.ndarray):
            has_no_names = X.dtype.kind not in "OV"
        elif isinstance(X, list):
            has_no_names = bool(X) and isinstance(X[0], list)
        else:
            return hasattr(X, "__array__")
        return has_no_names and bool(needs_of(plan_of(self.spec), fitting=False).names)

    def _table_of_matrix(self, X: Any, *, fitting: bool) -> Any:
        dtype = object if isinstance(X, list) else None  # Else one text would turn all the numbers into texts.
        matrix = validate_data(self, X, reset=fitting, dtype=dtype, ensure_all_finite=False, ensure_min_samples=0)
        names = list(getattr(self, "feature_names_in_", [f"x{number}" for number in range(matrix.shape[1])]))
        if matrix.dtype == object:
            return [dict(zip(names, row, strict=True)) for row in matrix]
        return pa.table(list(matrix.T), names)

    def _note_columns(self, names: Iterable[Any] | None) -> None:
        """Records have no fixed columns, and scikit-learn counts only texts as names."""
        for stale in vars(self).keys() & {"n_features_in_", "feature_names_in_"}:
            delattr(self, stale)
        if names is not None:
            listed = list(names)
            self.n_features_in_ = len(listed)
            if all(isinstance(name, str) for name in listed):
                self.feature_names_in_ = np.array(listed, object)


def _targets(names: list[str], y: Any, rows: int) -> dict[str, Any]:
    if not names:
        return {}
    require(y is not None, f"X has no column {names[0]!r}. Add it, or pass the target as y.")
    if set(names) <= set(getattr(y, "columns", ())):
        y = y[names]
    matrix = np.asarray(y).reshape(len(y), -1)
    require(matrix.shape == (rows, len(names)), f"y must have {rows:,} rows, and a column for: {', '.join(names)}.")
    return dict(zip(names, matrix.T, strict=True))


def _with_columns(data: Any, columns: dict[str, Any]) -> Any:
    if not columns:
        return data
    if hasattr(data, "iloc"):
        return data.assign(**columns)
    if isinstance(data, pa.Table):
        for name, values in columns.items():
            data = data.append_column(name, pa.array(values, from_pandas=True))
        return data
    if all(isinstance(record, dict) for record in data):
        added = zip(*(values.tolist() for values in columns.values()), strict=True)
        return [record | dict(zip(columns, values, strict=True)) for record, values in zip(data, added, strict=True)]
    raise UsageError("y can be joined only to a table or to dicts. Give these records a field for the target.")
