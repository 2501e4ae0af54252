"""Ordinary least squares on any GPU.

`LinearRegression` needs scikit-learn, and `olsgpu.dask` needs Dask. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._errors import DataError, DeviceError, FitWarning
from ._fit import fit, fit_groups, fit_responses
from ._groups import GroupResults
from ._moments import Moments
from ._native import VERSION as __version__
from ._result import Result
from ._stages import Gram, Inverse, Projection, gram, multiply

if TYPE_CHECKING:
    from . import dask as dask
    from ._estimator import LinearRegression as LinearRegression

__all__ = [
    "DataError",
    "DeviceError",
    "FitWarning",
    "Gram",
    "GroupResults",
    "Inverse",
    "Moments",
    "Projection",
    "Result",
    "__version__",
    "fit",
    "fit_groups",
    "fit_responses",
    "gram",
    "multiply",
]


def __getattr__(name: str) -> Any:
    if name == "LinearRegression":
        return import_module("._estimator", __name__).LinearRegression
    if name == "dask":
        return import_module(".dask", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
