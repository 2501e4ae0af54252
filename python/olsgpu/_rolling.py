"""A fit for each window of rows."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Unpack

import numpy as np

from . import _labels, _native
from ._arrays import Floats, is_pandas
from ._errors import DataError, warn
from ._fit import Keywords, prepare
from ._formulas import Job


class RollingResults:
    """The fit of the window that ends at each row. Every table has a row for each row of the data.

    What is undefined is NaN: all of a row until its window is full or if it was dropped, and a column that is collinear
    within its window. The tables are pandas objects if the data was one, and otherwise read-only arrays.
    """

    def __init__(self, found: _native.Windows, names: list[str], index: Any, used: Any = None) -> None:
        def table(view: _native.View, *, by_term: bool) -> Any:
            values: Floats = np.asarray(view)
            if used is not None:
                values, own = np.full((len(used), values.shape[1]), np.nan), values
                values[used] = own
            if index is None:
                return values if by_term else values[:, 0]
            import pandas

            if by_term:
                return pandas.DataFrame(values, index, names, copy=True)
            return pandas.Series(values[:, 0], index, copy=True)

        self.names, self.device, self.warnings = names, found["device"], found["warnings"]
        self.params, self.bse = (table(view, by_term=True) for view in found["views"][:2])
        self.sigma, self.rsquared, self.digits = (table(view, by_term=False) for view in found["views"][2:])

    @property
    def tvalues(self) -> Any:
        return self.params / self.bse

    def __repr__(self) -> str:
        return f"<olsgpu.RollingResults: {len(self.names)} terms, {len(self.params)} rows>"


def fit_rolling(
    X: Any, y: Any, window: int | None = None, groups: Any = None, expanding: bool = False, **options: Unpack[Keywords]
) -> RollingResults:
    """A fit for the window that ends at each row, in the order that the rows stand in. The errors are classical.

    Args:
        X: An array or a frame, or a formula, as in `fit`.
        y: The response, or after a formula its data.
        window: The rows in a window. One that is dropped does not count.
        groups: Separate series: a label for each row, or after a formula a column's name or a list of them.
        expanding: Whether no row ever leaves. `window` is then the first window's rows, by default as many as the terms.
        options: Those of `fit` that apply.
    """
    if isinstance(window, bool) or not isinstance(window, Integral | None) or (window is None and not expanding):
        raise TypeError("window is a whole number of rows, which only expanding=True can do without")
    if window is not None and window < 1:
        raise ValueError(f"window is {window}, but must be at least 1")
    job, length = prepare(X, y, groups, **options), (min(int(window or 0), 2**62), bool(expanding))
    if isinstance(job, Job):
        choices, source = job.open()
        found, names, missing = _native.fit_table_rolling(choices, source.table, job.asked, length)
        job.check(dict(missing))
        results = RollingResults(found, names, source.index)
    else:
        choices, data = job
        if data.y.shape[1] != 1:
            raise DataError(f"y has {data.y.shape[1]} columns: X comes first, and a window takes one response")
        found = _native.fit_rolling(choices, data, None if data.by is None else _labels.keys(data.by[0]), length)
        results = RollingResults(found, choices.terms(data.x.shape[1]), X.index if is_pandas(X) else None, data.used)
    warn(results.warnings)
    return results
