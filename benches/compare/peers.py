"""Times the peers on the data that our benchmark dumped.

Each takes its fastest route: XᵀX, Xᵀy, a solve and the copy to the host. None of
them fits an intercept or gives standard errors, as ours does in the same time.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import sklearn.linear_model
import torch
from clock import median_ms
from results import WIDTHS, Row


def timed(case: str, k: int, run: Callable[[], Any], expected: Any, repeats: int, warm_up: float = 0.6) -> Row:
    """The median wall time, and the digits in which the answer agrees with `expected`."""
    ms, answer = median_ms(run, repeats, warm_up)
    answer = answer.cpu().numpy() if torch.is_tensor(answer) else answer
    error = float(np.abs(answer - expected).max() / np.abs(expected).max())
    # f32 sums over millions of rows lose most of their digits. This catches a wrong call.
    if not error < 0.2:
        raise RuntimeError(f"{case} at k = {k} is off by {error}")
    agreed = -math.log10(max(error, 1e-15))
    return {"case": case, "k": str(k), "ms": f"{ms:.3f}", "agreed": f"{agreed:.1f}"}


def with_torch(x: Any, y: Any) -> Any:
    return torch.linalg.solve(x.T @ x, x.T @ y).cpu()


def with_numpy(x: Any, y: Any) -> Any:
    return np.linalg.solve(x.T @ x, x.T @ y)


def inverse(matrix: Any) -> Any:
    result = torch.linalg.inv(matrix)
    torch.cuda.synchronize()
    return result


def measure_width(folder: Path, k: int, narrow: Any, wide: Any) -> list[Row]:
    x, x64, y = narrow.reshape(-1, k), wide.reshape(-1, k), np.fromfile(folder / f"y{k}", np.float32)
    y64, ours = y.astype(np.float64), np.fromfile(folder / f"answer{k}", np.float64)
    tx, ty = torch.from_numpy(x).cuda(), torch.from_numpy(y).cuda()
    tx64, ty64, cx, cy = tx.double(), ty.double(), cupy.from_dlpack(tx), cupy.from_dlpack(ty)

    # Our reference, against which each of our fits was checked, is itself checked here.
    z = torch.cat([torch.ones_like(ty64)[:, None], tx64], 1)
    b = torch.linalg.inv(z.T @ z)
    beta = b @ (z.T @ ty64)
    variance = ((ty64 - z @ beta) ** 2).sum() / (len(y) - k - 1)
    np.testing.assert_allclose(ours, torch.cat([beta, (variance * b.diag()).sqrt()]).cpu().numpy(), rtol=1e-6)

    expected = with_torch(tx64, ty64).numpy()
    rows = [
        timed("torch-f32", k, lambda: with_torch(tx, ty), expected, 21),
        timed("torch-f64", k, lambda: with_torch(tx64, ty64), expected, 21),
        timed("cupy-f32", k, lambda: cupy.linalg.solve(cx.T @ cx, cx.T @ cy).get(), expected, 21),
        timed("torch-host", k, lambda: with_torch(torch.from_numpy(x).cuda(), torch.from_numpy(y).cuda()), expected, 5),
        timed("numpy-f32", k, lambda: with_numpy(x, y), expected, 3),
    ]
    if 8 <= k <= 256:
        rows.append(timed("numpy-f64", k, lambda: with_numpy(x64, y64), expected, 3))
    if k in (64, 1024):
        gram = tx64.T @ tx64
        rows.append(timed("torch-inverse", k, lambda: inverse(gram), np.linalg.inv(gram.cpu().numpy()), 21))
    if k == 32:
        model = sklearn.linear_model.LinearRegression()
        rows.append(timed("sklearn", k, lambda: model.fit(x, y).coef_, ours[1 : k + 1], 1, warm_up=0))
    return rows


def measure(folder: Path) -> list[Row]:
    torch.backends.cuda.matmul.allow_tf32 = False
    narrow = np.fromfile(folder / "x", np.float32)
    wide = narrow.astype(np.float64)
    return [row for k in WIDTHS for row in measure_width(folder, k, narrow, wide)]
