"""Fits of Dask arrays and data frames. Each partition stays on its worker, and only k × k values and cluster sums travel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.lib.stride_tricks import as_strided

from . import _native
from ._arrays import Array, Floats, is_from
from ._choices import Choices, Device, Missing, Precision, covariance
from ._errors import DataError, warn
from ._partitions import Doubt, check_order, is_array, partitions
from ._result import Result
from ._rows import Rows, rows

__all__ = ["fit"]

_FAN_IN = 8


class _Sums(NamedTuple):
    """One pass over some partitions."""

    # Their moments or their scores.
    stored: bytes
    dropped: int
    # Σ|X|, Σ|y| and Σw, which do not depend on the order of the rows. They are zero if there is only one pass.
    sizes: Floats


def _size(array: Array | None) -> float:
    if array is None:
        return 0.0
    strides = [stride * array.values.itemsize for stride in array.strides]
    values = array.values if array.sparse else as_strided(array.values, array.shape, strides)
    with np.errstate(over="ignore"):
        return float(np.abs(values).sum(dtype=np.float64))


def _pass(choices: Choices, stored: bytes, data: Rows) -> _Sums:
    sizes = np.zeros(3) if choices.cov == "classical" else np.array([_size(data.x), _size(data.y), _size(data.weights)])
    return _Sums(stored, data.dropped, sizes)


def _total(stored: bytes, parts: list[_Sums]) -> _Sums:
    with np.errstate(over="ignore"):
        return _Sums(stored, sum(part.dropped for part in parts), np.sum([part.sizes for part in parts], axis=0))


def _parts(labels: list[Any], *given: Any) -> tuple[list[Any], tuple[int, int]]:
    """X's columns in the order that instruments need, or none if there are no instruments, and the two counts."""
    first, last = ([part] if isinstance(part, str | int) else list(part) for part in given)
    for label in first + last:
        if label not in labels or (first + last).count(label) > 1:
            raise DataError(f"{label!r} must be a column of X, and listed once as endogenous or as an instrument")
    order = first + [label for label in labels if label not in first + last] + last
    return order if first or last else [], (len(first), len(last))


def _rows(missing: Missing, doubt: Doubt, order: list[Any], x: Any, *others: Any) -> Rows:
    """`others` are y, the weights and the clusters, of which a string names a column of X."""
    check_order(doubt, (x, *others))
    y, weights, *clusters = (x[other] if isinstance(other, str) else other for other in others)
    if named := [other for other in others if isinstance(other, str)]:
        x = x.drop(columns=named)
    if order:
        x = x[order] if hasattr(x, "columns") else x[:, order]
    return rows(x, y, weights, clusters or None, missing)


def _moments(choices: Choices, read: Callable[..., Rows], number: int, *part: Any) -> _Sums:
    try:
        data = read(*part)
        unclustered = Rows(data.x, data.y, data.weights, [])
        return _pass(choices, _native.push(choices, unclustered), data)
    except DataError as error:
        raise DataError(f"in partition {number}: {error}") from None


def _merged(choices: Choices, parts: list[_Sums]) -> _Sums:
    return _total(_native.merge(choices, parts[0].stored, [part.stored for part in parts[1:]]), parts)


def _scores(choices: Choices, read: Callable[..., Rows], total: _Sums, *part: Any) -> _Sums:
    data = read(*part)
    return _pass(choices, _native.scores(choices, total.stored, [], data), data)


def _added(choices: Choices, total: _Sums, parts: list[_Sums]) -> _Sums:
    return _total(_native.scores(choices, total.stored, [part.stored for part in parts], None), parts)


def _solved(choices: Choices, total: _Sums, scores: _Sums | None) -> _native.Figures:
    if scores is None:
        return _native.solve(choices, total.stored, None)
    # The tolerance is for rounding in whatever computed the partitions.
    if not np.allclose(scores.sizes, total.sizes, rtol=1e-7, atol=0):
        raise DataError("the rows came out differently when they were computed again for robust errors: persist them")
    return _native.robust(choices, total.stored, [scores.stored])


