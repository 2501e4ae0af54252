"""The options of one call, as the native half reads them."""

import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, cast

import numpy as np

Device = Literal["auto", "cpu", "gpu"] | int | None
Precision = Literal["auto", "single", "double", "extended"]
Missing = Literal["raise", "drop"]
Family = Literal["gaussian", "poisson", "logit", "probit"]


class _ByInput(str):
    """The default of `missing`: "raise" for arrays, and "drop" for a formula."""


BY_INPUT = cast(Missing, _ByInput("raise"))


def check_missing(missing: Missing) -> None:
    if missing not in ("raise", "drop"):
        raise ValueError(f'missing is {missing!r}, but must be "raise" or "drop"')


@dataclass(frozen=True)
class Choices:
    intercept: bool = True
    precision: Precision = "auto"
    cov: str = "classical"
    lags: int | None = None
    ridge: float = 0.0
    names: list[str] | None = None
    device: Device = None
    progress: bool | None = None
    # How many of the first columns of X are endogenous, and how many of the last are instruments.
    instruments: tuple[int, int] = (0, 0)
    family: Family = "gaussian"
    link_scale: bool = False

    def __post_init__(self) -> None:
        kinds: dict[str, Any] = {"intercept": bool | np.bool_, "lags": Integral | None, "ridge": Real}
        kinds |= {"precision": str, "family": str}
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind):
                raise TypeError(f"{name} cannot be {getattr(self, name)!r}")

    def terms(self, columns: int) -> list[str]:
        """The names of the coefficients of a fit of arrays."""
        return ["Intercept"] * self.intercept + (self.names or [f"x{j + 1}" for j in range(columns)])

    @property
    def adapter(self) -> str:
        """Looked up where the work runs, so that each worker can have its own."""
        return (os.environ.get("OLSGPU_DEVICE") or "auto") if self.device is None else str(self.device)


def covariance(cov: str | None, has_clusters: bool, lags: int | None) -> str:
    name = ("cluster" if has_clusters else "classical") if cov is None else cov.lower()
    if (name == "cluster") != has_clusters:
        raise ValueError('cov="cluster" needs the labels in `cluster`, and those go with no other cov')
    if lags is not None and (name != "hac" or lags < 0):
        raise ValueError('lags goes with cov="hac", and may not be negative')
    return "classical" if name == "nonrobust" else name
