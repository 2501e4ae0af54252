"""A fit's figures, under the names that statsmodels gives them."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import Floats, labelled
from ._choices import Choices
from ._labels import typed
from ._predictor import Predictor


class Text(str):
    """A table that shows as itself at a prompt, and as HTML in a notebook."""

    html: str | None = None

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        return self.html


@dataclass(frozen=True)
class ByRow:
    """How to get a fit's values for each row of its data."""

    # The fitted values, the residuals and, if asked, the leverage.
    compute: Callable[[bool], Sequence[Any]]
    # As JSON.
    diagnose: Callable[[], str]
    index: Any
    owner: Any = None


class Test(NamedTuple):
    statistic: float
    pvalue: float


class FirstStage(NamedTuple):
    """The classical F, and Wald's statistic under the fit's covariance over the number of instruments."""

    f_statistic: float
    wald_statistic: float


def _number(value: float | None) -> float:
    return float("nan") if value is None else value


class Result(Predictor):
    """A fitted model. It refers to its data, for the values by row. A pickle has only those that were asked for before.

    Values by term are pandas objects if the data was one, and otherwise arrays in the order of `names`. What is undefined
    is NaN. A column that was left out as collinear has a coefficient of zero and no standard error.
    """

    _rows: ByRow | None = None
    _by_row: Sequence[Any] = ()
    _diagnostics: dict[str, Any] | None = None

    def __init__(
        self,
        figures: _native.Figures,
        choices: Choices,
        *,
        pandas: bool,
        response: Hashable = None,
        dropped: int = 0,
        saved: _native.Saved | None = None,
        rows: ByRow | None = None,
    ) -> None:
        super().__init__(figures, choices, pandas=pandas, saved=saved)
        summary: dict[str, Any] = json.loads(figures["summary"])
        summary["n_dropped"] += dropped
        summary["response"] = summary["response"] if response is None else str(response)
        self._summary, self._rows = summary, rows
        self.bse = labelled(self._of_terms("std_error"), self._index)
        self.tvalues: Any = labelled(self._of_terms("t_value"), self._index)
        self.pvalues: Any = labelled(self._of_terms("p_value"), self._index)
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

    @property
    def missing(self) -> dict[str, int]:
        """After a formula, by column: the dropped rows that lack it."""
        return dict(self._summary.get("missing", {}))

    @property
    def notes(self) -> list[str]:
        """What was assumed about the data."""
        return list(self._summary["notes"])

    @property
    def family(self) -> str:
        return str(self._summary.get("family", "gaussian"))

    @property
    def deviance(self) -> float:
        """Twice what the log-likelihood falls short of a perfect fit's. For least squares it is the weighted RSS."""
        return _number(self._summary.get("deviance"))

    @property
    def iterations(self) -> int | None:
        """The weighted fits that a family other than gaussian took."""
        return self._summary.get("iterations")

    @property
    def n_separated(self) -> int:
        """The rows that such a family dropped for being predicted perfectly."""
        return int(self._summary.get("n_separated", 0))

    @property
    def rsquared_within(self) -> float:
        """With absorbed effects, the R² of what they leave."""
        return _number(self._summary.get("within_r_squared"))

    @property
    def absorbed(self) -> dict[str, int]:
        """Each absorbed effect's number of levels."""
        return {effect["name"]: effect["levels"] for effect in self._summary.get("absorbed", [])}

    @property
    def n_singletons(self) -> int:
        """The rows that were dropped for being alone in a level."""
        return int(self._summary.get("n_singletons", 0))

    @property
    def effects(self) -> dict[str, Any]:
        """The estimates of each absorbed effect, and under a name such as "firm[x]" its slopes.

        Each is a pandas series by level if the data was a pandas frame, and otherwise a dict.
        """
        found = {}
        for effect in self._saved.effects() if self._saved else []:
            name, levels = effect["name"], typed(effect["labels"])
            lists = [(name, effect["estimates"]), *((f"{name}[{slope}]", values) for slope, values in effect["slopes"])]
            for title, values in lists:
                by_level = dict(zip(levels, np.frombuffer(values).tolist(), strict=True))
                found[title] = by_level if self._index is None else import_module("pandas").Series(by_level, name=title)
        return found

    @property
    def first_stage(self) -> dict[str, FirstStage]:
        """With instruments, for each endogenous term: the tests that they do not move it."""
        stages = self._summary.get("first_stage", [])
        return {s["name"]: FirstStage(_number(s["f_statistic"]), _number(s["wald_statistic"])) for s in stages}

    def _test(self, name: str) -> Test | None:
        found = self._summary.get(name)
        return None if found is None else Test(found["statistic"], found["p_value"])

    @property
    def wu_hausman(self) -> Test | None:
        """With instruments, the classical F test that no term is endogenous."""
        return self._test("wu_hausman")

    @property
    def sargan(self) -> Test | None:
        """With more instruments than endogenous terms, the classical χ² test that all are valid."""
        return self._test("sargan")

    def _data(self) -> ByRow:
        if self._rows is None:
            raise AttributeError("this result does not have its data, so it has no values by row: use predict")
        return self._rows

    def _diagnosed(self) -> dict[str, Any]:
        self._diagnostics = self._diagnostics or json.loads(self._data().diagnose())
        return self._diagnostics

    @property
    def vif(self) -> Any:
        """Each term's variance inflation factor. This and the next two take one more pass when first asked for."""
        found = {term["name"]: term["vif"] for term in self._diagnosed()["vif"]}
        return labelled(np.array([found.get(name, np.nan) for name in self.names]), self._index)

    @property
    def breusch_pagan(self) -> Test | None:
        """Koenker's form of the χ² test that the variance does not depend on the terms."""
        found = self._diagnosed()["breusch_pagan"]
        return None if found is None else Test(found["statistic"], found["p_value"])

    @property
    def durbin_watson(self) -> float:
        """Of the residuals in the rows' order. It is near 2 if neighbours are unrelated."""
        return _number(self._diagnosed()["durbin_watson"])

    def _of_rows(self, which: int) -> Any:
        if which >= len(self._by_row):
            found = [np.frombuffer(values) for values in self._data().compute(which == 2)[: max(which + 1, 2)]]
            used, index = ~np.isnan(found[0]), self._data().index
            if index is not None and not used.all():
                found, index = [values[used] for values in found], index[used]
            self._by_row = [labelled(values, index) for values in found]
        return self._by_row[which]

    @property
    def fittedvalues(self) -> Any:
        """Computed when first asked for. A pandas series has the rows that were used, and an array has NaN for the others."""
        return self._of_rows(0)

    @property
    def resid(self) -> Any:
        """The response less the fitted values, in the same form."""
        return self._of_rows(1)

    @property
    def leverage(self) -> Any:
        """The diagonal of the hat matrix, in the same form."""
        return self._of_rows(2)

    def _of_terms(self, field: str) -> Floats:
        values = np.full(len(self._kept), np.nan)
        values[self._kept] = [_number(term[field]) for term in self._summary["terms"]]
        return values

    def _intervals(self, alpha: float) -> Floats:
        estimates, reach = self._of_terms("estimate"), self._critical(alpha) * self._of_terms("std_error")
        return np.column_stack([estimates - reach, estimates + reach])

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Each term's confidence interval, as a row of its two ends."""
        return labelled(self._intervals(alpha), self._index)

    def summary(self, alpha: float = 0.05) -> str:
        """The regression table."""
        ends = [[end if np.isfinite(end) else None for end in row] for row in self._intervals(alpha)[self._kept]]
        pairs = zip(self._summary["terms"], ends, strict=True)
        terms = [term | {"ci_low": low, "ci_high": high} for term, (low, high) in pairs]
        text, html = _native.table(json.dumps(self._summary | {"terms": terms, "level": 1 - alpha}))
        table = Text(text)
        table.html = html
        return table

    def _repr_html_(self) -> str:
        return _native.table(json.dumps(self._summary))[1]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_rows": None}

    def __repr__(self) -> str:
        return f"<olsgpu.Result: {len(self.names)} terms, {self.nobs} rows, {self.digits} digits>"


def load(path: str | os.PathLike[str]) -> Any:
    """The `Result` in a file from `Result.save` or `olsgpu fit --save`. Its values by term are pandas objects if pandas
    is installed. A file from the first release gives a `Predictor`."""
    saved = _native.Saved.open(os.path.expanduser(path))
    figures = saved.figures()
    kind = Predictor if json.loads(figures["summary"]) is None else Result
    return kind(figures, Choices(), pandas=find_spec("pandas") is not None, saved=saved)
