"""Times the command on a 1 GB CSV and on the same rows as Parquet, beside Polars and statsmodels. It needs Linux."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import Setup
from results import Row

# Each peer prints its coefficients. Its time includes starting Python, as ours includes starting the command.
POLARS = """
import json, sys, numpy as np, polars as pl
table = (pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet)(sys.argv[1])
x, y = table.drop("y").select(pl.lit(1.0), pl.all()).to_numpy(), table["y"].to_numpy()
print(json.dumps(np.linalg.solve(x.T @ x, x.T @ y).tolist()))
"""
STATSMODELS = """
import json, sys, pandas as pd, statsmodels.api as sm
table = (pd.read_csv if sys.argv[1].endswith("csv") else pd.read_parquet)(sys.argv[1])
fit = sm.OLS(table["y"], sm.add_constant(table.drop(columns="y"))).fit()
fit.bse
print(json.dumps(fit.params.tolist()))
"""
# A child's peak memory starts from its parent's, so a small process stands between.
PEAK = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""
MAKE = """
import sys, numpy as np, polars as pl
rows, random = int(sys.argv[1]), np.random.default_rng(1)
x, beta = random.normal(1, 1, (rows, 19)).round(6), random.uniform(1, 2, 19) * random.choice([-1, 1], 19)
y = (1.5 + x @ beta + random.normal(0, np.linalg.norm(beta), rows)).round(6)
table = pl.DataFrame(x, schema=[f"x{index}" for index in range(1, 20)]).insert_column(0, pl.Series("y", y))
table.write_csv(sys.argv[2])
table.write_parquet(sys.argv[3])
"""


@dataclass
class Run:
    seconds: float
    megabytes: float
    coefficients: list[float]


def run(command: list[str]) -> Run:
    printed = subprocess.run([sys.executable, "-c", PEAK, *command], check=True, stdout=subprocess.PIPE, text=True)
    *output, usage = printed.stdout.splitlines()
    seconds, megabytes = map(float, usage.split())
    answer = json.loads("".join(output))
    coefficients = [term["estimate"] for term in answer["terms"]] if isinstance(answer, dict) else answer
    return Run(seconds, megabytes, coefficients)


def check(found: Run, expected: Run) -> Run:
    if not all(abs(a - b) < 1e-9 * abs(b) for a, b in zip(found.coefficients, expected.coefficients, strict=True)):
        raise RuntimeError(f"the answers differ: {found.coefficients} and {expected.coefficients}")
    return found


def medians(commands: list[list[str]]) -> list[Run]:
    """The commands take turns, so that a slow spell falls on all of them."""
    rounds = [[run(command) for command in commands] for _ in range(3)]
    return [
        check(
            Run(statistics.median(r.seconds for r in runs), max(r.megabytes for r in runs), runs[0].coefficients),
            rounds[0][0],
        )
        for runs in zip(*rounds, strict=True)
    ]


def tenfold(path: Path) -> Path:
    """The same rows ten times over: one long CSV, or a folder of ten parts."""
    larger = path.with_name(f"tenfold-{path.name}")
    if path.suffix == ".parquet":
        larger.mkdir()
        for index in range(10):
            os.link(path, larger / f"part-{index}.parquet")
        return larger
    with larger.open("wb") as out:
        for index in range(10):
            with path.open("rb") as part:
                header = part.readline()
                out.write(b"" if index else header)
                shutil.copyfileobj(part, out)
    return larger


def report(binary: str, path: Path) -> Iterator[Row]:
    def ours(data: Path, *flags: str) -> list[str]:
        return [binary, "fit", str(data), "y ~ .", "--json", "--device", "cpu", *flags]

    peers = [[sys.executable, "-c", script, str(path)] for script in (POLARS, STATSMODELS)]
    plain, robust, polars = medians([ours(path), ours(path, "--cov", "hc1"), peers[0]])
    once = {"statsmodels": peers[1], "tenfold": ours(tenfold(path))}
    runs = {"cpu": plain, "hc1": robust, "polars": polars, **{name: check(run(once[name]), plain) for name in once}}
    for engine, found in runs.items():
        yield Row(path.suffix[1:], engine, 1e3 * found.seconds, note=f"{found.megabytes:,.0f} MB")


def measure(setup: Setup) -> Iterator[Row]:
    paths = [setup.folder / "rows.csv", setup.folder / "rows.parquet"]
    subprocess.run([sys.executable, "-c", MAKE, str(setup.scaled(5_500_000)), *paths], check=True)
    for path in paths:
        yield from report(str(setup.programs / "olsgpu"), path)
