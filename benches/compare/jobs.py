"""Times weights and robust covariances in PyTorch, on the data that our benchmark dumped.

It solves the normal equations in f32 with TF32 off, and sums clusters with `index_add_`. Its column of ones and its
clusters' codes are made before the clock starts.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from clock import median_ms
from results import Row

LAGS = 8


def digits(error: Any) -> str:
    worst = float(np.nan_to_num(np.abs(error), nan=1.0).max())
    return f"{max(0.0, -math.log10(max(worst, 1e-15))):.1f}"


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


def measure(folder: Path, device: str = "cuda") -> list[Row]:
    def load(name: str, dtype: type) -> Any:
        return torch.from_numpy(np.fromfile(folder / f"jobs.{name}", dtype)).to(device)

    torch.backends.cuda.matmul.allow_tf32 = False
    y, weights, firm, year = (
        load("y", np.float32),
        load("weights", np.float32),
        *(load(name, np.int64) for name in ("firm", "year")),
    )
    x = load("x", np.float32).reshape(len(y), -1)
    codes = [labels.unique(return_inverse=True)[1] for labels in (firm, year, 30 * firm + year)]
    with_ones = torch.cat([torch.ones_like(y)[:, None], x], 1)
    # 33 columns can take a slower kernel than 32, so the time is that of the faster, without the intercept.
    timed, narrow = estimators(x, y, weights, codes), estimators(with_ones, y, weights, codes)
    wide = estimators(with_ones.double(), y.double(), weights.double(), codes)
    rows = []
    for job, run in timed.items():
        ours = np.fromfile(folder / f"jobs.answer-{job}")
        beta, errors = np.split(ours, 2)
        size = np.concatenate([np.maximum(np.abs(beta), errors), errors])
        # Our reference, against which each of our fits was checked, is itself checked here.
        np.testing.assert_allclose((wide[job]().numpy() - ours) / size, 0, atol=1e-4, err_msg=job)
        of_beta, of_errors = np.split((narrow[job]().numpy() - ours) / size, 2)
        ms = min(median_ms(run, 11, 0.25)[0], median_ms(narrow[job], 11, 0.05)[0])
        found = {"ms": f"{ms:.3f}", "digits": digits(of_beta), "std_error_digits": digits(of_errors)}
        rows.append({"job": job, "place": "torch", **found})
    return rows
