"""Times SciPy, and CuPy's cuSPARSE if there is a card, on the matrices that our benchmark dumped."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from measure import Setup, digits, timed
from results import Row

PRODUCTS = ("even-100000", "even-1000000", "power-law-100000", "power-law-1000000", "dsmm")


def load(setup: Setup, case: str) -> Any:
    indices, pointers = (setup.read(f"{case}.{name}", np.int32) for name in ("indices", "pointers"))
    shape = tuple(setup.read(f"{case}.shape", np.int64))
    return scipy.sparse.csr_matrix((setup.read(f"{case}.values"), indices, pointers), shape=shape)


def time_fit(setup: Setup) -> Row:
    """The sums stay in f32, which is the faster. There is no intercept, so y comes without ours."""
    x, want = load(setup, "fit"), setup.read("fit.answer", float).reshape(2, -1)
    y = (setup.read("fit.y") - want[0, 0]).astype(np.float32)
    ms, answer = timed(lambda: scipy.linalg.inv((x.T @ x).toarray().astype(float)) @ (x.T @ y), 1, 0)
    return Row("fit", "scipy", ms, digits([answer], want[:, 1:], 2))


def time_product(setup: Setup, case: str) -> Iterator[Row]:
    ours, right = setup.read(f"{case}.answer"), load(setup, case)
    left, right = (setup.read("dsmm.dense").reshape(256, -1), right.T) if case == "dsmm" else (right, right)

    def check(answer: Any) -> None:
        values = answer.ravel() if case == "dsmm" else answer.data
        if values.shape != ours.shape or not (np.abs(values - ours) <= 1e-4 * ours).all():
            raise RuntimeError(f"the products differ in {case}")

    ms, answer = timed(lambda: left @ right, 1, 0)
    yield Row(case, "scipy", ms)
    if case != "dsmm":
        answer.sort_indices()
    check(answer)
    if setup.has_card:
        import cupy
        import cupyx.scipy.sparse

        b = (cupyx.scipy.sparse.csc_matrix if case == "dsmm" else cupyx.scipy.sparse.csr_matrix)(right)
        a = cupy.asarray(left) if case == "dsmm" else b
        ms, answer = timed(lambda: (a @ b, cupy.cuda.Device().synchronize())[0])
        check(answer.get() if case == "dsmm" else answer.sorted_indices().get())
        yield Row(case, "cupy", ms)


def measure(setup: Setup) -> Iterator[Row]:
    yield from setup.bench("sparse")
    for case in PRODUCTS:
        yield from time_product(setup, case)
    yield time_fit(setup)
