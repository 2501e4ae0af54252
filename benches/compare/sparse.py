"""Times SciPy, and CuPy's cuSPARSE if there is a card, on the matrices that our benchmark dumped. Writes their page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from clock import median_ms
from results import Row
from tables import Cell, ratio, table

CASES = {
    "even-100000": "A·A, 100,000 rows of 16",
    "even-1000000": "A·A, 1,000,000 rows of 8",
    "power-law-100000": "A·A, 100,000 rows of 16 on average",
    "power-law-1000000": "A·A, 1,000,000 rows of 8 on average",
    "dsmm": "256 × 100,000 by 100,000-square, 16 a column",
    "fit": "a fit from host memory: n = 10⁷, k = 2,000, 10 a row",
}


def load(folder: Path, case: str) -> Any:
    def read(name: str, kind: type) -> Any:
        return np.fromfile(folder / f"{case}.{name}", kind)

    arrays = (read("values", np.float32), read("indices", np.int32), read("pointers", np.int32))
    return scipy.sparse.csr_matrix(arrays, shape=tuple(read("shape", np.int64)))


def with_scipy(x: Any, y: Any) -> Any:
    """The sums stay in f32, which is the faster, and there is no intercept."""
    return scipy.linalg.inv((x.T @ x).toarray().astype(np.float64)) @ (x.T @ y)


def time_fit(folder: Path) -> list[Row]:
    x, y = load(folder, "fit"), np.fromfile(folder / "fit.y", np.float32)
    ours = np.fromfile(folder / "fit.answer", np.float64)
    y = (y - ours[0]).astype(np.float32)
    ms, answer = median_ms(lambda: with_scipy(x, y), 3, warm_up=0)
    np.testing.assert_allclose(answer, ours[1:], rtol=1e-3)
    return [{"case": "fit", "engine": "scipy", "ms": f"{ms:.3f}"}]


def time_product(folder: Path, case: str, has_card: bool) -> list[Row]:
    ours = np.fromfile(folder / f"{case}.answer", np.float32)
    right = left = load(folder, case)
    if case == "dsmm":
        left, right = np.fromfile(folder / "dsmm.dense", np.float32).reshape(256, -1), right.T

    def timed(engine: str, run: Callable[[], Any], repeats: int) -> Row:
        ms, answer = median_ms(run, repeats, warm_up=0.6 if engine == "cupy" else 0)
        answer = answer.get() if engine == "cupy" else answer
        np.testing.assert_allclose(answer.ravel() if case == "dsmm" else answer.sorted_indices().data, ours, rtol=1e-4)
        return {"case": case, "engine": engine, "ms": f"{ms:.3f}"}

    rows = [timed("scipy", lambda: left @ right, 3)]
    if has_card:
        import cupy
        import cupyx.scipy.sparse

        kind = cupyx.scipy.sparse.csc_matrix if case == "dsmm" else cupyx.scipy.sparse.csr_matrix
        b = kind(right)
        a = cupy.asarray(left) if case == "dsmm" else b

        def on_card() -> Any:
            product = a @ b
            cupy.cuda.Device().synchronize()
            return product

        rows.append(timed("cupy", on_card, 21))
    return rows


def measure(folder: Path, ours: list[Row]) -> list[Row]:
    has_card = any(row["engine"] == "gpu" for row in ours)
    return [
        row for case in CASES for row in (time_fit(folder) if case == "fit" else time_product(folder, case, has_card))
    ]


def page(rows: list[Row]) -> str:
    machine, *timings = rows
    times = {(row["case"], row["engine"]): float(row["ms"]) for row in timings}

    def against(ours: str, peer: Callable[[str], str], heading: list[str]) -> str:
        def line(case: str) -> list[Cell]:
            mine, theirs = times[case, ours], times[case, peer(case)]
            return [CASES[case], mine, theirs, ratio(theirs, mine)]

        return table(["work", *heading, "speed-up"], map(line, CASES))

    on_card = "This run had no hardware GPU, so the sparse kernels' speed is not measured."
    if machine["engine"]:
        compared = against("gpu", lambda case: "scipy" if case == "fit" else "cupy", ["olsgpu", "peer"])
        on_card = f"""On an {machine["engine"]}. The products have their operands and result on the device, and their peer is
CuPy, which calls cuSPARSE. The fit's peer is SciPy.

{compared}"""
    return f"""# Sparse benchmarks

Written by `benches/compare` from one run. [Performance](performance.md) has the method and the command. Times are in
milliseconds, the values are f32, and a bold speed-up is a loss. "On average" means row lengths from Pareto's distribution
with an index of 1.5. Our fit has an intercept, a rank check and standard errors. SciPy's is XᵀX, Xᵀy and LAPACK's inverse.

## The GPU

{on_card}

## The CPU engine

On {machine["ms"]} cores. SciPy {scipy.__version__} uses one for its products, and leaves their columns unsorted.

{against("cpu", lambda _: "scipy", ["olsgpu", "SciPy"])}
"""
