"""Times and answers."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from results import Row


@dataclass
class Setup:
    #: Holds `bench`, `test` and `olsgpu`.
    programs: Path
    #: An empty folder for the data that both sides read.
    folder: Path
    has_card: bool
    #: The sizes are halved so many times. PyTorch then runs on the CPU if there is no card.
    halvings: int
    rscript: str

    def scaled(self, count: int) -> int:
        return (count >> self.halvings) // 100 * 100

    def bench(self, part: str, *options: str, **environment: str) -> list[Row]:
        """Runs a part of benches/gpu. There is no cache unless one is named, so the defaults are what is measured."""
        command = [str(self.programs / "bench"), part, "--dump", str(self.folder), *options]
        command += ["--log-values", str(28 - self.halvings), "--software", "yes"] if self.halvings else []
        variables = {**os.environ, "OLSGPU_CACHE_DIR": "", **environment}
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=variables, timeout=150)
        lines = (line.split("\t") for line in printed.stdout.splitlines())
        return [Row(case, engine, float(ms), digits, kernels) for case, engine, ms, digits, kernels in lines]

    def read(self, name: str, kind: type = np.float32) -> Any:
        return np.fromfile(self.folder / name, kind)

    def tensor(self, values: Any) -> Any:
        import torch

        torch.backends.cuda.matmul.allow_tf32 = False
        return torch.from_numpy(values).to("cuda" if self.has_card else "cpu")

    def finished(self, result: Any) -> Any:
        """Waits for a result that stays on the card."""
        import torch

        if self.has_card:
            torch.cuda.synchronize()
        return result


def timed(run: Callable[[], Any], repeats: int = 11, warm_up: float = 0.25) -> tuple[float, Any]:
    """The median milliseconds after `warm_up` seconds of the same work, and the last answer."""
    if warm_up:
        run()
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


def digits(got: Any, want: Any, least: float = 0) -> str:
    """Of the worst coefficient, and of the worst standard error if `got` has them. Under `least` it is an error.

    `want` is the coefficients and their standard errors. A coefficient's error counts against the larger of the two.
    """
    found = []
    for figures, right in zip(got, want, strict=False):
        figures = np.asarray(figures.cpu() if hasattr(figures, "cpu") else figures)
        error = np.abs(figures - np.asarray(right)) / np.maximum(np.abs(np.asarray(right)), np.asarray(want[1]))
        found.append(abs(float(np.log10(np.clip(np.nan_to_num(error, nan=1).max(), 1e-15, 1)))))
    if min(found) < least:
        raise RuntimeError(f"the answers agree to {found} digits: {got} and {want}")
    return "; ".join(f"{count:.1f}" for count in found)


def with_ones(x: Any) -> Any:
    import torch

    return torch.cat([torch.ones_like(x[..., :1]), x], -1)


def solve(x: Any, y: Any) -> Any:
    """PyTorch's fastest route: the normal equations, unchecked. It takes batches too."""
    import torch

    return torch.linalg.solve_ex(x.mT @ x, x.mT @ y)[0]
