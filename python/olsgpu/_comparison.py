"""Models side by side, as a table or a plot."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native
from ._files import write
from ._predictor import Predictor
from ._result import Text

Fits = Predictor | Iterable[Predictor] | Mapping[Any, Predictor]
Terms = str | Iterable[str]


class Plot(str):
    """SVG, which a notebook shows."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it to a file, whose name should end in .svg."""
        write(path, self)

    def _repr_svg_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return "<olsgpu.Plot: .save() writes it as SVG>"


def _models(fits: Fits, keep: Terms | None, drop: Terms | None) -> _native.Models:
    titles = [str(title) for title in fits] if isinstance(fits, Mapping) else []
    models = [fits] if isinstance(fits, Predictor) else list(fits.values() if isinstance(fits, Mapping) else fits)
    if not all(isinstance(model, Predictor) for model in models):
        raise TypeError("fits is a result of fit or load, a list of them, or a dict of them by title")
    kept, dropped = ([terms] if isinstance(terms, str) else list(terms or []) for terms in (keep, drop))
    return _native.Models([model._as_saved() for model in models], kept, dropped, titles)


def table(
    fits: Fits,
    format: Literal["text", "markdown", "latex", "html"] = "text",
    *,
    keep: Terms | None = None,
    drop: Terms | None = None,
) -> str:
    """Models side by side, with their effects, their kind of errors and their counts below. A notebook shows it as HTML.

    Args:
        fits: A fit, a list of them, or a dict of them by title.
        format: What the string is written in.
        keep: Only these terms: names, terms of a formula, or patterns such as "period::*".
        drop: Terms to leave out, in the same form.
    """
    models = _models(fits, keep, drop)
    text = Text(models.table(format))
    text.html = models.table("html")
    return text


def plot(fits: Fits, *, keep: Terms | None = None, drop: Terms | None = None, alpha: float = 0.05) -> Plot:
    """The coefficients with their intervals, and each i() as an event study. The arguments are those of `table`."""
    return Plot(_models(fits, keep, drop).plot(1 - alpha))
