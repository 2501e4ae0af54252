"""What a fit and a saved model have in common: estimates, tests, predictions and the model file."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _native
from ._arrays import array, is_frame, is_pandas, is_sparse, labelled
from ._choices import Choices
from ._errors import DataError, warn
from ._files import write
from ._tables import opened


class WaldTest(NamedTuple):
    """The statistic is F. With a family, `df_denom` is infinite, and `df_num` times the statistic is χ²."""

    statistic: float
    pvalue: float
    df_num: int
    df_denom: float
    hypothesis: str


def _test(text: str) -> WaldTest:
    found = json.loads(text)
    count, df = found["df"]
    return WaldTest(found["f_statistic"], found["p_value"], count, np.inf if df is None else df, found["hypothesis"])


class Predictor:
    """A model's estimates. `olsgpu.load` gives just this for a file from the first release, which has no summary."""

    # Unless it is from arrays. A pickle from the first release has none.
    _saved: _native.Saved | None = None
    _summary: dict[str, Any]

    def __init__(
        self, figures: _native.Figures, choices: Choices, *, pandas: bool, saved: _native.Saved | None
    ) -> None:
        self._model, self._choices, self._saved = figures["model"], choices, saved
        estimates = np.frombuffer(figures["coefficients"])
        self._columns = self._model.names()
        first = len(estimates) - len(self._columns)
        self._kept = np.ones(len(estimates), bool)
        self._kept[[first + column for column in figures["aliased"]]] = False
        self._covariance = np.frombuffer(figures["covariance"]).reshape(len(estimates), -1)
        self._covariance[~self._kept] = self._covariance[:, ~self._kept] = np.nan

        self.names: list[str] = ["Intercept"] * first + self._columns
        self._index = self.names if pandas else None
        self.aliased = [self._columns[column] for column in figures["aliased"]]
        self.params: Any = labelled(estimates, self._index)
        variances = self._covariance.diagonal()
        self.bse: Any = labelled(np.sqrt(np.where(variances < 0, np.nan, variances)), self._index)

    def _critical(self, alpha: float) -> float:
        if not 0 < alpha < 1:
            raise ValueError(f"alpha is {alpha}, but must be between 0 and 1, as 0.05 is")
        return self._model.critical_value(1 - alpha)

    def _as_saved(self) -> _native.Saved:
        return self._saved or _native.Saved.of_columns(self._model, json.dumps(self._summary))

    def cov_params(self) -> Any:
        """The covariance matrix of `params`."""
        return labelled(self._covariance.copy(), self._index, self._index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model for `olsgpu.load` and `olsgpu predict`. The file appears whole or not at all."""
        write(path, self._as_saved().to_json())

    def wald_test(self, hypothesis: str | Sequence[str]) -> WaldTest:
        """A joint test under the fit's covariance, such as "a = 0, b = 2*c", or a list of such restrictions.

        A pattern such as "period::*", or a term of the formula such as "C(region)", stands for each of its columns.
        """
        return _test(self._as_saved().test(hypothesis if isinstance(hypothesis, str) else ", ".join(hypothesis)))

    def wald_test_terms(self) -> dict[str, WaldTest]:
        """For each term of the formula, the test that all its columns are zero. One that has no test gets a warning."""
        found, refusals = self._as_saved().test_terms()
        warn(refusals)
        return {test.hypothesis: test for test in map(_test, found)}

    def predict(
        self,
        X: Any,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        alpha: float = 0.05,
        scale: Literal["response", "link"] = "response",
        offset: Any = None,
    ) -> Any:
        """The fitted mean for each row of X.

        After a formula, X is any data that `fit` takes, and a row that lacks a value gets NaN. After arrays, it is
        a matrix with no column of ones, or a frame, whose columns are matched by name.

        With `interval`, each row also has the ends of the interval for that mean, or for a new row. That has a weight
        of 1, unless X has the formula's column of weights.

        With a family, `scale="link"` gives the linear predictor. `offset` goes with a matrix, as it does in `fit`.
        """
        if scale not in ("response", "link"):
            raise ValueError(f'scale is {scale!r}, but must be "response" or "link"')
        if interval == "prediction" and getattr(self, "family", "gaussian") != "gaussian":
            raise ValueError('only least squares has intervals for a new row: use interval="confidence"')
        choices = replace(self._choices, link_scale=scale == "link")
        if interval not in (None, "confidence", "prediction"):
            raise ValueError(f'interval is {interval!r}, but must be "confidence" or "prediction"')
        self._critical(alpha)
        is_matrix = is_sparse(X) or isinstance(X, list) or (isinstance(X, np.ndarray) and not X.dtype.names)
        if getattr(self, "absorbed", None) and (is_matrix or interval):
            raise ValueError("a model with absorbed effects predicts only the mean, from a frame, a dict or a path")
        is_table = hasattr(X, "__arrow_c_stream__") or isinstance(X, dict | str | os.PathLike)
        if is_matrix or (self._saved is None and (is_frame(X) or not is_table or hasattr(X, "dtype"))):
            index = X.index if is_pandas(X) else None
            columns = self._of_matrix(choices, X, offset, interval, alpha)
        elif offset is not None:
            raise TypeError("offset goes with a matrix: a formula's own is read from the data")
        else:
            saved = self._as_saved()
            source, is_new = opened(X, saved.columns()), None if interval is None else interval == "prediction"
            found, warnings = saved.predict(choices, source.table, is_new, 1 - alpha)
            warn(warnings)
            index, columns = source.index, [np.frombuffer(values) for values in found]
        return labelled(columns[0] if interval is None else np.column_stack(columns), index, ["mean", "low", "high"])

    def _of_matrix(self, choices: Choices, X: Any, offset: Any, interval: str | None, alpha: float) -> list[Any]:
        if self._saved is not None and self._saved.columns()[: len(self._columns)] != self._columns:
            raise TypeError("this model's formula makes its columns, so it predicts from a frame, a dict or a path")
        if is_frame(X) and self._choices.names is not None and list(map(str, X.columns)) != self._columns:
            given = {str(name): name for name in X.columns}
            if absent := [name for name in self._columns if name not in given]:
                raise DataError(f"X lacks the columns {', '.join(absent)}")
            X = X[[given[name] for name in self._columns]]
        level, is_new = 1 - alpha, None if interval is None else interval == "prediction"
        if is_pandas(X) and is_pandas(offset) and not offset.index.equals(X.index):
            raise DataError("offset and X have different indexes: align them, or pass their values")
        added = None if offset is None else np.ascontiguousarray(offset, np.float64).ravel()
        found, warnings = self._model.predict(choices, (array(X, "X"), added), is_new, level)
        warn(warnings + (self._as_saved().warnings() if self.aliased else []))
        return [np.frombuffer(values) for values in found]

    def __repr__(self) -> str:
        return f"<olsgpu.Predictor: {len(self.names)} terms>"
