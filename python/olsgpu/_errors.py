"""The exceptions and the warning."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType


class DataError(ValueError):
    """The data or the options cannot be used. Rows are counted from zero."""


class DeviceError(RuntimeError):
    """The GPU is missing, has failed, or cannot do what was asked."""


class FitWarning(UserWarning):
    """Something to know before trusting a result, such as collinear columns or lost digits."""


def warn(messages: Iterable[str]) -> None:
    """Each is attributed to the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=level)
