"""Ten numbers and a factor of 50 levels. A cluster has about 100 rows, which are scattered."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import olsgpu
import pandas as pd
from measure import Setup, digits, timed
from results import Row

NUMBERS = [f"x{j}" for j in range(1, 11)]
FORMULA = f"y ~ {' + '.join(NUMBERS)} + state"
ENDS = {"numbers": "", "dummies": " + state", "absorbed": " | state"}


def frame(rows: int) -> Any:
    random = np.random.default_rng(1)
    x, codes = random.standard_normal((10, rows)), random.integers(50, size=rows, dtype=np.int8)
    state = pd.Categorical.from_codes(codes, [f"s{level:02}" for level in range(50)])
    y = np.linspace(-1, 1, 10) @ x + np.sin(codes, dtype=float) + random.standard_normal(rows)
    return pd.DataFrame({"y": y, **dict(zip(NUMBERS, x, strict=True)), "state": state})


def with_peak(run: Callable[[], Any], repeats: int) -> tuple[float, Any, float]:
    """Also the most bytes that the process held beyond what it did before."""

    def held(field: str) -> float:
        return 1024 * float(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    Path("/proc/self/clear_refs").write_text("5")
    before = held("VmRSS")
    return *timed(run, repeats, 0), held("VmHWM") - before


def beside_statsmodels(setup: Setup) -> Iterator[Row]:
    import statsmodels.formula.api as smf

    def theirs() -> Any:
        fit = smf.ols(FORMULA, data).fit()
        return pd.DataFrame([fit.params, fit.bse])

    data = frame(setup.scaled(10**7))
    size = data.memory_usage().sum()
    ours, fit, peak = with_peak(partial(olsgpu.fit, FORMULA, data, device="cpu"), 3)
    taken, want, their_peak = with_peak(theirs, 1)
    agreed = digits([fit.params, fit.bse], want[fit.names].to_numpy(), 9)
    yield Row("frame", "cpu", ours, agreed, note=f"{peak / size:.2f} of the frame")
    yield Row("frame", "statsmodels", taken, note=f"{their_peak / size:.1f} of the frame")


def further_formulas(end: str) -> list[str]:
    """With all the numbers, and then each without one of them."""
    return [f"y ~ {' + '.join(NUMBERS[:at] + NUMBERS[at + 1 :])}{end}" for at in (10, *range(5))]


@cache
def clustered(rows: int) -> tuple[Any, dict[str, Any]]:
    """The frame, and the CPU engine's figures for the first formula of each kind."""
    table = frame(rows).assign(firm=np.random.default_rng(2).integers(rows // 100, size=rows))
    fit = partial(olsgpu.fit, cluster="firm", device="cpu", progress=False)
    return table, {case: figures(fit(further_formulas(end)[0], table)) for case, end in ENDS.items()}


def figures(fit: Any) -> list[Any]:
    return [fit.params[NUMBERS], fit.bse[NUMBERS]]


def further_fits(setup: Setup) -> Iterator[Row]:
    table, wanted = clustered(setup.scaled(10**7))
    data = olsgpu.Data(table, device="gpu")
    for case, end in ENDS.items():
        fits = [partial(olsgpu.fit, formula, data, cluster="firm", progress=False) for formula in further_formulas(end)]
        _, fit = timed(fits[0], 4, 0)
        ms = float(np.median([timed(fewer, 1, 0)[0] for fewer in fits[1:]]))
        yield Row(case, "gpu", ms, digits(figures(fit), wanted[case], 9))
