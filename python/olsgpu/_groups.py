"""The results of a fit for each group."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _native
from ._arrays import labelled
from ._result import Result


class GroupResults(Mapping[Any, Result]):
    """The `Result` of each group that could be fitted, by its label. `errors` has the reason for each other group.

    The tables have a row for every group in `labels`. Those are sorted after a formula, and otherwise in the order in which
    they first occur. The row of a group that was not fitted is NaN.
    """

    def __init__(
        self,
        found: _native.Overview,
        labels: list[Any],
        names: list[str],
        result: Callable[[int], Result],
        *,
        pandas: bool,
    ) -> None:
        self.labels, self.names, self._result, terms = labels, names, result, len(names)
        table = np.frombuffer(found["table"]).reshape(-1, 2 * terms + 3)
        self.errors: dict[Any, str] = {labels[group]: error for group, error in found["errors"]}
        self.errors |= dict.fromkeys(labels[len(table) :], "every row of it was dropped")
        self.warnings: dict[Any, list[str]] = {}
        for group, warning in found["warnings"]:
            self.warnings.setdefault(labels[group], []).append(warning)
        self._positions = {label: group for group, label in enumerate(labels) if label not in self.errors}

        table = np.pad(table, [(0, len(labels) - len(table)), (0, 0)], constant_values=np.nan)
        index = labels if pandas else None
        self.params: Any = labelled(table[:, :terms], index, names)
        self.bse: Any = labelled(table[:, terms : 2 * terms], index, names)
        self.rank: Any = labelled(table[:, -3], index)
        self.sigma: Any = labelled(table[:, -2], index)
        self.digits: Any = labelled(table[:, -1], index)

    def __getitem__(self, label: Any) -> Result:
        if label in self.errors:
            raise KeyError(f"group {label!r} was not fitted: {self.errors[label]}")
        return self._result(self._positions[label])

    def __iter__(self) -> Iterator[Any]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_result": {group: self._result(group) for group in self._positions.values()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_fits" in state:
            # The first release kept each group's figures.
            labels, shared = state["labels"], {"pandas": state["_pandas"], "response": state["_response"]}
            state["_result"] = {
                group: Result(figures, state["_choices"], dropped=state["_dropped"][labels[group]], **shared)
                for group, figures in state.pop("_fits").items()
            }
        self.__dict__ = state | {"_result": state["_result"].__getitem__}

    def __repr__(self) -> str:
        return f"<olsgpu.GroupResults: {len(self)} fitted, {len(self.errors)} not>"
