"""Fits of a formula to a table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from . import _native
from ._choices import Choices, Missing
from ._errors import DataError, warn
from ._groups import GroupResults
from ._labels import typed
from ._result import ByRow, Result
from ._tables import Data, Opened, opened


@dataclass(frozen=True)
class Request:
    formula: str
    weights: str | None
    clusters: list[str]
    condition: str | None
    by: list[str]


def _names(what: str, given: Any) -> list[str]:
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"with a formula, {what} takes the names of columns of the data")
    return list(names)


def request(formula: str, weights: Any, cluster: Any, where: Any, by: Any) -> Request:
    if not isinstance(weights, str | None):
        raise TypeError("with a formula, weights is the name of a column of the data")
    if not isinstance(where, str | None):
        raise TypeError("where is a condition in a string, such as 'year >= 2000'")
    return Request(formula, weights, _names("cluster", cluster), where, _names("by", by))


def _result(choices: Choices, source: Opened, fit: _native.TableFit) -> Result:
    figures, saved = fit.figures()
    rows = ByRow(fit.by_row, fit.diagnostics, source.index, source.owner)
    return Result(figures, choices, pandas=source.index is not None, saved=saved, rows=rows)


@dataclass(frozen=True)
class Job:
    asked: Request
    data: Any
    choices: Choices
    missing: Missing

    def open(self) -> tuple[Choices, Opened]:
        choices, source = self.choices, opened(self.data, _native.survey(self.asked)[0])
        if isinstance(self.data, Data) and choices.device is None:
            choices = replace(choices, device=self.data.device)
        return choices, source

    def _run(self) -> tuple[Choices, Opened, list[_native.Member], _native.Overview]:
        choices, source = self.open()
        members, overview, warnings = _native.fit_table(choices, source.table, self.asked)
        warn(warnings)
        return choices, source, members, overview

    def check(self, counts: dict[str, int]) -> None:
        if self.missing == "raise" and counts:
            listed = ", ".join(f"{name} in {count}" for name, count in counts.items())
            raise DataError(f'rows lack values ({listed}): pass missing="drop"')

    def results(self, *, only_one: bool) -> list[Result]:
        if only_one and not _native.survey(self.asked)[1]:
            raise DataError("the formula has several responses, which fit_responses takes")
        choices, source, members, _ = self._run()
        results = [_result(choices, source, member["fit"]) for member in members if member["fit"]]
        for result in results:
            self.check(result.missing)
        return results

    def groups(self) -> GroupResults:
        if not _native.survey(replace(self.asked, by=[]))[1]:
            raise DataError("fit_groups takes one response")
        choices, source, members, overview = self._run()
        if self.missing == "raise" and (count := sum(member["dropped"] for member in members)):
            raise DataError(f'{count} rows lack a value or have no weight: pass missing="drop"')
        labels = typed(list(zip(*(member["labels"] for member in members), strict=True)))
        fits = {group: member["fit"] for group, member in enumerate(members) if member["fit"]}

        def result(group: int) -> Result:
            return _result(choices, source, fits[group])

        return GroupResults(overview, labels, result(next(iter(fits))).names, result, pandas=source.index is not None)
