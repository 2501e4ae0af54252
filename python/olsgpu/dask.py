"""Fits of Dask arrays and data frames. Each partition stays on its worker, and only k × k values and cluster sums travel."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import dask

from . import _native
from ._arrays import is_from
from ._choices import Choices, Device, Missing, Precision, covariance
from ._errors import DataError, warn
from ._result import Result
from ._rows import Rows, rows

__all__ = ["fit"]

_FAN_IN = 8

# The stored moments of some partitions, and the rows that they dropped.
_Sums = tuple[bytes, int]


def _is_array(data: Any) -> bool:
    return is_from("dask.array", data, "Array")


def _partitions(data: Any, like: Any, what: str) -> list[Any]:
    if not dask.is_dask_collection(data):
        raise TypeError(f"{what} must be a Dask array or data frame, or the name of a column of X")
    if _is_array(data):
        if data.ndim == 2 and data.numblocks[1] > 1:
            data = data.rechunk({1: -1})
        # An unknown length is NaN, which neither equals nor differs from any by more than zero.
        if _is_array(like) and abs(data.shape[0] - like.shape[0]) > 0:
            raise DataError(f"{what} has {data.shape[0]} rows, but X has {like.shape[0]}")
        if _is_array(like) and data.shape[0] == like.shape[0]:
            data = data.rechunk({0: like.chunks[0]})
    parts = list(data.to_delayed().ravel() if _is_array(data) else data.to_delayed())
    count = like.numblocks[0] if _is_array(like) else like.npartitions
    if len(parts) != count:
        raise DataError(f"{what} has {len(parts)} partitions, but X has {count}: give them the same ones")
    return parts


def _rows(missing: Missing, x: Any, *others: Any) -> Rows:
    """`others` are y, the weights and the clusters, of which a string names a column of X."""
    y, weights, *clusters = (x[other] if isinstance(other, str) else other for other in others)
    if named := [other for other in others if isinstance(other, str)]:
        x = x.drop(columns=named)
    return rows(x, y, weights, clusters or None, missing)


def _moments(choices: Choices, missing: Missing, number: int, *part: Any) -> _Sums:
    try:
        data = _rows(missing, *part)
        unclustered = Rows(data.x, data.y, data.weights, [])
        return _native.push(choices, unclustered), data.dropped
    except DataError as error:
        raise DataError(f"in partition {number}: {error}") from None


def _merged(choices: Choices, parts: list[_Sums]) -> _Sums:
    return _native.merge(choices, parts[0][0], [sums for sums, _ in parts[1:]]), sum(dropped for _, dropped in parts)


def _scores(choices: Choices, missing: Missing, total: _Sums, *part: Any) -> bytes:
    return _native.scores(choices, total[0], [], _rows(missing, *part))


def _added(choices: Choices, total: _Sums, parts: list[bytes]) -> bytes:
    return _native.scores(choices, total[0], parts, None)


def _solved(choices: Choices, total: _Sums, scores: bytes | None) -> _native.Figures:
    return _native.solve(choices, total[0], None) if scores is None else _native.robust(choices, total[0], [scores])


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
) -> Result:
    """`olsgpu.fit` on the current Dask scheduler, for every covariance but "hac".

    y, `weights` and `cluster` are Dask collections with the rows of X, and `cluster` may be a list of two. If X is a data
    frame, each may instead name one of its columns, which is then not a term. Robust errors compute the partitions twice.
    """
    cov = covariance(cov, cluster is not None, None)
    if cov == "hac" or (ridge != 0 and cov != "classical"):
        raise ValueError('cov="hac" needs the rows in one place, and a ridge has no standard errors')
    clusters = [] if cluster is None else list(cluster) if isinstance(cluster, list | tuple) else [cluster]
    if is_from("dask.dataframe", cluster, "DataFrame"):
        clusters = [cluster[name] for name in cluster.columns]
    others = [("y", y), ("weights", weights), *(("cluster", labels) for labels in clusters)]
    columns = [_partitions(X, X, "X")]
    is_frame, named = (
        is_from("dask.dataframe", X, "DataFrame"),
        [other for _, other in others if isinstance(other, str)],
    )
    for what, other in others:
        if isinstance(other, str) and not (is_frame and other in X.columns):
            raise DataError(f"{what} is {other!r}, but X has no such column")
        is_plain = other is None or isinstance(other, str)
        columns.append([other] * len(columns[0]) if is_plain else _partitions(other, X, what))
    parts = list(zip(*columns, strict=True))
    names = [str(name) for name in X.columns if name not in named] if is_frame else None
    choices = Choices(intercept, precision, cov, None, ridge, names, device)

    first = [_task(_moments, choices, missing, number)(*part) for number, part in enumerate(parts)]
    # Two graphs, since in one every partition would be held in memory from its first pass to its second.
    total: _Sums = _tree(first, _task(_merged, choices)).compute()
    shared, scores = dask.delayed(total, traverse=False), None
    if cov != "classical":
        second = [_task(_scores, choices, missing)(shared, *part) for part in parts]
        scores = _tree(second, partial(_task(_added, choices), shared))
    figures = _task(_solved, choices)(shared, scores).compute()

    response = y if isinstance(y, str) else None if _is_array(y) else getattr(y, "name", None)
    result = Result(figures, Choices(names=names), pandas=is_frame, response=response, dropped=total[1])
    warn(result.warnings)
    return result
