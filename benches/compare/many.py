"""Times batched normal equations beside our grouped fits, and scikit-learn beside our Python package. Writes their page."""

from pathlib import Path
from typing import Any

import numpy as np
import olsgpu
import sklearn.linear_model
from clock import median_ms
from results import Row
from tables import Cell, ratio, table


def time_batches(folder: Path, has_card: bool) -> list[Row]:
    x, y = (np.fromfile(folder / f"groups.{name}", np.float32).reshape(100_000, 256, -1) for name in "xy")
    ours = np.fromfile(folder / "groups.answer").reshape(100_000, 9)
    # The peers fit no intercept, so they get y without ours. The slopes are then the same.
    y -= ours[:, :1, None].astype(np.float32)

    def timed(engine: str, ms: float, answer: Any) -> Row:
        np.testing.assert_allclose(answer[:, :, 0], ours[:, 1:], atol=1e-3)
        return {"case": "groups", "engine": engine, "ms": f"{ms:.3f}"}

    rows = [timed("numpy", *median_ms(lambda: np.linalg.solve(x.mT @ x, x.mT @ y), 3, warm_up=0))]
    if has_card:
        import torch

        a, b = torch.from_numpy(x).cuda(), torch.from_numpy(y).cuda()

        def on_card() -> Any:
            answer = torch.linalg.solve(a.mT @ a, a.mT @ b)
            torch.cuda.synchronize()
            return answer

        ms, answer = median_ms(on_card, 21)
        rows.append(timed("torch", ms, answer.cpu().numpy()))
    return rows


def time_python(dtype: type, has_card: bool) -> list[Row]:
    random = np.random.default_rng(0)
    x: Any = random.standard_normal((2**23, 32), dtype) + 1
    y: Any = (x @ random.uniform(1, 2, 32).astype(dtype) + 8 * random.standard_normal(2**23)).astype(dtype)
    theirs, model = median_ms(lambda: sklearn.linear_model.LinearRegression().fit(x, y), 3, warm_up=0)
    times = {"sklearn": theirs}
    for device in ("cpu", "gpu") if has_card else ("cpu",):
        times[device], result = median_ms(lambda device=device: olsgpu.fit(x, y, device=device), 7)  # type: ignore[misc]
        np.testing.assert_allclose(result.params[1:], model.coef_, rtol=1e-2 if dtype == np.float32 else 1e-9)
    return [{"case": dtype.__name__, "engine": engine, "ms": f"{ms:.3f}"} for engine, ms in times.items()]


def measure(folder: Path, ours: list[Row]) -> list[Row]:
    has_card = any(row["engine"] == "gpu" for row in ours)
    return ours + time_batches(folder, has_card) + time_python(np.float32, has_card) + time_python(np.float64, has_card)


def page(rows: list[Row]) -> str:
    machine, *timings = rows
    times = {(row["case"], row["engine"]): float(row["ms"]) for row in timings}

    def against(ours: str, batched: str, name: str) -> str:
        work = [
            ("groups", "100,000 fits of 256 × 8, f32", batched, name),
            ("float32", "from Python, n = 2²³, k = 32, f32", "sklearn", "scikit-learn"),
            ("float64", "the same in f64", "sklearn", "scikit-learn"),
        ]
        lines: list[list[Cell]] = [
            [what, times[case, ours], name, times[case, peer], ratio(times[case, peer], times[case, ours])]
            for case, what, peer, name in work
        ]
        return table(["work", "olsgpu", "peer", "its time", "speed-up"], lines)

    on_card = "This run had no hardware GPU, so the speed of grouped fits and of Python on one is not measured."
    if machine["engine"]:
        compared = against("gpu", "torch", "PyTorch")
        on_card = f"On an {machine['engine']}. The groups' rows and results are on the device.\n\n{compared}"
    return f"""# Benchmarks of many fits, and of Python

Written by `benches/compare` from one run. [Performance](performance.md) has the method and the command. Times are in
milliseconds, and a bold speed-up is a loss. Each of our fits has an intercept, a rank check, standard errors and its digits.
The groups' peer solves the batched normal equations, with none of those.

## The GPU

{on_card}

## The CPU engine

On {machine["ms"]} cores, with NumPy {np.__version__} and scikit-learn {sklearn.__version__}.

{against("cpu", "numpy", "NumPy")}
"""
