"""A fit's figures, under the names that statsmodels gives them."""

from __future__ import annotations

import json
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from . import _native
from ._arrays import Floats, array, is_frame, is_pandas, labelled
from ._choices import Choices
from ._errors import DataError, warn


class Text(str):
    """A table that shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str(self)


def _number(value: float | None) -> float:
    return float("nan") if value is None else value


class Result:
    """A fitted model. It holds neither the data nor a device, and can be pickled.

    Values by term are pandas objects if X was one, and otherwise arrays in the order of `names`. What is undefined is
    NaN. A column that was left out as collinear has a coefficient of zero and no standard error.
    """

    def __init__(
        self, figures: _native.Figures, choices: Choices, *, pandas: bool, response: Hashable = None, dropped: int = 0
    ) -> None:
        summary: dict[str, Any] = json.loads(figures["summary"])
        summary["n_dropped"] += dropped
        summary["response"] = summary["response"] if response is None else str(response)
        self._summary, self._model, self._choices = summary, figures["model"], choices
        estimates = np.frombuffer(figures["coefficients"])
        self._columns = self._model.names()
        first = len(estimates) - len(self._columns)
        self._kept = np.ones(len(estimates), bool)
        self._kept[[first + column for column in figures["aliased"]]] = False
        self._covariance = np.frombuffer(figures["covariance"]).reshape(len(estimates), -1)
        self._covariance[~self._kept] = self._covariance[:, ~self._kept] = np.nan

        self.names: list[str] = ["Intercept"] * first + self._columns
        self._index = self.names if pandas else None
        self.params: Any = labelled(estimates, self._index)
        self.bse: Any = labelled(self._of_terms("std_error"), self._index)
        self.tvalues: Any = labelled(self._of_terms("t_value"), self._index)
        self.pvalues: Any = labelled(self._of_terms("p_value"), self._index)
        self.aliased: list[str] = summary["aliased"]
        self.nobs: int = summary["n_obs"]
        self.df_model: int = summary["df_model"]
        self.df_resid: int = summary["df_resid"]
        self.rsquared = _number(summary["r_squared"])
        self.rsquared_adj = _number(summary["adj_r_squared"])
        self.fvalue = _number(summary["f_statistic"])
        self.f_pvalue = _number(summary["f_p_value"])
        self.sigma = _number(summary["sigma"])
        self.llf = _number(summary["log_likelihood"])
        self.aic = _number(summary["aic"])
        self.bic = _number(summary["bic"])
        self.digits: float = summary["digits"]
        self.precision: str = summary["precision"]
        self.device: str = summary["device"]["name"]
        self.warnings: list[str] = summary["warnings"]

    @property
    def std_error_digits(self) -> float:
        """A cautious count of the worst standard error's correct digits. It is NaN in a pickle that has none."""
        return _number(self._summary.get("std_error_digits"))

    def _of_terms(self, field: str) -> Floats:
        values = np.full(len(self._kept), np.nan)
        values[self._kept] = [_number(term[field]) for term in self._summary["terms"]]
        return values

    def _critical(self, alpha: float) -> float:
        if not 0 < alpha < 1:
            raise ValueError(f"alpha is {alpha}, but must be between 0 and 1, as 0.05 is")
        return self._model.critical_value(1 - alpha)

    def _intervals(self, alpha: float) -> Floats:
        estimates, reach = self._of_terms("estimate"), self._critical(alpha) * self._of_terms("std_error")
        return np.column_stack([estimates - reach, estimates + reach])

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Each term's confidence interval, as a row of its two ends."""
        return labelled(self._intervals(alpha), self._index)

    def cov_params(self) -> Any:
        """The covariance matrix of `params`."""
        return labelled(self._covariance.copy(), self._index, self._index)

    def summary(self, alpha: float = 0.05) -> str:
        """The regression table."""
        ends = [[end if np.isfinite(end) else None for end in row] for row in self._intervals(alpha)[self._kept]]
        pairs = zip(self._summary["terms"], ends, strict=True)
        terms = [term | {"ci_low": low, "ci_high": high} for term, (low, high) in pairs]
        return Text(_native.table(json.dumps(self._summary | {"terms": terms, "level": 1 - alpha})))

    def predict(
        self, X: Any, *, interval: Literal["confidence", "prediction"] | None = None, alpha: float = 0.05
    ) -> Any:
        """The fitted mean for each row of X, which has no column of ones. A frame's columns are matched by name.

        With `interval`, each row also has the ends of the interval for that mean, or for a new row of weight 1.
        """
        if interval not in (None, "confidence", "prediction"):
            raise ValueError(f'interval is {interval!r}, but must be "confidence" or "prediction"')
        index = X.index if is_pandas(X) else None
        if is_frame(X) and self._choices.names is not None and list(map(str, X.columns)) != self._columns:
            given = {str(name): name for name in X.columns}
            if absent := [name for name in self._columns if name not in given]:
                raise DataError(f"X lacks the columns {', '.join(absent)}")
            X = X[[given[name] for name in self._columns]]
        fitted, std_errors, warnings = self._model.predict(self._choices, array(X, "X"))
        warn(warnings)
        mean = np.frombuffer(fitted)
        if interval is None:
            return labelled(mean, index)
        noise = self.sigma if interval == "prediction" else 0.0
        reach = self._critical(alpha) * np.hypot(np.frombuffer(std_errors), noise)
        return labelled(np.column_stack([mean, mean - reach, mean + reach]), index, ["mean", "low", "high"])

    def __repr__(self) -> str:
        return f"<olsgpu.Result: {len(self.names)} terms, {self.nobs} rows, {self.digits} digits>"
