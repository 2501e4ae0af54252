"""The fits: of arrays here, and of formulas through `_formulas`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np

from . import _labels, _native
from ._arrays import Floats, flat, is_pandas, names_of
from ._choices import BY_INPUT, Choices, Device, Family, Missing, Precision, check_missing, covariance
from ._errors import DataError, warn
from ._formulas import Job, request
from ._groups import GroupResults
from ._result import ByRow, Result
from ._rows import Rows, rows


class Keywords(TypedDict, total=False):
    """The options of `fit`."""

    intercept: bool
    weights: Any
    cov: str | None
    cluster: Any
    lags: int | None
    ridge: float
    missing: Missing
    precision: Precision
    device: Device
    where: str | None
    progress: bool | None
    family: Family
    offset: Any


def prepare(
    x: Any,
    y: Any,
    by: Any = None,
    /,
    *,
    intercept: bool = True,
    weights: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    ridge: float = 0.0,
    missing: Missing = BY_INPUT,
    precision: Precision = "auto",
    device: Device = None,
    where: str | None = None,
    progress: bool | None = None,
    family: Family = "gaussian",
    offset: Any = None,
) -> tuple[Choices, Rows] | Job:
    cov = covariance(cov, cluster is not None, lags)
    choices = Choices(intercept, precision, cov, lags, ridge, names_of(x), device, progress, family=family)
    if y is None:
        raise TypeError("a formula needs its data, and X needs y")
    if not isinstance(x, str):
        if where is not None:
            raise TypeError("where goes with a formula")
        return choices, rows(x, y, weights, cluster, missing, by, offset=offset)
    if offset is not None:
        raise TypeError('a formula has its offset as a term, as in "y ~ x + offset(log(pop))"')
    if not intercept:
        raise ValueError('a formula says itself that it has no intercept, as in "y ~ 0 + x"')
    check_missing(missing)
    return Job(request(x, weights, cluster, where, by), y, choices, "drop" if missing is BY_INPUT else missing)


def _of_response(data: Rows, response: int) -> Rows:
    return replace(data, y=flat(data.matrices["y"][:, response : response + 1]))


def _diagnostics(fit: _native.ArrayFit, data: Rows, response: int) -> str:
    return fit.diagnostics(_of_response(data, response))


def _by_row(fit: _native.ArrayFit, data: Rows, response: int, has_leverage: bool) -> list[Floats]:
    found = fit.by_row(_of_response(data, response), has_leverage)
    columns = [np.frombuffer(values) for values in found[: 2 + has_leverage]]
    if data.used is None:
        return columns
    spread = np.full((len(columns), len(data.used)), np.nan)
    spread[:, data.used] = columns
    return list(spread)


def _results(x: Any, y: Any, choices: Choices, data: Rows) -> list[Result]:
    responses: Sequence[str | None] = names_of(y) or [None for _ in range(data.y.shape[1])]
    index, results = x.index if is_pandas(x) else None, []
    for number, ((figures, fit), name) in enumerate(zip(_native.fit(choices, data), responses, strict=True)):
        by_row = ByRow(partial(_by_row, fit, data, number), partial(_diagnostics, fit, data, number), index)
        results.append(Result(figures, choices, pandas=is_pandas(x), response=name, dropped=data.dropped, rows=by_row))
    return results


def fit(
    X: Any,
    y: Any = None,
    *,
    intercept: bool = True,
    weights: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    ridge: float = 0.0,
    missing: Missing = BY_INPUT,
    precision: Precision = "auto",
    device: Device = None,
    where: str | None = None,
    progress: bool | None = None,
    family: Family = "gaussian",
    offset: Any = None,
    data: Any = None,
) -> Result:
    """A regression: `fit("y ~ a + C(g)", data)` for a formula, or `fit(X, y)` for arrays.

    Args:
        X: A formula. Or a NumPy array, a pandas or Polars frame, or a SciPy sparse matrix, with no column of ones.
        y: After a formula, the data: a pandas, Polars, PyArrow or DuckDB frame, a dict of columns, a path, a `File` or
            a `Data`. After X, the response, with a value for each row.
        intercept: For arrays, whether the model has one, which is then its first term.
        weights: Analytic weights: a column's name after a formula, and otherwise a value for each row.
        cov: "classical", "hc0" to "hc3", "hac" or "cluster". The default is "cluster" if there are clusters.
        cluster: A column's name or a list of two after a formula. Otherwise a label for each row, or two columns of them.
        lags: For "hac". The default is 4(n/100)^(2/9), rounded down.
        ridge: The λ in RSS + λ‖β‖², with the intercept unpenalised. A ridge has no standard errors.
        missing: Whether a missing value is an error, or its row is dropped. The default drops only for a formula.
        precision: "auto" aims at 10 correct digits, or at 4 if arrays X and y are both float32.
        device: "auto", "cpu", "gpu" or an adapter's index. The default is OLSGPU_DEVICE, or else "auto".
        where: With a formula, a condition that picks the rows, such as "year >= 2000".
        progress: Whether to show it on standard error. The default does so after a second, in a terminal or a notebook.
        family: "poisson" for counts, and "logit" or "probit" for a response of 0 and 1. The default is least squares.
        offset: For arrays and such a family, a value for each row that is added to its linear predictor.
        data: The data of a formula, by keyword.
    """
    if data is not None and (y is not None or not isinstance(X, str)):
        raise TypeError("data goes with a formula, and is given once")
    job = prepare(
        X,
        y if data is None else data,
        intercept=intercept,
        weights=weights,
        cov=cov,
        cluster=cluster,
        lags=lags,
        ridge=ridge,
        missing=missing,
        precision=precision,
        device=device,
        where=where,
        progress=progress,
        family=family,
        offset=offset,
    )
    if not isinstance(job, Job) and (columns := job[1].y.shape[1]) != 1:
        raise DataError(f"y has {columns} columns: X comes first, and fit_responses takes several responses")
    [result] = job.results(only_one=True) if isinstance(job, Job) else _results(X, y, *job)
    warn(result.warnings)
    return result


def fit_responses(X: Any, Y: Any, **options: Unpack[Keywords]) -> list[Result]:
    """A fit for each column of Y, or for each response of "y1 + y2 ~ x", from one pass. The options are those of `fit`."""
    job = prepare(X, Y, **options)
    results = job.results(only_one=False) if isinstance(job, Job) else _results(X, Y, *job)
    warn(f"response {number}: {warning}" for number, result in enumerate(results, 1) for warning in result.warnings)
    return results


def _groups(x: Any, y: Any, choices: Choices, data: Rows) -> GroupResults:
    assert data.by is not None
    keys, dropped_keys = map(_labels.keys, data.by)
    labels, dropped = _labels.distinct(data.by[0], keys), Counter(dropped_keys.tolist())
    # Groups that lost every row come last.
    labels |= {key: label for key, label in _labels.distinct(data.by[1], dropped_keys).items() if key not in labels}
    names = choices.terms(data.x.shape[1])
    overview, fits = _native.fit_groups(choices, data, keys, len(names))
    counts, pandas, response = [dropped[key] for key in labels], is_pandas(x), next(iter(names_of(y) or []), None)

    def result(group: int) -> Result:
        return Result(fits.figures(group), choices, pandas=pandas, response=response, dropped=counts[group])

    return GroupResults(overview, list(labels.values()), names, result, pandas=pandas)


def fit_groups(X: Any, y: Any, by: Any, **options: Unpack[Keywords]) -> GroupResults:
    """A separate fit for each distinct label in `by`. The options are those of `fit`.

    After a formula, `by` is a column's name or a list of them. Otherwise it has a label for each row.
    A group that cannot be fitted does not affect the others. One warning sums up those, and one the groups' own warnings.
    """
    job = prepare(X, y, by, **options)
    if by is None or (isinstance(job, Job) and not job.asked.by):
        raise TypeError("by must have a label for each row, or name a column")
    results = job.groups() if isinstance(job, Job) else _groups(X, y, *job)
    listed: dict[str, dict[Any, Any]] = {"errors": results.errors, "warnings": results.warnings}
    for what, problems in listed.items():
        for label, first in list(problems.items())[:1]:
            total = len(results.labels)
            warn([f"{len(problems)} of {total} groups are listed in .{what}; the first is {label!r}: {first}"])
    return results
