"""Times a peer."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def median_ms(run: Callable[[], Any], repeats: int, warm_up: float = 0.6) -> tuple[float, Any]:
    """The median wall time after `warm_up` seconds of the same work, and the last answer."""
    start = time.perf_counter()
    while time.perf_counter() - start < warm_up:
        run()
    times = []
    for _ in range(repeats):
        # Freed first, as ours is.
        answer = None
        start = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times), answer
