"""Fits of data that is in memory."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

from . import _labels, _native
from ._arrays import is_pandas, names_of
from ._choices import Choices, Device, Missing, Precision, covariance
from ._errors import DataError, warn
from ._groups import GroupResults
from ._result import Result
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


def _prepare(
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
    missing: Missing = "raise",
    precision: Precision = "auto",
    device: Device = None,
) -> tuple[Choices, Rows]:
    cov = covariance(cov, cluster is not None, lags)
    return Choices(intercept, precision, cov, lags, ridge, names_of(x), device), rows(
        x, y, weights, cluster, missing, by
    )


def _results(x: Any, y: Any, choices: Choices, data: Rows) -> list[Result]:
    responses: Sequence[str | None] = names_of(y) or [None for _ in range(data.y.shape[1])]
    each = zip(_native.fit(choices, data), responses, strict=True)
    return [Result(found, choices, pandas=is_pandas(x), response=name, dropped=data.dropped) for found, name in each]


def fit(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    ridge: float = 0.0,
    missing: Missing = "raise",
    precision: Precision = "auto",
    device: Device = None,
) -> Result:
    """Fits y on the columns of X by least squares.

    Args:
        X: A NumPy array, a pandas or Polars frame, or a SciPy sparse matrix. It needs no column of ones.
        y: The response, with a value for each row.
        intercept: Whether the model has one, which is then its first term.
        weights: An analytic weight for each row.
        cov: "classical", "hc0" to "hc3", "hac" or "cluster". The default is "cluster" if there are clusters.
        cluster: A label for each row, or two columns of them.
        lags: For "hac". The default is 4(n/100)^(2/9), rounded down.
        ridge: The λ in RSS + λ‖β‖², with the intercept unpenalised. A ridge has no standard errors.
        missing: Whether a NaN is an error, or its row is dropped.
        precision: "auto" aims at 10 correct digits, or at 4 if X and y are both float32.
        device: "auto", "cpu", "gpu" or an adapter's index. The default is OLSGPU_DEVICE, or else "auto".
    """
    choices, data = _prepare(
        X,
        y,
        intercept=intercept,
        weights=weights,
        cov=cov,
        cluster=cluster,
        lags=lags,
        ridge=ridge,
        missing=missing,
        precision=precision,
        device=device,
    )
    if data.y.shape[1] != 1:
        raise DataError(f"y has {data.y.shape[1]} columns: X comes first, and fit_responses takes several responses")
    [result] = _results(X, y, choices, data)
    warn(result.warnings)
    return result


def fit_responses(X: Any, Y: Any, **options: Unpack[Keywords]) -> list[Result]:
    """A fit for each column of Y, from one pass over X. The options are those of `fit`."""
    results = _results(X, Y, *_prepare(X, Y, **options))
    warn(f"response {number}: {warning}" for number, result in enumerate(results, 1) for warning in result.warnings)
    return results


def fit_groups(X: Any, y: Any, by: Any, **options: Unpack[Keywords]) -> GroupResults:
    """A separate fit for each distinct label in `by`, which has one for each row. The options are those of `fit`.

    A group that cannot be fitted does not affect the others. One warning sums up those, and one the groups' own warnings.
    """
    choices, data = _prepare(X, y, by, **options)
    if data.by is None:
        raise TypeError("by must have a label for each row")
    keys, dropped_keys = map(_labels.keys, data.by)
    labels, dropped = _labels.distinct(data.by[0], keys), Counter(dropped_keys.tolist())
    # Groups that lost every row come last.
    labels |= {key: label for key, label in _labels.distinct(data.by[1], dropped_keys).items() if key not in labels}
    counted = {label: dropped[key] for key, label in labels.items()}
    names = ["Intercept"] * choices.intercept + (choices.names or [f"x{j + 1}" for j in range(data.x.shape[1])])
    found = _native.fit_groups(choices, data, keys, len(names))
    results = GroupResults(
        found, counted, names, choices, pandas=is_pandas(X), response=next(iter(names_of(y) or []), None)
    )
    listed: dict[str, dict[Any, Any]] = {"errors": results.errors, "warnings": results.warnings}
    for what, problems in listed.items():
        for label, first in list(problems.items())[:1]:
            warn([f"{len(problems)} of {len(labels)} groups are listed in .{what}; the first is {label!r}: {first}"])
    return results
