"""X, y, weights and labels, checked against one another."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _labels
from ._arrays import Array, flat, is_pandas, is_sparse, numbers
from ._choices import Missing, check_missing
from ._errors import DataError


@dataclass(frozen=True)
class Rows:
    x: Array
    y: Array
    weights: Array | None
    clusters: list[_labels.Keys]
    dropped: int = 0
    # The labels of the rows that are used, and of the dropped rows that have one.
    by: tuple[NDArray[Any], NDArray[Any]] | None = None
    # X, y and the weights as matrices, and which rows they have, if not all.
    matrices: dict[str, Any] = field(default_factory=dict)
    used: NDArray[np.bool_] | None = None
    offset: Array | None = None


def _has_nan(matrix: Any) -> NDArray[np.bool_]:
    if is_sparse(matrix):
        entries = matrix.tocoo()
        return np.bincount(entries.row[np.isnan(entries.data)], minlength=matrix.shape[0]) > 0
    return np.asarray(np.isnan(matrix).any(axis=1))


def rows(x: Any, y: Any, weights: Any, cluster: Any, missing: Missing, by: Any = None, *, offset: Any = None) -> Rows:
    check_missing(missing)
    given = {"X": x, "y": y} | ({} if weights is None else {"weights": weights})
    given |= {} if offset is None else {"offset": offset}
    marks = {f"cluster {number}": labels for number, labels in enumerate(_labels.dimensions(cluster), 1)}
    marks |= {} if by is None else {"by": by}
    matrices = {what: numbers(data, what) for what, data in given.items()}
    labels = {what: _labels.column(data, what) for what, data in marks.items()}

    count = matrices["X"].shape[0]
    for what, values in (matrices | {what: values for what, (values, _) in labels.items()}).items():
        if values.shape[0] != count:
            raise DataError(f"{what} has {values.shape[0]} rows, but X has {count}")
    indexed = [(what, data.index) for what, data in (given | marks).items() if is_pandas(data)]
    for what, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise DataError(f"{what} and {indexed[0][0]} have different indexes: align them, or pass their values")

    used: slice | NDArray[np.bool_] = slice(None)
    if missing == "drop":
        lacks = np.logical_or.reduce([*map(_has_nan, matrices.values()), *(absent for _, absent in labels.values())])
        if lacks.any():
            used = ~lacks
            matrices = {what: matrix[used] for what, matrix in matrices.items()}
    for what, (_, absent) in labels.items():
        if absent[used].any():
            raise DataError(f'{what} is missing in row {absent.argmax()} (counting from 0): pass missing="drop"')

    arrays = {what: flat(matrix) for what, matrix in matrices.items()}
    clusters = [_labels.keys(values[used]) for what, (values, _) in labels.items() if what != "by"]
    groups = None
    if by is not None:
        values, absent = labels["by"]
        groups = values[used], (values[:0] if isinstance(used, slice) else values[~used & ~absent])
    dropped, kept = count - arrays["X"].shape[0], None if isinstance(used, slice) else used
    extras = (dropped, groups, matrices, kept, arrays.get("offset"))
    return Rows(arrays["X"], arrays["y"], arrays.get("weights"), clusters, *extras)
