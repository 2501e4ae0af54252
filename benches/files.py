"""Times the command on a large CSV and on the same rows as Parquet, beside Polars and statsmodels.

    python3 benches/files.py BINARY FOLDER [--gigabytes 1] > docs/file-benchmarks.md

It needs NumPy, pandas, PyArrow, Polars and statsmodels, on Linux, and twelve times the CSV's size in FOLDER.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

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
# In a process of its own, because a child's peak memory starts from its parent's.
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
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert child.stdout
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{command} failed")
    answer = json.loads(output)
    coefficients = [term["estimate"] for term in answer["terms"]] if isinstance(answer, dict) else answer
    return Run(seconds, usage.ru_maxrss / 1024, coefficients)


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


def report(binary: str, path: Path) -> str:
    def ours(data: Path, *flags: str) -> list[str]:
        return [binary, "fit", str(data), "y ~ .", "--json", "--device", "cpu", *flags]

    peers = [[sys.executable, "-c", script, str(path)] for script in (POLARS, STATSMODELS)]
    plain, robust, polars, statsmodels = medians([ours(path), ours(path, "--cov", "hc1"), *peers])
    rows = {
        "olsgpu": plain,
        "Polars and NumPy's normal equations": polars,
        "pandas and statsmodels": statsmodels,
        "olsgpu with `--cov hc1`": robust,
        "olsgpu on ten times the rows": check(run(ours(tenfold(path))), plain),
    }
    lines = (
        f"| {name} | {r.seconds:.2f} | {r.seconds / plain.seconds:.2f}× | {r.megabytes:,.0f} |"
        for name, r in rows.items()
    )
    heading = (
        f"## {path.suffix[1:].replace('csv', 'CSV').replace('parquet', 'Parquet')}, {path.stat().st_size / 1e9:.2f} GB"
    )
    return "\n".join([heading, "", "| | seconds | of ours | peak MB |", "| --- | --- | --- | --- |", *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=1)
    options = parser.parse_args()
    rows = int(options.gigabytes * 1e9 / 181.5)
    peers = ", ".join(f"{name} {version(name)}" for name in ("polars", "numpy", "pandas", "statsmodels"))
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), "processor")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        paths = [Path(folder) / "rows.csv", Path(folder) / "rows.parquet"]
        subprocess.run([sys.executable, "-c", MAKE, str(rows), *paths], check=True)
        tables = "\n\n".join(report(options.binary, path) for path in paths)
    print(f"""# Benchmarks on files

Written by `benches/files.py` on {len(os.sched_getaffinity(0))} cores of an {processor}, with the CPU engine.
The peers are {peers}.

The files have {rows:,} rows of 20 numeric columns, and are in the page cache. Times are for whole processes, the
median of three, and one run for ten times the rows. Every run's coefficients agree to 9 digits.

{tables}""")


main()
