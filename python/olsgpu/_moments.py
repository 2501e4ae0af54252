"""Sums that grow by chunks, and the fits that need nothing else."""

import os
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from . import _native
from ._arrays import is_pandas, names_of
from ._choices import Choices, Device, Missing, Precision
from ._errors import DataError, warn
from ._result import Result
from ._rows import rows


class _Seen(NamedTuple):
    """All that a `Moments` knows. It is replaced whole, so a reader needs no lock."""

    choices: Choices
    sums: bytes
    pandas: bool = False
    dropped: int = 0


def _position(column: int | str, names: list[str] | None) -> int:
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


class Moments:
    """XᵀX and Xᵀy of the rows so far. Its memory depends on the columns and not on the rows, and it can be pickled.

    The rows are not kept, so `precision="auto"` means the widest arithmetic. A call that fails changes nothing.
    Threads may share it: every call sees each other call's rows whole or not at all.
    """

    def __init__(self, *, intercept: bool = True, precision: Precision = "auto", device: Device = None) -> None:
        choices = Choices(intercept, precision, device=device)
        self._seen = _Seen(choices, _native.push(choices, None))
        # By process, since a forked child may inherit a lock that is held by a thread which it does not have.
        self._locks: dict[int, threading.Lock] = {}

    def _add(self, more: _Seen) -> Self:
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            seen = self._seen
            self._seen = _Seen(
                replace(seen.choices, names=seen.choices.names or more.choices.names),
                _native.merge(replace(seen.choices, names=None), seen.sums, [more.sums]),
                seen.pandas or more.pandas,
                seen.dropped + more.dropped,
            )
        return self

    def push(self, X: Any, y: Any, *, weights: Any = None, missing: Missing = "raise") -> Self:
        """Adds a chunk of rows."""
        data, choices = rows(X, y, weights, None, missing), replace(self._seen.choices, names=names_of(X))
        return self._add(_Seen(choices, _native.push(choices, data), is_pandas(X), data.dropped))

    def merge(self, other: "Moments") -> Self:
        """Adds the rows that `other` has seen, which may have been on another machine."""
        return self._add(other._seen)

    def fit(self, columns: Sequence[int | str] | None = None, *, ridge: float = 0.0) -> Result:
        """The fit on all of X's columns, or on those of these names or else positions. It takes no further pass."""
        seen = self._seen
        choices = replace(seen.choices, ridge=ridge)
        positions = None if columns is None else [_position(column, choices.names) for column in columns]
        figures = _native.solve(choices, seen.sums, positions)
        result = Result(figures, choices, pandas=seen.pandas, dropped=seen.dropped)
        warn(result.warnings)
        return result

    def __getstate__(self) -> dict[str, Any]:
        """The stored form has `_choices`, `_sums`, `_pandas` and `_dropped`, and whatever a subclass has added."""
        state = vars(self).copy()
        del state["_locks"]
        stored = {f"_{field}": value for field, value in state.pop("_seen")._asdict().items()}
        return state | stored

    def __setstate__(self, state: dict[str, Any]) -> None:
        others = dict(state)
        seen = _Seen(*(others.pop(f"_{field}") for field in _Seen._fields))
        vars(self).update(others, _seen=seen, _locks={})