def _task(function: Callable[..., Any], *fixed: Any) -> Any:
    return dask.delayed(partial(function, *fixed))


def _tree(parts: list[Any], combine: Callable[[list[Any]], Any]) -> Any:
    """In a fixed order, so that the result does not depend on which worker was faster."""
    while len(parts) > 1:
        parts = [combine(parts[start : start + _FAN_IN]) for start in range(0, len(parts), _FAN_IN)]
    return parts[0]


def fit(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    ridge: float = 0.0,
    missing: Missing = "raise",
    precision: Precision = "auto",
    device: Device = None,
    endogenous: str | int | Sequence[str | int] = (),
    instruments: str | int | Sequence[str | int] = (),
) -> Result:
    """`olsgpu.fit` on the current Dask scheduler, for every covariance but "hac".

    y, `weights` and `cluster` are Dask collections with the rows of X, and `cluster` may be a list of two. If X is a data
    frame, each may instead name one of its columns, which is then not a term. Robust errors compute the partitions twice.

    `endogenous` and `instruments` list columns of X for two-stage least squares, by name in a frame and by position in an
    array. The terms are then the intercept, the endogenous columns and the other columns that are not instruments.

    The collections are computed together, so a shuffle that they share runs once. Ones that were shuffled separately are
    refused, unless a named index without repeats shows that their rows are in the same order.
    """
    cov = covariance(cov, cluster is not None, None)
    if cov == "hac" or (ridge != 0 and cov != "classical"):
        raise ValueError('cov="hac" needs the rows in one place, and a ridge has no standard errors')
    clusters = [] if cluster is None else list(cluster) if isinstance(cluster, list | tuple) else [cluster]
    if is_from("dask.dataframe", cluster, "DataFrame"):
        clusters = [cluster[name] for name in cluster.columns]
    others = [("y", y), ("weights", weights), *(("cluster", labels) for labels in clusters)]
    is_frame, named = (
        is_from("dask.dataframe", X, "DataFrame"),
        [other for _, other in others if isinstance(other, str)],
    )
    for what, other in others:
        if isinstance(other, str) and not (is_frame and other in X.columns):
            raise DataError(f"{what} is {other!r}, but X has no such column")
    lazy = [(what, other) for what, other in others if not isinstance(other, str | None)]
    (of_x, *of_lazy), doubt = partitions([("X", X), *lazy])
    columns = [of_x, *([other] * len(of_x) if isinstance(other, str | None) else of_lazy.pop(0) for _, other in others)]
    parts = list(zip(*columns, strict=True))
    has_parts = (endogenous, instruments) != ((), ())
    labels = [name for name in X.columns if name not in named] if is_frame else list(range(has_parts and X.shape[1]))
    order, counts = _parts(labels, endogenous, instruments)
    names = [str(name) if is_frame else f"x{name + 1}" for name in order or labels] if is_frame or order else None
    choices = Choices(intercept, precision, cov, None, ridge, names, device, instruments=counts)

    read = partial(_rows, missing, doubt, order)
    first = [_task(_moments, choices, read, number)(*part) for number, part in enumerate(parts)]
    # Two graphs, since in one every partition would be held in memory from its first pass to its second.
    total: _Sums = _tree(first, _task(_merged, choices)).compute()
    shared, scores = dask.delayed(total, traverse=False), None
    if cov != "classical":
        second = [_task(_scores, choices, read)(shared, *part) for part in parts]
        scores = _tree(second, partial(_task(_added, choices), shared))
    figures = _task(_solved, choices)(shared, scores).compute()

    response = y if isinstance(y, str) else None if is_array(y) else getattr(y, "name", None)
    result = Result(figures, Choices(names=names), pandas=is_frame, response=response, dropped=total.dropped)
    warn(result.warnings)
    return result
