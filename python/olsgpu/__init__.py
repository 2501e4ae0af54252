"""Ordinary least squares on any GPU.

`LinearRegression` needs scikit-learn, and `olsgpu.dask` needs Dask. Each is imported when it is first used.
"""

import atexit
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _native
from ._comparison import plot, table
from ._errors import DataError, DeviceError, FitWarning
from ._fit import fit, fit_groups, fit_responses
from ._groups import GroupResults
from ._moments import Moments
from ._native import VERSION as __version__
from ._predictor import Predictor
from ._result import Result, load
from ._rolling import RollingResults, fit_rolling
from ._stages import Gram, Inverse, Projection, gram, multiply
from ._tables import Data, File

if TYPE_CHECKING:
    from . import dask as dask
    from ._estimator import LinearRegression as LinearRegression

atexit.register(_native.settle)

__all__ = [
    "Data",
    "DataError",
    "DeviceError",
    "File",
    "FitWarning",
    "Gram",
    "GroupResults",
    "Inverse",
    "Moments",
    "Predictor",
    "Projection",
    "Result",
    "RollingResults",
    "__version__",
    "fit",
    "fit_groups",
    "fit_responses",
    "fit_rolling",
    "gram",
    "load",
    "multiply",
    "plot",
    "table",
]


def __getattr__(name: str) -> Any:
    if name == "LinearRegression":
        return import_module("._estimator", __name__).LinearRegression
    if name == "dask":
        return import_module(".dask", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
