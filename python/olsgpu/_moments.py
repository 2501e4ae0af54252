"""Sums that grow by chunks, and the fits that need nothing else."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from . import _native
from ._arrays import is_pandas, names_of
from ._choices import Choices, Device, Missing, Precision
from ._errors import DataError, warn
from ._result import Result
from ._rows import rows


class Moments:
    """XᵀX and Xᵀy of the rows so far. Its memory depends on the columns and not on the rows, and it can be pickled.

    The rows are not kept, so `precision="auto"` means the widest arithmetic. A call that fails changes nothing.
    """

    def __init__(self, *, intercept: bool = True, precision: Precision = "auto", device: Device = None) -> None:
        self._choices = Choices(intercept, precision, device=device)
        self._sums = _native.push(self._choices, None)
        self._pandas, self._dropped = False, 0

    def _add(self, sums: bytes, names: list[str] | None, pandas: bool, dropped: int) -> Self:
        self._sums = _native.merge(replace(self._choices, names=None), self._sums, [sums])
        self._choices = replace(self._choices, names=self._choices.names or names)
        self._pandas, self._dropped = self._pandas or pandas, self._dropped + dropped
        return self

    def push(self, X: Any, y: Any, *, weights: Any = None, missing: Missing = "raise") -> Self:
        """Adds a chunk of rows."""
        data, names = rows(X, y, weights, None, missing), names_of(X)
        return self._add(_native.push(replace(self._choices, names=names), data), names, is_pandas(X), data.dropped)

    def merge(self, other: "Moments") -> Self:
        """Adds the rows that `other` has seen, which may have been on another machine."""
        return self._add(other._sums, other._choices.names, other._pandas, other._dropped)

    def _position(self, column: int | str) -> int:
        names = self._choices.names
        if isinstance(column, bool | np.bool_):
            raise TypeError("columns lists names or positions, and is not a mask")
        # A frame's labels may themselves be numbers.
        if names and str(column) in names:
            return names.index(str(column))
        if not names and isinstance(column, str) and re.fullmatch(r"x[1-9][0-9]*", column):
            return int(column[1:]) - 1
        if isinstance(column, str) or column < 0:
            raise DataError(f"there is no column {column!r}")
        return column

    def fit(self, columns: Sequence[int | str] | None = None, *, ridge: float = 0.0) -> Result:
        """The fit on all of X's columns, or on those of these names or else positions. It takes no further pass."""
        choices = replace(self._choices, ridge=ridge)
        positions = None if columns is None else [self._position(column) for column in columns]
        figures = _native.solve(choices, self._sums, positions)
        result = Result(figures, choices, pandas=self._pandas, dropped=self._dropped)
        warn(result.warnings)
        return result
