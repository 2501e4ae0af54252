"""Times PyTorch, CuPy and NumPy beside the plain fit."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import olsgpu
from measure import Setup, digits, solve, timed, with_ones
from results import Row

WIDTHS = (8, 32, 64, 128, 256, 1024)
INVERTED = (64, 1024)
IN_FULL = (32, 256)


def normal_equations(library: Any, x: Any, y: Any) -> Any:
    return library.linalg.solve(x.T @ x, x.T @ y)


def on_card(setup: Setup, k: int, x: Any, y: Any, want: Any) -> Iterator[Row]:
    import torch

    def measured(kind: str, x: Any, y: Any, least: float = 0) -> Row:
        found = digits([solve(with_ones(x), y)], want, least)
        return Row(f"{kind}-{k}", "torch", timed(lambda: solve(x, y).cpu())[0], found)

    tx, ty = setup.tensor(x), setup.tensor(y)
    wide = tx.double()
    yield measured("f32", tx, ty)
    # Our reference, against which each of our fits was checked, is itself checked here.
    yield measured("f64", wide, ty.double(), 3)
    if k in INVERTED:
        gram = wide.T @ wide
        yield Row(f"inverse-{k}", "torch", timed(lambda: setup.finished(torch.linalg.inv(gram)))[0])
    if k in IN_FULL:
        yield measured("columns", tx.T.contiguous().T, ty)
        yield Row(f"f32-{k}", "torch-host", timed(lambda: solve(setup.tensor(x), setup.tensor(y)).cpu(), 3, 0)[0])
    if k == 32 and setup.has_card:
        import cupy

        cx, cy = cupy.from_dlpack(tx), cupy.from_dlpack(ty)
        yield Row("f32-32", "cupy", timed(lambda: normal_equations(cupy, cx, cy).get())[0])


def on_host(k: int, x: Any, y: Any, want: Any) -> Iterator[Row]:
    for kind, values in (("f32", (x, y)), ("f64", (x.astype(float), y.astype(float)))):
        yield Row(f"{kind}-{k}", "numpy", timed(partial(normal_equations, np, *values), 2, 0)[0])
    if k == 32:
        ms, fit = timed(lambda: olsgpu.fit(x, y), 5)
        yield Row("f32-32", "python", ms, digits([fit.params, fit.bse], want, 4))


def measure(setup: Setup) -> Iterator[Row]:
    yield from setup.bench("dense")
    for k in WIDTHS:
        x, y = setup.read(f"dense-{k}.x").reshape(-1, k), setup.read(f"dense-{k}.y")
        want = setup.read(f"dense-{k}.answer", float).reshape(2, -1)
        yield from on_card(setup, k, x, y, want)
        if k in IN_FULL:
            yield from on_host(k, x, y, want)
