"""Times and answers."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def seconds(run: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median wall time, and the last answer."""
    times, answer = [], None
    for _ in range(repeats):
        answer, start = None, time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - start)
    return statistics.median(times), answer


def digits(got: Any, want: Any, least: float) -> str:
    """Of the worst coefficient or standard error, which come as two rows. Under `least` it is an error."""
    got, want = np.asarray(got), np.asarray(want)
    error = np.abs(got - want) / np.maximum(np.abs(want), want[1])
    found = float(-np.log10(max(error.max(), 1e-15)))
    if not found >= least:
        raise RuntimeError(f"the answers agree to {found:.1f} digits: {got} and {want}")
    return f"{found:.1f}"
