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

    def check(found: Any, want: Any = ours) -> None:
        if found.shape != want.shape or not (np.abs(found - want) <= 1e-4 * want).all():
            raise RuntimeError(f"the products differ in {case}")

    ms, answer = timed(lambda: left @ right, 1, 0)
    yield Row(case, "scipy", ms)
    if case == "dsmm":
        check(answer.ravel())
    else:
        # SciPy takes longer to sort its rows than to make them, so their sums are compared.
        starts = answer.indptr[:-1][np.diff(answer.indptr) > 0]
        check(*(np.add.reduceat(values, starts, dtype=float) for values in (answer.data, ours)))
    if setup.has_card:
        import cupy
        import cupyx.scipy.sparse

        b = (cupyx.scipy.sparse.csc_matrix if case == "dsmm" else cupyx.scipy.sparse.csr_matrix)(right)
        a = cupy.asarray(left) if case == "dsmm" else b
        ms, answer = timed(lambda: (a @ b, cupy.cuda.Device().synchronize())[0])
        check((answer if case == "dsmm" else answer.sorted_indices().data).get().ravel())
        yield Row(case, "cupy", ms)


def measure(setup: Setup) -> Iterator[Row]:
    yield from setup.bench("sparse")
    for case in PRODUCTS:
        yield from time_product(setup, case)
    yield time_fit(setup)
