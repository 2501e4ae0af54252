"""Times the peers of many fits at once: by group, of 100 responses, and by window."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import olsgpu
from measure import Setup, digits, solve, timed, with_ones
from results import Row


def batched(setup: Setup, case: str, x: Any, y: Any, want: Any) -> Row:
    """`want` has the shape of the solution, twice."""
    x, y = setup.tensor(x), setup.tensor(y)
    # Our reference is itself checked here.
    digits([solve(with_ones(x).double(), y.double())], want, 4)
    return Row(case, "torch", timed(lambda: setup.finished(solve(x, y)))[0], digits([solve(with_ones(x), y)], want))


def groups(setup: Setup) -> Iterator[Row]:
    yield from setup.bench("groups")
    for case in ("friendly", "real"):
        x, y = setup.read(f"{case}.x").reshape(-1, 256, 8), setup.read(f"{case}.y").reshape(-1, 256, 1)
        want = setup.read(f"{case}.answer", float).reshape(2, -1, 9, 1)
        yield batched(setup, case, x, y, want)
    yield Row("real", "numpy", timed(lambda: np.linalg.solve(x.mT @ x, x.mT @ y), 3, 0)[0])
    labels = np.arange(y.size) // 256
    ms, fits = timed(lambda: olsgpu.fit_groups(x.reshape(-1, 8), y.ravel(), labels), 3, 0.01)
    yield Row("real", "python", ms, digits([fits.params, fits.bse], want[..., 0], 3))


def responses(setup: Setup) -> Iterator[Row]:
    yield from setup.bench("responses")
    x, y = setup.read("responses.x").reshape(-1, 32), setup.read("responses.y").reshape(-1, 100)
    yield batched(
        setup, "responses", x, y, setup.read("responses.answer", float).reshape(100, 2, -1).transpose(1, 2, 0)
    )


def rolling(setup: Setup) -> Iterator[Row]:
    import polars
    import polars_ols

    yield from setup.bench("rolling")
    x, y = setup.read("rolling.x", float).reshape(-1, 5), setup.read("rolling.y", float)
    names = [f"x{column}" for column in range(5)]
    frame = polars.DataFrame({"y": y, "series": np.arange(len(y)) // 2500, **dict(zip(names, x.T, strict=True))})
    model = polars_ols.compute_rolling_least_squares(
        "y",
        *names,
        add_intercept=True,
        mode="coefficients",
        rolling_kwargs=polars_ols.RollingKwargs(window_size=250, min_periods=250),
    )
    ms, found = timed(lambda: frame.select(model.over("series")), 1, 0)
    sampled = found[setup.read("rolling.ends", np.int64)].unnest("coefficients").select("const", *names)
    want = setup.read("rolling.answer", float).reshape(2, -1, 6)
    yield Row("rolling", "polars-ols", ms, digits([sampled.to_numpy()], want, 1))
