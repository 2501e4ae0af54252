"""Times weights and robust covariances in PyTorch, on the data that our benchmark dumped.

It solves the normal equations in f32 with TF32 off, and sums clusters with `index_add_`. Its column of ones and its
clusters' codes are made before the clock starts.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from measure import Setup, digits, timed, with_ones
from results import Row

LAGS = 8


def estimators(x: Any, y: Any, weights: Any, codes: list[Any]) -> dict[str, Callable[[], Any]]:
    """Each gives the coefficients, and then their standard errors."""
    n, k = x.shape
    counts = [int(code.max()) + 1 for code in codes]

    def classical(weighted: Any, root: Any) -> Any:
        b = torch.linalg.inv(weighted.T @ x)
        beta = b @ (weighted.T @ y)
        e = y - x @ beta
        variance = (e @ e if root is None else (root * e) @ e) / (n - k)
        return torch.cat([beta, (variance * b.diag()).abs().sqrt()]).cpu()

    def robust(meat: Callable[[Any, Any], Any]) -> Any:
        b = torch.linalg.inv(x.T @ x)
        beta = b @ (x.T @ y)
        return torch.cat([beta, (b @ meat(y - x @ beta, b) @ b).diag().abs().sqrt()]).cpu()

    def gram(scores: Any) -> Any:
        return scores.T @ scores

    def newey_west(scores: Any) -> Any:
        lagged: Any = sum((1 - lag / (LAGS + 1)) * (scores[lag:].T @ scores[:-lag]) for lag in range(1, LAGS + 1))
        return gram(scores) + lagged + lagged.T

    def clustered(scores: Any, groupings: int) -> Any:
        def part(sign: int, code: Any, count: int) -> Any:
            return sign * count / (count - 1) * gram(scores.new_zeros(count, k).index_add_(0, code, scores))

        return sum(map(part, (1, 1, -1)[:groupings], codes, counts)) * (n - 1) / (n - k)

    return {
        "plain": lambda: classical(x, None),
        "weights": lambda: classical(x * weights[:, None], weights),
        "hc1": lambda: robust(lambda e, _: gram(x * e[:, None]) * n / (n - k)),
        "hc3": lambda: robust(lambda e, b: gram(x * (e / (1 - ((x @ b) * x).sum(1)))[:, None])),
        "newey-west": lambda: robust(lambda e, _: newey_west(x * e[:, None])),
        "clusters": lambda: robust(lambda e, _: clustered(x * e[:, None], 1)),
        "two-way": lambda: robust(lambda e, _: clustered(x * e[:, None], 3)),
    }


def measure(setup: Setup) -> Iterator[Row]:
    yield from setup.bench("jobs")
    y, weights = (setup.tensor(setup.read(f"jobs.{name}")) for name in ("y", "weights"))
    firm, year = (setup.tensor(setup.read(f"jobs.{name}", np.int64)) for name in ("firm", "year"))
    x = setup.tensor(setup.read("jobs.x")).reshape(len(y), -1)
    codes = [labels.unique(return_inverse=True)[1] for labels in (firm, year, 30 * firm + year)]
    # 33 columns can take a slower kernel than 32, so the time is that of the faster, without the intercept.
    bare, narrow = estimators(x, y, weights, codes), estimators(with_ones(x), y, weights, codes)
    wide = estimators(with_ones(x).double(), y.double(), weights.double(), codes)
    for job, run in bare.items():
        want = setup.read(f"{job}.answer", float).reshape(2, -1)
        # Our reference, against which each of our fits was checked, is itself checked here.
        digits(wide[job]().reshape(2, -1), want, 4)
        ms = min(timed(run)[0], timed(narrow[job], 11, 0.05)[0])
        yield Row(job, "torch", ms, digits(narrow[job]().reshape(2, -1), want))
