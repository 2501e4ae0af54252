"""The scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _native
from ._arrays import is_sparse, numbers
from ._choices import Choices, Device, Precision
from ._errors import warn
from ._result import Result
from ._rows import rows

_ACCEPTED = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32]}


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares as a scikit-learn regressor. `precision` and `device` are as in `olsgpu.fit`.

    A column that the earlier ones explain gets a coefficient of zero and a warning, where scikit-learn's own spreads
    the effect over them all. `results_` has the `Result` of each target.
    """

    def __init__(
        self, *, fit_intercept: bool = True, ridge: float = 0.0, precision: Precision = "auto", device: Device = None
    ) -> None:
        self.fit_intercept = fit_intercept
        self.ridge = ridge
        self.precision = precision
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        # The fit itself finds a NaN, without a pass of its own.
        X, y = validate_data(self, X, y, y_numeric=True, multi_output=True, ensure_all_finite=False, **_ACCEPTED)
        y = y.toarray() if is_sparse(y) else y
        if np.isscalar(sample_weight):
            sample_weight = np.full(X.shape[0], sample_weight)
        weights = None if sample_weight is None else numbers(sample_weight, "sample_weight")
        data = rows(X, y, weights, None, "raise")
        # With fewer rows than terms, repeating them all changes no coefficient and lets the last columns be left out.
        terms, used = (
            X.shape[1] + bool(self.fit_intercept),
            X.shape[0] if weights is None else np.count_nonzero(weights),
        )
        is_short = self.ridge == 0 and 0 < used < terms
        if is_short:
            again = np.tile(np.arange(X.shape[0]), -(-terms // used))
            data = rows(X[again], y[again], None if weights is None else weights[again], None, "raise")

        choices = Choices(bool(self.fit_intercept), self.precision, ridge=self.ridge, device=self.device)
        if hasattr(self, "feature_names_in_"):
            choices = replace(choices, names=list(self.feature_names_in_))
        results = [Result(figures, choices, pandas=False) for figures, _ in _native.fit(choices, data)]
        warn(warning for result in results for warning in result.warnings)
        params: Any = np.array([result.params for result in results], X.dtype)
        intercepts: Any = params[:, 0] if self.fit_intercept else np.zeros(len(params), X.dtype)
        slopes = params[:, terms - X.shape[1] :]
        self.coef_, self.intercept_ = (slopes[0], intercepts[0]) if y.ndim == 1 else (slopes, intercepts)
        self.rank_ = X.shape[1] - len(results[0].aliased)
        self.results_ = [] if is_short else results
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_ACCEPTED) @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
